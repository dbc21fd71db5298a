package dev.pawl.postgres.meta;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.Objects.requireNonNull;

import dev.pawl.checkpoint.Checkpoint;
import dev.pawl.checkpoint.CheckpointProgress;
import dev.pawl.checkpoint.HighWaterMark;
import dev.pawl.checkpoint.LogRange;
import dev.pawl.checkpoint.PartitionEpochs;
import dev.pawl.checkpoint.RetainedLog;
import dev.pawl.json.Json;
import dev.pawl.model.Partition;
import dev.pawl.postgres.jdbc.Db;
import dev.pawl.source.Position;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.util.Arrays;
import java.util.Collection;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.UUID;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** `pawl.checkpoints`: reads, locks and advances them. */
public final class CheckpointTable {
  private static final String SELECT =
      """
      SELECT topic, partition, topic_id, origin, owner, next_offset, coalesce(rebuild_offset, next_offset),
        deleted_key, skipped, epochs, reached_position, source_transaction, accepted, high_water, nullif(epoch_starts, '[]')::text, complete_at, erased
      FROM pawl.checkpoints WHERE connector = ?
      """;

  static final String AMONG =
      "(topic, partition) IN (SELECT unnest(?::text[]), unnest(?::integer[]))";

  private CheckpointTable() {}

  public static Map<Partition, Checkpoint> read(Db db, String connector) {
    return query(db, SELECT, connector);
  }

  /** Locks checkpoints until the transaction ends. Those that do not exist are left out. */
  public static Map<Partition, Checkpoint> lock(
      Db db, String connector, Collection<Partition> partitions) {
    return query(
        db,
        SELECT + " AND " + AMONG + " ORDER BY topic, partition FOR UPDATE",
        connector,
        topics(partitions),
        numbers(partitions));
  }

  /**
   * Ends the transactions of earlier owners, and of this owner's lost connections, that still lock
   * these checkpoints. A frozen worker would hold them for as long as it stays frozen.
   */
  public static void evict(Db db, String connector, Map<Partition, Long> tokens) {
    List<Partition> partitions = List.copyOf(tokens.keySet());
    db.update(
        """
        SELECT pg_terminate_backend(pid) FROM pg_stat_activity
        WHERE usename = current_user AND application_name = current_setting('application_name') AND pid <> pg_backend_pid()
          AND xact_start < now() - interval '5 s' AND backend_xid IN (
            SELECT c.xmax FROM pawl.checkpoints c JOIN unnest(?::text[], ?::integer[], ?::bigint[]) AS mine(topic, partition, token) USING (topic, partition)
            WHERE connector = ? AND owner <= token)
        """,
        topics(partitions),
        numbers(partitions),
        partitions.stream().mapToLong(partition -> requireNonNull(tokens.get(partition))).toArray(),
        connector);
  }

  /** Takes turns with the connector's claims, until the transaction ends. */
  public static void lockConnector(Db db, String connector) {
    db.lock("connector " + connector);
  }

  /** Shows the other tasks where partitions are held, and returns where all of them are. */
  public static Map<Partition, Position> announceHolds(
      Db db, String connector, Map<Partition, Position> held) {
    db.update(
        """
        UPDATE pawl.checkpoints c SET held = m.held FROM unnest(?::text[], ?::integer[], ?::bytea[]) AS m(topic, partition, held)
        WHERE c.connector = ? AND c.topic = m.topic AND c.partition = m.partition AND c.held IS DISTINCT FROM m.held
        """,
        topics(held.keySet()),
        numbers(held.keySet()),
        held.values().stream().map(Position::bytes).toArray(byte[][]::new),
        connector);
    Map<Partition, Position> all = new HashMap<>();
    db.each(
        "SELECT topic, partition, held FROM pawl.checkpoints WHERE connector = ? AND held IS NOT NULL",
        row ->
            all.put(new Partition(row.getString(1), row.getInt(2)), Position.read(row.getBytes(3))),
        connector);
    return all;
  }

  /** Notes that partitions had been read to their ends at a time, in milliseconds. */
  public static void noteComplete(Db db, String connector, Map<Partition, Long> ends, long time) {
    db.update(
        """
        UPDATE pawl.checkpoints SET complete_at = ? WHERE ctid = ANY (ARRAY(
          SELECT c.ctid FROM pawl.checkpoints c JOIN unnest(?::text[], ?::integer[], ?::bigint[]) AS m(topic, partition, next_offset) USING (topic, partition, next_offset)
          WHERE connector = ? FOR UPDATE OF c SKIP LOCKED))
        """,
        time,
        topics(ends.keySet()),
        numbers(ends.keySet()),
        ends.values().stream().mapToLong(Long::longValue).toArray(),
        connector);
  }

  /** Takes turns with the connector's other claims. A new partition learns of its epochs. */
  public static Map<Partition, Checkpoint> lockOrCreate(
      Db db, String connector, Map<Partition, LogRange> extents, RetainedLog log, long nowMillis) {
    lockConnector(db, connector);
    Map<Partition, Checkpoint> found = lock(db, connector, extents.keySet());
    List<Partition> fresh =
        extents.keySet().stream().filter(partition -> !found.containsKey(partition)).toList();
    if (fresh.isEmpty()) {
      return found;
    }
    Map<String, Long> partitions =
        log.extentsOf(fresh.stream().map(Partition::topic).distinct().toList()).keySet().stream()
            .collect(Collectors.groupingBy(Partition::topic, Collectors.counting()));
    for (Partition partition : fresh) {
      LogRange extent = requireNonNull(extents.get(partition));
      db.queue(
          """
          INSERT INTO pawl.checkpoints (connector, topic, partition, next_offset, topic_id, origin, complete_at, partitions, epoch_starts)
          VALUES (?, ?, ?, ?, ?, ?, ?, ?, coalesce((SELECT epoch_starts FROM pawl.checkpoints WHERE connector = ? LIMIT 1), '[]'))
          """,
          connector,
          partition.topic(),
          partition.number(),
          extent.start(),
          extent.topicId(),
          origin(partition, extent.topicId()),
          nowMillis,
          partitions.getOrDefault(partition.topic(), 0L),
          connector);
    }
    Map<Partition, Checkpoint> all = lock(db, connector, extents.keySet());
    for (Partition partition : fresh) {
      Checkpoint checkpoint = requireNonNull(all.get(partition));
      if (checkpoint.next() > 0) {
        UnappliedTable.noteRange(
            db, connector, partition, checkpoint, 0, checkpoint.next(), log.startTime(partition));
      }
    }
    return all;
  }

