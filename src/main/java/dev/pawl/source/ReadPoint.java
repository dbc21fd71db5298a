package dev.pawl.source;

import java.time.Duration;
import java.util.List;
import java.util.stream.Stream;

/**
 * The moment at which Pawl itself read a source. A position cannot order such a read against a
 * transaction that was open across it, so the transactions that the read could see are kept too.
 *
 * @param position where the log stood just after the read began
 * @param time the source's time then
 * @param settledBefore every change that is older than this was visible
 * @param nextTx the first transaction id that was not visible, in its low 32 bits
 * @param openTxs the lower ids that were not visible either
 * @param isExact false if some visible transactions count as open
 */
public record ReadPoint(
    Position position,
    long time,
    long settledBefore,
    int nextTx,
    List<Integer> openTxs,
    boolean isExact) {
  /** A commit can wait this long for a synchronous standby before readers see it. */
  private static final long COMMIT_WAIT = Duration.ofDays(1).toMillis() * 1000;

  /** Commits lie in the log in the order of their times, give or take this. */
  private static final long COMMIT_DISORDER = 60 * SourceTime.SECOND;

  /** Takes the text of `pg_current_snapshot()`. */
  public static ReadPoint onPrimary(int epoch, long lsn, long time, String snapshot) {
    String[] parts = snapshot.split(":", -1);
    return new ReadPoint(
        Position.of(epoch, lsn, lsn, 0),
        time,
        time - COMMIT_WAIT,
        lowHalf(parts[1]),
        Stream.of(parts[2].split(",", -1))
            .filter(id -> !id.isEmpty())
            .map(ReadPoint::lowHalf)
            .toList(),
        true);
  }

  /**
   * A standby's snapshot does not list its open transactions, so only those below the oldest are
   * known to be visible. Its time is that of the last commit that it has replayed.
   */
  public static ReadPoint onStandby(int epoch, long lsn, long time, String snapshot) {
    String[] parts = snapshot.split(":", -1);
    return new ReadPoint(
        Position.of(epoch, lsn, lsn, 0),
        time,
        time - COMMIT_DISORDER,
        lowHalf(parts[0]),
        List.of(),
        parts[0].equals(parts[1]));
  }

  private static int lowHalf(String id) {
    return (int) Long.parseLong(id);
  }

  /** Whether the read is known to have had a streamed change. Transaction ids wrap around. */
  public boolean sawChange(Position at, long committedAt, int txId) {
    return at.isBelow(position)
        && (at.epoch() < position.epoch()
            || (committedAt != 0 && committedAt < settledBefore)
            || (txId != 0 && txId - nextTx < 0 && !openTxs.contains(txId)));
  }

  /**
   * Whether the read is newer than one of Debezium's. An idle source has both at one position, and
   * a restored one has its later snapshots below.
   */
  public boolean followsRead(Position at, long readAt) {
    int order = at.withOrdinal(0).compareTo(position);
    return order <= 0 && readAt <= time + (order < 0 ? COMMIT_DISORDER : 0);
  }

  /** Whether the log had come as far as a position. */
  public boolean hasReached(Position at) {
    return !position.isBelow(at.withOrdinal(0));
  }
}
