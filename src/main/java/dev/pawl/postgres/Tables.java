package dev.pawl.postgres;

import static java.util.Objects.requireNonNull;

import dev.pawl.core.Arrival;
import dev.pawl.core.Change;
import dev.pawl.core.Code;
import dev.pawl.core.Image;
import dev.pawl.core.Json;
import dev.pawl.core.Shape;
import dev.pawl.core.Source;
import dev.pawl.core.Stop;
import dev.pawl.core.TableName;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.util.Collection;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.function.Function;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * Opens the tables that a transaction writes, and changes those that its records have outgrown.
 *
 * <p>Writers share a table's lock. Whoever changes its columns or state, truncates it or sweeps it
 * holds the lock alone.
 */
public final class Tables {
  /** Asks to be called again with the tables held exclusively. */
  static final class NeedsExclusive extends RuntimeException {
    private static final long serialVersionUID = 1;

    NeedsExclusive() {
      super(null, null, false, false);
    }
  }

  private static final int MAX_SHAPES_PER_TABLE = 100;

  /** Changes whenever Pawl's state or anyone's DDL does, for less than it costs to read them. */
  private static final String FINGERPRINTS =
      """
      SELECT concat_ws('/',
        (SELECT xmin::text || ctid::text FROM pawl.tables WHERE schema_name = t.schema AND table_name = t.name),
        (SELECT concat(sum(xmin::text::bigint), '/', count(*)) FROM pg_attribute WHERE attrelid = ANY (relations) AND attnum > 0),
        (SELECT sum(indexrelid::bigint) FROM pg_index WHERE indrelid = ANY (relations)),
        (SELECT sum(oid::bigint) FROM pg_trigger WHERE tgrelid = relations[1]))
      FROM unnest(?::text[], ?::text[], ?::text[], ?::text[], ?::text[]) AS t(schema, name, named, versions, history),
        LATERAL (SELECT ARRAY[to_regclass(named), to_regclass(versions), to_regclass(history)]::oid[] OFFSET 0) AS r(relations)
      """;

  private record Cached(String fingerprint, Table table, boolean aligned) {}

  private final String connector;
  private final boolean history;
  private final Map<TableName, Cached> cache = new HashMap<>();

  public Tables(String connector, boolean history) {
    this.connector = connector;
    this.history = history;
  }

  static void lock(Db db, Collection<TableName> names, boolean exclusively) {
    db.update(
        "SELECT pg_advisory_xact_lock"
            + (exclusively ? "" : "_shared")
            + "(hashtextextended(name, 7)) FROM unnest(?::text[]) AS name",
        (Object)
            names.stream().map(name -> Names.qualified(name, "")).sorted().toArray(String[]::new));
  }

  /** Returns each table, ready for its arrivals. */
  Map<TableName, Table> open(Db db, Map<TableName, List<Arrival>> arrivals, boolean exclusively) {
    List<TableName> names = List.copyOf(arrivals.keySet());
    lock(db, names, exclusively);
    Function<Function<TableName, String>, String[]> each =
        part -> names.stream().map(part).toArray(String[]::new);
    List<String> fingerprints =
        db.texts(
            FINGERPRINTS,
            each.apply(TableName::schema),
            each.apply(TableName::table),
            each.apply(name -> Names.qualified(name, "")),
            each.apply(name -> Names.qualified(name, Names.VERSIONS)),
            each.apply(name -> Names.qualified(name, Names.HISTORY)));
    Map<TableName, Table> tables = new HashMap<>();
    for (int i = 0; i < names.size(); i++) {
      TableName name = names.get(i);
      Cached cached = cache.remove(name);
      if (cached == null
          || !cached.fingerprint().equals(fingerprints.get(i))
          || cached.table().mappings.size() > MAX_SHAPES_PER_TABLE) {
        Table loaded = Table.load(db, name);
        loaded.requireSound();
        cached =
            new Cached(
                fingerprints.get(i), loaded, !loaded.isBuilt() || new Ddl(db, loaded).isAligned());
      }
      if (!exclusively) {
        cache.put(name, cached);
      }
      tables.put(name, prepare(db, cached, requireNonNull(arrivals.get(name)), exclusively));
    }
    return tables;
  }

