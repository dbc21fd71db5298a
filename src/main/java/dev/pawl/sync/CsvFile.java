package dev.pawl.sync;

import dev.pawl.core.ColumnType;
import dev.pawl.core.Listing;
import dev.pawl.core.Refusal;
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

  private final CompletableFuture<Origin> origin;
  private final Layout layout;
  private final CsvRows rows;
  private final List<Cell> cells = new ArrayList<>();

  /**
   * Reads the header.
   *
   * @param name what to call the file
   * @param existing the columns that the table has already
   */
  public CsvFile(Path path, String name, Options options, Map<String, ColumnType> existing) {

    Text text = new Text(path, options.encoding());
    origin = CompletableFuture.supplyAsync(() -> text.origin(name));
    List<String> firstLines = text.firstLines(Layout.MAX_LINES_ABOVE_HEADER);
    boolean blank =
        firstLines.size() < Layout.MAX_LINES_ABOVE_HEADER
            && firstLines.stream().allMatch(Layout::hasNoCells);
    if (!options.columns().isEmpty() || blank) {
      layout =
          Layout.withoutHeader(
              firstLines,
              (options.columns().isEmpty() ? options.key() : options.columns())
                  .stream().map(Layout::trim).toList());
    } else {
      layout = Layout.withHeader(firstLines, options.key());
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
      Spelling spelling = Spelling.of(type, layout.separator(), options);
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
    if (cell.spelling() != null && raw != null && !Layout.isBlank(raw)) {
      cell.spelling().learn(Layout.trim(raw));
    }
  }

  private static @Nullable String value(long line, Cell cell, @Nullable String raw) {
    if (cell.key() && Layout.isBlank(raw)) {
      throw new Refusal(
          line, "the key " + cell.name() + " is empty. Fill it in, or remove the row");
    }
    if (raw == null || (!cell.type().isText() && Layout.isBlank(raw))) {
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
}
