package dev.pawl.ops;

import dev.pawl.catalog.Identifiers;
import dev.pawl.model.ColumnType;
import dev.pawl.model.FullRowSource;
import dev.pawl.model.InputException;
import dev.pawl.model.Shape;
import dev.pawl.postgres.ddl.TableAlterer;
import dev.pawl.postgres.jdbc.Db;
import dev.pawl.postgres.table.MirrorStorage;
import dev.pawl.postgres.table.Table;
import dev.pawl.schema.ColumnPlanner;
import dev.pawl.schema.ColumnPolicy;
import dev.pawl.schema.NewShape;
import dev.pawl.schema.RecordedShape;
import dev.pawl.schema.SchemaPlan;
import java.util.Collection;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.UnaryOperator;
import java.util.stream.Collectors;

/** Gives a table the columns of a listing, and its history, before a sync. */
final class SyncSchema {
  private SyncSchema() {}

  /** Returns the table as it then is. */
  static Table take(Db db, Table before, FullRowSource listing, long batch) {
    Shape shape = shape(listing, listing.columns().keySet());
    List<String> unknown =
        shape.names().stream().filter(name -> before.schema.columnOf(name) == null).toList();
    if (!listing.isTable()) {
      requireFileFits(before, listing.key(), unknown);
    }
    SchemaPlan plan = new SchemaPlan(before.name, List.of(), before.topics, before.state);
    RecordedShape newest = before.state.source(0).newest();
    boolean reshapes =
        newest == null || !unknown.isEmpty() || (listing.isTable() && !newest.describes(shape));
    if (reshapes) {
      plan =
          ColumnPlanner.plan(
                  before.schema,
                  NewShape.ofListing(shape, shape(listing, listing.key()), listing.isTable()),
                  ColumnPolicy.AS_SENT)
              .orThrow();
    }
    TableAlterer alterer = new TableAlterer(db, null, true, false);
    return reshapes || !alterer.isAligned(before)
        ? alterer.apply(before, plan, batch).table()
        : before;
  }

  private static Shape shape(FullRowSource listing, Collection<String> names) {
    Map<String, ColumnType> types = listing.columns();
    Shape.Adapter asItIs = column -> UnaryOperator.identity();
    return new Shape(
        names.stream()
            .map(
                name ->
                    new Shape.Field(name, types.get(name), null, Shape.Wire.UNKNOWN, null, asItIs))
            .toList());
  }

  private static void requireFileFits(Table table, List<String> key, List<String> unknown) {
    Set<String> keyColumns = key.stream().map(Identifiers::column).collect(Collectors.toSet());
    if (table.isBuilt() && !keyColumns.equals(Set.copyOf(table.state.key()))) {
      throw new InputException(
          "%s is keyed by %s. Give that as --key, or sync into another table"
              .formatted(table.name, Identifiers.listed(table.state.key())));
    }
    List<String> missing =
        unknown.stream().filter(name -> !table.schema.stored().containsKey(name)).toList();
    if (table.storage instanceof MirrorStorage && !missing.isEmpty()) {
      throw new InputException(
          "%s has no column %s. Add it to the table, fix the file's header, or pass it over with --exclude"
              .formatted(table.name, Identifiers.listed(missing)));
    }
  }
}
