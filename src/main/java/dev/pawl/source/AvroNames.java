package dev.pawl.source;

import java.util.HexFormat;
import java.util.List;

/** The names that Debezium gives to fields with `field.name.adjustment.mode`. */
public final class AvroNames {
  private AvroNames() {}

  /** Avro allows ASCII letters, digits and underscores, and no digit in front. */
  public static String adjusted(String column) {
    return column.replaceAll("[^A-Za-z0-9_]", "_").replaceFirst("^(?=\\d)", "_");
  }

  /** The column's name under each of the modes that change it. */
  public static List<String> of(String column) {
    return List.of(adjusted(column), inUnicode(column));
  }

  private static String inUnicode(String column) {
    StringBuilder adjusted = new StringBuilder();
    for (int i = 0; i < column.length(); i++) {
      char c = column.charAt(i);
      boolean kept = c < 128 && (Character.isLetter(c) || (i > 0 && Character.isDigit(c)));
      adjusted.append(kept ? String.valueOf(c) : "_u" + HexFormat.of().toHexDigits(c));
    }
    return adjusted.toString();
  }
}
