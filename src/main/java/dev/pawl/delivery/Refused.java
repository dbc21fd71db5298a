package dev.pawl.delivery;

import org.apache.kafka.common.KafkaException;
import org.apache.kafka.common.errors.AuthorizationException;

/** Pawl's own Kafka login lacks a right. */
final class Refused extends KafkaException {
  private static final long serialVersionUID = 1;

  Refused(AuthorizationException cause) {
    super(
        "Kafka refused Pawl's own client: "
            + cause.getMessage()
            + " Give the login in the kafka.* settings the right Read on the connector's topics",
        cause);
  }
}
