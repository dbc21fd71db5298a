package dev.pawl.model;

import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * A PostgreSQL type, spelt as {@code format_type} spells it. The name of an enum or any other type
 * of the user's is always quoted, so it is never taken for a built-in or an extension's type.
 *
 * @param base the name of the type or of its elements, without modifiers
 * @param modifiers such as precision and scale
 */
public record ColumnType(String name, String base, List<Integer> modifiers, boolean array) {
  private static final Pattern MODIFIERS = Pattern.compile("\\((\\d+)(?:,(-?\\d+))?\\)");

  /** Thousands of tables have few types among them, so each is kept once. */
  private static final Map<String, ColumnType> KNOWN = new ConcurrentHashMap<>();

  private static final int MAX_KNOWN = 10_000;

  public static final ColumnType TEXT = of("text");

  private static final Map<String, Integer> INTEGER_DIGITS =
      Map.of("smallint", 5, "integer", 10, "bigint", 19);

  private static final Set<String> TEXTS =
      Set.of("text", "character", "character varying", "bpchar");

  private static final Pattern INTERVAL =
      Pattern.compile("interval( (year|month|day|hour|minute|second)( to \\w+)?)?");

  /** Each pair is a type and one that holds all its values, as the source would convert them. */
  private static final Set<String> WIDER =
      Set.of(
          "real>double precision",
          "smallint>real",
          "smallint>double precision",
          "integer>double precision",
          "date>timestamp without time zone",
          "bit>bit varying",
          "json>jsonb",
          "cidr>inet");

  /** Types that arrive as text unless the source propagates their names. */
  public static final Set<String> SENT_AS_TEXT =
      Set.of(
          "inet",
          "cidr",
          "macaddr",
          "macaddr8",
          "int4range",
          "int8range",
          "numrange",
          "daterange",
          "tsrange",
          "tstzrange");

  public static ColumnType of(String name) {
    if (KNOWN.size() > MAX_KNOWN) {
      KNOWN.clear();
    }
    return KNOWN.computeIfAbsent(name, ColumnType::parse);
  }

  private static ColumnType parse(String name) {
    boolean array = name.endsWith("[]");
    String element = array ? name.substring(0, name.length() - 2) : name;
    Matcher modifiers = MODIFIERS.matcher(element);
    if (element.contains("\"") || !modifiers.find()) {
      return new ColumnType(name, element, List.of(), array);
    }
    List<Integer> numbers =
        Stream.of(modifiers.group(1), modifiers.group(2))
            .filter(Objects::nonNull)
            .map(Integer::valueOf)
            .toList();
    return new ColumnType(name, modifiers.replaceFirst(""), numbers, array);
  }

  public boolean isInteger() {
    return INTEGER_DIGITS.containsKey(base);
  }

  public boolean isFloat() {
    return base.equals("real") || base.equals("double precision");
  }

  public boolean isNumber() {
    return isInteger() || isFloat() || base.equals("numeric");
  }

  public boolean isTemporal() {
    return base.equals("date") || isTimestamp() || isTimeOfDay() || isInterval();
  }

  public boolean isTimestamp() {
    return base.equals("timestamp without time zone") || base.equals("timestamp with time zone");
  }

  public boolean isTimeOfDay() {
    return base.equals("time without time zone") || base.equals("time with time zone");
  }

  public boolean isInterval() {
    return INTERVAL.matcher(base).matches();
  }

  public boolean isBits() {
    return base.equals("bit") || base.equals("bit varying");
  }

  public boolean isJson() {
    return base.equals("json") || base.equals("jsonb");
  }

  /** An extension may be installed in any schema. */
  public boolean isExtension(String type) {
    return base.equals(type) || base.endsWith("." + type);
  }

  public boolean isSpatial() {
    return base.matches("(.*\\.)?geo(metry|graphy)(\\(.*\\))?");
  }

  public boolean isText() {
    return TEXTS.contains(base) || isExtension("citext");
  }

