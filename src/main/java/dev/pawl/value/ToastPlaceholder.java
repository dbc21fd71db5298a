package dev.pawl.value;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.pawl.json.Json;
import java.math.BigDecimal;
import java.math.BigInteger;
import java.nio.ByteBuffer;
import java.util.Arrays;
import java.util.Base64;
import java.util.HexFormat;
import java.util.List;
import java.util.Map;
import java.util.UUID;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/**
 * Recognises Debezium's stand-in for an unchanged TOAST value, in the form it has for each type.
 */
final class ToastPlaceholder {
  private final String text;
  private final byte[] bytes;
  private final String base64;
  private final String asHstore;
  private final String asUuid;

  ToastPlaceholder(String setting) {
    boolean hex = setting.startsWith("hex:");
    bytes = hex ? HexFormat.of().parseHex(setting.substring(4)) : setting.getBytes(UTF_8);
    text = new String(bytes, UTF_8);
    base64 = Base64.getEncoder().encodeToString(bytes);
    asHstore = Json.write(Map.of(text, text));
    asUuid = UUID.nameUUIDFromBytes(bytes).toString();
  }

  boolean matches(@Nullable Object value) {
    if (value instanceof String string) {
      return string.equals(text) || string.equals(asHstore) || string.equals(base64);
    }
    if (value instanceof Number || value instanceof Boolean) {
      return false;
    }
    if (value instanceof byte[] || value instanceof ByteBuffer) {
      return Arrays.equals(bytes, Literals.bytes(value));
    }
    if (value instanceof List<?> list) {
      return list.size() == 1
          ? matches(list.get(0)) || asUuid.equals(list.get(0))
          : isBytesAsNumbers(list);
    }
    return value instanceof Map<?, ?> map && map.size() == 1 && text.equals(map.get(text));
  }

  /**
   * The form for an array of booleans, which a real array can have too. It is the text of the
   * column's value, as {@link Literals#array} writes it.
   */
  String asBooleans() {
    return Literals.array(
        IntStream.range(0, bytes.length).mapToObj(i -> bytes[i] != 0).toList(), Object::toString);
  }

  private boolean isBytesAsNumbers(List<?> list) {
    return list.size() == bytes.length
        && IntStream.range(0, bytes.length).allMatch(i -> isByte(list.get(i), bytes[i]));
  }

  /** A decimal holds the byte as its value or as its unscaled digits, in any of its wire forms. */
  private static boolean isByte(@Nullable Object element, byte wanted) {
    if (element instanceof BigDecimal decimal
        && decimal.unscaledValue().equals(BigInteger.valueOf(wanted))) {
      return true;
    }
    if (element instanceof Number number) {
      return number.doubleValue() == wanted;
    }
    Object unscaled = FieldAccess.isRow(element) ? FieldAccess.get(element, "value") : element;
    byte[] alone = {wanted};
    return (unscaled instanceof byte[] || unscaled instanceof ByteBuffer)
        ? Arrays.equals(Literals.bytes(unscaled), alone)
        : Base64.getEncoder().encodeToString(alone).equals(unscaled);
  }
}
