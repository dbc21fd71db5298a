package dev.pawl.rule;

import dev.pawl.checkpoint.PlacedChange;
import dev.pawl.source.Position;
import java.util.List;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * What the target knows of one key.
 *
 * @param lastStreamed the position of the last streamed change, with its {@code txId} and the
 *     {@code hash} of its payload
 * @param highest the highest position of any kind, snapshot reads included
 * @param time the latest source time
 * @param origin with {@code offset}, the record that wrote this; 0 for a row that no record wrote
 * @param sources the number of the source table that has the row. A snapshot reads a partition's
 *     row under its parent too, and it then has both.
 * @param loneNulls how many null values have deleted the key since its last delete event, up to 2
 * @param cutDigits those of the source's key, as in {@link RowImage#cutDigits}
 * @param repair the batch of the {@link Repair} whose row this still is, or 0
 * @param row null for a tombstone; a value that was not fetched is {@link RowImage#UNCHANGED}
 * @param displaced rows that share the key while a source transaction defers its uniqueness
 */
public record Version(
    Position lastStreamed,
    int txId,
    int hash,
    Position highest,
    long time,
    int origin,
    long offset,
    List<Integer> sources,
    int loneNulls,
    int cutDigits,
    long repair,
    @Nullable String @Nullable [] row,
    List<Displaced> displaced) {

  /** The {@link #sources} of every row in a target that has one source table. */
  public static final List<Integer> FIRST_SOURCE = List.of(0);

  /** A key that no change has reached. */
  public static final Version UNKNOWN =
      new Version(
          Position.ZERO, 0, 0, Position.ZERO, 0, 0, 0, FIRST_SOURCE, 0, 0, 0, null, List.of());

  /** A live row that an insert pushed aside, with the highest position that it had. */
  public record Displaced(@Nullable String[] row, Position highest) {}

  public boolean isLive() {
    return row != null;
  }

  public Version withRow(@Nullable String[] values) {
    return new Version(
        lastStreamed,
        txId,
        hash,
        highest,
        time,
        origin,
        offset,
        sources,
        loneNulls,
        cutDigits,
        repair,
        values,
        displaced);
  }

  /** The version once a snapshot that has read its row has read it under another name too. */
  Version alsoReadBy(int source, PlacedChange read) {
    return new Version(
        lastStreamed,
        txId,
        hash,
        highest.max(read.position()),
        Math.max(time, read.time()),
        origin,
        offset,
        sourcesWith(source),
        loneNulls,
        cutDigits,
        repair,
        row,
        displaced);
  }

  List<Integer> sourcesWith(int source) {
    return Stream.concat(sources.stream(), Stream.of(source)).distinct().sorted().toList();
  }
}
