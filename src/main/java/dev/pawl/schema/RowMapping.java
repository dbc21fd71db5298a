package dev.pawl.schema;

import dev.pawl.catalog.Column;
import dev.pawl.model.ColumnType;
import dev.pawl.model.Doubt;
import dev.pawl.model.OrStop;
import dev.pawl.model.RowImage;
import dev.pawl.model.Shape;
import dev.pawl.model.Stop;
import dev.pawl.model.StopCode;
import dev.pawl.model.TableName;
import java.time.DateTimeException;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.TreeMap;
import java.util.function.UnaryOperator;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** How the fields of one shape become a row of one table. */
public final class RowMapping {
  /** A column that gets values of another type, or of none, and so might round or cut them. */
  public record Cast(Column column, @Nullable ColumnType sent) {}

  private final TableName table;
  private final Shape shape;

  /** Each field's column, or null for a field that the table does not keep. */
  private final @Nullable Column[] columns;

  private final List<UnaryOperator<String>> adapters = new ArrayList<>();
  private final List<Cast> casts = new ArrayList<>();
  private final Map<Integer, Shape.HiddenToast> hiddenToast = new TreeMap<>();

  private final List<Doubt.Evidence> doubts;

  /** The row before any field is placed. */
  private final @Nullable String[] fills;

  RowMapping(
      TableName table,
      Shape shape,
      List<@Nullable Column> columns,
      @Nullable String[] fills,
      List<Doubt.Evidence> doubts) {
    this.doubts = doubts;
    this.table = table;
    this.shape = shape;
    this.columns = columns.toArray(Column[]::new);
    this.fills = fills;
    for (int i = 0; i < columns.size(); i++) {
      Column column = columns.get(i);
      Shape.Field field = shape.fields().get(i);
      if (column == null || column.type().equals(field.type())) {
        adapters.add(UnaryOperator.identity());
      } else {
        adapters.add(field.adapter().into(column.type()));
        casts.add(new Cast(column, field.type()));
      }
      Shape.HiddenToast hidden = field.hiddenToast();
      if (column != null && hidden != null && hidden.inColumn().test(column.type())) {
        hiddenToast.put(column.index(), hidden);
      }
    }
  }

  public static Stop unstorable(TableName table, Column column, String why) {
    return new Stop(
        StopCode.UNSTORABLE_VALUE,
        "the value for column " + column.name() + " of " + table + " " + why,
        "widen the column and restart the task, or fix the row at the source and skip this record or set errors.tolerance=all");
  }

  public Shape shape() {
    return shape;
  }

  /** The sorted names of the columns that a record has values for. */
  public List<String> layout(List<String> shardColumns) {
    return Stream.concat(
            Stream.of(columns).filter(Objects::nonNull).map(Column::name), shardColumns.stream())
        .sorted()
        .toList();
  }

  /** Why a row of this shape may not be what the source has today. */
  public List<Doubt.Evidence> doubts() {
    return doubts;
  }

  public List<Cast> casts() {
    return casts;
  }

  public boolean hidesToast() {
    return !hiddenToast.isEmpty();
  }

  /** The places of a row whose values may stand for unchanged ones. */
  public int[] doubtfulPlaces(@Nullable String[] row) {
    return hiddenToast.entrySet().stream()
        .filter(
            place ->
                row[place.getKey()] == null
                    || Objects.equals(row[place.getKey()], place.getValue().lookalike()))
        .mapToInt(Map.Entry::getKey)
        .toArray();
  }

  @Nullable Column columnOf(String field) {
    int index = shape.names().indexOf(field);
    return index < 0 ? null : columns[index];
  }

  public OrStop<@Nullable String[]> row(RowImage image) {
    @Nullable String[] row = fills.clone();
    for (int i = 0; i < columns.length; i++) {
      Column column = columns[i];
      String value = image.values()[i];
      if (column == null) {
        continue;
      }
      try {
        row[column.index()] =
            value == null || value.equals(RowImage.UNCHANGED)
                ? value
                : adapters.get(i).apply(value);
      } catch (IllegalArgumentException | DateTimeException e) {
        // Only the adapters' own messages are known not to quote the value.
        String why =
            e.getClass() == IllegalArgumentException.class
                ? String.valueOf(e.getMessage())
                : "is not a " + column.type();
        return OrStop.stopped(unstorable(table, column, why));
      }
    }
    return OrStop.of(row);
  }
}
