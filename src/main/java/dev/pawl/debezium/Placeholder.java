package dev.pawl.debezium;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.pawl.core.Json;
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
final class Placeholder {
  private final String text;
  private final byte[] bytes;
  private final String base64;
  private final String asHstore;
  private final String asUuid;

  Placeholder(String setting) {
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

  private boolean isBytesAsNumbers(List<?> list) {
    return list.size() == bytes.length
        && IntStream.range(0, bytes.length)
            .allMatch(
                i -> list.get(i) instanceof Number number && number.doubleValue() == bytes[i]);
  }
}
