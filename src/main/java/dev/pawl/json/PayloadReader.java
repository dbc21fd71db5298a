package dev.pawl.json;

import com.fasterxml.jackson.core.JsonParser;
import com.fasterxml.jackson.core.JsonToken;
import java.io.IOException;
import java.math.BigDecimal;
import java.math.BigInteger;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Function;
import org.apache.kafka.connect.data.Decimal;
import org.apache.kafka.connect.data.Schema;
import org.apache.kafka.connect.data.Time;
import org.apache.kafka.connect.data.Timestamp;
import org.apache.kafka.connect.errors.DataException;
import org.jspecify.annotations.Nullable;

/** Reads JSON values of one Connect schema from a token stream, with no tree in between. */
@FunctionalInterface
interface PayloadReader {
  /** Reads the value that starts at the parser's current token. */
  @Nullable Object read(JsonParser in) throws IOException;

  /** Takes what gives the readers of the schemas within this one. */
  static PayloadReader of(Schema schema, Function<Schema, PayloadReader> parts) {
    PayloadReader present = logical(schema, plain(schema, parts));
    return in -> {
      if (!in.hasToken(JsonToken.VALUE_NULL)) {
        return present.read(in);
      }
      if (!schema.isOptional()) {
        throw mismatch(in, "a value");
      }
      return null;
    };
  }

  private static PayloadReader logical(Schema schema, PayloadReader plain) {
    return switch (String.valueOf(schema.name())) {
      case Decimal.LOGICAL_NAME -> {
        int scale = Integer.parseInt(schema.parameters().get(Decimal.SCALE_FIELD));
        yield in ->
            in.currentToken().isNumeric()
                ? in.getDecimalValue()
                : new BigDecimal(new BigInteger(binary(in)), scale);
      }
      case org.apache.kafka.connect.data.Date.LOGICAL_NAME ->
          in -> org.apache.kafka.connect.data.Date.toLogical(schema, integer(in).getIntValue());
      case Time.LOGICAL_NAME -> in -> Time.toLogical(schema, integer(in).getIntValue());
      case Timestamp.LOGICAL_NAME -> in -> Timestamp.toLogical(schema, integer(in).getLongValue());
      default -> plain;
    };
  }

  private static PayloadReader plain(Schema schema, Function<Schema, PayloadReader> parts) {
    return switch (schema.type()) {
      case BOOLEAN -> JsonParser::getBooleanValue;
      case INT8 ->
          in -> {
            int value = integer(in).getIntValue();
            if (value != (byte) value) {
              throw mismatch(in, "an int8");
            }
            return (byte) value;
          };
      case INT16 -> in -> integer(in).getShortValue();
      case INT32 -> in -> integer(in).getIntValue();
      case INT64 -> in -> integer(in).getLongValue();
      case FLOAT32 -> in -> Float.valueOf(floatText(in));
      case FLOAT64 -> in -> Double.valueOf(floatText(in));
      case STRING -> in -> expect(in, JsonToken.VALUE_STRING, "text").getText();
      case BYTES -> PayloadReader::binary;
      case ARRAY -> {
        PayloadReader element = parts.apply(schema.valueSchema());
        yield in -> list(in, element);
      }
      case MAP -> {
        PayloadReader key = parts.apply(schema.keySchema());
        PayloadReader value = parts.apply(schema.valueSchema());
        yield schema.keySchema().type() == Schema.Type.STRING
            ? in -> object(in, value)
            : in -> pairs(in, key, value);
      }
      case STRUCT -> new StructReader(schema, parts);
    };
  }

  /** Reads a value that has no schema. A number that a long or double would alter stays exact. */
  static @Nullable Object schemaless(JsonParser in) throws IOException {
    return switch (in.currentToken()) {
      case START_OBJECT -> object(in, PayloadReader::schemaless);
      case START_ARRAY -> list(in, PayloadReader::schemaless);
      case VALUE_STRING -> in.getText();
      case VALUE_TRUE, VALUE_FALSE -> in.getBooleanValue();
      case VALUE_NUMBER_INT ->
          in.getNumberType() == JsonParser.NumberType.BIG_INTEGER
              ? in.getDecimalValue()
              : (Object) in.getLongValue();
      case VALUE_NUMBER_FLOAT -> {
        double near = Double.parseDouble(in.getText());
        BigDecimal exact = in.getDecimalValue();
        yield Double.isFinite(near) && BigDecimal.valueOf(near).compareTo(exact) == 0
            ? (Object) near
            : exact;
      }
      default -> null;
    };
  }

  private static List<@Nullable Object> list(JsonParser in, PayloadReader element)
      throws IOException {
    expect(in, JsonToken.START_ARRAY, "an array");
    List<@Nullable Object> list = new ArrayList<>();
    while (in.nextToken() != JsonToken.END_ARRAY) {
      list.add(element.read(in));
    }
    return list;
  }

  private static Map<String, @Nullable Object> object(JsonParser in, PayloadReader value)
      throws IOException {
    expect(in, JsonToken.START_OBJECT, "an object");
    Map<String, @Nullable Object> map = new LinkedHashMap<>();
    for (String name = in.nextFieldName(); name != null; name = in.nextFieldName()) {
      in.nextToken();
      map.put(name, value.read(in));
    }
    return map;
  }

  private static Map<@Nullable Object, @Nullable Object> pairs(
      JsonParser in, PayloadReader key, PayloadReader value) throws IOException {
    expect(in, JsonToken.START_ARRAY, "an array of pairs");
    Map<@Nullable Object, @Nullable Object> map = new LinkedHashMap<>();
    while (in.nextToken() != JsonToken.END_ARRAY) {
      expect(in, JsonToken.START_ARRAY, "a pair").nextToken();
      Object first = key.read(in);
      in.nextToken();
      map.put(first, value.read(in));
      in.nextToken();
      expect(in, JsonToken.END_ARRAY, "a pair");
    }
    return map;
  }

  private static String floatText(JsonParser in) throws IOException {
    String text = in.getText();
    if (!in.currentToken().isNumeric()
        && !text.equals("NaN")
        && !text.equals("Infinity")
        && !text.equals("-Infinity")) {
      throw mismatch(in, "a number");
    }
    return text;
  }

  private static byte[] binary(JsonParser in) throws IOException {
    return expect(in, JsonToken.VALUE_STRING, "base64 text").getBinaryValue();
  }

  private static JsonParser integer(JsonParser in) {
    return expect(in, JsonToken.VALUE_NUMBER_INT, "an integer");
  }

  static JsonParser expect(JsonParser in, JsonToken token, String what) {
    if (!in.hasToken(token)) {
      throw mismatch(in, what);
    }
    return in;
  }

  private static DataException mismatch(JsonParser in, String what) {
    return new DataException(
        "The record's schema requires "
            + what
            + " in field "
            + in.getParsingContext().getCurrentName());
  }
}
