package dev.pawl.postgres;

import static java.util.Objects.requireNonNull;

import dev.pawl.core.Arrival;
import dev.pawl.core.Change;
import dev.pawl.core.Code;
import dev.pawl.core.Entry;
import dev.pawl.core.Image;
import dev.pawl.core.Shape;
import dev.pawl.core.Source;
import dev.pawl.core.Stop;
import dev.pawl.core.TableName;
import java.util.Collection;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;

/** Opens the tables that a transaction writes, and changes those that its records have outgrown. */
public final class Tables {
  /** Asks to be called again with the tables held exclusively. */
  static final class NeedsExclusive extends RuntimeException {
    private static final long serialVersionUID = 1;

    NeedsExclusive() {
      super(null, null, false, false);
    }
  }

  private final String connector;
  private final boolean history;
  private final TableCache cache = new TableCache();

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
    requireOwn(table, arrivals.get(0).entry());
    for (Arrival arrival : arrivals) {
      try {
        if (!isKnown(table, arrival) || !hasShape(table, arrival)) {
          table = change(db, table, arrival, exclusively);
        }
      } catch (Stop stop) {
        throw stop.at(arrival.entry().site());
      }
    }
    boolean historyIsRight = table.state.history == history && (!history || table.history != null);
    if (!table.isBuilt() || (cached.aligned() && historyIsRight)) {
      return table;
    }
    if (!exclusively) {
      throw new NeedsExclusive();
    }
    return align(db, table);
  }

  private void requireOwn(Table table, Entry entry) {
    if (table.id != 0 && !connector.equals(table.connector)) {
      throw new Stop(
              Code.INVALID_RECEIPT,
              table.name
                  + " belongs to "
                  + (table.connector == null ? "pawl sync" : "connector " + table.connector),
              "give this connector other tables with table.name.format; or, if it takes over, run `pawl accept` for it and restart the task")
          .at(new Stop.Site(entry.partition(), entry.offset(), 0, table.name));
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
    Counts seeded = db.inBulk(() -> History.turn(db, table, history, batch));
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
          table.name
              + " belongs to the feed "
              + table.state.feed
              + ", and this record is from "
              + source.feed(),
          "keep them apart with table.name.format; or, if the new feed replaces the old, run `pawl accept` for this connector and restart the task");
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

  private Table change(Db db, Table table, Arrival arrival, boolean exclusively) {
    if (!exclusively) {
      throw new NeedsExclusive();
    }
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
            arrival.isFromPostgres(),
            arrival.op() == Change.Op.READ,
            change.row() == null);
    return db.inBulk(() -> Evolution.advance(db, table, next, connector));
  }
}
