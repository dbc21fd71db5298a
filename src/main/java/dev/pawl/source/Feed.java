package dev.pawl.source;

import com.fasterxml.jackson.annotation.JsonCreator;
import com.fasterxml.jackson.annotation.JsonValue;
import java.util.List;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * The source table that a change comes from. A part that the record does not tell is empty.
 *
 * @param name the source connector's `topic.prefix`
 * @param logName the name that the log's files share, where positions are within such files
 */
public record Feed(String name, String database, String schema, String table, String logName) {
  /** A feed is stored as a list of its parts, which is empty for a table that has none. */
  @JsonCreator(mode = JsonCreator.Mode.DELEGATING)
  static @Nullable Feed fromJson(List<String> parts) {
    return parts.isEmpty()
        ? null
        : new Feed(parts.get(0), parts.get(1), parts.get(2), parts.get(3), parts.get(4));
  }

  @JsonValue
  List<String> toJson() {
    return List.of(name, database, schema, table, logName);
  }

  /** Whether no part that both feeds tell differs. */
  public boolean matches(Feed other) {
    return matches(name, other.name)
        && matches(database, other.database)
        && matches(schema, other.schema)
        && matches(table, other.table)
        && matches(logName, other.logName);
  }

  private static boolean matches(String part, String other) {
    return part.equals(other) || part.isEmpty() || other.isEmpty();
  }

  /** Whether the positions of two feeds belong to one log. */
  public boolean sharesLogWith(Feed other) {
    return name.equals(other.name) && matches(logName, other.logName);
  }

  /** Whether two feeds are one table, whatever their logs are called. */
  public boolean isSameTableAs(Feed other) {
    return name.equals(other.name) && path().equals(other.path());
  }

  /** The schema, or the database where a source has no schemas. */
  public String namespace() {
    return schema.isEmpty() ? database : schema;
  }

  /** The table's name as schema.table. */
  public String dataCollection() {
    return namespace() + "." + table;
  }

  /** The table's name as db.schema.table, less any part that the source lacks. */
  public String path() {
    return Stream.of(database, schema, table)
        .filter(part -> !part.isEmpty())
        .collect(Collectors.joining("."));
  }

  /** Most of a thousand shards are told apart without building their paths. */
  public boolean hasPath(String path) {
    return path.startsWith(database)
        && path.endsWith(table)
        && path.contains(schema)
        && path().equals(path);
  }

  @Override
  public String toString() {
    return "table %s of source %s%s"
        .formatted(
            path(),
            name.isEmpty() ? "(unnamed)" : name,
            logName.isEmpty() ? "" : " with log " + logName);
  }
}
