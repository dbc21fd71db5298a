package dev.pawl.value;

import java.time.LocalDate;
import java.time.LocalDateTime;
import java.time.ZoneOffset;
import java.util.Locale;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** Debezium's dates and times as PostgreSQL reads them. No time zone or locale takes part. */
final class TimeLiterals {
  /**
   * The numbers that stand for infinity shift with the source worker's zone, but stay past these.
   */
  private static final long INFINITE_DAYS = 2_146_000_000;

  private static final long INFINITE_COUNT = 9_223_372_036_000_000_000L;
  private static final int INFINITE_YEAR = 5_875_000;

  static final long MILLIS = 1_000;
  static final long MICROS = 1_000_000;
  static final long NANOS = 1_000_000_000;

  private static final Pattern ISO_YEAR = Pattern.compile("([+-]?\\d{4,9})(-\\d\\d-\\d\\d.*)");

  private static final Pattern BEYOND_MICROS = Pattern.compile("(\\.\\d{6})\\d+");

  private TimeLiterals() {}

  static String date(long days) {
    return Math.abs(days) > INFINITE_DAYS
        ? infinity(days)
        : iso(LocalDate.ofEpochDay(days).toString());
  }

  static boolean isInfinite(long timestamp) {
    return timestamp > INFINITE_COUNT || timestamp < -INFINITE_COUNT;
  }

  static String timestamp(long count, long perSecond) {
    if (isInfinite(count)) {
      return infinity(count);
    }
    int nanos = (int) (Math.floorMod(count, perSecond) * (NANOS / perSecond));
    return iso(
        LocalDateTime.ofEpochSecond(Math.floorDiv(count, perSecond), nanos, ZoneOffset.UTC)
            .toString());
  }

  /** A time of day up to 24:00, or a duration of any length and sign. */
  static String clock(long count, long perSecond) {
    long seconds = Math.abs(count / perSecond);
    long nanos = Math.abs(count % perSecond) * (NANOS / perSecond);
    return ((count < 0 ? "-" : "")
        + seconds / 3600
        + ":"
        + padded(seconds / 60 % 60, 100)
        + ":"
        + padded(seconds % 60, 100)
        + "."
        + padded(nanos, NANOS));
  }

  /**
   * An ISO date or timestamp. ISO counts a year 0 and signs large years; PostgreSQL does neither.
   */
  static String iso(String text) {
    if (text.length() > 4 && text.charAt(4) == '-' && text.charAt(0) > '0') {
      return text;
    }
    Matcher parts = ISO_YEAR.matcher(text);
    if (!parts.matches()) {
      return text;
    }
    int year = Integer.parseInt(parts.group(1));
    if (Math.abs(year) > INFINITE_YEAR) {
      return infinity(year);
    }
    String digits = String.format(Locale.ROOT, "%04d", year > 0 ? year : 1 - year);
    return digits + parts.group(2) + (year > 0 ? "" : " BC");
  }

  /** The {@code Iso*} types end in Z although they have no zone. */
  static String withoutZone(String text) {
    return text.endsWith("Z") ? text.substring(0, text.length() - 1) : text;
  }

  /** The digits of a time's text that are finer than a microsecond, as nanoseconds. */
  static int nanosOf(String text) {
    int point = text.indexOf('.');
    int nanos = 0;
    for (int at = point + 1, unit = 100_000_000;
        point >= 0 && unit > 0 && at < text.length() && Character.isDigit(text.charAt(at));
        at++, unit /= 10) {
      nanos += unit < 1000 ? unit * (text.charAt(at) - '0') : 0;
    }
    return nanos;
  }

  /**
   * Cuts a time's text to microseconds, if it may. Otherwise one that PostgreSQL would round is an
   * {@link IllegalArgumentException}.
   */
  static String toMicros(String text, boolean mayCut) {
    if (text.startsWith("{")) {
      return Literals.withElements(text, element -> toMicros(element, mayCut));
    }
    if (nanosOf(text) == 0) {
      return text;
    }
    if (!mayCut) {
      throw new IllegalArgumentException(
          "is finer than the microseconds that PostgreSQL keeps (nanosecond.handling=cut takes the further digits off, though not from a key without a schema)");
    }
    return BEYOND_MICROS.matcher(text).replaceFirst("$1");
  }

  private static String padded(long value, long limit) {
    return Long.toString(limit + value).substring(1);
  }

  private static String infinity(long sign) {
    return sign > 0 ? "infinity" : "-infinity";
  }
}
