package dev.pawl;

import java.util.LinkedHashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.regex.Pattern;
import java.util.stream.Stream;

/** What a connector's transforms do to change events, as far as their settings show. */
record Transforms(Map<String, String> settings) {
  private static final String FLATTEN = "ExtractNewRecordState";
  private static final String NULL_SETTING = "replace.null.with.default";

  /** Kafka's transforms that copy fields, and swap a NULL for its default unless told not to. */
  private static final Pattern COPIES_FIELDS =
      Pattern.compile(
          "(Cast|HeaderFrom|InsertField|MaskField|ReplaceField|SetSchemaMetadata|TimestampConverter)\\$Value");

  private static final Pattern KEEPS_KEYS =
      Pattern.compile(
          FLATTEN + "|Filter|RegexRouter|TimestampRouter|InsertHeader|DropHeaders|\\w+\\$Value");

  private static final Set<String> KEEP_DELETES =
      Set.of("", "tombstone", "rewrite", "rewrite-with-tombstone", "delete-to-tombstone");

  /** Whether every transform is known to leave a record's key as it is. */
  boolean keepKeys() {
    return aliases().stream().allMatch(alias -> KEEPS_KEYS.matcher(type(alias)).matches());
  }

  /** The settings with which a flattened row would lose something, each with what to do. */
  Map<String, String> problems() {
    Map<String, String> problems = new LinkedHashMap<>();
    boolean flattened = false;
    for (String alias : aliases()) {
      boolean flattens = type(alias).equals(FLATTEN);
      if ((flattens || (flattened && COPIES_FIELDS.matcher(type(alias)).matches()))
          && !value(alias, NULL_SETTING).equalsIgnoreCase("false")) {
        problems.put(
            name(alias, NULL_SETTING),
            "%s turns NULL into a column's default. Set %s=false%s."
                .formatted(
                    type(alias),
                    name(alias, NULL_SETTING),
                    flattens
                        ? "; or remove the transform, which Pawl does not need and which drops truncates"
                        : ""));
      }
      String deletes = "delete.tombstone.handling.mode";
      if (flattens && !KEEP_DELETES.contains(value(alias, deletes).toLowerCase(Locale.ROOT))) {
        problems.put(
            name(alias, deletes),
            "Deletes would not reach Pawl. Set " + name(alias, deletes) + "=rewrite.");
      }
      flattened |= flattens;
    }
    return problems;
  }

  private List<String> aliases() {
    return Stream.of(Objects.toString(settings.get("transforms"), "").split(",", -1))
        .map(String::strip)
        .filter(alias -> !alias.isEmpty())
        .toList();
  }

  private String type(String alias) {
    String type = value(alias, "type");
    return type.substring(type.lastIndexOf('.') + 1);
  }

  private String value(String alias, String setting) {
    return Objects.toString(settings.get(name(alias, setting)), "").strip();
  }

  private static String name(String alias, String setting) {
    return "transforms." + alias + "." + setting;
  }
}
