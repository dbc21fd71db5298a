package dev.pawl.core;

import java.nio.ByteBuffer;
import org.jspecify.annotations.Nullable;

/**
 * Where a change stands among the changes of its key. No part is negative.
 *
 * @param epoch how often an operator has accepted a changed feed
 * @param log where the change stands in the source's log, in commit order
 * @param own the change's own place in that log
 * @param ordinal orders the changes that share the other parts
 */
public record Position(int epoch, long log, long own, long ordinal)
    implements Comparable<Position> {
  public static final Position ZERO = new Position(0, 0, 0, 0);

  /** Reads the stored form. Null, or no bytes, stands for a key that no change has reached. */
  public static Position of(byte @Nullable [] bytes) {
    if (bytes == null || bytes.length == 0) {
      return ZERO;
    }
    ByteBuffer in = ByteBuffer.wrap(bytes);
    return new Position(in.getInt(), in.getLong(), in.getLong(), in.getLong());
  }

  /** The stored form. It sorts as positions do, so SQL can compare two of them. */
  public byte[] bytes() {
    return ByteBuffer.allocate(28).putInt(epoch).putLong(log).putLong(own).putLong(ordinal).array();
  }

  public Position inEpoch(int other) {
    return other == epoch ? this : new Position(other, log, own, ordinal);
  }

  public Position withOrdinal(long other) {
    return new Position(epoch, log, own, other);
  }

  public Position next() {
    return withOrdinal(ordinal + 1);
  }

  public Position max(Position other) {
    return isBelow(other) ? other : this;
  }

  public boolean isBelow(Position other) {
    return compareTo(other) < 0;
  }

  @Override
  public int compareTo(Position other) {
    if (epoch != other.epoch) {
      return Integer.compare(epoch, other.epoch);
    }
    if (log != other.log) {
      return Long.compare(log, other.log);
    }
    return own != other.own ? Long.compare(own, other.own) : Long.compare(ordinal, other.ordinal);
  }
}
