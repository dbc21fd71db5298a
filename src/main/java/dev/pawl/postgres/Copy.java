package dev.pawl.postgres;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.pawl.core.Position;
import java.util.HexFormat;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/**
 * The rows of one COPY FROM STDIN. PostgreSQL stores the first while the next are being written.
 */
final class Copy {
  private static final int CHUNK_CHARS = 1 << 15;

  private final Consumer<byte[]> out;
  private final StringBuilder text = new StringBuilder();

  Copy(Consumer<byte[]> out) {
    this.out = out;
  }

  Copy add(@Nullable String value) {
    text.append(value == null ? "\\N" : escaped(value)).append('\t');
    return this;
  }

  Copy add(long value) {
    text.append(value).append('\t');
    return this;
  }

  Copy add(Position value) {
    text.append("\\\\x").append(HexFormat.of().formatHex(value.bytes())).append('\t');
    return this;
  }

  private static String escaped(String value) {
    return value
        .replace("\\", "\\\\")
        .replace("\t", "\\t")
        .replace("\n", "\\n")
        .replace("\r", "\\r");
  }

  void endRow() {
    text.setCharAt(text.length() - 1, '\n');
    if (text.length() > CHUNK_CHARS) {
      flush();
    }
  }

  void flush() {
    out.accept(text.toString().getBytes(UTF_8));
    text.setLength(0);
  }
}
