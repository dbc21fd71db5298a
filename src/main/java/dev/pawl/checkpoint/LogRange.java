package dev.pawl.checkpoint;

import dev.pawl.model.Partition;
import dev.pawl.model.Stop;
import dev.pawl.model.StopCode;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/**
 * What Kafka holds of a partition: its topic's id, its first offset, and the next to be written.
 */
public record LogRange(String topicId, long start, long end) {
  /** Returns the stop unless Kafka can supply everything that follows a checkpoint. */
  public Optional<Stop> stopForGap(Partition partition, Checkpoint checkpoint, long from) {
    return Optional.ofNullable(gapAfter(checkpoint, from))
        .map(problem -> gap(problem).at(partition, from));
  }

  /** The stop for records that Kafka no longer has. */
  public static Stop gap(String problem) {
    return new Stop(
        StopCode.INVALID_RECEIPT,
        "records are missing from Kafka: " + problem,
        "run `pawl accept` for this connector and restart the task; then, for what is missing, "
            + Stop.REPAIR_OR_SNAPSHOT);
  }

  /** Says what is missing from offset {@code from} on, or returns null. */
  public @Nullable String gapAfter(Checkpoint checkpoint, long from) {
    if (!topicId.equals(checkpoint.topicId())) {
      return "the topic was deleted and made again, so whatever the old one held after offset "
          + checkpoint.next()
          + " is gone";
    }
    if (end < checkpoint.next()) {
      return "the log ends at offset " + end + ", before the checkpoint " + checkpoint.next();
    }
    return start > from
        ? "retention removed offsets " + from + " to " + (start - 1) + " before they were applied"
        : null;
  }
}
