package dev.pawl.rule;

import static java.util.Objects.requireNonNull;

import dev.pawl.checkpoint.PlacedChange;
import dev.pawl.model.ChangeSource;
import dev.pawl.model.Stop;
import dev.pawl.model.StopCode;
import dev.pawl.source.Operation;
import dev.pawl.source.Position;
import dev.pawl.source.SourceTime;
import dev.pawl.source.StepBack;
import dev.pawl.sweep.SweepMark;
import java.util.ArrayList;
import java.util.List;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;

/**
 * Decides what one change does to one key. docs/concepts.md works through an example.
 *
 * <ol type="A">
 *   <li>A streamed change applies only above the key's last streamed position. That position goes
 *       down only to undo a null value that may have been a repeat.
 *   <li>A snapshot read never moves that position, because a change can be newer than a read and
 *       still lie below it.
 *   <li>Source time never picks a winner among streamed changes. It only raises an alarm.
 * </ol>
 *
 * @param source the number of the source table whose changes it judges, and whose floor this is
 * @param isMerged whether other source tables share its keys
 * @param keyHasSpellings whether the target takes two of the source's keys, such as a and A, for
 *     one
 */
public record OrderingRule(
    int source,
    TruncateFloor floor,
    @Nullable SweepMark swept,
    boolean isMerged,
    boolean keyHasSpellings) {
  private static final Verdict UNSEEN =
      new Verdict.Refused(
          new Stop(
              StopCode.UNSEEN_CHANGE_BEHIND_CHECKPOINT,
              "a replayed record would change the target, so the target was edited or the record was filtered out before",
              "set the connector's offsets to those in pawl.checkpoints and resume it; then "
                  + Stop.REPAIR_OR_SNAPSHOT));

  /**
   * Judges a change of a key.
   *
   * @param payloadMayDiffer whether the source may have published it before with another payload
   */
  public Verdict judge(Version version, PlacedChange placed, boolean payloadMayDiffer) {
    Verdict verdict =
        placed.op() == Operation.LONE_NULL
            ? judgeNull(version, placed)
            : judgeByPosition(version, placed, payloadMayDiffer);
    return verdict instanceof Verdict.Applies && placed.isReplay() ? UNSEEN : verdict;
  }

  /** Judges whether a truncate raises the floor. */
  public Verdict judgeTruncate(PlacedChange truncate) {
    int order = truncate.position().withOrdinal(0).compareTo(floor.position());
    // A truncate has no key, so a second copy can come on a partition that never had the first.
    StepBack step = order == 0 ? null : truncate.stepBack();
    if (step != null && step.certain()) {
      return new Verdict.Refused(PlacedChange.regressed(step));
    }
    if (order <= 0) {
      return belowTheFloor(truncate);
    }
    if (truncate.isReplay()) {
      return UNSEEN;
    }
    if (step != null) {
      return new Verdict.Refused(PlacedChange.regressed(step).awaitingOtherPartitions());
    }
    if (truncate.traits().ordersPositionsByCommit()
        && truncate.change().stamp().commitOrder() != null
        && truncate.highWater().feed() == null
        && !truncate.settled()) {
      // Its own partition cannot show whether the log went back, so the others must come first.
      return new Verdict.Refused(
          Stop.invalidTarget(
                  "a truncate is the first change on its partition",
                  "wait for the other partitions")
              .awaitingOtherPartitions());
    }
    return Verdict.APPLIES;
  }

  private static Verdict judgeNull(Version version, PlacedChange placed) {
    // A key that a truncate removed first still has its hash, and must count the null too.
    boolean undeleted = version.isLive() || version.hash() != 0;
    boolean applies =
        version.origin() == 0
            || (undeleted && follows(version, placed) && !CutKeyRule.isAnotherKey(version, placed));
    return applies && !placed.isReplay() ? Verdict.APPLIES : Verdict.IGNORED;
  }

  private Verdict judgeByPosition(Version version, PlacedChange placed, boolean payloadMayDiffer) {
    StepBack step = placed.stepBack();
    if (step != null && (step.certain() || !mayBeFromAnotherPartition(version, placed))) {
      Stop regressed = PlacedChange.regressed(step);
      return new Verdict.Refused(
          step.certain() || version.origin() != 0
              ? regressed
              : regressed.awaitingOtherPartitions());
    }
    if (placed.position().isBelow(floor.position()) && !wasReadAfterTheTruncate(placed)) {
      Verdict dropped = placed.op() == Operation.READ ? Verdict.IGNORED : belowTheFloor(placed);
      return isMerged && dropped instanceof Verdict.Ignored
          ? MergedKeyRule.judgeBelowFloor(version, placed, source)
          : dropped;
    }
    if (CutKeyRule.isAnotherKey(version, placed)) {
      return CutKeyRule.judge(version, placed);
    }
    Verdict settled =
        isMerged && placed.op() == Operation.READ
            ? MergedKeyRule.judgeRead(version, placed, source)
            : null;
    if (settled != null) {
      return settled;
    }
    boolean declared = placed.change().isKeyed(ChangeSource.Keying.DECLARED);
    if (declared && DeclaredKeyRule.isSecondRow(version, placed)) {
      return new Verdict.Refused(DeclaredKeyRule.DUPLICATE.awaitingOtherPartitions());
    }
    boolean replayed =
        placed.isReplay() || placed.replayStatus() == PlacedChange.ReplayStatus.EXCUSED;
    if (replayed && isSuperseded(version, placed)) {
      return Verdict.IGNORED;
    }
    if (KafkaOrderRule.decides(version, placed)) {
      return KafkaOrderRule.judge(version, placed);
    }
    boolean overtaken =
        !version.highest().isBelow(placed.position()) && placed.time() <= version.time();
    if (placed.op() == Operation.READ) {
      return overtaken ? Verdict.IGNORED : Verdict.APPLIES;
    }
    if (RepeatRule.isRepeatAboveItsFirstCopy(version, placed)) {
      return Verdict.IGNORED;
    }
    int order = compareWithLastStreamed(version, placed);
    if (order == 0 && placed.change().hash() != version.hash() && !payloadMayDiffer) {
      return new Verdict.Refused(
          declared && placed.op() == Operation.CREATE
              ? DeclaredKeyRule.DUPLICATE
              : new Stop(
                  StopCode.CONFLICTING_POSITION_PAYLOAD,
                  "one key has two different payloads at one source position",
                  "find what altered or doubled the change, skip the wrong record, and send the row again"));
    }
    if (order < 0 && placed.time() > version.time() && !mayHaveBegunLater(version, placed)) {
      return new Verdict.Refused(placed.regressedFrom(version.lastStreamed(), version.time()));
    }
    // A replayed change must not overwrite a newer snapshot read: the changes between them will not
    // come again, so the row would stay old.
    return (order > 0 && !(replayed && overtaken)) || undoesRepeatedNull(version, placed)
        ? Verdict.APPLIES
        : Verdict.IGNORED;
  }

  /**
   * Whether a later record has written the key of a replayed one, or a later snapshot has lacked
   * it.
   */
  private boolean isSuperseded(Version version, PlacedChange placed) {
    return (version.origin() == placed.origin() && version.offset() > placed.record().offset())
        || (swept != null && swept.covers(placed));
  }

  /**
   * A second copy can come on a partition that never had the first, if it has no key or partitions
   * were added.
   */
  private static boolean mayBeFromAnotherPartition(Version version, PlacedChange placed) {
    return !placed.change().isKeyed(ChangeSource.Keying.RECORD_KEY)
        || (version.origin() != 0
            && version.origin() != placed.origin()
            && placed.time() <= version.time());
  }

  /**
   * Such a change looks like one of a new log if its first copy was skipped or rejected. The key's
   * own partition would have shown a real step back.
   */
  private static boolean mayHaveBegunLater(Version version, PlacedChange placed) {
    return placed.traits().timesTransactionsByStart()
        && version.origin() == placed.origin()
        && placed.time() <= placed.highWater().time();
  }

  /** A replayed change can be of a new log, and be from before its partition entered that epoch. */
  private Verdict belowTheFloor(PlacedChange placed) {
    return SourceTime.isClearlyLater(placed.time(), floor.time())
            && !placed.isPassedByGtid()
            && !placed.isReplay()
        ? new Verdict.Refused(placed.regressedFrom(floor.position(), floor.time()))
        : Verdict.IGNORED;
  }

  /**
   * A read may have no position, and Debezium before 3.2.2 gives a blocking snapshot its slot's
   * first LSN. Only time can tell then.
   */
  private boolean wasReadAfterTheTruncate(PlacedChange placed) {
    return (placed.change().stamp().snapshot() != null
            || (placed.op() == Operation.READ && placed.position().isOffsetOnly()))
        && !placed.isReplay()
        && placed.time() > SourceTime.latestMeantBy(floor.time(), placed.traits());
  }

  /** Whether a record is further on in the partition that wrote a version. */
  private static boolean follows(Version version, PlacedChange placed) {
    return version.origin() == placed.origin() && version.offset() < placed.record().offset();
  }

  /**
   * A null value has no position, so a key's second one may be its first one again, and have
   * deleted a newer row. The source then repeats that row's insert too, which is let through, and
   * any real delete that followed it.
   */
  private static boolean undoesRepeatedNull(Version version, PlacedChange placed) {
    boolean deletedByNull = !version.isLive() && version.hash() == 0;
    return deletedByNull
        && version.loneNulls() > 1
        && placed.op() == Operation.CREATE
        && follows(version, placed);
  }

  private int compareWithLastStreamed(Version version, PlacedChange placed) {
    Position last = version.lastStreamed();
    Position position = placed.position();
    if (keyHasSpellings
        && version.origin() != placed.origin()
        && position.withOrdinal(0).equals(last.withOrdinal(0))) {
      // This is a key that changed its spelling. Offsets of two partitions do not order its halves.
      if (placed.op() == Operation.DELETE) {
        return -1;
      }
      if (!version.isLive() && !placed.isReplay()) {
        return 1;
      }
    }
    // A second copy of a change can lack the last commit, so one transaction compares without it.
    return (isSameTransaction(version, placed)
            ? position.withFirstPart(last.firstPart())
            : position)
        .compareTo(last);
  }

  private static boolean isSameTransaction(Version version, PlacedChange placed) {
    return version.txId() != 0
        && version.txId() == placed.change().stamp().txId()
        && version.lastStreamed().epoch() == placed.position().epoch();
  }

  /**
   * The key's version after a change that applies.
   *
   * @param row the after-image with its unchanged values filled in, or null for a delete
   * @param isBeforeImage tells the row that the change is about, among several that share the key
   */
  public Version next(
      Version version,
      PlacedChange placed,
      @Nullable String @Nullable [] row,
      Predicate<@Nullable String[]> isBeforeImage) {
    if (placed.op() == Operation.LONE_NULL) {
      return deletedByNull(version, placed);
    }
    Position highest = version.highest().max(placed.position()).max(floor.position());
    List<Version.Displaced> displaced =
        isSameTransaction(version, placed) ? version.displaced() : List.of();
    if (displaces(version, placed)) {
      displaced = new ArrayList<>(displaced);
      displaced.add(new Version.Displaced(requireNonNull(version.row()), version.highest()));
    } else if (!displaced.isEmpty()) {
      return amongDisplaced(version, placed, highest, row, isBeforeImage);
    }
    return written(version, placed, highest, row, displaced);
  }

  /** The key's version after a change that {@link Verdict.Erases} it. */
  public Version erased(Version version, PlacedChange placed) {
    return written(version, placed, version.highest().max(placed.position()), null, List.of());
  }

  /** The key's version after a change that its {@link Repair} covers. It stays that repair's. */
  public Version covered(Version version, PlacedChange placed, @Nullable String @Nullable [] row) {
    return new Version(
        streamedPosition(version, placed),
        placed.change().stamp().txId(),
        placed.change().hash(),
        version.highest(),
        version.time(),
        placed.origin(),
        placed.record().offset(),
        version.sources(),
        version.loneNulls(),
        version.cutDigits(),
        version.repair(),
        row,
        List.of());
  }

  /** The key's version after a read that is a {@link Verdict.Twin}. */
  public Version withTwin(Version version, PlacedChange read) {
    return version.alsoReadBy(source, read);
  }

  /** The tombstone stands just above the version that it deletes. */
  private static Version deletedByNull(Version version, PlacedChange placed) {
    Position last = version.lastStreamed();
    return new Version(
        last.equals(Position.ZERO) ? last : last.next(),
        version.txId(),
        0,
        version.highest().next(),
        version.time(),
        placed.origin(),
        placed.record().offset(),
        version.sources(),
        Math.min(2, version.loneNulls() + 1),
        placed.change().key().cutDigits(),
        0,
        null,
        List.of());
  }

  /** An insert onto a live row is a deferred key, unless the row is from a later snapshot. */
  private static boolean displaces(Version version, PlacedChange placed) {
    return placed.op() == Operation.CREATE
        && version.isLive()
        && placed.change().stamp().txId() != 0
        && version.origin() == placed.origin()
        && placed.time() >= version.time();
  }

  /** Several rows share the key, and only the before-image says which one the change is about. */
  private Version amongDisplaced(
      Version version,
      PlacedChange placed,
      Position highest,
      @Nullable String @Nullable [] row,
      Predicate<@Nullable String[]> isBeforeImage) {
    @Nullable String[] current = version.row();
    if (current == null) {
      return written(version, placed, highest, row, List.of());
    }
    List<Version.Displaced> others = new ArrayList<>(version.displaced());
    others.removeIf(other -> other.highest().isBelow(floor.position()));
    for (int i = 0; i < others.size(); i++) {
      if (isBeforeImage.test(others.get(i).row())) {
        others.remove(i);
        if (row != null) {
          others.add(new Version.Displaced(row, highest));
        }
        return written(version, placed, highest, current, others);
      }
    }
    if (others.isEmpty() || !isBeforeImage.test(current)) {
      return written(version, placed, highest, row, List.of());
    }
    if (row != null) {
      return written(version, placed, highest, row, others);
    }
    // The row returns as old as it was, so that a truncate still on its way can remove it.
    Version.Displaced back = others.remove(others.size() - 1);
    return written(version, placed, back.highest(), back.row(), others);
  }

  private Version written(
      Version version,
      PlacedChange placed,
      Position highest,
      @Nullable String @Nullable [] row,
      List<Version.Displaced> displaced) {
    boolean read = placed.op() == Operation.READ;
    return new Version(
        read ? version.lastStreamed() : streamedPosition(version, placed),
        read ? version.txId() : placed.change().stamp().txId(),
        read ? version.hash() : placed.change().hash(),
        highest,
        Math.max(version.time(), placed.time()),
        placed.origin(),
        placed.record().offset(),
        sourcesAfter(version, placed),
        placed.op() == Operation.DELETE ? 0 : version.loneNulls(),
        placed.change().key().cutDigits(),
        0,
        row,
        displaced);
  }

  private List<Integer> sourcesAfter(Version version, PlacedChange placed) {
    // A read may be a parent's, and the row is then still in its partition.
    if (isMerged && placed.op() == Operation.READ && version.isLive() && version.origin() != 0) {
      return version.sourcesWith(source);
    }
    return source == 0 ? Version.FIRST_SOURCE : List.of(source);
  }

  /** The first part never goes down within a transaction. */
  private static Position streamedPosition(Version version, PlacedChange placed) {
    Position position = placed.position();
    Position last = version.lastStreamed();
    return isSameTransaction(version, placed) && position.firstPart() < last.firstPart()
        ? position.withFirstPart(last.firstPart())
        : position;
  }
}
