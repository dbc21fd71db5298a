package dev.pawl.source;

import java.util.Objects;
import org.jspecify.annotations.Nullable;

/** Debezium's description of where and when a change happened, read by field name. */
@FunctionalInterface
public interface SourceBlock {
  @Nullable Object get(String name);

  default String text(String name) {
    return Objects.toString(get(name), "");
  }

  default long count(String name) {
    return countOf(get(name));
  }

  /** A count that may have travelled as text, or -1 if there is none. */
  static long countOf(@Nullable Object value) {
    if (value instanceof Number number) {
      return number.longValue();
    }
    boolean digits =
        value instanceof String text
            && !text.isEmpty()
            && text.length() <= 19
            && text.chars().allMatch(c -> c >= '0' && c <= '9');
    return digits ? Math.max(-1, Long.parseUnsignedLong((String) value)) : -1;
  }

  /** The source time in microseconds, or 0 if the record has none. */
  default long time() {
    long micros = count("ts_us");
    return micros >= 0 ? micros : Math.max(0, count("ts_ms")) * 1000;
  }

  /** When Debezium handled the change, in microseconds, or 0 if that is not known. */
  default long handledAt() {
    return 0;
  }

  default boolean isIncremental() {
    return text("snapshot").equals("incremental");
  }

  /** What a read says of its snapshot, or null unless that is a full one. */
  default SourceStamp.@Nullable Snapshot snapshot(boolean startUp) {
    String marker = text("snapshot");
    if (marker.isEmpty() || isIncremental() || marker.equals("false")) {
      return null;
    }
    return new SourceStamp.Snapshot(
        startUp, marker.startsWith("first"), marker.startsWith("last"), marker.equals("last"));
  }
}
