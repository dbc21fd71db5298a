package dev.pawl.postgres.meta;

import dev.pawl.checkpoint.PlacedChange;
import dev.pawl.model.Partition;
import dev.pawl.model.TableName;
import dev.pawl.postgres.jdbc.Db;
import dev.pawl.schema.TableSchema;
import dev.pawl.source.Position;
import dev.pawl.source.SourceStamp;
import dev.pawl.source.SourceTime;
import dev.pawl.sweep.SnapshotReads;
import dev.pawl.sweep.TableSnapshot;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/** `pawl.snapshots`: the full snapshots that each table has seen, noted as their records pass. */
public final class SnapshotTable {
  private SnapshotTable() {}

  /** Collects the streamed changes that may be the first to follow a snapshot. */
  public static final class Streamed {
    private final List<PlacedChange> candidates = new ArrayList<>();
    private final Set<Partition> streaming = new HashSet<>();

    public void note(PlacedChange placed) {
      if (placed.isReplay()) {
        return;
      }
      if (placed.change().stamp().snapshot() != null) {
        streaming.remove(placed.record().partition());
      } else if (placed.change().isStreamed() && streaming.add(placed.record().partition())) {
        candidates.add(placed);
      }
    }

    public void write(Db db, String connector) {
      if (candidates.isEmpty()) {
        return;
      }
      db.queue(
          """
          WITH streamed AS (SELECT unnest(?::bytea[]) AS position, unnest(?::bigint[]) AS time)
          UPDATE pawl.snapshots s SET (next_change, next_change_time) =
            (SELECT position, time FROM streamed WHERE position > s.position ORDER BY position LIMIT 1)
          WHERE start_up AND NOT ends_snapshot AND coalesce(next_change > ?, true) AND EXISTS (SELECT FROM streamed WHERE position > s.position AND coalesce(position < next_change, true))
            AND table_id IN (SELECT id FROM pawl.tables WHERE connector = ?)
          """,
          candidates.stream().map(placed -> placed.position().bytes()).toArray(byte[][]::new),
          candidates.stream().mapToLong(PlacedChange::time).toArray(),
          candidates.stream()
              .map(PlacedChange::position)
              .min(Position::compareTo)
              .orElseThrow()
              .bytes(),
          connector);
    }
  }

  public static void noteReads(Db db, TableSchema table, List<PlacedChange> changes) {
    SnapshotReads.among(changes, source -> table.mapperOf(source).number())
        .forEach((part, reads) -> note(db, table.registration().id(), part, reads));
  }

  /** Only news is worth waiting for another task's lock on the row. */
  private static void note(Db db, int tableId, SnapshotReads.Part part, SnapshotReads reads) {
    List<PlacedChange> opening = reads.marked(SourceStamp.Snapshot::opensTable);
    List<PlacedChange> ending = reads.marked(SourceStamp.Snapshot::endsTable);
    db.queue(
        """
              WITH new(table_id, position, began, in_commit_order, start_up, ends_table, ends_snapshot, last_read, opened_at, ended_on, source, log, opened_time, ended_time, first_sent)
                AS (SELECT ?::integer, ?::bytea, ?::bigint, ?::boolean, ?::boolean, ?::boolean, ?::boolean, ?::bigint, ?::bigint, ?::integer, ?::integer, ?::text, ?::bigint, ?::bigint, ?::bigint)
              INSERT INTO pawl.snapshots AS s (table_id, position, began, in_commit_order, start_up, ends_table, ends_snapshot, last_read, opened_at, ended_on, source, log, opened_time, ended_time, first_sent)
              SELECT * FROM new WHERE ends_table OR opened_at IS NOT NULL OR NOT EXISTS (
                SELECT FROM pawl.snapshots old WHERE (old.table_id, old.source, old.position) = (new.table_id, new.source, new.position) AND old.last_read >= new.last_read)
              ON CONFLICT (table_id, source, position) DO UPDATE SET began = least(s.began, excluded.began), last_read = greatest(s.last_read, excluded.last_read),
                ends_table = s.ends_table OR excluded.ends_table, ends_snapshot = s.ends_snapshot OR excluded.ends_snapshot,
                opened_at = least(s.opened_at, excluded.opened_at), ended_on = coalesce(excluded.ended_on, s.ended_on),
                first_sent = least(s.first_sent, excluded.first_sent), opened_time = greatest(s.opened_time, excluded.opened_time), ended_time = greatest(s.ended_time, excluded.ended_time)
              """,
        tableId,
        part.position().bytes(),
        reads.began(),
        reads.first().traits().ordersPositionsByCommit(),
        reads.isStartUp(),
        !ending.isEmpty(),
        !reads.marked(SourceStamp.Snapshot::endsSnapshot).isEmpty(),
        reads.lastRead(),
        opening.isEmpty() ? null : 1000 * opening.get(0).record().sentAt(),
        ending.isEmpty() ? null : ending.get(0).checkpoint().origin(),
        part.source(),
        reads.first().feed().name(),
        latest(opening),
        latest(ending),
        reads.firstSent());
  }

