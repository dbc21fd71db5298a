package dev.pawl.postgres;

import dev.pawl.core.Image;
import dev.pawl.core.Shape;
import java.time.DateTimeException;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.function.UnaryOperator;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/**
 * How the fields of one shape become a row of one table.
 *
 * @param places each field's place in the row, or -1 for a field that the table does not keep
 * @param fills the row before any field is placed
 * @param hidingToast the places at which a null may stand for an unchanged value
 * @param checks for the columns that could round or cut what this shape sends
 */
record Mapping(
    Shape shape,
    int[] places,
    List<UnaryOperator<String>> adapters,
    @Nullable String[] fills,
    int[] hidingToast,
    Set<Fit> checks) {

  static Mapping of(
      Table table, Shape shape, List<Table.@Nullable Column> columns, @Nullable String[] fills) {
    int[] places = new int[columns.size()];
    List<UnaryOperator<String>> adapters = new ArrayList<>();
    Set<Fit> checks = new HashSet<>();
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
    }
    int[] hidingToast =
        IntStream.range(0, places.length)
            .filter(i -> places[i] >= 0 && shape.fields().get(i).hidesToast())
            .map(i -> places[i])
            .toArray();
    return new Mapping(shape, places, adapters, fills, hidingToast, checks);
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
