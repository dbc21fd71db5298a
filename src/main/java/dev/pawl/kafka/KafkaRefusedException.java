package dev.pawl.kafka;

import org.apache.kafka.common.KafkaException;
import org.apache.kafka.common.errors.AuthorizationException;

/** Pawl's own Kafka login lacks a right. */
public final class KafkaRefusedException extends KafkaException {
  private static final long serialVersionUID = 1;

  KafkaRefusedException(AuthorizationException cause) {
    super(
        "Kafka refused Pawl's own client: "
            + cause.getMessage()
            + " Give the login in the kafka.* settings the right Read on the connector's topics",
        cause);
  }
}
