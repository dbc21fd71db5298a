package dev.pawl.schema;

import static java.util.Objects.requireNonNull;

import dev.pawl.catalog.Identifiers;
import dev.pawl.model.OrStop;
import dev.pawl.model.Shape;
import dev.pawl.model.Stop;
import dev.pawl.model.StopCode;
import dev.pawl.source.AvroNames;
import java.util.HashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/**
 * Finds the column that each field of a new shape goes to. A mirror's columns were named by the
 * user, or by a sink that folded case or adjusted names for Avro, so they may differ a little.
 */
final class ColumnMatcher {
  private ColumnMatcher() {}

  /** Returns each field's column, which the table may not have yet. */
  static OrStop<Map<String, String>> match(
      TableSchema table, int source, List<Shape.Field> fields, ColumnPolicy naming) {
    Map<String, String> byField = new HashMap<>();
    SourceTable own = table.state().source(source);
    Map<String, String> managed = own.fieldsByColumn();
    for (Shape.Field field : fields) {
      String known =
          own.shapes().isEmpty()
              ? table.state().columnOf(field.name())
              : Optional.ofNullable(own.binding(field.name()))
                  .map(FieldBinding::column)
                  .filter(column -> field.name().equals(managed.get(column)))
                  .orElse(Identifiers.column(field.name()));
      byField.put(
          field.name(),
          table.stored().containsKey(known) ? known : Identifiers.column(naming.nameOf(field)));
    }
    OrStop<Map<String, String>> matched =
        table.belongsToUser() ? withNearNames(table, fields, byField, managed) : OrStop.of(byField);
    return matched.isStopped() ? matched : unlessShared(table, fields, byField, naming);
  }

  private static OrStop<Map<String, String>> unlessShared(
      TableSchema table,
      List<Shape.Field> fields,
      Map<String, String> byField,
      ColumnPolicy naming) {
    Map<String, String> taken = new HashMap<>();
    Optional.ofNullable(naming.shardColumn())
        .ifPresent(column -> taken.put(column, "shard.column"));
    for (Shape.Field field : fields) {
      String column = requireNonNull(byField.get(field.name()));
      String rival = taken.put(column, "field " + field.name());
      if (rival != null) {
        return OrStop.stopped(
            new Stop(
                StopCode.AMBIGUOUS_COLUMN_CHANGE,
                "in %s, %s and field %s would both be column %s"
                    .formatted(table.name(), rival, field.name(), column),
                "set name.case=keep or choose another shard.column; or leave one out with the source's column.exclude.list"));
      }
    }
    return OrStop.of(byField);
  }

  private static OrStop<Map<String, String>> withNearNames(
      TableSchema table,
      List<Shape.Field> fields,
      Map<String, String> byField,
      Map<String, String> managed) {
    Set<String> free = new LinkedHashSet<>(table.stored().keySet());
    free.removeAll(byField.values());
    free.removeAll(managed.keySet());
    Map<String, String> fieldByColumn = new HashMap<>();
    for (Shape.Field field : fields) {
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
        && (column.equalsIgnoreCase(field) || AvroNames.adjusted(column).equalsIgnoreCase(field));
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
