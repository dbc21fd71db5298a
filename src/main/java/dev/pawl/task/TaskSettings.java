package dev.pawl.task;

import dev.pawl.apply.BatchApplier;
import dev.pawl.debezium.RecordDecoder;
import dev.pawl.transaction.SourceTransactionGate;
import java.time.Duration;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;

/**
 * What a task needs of its configuration.
 *
 * @param number the task's, among those of its connector
 * @param deadLetters where rejected records also go, if anywhere
 * @param logsRejections whether each rejected record gets a line in the log
 * @param subscribes whether the connector reads a topic
 * @param holdGrace how long the source may take to publish a record that precedes a held one
 */
public record TaskSettings(
    int number,
    DeadLetterQueue.@Nullable Options deadLetters,
    boolean logsRejections,
    Predicate<String> subscribes,
    RecordDecoder.Options decoding,
    BatchApplier.Options writing,
    boolean reconcile,
    int batchSize,
    long bufferBytes,
    Duration backoff,
    Duration holdGrace,
    SourceTransactionGate.@Nullable Options wholeTransactions) {

  public String connector() {
    return writing.planning().connector();
  }
}
