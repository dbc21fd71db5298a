package dev.pawl.model;

import dev.pawl.source.Feed;
import dev.pawl.source.SourceTraits;

/**
 * The table that a change comes from, what its source guarantees, and the table that it goes to.
 *
 * @param requested the target that the settings name. It differs from {@code target} where that is
 *     the root of a partitioned mirror, or has its name in lower case.
 * @param tellsInserts false if the records were flattened without their operation, so that every
 *     insert looks like an update
 */
public record ChangeSource(
    SourceTraits traits,
    Feed feed,
    TableName target,
    TableName requested,
    Grouping grouping,
    Keying keying,
    boolean tellsInserts,
    FieldLists.Filter fields) {
  /** How a source table shares its target with others. */
  public enum Grouping {
    ALONE,
    /** They are one table with one key space, as partitions are. */
    MERGED,
    /** A column of the key keeps them apart. */
    SHARDED
  }

  /** What tells a table's rows apart. */
  public enum Keying {
    RECORD_KEY,
    /** The columns of `key.fields`, which nothing at the source keeps unique. */
    DECLARED,
    NONE
  }

  public ChangeSource goingTo(TableName other, boolean isPartition) {
    return new ChangeSource(
        traits,
        feed,
        other,
        requested,
        isPartition && grouping == Grouping.ALONE ? Grouping.MERGED : grouping,
        keying,
        tellsInserts,
        fields);
  }
}
