package dev.pawl.csv;

import dev.pawl.model.ColumnType;
import java.time.ZoneId;
import java.util.Locale;
import java.util.Objects;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;

/**
 * How one column of a file spells its numbers or dates. A value such as 13/02/2024 or 1,5 can be
 * read one way only, and settles the values of its column that could be read in two.
 */
abstract sealed class LocaleGuess {
  /** Whether the column takes the first of its two readings, once that is known. */
  private @Nullable Boolean takesFirst;

  private final String remedy;

  private LocaleGuess(@Nullable Boolean takesFirst, String remedy) {
    this.takesFirst = takesFirst;
    this.remedy = remedy;
  }

  /** Returns null for a type whose text PostgreSQL reads in one way only. */
  static @Nullable LocaleGuess of(ColumnType type, char separator, CsvFile.Options given) {
    if (type.array()) {
      return null;
    }
    if (type.isNumber() || type.base().equals("money")) {
      return new Numbers(type, separator, given);
    }
    return type.base().equals("date") || type.isTimestamp() ? new Dates(type, given) : null;
  }

  /** The value under the first or second convention, or null if it breaks that convention. */
  abstract @Nullable String reading(String text, boolean first);

  /** What to say of a value that neither convention reads. */
  abstract String unreadable();

  /** Whether the first reading may be taken when nothing in the column speaks for either. */
  boolean defaultsToFirst(String text) {
    return false;
  }

  final void learn(String text) {
    if (takesFirst == null && (reading(text, true) == null) != (reading(text, false) == null)) {
      takesFirst = reading(text, true) != null;
    }
  }

  /** Returns the text for PostgreSQL, or throws with words that complete "the value ...". */
  String read(String text) {
    String value = reading(text, takesFirst == null || takesFirst);
    if (value == null) {
      throw new IllegalArgumentException(
          reading(text, false) == null && reading(text, true) == null
              ? unreadable() + "; if it stands for no value, name it with --null"
              : "is spelt unlike the rest of its column. " + remedy);
    }
    if (takesFirst == null && !value.equals(reading(text, false)) && !defaultsToFirst(text)) {
      throw new IllegalArgumentException("could be read two ways. " + remedy);
    }
    return value;
  }

  /** First a decimal point, second a decimal comma. */
  private static final class Numbers extends LocaleGuess {
    private static final String FORM =
        "[+-]?(\\d*|[1-9]\\d{0,2}([%1$s '’\\u00a0\\u202f]\\d{3})+)(%2$s\\d*)?([eE][+-]?\\d{1,4})?";
    private static final Pattern POINT = Pattern.compile(FORM.formatted(",", "\\."));
    private static final Pattern COMMA = Pattern.compile(FORM.formatted(".", ","));
    private static final Pattern SPECIAL = Pattern.compile("(?i)nan|[+-]?inf(inity)?");

    private final boolean whole;
    private final char separator;

    Numbers(ColumnType type, char separator, CsvFile.Options given) {
      super(
          given.decimal() == null ? null : given.decimal() == CsvFile.DecimalMark.POINT,
          "Write numbers as 1234.5, or say which decimal mark they have with --decimal point or --decimal comma");
      this.whole = type.isInteger();
      this.separator = separator;
    }

    @Override
    @Nullable String reading(String text, boolean point) {
      if (SPECIAL.matcher(text).matches()) {
        return text;
      }
      if (!(point ? POINT : COMMA).matcher(text).matches()) {
        return null;
      }
      String plain = text.replaceAll(point ? "[^\\d.eE+-]" : "[^\\d,eE+-]", "").replace(',', '.');
      // A spreadsheet writes 1.23457E+15 for a long integer, and the digits are gone.
      return whole
          ? (plain.matches("[+-]?\\d+(\\.0*)?") ? plain.replaceAll("\\..*", "") : null)
          : plain;
    }

    @Override
    String unreadable() {
      return whole
          ? "is not a whole number. Write all its digits, and nothing else"
          : "is not a number. Write it without a unit or a currency sign";
    }

    /** Where a comma is the decimal mark, files are separated by something else. */
    @Override
    boolean defaultsToFirst(String text) {
      return separator == ',' && !text.contains(",") && !whole;
    }
  }

  /** First day before month, second month before day. */
  private static final class Dates extends LocaleGuess {
    private static final Pattern YEAR_FIRST =
        Pattern.compile("(\\d{4,6})[-/.](\\d\\d?)[-/.](\\d\\d?)([ T].*)?");
    private static final Pattern YEAR_LAST =
        Pattern.compile("(\\d\\d?)[-/.](\\d\\d?)[-/.](\\d{4}),?([ T].*)?");
    private static final Pattern ONE_WAY =
        Pattern.compile(
            "(?i)-?infinity|\\d{8}|(?=.*(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)).*\\b\\d{4}\\b.*");
    private static final Pattern HAS_ZONE =
        Pattern.compile(
            "(?i)-?infinity|.*:\\d\\d(\\.\\d+)?( ?[ap]m)? ?(Z|UTC|GMT|[+-]\\d\\d(:?\\d\\d){0,2})( BC)?");

    private final boolean zoned;
    private final @Nullable ZoneId zone;

    Dates(ColumnType type, CsvFile.Options given) {
      super(
          given.dateOrder() == null ? null : given.dateOrder() == CsvFile.DateOrder.DMY,
          "Write dates as 2024-02-13, or with a four-digit year and --date-order dmy or --date-order mdy");
      zoned = type.base().equals("timestamp with time zone");
      zone = given.zone();
    }

    @Override
    @Nullable String reading(String text, boolean dayFirst) {
      Matcher date = YEAR_FIRST.matcher(text);
      if (date.matches()) {
        return iso(date, 1, 2, 3);
      }
      date = YEAR_LAST.matcher(text);
      if (date.matches()) {
        return dayFirst ? iso(date, 3, 2, 1) : iso(date, 3, 1, 2);
      }
      return ONE_WAY.matcher(text).matches() ? text : null;
    }

    @Override
    String unreadable() {
      return "is not a date with a four-digit year. Write it as 2024-02-13";
    }

    private static @Nullable String iso(Matcher date, int year, int month, int day) {
      int monthOfYear = Integer.parseInt(date.group(month));
      return monthOfYear > 12
          ? null
          : String.format(
              Locale.ROOT,
              "%s-%02d-%02d%s",
              date.group(year),
              monthOfYear,
              Integer.parseInt(date.group(day)),
              Objects.toString(date.group(4), ""));
    }

    @Override
    String read(String text) {
      String value = super.read(text);
      if (value.matches(".*\\.\\d{6}0*[1-9].*")) {
        throw new IllegalArgumentException(
            "is finer than the microseconds that PostgreSQL keeps. Round it");
      }
      if (!zoned || HAS_ZONE.matcher(value).matches()) {
        return value;
      }
      if (zone == null) {
        throw new IllegalArgumentException(
            "has no time zone, so it could be read in several. Add an offset, or give --time-zone");
      }
      return value + " " + zone.getId();
    }
  }
}
