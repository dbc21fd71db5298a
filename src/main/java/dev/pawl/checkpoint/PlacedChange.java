package dev.pawl.checkpoint;

import static java.util.Objects.requireNonNull;

import dev.pawl.model.Change;
import dev.pawl.model.DecodedRecord;
import dev.pawl.model.Stop;
import dev.pawl.model.StopCode;
import dev.pawl.source.Feed;
import dev.pawl.source.Operation;
import dev.pawl.source.Position;
import dev.pawl.source.SourceDialect;
import dev.pawl.source.SourceTime;
import dev.pawl.source.SourceTraits;
import dev.pawl.source.StepBack;
import org.jspecify.annotations.Nullable;

/**
 * A change, placed against its partition's checkpoint.
 *
 * @param position the change's position in its epoch
 * @param highWater its partition's mark just before it
 * @param settled whether the other partitions have been waited for, so that holding it is no use
 */
public record PlacedChange(
    Change change,
    DecodedRecord record,
    Checkpoint checkpoint,
    Position position,
    ReplayStatus replayStatus,
    HighWaterMark highWater,
    boolean settled) {

  /** Whether the target has met this offset before. Only a replay must have no effect. */
  public enum ReplayStatus {
    NEW,
    REPLAY,
    REBUILD,
    /** Behind the checkpoint, but skipped or rejected the first time. */
    EXCUSED
  }

  public Operation op() {
    return change.op();
  }

  public long time() {
    return change.stamp().time();
  }

  /** Names the partition that the change came through. */
  public int origin() {
    return checkpoint.origin();
  }

  /** A null value does not name its source, so nothing is guaranteed of it. */
  public SourceTraits traits() {
    return change.source() == null ? SourceDialect.unknown() : change.source().traits();
  }

  public Feed feed() {
    return requireNonNull(change.source()).feed();
  }

  /** Returns null unless this change shows that the source's log went back on its partition. */
  public @Nullable StepBack stepBack() {
    return replayStatus == ReplayStatus.NEW ? highWater.stepTo(this) : null;
  }

  /** The stop for this change when the log had reached a higher position at an earlier time. */
  public Stop regressedFrom(Position high, long highTime) {
    return regressed(StepBack.between(high, highTime, feed(), traits(), change.stamp()));
  }

  public static Stop regressed(StepBack step) {
    return new Stop(
            StopCode.SOURCE_POSITION_REGRESSED,
            "a new change is lower in position than what the target holds, so the source was restored or failed over",
            "run `pawl accept` for this connector and restart the task; if the source lost changes, "
                + Stop.REPAIR_OR_SNAPSHOT)
        .showing(step);
  }

  /** Whether a snapshot that lies below this change may have had it already. */
  public boolean mayPrecedeRead() {
    return highWater.readUntil() != 0 && !SourceTime.isClearlyLater(time(), highWater.readUntil());
  }

  /** Whether its partition has had its transaction, or one further on, and then a later one. */
  public boolean isPassedByGtid() {
    return highWater.gtids().hasPassed(change.stamp().gtid());
  }

  public boolean isReplay() {
    return replayStatus == ReplayStatus.REPLAY;
  }
}
