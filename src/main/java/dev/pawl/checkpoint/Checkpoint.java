package dev.pawl.checkpoint;

import dev.pawl.model.DecodedRecord;
import dev.pawl.source.Position;
import org.jspecify.annotations.Nullable;

/**
 * How far the target has come in one partition.
 *
 * @param origin names the partition of this topic id in the versions that it wrote
 * @param owner the token of the task that may write; a later owner has a higher one
 * @param next the first offset that the target has never seen
 * @param resume the first offset that is still to apply: {@code next}, or lower during a rebuild
 * @param accepted whether an operator has accepted whatever Kafka now holds
 * @param skipped offsets that an operator moved over, as pairs of start and end. Some can still lie
 *     ahead.
 * @param erased the offsets of rejected records that `pawl erase` has removed, in order
 */
public record Checkpoint(
    String topicId,
    int origin,
    long owner,
    long next,
    long resume,
    boolean accepted,
    long[] skipped,
    long[] erased,
    PartitionEpochs epochs,
    Reached reached) {

  /**
   * What the records before the checkpoint have shown.
   *
   * @param deletedKey as in {@link DecodedRecord}, for the record before {@code resume}
   * @param position the highest streamed position
   * @param transaction the source transaction of that change, if it named one
   * @param completeAt a time, in milliseconds, before which no record beyond {@code next} was sent
   */
  public record Reached(
      long deletedKey,
      Position position,
      @Nullable String transaction,
      HighWaterMark highWater,
      long completeAt) {}

  public boolean wasSkipped(long offset) {
    for (int i = 0; i < skipped.length; i += 2) {
      if (skipped[i] <= offset && offset < skipped[i + 1]) {
        return true;
      }
    }
    return false;
  }

  /** The epochs once a record has come. A replayed record stays in the epoch that it first had. */
  PartitionEpochs epochsAfter(PartitionEpochs before, DecodedRecord record) {
    return record.offset() >= resume ? before.enteringEpochOf(record) : before;
  }

  public Position positionOf(DecodedRecord record) {
    return record.position().inEpoch(epochsAfter(epochs, record).epochOf(record));
  }
}
