package dev.pawl.core;

import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * What the target knows of one key.
 *
 * @param mark the position of the last streamed change, with its {@code txId} and {@code hash}
 * @param seen the highest position of any kind
 * @param time the latest source time
 * @param origin with {@code offset}, the record that wrote this; 0 for a row that no record wrote
 * @param loneNulls how many null values have deleted the key since its last delete event, up to 2
 * @param row null for a tombstone; a value that was not fetched is {@link Image#UNCHANGED}
 * @param displaced rows that share the key while the mark's transaction defers its uniqueness
 */
public record Version(
    Position mark,
    long txId,
    long hash,
    Position seen,
    long time,
    long origin,
    long offset,
    int loneNulls,
    @Nullable String @Nullable [] row,
    List<Displaced> displaced) {

  /** A live row that an insert pushed aside, with the highest position it was seen at. */
  public record Displaced(@Nullable String[] row, Position seen) {}

  /** A key that no change has reached. A mirror can have a row for it all the same. */
  public static Version unknown(@Nullable String @Nullable [] row) {
    return new Version(Position.ZERO, 0, 0, Position.ZERO, 0, 0, 0, 0, row, List.of());
  }

  public Version withRows(@Nullable String @Nullable [] current, List<Displaced> others) {
    return new Version(mark, txId, hash, seen, time, origin, offset, loneNulls, current, others);
  }
}