  private static @Nullable Long latest(List<PlacedChange> reads) {
    return reads.stream().map(PlacedChange::time).max(Long::compare).orElse(null);
  }

  /** Lowest first. */
  public static List<TableSnapshot> read(Db db, String connector) {
    // A table's topics and state grow with its shards, so they are read once for all its snapshots.
    Map<TableName, Set<String>> topics = new HashMap<>();
    return db.list(
        """
        WITH t AS MATERIALIZED (SELECT id, schema_name, table_name, connector, topics, state->'key' = '["_pawl_row"]' AS keyless
          FROM pawl.tables WHERE connector = ? AND EXISTS (SELECT FROM pawl.snapshots WHERE table_id = id))
            SELECT schema_name, table_name, position, began, in_commit_order, start_up, ends_table,
              bool_or(ends_snapshot) OVER (PARTITION BY log, position), next_change, next_change_time, drained, reconciled,
              EXISTS (SELECT FROM pawl.rejected r WHERE (r.schema_name, r.table_name) = (t.schema_name, t.table_name)
                AND r.position BETWEEN s.position AND overlay(s.position PLACING '\\xff' FROM greatest(1, length(s.position)))) OR %s, ended_on,
          CASE WHEN row_number() OVER (PARTITION BY id ORDER BY position, source) = 1 THEN topics END, source, log, keyless
            FROM pawl.snapshots s JOIN t ON t.id = table_id ORDER BY position, source
            """
            .formatted(UnappliedTable.LACKS_READS),
        row -> {
          TableName table = TableRegistry.name(row);
          if (!topics.containsKey(table)) {
            topics.put(table, Set.copyOf(Db.strings(row, 15)));
          }
          return snapshot(row, table, topics.get(table));
        },
        connector);
  }

  private static TableSnapshot snapshot(ResultSet row, TableName table, Set<String> topics)
      throws SQLException {
    return new TableSnapshot(
        table,
        row.getInt(16),
        row.getString(17),
        row.getBoolean(18),
        Position.read(row.getBytes(3)),
        row.getLong(4),
        row.getBoolean(5),
        row.getBoolean(6),
        row.getBoolean(7) || row.getBoolean(8),
        row.getBoolean(8),
        row.getBytes(9) == null ? null : Position.read(row.getBytes(9)),
        row.getLong(10),
        row.getBoolean(11),
        row.getBoolean(12),
        row.getBoolean(13),
        row.getInt(14),
        topics);
  }

  /** Whether some snapshot below a change was still being read at about its time. */
  public static boolean wasReadAfter(Db db, int tableId, int source, Position position, long time) {
    return db.exists(
        "SELECT FROM pawl.snapshots WHERE table_id = ? AND source = ? AND position < ? AND last_read >= ?",
        tableId,
        source,
        position.bytes(),
        time - SourceTime.SECOND);
  }

  public static void tickOff(Db db, TableSnapshot snapshot, boolean reconciled) {
    db.queue(
        "UPDATE pawl.snapshots s SET drained = true, reconciled = reconciled OR ? FROM pawl.tables t WHERE t.id = table_id AND schema_name = ? AND table_name = ? AND source = ? AND position = ?",
        reconciled,
        snapshot.table().schema(),
        snapshot.table().table(),
        snapshot.source(),
        snapshot.position().bytes());
  }
}
