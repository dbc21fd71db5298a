package dev.pawl.postgres.meta;

import static java.util.Objects.requireNonNull;

import dev.pawl.checkpoint.PlacedChange;
import dev.pawl.postgres.jdbc.Db;
import dev.pawl.schema.TableSchema;
import dev.pawl.source.Position;
import dev.pawl.source.SourceStamp;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;

/**
 * What a batch's reads of one source table tell of their snapshot, for its row in `pawl.snapshots`.
 */
public final class SnapshotReads {
  /** Only news is worth waiting for another task's lock on the row. */
  private static final String NOTE =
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
              """;

  private record Part(int source, Position position) {}

  private final Part part;
  private final PlacedChange any;

  /** The reads that mark the start or the end of their table. */
  private final List<PlacedChange> markers = new ArrayList<>();

  private long began = Long.MAX_VALUE;
  private long lastRead;
  private long firstSent = Long.MAX_VALUE;

  private SnapshotReads(Part part, PlacedChange any) {
    this.part = part;
    this.any = any;
  }

  /** Notes the reads among a table's changes. */
  public static void note(Db db, TableSchema table, List<PlacedChange> changes) {
    Map<Part, SnapshotReads> parts = new HashMap<>();
    for (PlacedChange placed : changes) {
      if (placed.change().stamp().snapshot() != null && !placed.isReplay()) {
        int source = table.mapperOf(requireNonNull(placed.change().source())).number();
        parts
            .computeIfAbsent(
                new Part(source, placed.position().withOrdinal(0)),
                part -> new SnapshotReads(part, placed))
            .add(placed);
      }
    }
    parts.values().forEach(reads -> reads.queue(db, table.registration().id()));
  }

  private void add(PlacedChange read) {
    began = Math.min(began, read.time());
    lastRead = Math.max(lastRead, Math.max(read.time(), read.change().stamp().lookedUpAt()));
    firstSent = Math.min(firstSent, read.record().sentAt());
    if (markerOf(read).opensTable() || markerOf(read).endsTable()) {
      markers.add(read);
    }
  }

  private void queue(Db db, int tableId) {
    List<PlacedChange> opening = marked(SourceStamp.Snapshot::opensTable);
    List<PlacedChange> ending = marked(SourceStamp.Snapshot::endsTable);
    db.queue(
        NOTE,
        tableId,
        part.position().bytes(),
        began,
        any.traits().ordersPositionsByCommit(),
        markerOf(any).startUp(),
        !ending.isEmpty(),
        !marked(SourceStamp.Snapshot::endsSnapshot).isEmpty(),
        lastRead,
        opening.isEmpty() ? null : 1000 * opening.get(0).record().sentAt(),
        ending.isEmpty() ? null : ending.get(0).checkpoint().origin(),
        part.source(),
        any.feed().name(),
        latest(opening),
        latest(ending),
        1000 * firstSent);
  }

  private List<PlacedChange> marked(Predicate<SourceStamp.Snapshot> marker) {
    return markers.stream().filter(read -> marker.test(markerOf(read))).toList();
  }

  private static @Nullable Long latest(List<PlacedChange> reads) {
    return reads.stream().map(PlacedChange::time).max(Long::compare).orElse(null);
  }

  private static SourceStamp.Snapshot markerOf(PlacedChange read) {
    return requireNonNull(read.change().stamp().snapshot());
  }
}
