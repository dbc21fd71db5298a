package dev.pawl.core;

import static java.util.Objects.requireNonNull;

import java.util.List;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * How far a source's log has come on one partition. A source publishes in the log's order, so a
 * change below this mark must be one that the partition has had before. If it cannot be, the log
 * went back, and that is known before any change is dropped as old.
 *
 * @param feed a feed of that log; empty until the first change
 * @param order the highest place in the order of commits
 * @param time the latest source time
 * @param second the latest whole second of a streamed change, which is all that a binlog may tell
 * @param secondStart where that second began on this partition
 * @param servers the MySQL servers whose changes have come
 */
public record HighWater(
    List<String> feed,
    Position order,
    long time,
    long second,
    Position secondStart,
    List<Long> servers) {
  public static final HighWater NONE =
      new HighWater(List.of(), Position.ZERO, 0, 0, Position.ZERO, List.of());

  /** The mark after a change at a position in its epoch. */
  public HighWater after(Change change, Position position) {
    Position at = orderOf(change, position);
    if (at == null || at.epoch() < order.epoch()) {
      return this;
    }
    List<String> from = requireNonNull(change.source()).feed();
    HighWater was = compares(from, at) ? this : NONE;
    Stamp stamp = change.stamp();
    if (!change.isStreamed() && at.isBelow(was.order)) {
      // A restarted source can take a snapshot again from an earlier place, so this shows nothing.
      return this;
    }
    if (!change.isStreamed()) {
      // A snapshot's time is cut to the second, so changes of that second can lie below it.
      return new HighWater(
          from,
          at,
          Math.max(was.time, stamp.time() + StepBack.SECOND),
          was.second,
          was.secondStart,
          was.servers);
    }
    long itsSecond = stamp.time() / StepBack.SECOND;
    return new HighWater(
        from,
        was.order.max(at),
        Math.max(was.time, stamp.time()),
        Math.max(was.second, itsSecond),
        itsSecond > was.second ? at : was.secondStart,
        stamp.server() == 0 || was.servers.contains(stamp.server())
            ? was.servers
            : Stream.concat(was.servers.stream(), Stream.of(stamp.server())).toList());
  }

  /** Returns null unless a change shows that the log went back. */
  @Nullable StepBack stepTo(Arrival arrival) {
    Change change = arrival.change();
    Position at = change.isStreamed() ? orderOf(change, arrival.position()) : null;
    if (at == null || !at.isBelow(order) || !compares(requireNonNull(change.source()).feed(), at)) {
      return null;
    }
    long server = change.stamp().server();
    boolean newServer = server != 0 && !servers.isEmpty() && !servers.contains(server);
    boolean beforeItsSecond =
        !arrival.isFromPostgres()
            && arrival.time() / StepBack.SECOND >= second
            && at.isBelow(secondStart);
    if (!newServer && !beforeItsSecond && arrival.time() <= time) {
      return null;
    }
    StepBack step = StepBack.between(order, time, arrival);
    boolean certain =
        newServer
            || Floor.isClearlyLater(arrival.time(), time)
            || (beforeItsSecond && at.log() < secondStart.log());
    return certain ? step : step.uncertain();
  }

  private boolean compares(List<String> other, Position at) {
    return !feed.isEmpty() && at.epoch() == order.epoch() && Source.isSameLog(feed, other);
  }

  /** A PostgreSQL change's own LSN is not in the order of commits, but the last commit's is. */
  private static @Nullable Position orderOf(Change change, Position position) {
    Source source = change.source();
    Stamp stamp = change.stamp();
    if (source == null || source.kind() == Source.Kind.OTHER) {
      return null;
    }
    if (source.kind() == Source.Kind.BINLOG) {
      return change.isStreamed() || stamp.snapshot() != null ? position.withOrdinal(0) : null;
    }
    return change.isStreamed() && stamp.lastCommit() >= 0
        ? new Position(position.epoch(), stamp.lastCommit(), 0, 0)
        : null;
  }
}
