package dev.pawl.postgres;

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
final class Rejected {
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
      Db db, String connector, Entry entry, Position position, Stop reason, String record) {
    TableName table = entry.site().table();
    db.update(
        """
        INSERT INTO pawl.rejected (connector, topic, partition, kafka_offset, code, message, record, schema_name, table_name, key_hash, position)
        VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)
        ON CONFLICT (connector, topic, partition, kafka_offset) DO UPDATE SET code = excluded.code, message = excluded.message, record = excluded.record
        """,
        connector,
        entry.partition().topic(),
        entry.partition().number(),
        entry.offset(),
        reason.code().toString(),
        reason.getMessage(),
        record,
        table == null ? null : table.schema(),
        table == null ? null : table.table(),
        entry.changes().isEmpty()
            ? null
            : entry.changes().get(entry.changes().size() - 1).key().hash(),
        position.bytes());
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
