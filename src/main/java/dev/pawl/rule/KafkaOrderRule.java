package dev.pawl.rule;

import dev.pawl.checkpoint.PlacedChange;
import dev.pawl.source.Operation;

/** What {@link OrderingRule} falls back on where positions do not order two changes of a key. */
final class KafkaOrderRule {
  private KafkaOrderRule() {}

  static boolean decides(Version version, PlacedChange placed) {
    return version.origin() != 0
        && (placed.position().isOffsetOnly()
            || version.highest().isOffsetOnly()
            || (placed.op() != Operation.READ
                && placed.traits().leavesUnordered(placed.position(), version.lastStreamed())));
  }

  static Verdict judge(Version version, PlacedChange placed) {
    int order = Integer.compare(placed.position().epoch(), version.highest().epoch());
    if (order == 0) {
      // Offsets order nothing across partitions, so there the time has to do.
      order =
          version.origin() == placed.origin()
              ? Long.compare(placed.record().offset(), version.offset())
              : Long.compare(placed.time(), version.time());
    }
    return order > 0 || (order == 0 && placed.replayStatus() == PlacedChange.ReplayStatus.NEW)
        ? Verdict.APPLIES
        : Verdict.IGNORED;
  }
}
