package dev.pawl.task;

import dev.pawl.kafka.KafkaMetadata;
import dev.pawl.model.Clock;
import dev.pawl.target.Target;
import java.util.function.Supplier;

/**
 * All that a task uses of the world, besides Connect. {@code kafka} is called on the writer's
 * thread.
 */
public record TaskEnvironment(Target target, Supplier<KafkaMetadata> kafka, Clock clock) {}
