package dev.pawl.model;

import org.jspecify.annotations.Nullable;

/**
 * The values of a row or key as they arrived, in PostgreSQL's text form. Never modified.
 *
 * @param cutDigits stands for the digits that were cut off its times, and is 0 if none were
 */
public record RowImage(Shape shape, @Nullable String[] values, int cutDigits) {
  /** Stands for a value that the change left alone. No storable text has a NUL in it. */
  public static final String UNCHANGED = "\0";

  public RowImage(Shape shape, @Nullable String[] values) {
    this(shape, values, 0);
  }

  public static boolean hasUnchanged(@Nullable String[] row) {
    for (String value : row) {
      if (UNCHANGED.equals(value)) {
        return true;
      }
    }
    return false;
  }

  /**
   * FNV-1a of each name and value, mixed and summed. The fields' order and null fields do not
   * count. Versions store the low half of this, so it must never change.
   */
  public long hash() {
    long sum = 1;
    for (int i = 0; i < values.length; i++) {
      String value = values[i];
      if (value != null) {
        long hash = 0xcbf29ce484222325L ^ shape.fields().get(i).name().hashCode();
        for (int at = 0; at < value.length(); at++) {
          hash = (hash ^ value.charAt(at)) * 0x100000001b3L;
        }
        sum += (hash ^ (hash >>> 32)) * 0x9e3779b97f4a7c15L;
      }
    }
    return sum;
  }

  /** Roughly the heap that this takes. */
  public long bytes() {
    long bytes = 48;
    for (String value : values) {
      bytes += value == null ? 4 : 44 + 2L * value.length();
    }
    return bytes;
  }
}
