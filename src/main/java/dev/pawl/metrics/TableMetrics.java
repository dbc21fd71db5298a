package dev.pawl.metrics;

import dev.pawl.buffer.PartitionBuffer;
import dev.pawl.model.Clock;
import dev.pawl.target.NoticeStore;
import java.util.List;
import java.util.Map;
import java.util.concurrent.atomic.LongAdder;
import java.util.function.LongSupplier;

/** What one task shows of one table. */
final class TableMetrics {
  /** A table's state is the last of these that applies. */
  private static final long RUNNING = 0;

  private static final long WAITING = 1;
  private static final long IN_DOUBT = 2;
  private static final long PAUSED = 3;

  final LongAdder applied = new LongAdder();
  private volatile List<PartitionBuffer> partitions = List.of();
  private volatile long storedState = RUNNING;

  /** Takes the task's partitions that feed the table. */
  void update(NoticeStore.TableHealth health, List<PartitionBuffer> feeding) {
    partitions = feeding;
    storedState =
        health.paused()
            ? PAUSED
            : health.inDoubt() ? IN_DOUBT : health.hasPendingRows() ? WAITING : RUNNING;
  }

  Map<String, LongSupplier> gauges(Clock clock) {
    return Map.of(
        "table-changes-applied-total", applied::sum,
        "table-lag-ms", () -> PartitionBuffer.lagOf(partitions, clock.millis()),
        "table-state",
            () ->
                Math.max(
                    storedState,
                    partitions.stream().anyMatch(partition -> partition.hold() != null)
                        ? WAITING
                        : RUNNING));
  }
}
