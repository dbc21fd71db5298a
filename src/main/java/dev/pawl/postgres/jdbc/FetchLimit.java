package dev.pawl.postgres.jdbc;

import dev.pawl.target.WriteConflictException;
import org.jspecify.annotations.Nullable;

/** Bounds the stored rows that a batch brings into memory. A small record can need a large one. */
public final class FetchLimit {
  /** How many rows the driver may hold ahead of the count. */
  public static final int ROWS_AT_A_TIME = 8;

  private static final long MAX_CHARS = 8 << 20;

  private final boolean divisible;
  private long chars;

  /** One record has at most two keys, and cannot be halved. */
  public FetchLimit(int keys) {
    divisible = keys > 2;
  }

  /** Counts a value, and past the limit has the batch halved. */
  public void count(@Nullable String value) {
    chars += value == null ? 0 : value.length();
    if (chars > MAX_CHARS && divisible) {
      throw new WriteConflictException("the stored rows are too large to fetch at once");
    }
  }
}
