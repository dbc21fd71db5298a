package dev.pawl.task;

import dev.pawl.buffer.TaskBuffer;
import dev.pawl.kafka.EndOffsets;
import dev.pawl.kafka.KafkaMetadata;
import dev.pawl.metrics.TaskMetrics;
import dev.pawl.model.Clock;
import dev.pawl.model.Partition;
import dev.pawl.target.TargetConnection;
import java.util.Set;

/**
 * What the parts of a writer share, for as long as the task runs.
 *
 * @param partitionsWithHoles those whose records have jumped over offsets
 */
record WriterContext(
    TaskSettings settings,
    TaskBuffer buffer,
    KafkaMetadata kafka,
    Clock clock,
    WaitReporter waits,
    TaskMetrics metrics,
    Set<Partition> partitionsWithHoles) {
  /**
   * The partitions that are held until someone fixes a fault, which nothing else should wait for.
   */
  Set<Partition> pausedPartitions(TargetConnection target) {
    return settings.writing().pauses() ? target.notices().pauses().partitions() : Set.of();
  }

  EndOffsets readEndOffsets() {
    return EndOffsets.read(kafka, settings.subscribes(), clock);
  }
}
