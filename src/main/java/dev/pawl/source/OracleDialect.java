package dev.pawl.source;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.util.regex.Pattern;
import java.util.stream.LongStream;
import java.util.zip.CRC32;
import org.jspecify.annotations.Nullable;

/**
 * Oracle. A position is a zero, the commit's SCN, a hash of the transaction's id, and the change's
 * place in that transaction. Where the record has no such place, the Kafka offset stands in. A
 * cluster's nodes each publish at their own pace, so positions can go down along a partition.
 */
enum OracleDialect implements SourceDialect {
  INSTANCE;

  private static final int SCN = 1;
  private static final int TRANSACTION = 2;

  /** This many hexadecimal digits always make a number that is not negative. */
  private static final Pattern DIGITS_OF_A_PART = Pattern.compile("\\p{XDigit}{1,15}");

  /** OpenLogReplicator's changes have no commit, and their `scn` is only a checkpoint. */
  static boolean hasPosition(SourceBlock block) {
    return block.get("commit_scn") != null
        || (block.get("scn") != null && !block.text("snapshot").matches("|false"));
  }

  @Override
  public @Nullable SourceStamp stamp(SourceBlock block, Operation operation, long offset) {
    long commit = block.count("commit_scn");
    if (operation == Operation.READ) {
      // A read has every commit up to its SCN, so it goes just below the next.
      long next = Math.max(commit, block.count("scn")) + 1;
      return new SourceStamp(
          Position.of(0, 0, next, 0, offset),
          block.time(),
          0,
          null,
          0,
          null,
          block.snapshot(commit < 0),
          0);
    }
    if (commit < 0) {
      return null;
    }
    long[] place = placeInTransaction(block);
    CRC32 transaction = new CRC32();
    transaction.update(block.text("txId").getBytes(UTF_8));
    LongStream.Builder parts =
        LongStream.builder().add(0).add(commit).add(1 + transaction.getValue());
    LongStream.of(place).forEach(parts);
    parts.add(place.length == 0 ? offset : operation == Operation.DELETE ? 1 : 2);
    long committedAt = block.count("commit_ts_ms");
    return SourceStamp.of(
        Position.of(0, parts.build().toArray()),
        committedAt > 0 ? 1000 * committedAt : block.time());
  }

  /** LogMiner gives a number from Debezium 3.2 on, and XStream gives bytes that sort. */
  private static long[] placeInTransaction(SourceBlock block) {
    long number = block.count("txSeq");
    return number >= 0
        ? new long[] {number}
        : DIGITS_OF_A_PART
            .matcher(block.text("lcr_position"))
            .results()
            .mapToLong(digits -> Long.parseLong(digits.group(), 16))
            .toArray();
  }

  /** Two transactions can share a commit's SCN. */
  @Override
  public boolean leavesUnordered(Position one, Position other) {
    return one.part(SCN) == other.part(SCN) && one.part(TRANSACTION) != other.part(TRANSACTION);
  }

  @Override
  public EventIdentity identity(
      SourceBlock block, SourceStamp stamp, Operation operation, long order) {
    return new EventIdentity(
        stamp.position().ownPlace(), pairsKeyChanges(block) ? 0 : order, block.handledAt());
  }

  /** The halves find each other by their place in the transaction. */
  @Override
  public boolean pairsKeyChanges(SourceBlock block) {
    return placeInTransaction(block).length > 0;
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
  public boolean sendsCascades() {
    return true;
  }

  /** The large values of a changed key are read from the table, each time that it is published. */
  @Override
  public boolean repeatsExactly() {
    return false;
  }
}
