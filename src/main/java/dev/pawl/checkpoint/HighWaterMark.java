package dev.pawl.checkpoint;

import static java.util.Objects.requireNonNull;

import dev.pawl.model.Change;
import dev.pawl.model.DecodedRecord;
import dev.pawl.source.Feed;
import dev.pawl.source.Operation;
import dev.pawl.source.Position;
import dev.pawl.source.SourceStamp;
import dev.pawl.source.SourceTime;
import dev.pawl.source.StepBack;
import java.util.List;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * How far a source's log has come on one partition. A source publishes in the log's order, so a
 * change below this mark must be one that the partition has had before. If it cannot be, the log
 * went back, and that is known before any change is dropped as old.
 *
 * @param feed a feed of that log; null until the first change
 * @param order the highest place in the order of commits
 * @param orderOffset the offset of the first record of that place
 * @param time the latest source time
 * @param second the latest whole second of a streamed change, which is all that some sources tell
 * @param secondStart where that second began on this partition
 * @param servers the source's servers whose changes have come
 * @param readUntil the latest time at which a read was looked up, where reads can be newer than
 *     their position
 */
public record HighWaterMark(
    @Nullable Feed feed,
    Position order,
    long orderOffset,
    long time,
    long second,
    Position secondStart,
    List<Long> servers,
    GtidProgress gtids,
    long readUntil) {
  public static final HighWaterMark NONE =
      new HighWaterMark(
          null, Position.ZERO, 0, 0, 0, Position.ZERO, List.of(), GtidProgress.NONE, 0);

  /** The mark after a change of some epoch. */
  HighWaterMark after(Change change, int epoch, long offset) {
    long lookedUpAt = change.stamp().lookedUpAt();
    HighWaterMark mark =
        change.op() == Operation.READ && lookedUpAt > readUntil
            ? new HighWaterMark(
                feed, order, orderOffset, time, second, secondStart, servers, gtids, lookedUpAt)
            : this;
    return mark.inLogAfter(change, epoch, offset);
  }

  private HighWaterMark inLogAfter(Change change, int epoch, long offset) {
    SourceStamp stamp = change.stamp();
    if (stamp.commitOrder() == null || epoch < order.epoch()) {
      return this;
    }
    Position at = stamp.commitOrder().inEpoch(epoch);
    Feed from = requireNonNull(change.source()).feed();
    HighWaterMark was = feed == null || compares(from, epoch) ? this : NONE;
    long offsetOfOrder = was.order.isBelow(at) ? offset : was.orderOffset;
    if (!change.isStreamed()) {
      // A restarted source can take a snapshot again from an earlier place, which shows nothing.
      // And a snapshot's time is cut to the second, so changes of that second can lie below it.
      return at.isBelow(was.order)
          ? this
          : new HighWaterMark(
              from,
              at,
              offsetOfOrder,
              Math.max(was.time, stamp.time() + SourceTime.SECOND),
              was.second,
              was.secondStart,
              was.servers,
              gtids,
              readUntil);
    }
    long itsSecond = stamp.time() / SourceTime.SECOND;
    // The first second may have begun with changes that were skipped, or went to another partition,
    // and a restarted source can bring those here.
    Position start = was.second == 0 ? Position.of(epoch, at.firstPart(), 0, 0) : at;
    // A change that has passed as a copy from another partition may come once more.
    boolean movesStart =
        itsSecond > was.second || (itsSecond == was.second && at.isBelow(was.secondStart));
    return new HighWaterMark(
        from,
        was.order.max(at),
        offsetOfOrder,
        Math.max(was.time, stamp.time()),
        Math.max(was.second, itsSecond),
        movesStart ? start : was.secondStart,
        stamp.server() == 0 || was.servers.contains(stamp.server())
            ? was.servers
            : Stream.concat(was.servers.stream(), Stream.of(stamp.server())).toList(),
        gtids.after(stamp.gtid()),
        readUntil);
  }

  /** Whether the partition has gone on to a later commit than one, since an offset. */
  public boolean hasLeft(Position commit, long sinceOffset) {
    return commit.isBelow(order) && sinceOffset < orderOffset;
  }

  /**
   * The mark once it knows the times of some records that will be skipped. A repeat of one could
   * otherwise look like a new log. Those that are of a new log must not hide it.
   */
  public HighWaterMark knowingTimesOf(List<DecodedRecord> skipped) {
    long latest = time;
    for (DecodedRecord record : skipped) {
      Change change = record.lastChange();
      Position at = change == null ? null : change.stamp().commitOrder();
      if (at != null && !at.inEpoch(order.epoch()).isBelow(order)) {
        latest = Math.max(latest, record.time());
      }
    }
    return new HighWaterMark(
        feed, order, orderOffset, latest, second, secondStart, servers, gtids, readUntil);
  }

  /** The mark after records that were passed unread. */
  public HighWaterMark afterGap() {
    return new HighWaterMark(
        feed, order, orderOffset, time, 0, Position.ZERO, servers, gtids, readUntil);
  }

  /** Returns null unless a change shows that the log went back. */
  @Nullable StepBack stepTo(PlacedChange placed) {
    SourceStamp stamp = placed.change().stamp();
    int epoch = placed.position().epoch();
    if (stamp.commitOrder() == null || !placed.change().isStreamed()) {
      return null;
    }
    Position at = stamp.commitOrder().inEpoch(epoch);
    if (!at.isBelow(order) || !compares(placed.feed(), epoch) || gtids.hasPassed(stamp.gtid())) {
      return null;
    }
    boolean newServer =
        (stamp.server() != 0 && !servers.isEmpty() && !servers.contains(stamp.server()))
            || gtids.isContinuedBy(stamp.gtid());
    boolean beforeItsSecond =
        !placed.traits().hasExactTimes()
            && stamp.time() / SourceTime.SECOND >= second
            && at.isBelow(secondStart);
    if (!newServer && !beforeItsSecond && stamp.time() <= time) {
      return null;
    }
    StepBack step = StepBack.between(order, time, placed.feed(), placed.traits(), stamp);
    boolean certain =
        newServer
            || SourceTime.isClearlyLater(stamp.time(), time)
            || (beforeItsSecond && at.firstPart() < secondStart.firstPart());
    return certain ? step : step.uncertain();
  }

  private boolean compares(Feed other, int epoch) {
    return feed != null && epoch == order.epoch() && feed.sharesLogWith(other);
  }
}
