package dev.pawl.source;

import com.fasterxml.jackson.annotation.JsonCreator;
import com.fasterxml.jackson.annotation.JsonValue;
import com.fasterxml.jackson.databind.JsonNode;
import java.nio.ByteBuffer;
import java.util.Arrays;
import java.util.stream.LongStream;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * Where a change stands among the changes of its key: an epoch, then any number of parts that its
 * source defines. The first part follows the order of commits, and the last is an ordinal that
 * orders the changes which share all the others. No part is negative.
 *
 * <p>A position is held as it is stored, in bytes that sort as positions do. The epoch takes two,
 * with the top bit set. A part below 240 takes one, and any other its length and then its digits.
 */
public final class Position implements Comparable<Position> {
  /** Below every other. It stands for a key that no change has reached. */
  public static final Position ZERO = new Position(new byte[0]);

  private static final int EPOCH_BYTES = 2;
  private static final int EPOCH_FLAG = 0x8000;
  private static final int MAX_SHORT_PART = 239;

  private final byte[] bytes;

  private Position(byte[] bytes) {
    this.bytes = bytes;
  }

  public static Position of(int epoch, long... parts) {
    int length = EPOCH_BYTES;
    long any = epoch;
    for (long part : parts) {
      length += 1 + digits(part);
      any |= part;
    }
    if (any == 0) {
      return ZERO;
    }
    byte[] bytes = new byte[length];
    putEpoch(bytes, epoch);
    int at = EPOCH_BYTES;
    for (long part : parts) {
      int digits = digits(part);
      bytes[at++] = (byte) (digits == 0 ? part : MAX_SHORT_PART + digits);
      for (int shift = 8 * (digits - 1); shift >= 0; shift -= 8) {
        bytes[at++] = (byte) (part >>> shift);
      }
    }
    return new Position(bytes);
  }

  /** Reads a stored position. Format 1 wrote an int and three longs, so its first byte is 0. */
  public static Position read(byte @Nullable [] stored) {
    if (stored == null || stored.length == 0) {
      return ZERO;
    }
    if (stored[0] != 0) {
      return new Position(stored);
    }
    ByteBuffer in = ByteBuffer.wrap(stored);
    return of(in.getInt(), in.getLong(), in.getLong(), in.getLong());
  }

  /** In JSON a position is its epoch and its parts, which format 1 wrote as an object. */
  @JsonCreator(mode = JsonCreator.Mode.DELEGATING)
  static Position fromJson(JsonNode json) {
    long[] numbers =
        (json.isArray()
                ? json.valueStream()
                : Stream.of("epoch", "log", "own", "ordinal").map(json::get))
            .mapToLong(JsonNode::asLong)
            .toArray();
    return of((int) numbers[0], Arrays.copyOfRange(numbers, 1, numbers.length));
  }

  @JsonValue
  long[] toJson() {
    return LongStream.concat(LongStream.of(epoch()), LongStream.of(parts())).toArray();
  }

  private static int digits(long part) {
    return part <= MAX_SHORT_PART ? 0 : (71 - Long.numberOfLeadingZeros(part)) / 8;
  }

  private static void putEpoch(byte[] bytes, int epoch) {
    bytes[0] = (byte) ((epoch | EPOCH_FLAG) >>> 8);
    bytes[1] = (byte) epoch;
  }

  /** The stored form, which the caller must not change. */
  public byte[] bytes() {
    return bytes;
  }

  public int epoch() {
    return bytes.length == 0 ? 0 : (bytes[0] & 0x7f) << 8 | (bytes[1] & 0xff);
  }

  /** A position that has no parts counts as having three zeros. */
  private long[] parts() {
    long[] parts = new long[Math.max(3, bytes.length)];
    int count = 0;
    for (int at = EPOCH_BYTES; at < bytes.length; count++) {
      int first = bytes[at++] & 0xff;
      parts[count] = first <= MAX_SHORT_PART ? first : 0;
      for (int left = first - MAX_SHORT_PART; left > 0; left--) {
        parts[count] = parts[count] << 8 | (bytes[at++] & 0xff);
      }
    }
    return Arrays.copyOf(parts, count == 0 ? 3 : count);
  }

  public long firstPart() {
    return parts()[0];
  }

  long part(int index) {
    return parts()[index];
  }

  /**
   * Whether it has no place in a source's log. It then starts with two zeros, below all that have.
   */
  public boolean isOffsetOnly() {
    return bytes.length < EPOCH_BYTES + 2
        || (bytes[EPOCH_BYTES] == 0 && bytes[EPOCH_BYTES + 1] == 0);
  }

  /** The lowest position of this one's epoch that has a place in a log. */
  public Position startOfLog() {
    return of(epoch(), 0, 1);
  }

  public Position inEpoch(int epoch) {
    if (epoch == epoch()) {
      return this;
    }
    return of(epoch, parts());
  }

  public Position withFirstPart(long part) {
    long[] parts = parts();
    parts[0] = part;
    return of(epoch(), parts);
  }

  public Position withOrdinal(long ordinal) {
    long[] parts = parts();
    parts[parts.length - 1] = ordinal;
    return of(epoch(), parts);
  }

  /** The change's own place in the log, which a second copy of it shares whatever else differs. */
  public Position ownPlace() {
    long[] parts = parts();
    parts[0] = 0;
    parts[parts.length - 1] = 0;
    return of(epoch(), parts);
  }

  public Position next() {
    long[] parts = parts();
    parts[parts.length - 1]++;
    return of(epoch(), parts);
  }

  /** A position above this one that is about halfway to a higher one, without an epoch. */
  Position midwayTo(Position higher) {
    long[] parts = parts();
    long[] others = higher.parts();
    int differing = Arrays.mismatch(parts, others);
    if (differing < 0
        || differing >= Math.min(parts.length, others.length)
        || others[differing] < parts[differing]) {
      return inEpoch(0).next();
    }
    parts[differing] += (others[differing] - parts[differing] + 1) / 2;
    Arrays.fill(parts, differing + 1, parts.length, 0);
    return of(0, parts);
  }

  public Position max(Position other) {
    return isBelow(other) ? other : this;
  }

  public boolean isBelow(Position other) {
    return compareTo(other) < 0;
  }

  @Override
  public int compareTo(Position other) {
    return Arrays.compareUnsigned(bytes, other.bytes);
  }

  @Override
  public boolean equals(@Nullable Object other) {
    return other instanceof Position position && Arrays.equals(bytes, position.bytes);
  }

  @Override
  public int hashCode() {
    return Arrays.hashCode(bytes);
  }

  @Override
  public String toString() {
    return Arrays.toString(toJson());
  }
}
