package dev.pawl.task;

import dev.pawl.apply.BatchMetrics;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.concurrent.atomic.LongAdder;
import java.util.function.LongSupplier;
import org.apache.kafka.common.MetricName;
import org.apache.kafka.common.metrics.Gauge;
import org.apache.kafka.common.metrics.JmxReporter;
import org.apache.kafka.common.metrics.KafkaMetricsContext;
import org.apache.kafka.common.metrics.MetricConfig;
import org.apache.kafka.common.metrics.Metrics;
import org.apache.kafka.common.metrics.PluginMetrics;
import org.apache.kafka.connect.sink.SinkTaskContext;
import org.jspecify.annotations.Nullable;

/** A task's metrics. docs/operations.md lists them. */
final class TaskMetrics implements AutoCloseable {
  private final LongAdder applied = new LongAdder();
  private final LongAdder stale = new LongAdder();
  private final LongAdder replayed = new LongAdder();
  private final LongAdder rejected = new LongAdder();
  private final LongAdder commits = new LongAdder();
  private final LongAdder commitNanos = new LongAdder();
  private final LongAdder waitedNanos = new LongAdder();
  private final SinkTaskContext context;
  private final Map<String, LongSupplier> unregistered = new HashMap<>();
  private volatile long lagMillis;
  private volatile long tablesInDoubt;
  private @Nullable Metrics own;

  TaskMetrics(SinkTaskContext context, String connector, int task, LongSupplier bufferedBytes) {
    Map<String, LongSupplier> gauges =
        Map.of(
            "changes-applied-total",
            applied::sum,
            "changes-stale-total",
            stale::sum,
            "changes-replayed-total",
            replayed::sum,
            "records-rejected-total",
            rejected::sum,
            "commits-total",
            commits::sum,
            "commit-time-ms-total",
            () -> commitNanos.sum() / 1_000_000,
            "database-wait-ms-total",
            () -> waitedNanos.sum() / 1_000_000,
            "source-lag-ms",
            () -> lagMillis,
            "tables-in-doubt",
            () -> tablesInDoubt,
            "buffered-bytes",
            bufferedBytes);
    this.context = context;
    unregistered.putAll(gauges);
    try {
      register();
    } catch (NoSuchMethodError | NoClassDefFoundError beforeKafka41) {
      Metrics metrics =
          new Metrics(
              new MetricConfig(),
              List.of(new JmxReporter()),
              org.apache.kafka.common.utils.Time.SYSTEM,
              new KafkaMetricsContext("kafka.connect"));
      Map<String, String> tags =
          new TreeMap<>(Map.of("connector", connector, "task", Integer.toString(task)));
      gauges.forEach(
          (name, value) ->
              metrics.addMetric(new MetricName(name, "plugins", name, tags), gauge(value)));
      unregistered.clear();
      own = metrics;
    }
  }

  /** Registers what is left. A predecessor that is slow to stop keeps the names until it has. */
  void register() {
    unregistered
        .entrySet()
        .removeIf(gauge -> InWorker.add(context, gauge.getKey(), gauge.getValue()));
  }

  /** The one class that names what older workers lack. */
  private static final class InWorker {
    static boolean add(SinkTaskContext context, String name, LongSupplier value) {
      PluginMetrics metrics = context.pluginMetrics();
      try {
        metrics.addMetric(metrics.metricName(name, name, new LinkedHashMap<>()), gauge(value));
        return true;
      } catch (IllegalArgumentException | IllegalStateException takenOrClosed) {
        return false;
      }
    }
  }

  private static Gauge<Long> gauge(LongSupplier value) {
    return (config, now) -> value.getAsLong();
  }

  void committed(BatchMetrics batch, long nanos, long nowMillis) {
    applied.add(batch.applied());
    stale.add(batch.stale());
    replayed.add(batch.replayed());
    rejected.add(batch.rejections().size());
    commits.increment();
    commitNanos.add(nanos);
    if (batch.applied() > 0 && batch.sourceTime() > 0) {
      lagMillis = nowMillis - batch.sourceTime() / 1000;
    }
  }

  void tablesInDoubt(int count) {
    tablesInDoubt = count;
  }

  void rejected(int records) {
    rejected.add(records);
  }

  void waited(long nanos) {
    waitedNanos.add(nanos);
  }

  @Override
  public void close() {
    if (own != null) {
      own.close();
    }
  }
}
