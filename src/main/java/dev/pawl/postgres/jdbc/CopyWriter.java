package dev.pawl.postgres.jdbc;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.util.HexFormat;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/**
 * The rows of one COPY FROM STDIN. PostgreSQL stores the first while the next are being written.
 */
public final class CopyWriter {
  private static final int CHUNK_CHARS = 1 << 15;

  private final Consumer<byte[]> out;
  private final StringBuilder text = new StringBuilder();

  CopyWriter(Consumer<byte[]> out) {
    this.out = out;
  }

  /** Adds text, a whole number, a flag, bytes or a null. */
  public CopyWriter add(@Nullable Object value) {
    if (value instanceof String string) {
      text.append('"').append(string.replace("\"", "\"\"")).append('"');
    } else if (value instanceof byte[] bytes) {
      text.append("\\x").append(HexFormat.of().formatHex(bytes));
    } else if (value instanceof Number number) {
      text.append(number.longValue());
    } else if (value != null) {
      text.append(value);
    }
    text.append(',');
    return this;
  }

  public void endRow() {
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
