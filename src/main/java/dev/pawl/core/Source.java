package dev.pawl.core;

import java.util.List;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/**
 * The table that a change comes from, and the one it goes to.
 *
 * @param feed the source's name, database, schema, table and log name; empty text where the record
 *     does not say
 */
public record Source(Kind kind, List<String> feed, TableName target) {
  /** What a source's positions and column lists can be trusted to show. */
  public enum Kind {
    POSTGRES,
    BINLOG,
    OTHER
  }

  public boolean isSameFeed(List<String> other) {
    for (int i = 0; i < feed.size(); i++) {
      if (!feed.get(i).equals(other.get(i)) && !feed.get(i).isEmpty() && !other.get(i).isEmpty()) {
        return false;
      }
    }
    return true;
  }

  /** Whether the positions of two feeds belong to one log. */
  public static boolean isSameLog(List<String> feed, List<String> other) {
    return feed.get(0).equals(other.get(0)) && feed.get(4).equals(other.get(4));
  }

  /** A feed in words, for a message. */
  public static String describe(List<String> feed) {
    return "table %s of source %s%s"
        .formatted(
            Stream.of(feed.get(1), feed.get(2), feed.get(3))
                .filter(part -> !part.isEmpty())
                .collect(Collectors.joining(".")),
            feed.get(0).isEmpty() ? "(unnamed)" : feed.get(0),
            feed.get(4).isEmpty() ? "" : " with binlog " + feed.get(4));
  }

  /** The table's name in a feed, as Debezium's transaction records spell it. */
  public static String collection(List<String> feed) {
    return (feed.get(2).isEmpty() ? feed.get(1) : feed.get(2)) + "." + feed.get(3);
  }
}
