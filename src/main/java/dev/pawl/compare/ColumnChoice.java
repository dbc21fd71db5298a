package dev.pawl.compare;

import static java.util.Objects.requireNonNull;

import dev.pawl.catalog.Column;
import dev.pawl.model.ColumnType;
import dev.pawl.model.FieldLists;
import dev.pawl.model.InputException;
import dev.pawl.postgres.table.Relation;
import dev.pawl.postgres.table.Table;
import dev.pawl.schema.RecordedShape;
import dev.pawl.schema.SourceTable;
import dev.pawl.source.AvroNames;
import dev.pawl.source.Position;
import java.util.ArrayList;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Objects;
import java.util.Set;
import java.util.function.Predicate;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * The columns of a table that may be read at the source: those that its records carry today, as
 * they are.
 *
 * @param notes says of the source's other columns why they are left out
 * @param missing those that a table of `pawl sync` lacks
 */
record ColumnChoice(List<ComparedColumn> columns, List<String> notes, List<String> missing) {
  /**
   * Takes the source tables that feed some of a table's rows, and those of them that the source
   * still has.
   */
  static ColumnChoice of(
      Table table, List<SourceTable> sources, List<Relation> relations, FieldLists lists) {
    // The lists can have changed since the table's last record.
    List<FieldLists.Filter> filters =
        sources.stream()
            .filter(source -> source.feed() != null)
            .map(
                source ->
                    lists.filterFor(
                        requireNonNull(source.feed()),
                        Objects.toString(source.topic(), ""),
                        table.name))
            .distinct()
            .toList();
    Predicate<String> isKept = field -> filters.stream().allMatch(filter -> filter.keeps(field));
    List<RecordedShape> shapes =
        sources.stream().map(SourceTable::newest).filter(Objects::nonNull).toList();
    ColumnChoice choice = new ColumnChoice(new ArrayList<>(), new ArrayList<>(), new ArrayList<>());
    Set<String> others =
        new LinkedHashSet<>(relations.isEmpty() ? Set.of() : relations.get(0).columns().keySet());
    for (Column column : table.columns) {
      if (table.state.shardColumns().contains(column.name())
          || (table.connector != null
              && !column.key()
              && !(isCarried(column, shapes)
                  && table.state.fieldsOf(column.name()).allMatch(isKept)))) {
        continue;
      }
      if (relations.isEmpty()) {
        choice.columns.add(
            new ComparedColumn(
                column,
                column.name(),
                column.type().isInteger() ? column.type() : ColumnType.TEXT));
        continue;
      }
      String name = nameAtSource(column, table, relations);
      boolean masked =
          shapes.stream()
              .map(shape -> shape.bindingTo(column.name()))
              .anyMatch(binding -> binding != null && binding.wasMasked());
      others.remove(name);
      if (name != null && !masked) {
        choice.columns.add(
            new ComparedColumn(column, name, requireNonNull(relations.get(0).typeOf(name))));
        continue;
      }
      String why = masked ? "Debezium masks or truncates it" : "the source has no such column";
      if (column.key()) {
        throw new InputException(
            "the rows of %s cannot be found by their key's column %s: %s. Take a snapshot of it instead (see docs/guides/snapshot.md)"
                .formatted(table.name, column.alias(), why));
      }
      choice.notes.add("column " + column.alias() + " is not compared: " + why);
    }
    for (String name : others) {
      if (table.connector != null) {
        choice.notes.add(
            "column "
                + name
                + " is not compared: "
                + (isKept.test(name)
                    ? "the records do not carry it"
                    : "the field lists leave it out"));
      } else if (!table.schema.stored().containsKey(table.state.columnOf(name))) {
        choice.missing.add(name);
      }
    }
    if (choice.columns.isEmpty()) {
      throw new InputException(
          "no column of "
              + table.name
              + " can be compared with the source. Take a snapshot of it instead (see docs/guides/snapshot.md)");
    }
    return choice;
  }

  /**
   * A quiet partition may not have shown a new column yet. One that has shown a shape as new
   * without it leaves it out.
   */
  private static boolean isCarried(Column column, List<RecordedShape> shapes) {
    Position latest =
        shapes.stream()
            .map(shape -> shape.since().withOrdinal(0))
            .reduce(Position.ZERO, Position::max);
    return !shapes.isEmpty()
        && shapes.stream()
            .allMatch(
                shape ->
                    shape.bindingTo(column.name()) != null
                        || shape.since().withOrdinal(0).isBelow(latest));
  }

  /** A field's name may have been adjusted for Avro. */
  private static @Nullable String nameAtSource(
      Column column, Table table, List<Relation> relations) {
    List<String> fields = table.state.fieldsOf(column.name()).toList();
    return Stream.of(
            fields.stream(),
            Stream.of(column.alias(), column.name()),
            relations.get(0).columns().keySet().stream()
                .filter(name -> fields.contains(AvroNames.adjusted(name))))
        .flatMap(names -> names)
        .filter(name -> relations.stream().allMatch(relation -> relation.typeOf(name) != null))
        .findFirst()
        .orElse(null);
  }
}
