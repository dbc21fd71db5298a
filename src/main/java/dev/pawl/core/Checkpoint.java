package dev.pawl.core;

import static java.util.Objects.requireNonNull;

import java.util.List;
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
 * @param epochStarts what the operator's accepts began, oldest first
 * @param completeAt a time, in milliseconds, before which no record beyond {@code next} was sent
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
    boolean accepted,
    HighWater highWater,
    List<EpochStart> epochStarts,
    long completeAt) {

  /**
   * An epoch that a partition enters with its first change from the new log. With no step the log
   * is unchanged, and only sources that are ordered by offset enter it.
   */
  public record EpochStart(int epoch, @Nullable StepBack step) {}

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

  /** The checkpoint that has entered whichever epoch an entry begins on this partition. */
  public Checkpoint enteringEpochOf(Entry entry) {
    Source source = entry.source();
    for (int i = epochStarts.size() - 1; source != null && i >= 0; i--) {
      EpochStart start = epochStarts.get(i);
      StepBack step = start.step();
      if (!isStillToEnter(start, entry)) {
        break;
      }
      if (source.kind() == Source.Kind.OTHER
          || (step != null
              && step.concerns(source.feed())
              && step.includes(entry.position(), entry.time()))) {
        return withEpoch(entry.offset(), start.epoch());
      }
    }
    return this;
  }

  /**
   * As {@link #enteringEpochOf}, for an entry that has itself shown a step. The operator may have
   * accepted that step where it showed later. Returns null if not.
   */
  public @Nullable Checkpoint enteringAcceptedEpoch(Entry entry) {
    return epochStarts.stream()
        .filter(start -> isStillToEnter(start, entry))
        .filter(
            start ->
                start.step() != null
                    && start.step().concerns(requireNonNull(entry.source()).feed()))
        .findFirst()
        .map(start -> withEpoch(entry.offset(), start.epoch()))
        .orElse(null);
  }

  private boolean isStillToEnter(EpochStart start, Entry entry) {
    return entry.offset() >= resume && start.epoch() > epochOf(entry.offset(), entry.time());
  }

  private Checkpoint withEpoch(long fromOffset, int epoch) {
    long[] more =
        LongStream.concat(LongStream.of(epochs), LongStream.of(fromOffset, 0, epoch)).toArray();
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
        accepted,
        highWater,
        epochStarts,
        completeAt);
  }

  public Position positionOf(Entry entry) {
    return entry.position().inEpoch(enteringEpochOf(entry).epochOf(entry.offset(), entry.time()));
  }
}
