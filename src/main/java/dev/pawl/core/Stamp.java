package dev.pawl.core;

import org.jspecify.annotations.Nullable;

/**
 * When a change happened at the source.
 *
 * @param time microseconds since 1970
 * @param txId PostgreSQL's transaction id for a streamed change, otherwise 0
 * @param lastCommit the LSN of the commit that PostgreSQL published before this change, or -1
 * @param server the id of the MySQL server where the change began, or 0
 * @param snapshot set for the reads of a full snapshot
 */
public record Stamp(
    Position position,
    long time,
    long txId,
    long lastCommit,
    long server,
    @Nullable Snapshot snapshot) {

  /** What a read says of its snapshot. A start-up snapshot is one that precedes all streaming. */
  public record Snapshot(
      boolean startUp, boolean opensTable, boolean endsTable, boolean endsSnapshot) {}

  /** For a record that tells nothing more of its source. */
  public static Stamp of(Position position, long time) {
    return new Stamp(position, time, 0, -1, 0, null);
  }
}
