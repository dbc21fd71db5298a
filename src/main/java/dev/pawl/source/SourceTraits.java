package dev.pawl.source;

/**
 * What a kind of source guarantees. The rest of Pawl asks these questions, and never which database
 * it is. Each default is the answer for a source of which nothing is known.
 */
public interface SourceTraits {
  /**
   * Whether positions come from the source's own log. If not, they are Kafka offsets, which order
   * nothing across partitions, so there are no truncates and no sweeps.
   */
  default boolean hasLogPositions() {
    return false;
  }

  /** Whether a lower position always means an earlier commit, next to a snapshot too. */
  default boolean ordersPositionsByCommit() {
    return false;
  }

  /** Whether each transaction that a connector publishes lies above the one before. */
  default boolean publishesInLogOrder() {
    return false;
  }

  /** Whether two positions of one key's changes fail to say which came first. */
  default boolean leavesUnordered(Position one, Position other) {
    return false;
  }

  /** Whether a change has a time from the source, which a second copy of it has too. */
  default boolean hasSourceTimes() {
    return true;
  }

  /** Whether times are exact. If not, they may be cut to a whole second. */
  default boolean hasExactTimes() {
    return false;
  }

  /** Whether a new column always goes last, so that one that appears between others was renamed. */
  default boolean addsColumnsLast() {
    return false;
  }

  /** Whether an unchanged large value may come as Debezium's placeholder. */
  default boolean sendsPlaceholders() {
    return true;
  }

  /**
   * Whether only an update's old row lacks unchanged values, so that a placeholder in the new one
   * was a NULL.
   */
  default boolean sendsNewRowsWhole() {
    return false;
  }

  /** Whether a snapshot's rows can have changes that lie above it. */
  default boolean readsAheadOfItsPosition() {
    return false;
  }

  /** Whether a change's time can be its transaction's start, and so go down for one key. */
  default boolean timesTransactionsByStart() {
    return false;
  }

  /** Whether an unchanged large value of some types comes as a plain null. */
  default boolean sendsUnchangedAsNull() {
    return false;
  }

  /** Whether a record holds a JSON document in place of a row. */
  default boolean sendsDocuments() {
    return false;
  }

  /** Whether a change that is published again has the same values. */
  default boolean repeatsExactly() {
    return true;
  }

  /** Whether two rows can share a key until their transaction commits. */
  default boolean hasDeferrableKeys() {
    return false;
  }

  /** Whether the rows that a foreign key's action deletes or changes have events of their own. */
  default boolean sendsCascades() {
    return false;
  }

  /** Whether a snapshot reads a partition's rows under its parent's name as well as its own. */
  default boolean readsPartitionsTwice() {
    return false;
  }

  /** Whether the type TIME is a duration, which can be negative or longer than a day. */
  default boolean timeIsDuration() {
    return false;
  }

  /** Whether a propagated type name means the same in the target. */
  default boolean sharesTypeNamesWithTarget() {
    return false;
  }
}