  /** Whether partitions were added to any of some topics since the connector began to read it. */
  public static boolean haveGrown(Db db, @Nullable String connector, Set<String> topics) {
    return db.exists(
        "SELECT FROM pawl.checkpoints WHERE connector = ? AND topic = ANY (?::text[]) GROUP BY topic HAVING max(partitions) > min(partitions)",
        connector,
        topics.toArray(String[]::new));
  }

  /** See {@link Checkpoint#origin}. */
  public static int origin(Partition partition, String topicId) {
    return (int)
        UUID.nameUUIDFromBytes((topicId + "/" + partition.number()).getBytes(UTF_8))
            .getMostSignificantBits();
  }

  public static void set(
      Db db, String connector, Partition partition, String assignments, Object... values) {
    db.queue(
        "UPDATE pawl.checkpoints SET "
            + assignments
            + " WHERE connector = ? AND topic = ? AND partition = ?",
        Stream.concat(
                Stream.of(values), Stream.of(connector, partition.topic(), partition.number()))
            .toArray());
  }

  public static void advance(Db db, String connector, Map<Partition, CheckpointProgress> moved) {
    if (moved.isEmpty()) {
      return;
    }
    List<Checkpoint> results = moved.values().stream().map(CheckpointProgress::result).toList();
    db.queue(
        """
        UPDATE pawl.checkpoints c SET next_offset = m.next, rebuild_offset = nullif(m.resume, m.next), deleted_key = m.deleted_key,
          epochs = m.epochs::bigint[], reached_position = m.reached, high_water = m.high_water, complete_at = m.complete_at, source_transaction = m.transaction, committed_at = clock_timestamp(), held = NULL,
          source_time = greatest(c.source_time, %s)
        FROM unnest(?::text[], ?::integer[], ?::bigint[], ?::bigint[], ?::bigint[], ?::text[], ?::bytea[], ?::text[], ?::bigint[], ?::text[], ?::bigint[])
          AS m(topic, partition, next, resume, deleted_key, epochs, reached, transaction, time, high_water, complete_at)
        WHERE c.connector = ? AND c.topic = m.topic AND c.partition = m.partition
        """
            .formatted(Db.instant("nullif(m.time, 0)")),
        topics(moved.keySet()),
        numbers(moved.keySet()),
        results.stream().mapToLong(Checkpoint::next).toArray(),
        results.stream().mapToLong(Checkpoint::resume).toArray(),
        results.stream().mapToLong(result -> result.reached().deletedKey()).toArray(),
        results.stream()
            .map(
                result ->
                    Arrays.toString(result.epochs().entered()).replace('[', '{').replace(']', '}'))
            .toArray(String[]::new),
        results.stream().map(result -> result.reached().position().bytes()).toArray(byte[][]::new),
        results.stream().map(result -> result.reached().transaction()).toArray(String[]::new),
        moved.values().stream().mapToLong(CheckpointProgress::sourceTime).toArray(),
        results.stream()
            .map(result -> Json.write(result.reached().highWater()))
            .toArray(String[]::new),
        results.stream().mapToLong(result -> result.reached().completeAt()).toArray(),
        connector);
  }

  private static Map<Partition, Checkpoint> query(Db db, String sql, Object... parameters) {
    Map<Partition, Checkpoint> checkpoints = new HashMap<>();
    db.each(
        sql,
        row -> checkpoints.put(new Partition(row.getString(1), row.getInt(2)), checkpoint(row)),
        parameters);
    return checkpoints;
  }

  private static Checkpoint checkpoint(ResultSet row) throws SQLException {
    String highWater = row.getString(14);
    String starts = row.getString(15);
    return new Checkpoint(
        row.getString(3),
        row.getInt(4),
        row.getLong(5),
        row.getLong(6),
        row.getLong(7),
        row.getBoolean(13),
        longs(row, 9),
        longs(row, 17),
        new PartitionEpochs(
            longs(row, 10),
            starts == null ? List.of() : List.of(Json.read(starts, PartitionEpochs.Start[].class))),
        new Checkpoint.Reached(
            row.getLong(8),
            Position.read(row.getBytes(11)),
            row.getString(12),
            highWater == null ? HighWaterMark.NONE : Json.read(highWater, HighWaterMark.class),
            row.getLong(16)));
  }

  private static long[] longs(ResultSet row, int column) throws SQLException {
    return Stream.of((Long[]) row.getArray(column).getArray()).mapToLong(Long::longValue).toArray();
  }

  static String[] topics(Collection<Partition> partitions) {
    return partitions.stream().map(Partition::topic).toArray(String[]::new);
  }

  static int[] numbers(Collection<Partition> partitions) {
    return partitions.stream().mapToInt(Partition::number).toArray();
  }
}
