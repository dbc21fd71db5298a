package dev.pawl.value;

import dev.pawl.json.Json;
import dev.pawl.model.ColumnType;
import dev.pawl.source.SourceTraits;
import java.util.List;
import java.util.Map;
import java.util.function.UnaryOperator;
import java.util.regex.Pattern;

/**
 * Reads the JSON of a field that came without a schema, for a column of one type. A value that
 * could mean two things is an {@link IllegalArgumentException} that names the setting to give.
 */
record SchemalessValueReader(
    ValueAdapter adapters, SourceTraits source, ColumnType column, boolean cutsNanos)
    implements UnaryOperator<String> {
  private static final Pattern DECIMAL =
      Pattern.compile("[+-]?\\d+(\\.\\d+)?([eE][+-]?\\d+)?|NAN|(POSITIVE|NEGATIVE)_INFINITY");
  private static final Pattern BASE64 = Pattern.compile("[A-Za-z0-9+/]+={0,2}");

  private static final long DAY_SECONDS = 86_400;

  /** The years 1678 to 2261, which are those that every unit can express. */
  private static final long USUAL_SECONDS = Long.MAX_VALUE / TimeLiterals.NANOS;

  /** MySQL's TIME is a duration of up to 839 hours. */
  private static final long MAX_DURATION_SECONDS = 839 * 3600;

  @Override
  public String apply(String json) {
    if (json.equals("-0.0") && column.isFloat()) {
      return json;
    }
    Object value = Json.read(json, Object.class);
    String text =
        column.array() && value instanceof List<?> list
            ? Literals.array(list, this::element)
            : element(value);
    return column.isTemporal() ? TimeLiterals.toMicros(text, cutsNanos) : text;
  }

  private String element(Object value) {
    if (value instanceof String text) {
      return text(Literals.text(text));
    }
    if (column.isJson()) {
      return Json.write(value);
    }
    if (value instanceof Map<?, ?> map) {
      return object(map);
    }
    if (value instanceof Number number && column.isTemporal()) {
      return temporal(number);
    }
    if (value instanceof Boolean truth && (column.isNumber() || column.isBits())) {
      return truth ? "1" : "0";
    }
    boolean readsAsItIs =
        value instanceof List<?>
            ? column.isExtension("vector") || column.isExtension("halfvec")
            : !column.base().equals("bytea") && !column.isBits();
    if (!readsAsItIs) {
      throw unreadable();
    }
    return Json.write(value);
  }

  private String object(Map<?, ?> map) {
    if (column.base().equals("numeric")
        && map.get("scale") instanceof Integer scale
        && map.get("value") instanceof String unscaled) {
      return Literals.decimal(ValueAdapter.base64(unscaled), scale);
    }
    if (column.base().equals("point") && map.containsKey("x")) {
      return Literals.point(map);
    }
    if (column.base().equals("circle") && map.containsKey("radius")) {
      return Literals.circle(map);
    }
    if (column.base().equals("line") && map.containsKey("c")) {
      return Literals.line(map);
    }
    if (column.isTemporal()) {
      return StructuredTimes.any(map);
    }
    if ((column.base().equals("bytea") || column.isSpatial())
        && map.get("wkb") instanceof String wkb) {
      String bytea =
          Literals.extendedWkb(
              ValueAdapter.base64(wkb), map.get("srid") instanceof Number srid ? srid : null);
      return column.isSpatial() ? bytea.substring(2) : bytea;
    }
    if (column.isExtension("hstore")) {
      return Literals.hstore(map);
    }
    if (column.isExtension("sparsevec")) {
      return Literals.sparseVector(map);
    }
    throw unreadable();
  }

  private IllegalArgumentException unreadable() {
    return new IllegalArgumentException(
        "has no schema, and its JSON is not that of a " + column + "; make the column jsonb");
  }

  private String temporal(Number number) {
    if (!(number instanceof Long || number instanceof Integer)) {
      throw unreadable();
    }
    long count = number.longValue();
    if (column.base().equals("date")) {
      return TimeLiterals.date(count);
    }
    if (column.isTimestamp()) {
      return TimeLiterals.timestamp(count, unit(count, USUAL_SECONDS));
    }
    if (column.isInterval() && !source.timeIsDuration()) {
      return TimeLiterals.clock(count, TimeLiterals.MICROS);
    }
    return TimeLiterals.clock(
        count, unit(count, column.isInterval() ? MAX_DURATION_SECONDS : DAY_SECONDS));
  }

  /**
   * How many of the count make a second. With no setting to say so, Debezium's default is taken
   * only if it is the coarsest unit that gives a usual value: 1.7e12 is 2024 in milliseconds and
   * January 1970 in microseconds, so a column of microseconds does not take it.
   */
  private long unit(long count, long usualSeconds) {
    boolean coarse = !column.modifiers().isEmpty() && column.modifiers().get(0) <= 3;
    long adaptive =
        coarse && (column.isTimestamp() || !source.timeIsDuration())
            ? TimeLiterals.MILLIS
            : TimeLiterals.MICROS;
    return switch (adapters.options().timeMode()) {
      case "connect" -> TimeLiterals.MILLIS;
      case "microseconds" -> TimeLiterals.MICROS;
      case "nanoseconds" -> TimeLiterals.NANOS;
      case "adaptive" -> adaptive;
      case "adaptive_time_microseconds" -> column.isTimestamp() ? adaptive : TimeLiterals.MICROS;
      default -> {
        long seconds = Math.abs(count / adaptive);
        boolean epochItself =
            column.isTimestamp() ? Math.abs(count / TimeLiterals.MILLIS) < DAY_SECONDS : count == 0;
        boolean couldBeCoarser =
            adaptive != TimeLiterals.MILLIS
                && Math.abs(count / TimeLiterals.MILLIS)
                    <= (column.isTimestamp() ? usualSeconds : DAY_SECONDS);
        if (!epochItself
            && !TimeLiterals.isInfinite(count)
            && (couldBeCoarser || seconds > usualSeconds)) {
          throw new IllegalArgumentException(
              "has no schema to give its unit; set time.precision.mode as it is at the source, where the default is adaptive");
        }
        yield adaptive;
      }
    };
  }

  private String text(String text) {
    if (column.base().equals("bytea")) {
      return adapters.binary(text);
    }
    if (column.isJson() && adapters.options().removesNul()) {
      return NulRemover.fromJson(text);
    }
    if (column.base().equals("uuid")) {
      return adapters.uuidInText(text);
    }
    if (column.isBits()) {
      return Literals.bits(
          ValueAdapter.base64(text), column.modifiers().isEmpty() ? 1 : column.modifiers().get(0));
    }
    if (column.base().equals("numeric") || column.base().equals("money")) {
      return decimal(text);
    }
    if (column.isExtension("hstore")) {
      return Literals.hstore(Json.read(text, Map.class));
    }
    if (column.isTemporal()) {
      return TimeLiterals.iso(
          column.base().endsWith("with time zone") ? text : TimeLiterals.withoutZone(text));
    }
    return column.isNumber() ? Literals.spelledNumber(text) : text;
  }

  /** In precise mode a number with a declared scale is base64, which "1234" also is. */
  private String decimal(String text) {
    boolean money = column.base().equals("money");
    boolean scaled = money || !column.modifiers().isEmpty();
    boolean asDigits =
        !adapters.options().decimalMode().equals("precise") && DECIMAL.matcher(text).matches();
    boolean asBase64 =
        !adapters.options().decimalMode().equals("string")
            && scaled
            && text.length() % 4 == 0
            && BASE64.matcher(text).matches();
    if (asDigits && asBase64) {
      throw new IllegalArgumentException(
          "reads both as digits and as base64; set decimal.handling.mode as it is at the source");
    }
    return asBase64
        ? Literals.decimal(ValueAdapter.base64(text), money ? 2 : column.scale())
        : Literals.spelledNumber(text);
  }
}
