package dev.pawl.debezium;

import dev.pawl.model.Stop;
import dev.pawl.model.StopCode;
import dev.pawl.model.StopException;
import dev.pawl.model.TableName;
import dev.pawl.source.Feed;
import java.util.Map;
import java.util.Optional;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** `table.name.format`. Only a dot in the format itself separates a schema from a table. */
public final class TableNameFormat {
  private static final Pattern VARIABLE =
      Pattern.compile("\\$\\{(source\\.schema|source\\.table|source\\.db|topic)}");

  private final String schema;
  private final String table;

  /** Parses a format, or throws an {@link IllegalArgumentException} that says what is wrong. */
  public TableNameFormat(String format) {
    String literal =
        VARIABLE.matcher(format).replaceAll(match -> "x".repeat(match.group().length()));
    if (literal.contains("${")) {
      throw new IllegalArgumentException(
          "the variables are ${source.schema}, ${source.table}, ${source.db} and ${topic}");
    }
    if (!literal.matches("[^.]+(\\.[^.]+)?")) {
      throw new IllegalArgumentException("write it as table or schema.table");
    }
    int dot = literal.indexOf('.');
    schema = dot < 0 ? "public" : format.substring(0, dot);
    table = format.substring(dot + 1);
  }

  public TableName target(Feed feed, String topic) {
    Map<String, String> values =
        Map.of(
            "source.db",
            feed.database(),
            "source.schema",
            feed.namespace(),
            "source.table",
            feed.table(),
            "topic",
            topic);
    return new TableName(fill(schema, values), fill(table, values));
  }

  /**
   * The schema that a topic's records will go to, where the format or Debezium's usual naming says.
   */
  public Optional<String> likelySchema(String topic) {
    String[] parts = topic.split("\\.", -1);
    String guess = parts.length == 3 ? schema.replace("${source.schema}", parts[1]) : schema;
    return guess.contains("${") ? Optional.empty() : Optional.of(guess);
  }

  private static String fill(String part, Map<String, String> values) {
    return VARIABLE
        .matcher(part)
        .replaceAll(
            match -> {
              String value = values.getOrDefault(match.group(1), "");
              if (value.isEmpty() || value.indexOf('\0') >= 0) {
                throw new StopException(
                    new Stop(
                        StopCode.INVALID_DELIVERY,
                        "table.name.format needs "
                            + match.group()
                            + ", which the record does not carry",
                        "add db, schema and table to ExtractNewRecordState's add.fields, or use ${topic} in table.name.format"));
              }
              return Matcher.quoteReplacement(value);
            });
  }
}
