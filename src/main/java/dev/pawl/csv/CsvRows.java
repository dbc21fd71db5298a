package dev.pawl.csv;

import dev.pawl.model.FullRowSource;
import dev.pawl.model.InputException;
import java.io.BufferedReader;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.util.List;
import java.util.regex.Pattern;
import org.apache.commons.csv.CSVException;
import org.apache.commons.csv.CSVParser;
import org.apache.commons.csv.CSVRecord;
import org.jspecify.annotations.Nullable;

/** The rows below a file's header, as they are written. Each has a cell for every named column. */
record CsvRows(TextFile text, CsvDialect layout) {
  private static final Pattern TOTAL =
      Pattern.compile("(?i)((grand|sub) ?)?(totals?|totale|sum|summe|gesamt\\w*) ?:?");

  /** Visits the rows that are not empty. */
  void each(FullRowSource.Sink visitor) {
    text.read(in -> parse(in, visitor));
  }

  private void parse(BufferedReader in, FullRowSource.Sink visitor) throws IOException {
    for (int skipped = 0; skipped < layout.skippedLines(); skipped++) {
      in.readLine();
    }
    long line = layout.skippedLines() + 1L;
    int labelPlace = layout.firstNamed();
    long rows = 0;
    long lastLine = 0;
    String lastLabel = null;
    try {
      CSVParser parser = CsvDialect.format(layout.separator(), layout.padded()).parse(in);
      for (CSVRecord record : parser) {
        @Nullable String[] row = record.values();
        if (isData(line, row)) {
          visitor.accept(line, row);
          rows++;
          lastLine = line;
          lastLabel = row[labelPlace];
        }
        line = layout.skippedLines() + parser.getCurrentLineNumber() + 1;
      }
    } catch (UncheckedIOException e) {
      if (e.getCause() instanceof CSVException) {
        throw new InputException(
            line,
            "a quoted cell is cut off, or has text after its closing quote. Check that the file is complete, and double each quote inside a cell");
      }
      throw e;
    }
    if (rows > 1 && lastLabel != null && TOTAL.matcher(CsvDialect.trim(lastLabel)).matches()) {
      throw new InputException(
          lastLine, "the last row looks like a total. Remove it, or move it up if it is data");
    }
  }

  /** Returns false for an empty row, and refuses one that does not match the header. */
  private boolean isData(long line, @Nullable String[] row) {
    List<String> names = layout.names();
    boolean empty = true;
    boolean isHeader = layout.skippedLines() > 0;
    for (int place = 0; place < row.length; place++) {
      String cell = row[place];
      if (cell != null && !CsvDialect.isBlank(cell)) {
        text.requireValid(line, cell);
        if (place >= names.size() || names.get(place).isEmpty()) {
          throw new InputException(
              line,
              "the row is ragged: cell "
                  + (place + 1)
                  + " has no column. Quote cells that contain the separator, and name every column");
        }
        empty = false;
        isHeader &= cell.equalsIgnoreCase(names.get(place));
      }
    }
    if (empty) {
      return false;
    }
    for (int place = row.length; place < names.size(); place++) {
      if (!names.get(place).isEmpty()) {
        throw new InputException(
            line,
            "the row is ragged or cut off: it ends before "
                + names.get(place)
                + ". Check that the file is complete");
      }
    }
    if (isHeader) {
      throw new InputException(line, "the row repeats the header. Remove it");
    }
    return true;
  }
}
