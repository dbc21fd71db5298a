package dev.pawl.postgres;

import static java.util.Objects.requireNonNull;

import dev.pawl.core.Arrival;
import dev.pawl.core.Partition;
import dev.pawl.core.Position;
import dev.pawl.core.Stamp;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.LongSummaryStatistics;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.function.Predicate;
import java.util.stream.Collectors;

/** `pawl.snapshots`: the full snapshots that each table has seen, noted as their records pass. */
final class Snapshots {
  private Snapshots() {}

  /** Collects the streamed changes that may be the first to follow a snapshot. */
  static final class Streamed {
    private final List<Arrival> candidates = new ArrayList<>();
    private final Set<Partition> streaming = new HashSet<>();

    void note(Arrival arrival) {
      if (arrival.isReplay()) {
        return;
      }
      if (arrival.change().stamp().snapshot() != null) {
        streaming.remove(arrival.entry().partition());
      } else if (arrival.change().isStreamed() && streaming.add(arrival.entry().partition())) {
        candidates.add(arrival);
      }
    }

    void write(Db db, String connector) {
      if (candidates.isEmpty()) {
        return;
      }
      db.update(
          """
          WITH streamed AS (SELECT unnest(?::bytea[]) AS position, unnest(?::bigint[]) AS time)
          UPDATE pawl.snapshots s SET (next_change, next_change_time) =
            (SELECT position, time FROM streamed WHERE position > s.position ORDER BY position LIMIT 1)
          WHERE start_up AND NOT ends_snapshot
            AND EXISTS (SELECT FROM streamed WHERE position > s.position AND coalesce(position < next_change, true))
            AND table_id IN (SELECT id FROM pawl.tables WHERE connector = ?)
          """,
          candidates.stream().map(arrival -> arrival.position().bytes()).toArray(byte[][]::new),
          candidates.stream().mapToLong(Arrival::time).toArray(),
          connector);
    }
  }

  static void noteReads(Db db, Table table, List<Arrival> arrivals) {
    Map<Position, List<Arrival>> snapshots =
        arrivals.stream()
            .filter(arrival -> arrival.change().stamp().snapshot() != null && !arrival.isReplay())
            .collect(Collectors.groupingBy(arrival -> arrival.position().withOrdinal(0)));
    snapshots.forEach(
        (position, reads) -> {
          List<Stamp.Snapshot> markers =
              reads.stream().map(read -> requireNonNull(read.change().stamp().snapshot())).toList();
          Optional<Arrival> first = marked(reads, Stamp.Snapshot::opensTable);
          Optional<Arrival> last = marked(reads, Stamp.Snapshot::endsTable);
          LongSummaryStatistics times = reads.stream().mapToLong(Arrival::time).summaryStatistics();
          // Only news is worth waiting for another task's lock on the row.
          db.update(
              """
              WITH new(table_id, position, began, in_commit_order, start_up, ends_table, ends_snapshot, last_read, opened_at, ended_on)
                AS (SELECT ?::integer, ?::bytea, ?::bigint, ?::boolean, ?::boolean, ?::boolean, ?::boolean, ?::bigint, ?::bigint, ?::bigint)
              INSERT INTO pawl.snapshots AS s (table_id, position, began, in_commit_order, start_up, ends_table, ends_snapshot, last_read, opened_at, ended_on)
              SELECT * FROM new WHERE ends_table OR opened_at IS NOT NULL OR NOT EXISTS (
                SELECT FROM pawl.snapshots old WHERE (old.table_id, old.position) = (new.table_id, new.position) AND old.last_read >= new.last_read)
              ON CONFLICT (table_id, position) DO UPDATE SET began = least(s.began, excluded.began), last_read = greatest(s.last_read, excluded.last_read),
                ends_table = s.ends_table OR excluded.ends_table, ends_snapshot = s.ends_snapshot OR excluded.ends_snapshot,
                opened_at = least(s.opened_at, excluded.opened_at), ended_on = coalesce(excluded.ended_on, s.ended_on)
              """,
              table.id,
              position.bytes(),
              times.getMin(),
              !reads.get(0).isFromPostgres(),
              markers.get(0).startUp(),
              last.isPresent(),
              markers.stream().anyMatch(Stamp.Snapshot::endsSnapshot),
              times.getMax(),
              first.map(read -> 1000 * read.entry().sentAt()).orElse(null),
              last.map(read -> read.checkpoint().origin()).orElse(null));
        });
  }

  private static Optional<Arrival> marked(List<Arrival> reads, Predicate<Stamp.Snapshot> marker) {
    return reads.stream()
        .filter(read -> marker.test(requireNonNull(read.change().stamp().snapshot())))
        .findFirst();
  }

  /** Lowest first. */
  static List<Snapshot> read(Db db, String connector) {
    return db.list(
        """
            SELECT schema_name, table_name, position, began, in_commit_order, start_up, ends_table,
              bool_or(ends_snapshot) OVER (PARTITION BY position), next_change, next_change_time, drained, reconciled,
              EXISTS (SELECT FROM pawl.rejected r WHERE (r.schema_name, r.table_name) = (t.schema_name, t.table_name)
                AND substr(r.position, 1, 20) = substr(s.position, 1, 20)) OR %s, ended_on, topics
            FROM pawl.snapshots s JOIN pawl.tables t ON t.id = table_id WHERE connector = ? ORDER BY position
            """
            .formatted(Unapplied.LACKS_READS),
        row ->
            new Snapshot(
                Registry.name(row),
                Position.of(row.getBytes(3)),
                row.getLong(4),
                row.getBoolean(5),
                row.getBoolean(6),
                row.getBoolean(7) || row.getBoolean(8),
                row.getBoolean(8),
                row.getBytes(9) == null ? null : Position.of(row.getBytes(9)),
                row.getLong(10),
                row.getBoolean(11),
                row.getBoolean(12),
                row.getBoolean(13),
                row.getLong(14),
                List.of((String[]) row.getArray(15).getArray())),
        connector);
  }

  static void tickOff(Db db, Snapshot snapshot, boolean reconciled) {
    db.update(
        "UPDATE pawl.snapshots s SET drained = true, reconciled = reconciled OR ? FROM pawl.tables t WHERE t.id = table_id AND schema_name = ? AND table_name = ? AND position = ?",
        reconciled,
        snapshot.table().schema(),
        snapshot.table().table(),
        snapshot.position().bytes());
  }
}
