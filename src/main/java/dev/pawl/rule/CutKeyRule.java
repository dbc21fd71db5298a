package dev.pawl.rule;

import dev.pawl.checkpoint.PlacedChange;
import dev.pawl.model.Stop;
import dev.pawl.model.StopCode;

/** Keeps `nanosecond.handling=cut` from taking two of the source's keys for one. */
final class CutKeyRule {
  private static final Stop MERGED =
      new Stop(
              StopCode.DUPLICATE_KEY,
              "two keys differ only in digits finer than a microsecond, which nanosecond.handling=cut takes off",
              "give the table another key with the source's message.key.columns and rebuild it; or skip this record, and do without its row")
          .awaitingOtherPartitions();

  private CutKeyRule() {}

  static boolean isAnotherKey(Version version, PlacedChange placed) {
    return version.cutDigits() != placed.change().key().cutDigits() && version.origin() != 0;
  }

  /** For a change of another key than the version's. It can take over once that key is deleted. */
  static Verdict judge(Version version, PlacedChange placed) {
    if (placed.isReplay()) {
      return Verdict.IGNORED;
    }
    return version.isLive() || placed.position().isBelow(version.highest().withOrdinal(0))
        ? new Verdict.Refused(MERGED)
        : Verdict.APPLIES;
  }
}
