package dev.pawl.postgres;

import dev.pawl.core.Image;
import dev.pawl.core.Shape;
import java.time.DateTimeException;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.TreeMap;
import java.util.function.UnaryOperator;
import org.jspecify.annotations.Nullable;

/**
 * How the fields of one shape become a row of one table.
 *
 * @param places each field's place in the row, or -1 for a field that the table does not keep
 * @param fills the row before any field is placed
 * @param hiddenToast the places at which an unchanged value may not show as one
 * @param checks for the columns that could round or cut what this shape sends
 */
record Mapping(
    Shape shape,
    int[] places,
    List<UnaryOperator<String>> adapters,
    @Nullable String[] fills,
    Map<Integer, Shape.HiddenToast> hiddenToast,
    Set<Fit> checks) {

  static Mapping of(
      Table table, Shape shape, List<Table.@Nullable Column> columns, @Nullable String[] fills) {
    int[] places = new int[columns.size()];
    List<UnaryOperator<String>> adapters = new ArrayList<>();
    Set<Fit> checks = new HashSet<>();
    Map<Integer, Shape.HiddenToast> hiddenToast = new TreeMap<>();
    for (int i = 0; i < places.length; i++) {
      Table.Column column = columns.get(i);
      Shape.Field field = shape.fields().get(i);
      places[i] = column == null ? -1 : column.index();
      boolean asItIs = column == null || column.type().equals(field.type());
      adapters.add(
          column == null || asItIs
              ? UnaryOperator.identity()
              : named(table, column, field.adapter().into(column.type())));
      if (column != null && !asItIs) {
        Fit.of(column, field.type()).ifPresent(checks::add);
      }
      Shape.HiddenToast hidden = field.hiddenToast();
      if (column != null && hidden != null && hidden.inColumn().test(column.type())) {
        hiddenToast.put(column.index(), hidden);
      }
    }
    return new Mapping(shape, places, adapters, fills, hiddenToast, checks);
  }

  boolean hidesToast() {
    return !hiddenToast.isEmpty();
  }

  /** The places of a row whose values may stand for unchanged ones. */
  int[] doubtfulPlaces(@Nullable String[] row) {
    return hiddenToast.entrySet().stream()
        .filter(
            place ->
                row[place.getKey()] == null
                    || Objects.equals(row[place.getKey()], place.getValue().lookalike()))
        .mapToInt(Map.Entry::getKey)
        .toArray();
  }

  private static UnaryOperator<String> named(
      Table table, Table.Column column, UnaryOperator<String> adapter) {
    return text -> {
      try {
        return adapter.apply(text);
      } catch (IllegalArgumentException | DateTimeException e) {
        // Only the adapters' own messages are known not to quote the value.
        throw Fit.refusal(
            table,
            column,
            e.getClass() == IllegalArgumentException.class
                ? String.valueOf(e.getMessage())
                : "is not a " + column.type());
      }
    };
  }

  int placeOf(String field) {
    int index = shape.names().indexOf(field);
    return index < 0 ? -1 : places[index];
  }

  @Nullable String[] row(Image image) {
    @Nullable String[] row = fills.clone();
    for (int i = 0; i < places.length; i++) {
      String value = image.values()[i];
      if (places[i] >= 0) {
        row[places[i]] =
            value == null || value.equals(Image.UNCHANGED) ? value : adapters.get(i).apply(value);
      }
    }
    return row;
  }
}
