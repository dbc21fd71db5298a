package dev.pawl.source;

import org.jspecify.annotations.Nullable;

/**
 * PostgreSQL publishes in commit order, but a change carries the LSN at which it was written, which
 * can lie below changes that committed earlier. So a position starts with the greater of that LSN
 * and the previous commit's. Then come its own LSN, and 1 for a delete or 2 for anything else.
 */
enum PostgresDialect implements SourceDialect {
  INSTANCE;

  @Override
  public @Nullable SourceStamp stamp(SourceBlock block, Operation operation, long offset) {
    String sequence = block.text("sequence");
    int comma = Math.max(0, sequence.indexOf(','));
    long lastCommit = digits(sequence, 0, comma);
    long own = digits(sequence, comma, sequence.length());
    if (own < 0) {
      own = block.count("lsn");
    }
    if (own < 0 && lastCommit < 0) {
      return null;
    }
    boolean read = operation == Operation.READ;
    return new SourceStamp(
        Position.of(
            0,
            Math.max(lastCommit, own),
            own < 0 ? lastCommit : own,
            operation == Operation.DELETE ? 1 : 2),
        block.time(),
        read ? 0 : (int) Math.max(0, block.count("txId")),
        read || lastCommit < 0 ? null : Position.of(0, lastCommit, 0, 0),
        0,
        null,
        read ? block.snapshot(lastCommit < 0 && comma > 0) : null,
        0);
  }

  /** COPY gives one LSN to all the rows of a page. Every other change has its own. */
  @Override
  public EventIdentity identity(
      SourceBlock block, SourceStamp stamp, Operation operation, long order) {
    return new EventIdentity(
        stamp.position().ownPlace(), operation == Operation.CREATE ? order : 0, block.handledAt());
  }

  /** The number in one half of a `sequence` such as [null,"26349544"], or -1. */
  private static long digits(String text, int from, int to) {
    long value = -1;
    for (int at = from; at < to; at++) {
      char c = text.charAt(at);
      if (c >= '0' && c <= '9') {
        value = Math.max(value, 0) * 10 + (c - '0');
      }
    }
    return value;
  }

  @Override
  public boolean hasLogPositions() {
    return true;
  }

  @Override
  public boolean hasExactTimes() {
    return true;
  }

  @Override
  public boolean addsColumnsLast() {
    return true;
  }

  @Override
  public boolean sendsUnchangedAsNull() {
    return true;
  }

  @Override
  public boolean sendsCascades() {
    return true;
  }

  @Override
  public boolean publishesInLogOrder() {
    return true;
  }

  @Override
  public boolean pairsKeyChanges(SourceBlock block) {
    return true;
  }

  @Override
  public boolean hasDeferrableKeys() {
    return true;
  }

  @Override
  public boolean sharesTypeNamesWithTarget() {
    return true;
  }

  @Override
  public boolean readsPartitionsTwice() {
    return true;
  }
}
