package dev.pawl.core;

import static java.util.Objects.requireNonNull;

import java.util.List;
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
 */
public record StepBack(
    @Nullable List<String> feed,
    long since,
    @Nullable Position below,
    long allFrom,
    boolean certain) {
  static final long SECOND = 1_000_000;

  /** The step from a position and time that the old log had reached, down to an arrival. */
  public static StepBack between(Position high, long highTime, Arrival arrival) {
    Source source = requireNonNull(arrival.change().source());
    long since = Math.min(highTime, arrival.time());
    return new StepBack(
        source.feed(),
        source.kind() == Source.Kind.BINLOG ? since - since % SECOND : since,
        midway(arrival.position().inEpoch(0), high.inEpoch(0)),
        Math.max(highTime, arrival.time()) + SECOND,
        true);
  }

  /** The step to an arrival from another feed altogether. */
  public static StepBack toFeedOf(Arrival arrival) {
    return new StepBack(
        requireNonNull(arrival.change().source()).feed(),
        arrival.time(),
        null,
        arrival.time(),
        true);
  }

  private static Position midway(Position low, Position high) {
    Position middle =
        low.log() == high.log()
            ? new Position(0, low.log(), low.own() + (high.own() - low.own() + 1) / 2, 0)
            : new Position(0, low.log() + (high.log() - low.log() + 1) / 2, 0, 0);
    return middle.max(low.next());
  }

  StepBack uncertain() {
    return new StepBack(feed, since, below, allFrom, false);
  }

  public boolean concerns(List<String> other) {
    return feed == null || Source.isSameLog(feed, other);
  }

  /** Whether a change of a feed that this concerns belongs to the new log. */
  public boolean includes(Position position, long time) {
    return time >= allFrom
        || (time >= since && (below == null || position.inEpoch(0).isBelow(below)));
  }
}
