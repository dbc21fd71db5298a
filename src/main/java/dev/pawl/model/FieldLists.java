package dev.pawl.model;

import dev.pawl.source.AvroNames;
import dev.pawl.source.Feed;
import java.util.ArrayList;
import java.util.Collection;
import java.util.List;
import java.util.Locale;
import java.util.Set;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/**
 * `field.include.list` and `field.exclude.list`. Letter case does not count, so that a slip in it
 * lets no value through.
 */
public record FieldLists(List<Entry> included, List<Entry> excluded) {
  public static final FieldLists NONE = new FieldLists(List.of(), List.of());

  /** A column of one table or topic, or of all if {@code table} is empty. */
  public record Entry(String table, String column) {}

  /**
   * What the lists say of one table, in lower case. With none included, all that are not excluded
   * are kept.
   */
  public record Filter(Set<String> included, Set<String> excluded) {
    public static final Filter ALL = new Filter(Set.of(), Set.of());

    public boolean keeps(String field) {
      return !excludes(field) && (included.isEmpty() || included.contains(lower(field)));
    }

    public boolean excludes(String field) {
      return excluded.contains(lower(field));
    }

    /** Whether the include list has a path that leads into a document's field. */
    public boolean includesWithin(String path) {
      return included.stream().anyMatch(entry -> entry.startsWith(lower(path) + "."));
    }

    /** An include list need not name the key. */
    public Filter withKey(Collection<String> key) {
      return included.isEmpty()
          ? this
          : new Filter(
              Stream.concat(included.stream(), key.stream().map(FieldLists::lower))
                  .collect(Collectors.toSet()),
              excluded);
    }

    /** Whether it has every entry that another has. */
    public boolean covers(Filter other) {
      return included.containsAll(other.included) && excluded.containsAll(other.excluded);
    }
  }

  /** Parses a setting, or throws an {@link IllegalArgumentException} that says what is wrong. */
  public static List<Entry> parse(String setting) {
    return Stream.of(setting.split(",", -1))
        .filter(part -> !part.isBlank())
        .map(FieldLists::entry)
        .toList();
  }

  private static Entry entry(String text) {
    int colon = text.indexOf(':');
    Entry entry =
        new Entry(text.substring(0, Math.max(0, colon)).strip(), text.substring(colon + 1).strip());
    // Debezium's own lists are written so, and taking one for a column's name would match nothing.
    if (entry.column.isEmpty()
        || colon == 0
        || (colon < 0 && text.contains("."))
        || text.matches(".*[*;\\\\].*")) {
      throw new IllegalArgumentException(
          "write each entry as column or schema.table:column, with commas between them and no pattern");
    }
    return entry;
  }

  /** For a source table, which an entry can name by itself, by its topic or by its target. */
  public Filter filterFor(Feed feed, String topic, TableName target) {
    List<String> names =
        new ArrayList<>(
            List.of(
                feed.dataCollection(),
                feed.path(),
                feed.table(),
                topic,
                target.toString(),
                target.table()));
    // A flattened record may not name its table, and its topic then ends in that name.
    for (int dot = topic.indexOf('.');
        dot >= 0 && (feed.table().isEmpty() || feed.namespace().isEmpty());
        dot = topic.indexOf('.', dot + 1)) {
      names.add(topic.substring(dot + 1));
    }
    return filterFor(names);
  }

  public Filter filterFor(List<String> tableNames) {
    return new Filter(columnsOf(included, tableNames), columnsOf(excluded, tableNames));
  }

  private static Set<String> columnsOf(List<Entry> entries, List<String> tableNames) {
    return entries.stream()
        .filter(
            entry ->
                entry.table.isEmpty()
                    || tableNames.stream().anyMatch(entry.table::equalsIgnoreCase))
        .flatMap(
            entry -> Stream.concat(Stream.of(entry.column), AvroNames.of(entry.column).stream()))
        .map(FieldLists::lower)
        .collect(Collectors.toSet());
  }

  private static String lower(String name) {
    return name.toLowerCase(Locale.ROOT);
  }
}
