package dev.pawl.core;

import java.util.stream.LongStream;
import org.jspecify.annotations.Nullable;

/**
 * How far the target has come in one partition.
 *
 * @param origin names the partition of this topic id in the versions that it wrote
 * @param owner the token of the task that may write; a later owner has a higher one
 * @param next the first offset that the target has never seen
 * @param resume the first offset that is still to apply: {@code next}, or lower during a rebuild
 * @param deletedKey as in {@link Entry}, for the record before {@code resume}
 * @param skipped offsets that an operator moved over, as pairs of start and end
 * @param epochs triples of first offset, first source time and epoch
 * @param reached the highest streamed position so far
 * @param transaction the source transaction of that change, if it named one
 * @param accepted whether an operator has accepted whatever Kafka now holds
 */
public record Checkpoint(
    String topicId,
    long origin,
    long owner,
    long next,
    long resume,
    long deletedKey,
    long[] skipped,
    long[] epochs,
    Position reached,
    @Nullable String transaction,
    boolean accepted) {

  public boolean wasSkipped(long offset) {
    for (int i = 0; i < skipped.length; i += 2) {
      if (skipped[i] <= offset && offset < skipped[i + 1]) {
        return true;
      }
    }
    return false;
  }

  /**
   * The offset keeps replayed records in the epoch they first had. The time keeps the old feed's
   * last records, which a slow partition may not have reached yet, out of the new epoch.
   */
  public int epochOf(long offset, long time) {
    long epoch = 0;
    for (int i = 0; i < epochs.length; i += 3) {
      if (offset >= epochs[i] && time >= epochs[i + 1]) {
        epoch = Math.max(epoch, epochs[i + 2]);
      }
    }
    return (int) epoch;
  }

  /** The epoch that a record would be in if only its offset counted. */
  public int latestEpochAt(long offset) {
    return epochOf(offset, Long.MAX_VALUE);
  }

  public Checkpoint withEpoch(long fromOffset, long fromTime, int epoch) {
    long[] more =
        LongStream.concat(LongStream.of(epochs), LongStream.of(fromOffset, fromTime, epoch))
            .toArray();
    return new Checkpoint(
        topicId,
        origin,
        owner,
        next,
        resume,
        deletedKey,
        skipped,
        more,
        reached,
        transaction,
        accepted);
  }

  public Position positionOf(Entry entry) {
    return entry.position().inEpoch(epochOf(entry.offset(), entry.time()));
  }
}
