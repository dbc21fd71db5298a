package dev.pawl.value;

import static java.util.Objects.requireNonNull;

import dev.pawl.model.ColumnType;
import dev.pawl.source.SourceBlock;
import dev.pawl.source.SourceTraits;
import io.debezium.data.Bits;
import io.debezium.data.EnumSet;
import io.debezium.data.Uuid;
import io.debezium.data.VariableScaleDecimal;
import io.debezium.data.Xml;
import io.debezium.data.geometry.Geography;
import io.debezium.data.geometry.Geometry;
import io.debezium.data.geometry.Point;
import io.debezium.time.Interval;
import io.debezium.time.IsoDate;
import io.debezium.time.IsoTime;
import io.debezium.time.IsoTimestamp;
import io.debezium.time.MicroDuration;
import io.debezium.time.MicroTime;
import io.debezium.time.MicroTimestamp;
import io.debezium.time.NanoDuration;
import io.debezium.time.NanoTime;
import io.debezium.time.NanoTimestamp;
import io.debezium.time.Year;
import io.debezium.time.ZonedTime;
import io.debezium.time.ZonedTimestamp;
import java.math.BigDecimal;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Objects;
import java.util.function.Function;
import org.apache.kafka.connect.data.Decimal;
import org.apache.kafka.connect.data.Schema;
import org.apache.kafka.connect.data.Struct;
import org.apache.kafka.connect.data.Time;
import org.apache.kafka.connect.data.Timestamp;

/** The PostgreSQL type for a Connect schema, and how to write its values as that type's text. */
record WireType(String type, Function<Object, String> encoder) {
  private static final String TIMESTAMP = "timestamp without time zone";
  private static final String TIME = "time without time zone";
  private static final WireType TEXT = new WireType("text", Literals::text);
  private static final WireType JSON = new WireType("jsonb", Literals::json);
  private static final WireType GEOMETRY =
      new WireType(
          "bytea",
          value -> {
            byte[] wkb = ((Struct) value).getBytes("wkb");
            if (wkb == null) {
              throw new IllegalArgumentException("is a geometry without its wkb");
            }
            return Literals.extendedWkb(wkb, ((Struct) value).getInt32("srid"));
          });

  private static final int MAX_CHAR_LENGTH = 10_485_760;

