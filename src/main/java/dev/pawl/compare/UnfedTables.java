package dev.pawl.compare;

import dev.pawl.catalog.Identifiers;
import dev.pawl.debezium.TableNameFormat;
import dev.pawl.debezium.TableNameMap;
import dev.pawl.model.TableName;
import dev.pawl.postgres.DestinationFinder;
import dev.pawl.postgres.jdbc.Db;
import dev.pawl.postgres.meta.Subscription;
import dev.pawl.postgres.meta.TableRegistry;
import dev.pawl.source.Feed;
import dev.pawl.target.TableStore;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.TreeMap;
import java.util.function.Predicate;
import java.util.regex.Pattern;
import java.util.stream.Collectors;

/** Finds the source's tables that a connector would read, and of which it has had no record. */
public final class UnfedTables {
  /** Without any publication, Debezium has another way to read the log, and any table may come. */
  private static final String PUBLISHED =
      """
      SELECT nspname, relname, c.oid::bigint, coalesce(pg_partition_root(c.oid), c.oid)::oid::bigint, coalesce(bool_or(NOT puballtables), false)
      FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
      LEFT JOIN (pg_publication_tables JOIN pg_publication USING (pubname)) ON (schemaname, tablename) = (nspname, relname)
      WHERE pubname IS NOT NULL OR (relkind = 'r' AND relpersistence = 'p' AND nspname !~ '^pg_|^information_schema$' AND NOT EXISTS (SELECT FROM pg_publication))
      GROUP BY 1, 2, 3, 4 ORDER BY 1, 2
      """;

  /**
   * One such table.
   *
   * @param target where its records would go
   * @param isChosen whether a publication names it or its schema, as opposed to having all tables
   * @param isPartition whether other partitions of its table feed that target
   */
  public record Unfed(Feed feed, TableName target, boolean isChosen, boolean isPartition) {
    public TableName name() {
      return new TableName(feed.schema(), feed.table());
    }
  }

  private record Published(TableName name, long root, boolean isChosen) {}

  private UnfedTables() {}

  /**
   * Works in the target's open transaction. It finds none until some record has named the source.
   */
  public static List<Unfed> of(Db db, SourceDatabase source, String connector) {
    Subscription subscription = Subscription.read(db, connector).orElse(null);
    SourceGuard guard = new SourceGuard(db, source, connector);
    Map<Feed, TableName> fed = new HashMap<>();
    TableRegistry.states(db, connector)
        .forEach(
            (name, state) ->
                state.sources().stream()
                    .filter(
                        table ->
                            table.feed() != null && table.feed().database().equals(source.name()))
                    .forEach(table -> fed.put(table.feed(), name)));
    List<String> logs =
        fed.keySet().stream()
            .collect(Collectors.toMap(Feed::name, feed -> feed, (one, other) -> one, TreeMap::new))
            .values()
            .stream()
            .filter(feed -> guard.whyAnother(feed) == null)
            .map(Feed::name)
            .toList();
    if (subscription == null || logs.isEmpty()) {
      return List.of();
    }
    Set<TableName> fedNames =
        fed.keySet().stream()
            .map(feed -> new TableName(feed.schema(), feed.table()))
            .collect(Collectors.toSet());
    Map<Long, Set<TableName>> targetsByRoot = targetsByRoot(source, fed);
    Predicate<String> reads = Pattern.compile(subscription.topicsRegex()).asMatchPredicate();
    Subscription.Naming naming = subscription.naming();
    TableNameMap map = new TableNameMap(naming.map());
    TableNameFormat format = new TableNameFormat(naming.format());
    DestinationFinder destinations = new DestinationFinder(db, connector, naming);
    List<Unfed> unfed = new ArrayList<>();
    for (Published table :
        source.read(
            () ->
                source.db.list(
                    PUBLISHED,
                    row ->
                        new Published(
                            TableRegistry.name(row), row.getLong(4), row.getBoolean(5))))) {
      Feed feed =
          logs.stream()
              .map(log -> new Feed(log, source.name(), table.name.schema(), table.name.table(), ""))
              .filter(candidate -> reads.test(topicOf(candidate)))
              .findFirst()
              .orElse(null);
      if (feed != null && !fedNames.contains(table.name)) {
        TableName requested = map.target(feed).orElseGet(() -> format.target(feed, topicOf(feed)));
        TableName target =
            Optional.ofNullable(destinations.of(Set.of(requested)).get(requested))
                .map(TableStore.Destination::table)
                .orElse(requested);
        unfed.add(
            new Unfed(
                feed,
                target,
                table.isChosen,
                naming.columns().shardColumn() == null
                    && targetsByRoot.getOrDefault(table.root, Set.of()).contains(target)));
      }
    }
    return unfed;
  }

  private static Map<Long, Set<TableName>> targetsByRoot(
      SourceDatabase source, Map<Feed, TableName> fed) {
    List<Feed> feeds = List.copyOf(fed.keySet());
    Map<Long, Set<TableName>> targets = new HashMap<>();
    return source.read(
        () -> {
          source.db.each(
              """
          SELECT n - 1, pg_partition_root(c.oid)::oid::bigint FROM unnest(?::text[], ?::text[]) WITH ORDINALITY AS t(schema, name, n)
          JOIN pg_namespace s ON nspname = schema JOIN pg_class c ON (relnamespace, relname) = (s.oid, name) WHERE relispartition OR relkind = 'p'
          """,
              row ->
                  targets
                      .computeIfAbsent(row.getLong(2), absent -> new HashSet<>())
                      .add(fed.get(feeds.get(row.getInt(1)))),
              feeds.stream().map(Feed::schema).toArray(String[]::new),
              feeds.stream().map(Feed::table).toArray(String[]::new));
          return targets;
        });
  }

  /**
   * Debezium's usual name, with an underscore for each character that a topic's name cannot have.
   */
  public static String topicOf(Feed feed) {
    return (feed.name() + "." + feed.dataCollection()).replaceAll("[^A-Za-z0-9._-]", "_");
  }

  /** Whether a table is partitioned, and only its partitions are published. */
  static boolean comesUnderPartitions(SourceDatabase source, TableName name) {
    return source.read(
        () ->
            source.db.exists(
                """
        SELECT FROM pg_partition_tree(to_regclass(?)) JOIN pg_class c ON c.oid = relid JOIN pg_namespace n ON n.oid = relnamespace
        JOIN pg_publication_tables ON (schemaname, tablename) = (nspname, relname) HAVING min(level) > 0
        """,
                Identifiers.qualified(name, "")));
  }
}
