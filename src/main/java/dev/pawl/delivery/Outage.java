package dev.pawl.delivery;

import org.jspecify.annotations.Nullable;

/** Kafka cannot be reached just now. */
final class Outage extends org.apache.kafka.common.errors.RetriableException {
  private static final long serialVersionUID = 1;

  Outage(String message, @Nullable Throwable cause) {
    super(message, cause);
  }
}
