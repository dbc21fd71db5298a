package dev.pawl.rule;

import dev.pawl.checkpoint.PlacedChange;
import dev.pawl.source.Operation;
import dev.pawl.source.Position;
import dev.pawl.source.SourceTime;

/** Tells the second copies of changes that lie above their first ones, where anything can. */
final class RepeatRule {
  private RepeatRule() {}

  static boolean isRepeatAboveItsFirstCopy(Version version, PlacedChange placed) {
    return isFromAnotherServersLog(version, placed) || isOfAnEndedTransaction(version, placed);
  }

  /**
   * After a failover a second copy can lie above everything. A replica can apply unrelated
   * transactions out of order, so the key's time must agree with the global id. A time in whole
   * seconds is a statement's start, which need not rise for a key.
   */
  private static boolean isFromAnotherServersLog(Version version, PlacedChange placed) {
    boolean wasTruncated = !version.isLive() && !version.lastStreamed().equals(version.highest());
    return placed.time() < version.time()
        && placed.time() % SourceTime.SECOND != 0
        && (placed.isReplay() || !wasTruncated)
        && placed.isPassedByGtid();
  }

  /**
   * Where a transaction's changes differ only in their offsets, a second copy looks like one more.
   * It is none if the partition has had a later transaction since the key's version, or if it
   * updates a deleted row. A version that came after that transaction is itself from a copy, which
   * moved here when partitions were added and must be followed to its end.
   */
  private static boolean isOfAnEndedTransaction(Version version, PlacedChange placed) {
    Position commit = placed.change().stamp().commitOrder();
    if (commit == null
        || !placed.traits().ordersPositionsByCommit()
        || version.origin() != placed.origin()
        || (placed.replayStatus() != PlacedChange.ReplayStatus.NEW && !placed.isReplay())) {
      return false;
    }
    Position at = commit.inEpoch(placed.position().epoch());
    boolean isOver =
        placed.highWater().hasLeft(at, version.offset())
            || (placed.op() == Operation.UPDATE && !version.isLive());
    return isOver && version.lastStreamed().withOrdinal(0).equals(at);
  }
}
