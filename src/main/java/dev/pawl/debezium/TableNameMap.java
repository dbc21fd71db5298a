package dev.pawl.debezium;

import dev.pawl.model.TableName;
import dev.pawl.source.Feed;
import dev.pawl.value.FieldAccess;
import java.util.List;
import java.util.Optional;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.regex.PatternSyntaxException;
import java.util.stream.Stream;

/** `table.name.map`: source tables that go to a target of the user's choosing. */
public final class TableNameMap {
  private static final Pattern GROUP = Pattern.compile("\\$(\\d)");

  private record Entry(Pattern source, TableName target) {}

  private final List<Entry> entries;

  /** Parses a setting, or throws an {@link IllegalArgumentException} that says what is wrong. */
  public TableNameMap(String setting) {
    entries =
        Stream.of(setting.split(";", -1))
            .map(String::strip)
            .filter(part -> !part.isEmpty())
            .map(TableNameMap::parse)
            .toList();
  }

  private static Entry parse(String part) {
    int colon = part.lastIndexOf(':');
    String target = part.substring(colon + 1).strip();
    if (colon <= 0 || !target.matches("[^.]+(\\..+)?") || target.contains("${")) {
      throw new IllegalArgumentException(
          "write each entry as regex:table or regex:schema.table, with semicolons between them");
    }
    try {
      Pattern source = Pattern.compile(part.substring(0, colon).strip());
      if (GROUP
          .matcher(target)
          .results()
          .anyMatch(group -> Integer.parseInt(group.group(1)) > source.matcher("").groupCount())) {
        throw new IllegalArgumentException(target + " names a group that " + source + " lacks");
      }
      return new Entry(source, TableName.parse(target));
    } catch (PatternSyntaxException e) {
      throw new IllegalArgumentException(
          e.getPattern() + " is not a regular expression: " + e.getDescription(), e);
    }
  }

  /** The target of the first entry that matches the whole of a table's `schema.table`. */
  public Optional<TableName> target(Feed feed) {
    for (Entry entry : entries) {
      Matcher match = entry.source().matcher(feed.dataCollection());
      if (match.matches()) {
        return Optional.of(
            new TableName(
                fill(entry.target().schema(), match), fill(entry.target().table(), match)));
      }
    }
    return Optional.empty();
  }

  private static String fill(String part, Matcher match) {
    return GROUP
        .matcher(part)
        .replaceAll(
            group ->
                Matcher.quoteReplacement(
                    FieldAccess.text(match.group(Integer.parseInt(group.group(1))))));
  }
}