  /** Whether every value is too small for PostgreSQL to move it out of its row. */
  public boolean isAlwaysSmall() {
    return !array
        && (width() > 0
            || (base.equals("numeric") && !modifiers.isEmpty() && modifiers.get(0) <= 200));
  }

  /** The same type, or array of it, with no limit on length or precision. */
  public ColumnType unlimited() {
    return switch (base) {
      case "character" -> like("bpchar");
      case "bit" -> like("bit varying");
      default -> like(isInterval() ? "interval" : base);
    };
  }

  public ColumnType like(String element) {
    return of(array ? element + "[]" : element);
  }

  /**
   * The type that a column needs once the source changes it from this type to {@code next}, or null
   * if the source's own conversion could have changed values without sending them.
   */
  public @Nullable ColumnType widenedTo(ColumnType next) {
    if (equals(next)) {
      return this;
    }
    if (array != next.array) {
      return null;
    }
    if (base.equals("text")) {
      return SENT_AS_TEXT.contains(next.base) ? this : null;
    }
    if (next.base.equals("text")) {
      boolean spellsOneWay =
          isInteger() || isText() || base.equals("uuid") || SENT_AS_TEXT.contains(base);
      return spellsOneWay ? next : null;
    }
    if (isExact() && next.isExact()) {
      return widenedNumber(next);
    }
    if (base.equals(next.base) && !base.equals("bit")) {
      return next.modifiers.isEmpty()
              || (!modifiers.isEmpty() && modifiers.get(0) < next.modifiers.get(0))
          ? next
          : this;
    }
    return WIDER.contains(base + ">" + next.base) ? next : null;
  }

  /**
   * Whether a change to another type is one that people make without changing what the values mean.
   */
  public boolean isOfSameFamily(ColumnType other) {
    return family().equals(other.family());
  }

  private String family() {
    return isInteger()
        ? "integer"
        : isFloat()
            ? "float"
            : isText() || SENT_AS_TEXT.contains(base)
                ? "text"
                : isJson() ? "json" : isBits() ? "bits" : base;
  }

  private boolean isExact() {
    return isInteger() || base.equals("numeric");
  }

  private @Nullable ColumnType widenedNumber(ColumnType next) {
    if (!next.isInteger() && next.modifiers.isEmpty()) {
      return next;
    }
    if ((!isInteger() && modifiers.isEmpty()) || next.scale() < scale()) {
      return null;
    }
    if (isInteger() && next.isInteger()) {
      return next.wholeDigits() > wholeDigits() ? next : this;
    }
    int precision = Math.max(wholeDigits(), next.wholeDigits()) + next.scale();
    return like(precision > 1000 ? "numeric" : "numeric(" + precision + "," + next.scale() + ")");
  }

  public int scale() {
    return modifiers.size() == 2 ? modifiers.get(1) : 0;
  }

  private int wholeDigits() {
    Integer digits = INTEGER_DIGITS.get(base);
    return digits != null ? digits : modifiers.get(0) - scale();
  }

  /** About how many bytes PostgreSQL needs for a value before it compresses it. */
  public long storedBytes(String text) {
    int width = width();
    if (width > 0) {
      return array ? 24 + width * (commas(text) + 1) : width;
    }
    int perByte = isBits() ? 8 : base.equals("bytea") || base.equals("numeric") ? 2 : 1;
    // Any other type may be a list of doubles, as a polygon or a vector is.
    int perElement = isText() || isJson() || perByte > 1 ? (array ? 4 : 0) : 8;
    return text.length() / perByte + perElement * commas(text);
  }

  /** The bytes that each value takes, or 0 if that varies. */
  private int width() {
    return switch (base) {
      case "boolean" -> 1;
      case "smallint" -> 2;
      case "integer", "real", "date" -> 4;
      case "bigint", "double precision", "money" -> 8;
      case "uuid", "point" -> 16;
      case "circle", "line" -> 24;
      default -> isTemporal() ? 8 : 0;
    };
  }

  private static long commas(String text) {
    return text.chars().filter(c -> c == ',').count();
  }

  @Override
  public String toString() {
    return name;
  }
}
