package dev.pawl.json;

import com.fasterxml.jackson.core.JsonParser;
import com.fasterxml.jackson.core.JsonToken;
import java.io.IOException;
import java.util.Arrays;
import org.jspecify.annotations.Nullable;

/**
 * Reads a text that is mostly the same as in the record before, and then makes no new string of it.
 */
final class RepeatedTextReader implements PayloadReader {
  /** Most names are shorter than this. A position, which never repeats, is mostly longer. */
  private static final int MAX_CHARS = 20;

  private final PayloadReader plain;
  private String last = "";
  private char[] lastChars = {};

  RepeatedTextReader(PayloadReader plain) {
    this.plain = plain;
  }

  @Override
  public @Nullable Object read(JsonParser in) throws IOException {
    if (!in.hasToken(JsonToken.VALUE_STRING) || in.getTextLength() > MAX_CHARS) {
      return plain.read(in);
    }
    int from = in.getTextOffset();
    if (!Arrays.equals(
        lastChars, 0, lastChars.length, in.getTextCharacters(), from, from + in.getTextLength())) {
      last = in.getText();
      lastChars = last.toCharArray();
    }
    return last;
  }
}
