package dev.pawl.kafka;

import dev.pawl.checkpoint.LogRange;
import dev.pawl.checkpoint.RetainedLog;
import dev.pawl.model.Partition;
import java.util.Collection;
import java.util.List;
import java.util.Map;
import java.util.OptionalLong;
import java.util.Set;
import java.util.function.Predicate;
import java.util.function.Supplier;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.common.TopicPartition;

/**
 * What Kafka holds. The simulation has a Kafka of its own.
 *
 * <p>Any method can throw Kafka's {@code RetriableException} in an outage, or a {@link
 * KafkaRefusedException}.
 */
public interface KafkaMetadata extends RetainedLog, AutoCloseable {
  /** Follows one partition as it grows. */
  interface Tail extends AutoCloseable {
    /** The records that have arrived, without waiting for any. */
    Iterable<ConsumerRecord<byte[], byte[]>> poll();

    boolean isAtEnd();

    @Override
    void close();
  }

  /** Every partition of the topics that a predicate accepts. */
  List<Partition> partitions(Predicate<String> topics);

  Map<Partition, LogRange> extents(Collection<Partition> partitions);

  @Override
  default Map<Partition, LogRange> extentsOf(Collection<String> topics) {
    return extents(partitions(Set.copyOf(topics)::contains));
  }

  /**
   * Asks for the ids of these partitions' topics now, and waits for the answer only when it is
   * needed.
   */
  Supplier<Map<String, String>> recentTopicIds(Collection<Partition> partitions);

  /** How long a topic keeps a null value, in milliseconds, if it is compacted. */
  OptionalLong deleteRetention(String topic);

  /** The partitions that have no leader, or too few replicas in sync, to take a write. */
  Set<Partition> unwritable(Collection<Partition> partitions);

  /**
   * Passes over transaction markers and aborted records, from an offset of each partition up to its
   * end. Returns the offset of the first committed record, or else how far it came. It takes about
   * a second at most, and leaves out the partitions of which it has learnt nothing by then.
   */
  Map<Partition, Long> nextCommitted(Map<Partition, Long> from, Map<Partition, LogRange> ranges);

  /**
   * Hands over the records of a range, aborted ones too. Returns false if Kafka has lost its start.
   */
  boolean read(
      Partition partition,
      long from,
      long to,
      java.util.function.Consumer<ConsumerRecord<byte[], byte[]>> reader);

  Tail tail(Partition partition, long from);

  @Override
  void close();

  static TopicPartition nameOf(Partition partition) {
    return new TopicPartition(partition.topic(), partition.number());
  }
}
