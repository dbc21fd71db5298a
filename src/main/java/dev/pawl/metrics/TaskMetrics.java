package dev.pawl.metrics;

import static java.util.Objects.requireNonNull;

import dev.pawl.apply.BatchMetrics;
import dev.pawl.buffer.PartitionBuffer;
import dev.pawl.buffer.TaskBuffer;
import dev.pawl.model.Clock;
import dev.pawl.model.TableName;
import dev.pawl.target.NoticeStore;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.atomic.LongAdder;
import java.util.function.LongSupplier;
import java.util.stream.Collectors;
import org.apache.kafka.connect.sink.SinkTaskContext;

/** A task's metrics. Any thread may call it. */
public final class TaskMetrics implements AutoCloseable {
  private final LongAdder applied = new LongAdder();
  private final LongAdder stale = new LongAdder();
  private final LongAdder replayed = new LongAdder();
  private final LongAdder rejected = new LongAdder();
  private final LongAdder commits = new LongAdder();
  private final LongAdder commitNanos = new LongAdder();
  private final LongAdder waitedNanos = new LongAdder();
  private final Map<TableName, TableMetrics> tables = new HashMap<>();
  private final GaugeRegistry registry;
  private final TaskBuffer buffer;
  private final Clock clock;
  private volatile long tablesInDoubt;
  private volatile long tablesPaused;

  public TaskMetrics(
      SinkTaskContext context, String connector, int task, TaskBuffer buffer, Clock clock) {
    this.buffer = buffer;
    this.clock = clock;
    registry = new GaugeRegistry(context, connector, task);
    add("changes-applied-total", applied::sum);
    add("changes-stale-total", stale::sum);
    add("changes-replayed-total", replayed::sum);
    add("records-rejected-total", rejected::sum);
    add("commits-total", commits::sum);
    add("commit-time-ms-total", () -> commitNanos.sum() / 1_000_000);
    add("database-wait-ms-total", () -> waitedNanos.sum() / 1_000_000);
    add("source-lag-ms", () -> PartitionBuffer.lagOf(buffer.all(), clock.millis()));
    add("tables-in-doubt", () -> tablesInDoubt);
    add("tables-paused", () -> tablesPaused);
    add("buffered-bytes", buffer::bytes);
    registry.register();
  }

  private void add(String metric, LongSupplier value) {
    registry.add(new GaugeRegistry.Name(metric, null), value);
  }

  /** Shows the gauges that are new. */
  public synchronized void register() {
    registry.register();
  }

  public synchronized void committed(BatchMetrics batch, long nanos) {
    applied.add(batch.applied());
    stale.add(batch.stale());
    replayed.add(batch.replayed());
    rejected.add(batch.rejections().size());
    commits.increment();
    commitNanos.add(nanos);
    batch.appliedByTable().forEach((table, changes) -> of(table).applied.add(changes));
  }

  /** Takes all the connector's tables, and shows those that this task has a partition of. */
  public synchronized void update(List<NoticeStore.TableHealth> all) {
    tablesInDoubt = all.stream().filter(NoticeStore.TableHealth::inDoubt).count();
    tablesPaused = all.stream().filter(NoticeStore.TableHealth::paused).count();
    Map<String, List<PartitionBuffer>> byTopic =
        buffer.all().stream()
            .collect(Collectors.groupingBy(partition -> partition.partition().topic()));
    Set<TableName> gone = new HashSet<>(tables.keySet());
    for (NoticeStore.TableHealth health : all) {
      List<PartitionBuffer> feeding =
          health.topics().stream()
              .flatMap(topic -> byTopic.getOrDefault(topic, List.of()).stream())
              .toList();
      if (!feeding.isEmpty()) {
        gone.remove(health.table());
        of(health.table()).update(health, feeding);
      }
    }
    gone.forEach(
        table ->
            requireNonNull(tables.remove(table))
                .gauges(clock)
                .keySet()
                .forEach(metric -> registry.remove(new GaugeRegistry.Name(metric, table))));
  }

  private TableMetrics of(TableName table) {
    return tables.computeIfAbsent(
        table,
        absent -> {
          TableMetrics metrics = new TableMetrics();
          metrics
              .gauges(clock)
              .forEach(
                  (metric, value) -> registry.add(new GaugeRegistry.Name(metric, table), value));
          return metrics;
        });
  }

  public void rejected(int records) {
    rejected.add(records);
  }

  public void waited(long nanos) {
    waitedNanos.add(nanos);
  }

  @Override
  public synchronized void close() {
    registry.close();
  }
}
