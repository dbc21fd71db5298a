package dev.pawl.postgres;

import dev.pawl.core.ColumnType;
import dev.pawl.core.Listing;
import dev.pawl.core.Position;
import dev.pawl.core.Refusal;
import dev.pawl.core.Shape;
import java.util.Collection;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.UnaryOperator;
import java.util.stream.Collectors;

/** Gives a table the columns of a listing, and its history, before a sync. */
final class ListingShape {
  private ListingShape() {}

  /** Returns the table as it then is. */
  static Table take(Db db, Table before, Listing listing, long batch) {
    Shape shape = shape(listing, listing.columns().keySet());
    List<String> unknown =
        shape.names().stream().filter(name -> before.columnOf(name) == null).toList();
    if (!listing.isTable()) {
      requireFileFits(before, listing.key(), unknown);
    }
    Table table = before;
    TableState.Known newest = table.state.newest();
    if (newest == null || !unknown.isEmpty() || (listing.isTable() && !newest.describes(shape))) {
      Evolution.Next next =
          new Evolution.Next(
              shape,
              shape(listing, listing.key()),
              Position.ZERO,
              0,
              0,
              listing.isTable(),
              true,
              false);
      table = Evolution.advance(db, table, next, null);
    }
    if (!table.state.history || table.history == null || !new Ddl(db, table).isAligned()) {
      History.turn(db, table, true, batch);
      table = table.save(db, null);
    }
    return table;
  }

  private static Shape shape(Listing listing, Collection<String> names) {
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
    Set<String> keyColumns = key.stream().map(Names::column).collect(Collectors.toSet());
    if (table.isBuilt() && !keyColumns.equals(Set.copyOf(table.state.key))) {
      throw new Refusal(
          "%s is keyed by %s. Give that as --key, or sync into another table"
              .formatted(table.name, table.state.key));
    }
    List<String> missing =
        unknown.stream().filter(name -> !table.stored().containsKey(name)).toList();
    if (table.state.mirror && !missing.isEmpty()) {
      throw new Refusal(
          "%s has no column %s. Add it to the table, or mend the file's header"
              .formatted(table.name, missing));
    }
  }
}
