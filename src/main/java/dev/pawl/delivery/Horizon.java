package dev.pawl.delivery;

import dev.pawl.core.Checkpoint;
import dev.pawl.core.Extent;
import dev.pawl.core.Partition;
import java.util.HashSet;
import java.util.Map;
import java.util.Set;

/** The end offsets of all the connector's partitions at one moment, whichever task reads them. */
record Horizon(long readAt, Map<Partition, Extent> extents) {
  static Horizon read(Log log, Settings settings) {
    long now = System.currentTimeMillis();
    return new Horizon(now, log.extents(log.partitions(settings.subscribes())));
  }

  /** The partitions whose checkpoints have not come this far. */
  Set<Partition> behind(Map<Partition, Checkpoint> checkpoints) {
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
