package dev.pawl.sync;

import static java.util.Objects.requireNonNull;

import dev.pawl.core.ColumnType;
import dev.pawl.core.Listing;
import dev.pawl.core.Refusal;
import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStream;
import java.io.InputStreamReader;
import java.io.UncheckedIOException;
import java.nio.charset.Charset;
import java.nio.charset.CharsetDecoder;
import java.nio.charset.CodingErrorAction;
import java.nio.file.Files;
import java.nio.file.Path;
import java.security.DigestInputStream;
import java.security.MessageDigest;
import java.security.NoSuchAlgorithmException;
import java.time.ZoneId;
import java.util.ArrayList;
import java.util.HexFormat;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Set;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import org.apache.commons.csv.CSVException;
import org.apache.commons.csv.CSVParser;
import org.apache.commons.csv.CSVRecord;
import org.jspecify.annotations.Nullable;

/** A delimited text file as the list of a table's live rows. */
public final class CsvFile implements Listing {
  /** What ends the whole part of a number. */
  public enum DecimalMark {
    POINT,
    COMMA
  }

  /** The order of day, month and year. */
  public enum DateOrder {
    DMY,
    MDY
  }

  /**
   * How to read a file.
   *
   * @param columns the names of a file with no header, or none
   */
  public record Options(
      List<String> key,
      List<String> columns,
      List<String> lowercase,
      Charset encoding,
      @Nullable DecimalMark decimal,
      @Nullable DateOrder dateOrder,
      @Nullable ZoneId zone) {}

  private record Cell(
      int place,
      String name,
      ColumnType type,
      boolean key,
      boolean lowercase,
      @Nullable Spelling spelling) {}

  /** Bytes that are not the encoding are read as this, which no text may hold either. */
  private static final String NOT_TEXT = "\0";

  private final Path path;
  private final String name;
  private final Options options;
  private final Layout layout;
  private final List<Cell> cells = new ArrayList<>();

  /**
   * Reads the header.
   *
   * @param name what to call the file
   * @param existing the columns that the table has already
   */
  public CsvFile(Path path, String name, Options options, Map<String, ColumnType> existing) {
    this.path = path;
    this.name = name;
    this.options = options;
    List<String> firstLines = firstLines();
    boolean blank =
        firstLines.size() < Layout.MAX_LINES_ABOVE_HEADER
            && firstLines.stream().allMatch(line -> line.matches("[\\s,;]*"));
    if (!options.columns().isEmpty() || blank) {
      layout =
          Layout.withoutHeader(
              firstLines,
              (options.columns().isEmpty() ? options.key() : options.columns())
                  .stream().map(Layout::trim).toList());
    } else {
      layout = Layout.withHeader(firstLines, options.key());
    }
    Set<Integer> key = places(options.key(), "--key");
    Set<Integer> lowercase = blank ? Set.of() : places(options.lowercase(), "--lowercase");
    for (int place = 0; place < layout.names().size(); place++) {
      String header = layout.names().get(place);
      if (header.isEmpty()) {
        continue;
      }
      if (layout.placeOf(header) != place) {
        throw new Refusal(
            Math.max(1, layout.skippedLines()),
            "two columns are called " + header + ". Rename or remove one");
      }
      String column =
          existing.containsKey(header)
              ? header
              : existing.keySet().stream()
                  .filter(header::equalsIgnoreCase)
                  .findFirst()
                  .orElse(header.toLowerCase(Locale.ROOT));
      ColumnType type = existing.getOrDefault(column, ColumnType.TEXT);
      Spelling spelling =
          Spelling.of(
              type,
              layout.separator(),
              new Spelling.Hints(options.decimal(), options.dateOrder(), options.zone()));
      cells.add(
          new Cell(place, column, type, key.contains(place), lowercase.contains(place), spelling));
    }
  }

  private Set<Integer> places(List<String> columns, String option) {
    for (String column : columns) {
      if (layout.placeOf(column) < 0) {
        throw new Refusal(
            option + " names " + column + ", and the file's columns are " + layout.names());
      }
    }
    return columns.stream().map(layout::placeOf).collect(Collectors.toSet());
  }

  @Override
  public Map<String, ColumnType> columns() {
    Map<String, ColumnType> columns = new LinkedHashMap<>();
    cells.forEach(cell -> columns.put(cell.name(), ColumnType.TEXT));
    return columns;
  }

  @Override
  public List<String> key() {
    return cells.stream().filter(Cell::key).map(Cell::name).toList();
  }

  @Override
  public boolean isTable() {
    return false;
  }

