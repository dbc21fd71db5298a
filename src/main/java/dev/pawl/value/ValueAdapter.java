package dev.pawl.value;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.pawl.json.Json;
import dev.pawl.model.ColumnType;
import java.math.BigDecimal;
import java.nio.ByteBuffer;
import java.nio.charset.CharacterCodingException;
import java.util.Base64;
import java.util.HexFormat;
import java.util.Map;
import java.util.function.UnaryOperator;
import org.jspecify.annotations.Nullable;

/** Rewrites values for columns that have another type than their fields. */
record ValueAdapter(ValueOptions options) {
  private static final int UUID_BYTES = 16;

  /** For the text of a field whose natural type is {@code field}. */
  UnaryOperator<String> typed(ColumnType field, ColumnType column) {
    if (field.array() && (column.isExtension("vector") || column.isExtension("halfvec"))) {
      return text -> "[" + text.substring(1, text.length() - 1).replace("\"", "") + "]";
    }
    UnaryOperator<String> element = typedElement(field, column);
    if (element == null) {
      return UnaryOperator.identity();
    }
    return field.array() ? text -> Literals.withElements(text, element) : element;
  }

  private @Nullable UnaryOperator<String> typedElement(ColumnType field, ColumnType column) {
    String from = field.base();
    String to = column.base();
    if (from.equals("text") && column.isNumber()) {
      return Literals::spelledNumber;
    }
    if (from.equals("text") && column.isJson() && options.removesNul()) {
      return NulRemover::fromJson;
    }
    if (from.equals("text") && to.equals("bytea")) {
      return text -> {
        if (options.binaryMode().equals("bytes")) {
          throw new IllegalArgumentException(
              "is text for a bytea column; set binary.handling.mode as it is at the source");
        }
        return binary(text);
      };
    }
    if (from.equals("real") && to.equals("double precision")) {
      return text -> Double.toString(Float.parseFloat(text));
    }
    if (from.equals("boolean") && (column.isNumber() || column.isBits())) {
      return text -> text.equals("true") ? "1" : "0";
    }
    if (column.isInteger() && (from.equals("numeric") || field.isFloat())) {
      return text -> Literals.decimal(new BigDecimal(text).stripTrailingZeros());
    }
    if (from.equals("jsonb") && column.isExtension("sparsevec")) {
      return text -> Literals.sparseVector(Json.read(text, Map.class));
    }
    if (from.equals("bytea") && to.equals("uuid")) {
      return ValueAdapter::uuid;
    }
    if (from.equals("text") && to.equals("uuid") && options.binaryMode().startsWith("base64")) {
      return this::uuidInText;
    }
    if (from.equals("jsonb") && column.isExtension("hstore")) {
      return text -> Literals.hstore(Json.read(text, Map.class));
    }
    if (from.equals("bytea") && !to.equals("bytea")) {
      return column.isSpatial() ? text -> text.substring(2) : ValueAdapter::textSentAsBytes;
    }
    return null;
  }

  /**
   * PostgreSQL reads 32 hexadecimal digits as a uuid. Bytes of any other length may be its text.
   */
  private static String uuid(String bytea) {
    return bytea.length() == 2 + 2 * UUID_BYTES ? bytea.substring(2) : textSentAsBytes(bytea);
  }

  /** Sixteen bytes in base64 end in two signs of padding, which no spelling of a uuid does. */
  String uuidInText(String text) {
    return text.endsWith("==") ? uuid(Literals.bytea(base64(text))) : text;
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

  String binary(String text) {
    return options.binaryMode().equals("hex") ? "\\x" + text : Literals.bytea(base64(text));
  }

  static byte[] base64(String text) {
    try {
      return Base64.getDecoder().decode(text.replace('-', '+').replace('_', '/'));
    } catch (IllegalArgumentException e) {
      throw new IllegalArgumentException(
          "is not base64; set binary.handling.mode as it is at the source", e);
    }
  }
}
