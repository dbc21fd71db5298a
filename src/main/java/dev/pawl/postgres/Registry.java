package dev.pawl.postgres;

import dev.pawl.core.Code;
import dev.pawl.core.Json;
import dev.pawl.core.Source;
import dev.pawl.core.Stop;
import dev.pawl.core.TableName;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.util.Collection;
import java.util.Collections;
import java.util.List;
import java.util.Set;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/**
 * `pawl.tables`: which tables there are, and their locks.
 *
 * <p>Writers share a table's lock. Whoever changes its columns or state, truncates it or sweeps it
 * holds the lock alone.
 */
public final class Registry {
  private static final String OF_CONNECTOR =
      "SELECT schema_name, table_name FROM pawl.tables WHERE connector = ?";
  private static final String BUILT = " AND state->'key' <> '[]'";
  private static final String OF_TOPICS = " AND topics && ?::text[]";

  private Registry() {}

  static void lock(Db db, Collection<TableName> names, boolean exclusively) {
    db.update(
        "SELECT pg_advisory_xact_lock"
            + (exclusively ? "" : "_shared")
            + "(hashtextextended(name, 7)) FROM unnest(?::text[]) AS name",
        (Object)
            names.stream().map(name -> Names.qualified(name, "")).sorted().toArray(String[]::new));
  }

  /** Waits until it has a table to itself, and reads it. */
  static Table take(Db db, TableName name) {
    lock(db, List.of(name), true);
    return Table.load(db, name);
  }

  static List<TableName> of(Db db, String connector) {
    return db.list(OF_CONNECTOR, Registry::name, connector);
  }

  /** The tables that a topic has fed. */
  static List<TableName> fedBy(Db db, String connector, String topic) {
    return db.list(OF_CONNECTOR + OF_TOPICS, Registry::name, connector, new String[] {topic});
  }

  /** The tables whose versions have been made. */
  static List<TableName> built(Db db, String connector) {
    return db.list(OF_CONNECTOR + BUILT, Registry::name, connector);
  }

  static List<TableName> built(Db db, String connector, Collection<String> topics) {
    return db.list(
        OF_CONNECTOR + BUILT + OF_TOPICS, Registry::name, connector, topics.toArray(String[]::new));
  }

  static List<TableName> withoutVersions(Db db, String connector, Collection<String> topics) {
    return built(db, connector, topics).stream()
        .filter(
            name ->
                db.exists(
                    "SELECT WHERE to_regclass(?) IS NULL", Names.qualified(name, Names.VERSIONS)))
        .toList();
  }

  /** The tables whose views take writes, as those of format 1 did. */
  static List<TableName> withWritableView(Db db, String connector) {
    return db.list(
        OF_CONNECTOR
            + BUILT
            + " AND EXISTS (SELECT FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace WHERE (nspname, relname) = (schema_name::name, table_name::name) AND "
            + Relation.IS_WRITABLE_VIEW
            + ")",
        Registry::name,
        connector);
  }

  static List<TableName> withHistory(
      Db db, String connector, Collection<String> topics, boolean on) {
    return db.list(
        OF_CONNECTOR + BUILT + OF_TOPICS + " AND (state->'history')::boolean = ?",
        Registry::name,
        connector,
        topics.toArray(String[]::new),
        on);
  }

  /** The source tables that the connector has met, as transaction records name them. */
  public static Set<String> collections(Db db, String connector) {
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

  /** Reads a table's name from the first two columns of a row. */
  static TableName name(ResultSet row) throws SQLException {
    return new TableName(row.getString(1), row.getString(2));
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
}
