package dev.pawl.rule;

import dev.pawl.checkpoint.PlacedChange;
import dev.pawl.source.Operation;
import dev.pawl.source.Position;
import dev.pawl.source.ReadPoint;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;

/**
 * What stands in for the tombstones that a table has dropped. A partition has everything below a
 * position once it has itself delivered that position, so a change below its mark is a repeat.
 *
 * @param homeUntil when marks were last made while each key kept to one partition, in milliseconds
 */
public record PrunedMarks(List<Mark> all, long homeUntil) {
  public static final PrunedMarks NONE = new PrunedMarks(List.of(), 0);

  /** Stands for the origin of a mark that holds on every partition. */
  public static final int ANY_PARTITION = 0;

  /**
   * The dropped tombstones that one partition wrote.
   *
   * @param shard the number of their source table where that has keys of its own, and otherwise 0
   * @param byErase whether other keys' rejected records may still lie below it
   * @param delivered the position up to which the partition has had every streamed change
   * @param highest with {@code time}, the highest that any of them had
   */
  public record Mark(
      int shard, int origin, boolean byErase, Position delivered, Position highest, long time) {
    private Mark max(Mark other) {
      return new Mark(
          shard,
          origin,
          byErase,
          delivered.max(other.delivered),
          highest.max(other.highest),
          Math.max(time, other.time));
    }

    private boolean isOfPartition(PlacedChange placed) {
      return origin == ANY_PARTITION || origin == placed.origin();
    }

    private boolean endsInCommitOf(PlacedChange placed) {
      return highest.isBelow(placed.position())
          && !highest.isBelow(placed.position().withOrdinal(0));
    }

    /** Offsets order nothing across partitions. */
    private boolean isAbove(PlacedChange placed) {
      return (placed.traits().hasLogPositions() || isOfPartition(placed))
          && placed.time() <= time
          && reaches(highest, placed);
    }

    /**
     * Where the last part of a position is a Kafka offset, a repeat from the very last transaction
     * or snapshot lies just above it. Only an insert there can be new to a key that has no version.
     */
    private static boolean reaches(Position position, PlacedChange placed) {
      return !position.isBelow(
          placed.op() != Operation.CREATE && placed.traits().hasLogPositions()
              ? placed.position().withOrdinal(0)
              : placed.position());
    }
  }

  public PrunedMarks raisedBy(List<Mark> marks, long newHomeUntil) {
    Map<List<Object>, Mark> merged = new LinkedHashMap<>();
    Stream.concat(all.stream(), marks.stream())
        .forEach(
            mark -> merged.merge(List.of(mark.shard, mark.origin, mark.byErase), mark, Mark::max));
    return new PrunedMarks(List.copyOf(merged.values()), Math.max(homeUntil, newHomeUntil));
  }

  /** Whether a change is old enough for its key's tombstone to have been dropped. */
  public boolean areAbove(PlacedChange placed) {
    return !all.isEmpty() && all.stream().anyMatch(mark -> mark.isAbove(placed));
  }

  /**
   * Corrects a verdict on a change of a table without a key that matches no entry. Where changes
   * share their commit's position, one that lies just above a mark is a repeat of a dropped entry
   * or the rest of its transaction, and nothing tells which.
   */
  public Verdict correctKeyless(Verdict verdict, PlacedChange placed, int shard) {
    if (placed.traits().ordersPositionsByCommit()
        && Verdict.findsChangeNew(verdict)
        && all.stream().anyMatch(mark -> mark.shard == shard && mark.endsInCommitOf(placed))) {
      return placed.isReplay() ? Verdict.IGNORED : Verdict.UNPLACED;
    }
    return correct(verdict, Version.UNKNOWN, placed, shard, true);
  }

  /** Whether a dropped tombstone may be of a change that a read of the source did not see. */
  public boolean areNewerThan(ReadPoint point) {
    return all.stream().anyMatch(mark -> mark.time > point.time());
  }

  /**
   * Corrects a verdict that was reached without the key's tombstone.
   *
   * @param keysMove whether one key's records can come through several partitions
   */
  public Verdict correct(
      Verdict verdict, Version version, PlacedChange placed, int shard, boolean keysMove) {
    Position known = placed.op() == Operation.READ ? version.highest() : version.lastStreamed();
    if (all.isEmpty()
        || !known.equals(Position.ZERO)
        || placed.op() == Operation.LONE_NULL
        || !Verdict.findsChangeNew(verdict)) {
      return verdict;
    }
    boolean wasRejected =
        placed.replayStatus() == PlacedChange.ReplayStatus.EXCUSED
            && !placed.checkpoint().wasSkipped(placed.record().offset());
    List<Mark> above =
        all.stream()
            .filter(
                mark ->
                    mark.shard == shard && mark.isAbove(placed) && !(mark.byErase && wasRejected))
            .toList();
    if (above.isEmpty() || placed.isReplay()) {
      return above.isEmpty() ? verdict : Verdict.IGNORED;
    }
    if (above.stream()
        .anyMatch(
            mark ->
                mark.isOfPartition(placed)
                    && (placed.op() == Operation.READ || Mark.reaches(mark.delivered, placed)))) {
      return placed.replayStatus() == PlacedChange.ReplayStatus.EXCUSED
          ? Verdict.UNPLACED
          : Verdict.IGNORED;
    }
    // A source can die with one partition's records unsent, and they then come late.
    return keysMove && placed.record().sentAt() > homeUntil ? Verdict.UNPLACED : verdict;
  }
}
