package dev.pawl.kafka;

import dev.pawl.checkpoint.Checkpoint;
import dev.pawl.checkpoint.LogRange;
import dev.pawl.model.Clock;
import dev.pawl.model.Partition;
import java.util.HashSet;
import java.util.Map;
import java.util.Set;
import java.util.function.Predicate;

/** The end offsets of all the connector's partitions at one moment, whichever task reads them. */
public record EndOffsets(long readAt, Map<Partition, LogRange> extents) {
  public static EndOffsets read(KafkaMetadata kafka, Predicate<String> subscribes, Clock clock) {
    long now = clock.millis();
    return new EndOffsets(now, kafka.extents(kafka.partitions(subscribes)));
  }

  /** The partitions whose checkpoints have not come this far. */
  public Set<Partition> behind(Map<Partition, Checkpoint> checkpoints) {
    Set<Partition> behind = new HashSet<>();
    extents.forEach(
        (partition, extent) -> {
          Checkpoint checkpoint = checkpoints.get(partition);
          if (extent.end()
              > Math.max(extent.start(), checkpoint == null ? 0 : checkpoint.resume())) {
            behind.add(partition);
          }
        });
    return behind;
  }
}
