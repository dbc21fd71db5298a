package dev.pawl.debezium;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.pawl.core.ColumnType;
import dev.pawl.core.Json;
import java.math.BigDecimal;
import java.nio.ByteBuffer;
import java.nio.charset.CharacterCodingException;
import java.util.Base64;
import java.util.HexFormat;
import java.util.List;
import java.util.Map;
import java.util.function.UnaryOperator;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;

/**
 * Reads values for columns that the user typed: where the record has another type, or none.
 *
 * @param binaryMode the source's `binary.handling.mode`
 * @param decimalMode the source's `decimal.handling.mode`, or empty if the user has not said
 */
record Adapters(String binaryMode, String decimalMode) {
  private static final Pattern ELEMENT = Pattern.compile("\"([^\"]*)\"");
  private static final Pattern DECIMAL =
      Pattern.compile("[+-]?\\d+(\\.\\d+)?([eE][+-]?\\d+)?|NAN|(POSITIVE|NEGATIVE)_INFINITY");
  private static final Pattern BASE64 = Pattern.compile("[A-Za-z0-9+/]+={0,2}");

  /** For the text of a field whose natural type is {@code field}. */
  UnaryOperator<String> typed(ColumnType field, ColumnType column) {
    if (field.array() && column.base().matches("(.*\\.)?(vector|halfvec)")) {
      return text -> "[" + text.substring(1, text.length() - 1).replace("\"", "") + "]";
    }
    UnaryOperator<String> element = typedElement(field, column);
    if (element == null) {
      return UnaryOperator.identity();
    }
    if (!field.array()) {
      return element;
    }
    return text ->
        ELEMENT
            .matcher(text)
            .replaceAll(
                match ->
                    Matcher.quoteReplacement(
                        Literals.quoted(element.apply(match.group(1).replace("\\\\", "\\")))));
  }

  private @Nullable UnaryOperator<String> typedElement(ColumnType field, ColumnType column) {
    String from = field.base();
    String to = column.base();
    if (from.equals("text") && column.isNumber()) {
      return Literals::spelledNumber;
    }
    if (from.equals("text") && to.equals("bytea")) {
      return text -> {
        if (binaryMode.equals("bytes")) {
          throw new IllegalArgumentException(
              "is text for a bytea column; set binary.handling.mode as it is at the source");
        }
        return binary(text);
      };
    }
    if (from.equals("real") && to.equals("double precision")) {
      return text -> Double.toString(Float.parseFloat(text));
    }
    if (from.equals("boolean") && (column.isNumber() || to.startsWith("bit"))) {
      return text -> text.equals("true") ? "1" : "0";
    }
    if (column.isInteger() && (from.equals("numeric") || field.isFloat())) {
      return text -> Literals.decimal(new BigDecimal(text).stripTrailingZeros());
    }
    if (from.equals("jsonb") && to.endsWith("hstore") && !field.array()) {
      return text -> Literals.hstore(Json.read(text, Map.class));
    }
    if (from.equals("bytea") && !to.equals("bytea")) {
      return column.isSpatial() ? text -> text.substring(2) : Adapters::textSentAsBytes;
    }
    return null;
  }

  /** `include.unknown.datatypes` sends a value's text as bytes. */
  private static String textSentAsBytes(String bytea) {
    try {
      return Literals.text(
          UTF_8
              .newDecoder()
              .decode(ByteBuffer.wrap(HexFormat.of().parseHex(bytea.substring(2))))
              .toString());
    } catch (CharacterCodingException e) {
      throw new IllegalArgumentException("is binary, and the column is not bytea", e);
    }
  }

  /** For the JSON text of a field that came without a schema. */
  UnaryOperator<String> untyped(ColumnType column) {
    return text -> {
      if (text.equals("-0.0") && column.isFloat()) {
        return text;
      }
      Object value = Json.read(text, Object.class);
      if (column.array() && value instanceof List<?> list) {
        return Literals.array(list, element -> untypedElement(element, column));
      }
      return untypedElement(value, column);
    };
  }

  private String untypedElement(Object value, ColumnType column) {
    String type = column.base();
    if (value instanceof String text) {
      return untypedText(Literals.text(text), column);
    }
    if (value instanceof Number number && column.isTemporal()) {
      // Debezium counts milliseconds where the column has at most three fractional digits.
      long unit =
          !column.modifiers().isEmpty() && column.modifiers().get(0) <= 3
              ? Times.MILLIS
              : Times.MICROS;
      if (type.equals("date")) {
        return Times.date(number.longValue());
      }
      return type.startsWith("timestamp")
          ? Times.timestamp(number.longValue(), unit)
          : Times.clock(number.longValue(), type.startsWith("time") ? unit : Times.MICROS);
    }
    if (value instanceof Boolean truth && (column.isNumber() || type.startsWith("bit"))) {
      return truth ? "1" : "0";
    }
    if (value instanceof Map<?, ?> map) {
      if (type.equals("numeric")
          && map.get("scale") instanceof Integer scale
          && map.get("value") instanceof String unscaled) {
        return Literals.decimal(base64(unscaled), scale);
      }
      if (type.equals("point")) {
        return "(" + map.get("x") + "," + map.get("y") + ")";
      }
      if (type.endsWith("hstore")) {
        return Literals.hstore(map);
      }
    }
    return Json.write(value);
  }

  private String untypedText(String text, ColumnType column) {
    String type = column.base();
    if (type.equals("bytea")) {
      return binary(text);
    }
    if (type.startsWith("bit")) {
      return Literals.bits(
          base64(text), column.modifiers().isEmpty() ? 1 : column.modifiers().get(0));
    }
    if (type.equals("numeric") || type.equals("money")) {
      return untypedDecimal(text, column);
    }
    if (type.endsWith("hstore")) {
      return Literals.hstore(Json.read(text, Map.class));
    }
    if (column.isTemporal()) {
      return Times.exact(
          Times.iso(type.endsWith("with time zone") ? text : Times.withoutZone(text)));
    }
    return column.isNumber() ? Literals.spelledNumber(text) : text;
  }

  /** In precise mode a number with a declared scale is base64, which "1234" also is. */
  private String untypedDecimal(String text, ColumnType column) {
    boolean money = column.base().equals("money");
    boolean scaled = money || !column.modifiers().isEmpty();
    boolean asDigits = !decimalMode.equals("precise") && DECIMAL.matcher(text).matches();
    boolean asBase64 =
        !decimalMode.equals("string")
            && scaled
            && text.length() % 4 == 0
            && BASE64.matcher(text).matches();
    if (asDigits && asBase64) {
      throw new IllegalArgumentException(
          "reads both as digits and as base64; set decimal.handling.mode as it is at the source");
    }
    return asBase64
        ? Literals.decimal(base64(text), money ? 2 : column.scale())
        : Literals.spelledNumber(text);
  }

  private String binary(String text) {
    return binaryMode.equals("hex") ? "\\x" + text : Literals.bytea(base64(text));
  }

  private static byte[] base64(String text) {
    try {
      return Base64.getDecoder().decode(text.replace('-', '+').replace('_', '/'));
    } catch (IllegalArgumentException e) {
      throw new IllegalArgumentException(
          "is not base64; set binary.handling.mode as it is at the source", e);
    }
  }
}
