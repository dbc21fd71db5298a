package dev.pawl.csv;

import dev.pawl.model.ColumnType;
import dev.pawl.model.FullRowSource;
import dev.pawl.model.InputException;
import java.nio.charset.Charset;
import java.nio.file.Path;
import java.time.ZoneId;
import java.util.ArrayList;
import java.util.Collections;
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
   * @param nullText what stands for NULL in place of an empty cell
   */
  public record Options(
      List<String> key,
      List<String> columns,
      List<String> lowercase,
      List<String> exclude,
      Charset encoding,
      @Nullable Character separator,
      @Nullable String nullText,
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
  private final CsvDialect dialect;
  private final boolean hasNullText;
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
    List<Character> separators =
        options.separator() == null ? CsvDialect.USUAL_SEPARATORS : List.of(options.separator());
    List<String> given = blank && options.columns().isEmpty() ? options.key() : options.columns();
    dialect =
        given.isEmpty()
            ? CsvDialect.withHeader(firstLines, separators, options.key())
            : CsvDialect.withoutHeader(
                firstLines, separators, given.stream().map(CsvDialect::trim).toList());
    hasNullText = options.nullText() != null;
    Set<Integer> key = places(options.key(), "--key");
    Set<Integer> lowercase = blank ? Set.of() : places(options.lowercase(), "--lowercase");
    Set<Integer> excluded = blank ? Set.of() : places(options.exclude(), "--exclude");
    if (!Collections.disjoint(key, excluded)) {
      throw new InputException("--exclude names a column of the key. Take it off");
    }
    rows = new CsvRows(text, dialect, Collections.min(key), options.nullText());
    for (int place = 0; place < dialect.names().size(); place++) {
      String header = dialect.names().get(place);
      if (!header.isEmpty() && !excluded.contains(dialect.placeOf(header))) {
        String column = columnFor(header, List.copyOf(existing.keySet()));
        ColumnType type = existing.getOrDefault(column, ColumnType.TEXT);
        cells.add(
            new Cell(
                place,
                column,
                type,
                key.contains(place),
                lowercase.contains(place),
                LocaleGuess.of(type, dialect.separator(), options)));
      }
    }
  }

  /** A column of the table goes to the header that is nearest to its name. */
  private String columnFor(String header, List<String> existing) {
    int found = CsvDialect.find(existing, header);
    boolean matches =
        found >= 0
            && dialect.names().get(dialect.placeOf(existing.get(found))).equalsIgnoreCase(header);
    String column = matches ? existing.get(found) : header.toLowerCase(Locale.ROOT);
    if (cells.stream().anyMatch(cell -> cell.name().equals(column))) {
      throw new InputException(
          Math.max(1, dialect.headerLine()),
          "two columns are called " + header + ". Rename or remove one");
    }
    return column;
  }

  private Set<Integer> places(List<String> columns, String option) {
    for (String column : columns) {
      if (dialect.placeOf(column) < 0) {
        throw new InputException(
            option
                + " names "
                + column
                + ", and the file's columns are "
                + dialect.names().stream()
                    .filter(name -> !name.isEmpty())
                    .collect(Collectors.joining(", ")));
      }
    }
    return columns.stream().map(dialect::placeOf).collect(Collectors.toSet());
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
    if (cell.spelling() != null && raw != null && !CsvDialect.trim(raw).isEmpty()) {
      cell.spelling().learn(CsvDialect.trim(raw));
    }
  }

  private @Nullable String value(long line, Cell cell, @Nullable String raw) {
    String trimmed = raw == null ? "" : CsvDialect.trim(raw);
    if (!hasNullText && trimmed.equals("\\N")) {
      throw new InputException(
          line,
          "the value of "
              + cell.name()
              + " is \\N, which many exports write for NULL. If it is that, give --null '\\N'; if it is text, give --null ''");
    }
    if (cell.key() && trimmed.isEmpty()) {
      throw new InputException(
          line, "the key " + cell.name() + " is empty. Fill it in, or remove the row");
    }
    if (raw == null || (!cell.type().isText() && trimmed.isEmpty())) {
      return null;
    }
    String text = cell.key() || !cell.type().isText() ? trimmed : raw;
    text = cell.lowercase() ? text.toLowerCase(Locale.ROOT) : text;
    try {
      return cell.spelling() == null ? text : cell.spelling().read(text);
    } catch (IllegalArgumentException e) {
      throw new InputException(line, "the value of " + cell.name() + " " + e.getMessage());
    }
  }
}
