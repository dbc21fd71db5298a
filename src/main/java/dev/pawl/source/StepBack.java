package dev.pawl.source;

import org.jspecify.annotations.Nullable;

/**
 * The point at which a source's log went back, or gave way to another. It tells the changes of the
 * new log from those of the old, on every partition.
 *
 * <p>Say the old log had reached position 900 at 10:00:00, and a change at position 100 follows at
 * 10:00:07. A change after 10:00:08 is then new. One from 10:00:00 on is new if its position is
 * below 500, because that is nearer to the new log than to the old.
 *
 * @param feed a feed of the new log, or null for any
 * @param since the source time from which a change below {@code below} is new
 * @param below a position without an epoch, or null if the two logs do not compare
 * @param allFrom the source time from which every change is new
 * @param certain false if a change that is published again could look the same
 * @param shownBy the transaction that showed it, if that has a global id and may follow a failover
 * @param epoch the one that it showed in
 */
public record StepBack(
    @Nullable Feed feed,
    long since,
    @Nullable Position below,
    long allFrom,
    boolean certain,
    @Nullable Gtid shownBy,
    int epoch) {

  /** The step from a position and time that the old log had reached, down to a change. */
  public static StepBack between(
      Position high, long highTime, Feed feed, SourceTraits source, SourceStamp low) {
    long since = Math.min(highTime, low.time());
    return new StepBack(
        feed,
        source.hasExactTimes() ? since : since - since % SourceTime.SECOND,
        low.position().midwayTo(high),
        Math.max(highTime, low.time()) + SourceTime.SECOND,
        true,
        low.gtid(),
        high.epoch());
  }

  /** The step to another feed altogether, whose first change has this time. */
  public static StepBack toFeed(Feed feed, long time, @Nullable Gtid shownBy, int epoch) {
    return new StepBack(feed, time, null, time, true, shownBy, epoch);
  }

  public StepBack uncertain() {
    return new StepBack(feed, since, below, allFrom, false, shownBy, epoch);
  }

  /** The step once another partition is known to have come to a position at some time. */
  public StepBack after(Position reached, long time) {
    return below == null || reached.inEpoch(0).isBelow(below)
        ? this
        : new StepBack(
            feed,
            since,
            below,
            Math.max(allFrom, time + SourceTime.SECOND),
            certain,
            shownBy,
            epoch);
  }

  public boolean concerns(Feed other) {
    return feed == null || feed.sharesLogWith(other);
  }

  /** Whether a change of a feed that this concerns belongs to the new log. */
  public boolean includes(Position position, long time) {
    return time >= allFrom
        || (time >= since && (below == null || position.inEpoch(0).isBelow(below)));
  }
}
