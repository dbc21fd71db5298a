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
    if (number < 0 || pos < 0) {
      return null;
    }
    boolean read = operation == Operation.READ;
    // A filtered snapshot cannot be told from one that precedes all streaming.
    SourceStamp.Snapshot snapshot = read ? block.snapshot(true) : null;
    return new SourceStamp(
        Position.of(0, number, pos, offset),
        block.time(),
        0,
        read && snapshot == null ? null : Position.of(0, number, pos, 0),
        Math.max(0, block.count("server_id")),
        snapshot);
  }

  @Override
  public EventIdentity identity(
      SourceBlock block, SourceStamp stamp, Operation operation, long order, long handledAt) {
    return new EventIdentity(
        stamp.position().withOrdinal(Math.max(0, block.count("row"))), order, handledAt);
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
  public boolean sendsPlaceholders() {
    return false;
  }

  @Override
  public boolean timeIsDuration() {
    return true;
  }
}
