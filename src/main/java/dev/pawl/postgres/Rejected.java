package dev.pawl.postgres;

import static java.util.Objects.requireNonNull;

import dev.pawl.core.Arrival;
import dev.pawl.core.Entry;
import dev.pawl.core.Partition;
import dev.pawl.core.Position;
import dev.pawl.core.Stop;
import dev.pawl.core.TableName;
import java.util.ArrayList;
import java.util.Collection;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;

/** `pawl.rejected`: the bad records that were tolerated. */
public final class Rejected {
  /** A rejected record that is still to be sent to the dead letter queue. */
  public record Letter(Partition partition, long offset, String message) {}

  private Rejected() {}

  static Set<Long> offsets(Db db, String connector, Partition partition, long from, long to) {
    return new HashSet<>(
        db.list(
            "SELECT kafka_offset FROM pawl.rejected WHERE connector = ? AND topic = ? AND partition = ? AND kafka_offset BETWEEN ? AND ?",
            row -> row.getLong(1),
            connector,
            partition.topic(),
            partition.number(),
            from,
            to));
  }

  /** The positions of the rejected changes of these keys, by the key's hash. */
  static Map<Long, List<Position>> positions(Db db, TableName table, List<Arrival> arrivals) {
    Map<Long, List<Position>> positions = new HashMap<>();
    db.each(
        "SELECT key_hash, position FROM pawl.rejected WHERE schema_name = ? AND table_name = ? AND key_hash = ANY (?)",
        row ->
            positions
                .computeIfAbsent(row.getLong(1), hash -> new ArrayList<>())
                .add(Position.of(row.getBytes(2))),
        table.schema(),
        table.table(),
        arrivals.stream().mapToLong(arrival -> arrival.change().key().hash()).toArray());
    return positions;
  }

  static void add(
      Db db, String connector, Entry entry, Position position, Stop reason, boolean letterDue) {
    TableName table = entry.site().table();
    db.update(
        """
        INSERT INTO pawl.rejected (connector, topic, partition, kafka_offset, code, message, record, schema_name, table_name, key_hash, position, letter_due)
        VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)
        ON CONFLICT (connector, topic, partition, kafka_offset) DO UPDATE SET code = excluded.code, message = excluded.message, record = excluded.record
        """,
        connector,
        entry.partition().topic(),
        entry.partition().number(),
        entry.offset(),
        reason.code().toString(),
        reason.getMessage(),
        requireNonNull(entry.original()).get(),
        table == null ? null : table.schema(),
        table == null ? null : table.table(),
        entry.changes().isEmpty()
            ? null
            : entry.changes().get(entry.changes().size() - 1).key().hash(),
        position.bytes(),
        letterDue);
  }

  /** Some of the letters that are due from these partitions, in the order of their offsets. */
  public static List<Letter> lettersDue(Db db, String connector, Collection<Partition> partitions) {
    return db.list(
        "SELECT topic, partition, kafka_offset, message FROM pawl.rejected WHERE letter_due AND connector = ?"
            + Checkpoints.AMONG
            + " ORDER BY 1, 2, 3 LIMIT 10000",
        row ->
            new Letter(
                new Partition(row.getString(1), row.getInt(2)), row.getLong(3), row.getString(4)),
        connector,
        Checkpoints.topics(partitions),
        Checkpoints.numbers(partitions));
  }

  public static void lettersDone(Db db, String connector, List<Letter> letters) {
    List<Partition> partitions = letters.stream().map(Letter::partition).toList();
    db.update(
        """
        UPDATE pawl.rejected SET letter_due = false WHERE connector = ?
          AND (topic, partition, kafka_offset) IN (SELECT unnest(?::text[]), unnest(?::integer[]), unnest(?::bigint[]))
        """,
        connector,
        Checkpoints.topics(partitions),
        Checkpoints.numbers(partitions),
        letters.stream().mapToLong(Letter::offset).toArray());
  }

  static void remove(Db db, String connector, Partition partition, Collection<Long> offsets) {
    db.update(
        "DELETE FROM pawl.rejected WHERE connector = ? AND topic = ? AND partition = ? AND kafka_offset = ANY (?)",
        connector,
        partition.topic(),
        partition.number(),
        offsets.stream().mapToLong(Long::longValue).toArray());
  }

  /** Files a partition's records under the log that they were in, whose offsets are used again. */
  static void setAside(Db db, String connector, Partition partition, String log) {
    db.update(
        "UPDATE pawl.rejected SET topic = topic || '@' || ? WHERE connector = ? AND topic = ? AND partition = ?",
        log,
        connector,
        partition.topic(),
        partition.number());
  }
}
