package dev.pawl.postgres;

import dev.pawl.core.Code;
import dev.pawl.core.Shape;
import dev.pawl.core.Stop;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/**
 * The column that each field of a new shape goes to. A mirror's columns were named by the user, or
 * by a sink that folded case or adjusted names for Avro, so they may differ a little.
 */
final class ColumnNames {
  private final Table table;
  private final Map<String, String> byField = new HashMap<>();

  ColumnNames(Table table, Shape shape) {
    this.table = table;
    List<Shape.Field> unmatched = new ArrayList<>();
    for (Shape.Field field : shape.fields()) {
      String known = table.state.mirror ? table.state.columnOf(field.name()) : "";
      boolean stillItsOwn = field.name().equals(table.state.fieldsByColumn().get(known));
      String column =
          stillItsOwn && table.stored().containsKey(known) ? known : Names.column(field.name());
      byField.put(field.name(), column);
      if (table.state.mirror && !table.stored().containsKey(column)) {
        unmatched.add(field);
      }
    }
    if (!unmatched.isEmpty()) {
      matchNearNames(unmatched);
    }
  }

  String of(String field) {
    return byField.getOrDefault(field, Names.column(field));
  }

  private void matchNearNames(List<Shape.Field> fields) {
    Set<String> free = new LinkedHashSet<>(table.stored().keySet());
    free.removeAll(byField.values());
    free.removeAll(table.state.fieldsByColumn().keySet());
    Map<String, String> fieldByColumn = new HashMap<>();
    for (Shape.Field field : fields) {
      String original = field.wire().sourceName();
      List<String> near =
          original != null && free.contains(original)
              ? List.of(original)
              : free.stream()
                  .filter(column -> isNear(column, field.name()) || isNear(column, original))
                  .toList();
      if (near.size() > 1) {
        throw ambiguous(
            "field " + field.name() + " could go to any of the columns " + String.join(", ", near),
            near.get(0),
            field.name());
      }
      if (near.size() == 1) {
        String rival = fieldByColumn.put(near.get(0), field.name());
        if (rival != null) {
          throw ambiguous(
              "fields "
                  + rival
                  + " and "
                  + field.name()
                  + " could both go to column "
                  + near.get(0),
              near.get(0),
              rival);
        }
        byField.put(field.name(), near.get(0));
      }
    }
  }

  private Stop ambiguous(String problem, String column, String field) {
    return new Stop(
        Code.AMBIGUOUS_COLUMN_CHANGE,
        "in " + table.name + ", " + problem,
        "give the right column the field's exact name, as in ALTER TABLE %s RENAME COLUMN %s TO %s, then restart the task"
            .formatted(table.dataSql(), Names.quote(column), Names.quote(Names.column(field))));
  }

  private static boolean isNear(String column, @Nullable String field) {
    return field != null
        && (column.equalsIgnoreCase(field) || adjusted(column).equalsIgnoreCase(field));
  }

  /** Avro allows ASCII letters, digits and underscores, and no digit in front. */
  private static String adjusted(String name) {
    return name.replaceAll("[^A-Za-z0-9_]", "_").replaceFirst("^(?=\\d)", "_");
  }
}
