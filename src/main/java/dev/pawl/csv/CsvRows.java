package dev.pawl.csv;

import dev.pawl.model.FullRowSource;
import dev.pawl.model.InputException;
import java.io.BufferedReader;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import java.util.regex.Pattern;
import org.apache.commons.csv.CSVException;
import org.apache.commons.csv.CSVParser;
import org.apache.commons.csv.CSVRecord;
import org.jspecify.annotations.Nullable;

/**
 * The rows below a file's header, as they are written. Each has a cell for every named column.
 *
 * @param keyPlace that of the key's first column
 * @param nullText what stands for NULL in place of an empty cell
 */
record CsvRows(TextFile text, CsvDialect dialect, int keyPlace, @Nullable String nullText) {
  private static final Pattern RULE = Pattern.compile("[-=_+|: ]{2,}");

  /** Visits the rows that are not empty. It refuses some files only after the last. */
  void each(FullRowSource.Sink visitor) {
    text.read(in -> parse(in, visitor));
  }

  private void parse(BufferedReader in, FullRowSource.Sink visitor) throws IOException {
    List<String> head = in.lines().limit(dialect.headerLine()).toList();
    RowBounds bounds = new RowBounds(dialect);
    long number = dialect.headerLine() + 1L;
    boolean followsGap = false;
    try {
      CSVParser parser =
          CsvDialect.format(dialect.separator(), dialect.padded())
              .setNullString(nullText)
              .get()
              .parse(in);
      for (CSVRecord record : parser) {
        @Nullable String[] row = record.values();
        List<String> filled = filledCells(number, row);
        if (!filled.isEmpty()) {
          requireRow(number, row, filled);
          visitor.accept(number, row);
          bounds.add(
              new RowPattern.Line(
                  number,
                  row,
                  filled,
                  CsvDialect.trim(Objects.toString(row[keyPlace], "")),
                  followsGap));
        }
        followsGap = filled.isEmpty();
        number = dialect.headerLine() + parser.getCurrentLineNumber() + 1;
      }
    } catch (UncheckedIOException e) {
      if (e.getCause() instanceof CSVException) {
        throw new InputException(
            number,
            "a quoted cell is cut off, or has text after its closing quote. Check that the file is complete, and double each quote inside a cell");
      }
      throw e;
    }
    bounds.requireNoRowsAbove(head.subList(0, Math.max(0, head.size() - 1)), keyPlace);
    bounds.requireNoFooter();
  }

  private List<String> filledCells(long line, @Nullable String[] row) {
    List<String> filled = new ArrayList<>(row.length);
    for (int place = 0; place < row.length; place++) {
      String cell = CsvDialect.trim(Objects.toString(row[place], ""));
      if (!cell.isEmpty()) {
        text.requireValid(line, cell);
        if (place >= dialect.names().size() || dialect.names().get(place).isEmpty()) {
          throw new InputException(
              line,
              "the row is ragged: cell "
                  + (place + 1)
                  + " has no column. Quote cells that contain the separator, and name every column");
        }
        filled.add(cell);
      }
    }
    return filled;
  }

  private void requireRow(long line, @Nullable String[] row, List<String> filled) {
    boolean isRule = true;
    boolean isHeader = dialect.headerLine() > 0;
    for (int i = 0; i < filled.size() && (isRule || isHeader); i++) {
      isRule = isRule && RULE.matcher(filled.get(i)).matches();
      // Behind a byte order mark, a quote is part of its cell.
      isHeader =
          isHeader
              && dialect.names().stream()
                  .anyMatch(filled.get(i).replace("\"", "")::equalsIgnoreCase);
    }
    if (isRule) {
      throw new InputException(line, "this is a rule of dashes and no row. Remove it");
    }
    if (isHeader
        || (keyPlace < row.length
            && CsvDialect.trim(Objects.toString(row[keyPlace], "")).contains("\ufeff"))) {
      throw new InputException(
          line,
          "the row repeats the header, as where two files were joined. Remove the second header");
    }
    for (int place = row.length; place < dialect.names().size(); place++) {
      if (!dialect.names().get(place).isEmpty()) {
        throw new InputException(
            line,
            "the row is ragged or cut off: it ends before "
                + dialect.names().get(place)
                + ". Check that the file is complete, and remove any note"
                + (dialect.headerLine() > 0
                    ? ""
                    : ". If something else separates the cells, name it with --separator"));
      }
    }
  }
}
