package dev.pawl.postgres.meta;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.pawl.catalog.Identifiers;
import dev.pawl.json.Json;
import dev.pawl.model.InputException;
import dev.pawl.model.Stop;
import dev.pawl.model.StopCode;
import dev.pawl.model.StopException;
import dev.pawl.model.TableName;
import dev.pawl.postgres.jdbc.Db;
import dev.pawl.schema.SourceTable;
import dev.pawl.schema.TableSchema;
import dev.pawl.schema.TableState;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.Collection;
import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.Set;
import java.util.TreeMap;
import java.util.TreeSet;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * `pawl.tables`: which tables there are, and their locks.
 *
 * <p>Writers share a table's lock. Whoever changes its columns or state, truncates it or sweeps it
 * holds the lock alone.
 */
public final class TableRegistry {
  private static final String OF_CONNECTOR =
      "SELECT schema_name, table_name FROM pawl.tables WHERE connector = ?";
  private static final String BUILT = " AND state->'key' <> '[]'";
  private static final String OF_TOPICS = " AND topics && ?::text[]";

  /**
   * Format 1 had one source table, whose fields were the state's own. It stays so until it is saved
   * again.
   */
  private static final String STATE =
      """
      CASE WHEN state->'sources' IS NOT NULL THEN state ELSE state - '{feed,feedEpoch,floor,keyOnly,shapes}'::text[] || jsonb_build_object(
        'pruned', '{"all": [], "homeUntil": 0}'::jsonb, 'shardColumns', '[]'::jsonb, 'layouts', '{"all": [], "digested": ""}'::jsonb, 'sources', jsonb_build_array(
          state - '{key,mirror,history,historyKept,handedOver}'::text[] || '{"grouping": "ALONE"}')) END::text
      """;

  private TableRegistry() {}

  /** Locks tables, and keeps other writers out of those that are {@code alone}. */
  public static void lock(Db db, Collection<TableName> names, Collection<TableName> alone) {
    queueLocks(db, names, alone);
    db.flushWork();
  }

  /** As {@link #lock}, with the next statement. */
  public static void queueLocks(Db db, Collection<TableName> names, Collection<TableName> alone) {
    Map<String, Integer> exclusive = new TreeMap<>();
    names.forEach(
        name -> exclusive.put(Identifiers.qualified(name, ""), alone.contains(name) ? 1 : 0));
    db.queue(
        """
        SELECT count(CASE alone WHEN 1 THEN pg_advisory_xact_lock(hashtextextended(name, 7))
          ELSE pg_advisory_xact_lock_shared(hashtextextended(name, 7)) END::text)
        FROM unnest(?::text[], ?::integer[]) AS t(name, alone)
        """,
        exclusive.keySet().toArray(String[]::new),
        exclusive.values().toArray(Integer[]::new));
  }

  public static void lockAlone(Db db, Collection<TableName> names) {
    lock(db, names, Set.copyOf(names));
  }

  public static TableSchema.Registration read(Db db, TableName name) {
    return read(db, List.of(name)).get(0);
  }

  /** The registrations of some tables, in their order. */
  public static List<TableSchema.Registration> read(Db db, List<TableName> names) {
    List<TableSchema.Registration> found =
        new ArrayList<>(Collections.nCopies(names.size(), TableSchema.Registration.NONE));
    db.each(
        "SELECT n::int - 1, id, connector, topics, "
            + STATE
            + " FROM unnest(?::text[], ?::text[]) WITH ORDINALITY AS t(schema_name, table_name, n) JOIN pawl.tables USING (schema_name, table_name)",
        row ->
            found.set(
                row.getInt(1),
                new TableSchema.Registration(
                    row.getInt(2),
                    row.getString(3),
                    new TreeSet<>(Db.strings(row, 4)),
                    Json.read(row.getString(5), TableState.class))),
        names.stream().map(TableName::schema).toArray(String[]::new),
        names.stream().map(TableName::table).toArray(String[]::new));
    return found;
  }

  public static void requireKept(Db db, TableName name) {
    if (read(db, name).id() == 0) {
      throw notKept(name);
    }
  }

  public static InputException notKept(TableName name) {
    return new InputException(
        "Pawl keeps no table " + name + " here. `pawl status` lists those it does");
  }

  /** Returns the table's id, unless it had all this already. */
  public static Optional<Integer> save(
      Db db, TableName name, @Nullable String connector, Set<String> topics, TableState state) {
    return db
        .list(
            """
        INSERT INTO pawl.tables (schema_name, table_name, connector, topics, state) VALUES (?, ?, ?, ?, ?::jsonb)
        ON CONFLICT (schema_name, table_name) DO UPDATE
        SET connector = excluded.connector, topics = excluded.topics, state = excluded.state
        WHERE (tables.connector, tables.topics, tables.state) IS DISTINCT FROM (excluded.connector, excluded.topics, excluded.state)
        RETURNING id
        """,
            row -> row.getInt(1),
            name.schema(),
            name.table(),
            connector,
            topics.toArray(String[]::new),
            Json.write(state))
        .stream()
        .findFirst();
  }

  /** Forgets what a table's records and repairs have left beside its versions. */
  public static void forgetRecords(Db db, int id) {
    Stream.of(
            "snapshots",
            "snapshot_sums",
            "parked",
            "pending",
            "suspicions",
            "incremental_reads",
            "queued_keys",
            "repairs",
            "audits")
        .forEach(state -> db.update("DELETE FROM pawl." + state + " WHERE table_id = ?", id));
  }

