package dev.pawl.kafka;

import org.apache.kafka.common.errors.RetriableException;
import org.jspecify.annotations.Nullable;

/** Kafka cannot be reached just now. */
final class KafkaOutageException extends RetriableException {
  private static final long serialVersionUID = 1;

  KafkaOutageException(String message, @Nullable Throwable cause) {
    super(message, cause);
  }
}
