package dev.pawl.value;

import dev.pawl.json.Json;
import java.math.BigDecimal;
import java.math.BigInteger;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.BitSet;
import java.util.HexFormat;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.StringJoiner;
import java.util.function.Function;
import java.util.function.UnaryOperator;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.apache.kafka.connect.data.Struct;
import org.jspecify.annotations.Nullable;
import org.postgresql.jdbc.PgArray;
import org.postgresql.util.HStoreConverter;

/**
 * Connect values in PostgreSQL's text forms. A value that has none is an {@link
 * IllegalArgumentException}, whose message completes "the value ...".
 */
public final class Literals {
  private static final Pattern ELEMENT = Pattern.compile("\"((?:[^\"\\\\]++|\\\\.)*+)\"");
  private static final Pattern ESCAPE = Pattern.compile("\\\\(.)");

  /** PostgreSQL's numeric ends well before this many digits on either side of the point. */
  private static final int MAX_SCALE = 150_000;

  private Literals() {}

  static String text(Object value) {
    String text = (String) value;
    if (text.indexOf('\0') >= 0) {
      throw new IllegalArgumentException(
          "has the character U+0000, which PostgreSQL's text cannot hold (outside a key, nul.character.handling=remove takes it out)");
    }
    return text;
  }

  static byte[] bytes(Object value) {
    if (value instanceof ByteBuffer buffer) {
      byte[] copy = new byte[buffer.remaining()];
      buffer.duplicate().get(copy);
      return copy;
    }
    return (byte[]) value;
  }

  static String bytea(Object value) {
    return "\\x" + HexFormat.of().formatHex(bytes(value));
  }

  static String decimal(BigDecimal value) {
    if (Math.abs((long) value.scale()) > MAX_SCALE) {
      throw new IllegalArgumentException("has more digits than PostgreSQL's numeric");
    }
    return value.toPlainString();
  }

  static String decimal(byte[] unscaled, int scale) {
    return decimal(new BigDecimal(new BigInteger(unscaled), scale));
  }

  /** Debezium's spelling of a numeric in string mode. */
  static String spelledNumber(String text) {
    return switch (text) {
      case "NAN" -> "NaN";
      case "POSITIVE_INFINITY" -> "Infinity";
      case "NEGATIVE_INFINITY" -> "-Infinity";
      default -> text;
    };
  }

  /** Bits arrive as one little-endian number without its high zero bytes. */
  static String bits(byte[] littleEndian, int length) {
    BitSet set = BitSet.valueOf(littleEndian);
    char[] digits = new char[Math.max(length, set.length())];
    for (int i = 0; i < digits.length; i++) {
      digits[digits.length - 1 - i] = set.get(i) ? '1' : '0';
    }
    return new String(digits);
  }

  static String point(@Nullable Object point) {
    return "(" + FieldAccess.get(point, "x") + "," + FieldAccess.get(point, "y") + ")";
  }

  static String circle(Object circle) {
    return "<"
        + point(FieldAccess.get(circle, "center"))
        + ","
        + FieldAccess.get(circle, "radius")
        + ">";
  }

  static String line(Object line) {
    return "{"
        + FieldAccess.get(line, "a")
        + ","
        + FieldAccess.get(line, "b")
        + ","
        + FieldAccess.get(line, "c")
        + "}";
  }

  /** WKB with the reference system folded in, which PostGIS reads as it is. */
  static String extendedWkb(byte[] wkb, @Nullable Number srid) {
    if (srid == null || srid.intValue() == 0 || wkb.length < 5) {
      return bytea(wkb);
    }
    ByteOrder order = wkb[0] == 0 ? ByteOrder.BIG_ENDIAN : ByteOrder.LITTLE_ENDIAN;
    int type = ByteBuffer.wrap(wkb).order(order).getInt(1);
    int hasSrid = 0x2000_0000;
    if ((type & hasSrid) != 0) {
      return bytea(wkb);
    }
    return bytea(
        ByteBuffer.allocate(wkb.length + 4)
            .order(order)
            .put(wkb[0])
            .putInt(type | hasSrid)
            .putInt(srid.intValue())
            .put(wkb, 5, wkb.length - 5)
            .array());
  }

  static String array(List<?> elements, Function<Object, String> encoder) {
    StringJoiner out = new StringJoiner(",", "{", "}");
    for (Object element : elements) {
      out.add(element == null ? "NULL" : quoted(encoder.apply(element)));
    }
    return out.toString();
  }

  /** Rewrites each element of an array that {@link #array} wrote. */
  static String withElements(String array, UnaryOperator<String> rewrite) {
    return ELEMENT
        .matcher(array)
        .replaceAll(
            match ->
                Matcher.quoteReplacement(
                    quoted(rewrite.apply(ESCAPE.matcher(match.group(1)).replaceAll("$1")))));
  }

  static String hstore(Map<?, ?> pairs) {
    return HStoreConverter.toString(pairs);
  }

  /** Without a schema, a map whose keys are numbers comes as a list of pairs. */
  static String sparseVector(Map<?, ?> struct) {
    Object vector = struct.get("vector");
    Stream<List<?>> pairs;
    if (vector instanceof Map<?, ?> map) {
      pairs = map.entrySet().stream().map(entry -> List.of(entry.getKey(), entry.getValue()));
    } else if (vector instanceof List<?> list
        && list.stream().allMatch(pair -> pair instanceof List<?> both && both.size() == 2)) {
      pairs = list.stream().map(pair -> (List<?>) pair);
    } else {
      throw new IllegalArgumentException("is not a sparse vector");
    }
    return pairs
        .map(pair -> pair.get(0) + ":" + pair.get(1))
        .collect(Collectors.joining(",", "{", "}/" + struct.get("dimensions")));
  }

  static String quoted(String text) {
    StringBuilder out = new StringBuilder(text.length() + 2);
    PgArray.escapeArrayElement(out, text);
    return out.toString();
  }

  public static String json(@Nullable Object value) {
    return Json.write(plain(value));
  }

  private static @Nullable Object plain(@Nullable Object value) {
    Map<String, @Nullable Object> object = new LinkedHashMap<>();
    if (value instanceof Struct struct) {
      struct
          .schema()
          .fields()
          .forEach(
              field -> object.put(field.name(), plain(struct.getWithoutDefault(field.name()))));
      return object;
    }
    if (value instanceof Map<?, ?> map) {
      map.forEach((key, member) -> object.put(String.valueOf(key), plain(member)));
      return object;
    }
    return value instanceof List<?> list ? list.stream().map(Literals::plain).toList() : value;
  }
}
