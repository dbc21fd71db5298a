package dev.pawl.rule;

import dev.pawl.checkpoint.PlacedChange;
import dev.pawl.source.ReadPoint;
import java.util.List;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/**
 * A read of the source from which some keys were repaired. It is written as a snapshot's read is,
 * so each key keeps its last streamed position.
 *
 * @param batch its row in `pawl.batches`
 * @param columns those that were read. The others go on following the records.
 */
public record Repair(long batch, ReadPoint point, Set<String> columns) {
  /** Whether the read has every change that a version has. */
  public boolean isNewerThan(Version version) {
    return point.hasReached(version.highest())
        && (version.txId() == 0
            || point.sawChange(version.lastStreamed(), version.time(), version.txId()));
  }

  /** A key's version once it has the row that was read, or none if it was absent. */
  public Version repair(Version version, List<Integer> sources, @Nullable String @Nullable [] row) {
    return new Version(
        version.lastStreamed(),
        version.txId(),
        version.hash(),
        version.highest().max(point.position()),
        Math.max(version.time(), point.time()),
        version.origin(),
        version.offset(),
        sources,
        version.loneNulls(),
        version.cutDigits(),
        batch,
        row,
        List.of());
  }

  /**
   * Whether a change that was still on its way is one that the read had, and would step the row
   * back.
   */
  public boolean covers(PlacedChange placed) {
    return placed.change().isStreamed()
        && point.sawChange(placed.position(), placed.time(), placed.change().stamp().txId());
  }
}
