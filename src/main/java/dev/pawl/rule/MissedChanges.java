package dev.pawl.rule;

import dev.pawl.checkpoint.PlacedChange;
import dev.pawl.source.Position;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/**
 * The records that were rejected, skipped or lost. One of them may have changed a large value, so a
 * placeholder that follows it cannot be filled in from the stored row.
 */
public final class MissedChanges {
  /**
   * Offsets of one partition, with the hash of their key unless it could be any.
   *
   * @param sentBefore in microseconds
   */
  public record Range(int origin, long from, long to, @Nullable Long key, long sentBefore) {
    boolean liesBetween(Version version, PlacedChange placed) {
      boolean writtenBefore = version.origin() == origin && version.offset() < from;
      boolean isNewer = version.time() >= sentBefore;
      if (version.repair() != 0 && isNewer) {
        return false;
      }
      // After partitions are added, the key's old partition may have the missed change.
      boolean mayBeOnAnother =
          writtenBefore || (key != null && version.origin() != origin && !isNewer);
      if (origin == placed.origin() ? to > placed.record().offset() : !mayBeOnAnother) {
        return false;
      }
      return key == null
          ? writtenBefore
          : (writtenBefore || version.origin() != origin) && key == placed.change().key().hash();
    }
  }

  /** A rejected change, with the hash of its key and its source time. */
  public record Rejected(long key, Position position, long time) {
    /** A change can lie below a snapshot's read and still be newer than it. */
    boolean liesBetween(Version version, PlacedChange placed) {
      return position.isBelow(placed.position())
          && (time >= version.time() ? version.lastStreamed() : version.highest())
              .isBelow(position);
    }
  }

  private final Map<Long, List<Rejected>> rejected = new HashMap<>();
  private final List<Range> ranges = new ArrayList<>();

  public void add(Rejected change) {
    rejected.computeIfAbsent(change.key(), absent -> new ArrayList<>()).add(change);
  }

  public void add(Range range) {
    ranges.add(range);
  }

  /** Whether a change of a key may be missing between its stored version and its next change. */
  boolean anyBetween(Version version, PlacedChange placed) {
    return ranges.stream().anyMatch(range -> range.liesBetween(version, placed))
        || (!rejected.isEmpty()
            && rejected.getOrDefault(placed.change().key().hash(), List.of()).stream()
                .anyMatch(change -> change.liesBetween(version, placed)));
  }
}
