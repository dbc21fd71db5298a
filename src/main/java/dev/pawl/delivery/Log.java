package dev.pawl.delivery;

import static java.util.Objects.requireNonNull;

import dev.pawl.core.Extent;
import dev.pawl.core.KafkaLog;
import dev.pawl.core.Partition;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Collection;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.OptionalLong;
import java.util.Set;
import java.util.TreeMap;
import java.util.concurrent.ExecutionException;
import java.util.function.Predicate;
import java.util.function.Supplier;
import java.util.stream.Collectors;
import org.apache.kafka.clients.admin.Admin;
import org.apache.kafka.clients.admin.DescribeTopicsOptions;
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
import org.apache.kafka.common.TopicPartitionInfo;
import org.apache.kafka.common.acl.AclOperation;
import org.apache.kafka.common.config.ConfigResource;
import org.apache.kafka.common.config.TopicConfig;
import org.apache.kafka.common.errors.AuthorizationException;
import org.apache.kafka.common.errors.InterruptException;
import org.apache.kafka.common.errors.RetriableException;
import org.apache.kafka.common.errors.UnknownTopicOrPartitionException;
import org.apache.kafka.common.serialization.ByteArrayDeserializer;

/** What Kafka holds, as Pawl's own clients see it. Connect shows a task none of this. */
public final class Log implements KafkaLog, AutoCloseable {
  private static final long CONFIG_MAX_AGE_MILLIS = 5_000;

  /** Kafka's default for `delete.retention.ms`. */
  private static final long DEFAULT_DELETE_RETENTION_MILLIS = 86_400_000;

  private record TopicSettings(long readAt, OptionalLong deleteRetention, int minInSync) {}

  private static final long RECENT_NANOS = 50_000_000;

  private final Map<String, Object> settings;
  private final Duration timeout;
  private final Admin admin;
  private final Map<String, TopicSettings> topicSettings = new HashMap<>();

  /** The consumers for single looks, by whether they skip aborted records. */
  private final Map<Boolean, Consumer<byte[], byte[]>> probes = new HashMap<>();

  private Set<Partition> askedFor = Set.of();
  private long askedAt;
  private Supplier<Map<String, String>> recent = Map::of;

