package dev.pawl.postgres;

import static java.util.Objects.requireNonNull;

import dev.pawl.core.Arrival;
import dev.pawl.core.Change;
import dev.pawl.core.Code;
import dev.pawl.core.Image;
import dev.pawl.core.Shape;
import dev.pawl.core.Source;
import dev.pawl.core.StepBack;
import dev.pawl.core.Stop;
import dev.pawl.core.TableName;
import java.util.Collection;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.function.Supplier;

/** Opens the tables that a transaction writes, and changes those that its records have outgrown. */
public final class Tables {
  /** Asks to be called again with the tables held exclusively. */
  static final class NeedsExclusive extends RuntimeException {
    private static final long serialVersionUID = 1;

    NeedsExclusive() {
      super(null, null, false, false);
    }
  }

  private static final long LOCK_RETRY_MILLIS = 1_000;

  private final String connector;
  private final boolean history;
  private int protectTries;
  private final TableCache cache = new TableCache();

  /** Each try at a lock makes the table's readers wait, so a failed one stands for a while. */
  private final Map<TableName, LockedOut> lockedOut = new HashMap<>();

  private record LockedOut(Stop stop, long until) {}

  public Tables(String connector, boolean history) {
    this.connector = connector;
    this.history = history;
  }

  /** Returns each table, ready for its arrivals. */
  Map<TableName, Table> open(Db db, Map<TableName, List<Arrival>> arrivals, boolean exclusively) {
    List<TableName> names = List.copyOf(arrivals.keySet());
    Registry.lock(db, names, exclusively);
    Map<TableName, Table> tables = new HashMap<>();
    for (TableCache.Cached cached : cache.get(db, names, exclusively)) {
      TableName name = cached.table().name;
      tables.put(name, prepare(db, cached, requireNonNull(arrivals.get(name)), exclusively));
    }
    return tables;
  }

  private Table prepare(
      Db db, TableCache.Cached cached, List<Arrival> arrivals, boolean exclusively) {
    Table table = cached.table();
    requireOwn(table, arrivals.get(0));
    for (Arrival arrival : arrivals) {
      try {
        if (!isKnown(table, arrival) || !hasShape(table, arrival)) {
          Table outgrown = table;
          table = altering(table, exclusively, () -> change(db, outgrown, arrival));
        }
      } catch (Stop stop) {
        throw stop.at(arrival.entry().site());
      }
    }
    boolean historyIsRight = table.state.history == history && (!history || table.history != null);
    if (!table.isBuilt() || (cached.aligned() && historyIsRight)) {
      return table;
    }
    Table misaligned = table;
    try {
      return altering(table, exclusively, () -> align(db, misaligned));
    } catch (Stop stop) {
      throw stop.at(arrivals.get(0).entry().site());
    }
  }

  private Table altering(Table table, boolean exclusively, Supplier<Table> work) {
    LockedOut last = lockedOut.get(table.name);
    if (last != null && System.currentTimeMillis() < last.until()) {
      throw last.stop();
    }
    if (!exclusively) {
      throw new NeedsExclusive();
    }
    try {
      return work.get();
    } catch (Stop stop) {
      if (stop.awaits() == Stop.Awaits.A_LOCK) {
        lockedOut.put(
            table.name, new LockedOut(stop, System.currentTimeMillis() + LOCK_RETRY_MILLIS));
      }
      throw stop;
    }
  }

  /**
   * Makes a view that still takes writes refuse them, and returns whether none is left. Readers
   * wait until the caller commits, so it is one at a time.
   */
  public boolean protectViews(Db db) {
    List<TableName> names = Registry.withWritableView(db, connector);
    if (names.isEmpty()) {
      return true;
    }
    TableName name = names.get(protectTries++ % names.size());
    Table table = Registry.take(db, name);
    try {
      altering(table, true, () -> align(db, table.requireSound()));
    } catch (Stop notNow) {
      // The table's next record will wait, or stop, for the same cause.
      db.rollback();
    }
    return false;
  }

