package dev.pawl.value;

import java.math.BigDecimal;
import java.time.DateTimeException;
import java.time.LocalDate;
import java.time.ZoneOffset;

/** The times of `time.precision.mode=structured`, each a struct or a map of its parts. */
final class StructuredTimes {
  private StructuredTimes() {}

  /** For a record without a schema, where the fields show which kind it is. */
  static String any(Object parts) {
    if (FieldAccess.has(parts, "year")) {
      return moment(parts);
    }
    return FieldAccess.has(parts, "hour") ? timeOfDay(parts) : duration(parts);
  }

  /** A date or a timestamp. */
  static String moment(Object parts) {
    Object special = FieldAccess.get(parts, "specialValue");
    if (special != null) {
      return special.equals("NEGATIVE_INFINITY") ? "-infinity" : "infinity";
    }
    LocalDate date;
    try {
      date =
          LocalDate.of(
              (int) part(parts, "year"), (int) part(parts, "month"), (int) part(parts, "day"));
    } catch (DateTimeException e) {
      throw new IllegalArgumentException("is no day of the calendar, as a zero date is not");
    }
    return TimeLiterals.iso(
        FieldAccess.has(parts, "hour")
            ? date.atStartOfDay().plusNanos(nanosOfDay(parts)) + zone(parts)
            : date.toString());
  }

  static String timeOfDay(Object parts) {
    return TimeLiterals.clock(nanosOfDay(parts), TimeLiterals.NANOS) + zone(parts);
  }

  /** Each part has its own sign. */
  static String duration(Object parts) {
    return "P%sY%sM%sDT%sH%sM%sS"
        .formatted(
            part(parts, "years"),
            part(parts, "months"),
            part(parts, "days"),
            part(parts, "hours"),
            part(parts, "minutes"),
            BigDecimal.valueOf(part(parts, "nanos"), 9)
                .add(BigDecimal.valueOf(part(parts, "seconds")))
                .toPlainString());
  }

  private static long nanosOfDay(Object parts) {
    long minutes = 60 * part(parts, "hour") + part(parts, "minute");
    return (60 * minutes + part(parts, "second")) * TimeLiterals.NANOS + part(parts, "nanos");
  }

  private static String zone(Object parts) {
    return FieldAccess.get(parts, "offsetSeconds") instanceof Number offset
        ? ZoneOffset.ofTotalSeconds(offset.intValue()).getId()
        : "";
  }

  private static long part(Object parts, String name) {
    if (!(FieldAccess.get(parts, name) instanceof Number number)) {
      throw new IllegalArgumentException("is a structured time without its " + name);
    }
    return number.longValue();
  }
}