  /** Forgets a table whose own relations have been dropped. */
  public static void remove(Db db, int id, TableName name) {
    forgetRecords(db, id);
    Stream.of("doubts", "rejected", "tables")
        .forEach(
            state ->
                db.update(
                    "DELETE FROM pawl." + state + " WHERE schema_name = ? AND table_name = ?",
                    name.schema(),
                    name.table()));
  }

  /** The tables of every connector, and of `pawl sync`. */
  public static List<TableName> all(Db db) {
    return db.list(
        "SELECT schema_name, table_name FROM pawl.tables ORDER BY 1, 2", TableRegistry::name);
  }

  public static List<String> connectors(Db db) {
    return db.texts(
        "SELECT DISTINCT connector FROM pawl.tables WHERE connector IS NOT NULL ORDER BY 1");
  }

  public static List<TableName> of(Db db, String connector) {
    return db.list(OF_CONNECTOR, TableRegistry::name, connector);
  }

  /** The mirrors that have rows waiting for a foreign key. */
  public static List<TableName> withPendingRows(Db db, String connector) {
    return db.list(
        "SELECT schema_name, table_name FROM pawl.pending JOIN pawl.tables ON id = table_id WHERE connector = ? ORDER BY id",
        TableRegistry::name,
        connector);
  }

  /** The tables that a topic has fed. */
  public static List<TableName> fedBy(Db db, String connector, String topic) {
    return db.list(OF_CONNECTOR + OF_TOPICS, TableRegistry::name, connector, new String[] {topic});
  }

  /** The tables whose versions have been made. */
  public static List<TableName> built(Db db, String connector) {
    return db.list(OF_CONNECTOR + BUILT, TableRegistry::name, connector);
  }

  public static List<TableName> built(Db db, String connector, Collection<String> topics) {
    return db.list(
        OF_CONNECTOR + BUILT + OF_TOPICS,
        TableRegistry::name,
        connector,
        topics.toArray(String[]::new));
  }

  public static List<TableName> withoutVersions(
      Db db, String connector, Collection<String> topics) {
    List<TableName> built = built(db, connector, topics);
    return db.list(
        "SELECT n::int - 1 FROM unnest(?::text[]) WITH ORDINALITY AS t(name, n) WHERE to_regclass(name) IS NULL",
        row -> built.get(row.getInt(1)),
        (Object)
            built.stream()
                .map(name -> Identifiers.qualified(name, Identifiers.VERSIONS))
                .toArray(String[]::new));
  }

  public static List<TableName> withHistory(
      Db db, String connector, Collection<String> topics, boolean on) {
    return db.list(
        OF_CONNECTOR + BUILT + OF_TOPICS + " AND (state->'history')::boolean = ?",
        TableRegistry::name,
        connector,
        topics.toArray(String[]::new),
        on);
  }

  public static Map<TableName, TableState> states(Db db, String connector) {
    Map<TableName, TableState> states = new LinkedHashMap<>();
    db.each(
        "SELECT schema_name, table_name, "
            + STATE
            + " FROM pawl.tables WHERE connector = ? ORDER BY 1, 2",
        row -> states.put(name(row), Json.read(row.getString(3), TableState.class)),
        connector);
    return states;
  }

  /** The source tables that the connector has met, as transaction records name them. */
  public static Set<String> collections(Db db, String connector) {
    return states(db, connector).values().stream()
        .flatMap(state -> state.sources().stream())
        .map(SourceTable::feed)
        .filter(Objects::nonNull)
        .flatMap(feed -> Stream.of(feed.dataCollection(), feed.path()))
        .collect(Collectors.toSet());
  }

  /** Reads a table's name from the first two columns of a row. */
  public static TableName name(ResultSet row) throws SQLException {
    return new TableName(row.getString(1), row.getString(2));
  }

  /** A table's name comes from a record, so it must not lead to anything but that table. */
  public static void requireFreeName(Db db, TableName name) {
    String schema = name.schema();
    if (schema.equals("pawl") || schema.equals("information_schema") || schema.startsWith("pg_")) {
      throw new StopException(
          new Stop(
              StopCode.INVALID_DELIVERY,
              "schema " + schema + " belongs to Pawl or to PostgreSQL",
              "choose another schema, with table.name.format for a connector"));
    }
    // Two short names collide only if one is the other with a suffix. A long one is cut, so any
    // may.
    List<String> near =
        Stream.concat(
                relations(name.table()).stream(),
                Stream.of(name.table().replaceFirst("__[a-z]+$", "")))
            .toList();
    for (String other :
        db.texts(
            "SELECT table_name FROM pawl.tables WHERE schema_name = ? AND (table_name = ANY (?::text[]) OR octet_length(table_name) > 50 OR ?)",
            schema,
            near.toArray(String[]::new),
            name.table().getBytes(UTF_8).length > 50)) {
      if (!Collections.disjoint(relations(other), relations(name.table()))) {
        throw new StopException(
            new Stop(
                StopCode.INVALID_DELIVERY,
                "tables "
                    + name
                    + " and "
                    + schema
                    + "."
                    + other
                    + " need the same name in the target",
                "leave one of them out, or send it elsewhere with another connector's table.name.format"));
      }
    }
  }

  private static List<String> relations(String table) {
    return Identifiers.RELATIONS.stream().map(suffix -> Identifiers.fit(table, suffix)).toList();
  }
}
