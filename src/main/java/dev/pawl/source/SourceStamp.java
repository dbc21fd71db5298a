package dev.pawl.source;

import org.jspecify.annotations.Nullable;

/**
 * When a change happened at the source.
 *
 * @param time microseconds since 1970
 * @param txId the transaction of a streamed change, where keys can be deferred; otherwise 0
 * @param commitOrder a position that never goes down in the order of publishing, if there is one
 * @param server the id of the server where the change began, or 0
 * @param snapshot set for the reads of a full snapshot
 */
public record SourceStamp(
    Position position,
    long time,
    int txId,
    @Nullable Position commitOrder,
    long server,
    @Nullable Snapshot snapshot) {

  /** What a read says of its snapshot. A start-up snapshot is one that precedes all streaming. */
  public record Snapshot(
      boolean startUp, boolean opensTable, boolean endsTable, boolean endsSnapshot) {}

  /** For a record that tells nothing more of its source. */
  public static SourceStamp of(Position position, long time) {
    return new SourceStamp(position, time, 0, null, 0, null);
  }
}
