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
        "INSERT INTO pawl.connectors AS c VALUES (?, ?, ?, ?) ON CONFLICT (connector) DO UPDATE SET topics_regex = excluded.topics_regex, consumer_group = excluded.consumer_group, naming = excluded.naming WHERE c <> excluded",
        connector,
        topicsRegex,
        group,
        Json.write(naming));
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
}
