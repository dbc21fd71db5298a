package dev.pawl.postgres.meta;

import dev.pawl.checkpoint.Checkpoint;
import dev.pawl.checkpoint.HighWaterMark;
import dev.pawl.checkpoint.PlacedChange;
import dev.pawl.json.Json;
import dev.pawl.model.Change;
import dev.pawl.model.DecodedRecord;
import dev.pawl.model.Partition;
import dev.pawl.model.RowImage;
import dev.pawl.model.Shape;
import dev.pawl.postgres.jdbc.Db;
import dev.pawl.source.Position;
import dev.pawl.target.WriteConflictException;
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
public final class EarlyNullTable {
  private EarlyNullTable() {}

  /** Keeps null values. Another task may have built their table meanwhile, which is a conflict. */
  public static void keep(Db db, String connector, List<PlacedChange> nulls) {
    Set<String> topics =
        nulls.stream()
            .map(placed -> placed.record().partition().topic())
            .collect(Collectors.toSet());
    lock(db, connector, topics);
    if (!TableRegistry.built(db, connector, topics).isEmpty()) {
      throw new WriteConflictException(
          "another task made the table of a null value at the same time");
    }
    db.update(
        "INSERT INTO pawl.early_nulls SELECT ?, unnest(?::text[]), unnest(?::integer[]), unnest(?::bigint[]), unnest(?::bigint[]), unnest(?::text[]) ON CONFLICT DO NOTHING",
        connector,
        nulls.stream().map(placed -> placed.record().partition().topic()).toArray(String[]::new),
        nulls.stream().mapToInt(placed -> placed.record().partition().number()).toArray(),
        nulls.stream().mapToLong(placed -> placed.record().offset()).toArray(),
        nulls.stream().mapToLong(placed -> placed.record().sentAt()).toArray(),
        nulls.stream()
            .map(placed -> Json.write(placed.change().key().values()))
            .toArray(String[]::new));
  }

  /** Takes away the nulls of some topics, whose keys have this shape. */
  public static List<PlacedChange> take(Db db, String connector, Set<String> topics, Shape key) {
    lock(db, connector, topics);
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
            topics.toArray(String[]::new));
    if (kept.isEmpty()) {
      return List.of();
    }
    Map<Partition, Checkpoint> checkpoints = CheckpointTable.read(db, connector);
    List<PlacedChange> all = new ArrayList<>();
    for (Kept early : kept) {
      Checkpoint checkpoint = checkpoints.get(early.partition());
      if (checkpoint != null && early.key().length == key.fields().size()) {
        Change change = Change.loneNull(new RowImage(key, early.key()), early.sentAt());
        DecodedRecord record =
            new DecodedRecord(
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
            new PlacedChange(
                change,
                record,
                checkpoint,
                Position.ZERO,
                PlacedChange.ReplayStatus.EXCUSED,
                HighWaterMark.NONE,
                true));
      }
    }

    return all;
  }

  private static void lock(Db db, String connector, Set<String> topics) {
    new TreeSet<>(topics).forEach(topic -> db.queueLock("nulls " + connector + " " + topic));
  }
}
