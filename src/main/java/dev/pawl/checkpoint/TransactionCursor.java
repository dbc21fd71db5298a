package dev.pawl.checkpoint;

/** A connector's place in its `transaction.topic`. The partitions' checkpoints fence it. */
public record TransactionCursor(String topicId, long next, Phase phase) {
  /** Which transactions may be short of their counts. */
  public enum Phase {
    /** Any, up to the first whole one: records were skipped or have expired. */
    FORGIVING,
    /** Those that were applied, or begun, before the mode was turned on. */
    JOINING,
    /** None. */
    WHOLE
  }
}
