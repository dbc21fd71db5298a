package dev.pawl.task;

import dev.pawl.buffer.TaskBuffer;
import dev.pawl.kafka.EndOffsets;
import dev.pawl.kafka.KafkaMetadata;
import dev.pawl.model.Clock;

/** What the parts of a writer share, for as long as the task runs. */
record WriterContext(
    TaskSettings settings,
    TaskBuffer buffer,
    KafkaMetadata kafka,
    Clock clock,
    WaitReporter waits) {
  EndOffsets readEndOffsets() {
    return EndOffsets.read(kafka, settings.subscribes(), clock);
  }
}
