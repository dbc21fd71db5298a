package dev.pawl.compare;

import dev.pawl.model.InputException;
import dev.pawl.postgres.jdbc.Db;
import java.nio.ByteBuffer;
import java.util.Arrays;
import java.util.BitSet;
import java.util.HexFormat;
import java.util.List;
import java.util.function.Function;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/**
 * The hashes of one side's rows, which its database works out.
 *
 * @param rows a relation with the hash {@code k} of each row's key, the hash {@code h} of the row,
 *     its {@code weight}, and its {@code key} as an array of text
 */
record Fingerprints(Db db, String rows) {
  private static final int FETCH_ROWS = 2_000;
  private static final int ROWS_PER_BUCKET = 64;

  /** One row, without its values. */
  record Row(long keyHash, long hash, List<String> key) {}

  /** The sum of the hashes in each bucket, and the number of rows in all. */
  record Sums(long[] byBucket, long rows) {
    int[] bucketsUnlike(Sums other) {
      return IntStream.range(0, byBucket.length)
          .filter(bucket -> byBucket[bucket] != other.byBucket[bucket])
          .toArray();
    }
  }

  /** The SQL for the hash of some values. */
  static String hashOf(List<String> values) {
    return "hashtextextended(ROW(" + String.join(", ", values) + ")::text COLLATE \"C\", 0)";
  }

  /** The columns {@code k} and {@code h}. Without a key, equal rows share a bucket. */
  static String columns(List<ComparedColumn> columns, Function<ComparedColumn, String> hashed) {
    List<ComparedColumn> key =
        columns.stream().filter(compared -> compared.column().key()).toList();
    String ofKey =
        key.size() == 1 && key.get(0).isInteger()
            ? "hashint8extended(" + hashed.apply(key.get(0)) + "::bigint, 0)"
            : hashOf(key.stream().map(hashed).toList());
    return (key.isEmpty() ? "NULL::bigint" : ofKey)
        + " AS k, "
        + hashOf(columns.stream().map(hashed).toList())
        + " AS h";
  }

  /** A power of two, so that a bucket is the low bits of a hash. */
  static int bucketsFor(long rows) {
    return Integer.highestOneBit((int) Math.max(1 << 8, Math.min(1 << 18, rows / ROWS_PER_BUCKET)));
  }

  /** The statement whose first column is what {@link #readSums} takes. */
  String sumsSql(int buckets, boolean hasKey, String... more) {
    // OFFSET keeps a row from being hashed once for its bucket and again for its sum.
    return """
        SELECT coalesce(string_agg(int4send(bucket::int) || int8send(mod(total, 4611686018427387904)::bigint) || int8send(rows), ''), '')%s
        FROM (SELECT %s & %s AS bucket, sum((h >> 1) * weight) AS total, sum(weight) AS rows FROM (%s %s) AS hashed GROUP BY 1) AS sums
        """
        .formatted(
            Stream.of(more).map(column -> ", " + column).collect(Collectors.joining()),
            hasKey ? "k" : "h",
            buckets - 1,
            "SELECT * FROM " + rows + " AS r",
            hasKey ? "" : "OFFSET 0");
  }

  static Sums readSums(byte[] packed, int buckets) {
    long[] sums = new long[buckets];
    long rows = 0;
    for (ByteBuffer in = ByteBuffer.wrap(packed); in.hasRemaining(); ) {
      sums[in.getInt()] = in.getLong();
      rows += in.getLong();
    }
    return new Sums(sums, rows);
  }

  /**
   * The condition that a hash is in one of some buckets. A bit for each is quicker to look up than
   * a list.
   */
  static String isAmong(String hash, int[] chosen, int buckets) {
    BitSet bits = new BitSet(buckets);
    IntStream.of(chosen).forEach(bits::set);
    return "get_bit(decode('%s', 'hex'), %s & %s) = 1"
        .formatted(
            HexFormat.of().formatHex(Arrays.copyOf(bits.toByteArray(), buckets / 8)),
            hash,
            buckets - 1);
  }

  /** The rows of some buckets, in the order of their keys' hashes. */
  Spool<Row> list(int[] chosen, int buckets, String side) {
    Spool<Row> spool = new Spool<>(Row.class);
    db.stream(
        FETCH_ROWS,
        "SELECT k, h, key, array_position(key, NULL) FROM %s AS r WHERE %s ORDER BY k"
            .formatted(rows, isAmong("k", chosen, buckets)),
        row -> {
          if (row.getInt(4) > 0) {
            throw new InputException(
                "a row in the "
                    + side
                    + " has a null in its key, so it cannot be told from others. Give it a value, or delete it");
          }
          spool.add(new Row(row.getLong(1), row.getLong(2), Db.strings(row, 3)));
        });
    return spool;
  }
}
