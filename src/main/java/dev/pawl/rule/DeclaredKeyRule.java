package dev.pawl.rule;

import dev.pawl.checkpoint.PlacedChange;
import dev.pawl.model.Stop;
import dev.pawl.model.StopCode;
import dev.pawl.source.Operation;

/** Notices when the columns of `key.fields` turn out not to be unique. */
final class DeclaredKeyRule {
  static final Stop DUPLICATE =
      new Stop(
          StopCode.DUPLICATE_KEY,
          "two live rows have the same values in the columns of key.fields",
          "unset key.fields for this table, so that Pawl keeps it without a key; then drop its versions and its history, and reset the connector's offsets");

  private DeclaredKeyRule() {}

  /** Whether a change would give a live key a second row, unless a delete is still on its way. */
  static boolean isSecondRow(Version version, PlacedChange placed) {
    if (!version.isLive()
        || version.origin() == 0
        || !placed.traits().hasLogPositions()
        || placed.replayStatus() == PlacedChange.ReplayStatus.REPLAY
        || placed.replayStatus() == PlacedChange.ReplayStatus.EXCUSED) {
      return false;
    }
    if (placed.op() == Operation.READ) {
      return MergedKeyRule.isOfSnapshot(version, placed) && placed.time() == version.time();
    }
    // An update can pass through a key that another row has, until its transaction ends.
    boolean outlasted =
        !version.displaced().isEmpty() && version.txId() != placed.change().stamp().txId();
    boolean inserts = placed.op() == Operation.CREATE && placed.record().changes().size() == 1;
    return (inserts || outlasted)
        && version.highest().isBelow(placed.position().withOrdinal(0))
        && placed.time() >= version.time();
  }
}
