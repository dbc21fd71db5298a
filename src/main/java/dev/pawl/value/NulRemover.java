package dev.pawl.value;

import dev.pawl.model.ColumnType;
import java.util.List;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;

/** Takes U+0000 out of values, for `nul.character.handling=remove`. */
final class NulRemover {
  /**
   * Any other escape is matched too, so that the second half of an escaped backslash starts none.
   */
  private static final Pattern ESCAPE = Pattern.compile("\\\\u0000|(\\\\.)");

  private NulRemover() {}

  /** From a Connect value's text, or its elements'. */
  static @Nullable Object from(@Nullable Object value) {
    if (value instanceof String text) {
      return text.replace("\0", "");
    }
    return value instanceof List<?> list ? list.stream().map(NulRemover::from).toList() : value;
  }

  static String fromJson(String json) {
    return json.contains("\\u0000") ? ESCAPE.matcher(json).replaceAll("$1") : json;
  }

  /** From the text for a column of some type, if that is JSON. */
  static String fromJsonIn(ColumnType type, String text) {
    if (!type.isJson()) {
      return text;
    }
    return type.array() ? Literals.withElements(text, NulRemover::fromJson) : fromJson(text);
  }
}
