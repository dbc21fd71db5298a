package dev.pawl.schema;

import dev.pawl.model.OrStop;
import dev.pawl.model.Shape;
import dev.pawl.model.Stop;
import dev.pawl.model.StopCode;
import java.util.HashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/**
 * Finds the column that each field of a new shape goes to. A mirror's columns were named by the
 * user, or by a sink that folded case or adjusted names for Avro, so they may differ a little.
 */
final class ColumnMatcher {
  private ColumnMatcher() {}

  /** Returns each field's column, which the table may not have yet. */
  static OrStop<Map<String, String>> match(TableSchema table, Shape shape) {
    Map<String, String> byField = new HashMap<>();
    shape.names().forEach(field -> byField.put(field, Identifiers.column(field)));
    if (!table.belongsToUser()) {
      return OrStop.of(byField);
    }
    Map<String, String> managed = table.state().fieldsByColumn();
    for (String field : shape.names()) {
      String known = table.state().columnOf(field);
      if (field.equals(managed.get(known)) && table.stored().containsKey(known)) {
        byField.put(field, known);
      }
    }
    Set<String> free = new LinkedHashSet<>(table.stored().keySet());
    free.removeAll(byField.values());
    free.removeAll(managed.keySet());
    Map<String, String> fieldByColumn = new HashMap<>();
    for (Shape.Field field : shape.fields()) {
      List<String> near =
          table.stored().containsKey(byField.get(field.name()))
              ? List.of()
              : nearNames(field, free);
      if (near.size() > 1) {
        return ambiguous(
            table,
            "field " + field.name() + " could go to any of the columns " + String.join(", ", near),
            near.get(0),
            field.name());
      }
      for (String column : near) {
        String rival = fieldByColumn.put(column, field.name());
        if (rival != null) {
          return ambiguous(
              table,
              "fields " + rival + " and " + field.name() + " could both go to column " + column,
              column,
              rival);
        }
        byField.put(field.name(), column);
      }
    }
    return OrStop.of(byField);
  }

  private static List<String> nearNames(Shape.Field field, Set<String> columns) {
    String original = field.wire().sourceName();
    return original != null && columns.contains(original)
        ? List.of(original)
        : columns.stream()
            .filter(column -> isNear(column, field.name()) || isNear(column, original))
            .toList();
  }

  private static boolean isNear(String column, @Nullable String field) {
    return field != null
        && (column.equalsIgnoreCase(field) || adjusted(column).equalsIgnoreCase(field));
  }

  /** Avro allows ASCII letters, digits and underscores, and no digit in front. */
  private static String adjusted(String name) {
    return name.replaceAll("[^A-Za-z0-9_]", "_").replaceFirst("^(?=\\d)", "_");
  }

  private static OrStop<Map<String, String>> ambiguous(
      TableSchema table, String problem, String column, String field) {
    return OrStop.stopped(
        new Stop(
            StopCode.AMBIGUOUS_COLUMN_CHANGE,
            "in " + table.name() + ", " + problem,
            "give the right column the field's exact name, as in ALTER TABLE %s RENAME COLUMN %s TO %s, then restart the task"
                .formatted(
                    table.valuesSql(),
                    Identifiers.quote(column),
                    Identifiers.quote(Identifiers.column(field)))));
  }
}