  private void requireOwn(Table table, Arrival arrival) {
    if (table.id != 0 && !connector.equals(table.connector)) {
      Source source = arrival.change().source();
      Stop stop =
          new Stop(
                  Code.INVALID_RECEIPT,
                  table.name
                      + " belongs to "
                      + (table.connector == null ? "pawl sync" : "connector " + table.connector),
                  "give this connector other tables with table.name.format; or, if it takes over, run `pawl accept` for it and restart the task")
              .at(new Stop.Site(arrival.entry().partition(), arrival.entry().offset(), table.name));
      boolean sameFeed =
          source == null || table.state.feed.isEmpty() || source.isSameFeed(table.state.feed);
      throw sameFeed ? stop : stop.showing(StepBack.toFeedOf(arrival));
    }
  }

  /** Starts or stops history at once, for the tables of these topics that have it the other way. */
  public void switchHistory(Db db, Collection<String> topics) {
    List<TableName> names = Registry.withHistory(db, connector, topics, !history);
    Registry.lock(db, names, true);
    names.forEach(name -> align(db, Table.load(db, name).requireSound()));
  }

  /** Brings a table's relations in line with its columns, and its history with the setting. */
  private Table align(Db db, Table table) {
    long batch = Batches.nextId(db);
    Counts seeded = db.withDefaultPlanner(() -> History.turn(db, table, history, batch));
    if (!seeded.isNothing()) {
      Batches.record(
          db,
          batch,
          connector,
          "history",
          seeded,
          null,
          "history of " + table.name + " starts from its current rows");
    }
    return table.save(db, connector);
  }

  /** Whether the table has met this topic and feed. Another feed in the same epoch is a stop. */
  private static boolean isKnown(Table table, Arrival arrival) {
    Source source = arrival.change().source();
    if (source == null) {
      return true;
    }
    int epoch = arrival.position().epoch();
    if (table.state.feed.isEmpty() || epoch > table.state.feedEpoch) {
      return false;
    }
    if (epoch == table.state.feedEpoch && !source.isSameFeed(table.state.feed)) {
      throw new Stop(
              Code.INVALID_RECEIPT,
              "%s is fed by %s, and this record is from %s"
                  .formatted(
                      table.name,
                      Source.describe(table.state.feed),
                      Source.describe(source.feed())),
              "keep them apart with table.name.format; or, if the new feed replaces the old, run `pawl accept` for this connector and restart the task")
          .showing(StepBack.toFeedOf(arrival));
    }
    return table.topics.contains(arrival.entry().partition().topic());
  }

  private static boolean hasShape(Table table, Arrival arrival) {
    Image row = arrival.change().row();
    if (row == null) {
      return table.isBuilt() || arrival.op() != Change.Op.DELETE;
    }
    return table.mappings.find(row.shape(), arrival) != null;
  }

  private Table change(Db db, Table table, Arrival arrival) {
    if (table.id == 0) {
      Registry.requireFreeName(db, table.name);
    }
    Change change = arrival.change();
    table.topics.add(arrival.entry().partition().topic());
    if (table.state.feed.isEmpty() || arrival.position().epoch() > table.state.feedEpoch) {
      table.state.feed = requireNonNull(change.source()).feed();
      table.state.feedEpoch = arrival.position().epoch();
    }
    if (hasShape(table, arrival)) {
      return table.save(db, connector);
    }
    Shape shape = Objects.requireNonNullElse(change.row(), change.key()).shape();
    Evolution.Next next =
        new Evolution.Next(
            shape,
            change.key().shape(),
            Mappings.age(arrival),
            arrival.time(),
            1000 * arrival.entry().sentAt(),
            arrival.isFromPostgres(),
            arrival.op() == Change.Op.READ,
            change.row() == null);
    return db.withDefaultPlanner(() -> Evolution.advance(db, table, next, connector));
  }
}
