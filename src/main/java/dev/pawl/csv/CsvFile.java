package dev.pawl.csv;

import dev.pawl.model.ColumnType;
import dev.pawl.model.FullRowSource;
import dev.pawl.model.InputException;
import java.nio.charset.Charset;
import java.nio.file.Path;
import java.time.ZoneId;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;

/** A delimited text file as the list of a table's live rows. */
public final class CsvFile implements FullRowSource {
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
      @Nullable LocaleGuess spelling) {}

  private final CompletableFuture<Origin> origin;
  private final CsvDialect layout;
  private final CsvRows rows;
  private final List<Cell> cells = new ArrayList<>();

  /**
   * Reads the header.
   *
   * @param name what to call the file
   * @param existing the columns that the table has already
   */
  public CsvFile(Path path, String name, Options options, Map<String, ColumnType> existing) {

    TextFile text = new TextFile(path, options.encoding());
    origin = CompletableFuture.supplyAsync(() -> text.origin(name));
    List<String> firstLines = text.firstLines(CsvDialect.MAX_LINES_ABOVE_HEADER);
    boolean blank =
        firstLines.size() < CsvDialect.MAX_LINES_ABOVE_HEADER
            && firstLines.stream().allMatch(CsvDialect::hasNoCells);
    if (!options.columns().isEmpty() || blank) {
      layout =
          CsvDialect.withoutHeader(
              firstLines,
              (options.columns().isEmpty() ? options.key() : options.columns())
                  .stream().map(CsvDialect::trim).toList());
    } else {
      layout = CsvDialect.withHeader(firstLines, options.key());
    }
    rows = new CsvRows(text, layout);
    Set<Integer> key = places(options.key(), "--key");
    Set<Integer> lowercase = blank ? Set.of() : places(options.lowercase(), "--lowercase");
    for (int place = 0; place < layout.names().size(); place++) {
      String header = layout.names().get(place);
      if (header.isEmpty()) {
        continue;
      }
      if (layout.placeOf(header) != place) {
        throw new InputException(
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
      LocaleGuess spelling = LocaleGuess.of(type, layout.separator(), options);
      cells.add(
          new Cell(place, column, type, key.contains(place), lowercase.contains(place), spelling));
    }
  }

  private Set<Integer> places(List<String> columns, String option) {
    for (String column : columns) {
      if (layout.placeOf(column) < 0) {
        throw new InputException(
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
  public void read(Sink sink) {
    if (cells.stream().anyMatch(cell -> cell.spelling() != null)) {
      rows.each((line, row) -> cells.forEach(cell -> learn(cell, row[cell.place()])));
    }
    rows.each(
        (line, row) -> {
          @Nullable String[] values = new String[cells.size()];
          for (int i = 0; i < values.length; i++) {
            values[i] = value(line, cells.get(i), row[cells.get(i).place()]);
          }
          sink.accept(line, values);
        });
  }

  @Override
  public Origin origin() {
    return origin.join();
  }

  private static void learn(Cell cell, @Nullable String raw) {
    if (cell.spelling() != null && raw != null && !CsvDialect.isBlank(raw)) {
      cell.spelling().learn(CsvDialect.trim(raw));
    }
  }

  private static @Nullable String value(long line, Cell cell, @Nullable String raw) {
    if (cell.key() && CsvDialect.isBlank(raw)) {
      throw new InputException(
          line, "the key " + cell.name() + " is empty. Fill it in, or remove the row");
    }
    if (raw == null || (!cell.type().isText() && CsvDialect.isBlank(raw))) {
      return null;
    }
    String text = cell.key() || !cell.type().isText() ? CsvDialect.trim(raw) : raw;
    text = cell.lowercase() ? text.toLowerCase(Locale.ROOT) : text;
    try {
      return cell.spelling() == null ? text : cell.spelling().read(text);
    } catch (IllegalArgumentException e) {
      throw new InputException(line, "the value of " + cell.name() + " " + e.getMessage());
    }
  }
}