  @Override
  public Origin read(Sink sink) {
    List<Cell> spelt = cells.stream().filter(cell -> cell.spelling() != null).toList();
    if (!spelt.isEmpty()) {
      eachRow(
          (line, row) ->
              spelt.stream()
                  .filter(cell -> !isBlank(row[cell.place()]))
                  .forEach(
                      cell ->
                          requireNonNull(cell.spelling())
                              .learn(Layout.trim(requireNonNull(row[cell.place()])))));
    }
    return eachRow(
        (line, row) -> {
          @Nullable String[] values = new String[cells.size()];
          for (int i = 0; i < values.length; i++) {
            values[i] = value(line, cells.get(i), row[cells.get(i).place()]);
          }
          sink.accept(line, values);
        });
  }

  private static @Nullable String value(long line, Cell cell, @Nullable String raw) {
    if (cell.key() && isBlank(raw)) {
      throw new Refusal(
          line, "the key " + cell.name() + " is empty. Fill it in, or remove the row");
    }
    if (raw == null || (!cell.type().isText() && isBlank(raw))) {
      return null;
    }
    String text = cell.key() || !cell.type().isText() ? Layout.trim(raw) : raw;
    text = cell.lowercase() ? text.toLowerCase(Locale.ROOT) : text;
    try {
      return cell.spelling() == null ? text : cell.spelling().read(text);
    } catch (IllegalArgumentException e) {
      throw new Refusal(line, "the value of " + cell.name() + " " + e.getMessage());
    }
  }

  private Origin eachRow(Sink visitor) {
    long line = layout.skippedLines() + 1L;
    try (DigestInputStream bytes =
            new DigestInputStream(
                Files.newInputStream(path), MessageDigest.getInstance("SHA-256"));
        BufferedReader text = text(bytes)) {
      for (int skipped = 0; skipped < layout.skippedLines(); skipped++) {
        text.readLine();
      }
      CSVParser parser = Layout.format(layout.separator(), layout.padded()).parse(text);
      for (CSVRecord record : parser) {
        @Nullable String[] row = record.values();
        if (isData(line, row)) {
          visitor.accept(line, row);
        }
        line = layout.skippedLines() + parser.getCurrentLineNumber() + 1;
      }
      return new Origin(
          name, Files.size(path), HexFormat.of().formatHex(bytes.getMessageDigest().digest()));
    } catch (UncheckedIOException e) {
      if (e.getCause() instanceof CSVException) {
        throw new Refusal(
            line,
            "a quoted cell is cut off, or has text after its closing quote. Check that the file is complete, and double each quote inside a cell");
      }
      throw e;
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    } catch (NoSuchAlgorithmException e) {
      throw new IllegalStateException(e);
    }
  }

  /** Returns false for an empty row, and refuses one that does not match the header. */
  private boolean isData(long line, @Nullable String[] row) {
    boolean empty = true;
    boolean isHeader = layout.skippedLines() > 0;
    for (int place = 0; place < row.length; place++) {
      String cell = row[place];
      if (cell != null && !isBlank(cell)) {
        requireText(line, cell);
        if (place >= layout.names().size() || layout.names().get(place).isEmpty()) {
          throw new Refusal(
              line,
              "the row is ragged: cell "
                  + (place + 1)
                  + " has no column. Quote cells that contain the separator, and name every column");
        }
        empty = false;
        isHeader &= cell.equalsIgnoreCase(layout.names().get(place));
      }
    }
    if (!empty && row.length <= cells.get(cells.size() - 1).place()) {
      throw new Refusal(
          line,
          "the row is ragged or cut off: it has "
              + row.length
              + " of "
              + cells.size()
              + " cells. Check that the file is complete");
    }
    if (!empty && isHeader) {
      throw new Refusal(line, "the row repeats the header. Remove it");
    }
    return !empty;
  }

  private static boolean isBlank(@Nullable String cell) {
    return cell == null || Layout.trim(cell).isEmpty();
  }

  private List<String> firstLines() {
    try (BufferedReader text = text(Files.newInputStream(path))) {
      List<String> lines = text.lines().limit(Layout.MAX_LINES_ABOVE_HEADER).toList();
      IntStream.range(0, lines.size()).forEach(line -> requireText(line + 1, lines.get(line)));
      return lines;
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  private void requireText(long line, String text) {
    if (text.contains(NOT_TEXT)) {
      throw new Refusal(
          line,
          "the bytes are not "
              + options.encoding()
              + " text. Name the file's encoding with --encoding, such as windows-1252 or UTF-16");
    }
  }

  private BufferedReader text(InputStream bytes) throws IOException {
    CharsetDecoder decoder =
        options
            .encoding()
            .newDecoder()
            .onMalformedInput(CodingErrorAction.REPLACE)
            .onUnmappableCharacter(CodingErrorAction.REPLACE)
            .replaceWith(NOT_TEXT);
    BufferedReader text = new BufferedReader(new InputStreamReader(bytes, decoder));
    text.mark(1);
    if (text.read() != '\ufeff') {
      text.reset();
    }
    return text;
  }
}
