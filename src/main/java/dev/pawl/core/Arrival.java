package dev.pawl.core;

import org.jspecify.annotations.Nullable;

/**
 * A change, placed against its partition's checkpoint.
 *
 * @param position the change's position in its epoch
 * @param highWater its partition's mark just before it
 * @param settled whether the other partitions have been waited for, so that holding is no use
 */
public record Arrival(
    Change change,
    Entry entry,
    Checkpoint checkpoint,
    Position position,
    Standing standing,
    HighWater highWater,
    boolean settled) {

  /** Whether the target has met this offset before. Only a replay must have no effect. */
  public enum Standing {
    NEW,
    REPLAY,
    REBUILD,
    /** Behind the checkpoint, but skipped or rejected the first time. */
    EXCUSED
  }

  public Change.Op op() {
    return change.op();
  }

  public long time() {
    return change.stamp().time();
  }

  /** Whether the change comes from PostgreSQL. A null value does not say. */
  public boolean isFromPostgres() {
    return change.source() != null && change.source().kind() == Source.Kind.POSTGRES;
  }

  /** Returns null unless this change shows that the source's log went back. */
  public @Nullable StepBack stepBack() {
    return standing == Standing.NEW ? highWater.stepTo(this) : null;
  }

  public boolean isReplay() {
    return standing == Standing.REPLAY;
  }
}
