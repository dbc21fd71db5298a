package dev.pawl.core;

import org.jspecify.annotations.Nullable;

/**
 * When a change happened at the source.
 *
 * @param time microseconds since 1970
 * @param txId PostgreSQL's transaction id for a streamed change, otherwise 0
 * @param snapshot set for the reads of a full snapshot
 */
public record Stamp(Position position, long time, long txId, @Nullable Snapshot snapshot) {
  /** What a read says of its snapshot. A start-up snapshot is one that precedes all streaming. */
  public record Snapshot(boolean startUp, boolean endsTable, boolean endsSnapshot) {}
}
