package dev.pawl.postgres.meta;

import dev.pawl.json.Json;
import dev.pawl.postgres.jdbc.Db;
import dev.pawl.schema.ColumnPolicy;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/**
 * What a connector reads, as which consumer group, and where it sends it. It is a row of
 * `pawl.connectors`.
 */
public record Subscription(String topicsRegex, String group, Naming naming) {
  /** The settings `table.name.format` and `table.name.map`, and those about columns. */
  public record Naming(String format, String map, ColumnPolicy columns) {
    public static final Naming DEFAULT =
        new Naming("${source.schema}.${source.table}", "", ColumnPolicy.AS_SENT);
  }

  public void save(Db db, String connector) {
    db.update(
        "INSERT INTO pawl.connectors AS c VALUES (?, ?, ?, ?) ON CONFLICT (connector) DO UPDATE SET topics_regex = excluded.topics_regex, consumer_group = excluded.consumer_group, naming = excluded.naming WHERE (c.topics_regex, c.consumer_group, c.naming) <> (excluded.topics_regex, excluded.consumer_group, excluded.naming)",
        connector,
        topicsRegex,
        group,
        Json.write(naming));
    noteRunning(db, connector);
  }

  public static Optional<Subscription> read(Db db, String connector) {
    return db
        .list(
            "SELECT topics_regex, consumer_group, naming FROM pawl.connectors WHERE connector = ?",
            row ->
                new Subscription(
                    row.getString(1), row.getString(2), Json.read(row.getString(3), Naming.class)),
            connector)
        .stream()
        .findFirst();
  }

  /** The defaults stand in for `pawl sync`, and for a connector that has not run since format 1. */
  public static ColumnPolicy columnsOf(Db db, @Nullable String connector) {
    return Optional.ofNullable(connector)
        .flatMap(name -> read(db, name))
        .map(known -> known.naming().columns())
        .orElse(ColumnPolicy.AS_SENT);
  }

  /** If another task has the row locked, that one is running. */
  public static void noteRunning(Db db, String connector) {
    db.update(
        "UPDATE pawl.connectors SET seen_at = clock_timestamp() WHERE connector = (SELECT connector FROM pawl.connectors WHERE connector = ? FOR UPDATE SKIP LOCKED)",
        connector);
  }

  /**
   * When a task was last heard from, in ISO 8601, if that is too long ago for one to be running.
   */
  public static Optional<String> silentSince(Db db, String connector) {
    return db
        .texts(
            """
      SELECT to_json(date_trunc('second', seen_at)) #>> '{}' FROM pawl.connectors c
      WHERE connector = ? AND seen_at < now() - interval '1 minute'
        AND (SELECT bool_and((state->'handedOver')::boolean) FROM pawl.tables WHERE connector = c.connector AND (state->'mirror')::boolean) IS NOT true
      """,
            connector)
        .stream()
        .findFirst();
  }
}
