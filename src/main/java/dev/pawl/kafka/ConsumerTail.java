package dev.pawl.kafka;

import java.time.Duration;
import java.util.List;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.consumer.OffsetOutOfRangeException;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.errors.AuthorizationException;

/** A consumer that has been set on one partition. */
record ConsumerTail(
    org.apache.kafka.clients.consumer.Consumer<byte[], byte[]> consumer, TopicPartition partition)
    implements KafkaMetadata.Tail {
  @Override
  public Iterable<ConsumerRecord<byte[], byte[]>> poll() {
    try {
      return consumer.poll(Duration.ZERO);
    } catch (OffsetOutOfRangeException e) {
      throw new KafkaOutageException("topic " + partition.topic() + " has changed", e);
    } catch (AuthorizationException e) {
      throw new KafkaRefusedException(e);
    }
  }

  @Override
  public boolean isAtEnd() {
    try {
      return consumer.position(partition)
          >= consumer.endOffsets(List.of(partition)).getOrDefault(partition, 0L);
    } catch (org.apache.kafka.common.errors.TimeoutException e) {
      throw new KafkaOutageException("Kafka does not answer: " + e.getMessage(), e);
    }
  }

  @Override
  public void close() {
    consumer.close();
  }
}
