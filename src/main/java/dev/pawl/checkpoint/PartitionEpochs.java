package dev.pawl.checkpoint;

import static java.util.Objects.requireNonNull;

import dev.pawl.model.ChangeSource;
import dev.pawl.model.DecodedRecord;
import dev.pawl.source.Feed;
import dev.pawl.source.StepBack;
import java.util.List;
import java.util.stream.LongStream;
import org.jspecify.annotations.Nullable;

/**
 * Which epoch each record of one partition is in. An operator's accept starts an epoch for the
 * whole connector, and each partition enters it with its own first change from the new log.
 *
 * @param entered triples of first offset, first source time and epoch
 * @param starts what the operator's accepts began, oldest first
 */
public record PartitionEpochs(long[] entered, List<Start> starts) {
  /** With no step the log is unchanged, and only sources that are ordered by offset enter it. */
  public record Start(int epoch, @Nullable StepBack step) {
    boolean includes(ChangeSource source, DecodedRecord record) {
      return step != null
          && step.concerns(source.feed())
          && step.includes(record.position(), record.time());
    }
  }

  int epochOf(DecodedRecord record) {
    return epochAt(record.offset(), record.time());
  }

  /**
   * A skipped or rejected record may be from a new log that its partition entered only afterwards.
   */
  int epochOfUnapplied(DecodedRecord record) {
    ChangeSource source = record.source();
    return starts.stream()
        .filter(
            start ->
                source != null && start.epoch() > epochOf(record) && start.includes(source, record))
        .mapToInt(Start::epoch)
        .findFirst()
        .orElse(epochOf(record));
  }

  /** Whether an epoch has been started for a step's log, after the one that the step showed in. */
  public boolean hasStartAfter(StepBack step) {
    Feed feed = requireNonNull(step.feed());
    return starts.stream()
        .anyMatch(
            start ->
                start.epoch() > step.epoch()
                    && start.step() != null
                    && start.step().concerns(feed));
  }

  /** The highest epoch that the partition has entered. */
  public int latest() {
    return epochAt(Long.MAX_VALUE, Long.MAX_VALUE);
  }

  private int epochAt(long offset, long time) {
    long epoch = 0;
    for (int i = 0; i < entered.length; i += 3) {
      if (offset >= entered[i] && time >= entered[i + 1]) {
        epoch = Math.max(epoch, entered[i + 2]);
      }
    }
    return (int) epoch;
  }

  /** Enters the latest epoch that a record belongs to, if the partition is not yet in it. */
  PartitionEpochs enteringEpochOf(DecodedRecord record) {
    ChangeSource source = record.source();
    for (int i = starts.size() - 1;
        source != null && i >= 0 && starts.get(i).epoch() > epochOf(record);
        i--) {
      if (!source.traits().hasLogPositions() || starts.get(i).includes(source, record)) {
        return entering(starts.get(i), record);
      }
    }
    return this;
  }

  /**
   * For a record that has itself shown a step back. The operator may have accepted that step where
   * it showed later in time, on another partition. Returns null if not.
   */
  @Nullable PartitionEpochs enteringAcceptedEpoch(DecodedRecord record) {
    Feed feed = requireNonNull(record.source()).feed();
    return starts.stream()
        .filter(
            start ->
                start.epoch() > epochOf(record)
                    && start.step() != null
                    && start.step().concerns(feed))
        .findFirst()
        .map(start -> entering(start, record))
        .orElse(null);
  }

  private PartitionEpochs entering(Start start, DecodedRecord first) {
    return new PartitionEpochs(
        LongStream.concat(LongStream.of(entered), LongStream.of(first.offset(), 0, start.epoch()))
            .toArray(),
        starts);
  }
}
