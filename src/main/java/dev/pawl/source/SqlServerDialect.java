package dev.pawl.source;

import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;

/**
 * SQL Server. A position is the commit's LSN, in two parts, and the Kafka offset. `change_lsn` is
 * no part of it, because it can go down within a transaction.
 */
enum SqlServerDialect implements SourceDialect {
  INSTANCE;

  /** A log file, a block and a slot. */
  private static final Pattern LSN =
      Pattern.compile("(\\p{XDigit}{8}):(\\p{XDigit}{8}):(\\p{XDigit}{4})");

  /** Each database has a log of its own. */
  @Override
  public String logName(SourceBlock block) {
    return block.text("db");
  }

  @Override
  public @Nullable SourceStamp stamp(SourceBlock block, Operation operation, long offset) {
    long[] commit = lsn(block.text("commit_lsn"));
    boolean read = operation == Operation.READ;
    if (commit == null) {
      return read ? SourceStamp.byOffset(offset, block.time()).lookedUpAt(block.handledAt()) : null;
    }
    // A read has every change of its own LSN, so it goes between that and the next.
    Position position = Position.of(0, commit[0], 2 * commit[1] + (read ? 1 : 0), offset);
    SourceStamp.Snapshot snapshot = read ? block.snapshot(block.get("change_lsn") == null) : null;
    return new SourceStamp(
        position,
        block.time(),
        0,
        read && snapshot == null ? null : position.withOrdinal(0),
        0,
        null,
        snapshot,
        read ? block.handledAt() : 0);
  }

  private static long @Nullable [] lsn(String text) {
    Matcher groups = LSN.matcher(text);
    return groups.matches()
        ? new long[] {
          Long.parseLong(groups.group(1), 16), Long.parseLong(groups.group(2) + groups.group(3), 16)
        }
        : null;
  }

  @Override
  public @Nullable EventIdentity identity(
      SourceBlock block, SourceStamp stamp, Operation operation, long order) {
    long[] own = lsn(block.text("change_lsn"));
    return own == null
        ? null
        : new EventIdentity(
            Position.of(0, own[0], own[1], Math.max(0, block.count("event_serial_no"))),
            0,
            block.handledAt());
  }

  @Override
  public String dataCollection(Feed feed) {
    return feed.path();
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
  public boolean hasExactTimes() {
    return true;
  }

  @Override
  public boolean sendsNewRowsWhole() {
    return true;
  }

  @Override
  public boolean readsAheadOfItsPosition() {
    return true;
  }

  @Override
  public boolean timesTransactionsByStart() {
    return true;
  }

  @Override
  public boolean sendsCascades() {
    return true;
  }
}
