package dev.pawl.sweep;

import static java.util.Objects.requireNonNull;

import dev.pawl.checkpoint.PlacedChange;
import dev.pawl.model.ChangeSource;
import dev.pawl.source.Position;
import dev.pawl.source.SourceStamp;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Predicate;
import java.util.function.ToIntFunction;

/** What a batch's reads of one source table tell of their snapshot. Times are in microseconds. */
public final class SnapshotReads {
  /** A source table's number, and the position of the snapshot. */
  public record Part(int source, Position position) {}

  private final PlacedChange first;

  /** The reads that mark the start or the end of their table. */
  private final List<PlacedChange> markers = new ArrayList<>();

  private long began = Long.MAX_VALUE;
  private long lastRead;
  private long firstSent = Long.MAX_VALUE;

  private SnapshotReads(PlacedChange first) {
    this.first = first;
  }

  /** Finds the reads among a table's changes, in one pass. */
  public static Map<Part, SnapshotReads> among(
      List<PlacedChange> changes, ToIntFunction<ChangeSource> numberOf) {
    Map<Part, SnapshotReads> parts = new HashMap<>();
    for (PlacedChange placed : changes) {
      if (placed.change().stamp().snapshot() != null && !placed.isReplay()) {
        int source = numberOf.applyAsInt(requireNonNull(placed.change().source()));
        parts
            .computeIfAbsent(
                new Part(source, placed.position().withOrdinal(0)),
                absent -> new SnapshotReads(placed))
            .add(placed);
      }
    }
    return parts;
  }

  private void add(PlacedChange read) {
    began = Math.min(began, read.time());
    lastRead = Math.max(lastRead, Math.max(read.time(), read.change().stamp().lookedUpAt()));
    firstSent = Math.min(firstSent, 1000 * read.record().sentAt());
    if (markerOf(read).opensTable() || markerOf(read).endsTable()) {
      markers.add(read);
    }
  }

  public PlacedChange first() {
    return first;
  }

  public boolean isStartUp() {
    return markerOf(first).startUp();
  }

  public long began() {
    return began;
  }

  public long lastRead() {
    return lastRead;
  }

  public long firstSent() {
    return firstSent;
  }

  /** The reads that have some marker, in their order. */
  public List<PlacedChange> marked(Predicate<SourceStamp.Snapshot> marker) {
    return markers.stream().filter(read -> marker.test(markerOf(read))).toList();
  }

  private static SourceStamp.Snapshot markerOf(PlacedChange read) {
    return requireNonNull(read.change().stamp().snapshot());
  }
}
