package dev.pawl.simulation;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.pawl.PawlConfig;
import dev.pawl.PawlJsonConverter;
import dev.pawl.kafka.KafkaMetadata;
import dev.pawl.model.Clock;
import dev.pawl.model.Partition;
import dev.pawl.target.Target;
import dev.pawl.task.SinkPipeline;
import dev.pawl.task.TaskEnvironment;
import java.util.ArrayList;
import java.util.Collection;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.TreeMap;
import java.util.function.ToIntFunction;
import java.util.function.UnaryOperator;
import java.util.stream.Stream;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.consumer.OffsetAndMetadata;
import org.apache.kafka.common.Metric;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.metrics.Metrics;
import org.apache.kafka.common.metrics.PluginMetrics;
import org.apache.kafka.connect.data.SchemaAndValue;
import org.apache.kafka.connect.sink.SinkRecord;
import org.apache.kafka.connect.sink.SinkTaskContext;

/**
 * Runs one real task as a Connect worker does: it commits offsets, applies seeks, polls what is not
 * paused, converts and puts. The caller decides when, and when the task's writer takes a step.
 */
final class SimulatedWorker implements SinkTaskContext, AutoCloseable {
  private final SimulatedKafka kafka;
  private final Map<String, String> settings;
  private final PawlJsonConverter converter = new PawlJsonConverter();
  private final Map<Partition, Long> positions = new TreeMap<>();
  private final Map<Partition, Long> seeks = new HashMap<>();
  private final Set<Partition> paused = new HashSet<>();
  private final Metrics metrics = new Metrics();
  private final SinkPipeline task;

  /** Kafka takes no offsets from a member that it has put out of the group. */
  private boolean expelled;

  SimulatedWorker(
      Map<String, String> settings,
      SimulatedKafka kafka,
      Clock clock,
      UnaryOperator<Target> wrapTarget) {
    this.settings = settings;
    this.kafka = kafka;
    converter.configure(Map.of(), false);
    PawlConfig config = new PawlConfig(settings);
    task =
        new SinkPipeline(
            config.settings(),
            new TaskEnvironment(wrapTarget.apply(config.target()), () -> kafka, clock),
            this);
  }

  /** Takes these partitions and gives up any others, as in a cooperative rebalance. */
  void assign(Collection<Partition> partitions) {
    List<Partition> revoked =
        positions.keySet().stream().filter(partition -> !partitions.contains(partition)).toList();
    task.forget(names(revoked));
    revoked.forEach(
        partition -> {
          positions.remove(partition);
          seeks.remove(partition);
          paused.remove(partition);
        });
    List<Partition> added =
        partitions.stream().filter(partition -> !positions.containsKey(partition)).toList();
    added.forEach(
        partition -> positions.put(partition, kafka.committed.getOrDefault(partition, 0L)));
    task.open(names(added));
  }

  void expel() {
    expelled = true;
  }

  Set<Partition> partitions() {
    return positions.keySet();
  }

  boolean isPaused(Partition partition) {
    return paused.contains(partition);
  }

  /**
   * One turn of Connect's loop, which throws what the task has failed with. Returns whether
   * anything moved.
   */
  boolean poll(ToIntFunction<Partition> howMany) {
    Map<Partition, Long> before = new HashMap<>(positions);
    Set<Partition> pausedBefore = new HashSet<>(paused);
    commitOffsets();
    positions.putAll(seeks);
    seeks.clear();
    List<SinkRecord> records = new ArrayList<>();
    positions.replaceAll(
        (partition, from) -> {
          long to =
              paused.contains(partition)
                  ? from
                  : Math.min(kafka.end(partition), from + howMany.applyAsInt(partition));
          kafka.read(partition, from, to, record -> records.add(convert(record)));
          return to;
        });
    task.put(records);
    return !records.isEmpty()
        || !seeks.isEmpty()
        || !positions.equals(before)
        || !paused.equals(pausedBefore);
  }

  void commitOffsets() {
    Map<TopicPartition, OffsetAndMetadata> consumed = new HashMap<>();
    positions.forEach(
        (partition, offset) ->
            consumed.put(KafkaMetadata.nameOf(partition), new OffsetAndMetadata(offset)));
    task.durableOffsets(consumed)
        .forEach(
            (name, offset) -> {
              if (!expelled) {
                kafka.committed.put(partition(name), offset.offset());
              }
            });
  }

  /** Lets the writer take one step, and returns whether it has more to do at once. */
  boolean write() {
    return task.writer().isRunning() && task.writer().step() == 0;
  }

  private SinkRecord convert(ConsumerRecord<byte[], byte[]> sent) {
    SchemaAndValue key = convert("key", sent.key());
    SchemaAndValue value = convert(sent.topic(), sent.value());
    SinkRecord record =
        new SinkRecord(
            sent.topic(),
            sent.partition(),
            key.schema(),
            key.value(),
            value.schema(),
            value.value(),
            sent.offset(),
            sent.timestamp(),
            sent.timestampType());
    sent.headers()
        .forEach(
            header -> record.headers().addString(header.key(), new String(header.value(), UTF_8)));
    return record;
  }

  private SchemaAndValue convert(String topic, byte[] bytes) {
    return Objects.requireNonNullElseGet(
        kafka.otherwiseConverted.get(bytes), () -> converter.toConnectData(topic, bytes));
  }

  long metric(String name) {
    return metric(name, Map.of());
  }

  Long metric(String name, Map<String, String> tags) {
    Metric metric = metrics.metric(metrics.metricName(name, "plugins", tags));
    return metric == null ? null : (Long) metric.metricValue();
  }

  void lookForLag() {
    task.writer().lookForLag();
  }

  private static List<TopicPartition> names(List<Partition> partitions) {
    return partitions.stream().map(KafkaMetadata::nameOf).toList();
  }

  private static Partition partition(TopicPartition name) {
    return new Partition(name.topic(), name.partition());
  }

  @Override
  public Map<String, String> configs() {
    return settings;
  }

  @Override
  public void offset(Map<TopicPartition, Long> offsets) {
    offsets.forEach(this::offset);
  }

  @Override
  public void offset(TopicPartition name, long offset) {
    seeks.put(partition(name), offset);
  }

  @Override
  public void timeout(long millis) {}

  @Override
  public Set<TopicPartition> assignment() {
    return Set.copyOf(names(List.copyOf(positions.keySet())));
  }

  @Override
  public void pause(TopicPartition... names) {
    Stream.of(names).forEach(name -> paused.add(partition(name)));
  }

  @Override
  public void resume(TopicPartition... names) {
    Stream.of(names).forEach(name -> paused.remove(partition(name)));
  }

  /** Every turn commits. */
  @Override
  public void requestCommit() {}

  @Override
  public PluginMetrics pluginMetrics() {
    return new org.apache.kafka.common.metrics.internals.PluginMetricsImpl(metrics, Map.of());
  }

  @Override
  public void close() {
    task.close();
    task.writer().close();
    metrics.close();
  }
}
