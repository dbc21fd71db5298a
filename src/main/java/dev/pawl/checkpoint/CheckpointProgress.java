package dev.pawl.checkpoint;

import dev.pawl.model.Change;
import dev.pawl.model.DecodedRecord;
import dev.pawl.source.Position;
import java.util.Arrays;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/** How far one transaction of the target has taken one partition. */
public final class CheckpointProgress {
  private final Checkpoint checkpoint;

  /** Offsets behind the checkpoint that are in `pawl.rejected`, and those that need not be now. */
  private final Set<Long> rejected = new HashSet<>();

  private final Set<Long> appliedSince = new HashSet<>();

  private PartitionEpochs epochs;
  private long first = -1;
  private long next;
  private long sourceTime;
  private long deletedKey;
  private long completeAt;
  private Position position;
  private @Nullable String transaction;
  private HighWaterMark highWater;

  /** As {@link #highWater}, counting the records that are placed and not yet written. */
  private HighWaterMark placed;

  public CheckpointProgress(Checkpoint checkpoint) {
    this.checkpoint = checkpoint;
    Checkpoint.Reached reached = checkpoint.reached();
    epochs = checkpoint.epochs();
    deletedKey = reached.deletedKey();
    completeAt = reached.completeAt();
    position = reached.position();
    transaction = reached.transaction();
    highWater = reached.highWater();
    placed = highWater;
  }

  /** The checkpoint as the transaction found it. */
  public Checkpoint checkpoint() {
    return checkpoint;
  }

  public void learnRejected(Set<Long> offsets) {
    rejected.addAll(offsets);
  }

  /** Forgets the records that were placed for a write that failed. */
  public void startPlacing() {
    placed = highWater;
  }

  /** Places a record's changes against the checkpoint. */
  public void place(DecodedRecord record, boolean settled, List<PlacedChange> into) {
    epochs = checkpoint.epochsAfter(epochs, record);
    int epoch = epochOf(record);
    placed = followsSkip(record) ? placed.afterGap() : placed;
    for (Change change : record.changes()) {
      into.add(
          new PlacedChange(
              change,
              record,
              checkpoint,
              change.stamp().position().inEpoch(epoch),
              replayStatusOf(record),
              placed,
              settled));
      placed = placed.after(change, epoch, record.offset());
    }
  }

  public Position positionOf(DecodedRecord record) {
    return record.position().inEpoch(epochOf(record));
  }

  private int epochOf(DecodedRecord record) {
    return checkpoint.wasSkipped(record.offset()) || isExcused(record)
        ? epochs.epochOfUnapplied(record)
        : epochs.epochOf(record);
  }

  /** Returns whether an operator has accepted the step back that a record shows. */
  public boolean enterAcceptedEpoch(DecodedRecord record) {
    PartitionEpochs entered =
        record.offset() >= checkpoint.resume() ? epochs.enteringAcceptedEpoch(record) : null;
    epochs = entered == null ? epochs : entered;
    return entered != null;
  }

  private PlacedChange.ReplayStatus replayStatusOf(DecodedRecord record) {
    if (record.offset() >= checkpoint.resume()) {
      return record.offset() >= checkpoint.next()
          ? PlacedChange.ReplayStatus.NEW
          : PlacedChange.ReplayStatus.REBUILD;
    }
    return isExcused(record) ? PlacedChange.ReplayStatus.EXCUSED : PlacedChange.ReplayStatus.REPLAY;
  }

  /** Whether the record was skipped or rejected when the checkpoint passed it. */
  public boolean isExcused(DecodedRecord record) {
    return record.offset() < checkpoint.next()
        && (checkpoint.wasSkipped(record.offset()) || rejected.contains(record.offset()));
  }

  /** Whether an operator has erased the record, or skipped it before the checkpoint came to it. */
  public boolean isToSkip(DecodedRecord record) {
    return record.offset() >= checkpoint.next()
        ? checkpoint.wasSkipped(record.offset())
        : Arrays.binarySearch(checkpoint.erased(), record.offset()) >= 0;
  }

  private boolean followsSkip(DecodedRecord record) {
    return record.offset() >= checkpoint.next() && checkpoint.wasSkipped(record.offset() - 1);
  }

  /** Moves over a record that was applied, or else rejected. */
  public void pass(DecodedRecord record, boolean applied) {
    if (applied && !rejected.isEmpty() && rejected.contains(record.offset())) {
      appliedSince.add(record.offset());
    }
    first = first < 0 ? record.offset() : first;
    next = record.offset() + 1;
    sourceTime = Math.max(sourceTime, record.time());
    highWater = followsSkip(record) ? highWater.afterGap() : highWater;
    boolean isAhead = next > checkpoint.resume();
    if (isAhead) {
      deletedKey = record.deletedKey();
      completeAt = Math.max(completeAt, record.sentAt());
    }
    if (record.changes().isEmpty()) {
      return;
    }
    Change change = record.changes().get(0);
    Position at = positionOf(record);
    highWater = isAhead ? highWater.after(change, at.epoch(), record.offset()) : highWater;
    if (change.isStreamed() && position.isBelow(at)) {
      position = at;
      transaction = record.membership() == null ? null : record.membership().transaction();
    }
  }

  /** Moves over offsets that hold nothing for the target. */
  public void passOver(long offset) {
    next = Math.max(next, offset);
  }

  /** The first offset that was passed, or -1. */
  public long first() {
    return first;
  }

  public long next() {
    return next;
  }

  public long sourceTime() {
    return sourceTime;
  }

  public Set<Long> appliedSince() {
    return appliedSince;
  }

  public boolean hasMoved() {
    return next > checkpoint.resume();
  }

  /** The checkpoint as it will be once the transaction commits. */
  public Checkpoint result() {
    return new Checkpoint(
        checkpoint.topicId(),
        checkpoint.origin(),
        checkpoint.owner(),
        Math.max(checkpoint.next(), next),
        Math.max(checkpoint.resume(), next),
        checkpoint.accepted(),
        checkpoint.skipped(),
        checkpoint.erased(),
        epochs,
        new Checkpoint.Reached(deletedKey, position, transaction, highWater, completeAt));
  }
}
