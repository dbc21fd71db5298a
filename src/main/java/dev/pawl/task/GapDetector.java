package dev.pawl.task;

import static java.util.Objects.requireNonNull;

import dev.pawl.buffer.PartitionBuffer;
import dev.pawl.checkpoint.Checkpoint;
import dev.pawl.checkpoint.LogRange;
import dev.pawl.kafka.KafkaMetadata;
import dev.pawl.model.Clock;
import dev.pawl.model.Partition;
import dev.pawl.model.StopException;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.stream.LongStream;

/**
 * The offsets that a transaction's records jumped over. Most are transaction markers, filtered
 * records or harmless compaction. Retention shows in where the log now starts, and compaction does
 * harm once it has had time to remove a delete as well.
 */
final class GapDetector {
  /** Offsets that were all sent after {@code sentAfter}, in milliseconds. */
  private record Hole(long from, long to, long sentAfter) {}

  private final KafkaMetadata kafka;
  private final Clock clock;
  private final Set<Partition> withHoles;
  private final Map<Partition, Checkpoint> checkpoints;

  /** For each partition that may have lost records, the first offset that did not come. */
  private final Map<Partition, Long> firstMissing = new HashMap<>();

  private final Map<Partition, List<Hole>> maybeCompacted = new HashMap<>();

  GapDetector(WriterContext context, Map<Partition, Checkpoint> checkpoints) {
    clock = context.clock();
    kafka = context.kafka();
    withHoles = context.partitionsWithHoles();
    this.checkpoints = checkpoints;
  }

  /**
   * Notes the offset that came on a partition, after a record that was sent at {@code sentAfter}.
   */
  void note(PartitionBuffer partitionBuffer, long expected, long actual, long sentAfter) {
    if (actual == expected) {
      return;
    }
    if (actual > expected) {
      withHoles.add(partitionBuffer.partition());
    }
    Checkpoint checkpoint = requireNonNull(checkpoints.get(partitionBuffer.partition()));
    if (actual < expected || actual > checkpoint.resume()) {
      firstMissing.putIfAbsent(
          partitionBuffer.partition(), Math.max(expected, checkpoint.resume()));
    }
    long from = Math.max(expected, checkpoint.next());
    if (actual > from && !partitionBuffer.forgivesHoleBefore(actual)) {
      maybeCompacted
          .computeIfAbsent(partitionBuffer.partition(), absent -> new ArrayList<>())
          .add(new Hole(from, actual, Math.max(sentAfter, checkpoint.reached().completeAt())));
    }
  }

  /** Notes the partitions whose topics are no longer the ones that their checkpoints belong to. */
  void noteTopicIds(Map<String, String> ids) {
    checkpoints.forEach(
        (partition, checkpoint) -> {
          if (!checkpoint.topicId().equals(ids.get(partition.topic()))) {
            firstMissing.putIfAbsent(partition, checkpoint.resume());
          }
        });
  }

  /** Stops if what has been noted is a loss. */
  void requireHarmless() {
    if (firstMissing.isEmpty()) {
      return;
    }
    kafka
        .extents(firstMissing.keySet())
        .forEach(
            (partition, extent) ->
                extent
                    .stopForGap(
                        partition,
                        requireNonNull(checkpoints.get(partition)),
                        requireNonNull(firstMissing.get(partition)))
                    .ifPresent(StopException::raise));
    maybeCompacted.forEach(
        (partition, holes) ->
            kafka
                .deleteRetention(partition.topic())
                .ifPresent(retention -> requireNoDeleteExpired(partition, holes, retention)));
    firstMissing.clear();
    maybeCompacted.clear();
  }

  private void requireNoDeleteExpired(Partition partition, List<Hole> holes, long retention) {
    long now = clock.millis();
    List<Hole> old = holes.stream().filter(hole -> now - hole.sentAfter() > retention).toList();
    if (old.isEmpty()) {
      return;
    }
    // The records that a transform dropped are still there.
    Set<Long> present = new HashSet<>();
    kafka.read(
        partition,
        old.get(0).from(),
        old.get(old.size() - 1).to(),
        record -> present.add(record.offset()));
    for (Hole hole : old) {
      if (!LongStream.range(hole.from(), hole.to()).allMatch(present::contains)) {
        throw new StopException(
            LogRange.gap(
                    "compaction removed records among offsets %s to %s, and they went unread for longer than delete.retention.ms, so a delete may be gone too"
                        .formatted(hole.from(), hole.to() - 1))
                .at(partition, hole.from()));
      }
    }
  }
}
