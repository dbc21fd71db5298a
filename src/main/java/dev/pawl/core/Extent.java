package dev.pawl.core;

import org.jspecify.annotations.Nullable;

/**
 * What Kafka holds of a partition: its topic's id, its first offset, and the next to be written.
 */
public record Extent(String topicId, long start, long end) {
  /** Stops unless Kafka can supply everything that follows a checkpoint. */
  public void requireSupplies(Partition partition, Checkpoint checkpoint, long from) {
    String problem = gapAfter(checkpoint, from);
    if (problem != null) {
      throw new Stop(
              Code.INVALID_RECEIPT,
              problem,
              "run `pawl accept` for this connector, restart the task, and take a new snapshot with snapshot.reconcile=true for what is missing")
          .at(partition, from);
    }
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
    // A rebuild starts wherever the log does.
    boolean rebuildStarts =
        from == 0 && checkpoint.resume() < checkpoint.next() && start <= checkpoint.next();
    return start > from && !rebuildStarts
        ? "retention removed offsets " + from + " to " + (start - 1) + " before they were applied"
        : null;
  }
}
