package dev.pawl.core;

import static java.util.Objects.requireNonNull;

import dev.pawl.core.Change.Op;
import dev.pawl.core.Version.Displaced;
import java.util.ArrayList;
import java.util.List;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/**
 * Decides what one change does to one key.
 *
 * <ol type="A">
 *   <li>A streamed change applies only above the mark. The mark goes down only to undo a null value
 *       that may have been a repeat.
 *   <li>A snapshot read never moves the mark, because a change can be newer than a read and still
 *       lie below it.
 *   <li>Source time never picks a winner among streamed changes. It only raises an alarm.
 * </ol>
 */
public final class Rule {
  /** What the rule needs beyond the key's own version. */
  public interface Context {
    /** Whether two rows hold the same values, however they are spelt. */
    boolean sameRow(@Nullable String[] a, @Nullable String[] b);

    /** The after-image with every unchanged value filled in from where it is kept. */
    @Nullable String[] complete(Arrival arrival, @Nullable String[] after, Version version);

    /** Keeps the row of a deleted key for the create that continues it under a new key. */
    void handOver(Arrival arrival, Version version);

    /** Whether the source may have published this change before, with another payload. */
    boolean mayDifferFromItsFirstCopy(Arrival arrival);

    /** Whether the target takes two of the source's keys, such as a and A, for one. */
    boolean keyHasSpellings();
  }

  private final Floor floor;
  private final Context context;

  public Rule(Floor floor, Context context) {
    this.floor = floor;
    this.context = context;
  }

  /**
   * Returns the key's next version, or null if the change has no effect.
   *
   * @param afterImage is asked only then, so that a stale record is never a bad one
   */
  public @Nullable Version apply(
      Version version,
      Arrival arrival,
      Supplier<@Nullable String @Nullable []> afterImage,
      @Nullable String @Nullable [] before) {
    if (!applies(version, arrival)) {
      return null;
    }
    if (arrival.isReplay()) {
      throw unseen();
    }
    Stop flaw = arrival.change().flaw();
    if (flaw != null) {
      throw flaw;
    }
    if (arrival.op() == Op.LONE_NULL) {
      return deletedByNull(version, arrival);
    }
    @Nullable String[] after = afterImage.get();
    @Nullable String[] row = after == null ? null : context.complete(arrival, after, version);
    if (arrival.op() == Op.DELETE && arrival.change().keyChange()) {
      context.handOver(arrival, version);
    }
    Position seen = version.seen().max(arrival.position()).max(floor.position());
    List<Displaced> displaced =
        isSameTransaction(version, arrival) ? version.displaced() : List.of();
    if (displaces(version, arrival)) {
      displaced = new ArrayList<>(displaced);
      displaced.add(new Displaced(requireNonNull(version.row()), version.seen()));
    } else if (!displaced.isEmpty()) {
      return amongDisplaced(version, arrival, row, before);
    }
    return next(version, arrival, seen, row, displaced);
  }

  /** Whether a truncate raises the floor. */
  public static boolean raises(Floor floor, Arrival truncate) {
    int order = truncate.position().withOrdinal(0).compareTo(floor.position());
    // A truncate has no key, so a second copy can come on a partition that never had the first.
    StepBack step = order == 0 ? null : truncate.stepBack();
    if (step != null && step.certain()) {
      throw regressed(step);
    }
    if (order > 0) {
      if (truncate.isReplay()) {
        throw unseen();
      }
      if (step != null) {
        throw regressed(step).unlessResolved();
      }
      return true;
    }
    if (Floor.isClearlyLater(truncate.time(), floor.time())) {
      throw regressed(StepBack.between(floor.position(), floor.time(), truncate));
    }
    return false;
  }

  private boolean applies(Version version, Arrival arrival) {
    Position position = arrival.position();
    if (arrival.op() == Op.LONE_NULL) {
      // A key that a truncate removed first still has its hash, and must count the null too.
      boolean undeleted = version.row() != null || version.hash() != 0;
      return !arrival.isReplay()
          && (version.origin() == 0 || (undeleted && follows(version, arrival)));
    }
    StepBack step = arrival.stepBack();
    if (step != null) {
      throw regressed(step);
    }
    if (position.isBelow(floor.position()) && !wasReadAfterTheTruncate(arrival)) {
      if (arrival.op() != Op.READ && Floor.isClearlyLater(arrival.time(), floor.time())) {
        throw regressed(StepBack.between(floor.position(), floor.time(), arrival));
      }
      return false;
    }
    boolean overtaken = !version.seen().isBelow(position) && arrival.time() <= version.time();
    if (arrival.op() == Op.READ) {
      return !overtaken;
    }
    int order = compareWithMark(version, arrival);
    if (order == 0
        && arrival.change().hash() != version.hash()
        && !context.mayDifferFromItsFirstCopy(arrival)) {
      throw new Stop(
          Code.CONFLICTING_POSITION_PAYLOAD,
          "one key has two different payloads at one source position",
          "find what altered or doubled the change, skip the wrong record, and send the row again");
    }
    if (order < 0 && arrival.time() > version.time()) {
      throw regressed(StepBack.between(version.mark(), version.time(), arrival));
    }
    if (undoesRepeatedNull(version, arrival)) {
      return true;
    }
    // A change that comes late is not followed by the rest of what a later read already holds.
    boolean late = arrival.isReplay() || arrival.standing() == Arrival.Standing.EXCUSED;
    return order > 0 && !(late && overtaken);
  }

