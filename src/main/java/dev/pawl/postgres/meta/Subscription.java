package dev.pawl.postgres.meta;

import dev.pawl.postgres.jdbc.Db;
import java.util.Optional;

/** What a connector reads, and as which consumer group. It is a row of `pawl.connectors`. */
public record Subscription(String topicsRegex, String group) {
  public void save(Db db, String connector) {
    db.update(
        "INSERT INTO pawl.connectors AS c VALUES (?, ?, ?) ON CONFLICT (connector) DO UPDATE SET topics_regex = excluded.topics_regex, consumer_group = excluded.consumer_group WHERE c <> excluded",
        connector,
        topicsRegex,
        group);
  }

  public static Optional<Subscription> read(Db db, String connector) {
    return db
        .list(
            "SELECT topics_regex, consumer_group FROM pawl.connectors WHERE connector = ?",
            row -> new Subscription(row.getString(1), row.getString(2)),
            connector)
        .stream()
        .findFirst();
  }
}
