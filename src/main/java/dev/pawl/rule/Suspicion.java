package dev.pawl.rule;

import static java.util.Objects.requireNonNull;

import dev.pawl.checkpoint.PlacedChange;
import dev.pawl.model.Doubt;
import dev.pawl.model.Partition;
import dev.pawl.source.Operation;
import dev.pawl.source.Position;
import dev.pawl.source.SourceTime;
import org.jspecify.annotations.Nullable;

/**
 * A change that a sound table would not get, unless a record that explains it is still on its way.
 * It becomes a {@link Doubt} if none has come once the connector has caught up.
 *
 * @param source the number of its source table
 * @param above a truncate or a complete snapshot above this position explains it too
 */
public record Suspicion(
    Subject subject,
    Partition partition,
    int source,
    Position above,
    Position position,
    long sentAt) {
  /** The doubt that it would become, and the hash of its key. */
  public record Subject(Doubt doubt, long key) {
    public static Subject of(Doubt doubt, PlacedChange placed) {
      return new Subject(doubt, placed.change().key().hash());
    }
  }

  /** Returns null unless a change that applies to a version is suspicious. */
  public static @Nullable Suspicion raisedBy(Version version, PlacedChange placed, int source) {
    if (placed.replayStatus() == PlacedChange.ReplayStatus.EXCUSED
        || !placed.change().isStreamed()
        || placed.mayPrecedeRead()) {
      return null;
    }
    if (placed.op() == Operation.CREATE) {
      return version.isLive() && isClearlyNewer(placed, version)
          ? of(Doubt.REINSERTED_KEY, placed, source, version.highest())
          : null;
    }
    boolean isUnknown =
        !version.isLive() && version.origin() == 0 && version.highest().equals(Position.ZERO);
    return isUnknown && requireNonNull(placed.change().source()).tellsInserts()
        ? of(Doubt.UNKNOWN_KEY, placed, source, placed.position())
        : null;
  }

  /**
   * For a delete of a table without a key, which has found no row. Its offset stands for the key.
   */
  public static Suspicion ofUnmatched(PlacedChange delete, int source) {
    return new Suspicion(
        new Subject(Doubt.UNKNOWN_KEY, (long) delete.origin() << 32 ^ delete.record().offset()),
        delete.record().partition(),
        source,
        delete.position(),
        delete.position(),
        delete.record().sentAt());
  }

  /**
   * For an update whose row was gone. Its delete happened before the lookup, and a source that is
   * behind needs about as long again to come to it.
   */
  public static Suspicion ofLackingRow(PlacedChange update, int source) {
    long lagMillis = Math.max(0, update.change().stamp().lookedUpAt() - update.time()) / 1000;
    return new Suspicion(
        Subject.of(Doubt.MISSING_DOCUMENT, update),
        update.record().partition(),
        source,
        update.position(),
        update.position(),
        update.record().sentAt() + 2 * lagMillis);
  }

  private static Suspicion of(Doubt doubt, PlacedChange placed, int source, Position above) {
    return new Suspicion(
        Subject.of(doubt, placed),
        placed.record().partition(),
        source,
        above,
        placed.position(),
        placed.record().sentAt());
  }

  /**
   * A snapshot that overlaps an insert has its row already, and a mirror's first rows have no age.
   */
  private static boolean isClearlyNewer(PlacedChange insert, Version version) {
    if (version.highest().equals(Position.ZERO)) {
      return false;
    }
    return (insert.position().isOffsetOnly() || version.highest().isOffsetOnly())
        ? insert.traits().hasSourceTimes()
            && SourceTime.isClearlyLater(insert.time(), version.time())
        : version.highest().isBelow(insert.position().withOrdinal(0))
            // After a failover, an insert's second copy can lie above its first.
            && insert.time() >= version.time() + (insert.change().stamp().gtid() == null ? 0 : 1)
            && !insert.traits().leavesUnordered(insert.position(), version.highest());
  }

  /**
   * Returns null unless a change explains what an earlier-arriving one of its key may have raised.
   */
  public static @Nullable Subject explainedBy(
      Version version, PlacedChange placed, boolean applies) {
    if (placed.isReplay() || version.origin() == 0) {
      return null;
    }
    if (placed.op() == Operation.READ || (placed.op() == Operation.CREATE && !applies)) {
      return Subject.of(Doubt.UNKNOWN_KEY, placed);
    }
    boolean endsDeferral =
        !version.displaced().isEmpty() && version.txId() == placed.change().stamp().txId();
    boolean isLate = !applies && placed.op() == Operation.LONE_NULL;
    return isLate || (placed.op() == Operation.DELETE && (!applies || endsDeferral))
        ? Subject.of(Doubt.REINSERTED_KEY, placed)
        : null;
  }
}
