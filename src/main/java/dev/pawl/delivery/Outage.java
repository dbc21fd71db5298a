package dev.pawl.delivery;

import org.apache.kafka.common.errors.RetriableException;
import org.jspecify.annotations.Nullable;

/** Kafka cannot be reached just now. */
final class Outage extends RetriableException {
  private static final long serialVersionUID = 1;

  Outage(String message, @Nullable Throwable cause) {
    super(message, cause);
  }
}
