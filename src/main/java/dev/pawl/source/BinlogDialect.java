package dev.pawl.source;

import org.jspecify.annotations.Nullable;

/**
 * MySQL and MariaDB. A position is the binlog's number, `pos`, and the Kafka offset. `row` is no
 * part of it, because it starts again within one `pos`.
 */
enum BinlogDialect implements SourceDialect {
  INSTANCE;

  @Override
  public String logName(SourceBlock block) {
    String file = block.text("file");
    return file.substring(0, Math.max(0, file.lastIndexOf('.')));
  }

  @Override
  public @Nullable SourceStamp stamp(SourceBlock block, Operation operation, long offset) {
    String file = block.text("file");
    long number = SourceBlock.countOf(file.substring(file.lastIndexOf('.') + 1));
    long pos = block.count("pos");
    boolean read = operation == Operation.READ;
    if (number < 0 || pos < 0) {
      // Tools that embed Debezium take their own snapshots, and name no binlog.
      return read && block.get("file") != null && file.isEmpty()
          ? SourceStamp.byOffset(offset, block.time())
          : null;
    }
    long server = Math.max(0, block.count("server_id"));
    long time = block.time();
    // A filtered snapshot cannot be told from one that precedes all streaming.
    SourceStamp.Snapshot snapshot = read ? block.snapshot(true) : null;
    return new SourceStamp(
        Position.of(0, number, pos, offset),
        time,
        0,
        read && snapshot == null ? null : Position.of(0, number, pos, 0),
        server,
        read ? null : Gtid.parse(block.text("gtid"), server, time),
        snapshot,
        0);
  }

  @Override
  public EventIdentity identity(
      SourceBlock block, SourceStamp stamp, Operation operation, long order) {
    return new EventIdentity(
        stamp.position().withOrdinal(Math.max(0, block.count("row"))), order, block.handledAt());
  }

  @Override
  public boolean hasLogPositions() {
    return true;
  }

  @Override
  public boolean ordersPositionsByCommit() {
    return true;
  }

  @Override
  public boolean publishesInLogOrder() {
    return true;
  }

  @Override
  public boolean sendsPlaceholders() {
    return false;
  }

  @Override
  public boolean timeIsDuration() {
    return true;
  }
}
