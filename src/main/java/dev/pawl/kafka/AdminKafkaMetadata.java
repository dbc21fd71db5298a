package dev.pawl.kafka;

import static java.util.Objects.requireNonNull;

import dev.pawl.checkpoint.LogRange;
import dev.pawl.model.Partition;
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
import org.apache.kafka.clients.consumer.ConsumerRecord;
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

/** Asks a real cluster, through an admin client and a {@link LogReader}. */
public final class AdminKafkaMetadata implements KafkaMetadata {
  private static final long CONFIG_MAX_AGE_MILLIS = 5_000;

  /** Kafka's default for `delete.retention.ms`. */
  private static final long DEFAULT_DELETE_RETENTION_MILLIS = 86_400_000;

  private record TopicSettings(long readAt, OptionalLong deleteRetention, int minInSync) {}

  private static final long RECENT_NANOS = 50_000_000;

  private final LogReader reader;
  private final Admin admin;
  private final Map<String, TopicSettings> topicSettings = new HashMap<>();

  private Set<Partition> askedFor = Set.of();
  private long askedAt;
  private Supplier<Map<String, String>> recent = Map::of;

  public AdminKafkaMetadata(Map<String, Object> settings, Duration timeout) {
    reader = new LogReader(settings, timeout);
    Map<String, Object> forAdmin = new HashMap<>(settings);
    forAdmin.putIfAbsent("request.timeout.ms", (int) timeout.toMillis());
    forAdmin.putIfAbsent("default.api.timeout.ms", forAdmin.get("request.timeout.ms"));
    admin = Admin.create(forAdmin);
  }

  /**
   * An answer of a moment ago will do. No topic is deleted, made again, filled and fetched in that
   * time, and a trickle of batches would otherwise ask for each record.
   */
  @Override
  public Supplier<Map<String, String>> recentTopicIds(Collection<Partition> partitions) {
    long now = System.nanoTime();
    if (now - askedAt > RECENT_NANOS || !askedFor.containsAll(partitions)) {
      askedAt = now;
      askedFor = Set.copyOf(partitions);
      recent = topicIds(partitions);
    }
    return recent;
  }

  private Supplier<Map<String, String>> topicIds(Collection<Partition> partitions) {
    KafkaFuture<Map<String, TopicDescription>> topics =
        admin
            .describeTopics(partitions.stream().map(Partition::topic).collect(Collectors.toSet()))
            .allTopicNames();
    return () ->
        await(topics).values().stream()
            .collect(Collectors.toMap(TopicDescription::name, topic -> topic.topicId().toString()));
  }

  @Override
  public Map<Partition, LogRange> extents(Collection<Partition> partitions) {
    Map<TopicPartition, ListOffsetsResultInfo> starts = offsets(partitions, OffsetSpec.earliest());
    Map<TopicPartition, ListOffsetsResultInfo> ends = offsets(partitions, OffsetSpec.latest());
    Map<String, String> ids = topicIds(partitions).get();
    Map<Partition, LogRange> extents = new HashMap<>();
    for (Partition partition : partitions) {
      TopicPartition name = KafkaMetadata.nameOf(partition);
      extents.put(
          partition,
          new LogRange(
              requireNonNull(ids.get(partition.topic())),
              requireNonNull(starts.get(name)).offset(),
              requireNonNull(ends.get(name)).offset()));
    }
    return extents;
  }

  @Override
  public long startTime(Partition partition) {
    long time =
        requireNonNull(
                offsets(List.of(partition), OffsetSpec.forTimestamp(0))
                    .get(KafkaMetadata.nameOf(partition)))
            .timestamp();
    return time > 0 ? time : System.currentTimeMillis();
  }

  @Override
  public OptionalLong deleteRetention(String topic) {
    return settingsOf(topic).deleteRetention();
  }

  @Override
  public Set<Partition> unwritable(Collection<Partition> partitions) {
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
    } catch (KafkaRefusedException e) {
      known = new TopicSettings(now, OptionalLong.of(DEFAULT_DELETE_RETENTION_MILLIS), 1);
    }
    topicSettings.put(topic, known);
    return known;
  }

  /** Whether any consumer is in a group, as a connector's tasks are unless it is stopped. */
  public boolean hasMembers(String group) {
    try {
      return !requireNonNull(await(admin.describeConsumerGroups(List.of(group)).all()).get(group))
          .members()
          .isEmpty();
    } catch (KafkaException e) {
      if (e.getCause() instanceof org.apache.kafka.common.errors.GroupIdNotFoundException) {
        return false;
      }
      throw e;
    }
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
              } catch (KafkaRefusedException e) {
                lacking.add(topic);
              } catch (KafkaOutageException e) {
                if (!(e.getCause() instanceof UnknownTopicOrPartitionException)) {
                  throw e;
                }
              }
            });
    return lacking;
  }

  @Override
  public List<Partition> partitions(Predicate<String> topics) {
    List<String> names = await(admin.listTopics().names()).stream().filter(topics).toList();
    return await(admin.describeTopics(names).allTopicNames()).values().stream()
        .flatMap(
            topic ->
                topic.partitions().stream()
                    .map(partition -> new Partition(topic.name(), partition.partition())))
        .toList();
  }

  @Override
  public Map<Partition, Long> nextCommitted(
      Map<Partition, Long> from, Map<Partition, LogRange> ranges) {
    return from.isEmpty() ? Map.of() : reader.nextCommitted(from, ranges);
  }

  @Override
  public boolean read(
      Partition partition,
      long from,
      long to,
      java.util.function.Consumer<ConsumerRecord<byte[], byte[]>> visitor) {
    return reader.read(partition, from, to, visitor);
  }

  @Override
  public Tail tail(Partition partition, long from) {
    return reader.tail(partition, from);
  }

  private Map<TopicPartition, ListOffsetsResultInfo> offsets(
      Collection<Partition> partitions, OffsetSpec which) {
    return await(
        admin
            .listOffsets(
                partitions.stream()
                    .collect(Collectors.toMap(KafkaMetadata::nameOf, partition -> which)))
            .all());
  }

  private static <T> T await(KafkaFuture<T> answer) {
    try {
      return answer.get();
    } catch (ExecutionException e) {
      Throwable cause = requireNonNull(e.getCause());
      if (cause instanceof RetriableException) {
        throw new KafkaOutageException("Kafka does not answer: " + cause.getMessage(), cause);
      }
      if (cause instanceof AuthorizationException refusal) {
        throw new KafkaRefusedException(refusal);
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
    reader.close();
  }
}
