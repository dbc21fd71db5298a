package dev.pawl.schema;

import static java.util.Objects.requireNonNull;

import dev.pawl.model.Shape;
import java.util.HexFormat;
import java.util.Locale;
import org.jspecify.annotations.Nullable;

/**
 * How Pawl names the columns that it makes.
 *
 * @param shardColumn the one that every table gains as part of its key, if any
 */
public record ColumnNaming(boolean lowerCase, @Nullable String shardColumn) {
  public static final ColumnNaming AS_SENT = new ColumnNaming(false, null);

  /** A field that a transform has renamed still carries its column's name, which must not win. */
  String nameOf(Shape.Field field) {
    String original = field.wire().sourceName();
    boolean adjusted =
        original != null
            && (field.name().equals(forAvro(original))
                || field.name().equals(forAvroInUnicode(original)));
    String name = adjusted ? requireNonNull(original) : field.name();
    return lowerCase ? name.toLowerCase(Locale.ROOT) : name;
  }

  /** Avro allows ASCII letters, digits and underscores, and no digit in front. */
  public static String forAvro(String name) {
    return name.replaceAll("[^A-Za-z0-9_]", "_").replaceFirst("^(?=\\d)", "_");
  }

  private static String forAvroInUnicode(String name) {
    StringBuilder adjusted = new StringBuilder();
    for (int i = 0; i < name.length(); i++) {
      char c = name.charAt(i);
      boolean kept = c < 128 && (Character.isLetter(c) || (i > 0 && Character.isDigit(c)));
      adjusted.append(kept ? String.valueOf(c) : "_u" + HexFormat.of().toHexDigits(c));
    }
    return adjusted.toString();
  }
}
