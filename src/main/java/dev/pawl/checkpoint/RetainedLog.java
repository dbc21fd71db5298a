package dev.pawl.checkpoint;

import dev.pawl.model.Partition;
import java.util.Collection;
import java.util.Map;

/** What the target's side needs to know of Kafka. */
public interface RetainedLog {
  /** What Kafka holds of every partition of those of these topics that exist. */
  Map<Partition, LogRange> extentsOf(Collection<String> topics);

  /** When the first record that a partition still has was sent, in milliseconds; or else now. */
  long startTime(Partition partition);
}
