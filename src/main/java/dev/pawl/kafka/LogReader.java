package dev.pawl.kafka;

import static java.util.Objects.requireNonNull;

import dev.pawl.checkpoint.LogRange;
import dev.pawl.model.Partition;
import java.time.Duration;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.apache.kafka.clients.consumer.Consumer;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.consumer.OffsetOutOfRangeException;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.errors.AuthorizationException;
import org.apache.kafka.common.serialization.ByteArrayDeserializer;

/** Reads records for {@link AdminKafkaMetadata}, through consumers that belong to no group. */
final class LogReader implements AutoCloseable {
  private static final Duration POLL = Duration.ofMillis(50);
  private static final int MAX_EMPTY_POLLS = 10;
  private static final Duration MAX_LOOK = Duration.ofSeconds(1);

  private final Map<String, Object> settings;
  private final Duration timeout;

  /** The consumers for single looks, by whether they skip aborted records. */
  private final Map<Boolean, Consumer<byte[], byte[]>> probes = new HashMap<>();

  LogReader(Map<String, Object> settings, Duration timeout) {
    this.settings = settings;
    this.timeout = timeout;
  }

  /** See {@link KafkaMetadata#nextCommitted}. */
  Map<Partition, Long> nextCommitted(Map<Partition, Long> from, Map<Partition, LogRange> ranges) {
    Map<Partition, Long> next = new HashMap<>();
    if (!from.isEmpty()) {
      probe(true, from, probe -> findCommitted(probe, from, ranges, next));
    }
    return next;
  }

  private static void findCommitted(
      Consumer<byte[], byte[]> probe,
      Map<Partition, Long> from,
      Map<Partition, LogRange> ranges,
      Map<Partition, Long> next) {
    Set<Partition> open = new HashSet<>(from.keySet());
    long deadline = System.nanoTime() + MAX_LOOK.toNanos();
    for (int empty = 0;
        empty < MAX_EMPTY_POLLS && !open.isEmpty() && System.nanoTime() < deadline;
        empty++) {
      for (ConsumerRecord<byte[], byte[]> record : probe.poll(POLL)) {
        Partition partition = new Partition(record.topic(), record.partition());
        next.put(partition, record.offset());
        open.remove(partition);
        probe.pause(List.of(KafkaMetadata.nameOf(partition)));
        empty--;
      }
      for (Partition partition : List.copyOf(open)) {
        long position = probe.position(KafkaMetadata.nameOf(partition));
        if (position > requireNonNull(from.get(partition))) {
          next.put(partition, position);
        }
        if (position >= requireNonNull(ranges.get(partition)).end()) {
          open.remove(partition);
          probe.pause(List.of(KafkaMetadata.nameOf(partition)));
        }
      }
    }
  }

  /** See {@link KafkaMetadata#read}. */
  boolean read(
      Partition partition,
      long from,
      long to,
      java.util.function.Consumer<ConsumerRecord<byte[], byte[]>> reader) {
    TopicPartition name = KafkaMetadata.nameOf(partition);
    return probe(
        false,
        Map.of(partition, from),
        probe -> {
          long deadline = System.nanoTime() + timeout.toNanos();
          while (probe.position(name) < to) {
            if (System.nanoTime() > deadline) {
              throw new KafkaOutageException(
                  "Kafka does not deliver the records of " + partition, null);
            }
            for (ConsumerRecord<byte[], byte[]> record : probe.poll(POLL)) {
              if (record.offset() < to) {
                reader.accept(record);
              }
              deadline = System.nanoTime() + timeout.toNanos();
            }
          }
        });
  }

  /**
   * Lends a consumer that stands at some offsets. Returns false if the log no longer has one of
   * them.
   */
  private boolean probe(
      boolean committedOnly,
      Map<Partition, Long> offsets,
      java.util.function.Consumer<Consumer<byte[], byte[]>> look) {
    Consumer<byte[], byte[]> probe =
        at(probes.computeIfAbsent(committedOnly, this::newProbe), offsets);
    try {
      look.accept(probe);
      return true;
    } catch (OffsetOutOfRangeException e) {
      return false;
    } catch (AuthorizationException e) {
      throw new KafkaRefusedException(e);
    } finally {
      probe.assign(List.of());
    }
  }

  KafkaMetadata.Tail tail(Partition partition, long from) {
    return new ConsumerTail(
        at(consumer(Map.of("max.poll.records", 5_000)), Map.of(partition, from)),
        KafkaMetadata.nameOf(partition));
  }

  private Consumer<byte[], byte[]> newProbe(boolean committedOnly) {
    return consumer(
        Map.of(
            "isolation.level",
            committedOnly ? "read_committed" : "read_uncommitted",
            "max.poll.records",
            committedOnly ? 1 : 500,
            "fetch.max.bytes",
            1 << 20,
            "fetch.max.wait.ms",
            (int) POLL.toMillis()));
  }

  private static Consumer<byte[], byte[]> at(
      Consumer<byte[], byte[]> consumer, Map<Partition, Long> offsets) {
    consumer.assign(offsets.keySet().stream().map(KafkaMetadata::nameOf).toList());
    offsets.forEach((partition, offset) -> consumer.seek(KafkaMetadata.nameOf(partition), offset));
    return consumer;
  }

  /**
   * A consumer that never moves by itself. It publishes no metrics, which take much memory for each
   * topic.
   */
  private Consumer<byte[], byte[]> consumer(Map<String, Object> overrides) {
    Map<String, Object> forConsumer = new HashMap<>(settings);
    forConsumer.putAll(overrides);
    forConsumer.remove("group.id");
    forConsumer.put("auto.offset.reset", "none");
    forConsumer.put("enable.auto.commit", false);
    forConsumer.put("allow.auto.create.topics", false);
    forConsumer.putIfAbsent("enable.metrics.push", false);
    forConsumer.putIfAbsent("metric.reporters", List.of());
    return new KafkaConsumer<>(
        forConsumer, new ByteArrayDeserializer(), new ByteArrayDeserializer());
  }

  @Override
  public void close() {
    probes.values().forEach(Consumer::close);
  }
}
