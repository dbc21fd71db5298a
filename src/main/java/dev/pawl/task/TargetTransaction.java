package dev.pawl.task;

import static java.util.Objects.requireNonNull;

import dev.pawl.apply.BatchApplier;
import dev.pawl.apply.BatchMetrics;
import dev.pawl.buffer.PartitionBuffer;
import dev.pawl.checkpoint.Checkpoint;
import dev.pawl.metrics.TaskMetrics;
import dev.pawl.model.Clock;
import dev.pawl.model.DecodedRecord;
import dev.pawl.model.Partition;
import dev.pawl.model.StopException;
import dev.pawl.plan.Decision;
import dev.pawl.target.TargetConnection;
import java.util.Collection;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Predicate;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/**
 * One transaction of the target: the records that some partitions handed over, and those
 * partitions' checkpoints.
 */
final class TargetTransaction {
  private final TargetConnection target;
  private final Clock clock;
  private final Map<Partition, PartitionBuffer> members = new HashMap<>();
  private final BatchApplier applier;
  private final GapDetector gaps;
  private final Supplier<Map<String, String>> topicIds;
  private final long began;

  /** The last record that was applied, and the offset that should come next. */
  private final Map<Partition, DecodedRecord> last = new HashMap<>();

  private final Map<Partition, Long> next = new HashMap<>();
  private Map<Partition, Decision.Hold> holds = Map.of();

  /** Starts on partitions whose checkpoints are locked and verified. */
  TargetTransaction(
      TargetConnection target,
      WriterContext context,
      Collection<PartitionBuffer> from,
      Map<Partition, Checkpoint> checkpoints,
      int maxRun) {
    this.target = target;
    clock = context.clock();
    began = clock.nanos();
    applier = new BatchApplier(target, context.settings().writing(), checkpoints, maxRun);
    gaps = new GapDetector(context, checkpoints);
    for (PartitionBuffer partitionBuffer : from) {
      members.put(partitionBuffer.partition(), partitionBuffer);
      next.put(partitionBuffer.partition(), partitionBuffer.committed());
    }
    topicIds = context.kafka().recentTopicIds(members.keySet());
  }

  /** See {@link BatchApplier#apply}. The records are those that the partitions have handed over. */
  void apply(List<DecodedRecord> records, Predicate<DecodedRecord> waitedFor, boolean complete) {
    Map<Partition, DecodedRecord> previous = new HashMap<>(last);
    for (DecodedRecord record : records) {
      noteNext(record.partition(), previous.put(record.partition(), record), record.offset());
    }
    // A changed log explains whatever its records would do, so it is looked for first.
    gaps.requireHarmless();
    try {
      holds = applier.apply(records, waitedFor, complete);
    } catch (StopException stop) {
      requireLogUnchanged();
      throw stop;
    }
    Map<Partition, Integer> applied = new HashMap<>();
    for (DecodedRecord record : records) {
      if (!isHeld(record)) {
        applied.merge(record.partition(), 1, Integer::sum);
        last.put(record.partition(), record);
      }
    }
    last.forEach((partition, record) -> next.put(partition, record.offset() + 1));
    members.forEach(
        (partition, partitionBuffer) ->
            partitionBuffer.release(applied.getOrDefault(partition, 0)));
  }

  /** Applies records that need nothing from outside themselves, so that none is left waiting. */
  void applyAll(List<DecodedRecord> records) {
    apply(records, record -> false, false);
    while (!holds.isEmpty()) {
      for (Decision.Hold hold : holds.values()) {
        if (hold.isOpenEnded()) {
          throw new StopException(hold.reason());
        }
      }
      List<DecodedRecord> rest = records.stream().filter(this::isHeld).toList();
      apply(rest, rest.get(0)::isSameAs, false);
    }
  }

  private boolean isHeld(DecodedRecord record) {
    Decision.Hold hold = holds.isEmpty() ? null : holds.get(record.partition());
    return hold != null && hold.holdsBack(record);
  }

  /** Moves the empty partitions over the offsets that a transform dropped. */
  void passOverDropped() {
    members.forEach(
        (partition, partitionBuffer) ->
            partitionBuffer
                .droppedAfter(requireNonNull(next.get(partition)))
                .ifPresent(
                    offset -> {
                      noteNext(partition, last.get(partition), offset);
                      next.put(partition, offset);
                      applier.passOver(partition, offset);
                    }));
  }

  private void noteNext(Partition partition, @Nullable DecodedRecord previous, long offset) {
    gaps.note(
        requireNonNull(members.get(partition)),
        previous == null ? requireNonNull(next.get(partition)) : previous.offset() + 1,
        offset,
        previous == null ? 0 : previous.sentAt());
  }

  private void requireLogUnchanged() {
    gaps.noteTopicIds(topicIds.get());
    gaps.requireHarmless();
  }

  /** Commits. What it returns tells the partitions, which lets Connect commit their offsets. */
  Runnable commit(TaskMetrics metrics) {
    requireLogUnchanged();
    Map<Partition, Checkpoint> after = applier.finish();
    target.commit();
    metrics.committed(applier.metrics(), clock.nanos() - began);
    return () ->
        members.forEach(
            (partition, partitionBuffer) ->
                partitionBuffer.commit(
                    requireNonNull(after.get(partition)),
                    requireNonNull(next.get(partition)),
                    last.get(partition),
                    holds.get(partition)));
  }

  /** Whether it has rejected a record, and left a partition waiting for the others. */
  boolean hasStalledAgain() {
    return !metrics().rejections().isEmpty()
        && holds.values().stream().anyMatch(hold -> !hold.isOpenEnded());
  }

  BatchMetrics metrics() {
    return applier.metrics();
  }

  /** After a rollback, has the partitions read again whatever they had let go of. */
  void abandon() {
    last.keySet().forEach(partition -> requireNonNull(members.get(partition)).rewind());
  }
}