  /** By logical name, or else by Connect's type. docs/types.md is checked against this. */
  static final Map<String, WireType> TABLE =
      Map.ofEntries(
          row("BOOLEAN", "boolean", Object::toString),
          row("INT8", "smallint", Object::toString),
          row("INT16", "smallint", Object::toString),
          row("INT32", "integer", Object::toString),
          row("INT64", "bigint", Object::toString),
          row("FLOAT32", "real", Object::toString),
          row("FLOAT64", "double precision", Object::toString),
          Map.entry("STRING", TEXT),
          row("BYTES", "bytea", Literals::bytea),
          Map.entry("MAP", JSON),
          Map.entry("STRUCT", JSON),
          row(Decimal.LOGICAL_NAME, "numeric", value -> Literals.decimal((BigDecimal) value)),
          row(
              VariableScaleDecimal.LOGICAL_NAME,
              "numeric",
              value ->
                  Literals.decimal(
                      ((Struct) value).getBytes("value"), ((Struct) value).getInt32("scale"))),
          row(Bits.LOGICAL_NAME, "bit varying", value -> Literals.bits(Literals.bytes(value), 1)),
          row(io.debezium.data.Json.LOGICAL_NAME, "jsonb", Literals::text),
          row(Uuid.LOGICAL_NAME, "uuid", Literals::text),
          row(Xml.LOGICAL_NAME, "xml", Literals::text),
          Map.entry(io.debezium.data.Enum.LOGICAL_NAME, TEXT),
          Map.entry(EnumSet.LOGICAL_NAME, TEXT),
          row(Point.LOGICAL_NAME, "point", Literals::point),
          row("io.debezium.data.geometry.Circle", "circle", Literals::circle),
          row("io.debezium.data.geometry.Line", "line", Literals::line),
          row("io.debezium.time.StructuredDate", "date", StructuredTimes::moment),
          row("io.debezium.time.StructuredTimestamp", TIMESTAMP, StructuredTimes::moment),
          row(
              "io.debezium.time.StructuredZonedTimestamp",
              "timestamp with time zone",
              StructuredTimes::moment),
          row("io.debezium.time.StructuredTime", TIME, StructuredTimes::timeOfDay),
          row(
              "io.debezium.time.StructuredZonedTime",
              "time with time zone",
              StructuredTimes::timeOfDay),
          row("io.debezium.time.StructuredDuration", "interval", StructuredTimes::duration),
          Map.entry(Geometry.LOGICAL_NAME, GEOMETRY),
          Map.entry(Geography.LOGICAL_NAME, GEOMETRY),
          row(Year.SCHEMA_NAME, "integer", Object::toString),
          row(io.debezium.time.Date.SCHEMA_NAME, "date", value -> TimeLiterals.date(count(value))),
          row(
              org.apache.kafka.connect.data.Date.LOGICAL_NAME,
              "date",
              value -> TimeLiterals.date(Math.floorDiv(count(value), 86_400_000))),
          row(IsoDate.SCHEMA_NAME, "date", WireType::localIso),
          row(io.debezium.time.Timestamp.SCHEMA_NAME, TIMESTAMP, timestamp(TimeLiterals.MILLIS)),
          row(Timestamp.LOGICAL_NAME, TIMESTAMP, timestamp(TimeLiterals.MILLIS)),
          row(MicroTimestamp.SCHEMA_NAME, TIMESTAMP, timestamp(TimeLiterals.MICROS)),
          row(NanoTimestamp.SCHEMA_NAME, TIMESTAMP, timestamp(TimeLiterals.NANOS)),
          row(IsoTimestamp.SCHEMA_NAME, TIMESTAMP, WireType::localIso),
          row(
              ZonedTimestamp.SCHEMA_NAME,
              "timestamp with time zone",
              value -> TimeLiterals.iso(Literals.text(value))),
          row(io.debezium.time.Time.SCHEMA_NAME, TIME, clock(TimeLiterals.MILLIS)),
          row(Time.LOGICAL_NAME, TIME, clock(TimeLiterals.MILLIS)),
          row(MicroTime.SCHEMA_NAME, TIME, clock(TimeLiterals.MICROS)),
          row(NanoTime.SCHEMA_NAME, TIME, clock(TimeLiterals.NANOS)),
          row(IsoTime.SCHEMA_NAME, TIME, value -> TimeLiterals.withoutZone(Literals.text(value))),
          row(ZonedTime.SCHEMA_NAME, "time with time zone", Literals::text),
          row(MicroDuration.SCHEMA_NAME, "interval", clock(TimeLiterals.MICROS)),
          row(NanoDuration.SCHEMA_NAME, "interval", clock(TimeLiterals.NANOS)),
          row(Interval.SCHEMA_NAME, "interval", Literals::text));

  /** A column's type at the source, as `column.propagate.source.type` adds it. */
  private record Declared(String type, long length, long scale) {
    static Declared of(Schema schema) {
      // PostgreSQL names an array type after its elements, with an underscore in front.
      return new Declared(
          FieldAccess.text(ColumnDescriber.propagated(schema, "type"))
              .toLowerCase(Locale.ROOT)
              .replaceFirst("^_", ""),
          SourceBlock.countOf(ColumnDescriber.propagated(schema, "length")),
          SourceBlock.countOf(ColumnDescriber.propagated(schema, "scale")));
    }
  }

  static WireType of(Schema schema, SourceTraits source) {
    return of(schema, source, Declared.of(schema));
  }

  private static WireType of(Schema schema, SourceTraits source, Declared declared) {
    if (schema.type() == Schema.Type.ARRAY) {
      if (schema.valueSchema().type() == Schema.Type.ARRAY) {
        return JSON;
      }
      WireType element = of(schema.valueSchema(), source, declared);
      return new WireType(
          element.type + "[]", value -> Literals.array((List<?>) value, element.encoder));
    }
    String name = String.valueOf(schema.name());
    WireType general = requireNonNull(TABLE.getOrDefault(name, TABLE.get(schema.type().name())));
    Map<String, String> parameters = Objects.requireNonNullElse(schema.parameters(), Map.of());
    if (name.equals(Decimal.LOGICAL_NAME)) {
      return decimal(general, parameters);
    }
    if (name.equals(Bits.LOGICAL_NAME)) {
      int length = Integer.parseInt(parameters.getOrDefault("length", "0"));
      return length <= 0 || length == Integer.MAX_VALUE
          ? general
          : new WireType(general.type, value -> Literals.bits(Literals.bytes(value), length));
    }
    if (source.timeIsDuration() && general.type.equals(TIME)) {
      return new WireType("interval", general.encoder);
    }
    return propagated(general, declared, source);
  }

