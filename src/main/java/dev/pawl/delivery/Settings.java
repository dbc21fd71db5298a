package dev.pawl.delivery;

import dev.pawl.debezium.Decoder;
import dev.pawl.postgres.Commit;
import dev.pawl.postgres.Db;
import java.time.Duration;
import java.util.Map;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;

/**
 * What a task needs of its configuration.
 *
 * @param kafka the settings of Pawl's own Kafka clients
 * @param deadLetters where rejected records also go, if anywhere
 * @param logsRejections whether each rejected record gets a line in the log
 * @param subscribes whether the connector reads a topic
 * @param holdGrace how long the source may take to publish a record that precedes a held one
 */
public record Settings(
    Db.Address address,
    Map<String, Object> kafka,
    DeadLetterQueue.@Nullable Options deadLetters,
    boolean logsRejections,
    Predicate<String> subscribes,
    Decoder.Options decoding,
    Commit.Options writing,
    boolean reconcile,
    int batchSize,
    long bufferBytes,
    Duration backoff,
    Duration holdGrace,
    @Nullable String transactionTopic,
    Duration transactionTimeout) {

  String connector() {
    return writing.connector();
  }

  /** The Kafka settings can hold a password. */
  @Override
  public String toString() {
    return "the settings of " + connector();
  }
}
