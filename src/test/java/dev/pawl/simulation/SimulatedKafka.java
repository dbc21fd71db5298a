package dev.pawl.simulation;

import com.fasterxml.jackson.databind.JsonNode;
import dev.pawl.PawlConfig;
import dev.pawl.checkpoint.LogRange;
import dev.pawl.debezium.RecordDecoder;
import dev.pawl.kafka.KafkaMetadata;
import dev.pawl.kafka.SkippedRecordReader;
import dev.pawl.model.Clock;
import dev.pawl.model.Partition;
import dev.pawl.postgres.SkipRecorder;
import dev.pawl.postgres.jdbc.Db;
import dev.pawl.stack.Unchecked;
import dev.pawl.stack.Worker;
import dev.pawl.task.TaskSettings;
import java.util.ArrayList;
import java.util.Collection;
import java.util.HashMap;
import java.util.IdentityHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.OptionalLong;
import java.util.Set;
import java.util.TreeMap;
import java.util.function.Predicate;
import java.util.function.Supplier;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.record.TimestampType;
import org.apache.kafka.connect.data.SchemaAndValue;

/**
 * A cluster in memory that never loses a record, with one consumer group. A topic's id is its name.
 */
final class SimulatedKafka implements KafkaMetadata {
  private final Clock clock;
  private final Map<Partition, List<ConsumerRecord<byte[], byte[]>>> logs = new TreeMap<>();

  /** The group's committed offsets. */
  final Map<Partition, Long> committed = new HashMap<>();

  /** What some other converter than Pawl's would make of these very bytes. */
  final IdentityHashMap<byte[], SchemaAndValue> otherwiseConverted = new IdentityHashMap<>();

  SimulatedKafka(Clock clock) {
    this.clock = clock;
  }

  void ensurePartitions(String topic, int count) {
    IntStream.range(0, count)
        .forEach(number -> logs.putIfAbsent(new Partition(topic, number), new ArrayList<>()));
  }

  void send(ProducerRecord<byte[], byte[]> record) {
    ensurePartitions(record.topic(), record.partition() + 1);
    List<ConsumerRecord<byte[], byte[]>> log =
        log(new Partition(record.topic(), record.partition()));
    log.add(
        new ConsumerRecord<>(
            record.topic(),
            record.partition(),
            log.size(),
            clock.millis(),
            TimestampType.CREATE_TIME,
            0,
            0,
            record.key(),
            record.value(),
            record.headers(),
            Optional.empty()));
  }

  List<ConsumerRecord<byte[], byte[]>> log(Partition partition) {
    return logs.get(partition);
  }

  /**
   * Does what Connect and the connector do when an operator moves a stopped connector's offset
   * forward.
   */
  void skip(Db db, Map<String, String> settings, Partition partition, long to) {
    TaskSettings parsed = new PawlConfig(settings).settings();
    db.execute("SET LOCAL lock_timeout = 0");
    new SkipRecorder(db, parsed.connector(), this)
        .record(
            Map.of(partition, to),
            extents(List.of(partition)),
            new SkippedRecordReader(this, new RecordDecoder(parsed.decoding(), clock))::read,
            clock.millis());
    db.commit();
    committed.put(partition, to);
  }

  /**
   * Every change, for whoever looks into a failure: its offset, operation, key and revision,
   * position and source time.
   */
  String describe() {
    StringBuilder text = new StringBuilder();
    logs.forEach(
        (partition, log) -> {
          text.append("\n").append(partition).append(":");
          for (ConsumerRecord<byte[], byte[]> record : log) {
            JsonNode change =
                record.value() == null
                    ? null
                    : Unchecked.get(() -> Worker.JSON.readTree(record.value())).get("payload");
            if (change != null) {
              JsonNode row = change.get(change.hasNonNull("after") ? "after" : "before");
              text.append(
                  " %s=%s%s/%s@%s,%s"
                      .formatted(
                          record.offset(),
                          change.get("op").asText(),
                          row.path(row.has("id") ? "id" : "door").asText(),
                          row.path("revision").asText(),
                          Stream.of("commit_lsn", "commit_scn", "scn")
                              .map(change.get("source")::get)
                              .filter(Objects::nonNull)
                              .filter(JsonNode::isTextual)
                              .map(JsonNode::asText)
                              .findFirst()
                              .orElseGet(
                                  () ->
                                      change
                                              .at("/source/file")
                                              .asText("")
                                              .replaceFirst(".*0(.)", "$1:")
                                          + change.at("/source/lsn").asLong() / 1000 % 100_000),
                          change.at("/source/ts_us").asLong() / 1000 % 10_000_000));
            }
          }
        });
    return text.toString();
  }

  long end(Partition partition) {
    return log(partition).size();
  }

  @Override
  public List<Partition> partitions(Predicate<String> topics) {
    return logs.keySet().stream().filter(partition -> topics.test(partition.topic())).toList();
  }

  @Override
  public Map<Partition, LogRange> extents(Collection<Partition> partitions) {
    return partitions.stream()
        .collect(
            Collectors.toMap(
                partition -> partition,
                partition -> new LogRange(partition.topic(), 0, end(partition))));
  }

  @Override
  public long startTime(Partition partition) {
    return end(partition) == 0 ? clock.millis() : log(partition).get(0).timestamp();
  }

  @Override
  public Supplier<Map<String, String>> recentTopicIds(Collection<Partition> partitions) {
    return () ->
        partitions.stream()
            .map(Partition::topic)
            .distinct()
            .collect(Collectors.toMap(topic -> topic, topic -> topic));
  }

  @Override
  public OptionalLong deleteRetention(String topic) {
    return OptionalLong.empty();
  }

  @Override
  public Set<Partition> unwritable(Collection<Partition> partitions) {
    return Set.of();
  }

  @Override
  public Map<Partition, Long> nextCommitted(
      Map<Partition, Long> from, Map<Partition, LogRange> ranges) {
    return from;
  }

  @Override
  public boolean read(
      Partition partition,
      long from,
      long to,
      java.util.function.Consumer<ConsumerRecord<byte[], byte[]>> reader) {
    log(partition).subList((int) from, (int) to).forEach(reader);
    return true;
  }

  @Override
  public Tail tail(Partition partition, long from) {
    return new Tail() {
      private int next = (int) from;

      @Override
      public Iterable<ConsumerRecord<byte[], byte[]>> poll() {
        List<ConsumerRecord<byte[], byte[]>> arrived =
            List.copyOf(log(partition).subList(next, log(partition).size()));
        next += arrived.size();
        return arrived;
      }

      @Override
      public boolean isAtEnd() {
        return next == end(partition);
      }

      @Override
      public void close() {}
    };
  }

  @Override
  public void close() {}
}