  private Table prepare(Db db, Cached cached, List<Arrival> arrivals, boolean exclusively) {
    Table table = cached.table();
    if (table.id != 0 && !connector.equals(table.connector)) {
      throw new Stop(
              Code.INVALID_RECEIPT,
              table.name
                  + " belongs to "
                  + (table.connector == null ? "pawl sync" : "connector " + table.connector),
              "give this connector other tables with table.name.format; or, if it takes over, run `pawl accept` for it and restart the task")
          .at(
              new Stop.Site(
                  arrivals.get(0).entry().partition(),
                  arrivals.get(0).entry().offset(),
                  0,
                  table.name));
    }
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
    return finishAndSave(db, table);
  }

  /** Starts or stops history at once, for the tables of these topics that have it the other way. */
  public void switchHistory(Db db, Collection<String> topics) {
    List<TableName> names =
        db.list(
            "SELECT schema_name, table_name FROM pawl.tables WHERE connector = ? AND topics && ?::text[] AND state->'key' <> '[]' AND (state->'history')::boolean <> ?",
            Tables::name,
            connector,
            topics.toArray(String[]::new),
            history);
    lock(db, names, true);
    for (TableName name : names) {
      Table table = Table.load(db, name);
      table.requireSound();
      finishAndSave(db, table);
    }
  }

  /** Reads a table's name from the first two columns of a row. */
  static TableName name(ResultSet row) throws SQLException {
    return new TableName(row.getString(1), row.getString(2));
  }

  private Table finishAndSave(Db db, Table table) {
    long batch = Batches.nextId(db);
    Counts seeded = db.inBulk(() -> finish(db, table, history, batch));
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

  /** Aligns the relations, and starts or stops history. The caller saves the table. */
  static Counts finish(Db db, Table table, boolean history, long batch) {
    Ddl ddl = new Ddl(db, table);
    if (!ddl.isAligned()) {
      ddl.align();
    }
    boolean starts = history && (table.history == null || !table.state.history);
    table.state.historyKept &= table.history != null;
    table.state.history = history;
    return starts ? History.start(db, table, batch) : Counts.NONE;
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
    Image row = rowOf(arrival.change());
    if (row == null) {
      return table.isBuilt() || arrival.op() != Change.Op.DELETE;
    }
    return table.mappings.find(row.shape(), arrival) != null;
  }

  static @Nullable Image rowOf(Change change) {
    return change.after() != null ? change.after() : change.before();
  }

  private Table change(Db db, Table table, Arrival arrival, boolean exclusively) {
    if (!exclusively) {
      throw new NeedsExclusive();
    }
    if (table.id == 0) {
      requireFreeName(db, table.name);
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
    Shape shape = Objects.requireNonNullElse(rowOf(change), change.key()).shape();
    Evolution.Next next =
        new Evolution.Next(
            shape,
            change.key().shape(),
            Mappings.age(arrival),
            arrival.time(),
            Evolution.addsLast(arrival),
            arrival.op() == Change.Op.READ,
            rowOf(change) == null);
    return db.inBulk(() -> Evolution.advance(db, table, next, connector));
  }

  /** A table's name comes from a record, so it must not lead to anything but that table. */
  static void requireFreeName(Db db, TableName name) {
    String schema = name.schema();
    if (schema.equals("pawl") || schema.equals("information_schema") || schema.startsWith("pg_")) {
      throw new Stop(
          Code.INVALID_DELIVERY,
          "schema " + schema + " belongs to Pawl or to PostgreSQL",
          "choose another schema, with table.name.format for a connector");
    }
    for (String other :
        db.texts("SELECT table_name FROM pawl.tables WHERE schema_name = ?", schema)) {
      if (!Collections.disjoint(relations(other), relations(name.table()))) {
        throw new Stop(
            Code.INVALID_DELIVERY,
            "tables " + name + " and " + schema + "." + other + " need the same name in the target",
            "leave one of them out, or send it elsewhere with another connector's table.name.format");
      }
    }
  }

  private static List<String> relations(String table) {
    return Stream.of("", Names.VERSIONS, Names.HISTORY)
        .map(suffix -> Names.fit(table, suffix))
        .toList();
  }

  /** The tables that a topic has fed. */
  List<TableName> fedBy(Db db, String topic) {
    return db.list(
        "SELECT schema_name, table_name FROM pawl.tables WHERE connector = ? AND ? = ANY (topics)",
        Tables::name,
        connector,
        topic);
  }

  /** The source tables that the connector has met, as transaction records name them. */
  public Set<String> collections(Db db) {
    return db
        .list(
            "SELECT state::text FROM pawl.tables WHERE connector = ?",
            row -> Json.read(row.getString(1), TableState.class).feed,
            connector)
        .stream()
        .filter(feed -> !feed.isEmpty())
        .map(Source::collection)
        .collect(Collectors.toSet());
  }
}
