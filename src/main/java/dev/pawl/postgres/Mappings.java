package dev.pawl.postgres;

import static java.util.Objects.requireNonNull;

import dev.pawl.core.Arrival;
import dev.pawl.core.Change;
import dev.pawl.core.Code;
import dev.pawl.core.Floor;
import dev.pawl.core.Position;
import dev.pawl.core.Rule;
import dev.pawl.core.Shape;
import dev.pawl.core.Source;
import dev.pawl.core.StepBack;
import dev.pawl.core.Stop;
import dev.pawl.postgres.Table.Column;
import dev.pawl.postgres.TableState.Known;
import dev.pawl.postgres.TableState.Slot;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/** Finds the mapping of each shape onto a table, or finds that the table must change first. */
final class Mappings {
  private final Table table;
  private final Map<Shape, Mapping> current = new HashMap<>();
  private final Map<Shape, Mapping> older = new HashMap<>();
  private final Map<Shape, Mapping> keys = new HashMap<>();

  Mappings(Table table) {
    this.table = table;
  }

  /** Offsets order nothing across partitions, so for a source with no position time has to do. */
  static Position age(Arrival arrival) {
    boolean positioned = requireNonNull(arrival.change().source()).kind() != Source.Kind.OTHER;
    return positioned
        ? arrival.position()
        : new Position(arrival.position().epoch(), arrival.time(), 0, 0);
  }

  private static boolean precedes(Arrival arrival, Known shape) {
    return requireNonNull(arrival.change().source()).kind() == Source.Kind.OTHER
        ? arrival.time() < shape.since().log()
        : arrival.position().isBelow(shape.since());
  }

  /** Whether a change may have been published before in another shape, so with another payload. */
  boolean mayDifferFromItsFirstCopy(Arrival arrival, Shape shape) {
    return !current.containsKey(shape)
        || arrival.time() <= requireNonNull(table.state.newest()).metAt();
  }

  /** How many shapes are remembered. */
  int size() {
    return current.size() + older.size() + keys.size();
  }

  /** Returns null if the shape is new to the table. */
  @Nullable Mapping find(Shape shape, Arrival arrival) {
    Mapping mapping = current.get(shape);
    Known newest = table.state.newest();
    if (mapping != null || newest == null) {
      return mapping;
    }
    if (newest.describes(shape) && !table.state.keyOnly) {
      return newest.slots().stream().allMatch(slot -> table.stored().containsKey(slot.column()))
          ? remember(current, shape, newest, Map.of())
          : null;
    }
    if (arrival.op() != Change.Op.DELETE && table.state.keyOnly) {
      return null;
    }
    boolean isOlder = precedes(arrival, newest);
    boolean harmless = asksForNoChange(shape, arrival, newest);
    if (isOlder
        && arrival.change().isStreamed()
        && Floor.isClearlyLater(arrival.time(), newest.time())
        && !harmless) {
      throw Rule.regressed(StepBack.between(newest.since(), newest.time(), arrival));
    }
    if (!isOlder && !harmless) {
      return null;
    }
    mapping = older.get(shape);
    return mapping != null ? mapping : older(shape, arrival, harmless);
  }

  /** Whether a shape other than the newest says nothing of what the source's table is now. */
  private boolean asksForNoChange(Shape shape, Arrival arrival, Known newest) {
    if (!shape.isTyped()) {
      return shape.names().stream().allMatch(name -> table.columnOf(name) != null);
    }
    if (arrival.op() == Change.Op.DELETE && newest.fields().containsAll(shape.names())) {
      return true;
    }
    // Only snapshots show generated columns, and one can be published ahead of older changes.
    // Changes that were published in two forms can come in either.
    return (arrival.op() == Change.Op.READ
            || arrival.time() < newest.time()
            || (newest.newForm() && arrival.time() <= newest.metAt()))
        && table.state.shapes.stream().anyMatch(known -> known.describes(shape));
  }

  /** Maps an older shape through the first known one that follows it. */
  private Mapping older(Shape shape, Arrival arrival, boolean harmless) {
    List<Known> shapes = table.state.shapes;
    Known same = shapes.stream().filter(known -> known.describes(shape)).findFirst().orElse(null);
    if (same != null || harmless) {
      return remember(older, shape, same != null ? same : shapes.get(shapes.size() - 1), Map.of());
    }
    Known next =
        shapes.stream().filter(known -> precedes(arrival, known)).findFirst().orElseThrow();
    return remember(
        older, shape, next, new Renames(table).ofOlder(shape, next, arrival.isFromPostgres()));
  }

  private Mapping remember(
      Map<Shape, Mapping> cache, Shape shape, Known through, Map<String, String> renames) {
    List<@Nullable Column> columns = new ArrayList<>();
    for (String field : shape.names()) {
      Slot slot = through.slot(renames.getOrDefault(field, field));
      columns.add(table.column(slot != null ? slot.column() : table.state.columnOf(field)));
    }
    @Nullable String[] fills = new String[table.columns.size()];
    table.columns.forEach(column -> fills[column.index()] = table.state.fillOf(column.name()));
    Mapping mapping = Mapping.of(table, shape, columns, fills);
    cache.put(shape, mapping);
    return mapping;
  }

  /** The mapping of a record's key, whose fields are those of {@code row} if it has one. */
  Mapping key(Shape shape, @Nullable Mapping row) {
    Mapping mapping = keys.get(shape);
    if (mapping != null) {
      return mapping;
    }
    List<@Nullable Column> columns = new ArrayList<>();
    for (String field : shape.names()) {
      int place = row == null ? -1 : row.placeOf(field);
      columns.add(place >= 0 ? table.columns.get(place) : table.columnOf(field));
    }
    if (!new HashSet<>(columns).equals(new HashSet<>(table.key))) {
      throw keyChanged(table, shape);
    }
    mapping = Mapping.of(table, shape, columns, new String[table.columns.size()]);
    keys.put(shape, mapping);
    return mapping;
  }

  static Stop keyChanged(Table table, Shape key) {
    return new Stop(
        Code.KEY_CHANGED,
        table.name + " is keyed by " + table.state.key + ", and this record by " + key.names(),
        "give the table a new target with table.name.format, restart the task, and take a new snapshot at the source");
  }
}