  private static WireType decimal(WireType general, Map<String, String> parameters) {
    int scale = Integer.parseInt(parameters.getOrDefault(Decimal.SCALE_FIELD, "0"));
    int precision = Integer.parseInt(parameters.getOrDefault("connect.decimal.precision", "0"));
    if (precision < 1 || precision > 1000) {
      return general;
    }
    if (scale >= 0 && scale <= 1000) {
      return new WireType("numeric(" + precision + "," + scale + ")", general.encoder);
    }
    // Debezium reads the eleven bits of a negative scale as unsigned.
    int digits = precision + (scale < 0 ? -scale : 2048 - scale);
    return new WireType(
        digits < 1 || digits > 1000 ? "numeric" : "numeric(" + digits + ",0)",
        value -> {
          BigDecimal number = (BigDecimal) value;
          boolean whole = number.remainder(BigDecimal.ONE).signum() == 0;
          if (!whole) {
            throw new IllegalArgumentException("has a fraction that its own schema rules out");
          }
          return number.toBigInteger().toString();
        });
  }

  private static WireType propagated(WireType general, Declared declared, SourceTraits source) {
    String sourceType = declared.type();
    if (general.type.equals("bigint") && sourceType.startsWith("bigint unsigned")) {
      return new WireType("numeric(20,0)", value -> Long.toUnsignedString((Long) value));
    }
    if (general.type.equals("text")
        && sourceType.matches(
            source.sharesTypeNamesWithTarget()
                ? "numeric|money"
                : "numeric.*|decimal.*|(small)?money|number|float")) {
      return decimalAsString(declared);
    }
    if (general.type.equals("text") && sourceType.equals("uniqueidentifier")) {
      return new WireType("uuid", general.encoder);
    }
    if (general.type.equals("text") && sourceType.equals("bpchar")) {
      boolean limited = declared.length() > 0 && declared.length() <= MAX_CHAR_LENGTH;
      return new WireType(
          limited ? "character(" + declared.length() + ")" : "bpchar",
          value -> {
            String text = Literals.text(value);
            if (limited && text.codePointCount(0, text.length()) > declared.length()) {
              throw new IllegalArgumentException("is longer than its own schema allows");
            }
            return text;
          });
    }
    boolean lookAlike =
        general.type.equals("text")
            ? ColumnType.SENT_AS_TEXT.contains(sourceType)
            : general.type.equals("jsonb") && sourceType.equals("json");
    return lookAlike && source.sharesTypeNamesWithTarget()
        ? new WireType(sourceType, general.encoder)
        : general;
  }

  private static WireType decimalAsString(Declared declared) {
    boolean limited =
        declared.length() > 0
            && declared.length() <= 1000
            && declared.scale() >= 0
            && declared.scale() <= declared.length();
    return new WireType(
        limited ? "numeric(" + declared.length() + "," + declared.scale() + ")" : "numeric",
        value -> {
          String text = Literals.text(value);
          int point = text.indexOf('.');
          if (limited && point >= 0 && text.length() - point - 1 > declared.scale()) {
            throw new IllegalArgumentException("has more decimals than its own schema allows");
          }
          return Literals.spelledNumber(text);
        });
  }

  private static Function<Object, String> timestamp(long perSecond) {
    return value -> TimeLiterals.timestamp(count(value), perSecond);
  }

  private static Function<Object, String> clock(long perSecond) {
    return value -> TimeLiterals.clock(count(value), perSecond);
  }

  private static String localIso(Object value) {
    return TimeLiterals.iso(TimeLiterals.withoutZone(Literals.text(value)));
  }

  private static Map.Entry<String, WireType> row(
      String name, String type, Function<Object, String> encoder) {
    return Map.entry(name, new WireType(type, encoder));
  }

  @SuppressWarnings("JavaUtilDate") // Connect's own logical types are dates.
  private static long count(Object value) {
    return value instanceof java.util.Date date ? date.getTime() : ((Number) value).longValue();
  }
}