  /**
   * Debezium before 3.2.2 gives a blocking snapshot its slot's first LSN, so only time can tell.
   */
  private boolean wasReadAfterTheTruncate(Arrival arrival) {
    return arrival.change().stamp().snapshot() != null
        && !arrival.isReplay()
        && arrival.time() > Floor.settledAt(floor.time(), arrival.isFromPostgres());
  }

  /** Whether a record is further on in the partition that wrote a version. */
  private static boolean follows(Version version, Arrival arrival) {
    return version.origin() == arrival.checkpoint().origin()
        && version.offset() < arrival.entry().offset();
  }

  /**
   * A null value has no position, so a key's second one may be the first again, and have deleted a
   * newer row. The source then repeats that row's insert too, and any real delete that followed it.
   */
  private static boolean undoesRepeatedNull(Version version, Arrival arrival) {
    boolean deletedByNull = version.row() == null && version.hash() == 0;
    return deletedByNull
        && version.loneNulls() > 1
        && arrival.op() == Op.CREATE
        && follows(version, arrival);
  }

  /** The tombstone stands just above the version that it deletes. */
  private static Version deletedByNull(Version version, Arrival arrival) {
    return new Version(
        version.mark().equals(Position.ZERO) ? Position.ZERO : version.mark().next(),
        version.txId(),
        0,
        version.seen().next(),
        version.time(),
        arrival.checkpoint().origin(),
        arrival.entry().offset(),
        Math.min(2, version.loneNulls() + 1),
        null,
        List.of());
  }

  /** A second copy of a change can lack the last commit, so one transaction compares without it. */
  private int compareWithMark(Version version, Arrival arrival) {
    Position mark = version.mark();
    Position position = arrival.position();
    if (context.keyHasSpellings()
        && version.origin() != arrival.checkpoint().origin()
        && position.withOrdinal(0).equals(mark.withOrdinal(0))) {
      // This is a key that changed its spelling. Offsets of two partitions do not order its halves.
      if (arrival.op() == Op.DELETE) {
        return -1;
      }
      if (version.row() == null && !arrival.isReplay()) {
        return 1;
      }
    }
    if (isSameTransaction(version, arrival)) {
      position = new Position(mark.epoch(), mark.log(), position.own(), position.ordinal());
    }
    return position.compareTo(mark);
  }

  private static boolean isSameTransaction(Version version, Arrival arrival) {
    return version.txId() != 0
        && version.txId() == arrival.change().stamp().txId()
        && version.mark().epoch() == arrival.position().epoch();
  }

  /** An insert onto a live row is a deferred key, unless the row is from a later snapshot. */
  private static boolean displaces(Version version, Arrival arrival) {
    return arrival.op() == Op.CREATE
        && version.row() != null
        && arrival.change().stamp().txId() != 0
        && version.origin() == arrival.checkpoint().origin()
        && arrival.time() >= version.time();
  }

  /** Several rows share the key, and only the before-image says which one the change is about. */
  private Version amongDisplaced(
      Version version,
      Arrival arrival,
      @Nullable String @Nullable [] row,
      @Nullable String @Nullable [] before) {
    Position seen = version.seen().max(arrival.position());
    List<Displaced> others = new ArrayList<>(version.displaced());
    others.removeIf(other -> other.seen().isBelow(floor.position()));
    if (before == null || version.row() == null) {
      return next(version, arrival, seen, row, List.of());
    }
    for (int i = 0; i < others.size(); i++) {
      if (context.sameRow(before, others.get(i).row())) {
        others.remove(i);
        if (row != null) {
          others.add(new Displaced(row, seen));
        }
        return next(version, arrival, seen, version.row(), others);
      }
    }
    if (others.isEmpty() || !context.sameRow(before, version.row())) {
      return next(version, arrival, seen, row, List.of());
    }
    if (row != null) {
      return next(version, arrival, seen, row, others);
    }
    // The row returns as old as it was, so that a truncate still on its way can remove it.
    Displaced back = others.remove(others.size() - 1);
    return next(version, arrival, back.seen(), back.row(), others);
  }

  private static Version next(
      Version version,
      Arrival arrival,
      Position seen,
      @Nullable String @Nullable [] row,
      List<Displaced> displaced) {
    boolean read = arrival.op() == Op.READ;
    return new Version(
        read ? version.mark() : markOf(version, arrival),
        read ? version.txId() : arrival.change().stamp().txId(),
        read ? version.hash() : arrival.change().hash(),
        seen,
        Math.max(version.time(), arrival.time()),
        arrival.checkpoint().origin(),
        arrival.entry().offset(),
        arrival.op() == Op.DELETE ? 0 : version.loneNulls(),
        row,
        displaced);
  }

  /** The first number never goes down within a transaction. */
  private static Position markOf(Version version, Arrival arrival) {
    Position mark = arrival.position();
    return mark.log() < version.mark().log() && isSameTransaction(version, arrival)
        ? new Position(mark.epoch(), version.mark().log(), mark.own(), mark.ordinal())
        : mark;
  }

  public static Stop regressed(StepBack step) {
    return new Stop(
            Code.SOURCE_POSITION_REGRESSED,
            "a new change is lower in position than what the target holds, so the source was restored or failed over",
            "run `pawl accept` for this connector and restart the task; if the source lost changes, take a new snapshot and run `pawl reconcile`")
        .showing(step);
  }

  private static Stop unseen() {
    return new Stop(
        Code.UNSEEN_CHANGE_BEHIND_CHECKPOINT,
        "a replayed record would change the target, so the target was edited or the record was filtered out before",
        "set the connector's offsets to those in pawl.checkpoints and resume it; then take a new snapshot at the source and run `pawl reconcile`");
  }
}
