package dev.pawl.postgres;

import static java.util.Objects.requireNonNull;

import dev.pawl.core.Arrival;
import dev.pawl.core.Partition;
import dev.pawl.core.Position;
import dev.pawl.core.Stamp;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.stream.Collectors;

/** `pawl.snapshots`: the full snapshots that each table has seen, noted as their records pass. */
final class Snapshots {
  private Snapshots() {}

  /** Collects the streamed changes that may be the first to follow a snapshot. */
  static final class Streamed {
    private final List<Arrival> candidates = new ArrayList<>();
    private final Set<Partition> streaming = new HashSet<>();

    void note(Arrival arrival) {
      if (arrival.standing() == Arrival.Standing.REPLAY) {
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
            .filter(
                arrival ->
                    arrival.change().stamp().snapshot() != null
                        && arrival.standing() != Arrival.Standing.REPLAY)
            .collect(Collectors.groupingBy(arrival -> arrival.position().withOrdinal(0)));
    snapshots.forEach(
        (position, reads) -> {
          List<Stamp.Snapshot> markers =
              reads.stream().map(read -> requireNonNull(read.change().stamp().snapshot())).toList();
          boolean ends = markers.stream().anyMatch(Stamp.Snapshot::endsTable);
          // Once the row is there, only an end marker is worth waiting for other tasks' locks on
          // it.
          db.update(
              """
              INSERT INTO pawl.snapshots AS s (table_id, position, began, in_commit_order, start_up, ends_table, ends_snapshot)
              VALUES (?, ?, ?, ?, ?, ?, ?) ON CONFLICT (table_id, position)
              """
                  + (ends
                      ? "DO UPDATE SET began = least(s.began, excluded.began), ends_table = true, ends_snapshot = s.ends_snapshot OR excluded.ends_snapshot"
                      : "DO NOTHING"),
              table.id,
              position.bytes(),
              reads.stream().mapToLong(Arrival::time).min().orElseThrow(),
              !Evolution.addsLast(reads.get(0)),
              markers.get(0).startUp(),
              ends,
              markers.stream().anyMatch(Stamp.Snapshot::endsSnapshot));
        });
  }
}