  public Log(Map<String, Object> settings, Duration timeout) {
    this.settings = settings;
    this.timeout = timeout;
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

  @Override
  public Map<Partition, Extent> extentsOf(Collection<String> topics) {
    return extents(partitions(Set.copyOf(topics)::contains));
  }

  @Override
  public long startTime(Partition partition) {
    long time =
        requireNonNull(
                offsets(List.of(partition), OffsetSpec.forTimestamp(0)).get(inKafka(partition)))
            .timestamp();
    return time > 0 ? time : System.currentTimeMillis();
  }

  /** How long a topic keeps a null value, if it is compacted. */
  OptionalLong deleteRetention(String topic) {
    return settingsOf(topic).deleteRetention();
  }

  /** The partitions that have no leader, or too few replicas in sync, to take a write. */
  Set<Partition> unwritable(Collection<Partition> partitions) {
    Map<String, TopicDescription> topics =
        await(
            admin
                .describeTopics(
                    partitions.stream().map(Partition::topic).collect(Collectors.toSet()))
                .allTopicNames());
    return partitions.stream()
        .filter(
            partition -> {
              TopicPartitionInfo info =
                  requireNonNull(topics.get(partition.topic()))
                      .partitions()
                      .get(partition.number());
              return info.leader() == null
                  || info.leader().isEmpty()
                  || info.isr().size() < settingsOf(partition.topic()).minInSync();
            })
        .collect(Collectors.toSet());
  }

  /**
   * Without the right to read its settings, a topic is taken to be compacted in Kafka's usual way.
   */
  private TopicSettings settingsOf(String topic) {
    long now = System.currentTimeMillis();
    TopicSettings known = topicSettings.get(topic);
    if (known != null && now - known.readAt() < CONFIG_MAX_AGE_MILLIS) {
      return known;
    }
    ConfigResource resource = new ConfigResource(ConfigResource.Type.TOPIC, topic);
    try {
      Map<String, String> values = new HashMap<>();
      requireNonNull(await(admin.describeConfigs(List.of(resource)).all()).get(resource))
          .entries()
          .forEach(entry -> values.put(entry.name(), entry.value()));
      known =
          new TopicSettings(
              now,
              values.getOrDefault(TopicConfig.CLEANUP_POLICY_CONFIG, "").contains("compact")
                  ? OptionalLong.of(
                      Long.parseLong(
                          values.getOrDefault(TopicConfig.DELETE_RETENTION_MS_CONFIG, "0")))
                  : OptionalLong.empty(),
              Integer.parseInt(values.getOrDefault(TopicConfig.MIN_IN_SYNC_REPLICAS_CONFIG, "1")));
    } catch (Refused e) {
      known = new TopicSettings(now, OptionalLong.of(DEFAULT_DELETE_RETENTION_MILLIS), 1);
    }
    topicSettings.put(topic, known);
    return known;
  }

  /** The topics, among those that exist, on which Pawl's login lacks a right. */
  public List<String> withoutRight(AclOperation right, Collection<String> topics) {
    List<String> lacking = new ArrayList<>();
    new TreeMap<>(
            admin
                .describeTopics(
                    topics, new DescribeTopicsOptions().includeAuthorizedOperations(true))
                .topicNameValues())
        .forEach(
            (topic, answer) -> {
              try {
                Set<AclOperation> rights = await(answer).authorizedOperations();
                if (rights != null && !rights.contains(right)) {
                  lacking.add(topic);
                }
              } catch (Refused e) {
                lacking.add(topic);
              } catch (Outage e) {
                if (!(e.getCause() instanceof UnknownTopicOrPartitionException)) {
                  throw e;
                }
              }
            });
    return lacking;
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

  /**
   * Passes over transaction markers and aborted records, and returns the offset of the first
   * committed record from {@code from} on, or how far it came without finding one.
   */
  long nextCommitted(Partition partition, long from, long to) {
    Consumer<byte[], byte[]> probe = probe(true, partition, from);
    TopicPartition name = inKafka(partition);
    try {
      for (int tries = 0; tries < 10 && probe.position(name) < to; tries++) {
        for (ConsumerRecord<byte[], byte[]> record : probe.poll(Duration.ofMillis(50))) {
          return record.offset();
        }
      }
      return probe.position(name);
    } catch (OffsetOutOfRangeException e) {
      return from;
    } catch (AuthorizationException e) {
      throw new Refused(e);
    } finally {
      probe.assign(List.of());
    }
  }

  /**
   * Hands over the records of a range, aborted ones too. Returns false if Kafka has lost its start.
   */
  boolean read(
      Partition partition,
      long from,
      long to,
      java.util.function.Consumer<ConsumerRecord<byte[], byte[]>> reader) {
    Consumer<byte[], byte[]> probe = probe(false, partition, from);
    TopicPartition name = inKafka(partition);
    try {
      long deadline = System.nanoTime() + timeout.toNanos();
      while (probe.position(name) < to) {
        if (System.nanoTime() > deadline) {
          throw new Outage("Kafka does not deliver the records of " + partition, null);
        }
        for (ConsumerRecord<byte[], byte[]> record : probe.poll(Duration.ofMillis(50))) {
          if (record.offset() < to) {
            reader.accept(record);
          }
          deadline = System.nanoTime() + timeout.toNanos();
        }
      }
      return true;
    } catch (OffsetOutOfRangeException e) {
      return false;
    } catch (AuthorizationException e) {
      throw new Refused(e);
    } finally {
      probe.assign(List.of());
    }
  }

  private Consumer<byte[], byte[]> probe(boolean committedOnly, Partition partition, long from) {
    Consumer<byte[], byte[]> probe =
        probes.computeIfAbsent(
            committedOnly,
            absent ->
                consumer(
                    Map.of(
                        "isolation.level", committedOnly ? "read_committed" : "read_uncommitted",
                        "max.poll.records", committedOnly ? 1 : 500,
                        "fetch.max.wait.ms", 50)));
    probe.assign(List.of(inKafka(partition)));
    probe.seek(inKafka(partition), from);
    return probe;
  }

  /** A consumer that belongs to no group and never moves by itself. */
  Consumer<byte[], byte[]> consumer(Map<String, Object> overrides) {
    Map<String, Object> forConsumer = new HashMap<>(settings);
    forConsumer.putAll(overrides);
    forConsumer.remove("group.id");
    forConsumer.put("auto.offset.reset", "none");
    forConsumer.put("enable.auto.commit", false);
    forConsumer.put("allow.auto.create.topics", false);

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
      if (cause instanceof AuthorizationException refusal) {
        throw new Refused(refusal);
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
    probes.values().forEach(Consumer::close);
  }
}
