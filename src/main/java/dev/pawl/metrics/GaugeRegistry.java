package dev.pawl.metrics;

import dev.pawl.model.TableName;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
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

/**
 * Shows gauges through the worker, or through JMX directly where the worker is older than Kafka
 * 4.1. Not thread-safe.
 */
final class GaugeRegistry implements AutoCloseable {
  /** A gauge of the task, or of one of its tables. */
  record Name(String metric, @Nullable TableName table) {
    private LinkedHashMap<String, String> addTag(LinkedHashMap<String, String> tags) {
      Optional.ofNullable(table).ifPresent(name -> tags.put("table", name.toString()));
      return tags;
    }
  }

  private interface Host {
    void add(Name name, Gauge<Long> gauge);

    void remove(Name name);
  }

  private final Map<Name, LongSupplier> unregistered = new HashMap<>();
  private final Host host;
  private @Nullable Metrics own;

  GaugeRegistry(SinkTaskContext context, String connector, int task) {
    Host found;
    try {
      found = new InWorker(context.pluginMetrics());
    } catch (NoSuchMethodError | NoClassDefFoundError beforeKafka41) {
      own =
          new Metrics(
              new MetricConfig(),
              List.of(new JmxReporter()),
              org.apache.kafka.common.utils.Time.SYSTEM,
              new KafkaMetricsContext("kafka.connect"));
      found = new Standalone(own, connector, task);
    }
    host = found;
  }

  /** The one class that names what older workers lack. */
  private static final class InWorker implements Host {
    private final PluginMetrics metrics;

    InWorker(PluginMetrics metrics) {
      this.metrics = metrics;
    }

    @Override
    public void add(Name name, Gauge<Long> gauge) {
      metrics.addMetric(nameOf(name), gauge);
    }

    @Override
    public void remove(Name name) {
      metrics.removeMetric(nameOf(name));
    }

    private MetricName nameOf(Name name) {
      return metrics.metricName(name.metric(), name.metric(), name.addTag(new LinkedHashMap<>()));
    }
  }

  private record Standalone(Metrics metrics, String connector, int task) implements Host {
    @Override
    public void add(Name name, Gauge<Long> gauge) {
      metrics.addMetric(nameOf(name), gauge);
    }

    @Override
    public void remove(Name name) {
      metrics.removeMetric(nameOf(name));
    }

    private MetricName nameOf(Name name) {
      LinkedHashMap<String, String> tags = new LinkedHashMap<>();
      tags.put("connector", connector);
      tags.put("task", Integer.toString(task));
      return new MetricName(name.metric(), "plugins", name.metric(), name.addTag(tags));
    }
  }

  /** It shows with the next {@link #register}. */
  void add(Name name, LongSupplier value) {
    unregistered.put(name, value);
  }

  void remove(Name name) {
    if (unregistered.remove(name) == null) {
      succeeds(() -> host.remove(name));
    }
  }

  /** Registers what is left. A predecessor that is slow to stop keeps the names until it has. */
  void register() {
    unregistered
        .entrySet()
        .removeIf(
            gauge -> {
              LongSupplier value = gauge.getValue();
              return succeeds(() -> host.add(gauge.getKey(), (config, now) -> value.getAsLong()));
            });
  }

  private static boolean succeeds(Runnable call) {
    try {
      call.run();
      return true;
    } catch (IllegalArgumentException | IllegalStateException takenOrClosed) {
      return false;
    }
  }

  @Override
  public void close() {
    if (own != null) {
      own.close();
    }
  }
}
