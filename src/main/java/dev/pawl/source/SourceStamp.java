package dev.pawl.source;

import org.jspecify.annotations.Nullable;

/**
 * When a change happened at the source.
 *
 * @param time microseconds since 1970
 * @param txId the transaction of a streamed change, where keys can be deferred; otherwise 0
 * @param commitOrder a position that never goes down in the order of publishing, if there is one
 * @param server the id of the server where the change began, or 0
 * @param gtid set for a streamed change of a source that has them
 * @param snapshot set for the reads of a full snapshot
 * @param lookedUpAt for a row that can be newer than its position, when Debezium had it; else 0
 */
public record SourceStamp(
    Position position,
    long time,
    int txId,
    @Nullable Position commitOrder,
    long server,
    @Nullable Gtid gtid,
    @Nullable Snapshot snapshot,
    long lookedUpAt) {

  /** What a read says of its snapshot. A start-up snapshot is one that precedes all streaming. */
  public record Snapshot(
      boolean startUp, boolean opensTable, boolean endsTable, boolean endsSnapshot) {}

  /** For a record that tells nothing more of its source. */
  public static SourceStamp of(Position position, long time) {
    return new SourceStamp(position, time, 0, null, 0, null, null, 0);
  }

  /** See {@link Position#isOffsetOnly}. */
  static SourceStamp byOffset(long offset, long time) {
    return of(Position.of(0, 0, 0, offset + 1), time);
  }

  SourceStamp lookedUpAt(long at) {
    return new SourceStamp(position, time, txId, commitOrder, server, gtid, snapshot, at);
  }
}
