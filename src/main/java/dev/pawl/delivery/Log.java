package dev.pawl.delivery;

import static java.util.Objects.requireNonNull;

import dev.pawl.core.Extent;
import dev.pawl.core.Partition;
import java.time.Duration;
import java.util.Collection;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ExecutionException;
import java.util.function.Predicate;
import java.util.function.Supplier;
import java.util.stream.Collectors;
import org.apache.kafka.clients.admin.Admin;
import org.apache.kafka.clients.admin.ListOffsetsResult.ListOffsetsResultInfo;
import org.apache.kafka.clients.admin.OffsetSpec;
import org.apache.kafka.clients.admin.TopicDescription;
import org.apache.kafka.clients.consumer.Consumer;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.consumer.OffsetOutOfRangeException;
import org.apache.kafka.common.KafkaException;
import org.apache.kafka.common.KafkaFuture;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.errors.InterruptException;
import org.apache.kafka.common.errors.RetriableException;
import org.apache.kafka.common.serialization.ByteArrayDeserializer;
import org.jspecify.annotations.Nullable;

/** What Kafka holds, as Pawl's own clients see it. Connect shows a task none of this. */
public final class Log implements AutoCloseable {
  private static final long RECENT_NANOS = 50_000_000;

  private final Map<String, Object> settings;
  private final Admin admin;
  private @Nullable Consumer<byte[], byte[]> probe;
  private Set<Partition> askedFor = Set.of();
  private long askedAt;
  private Supplier<Map<String, String>> recent = Map::of;

  public Log(Map<String, Object> settings, Duration timeout) {
    this.settings = settings;
    Map<String, Object> forAdmin = new HashMap<>(settings);
    forAdmin.putIfAbsent("request.timeout.ms", (int) timeout.toMillis());
    forAdmin.putIfAbsent("default.api.timeout.ms", forAdmin.get("request.timeout.ms"));
    admin = Admin.create(forAdmin);
  }

  /**
   * As {@link #topicIds}, from an answer of a moment ago if there is one. No topic is deleted, made
   * again, filled and fetched in that time, and a trickle of batches would ask for each record.
   */
  Supplier<Map<String, String>> recentTopicIds(Collection<Partition> partitions) {
    long now = System.nanoTime();
    if (now - askedAt > RECENT_NANOS || !askedFor.containsAll(partitions)) {
      askedAt = now;
      askedFor = Set.copyOf(partitions);
      recent = topicIds(partitions);
    }
    return recent;
  }

  /** Asks for topic ids now, and waits for the answer only when it is needed. */
  private Supplier<Map<String, String>> topicIds(Collection<Partition> partitions) {
    KafkaFuture<Map<String, TopicDescription>> topics =
        admin
            .describeTopics(partitions.stream().map(Partition::topic).collect(Collectors.toSet()))
            .allTopicNames();
    return () ->
        await(topics).values().stream()
            .collect(Collectors.toMap(TopicDescription::name, topic -> topic.topicId().toString()));
  }

  public Map<Partition, Extent> extents(Collection<Partition> partitions) {
    Map<TopicPartition, ListOffsetsResultInfo> starts = offsets(partitions, OffsetSpec.earliest());
    Map<TopicPartition, ListOffsetsResultInfo> ends = offsets(partitions, OffsetSpec.latest());
    Map<String, String> ids = topicIds(partitions).get();
    Map<Partition, Extent> extents = new HashMap<>();
    for (Partition partition : partitions) {
      TopicPartition name = inKafka(partition);
      extents.put(
          partition,
          new Extent(
              requireNonNull(ids.get(partition.topic())),
              requireNonNull(starts.get(name)).offset(),
              requireNonNull(ends.get(name)).offset()));
    }
    return extents;
  }

  /** Every partition of the topics that a predicate accepts. */
  public List<Partition> partitions(Predicate<String> topics) {
    List<String> names = await(admin.listTopics().names()).stream().filter(topics).toList();
    return await(admin.describeTopics(names).allTopicNames()).values().stream()
        .flatMap(
            topic ->
                topic.partitions().stream()
                    .map(partition -> new Partition(topic.name(), partition.partition())))
        .toList();
  }

  /** Whether offsets hold only transaction markers, which no consumer is ever handed. */
  boolean isEmpty(Partition partition, long from, long to) {
    if (probe == null) {
      probe = consumer(1);
    }
    TopicPartition name = inKafka(partition);
    probe.assign(List.of(name));
    probe.seek(name, from);
    try {
      for (int tries = 0; tries < 10 && probe.position(name) < to; tries++) {
        for (ConsumerRecord<byte[], byte[]> record : probe.poll(Duration.ofMillis(50))) {
          return record.offset() >= to;
        }
      }
      return probe.position(name) >= to;
    } catch (OffsetOutOfRangeException e) {
      return false;
    } finally {
      probe.assign(List.of());
    }
  }

  /** A consumer that belongs to no group and never moves by itself. */
  Consumer<byte[], byte[]> consumer(int maxPollRecords) {
    Map<String, Object> forConsumer = new HashMap<>(settings);
    forConsumer.remove("group.id");
    forConsumer.put("auto.offset.reset", "none");
    forConsumer.put("enable.auto.commit", false);
    forConsumer.put("allow.auto.create.topics", false);
    forConsumer.put("max.poll.records", maxPollRecords);
    return new KafkaConsumer<>(
        forConsumer, new ByteArrayDeserializer(), new ByteArrayDeserializer());
  }

  static TopicPartition inKafka(Partition partition) {
    return new TopicPartition(partition.topic(), partition.number());
  }

  private Map<TopicPartition, ListOffsetsResultInfo> offsets(
      Collection<Partition> partitions, OffsetSpec which) {
    return await(
        admin
            .listOffsets(
                partitions.stream().collect(Collectors.toMap(Log::inKafka, partition -> which)))
            .all());
  }

  private static <T> T await(KafkaFuture<T> answer) {
    try {
      return answer.get();
    } catch (ExecutionException e) {
      Throwable cause = requireNonNull(e.getCause());
      if (cause instanceof RetriableException) {
        throw new Outage("Kafka does not answer: " + cause.getMessage(), cause);
      }
      throw new KafkaException(
          "Kafka refused Pawl's own client: " + cause.getMessage() + ". Check the kafka.* settings",
          cause);
    } catch (InterruptedException e) {
      throw new InterruptException(e);
    }
  }

  @Override
  public void close() {
    admin.close(Duration.ZERO);
    if (probe != null) {
      probe.close();
    }
  }
}
