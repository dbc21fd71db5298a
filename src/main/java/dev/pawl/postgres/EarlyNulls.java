package dev.pawl.postgres;

import dev.pawl.core.Arrival;
import dev.pawl.core.Change;
import dev.pawl.core.Checkpoint;
import dev.pawl.core.Entry;
import dev.pawl.core.HighWater;
import dev.pawl.core.Image;
import dev.pawl.core.Json;
import dev.pawl.core.Partition;
import dev.pawl.core.Position;
import dev.pawl.core.Shape;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeSet;
import java.util.stream.Collectors;

/**
 * `pawl.early_nulls`: null values that came before any record had shown their table. They are
 * applied once one has, because a key must count its nulls and a mirror may hold the row already.
 */
final class EarlyNulls {
  private EarlyNulls() {}

  /** Keeps null values. Another task may have built their table meanwhile, which is a conflict. */
  static void keep(Db db, String connector, List<Arrival> nulls) {
    Set<String> topics =
        nulls.stream()
            .map(arrival -> arrival.entry().partition().topic())
            .collect(Collectors.toSet());
    lock(db, connector, topics);
    if (!Registry.built(db, connector, topics).isEmpty()) {
      throw new Conflict("another task made the table of a null value at the same time");
    }
    db.update(
        "INSERT INTO pawl.early_nulls SELECT ?, unnest(?::text[]), unnest(?::integer[]), unnest(?::bigint[]), unnest(?::bigint[]), unnest(?::text[]) ON CONFLICT DO NOTHING",
        connector,
        nulls.stream().map(arrival -> arrival.entry().partition().topic()).toArray(String[]::new),
        nulls.stream().mapToInt(arrival -> arrival.entry().partition().number()).toArray(),
        nulls.stream().mapToLong(arrival -> arrival.entry().offset()).toArray(),
        nulls.stream().mapToLong(arrival -> arrival.entry().sentAt()).toArray(),
        nulls.stream()
            .map(arrival -> Json.write(arrival.change().key().values()))
            .toArray(String[]::new));
  }

  /** Returns a table's arrivals, with the early nulls of its topics in front of them. */
  static List<Arrival> prependTo(Db db, String connector, Table table, List<Arrival> arrivals) {
    Shape key = arrivals.get(0).change().key().shape();
    lock(db, connector, table.topics);
    record Kept(Partition partition, long offset, long sentAt, String[] key) {}
    List<Kept> kept =
        db.list(
            """
            WITH taken AS (DELETE FROM pawl.early_nulls WHERE connector = ? AND topic = ANY (?::text[]) RETURNING *)
            SELECT topic, partition, kafka_offset, sent_at, key FROM taken ORDER BY kafka_offset
            """,
            row ->
                new Kept(
                    new Partition(row.getString(1), row.getInt(2)),
                    row.getLong(3),
                    row.getLong(4),
                    Json.read(row.getString(5), String[].class)),
            connector,
            table.topics.toArray(String[]::new));
    if (kept.isEmpty()) {
      return arrivals;
    }
    Map<Partition, Checkpoint> checkpoints = Checkpoints.read(db, connector);
    List<Arrival> all = new ArrayList<>();
    for (Kept early : kept) {
      Checkpoint checkpoint = checkpoints.get(early.partition());
      if (checkpoint != null && early.key().length == key.fields().size()) {
        Change change = Change.loneNull(new Image(key, early.key()), early.sentAt());
        Entry entry =
            new Entry(
                early.partition(),
                early.offset(),
                List.of(change),
                null,
                0,
                0,
                null,
                null,
                0,
                early.sentAt());
        all.add(
            new Arrival(
                change,
                entry,
                checkpoint,
                Position.ZERO,
                Arrival.Standing.EXCUSED,
                HighWater.NONE,
                true));
      }
    }
    all.addAll(arrivals);
    return all;
  }

  private static void lock(Db db, String connector, Set<String> topics) {
    new TreeSet<>(topics).forEach(topic -> Format.lock(db, "nulls " + connector + " " + topic));
  }
}
