package dev.pawl.rule;

import dev.pawl.checkpoint.PlacedChange;
import dev.pawl.source.Operation;
import org.jspecify.annotations.Nullable;

/**
 * What {@link OrderingRule} must add where several source tables share one key space. One key's
 * records then come through several topics, in any order.
 */
final class MergedKeyRule {
  private MergedKeyRule() {}

  /** Returns null unless a read meets a version of another source table that settles it. */
  static @Nullable Verdict judgeRead(Version version, PlacedChange read, int source) {
    if (version.origin() == 0) {
      return null;
    }
    if (version.sources().contains(source)) {
      // This snapshot has read the row under its other name, and a truncate has removed it since.
      boolean isGone =
          version.sources().size() > 1 && !version.isLive() && isOfSnapshot(version, read);
      return isGone ? Verdict.IGNORED : null;
    }
    if (isOfSnapshot(version, read)) {
      return version.isLive() && !read.isReplay() ? Verdict.TWIN : Verdict.IGNORED;
    }
    // A read has the time at which its table's turn came, which can be after a change that it
    // lacks.
    return read.position().isBelow(version.highest()) || read.time() < version.time()
        ? Verdict.IGNORED
        : null;
  }

  /**
   * A change that a truncate has overtaken still shows that its table had the key. Dropping it
   * would leave the key to an older record of another table.
   */
  static Verdict judgeBelowFloor(Version version, PlacedChange placed, int source) {
    boolean isNewer =
        placed.op() == Operation.READ
            ? isOfSnapshot(version, placed)
                ? version.isLive()
                : judgeRead(version, placed, source) == null
                    && version.highest().isBelow(placed.position())
            : version.highest().isBelow(placed.position());
    return isNewer && !placed.isReplay() ? Verdict.ERASES : Verdict.IGNORED;
  }

  static boolean isOfSnapshot(Version version, PlacedChange read) {
    return read.change().stamp().snapshot() != null
        && version.highest().withOrdinal(0).equals(read.position().withOrdinal(0));
  }
}
