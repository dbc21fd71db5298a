package dev.pawl.compare;

import static java.util.Objects.requireNonNull;

import dev.pawl.catalog.Column;
import dev.pawl.catalog.Identifiers;
import dev.pawl.model.ChangeSource;
import dev.pawl.model.InputException;
import dev.pawl.model.TableName;
import dev.pawl.postgres.MetadataSchema;
import dev.pawl.postgres.jdbc.Db;
import dev.pawl.postgres.meta.Subscription;
import dev.pawl.postgres.table.Relation;
import dev.pawl.postgres.table.SourceScope;
import dev.pawl.postgres.table.Table;
import dev.pawl.schema.ColumnPolicy;
import dev.pawl.source.Feed;
import dev.pawl.source.ReadPoint;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/** Finds what at a source each table should equal. It works in transactions of its own. */
public final class PairFinder {
  private record Member(int number, TableName name, Relation relation, List<Long> tree) {}

  private final Db db;
  private final SourceDatabase source;
  private final Pace pace;
  private final Map<String, List<UnfedTables.Unfed>> unfedByConnector = new HashMap<>();

  public PairFinder(Db db, SourceDatabase source, Pace pace) {
    this.db = db;
    this.source = source;
    this.pace = pace;
  }

  /**
   * The source's tables that a connector would read and has had no record of, as they were when
   * first asked.
   */
  public List<UnfedTables.Unfed> unfed(String connector) {
    return unfedByConnector.computeIfAbsent(
        connector,
        absent ->
            db.inTransaction(
                () ->
                    MetadataSchema.isCurrent(db)
                        ? UnfedTables.of(db, source, connector)
                        : List.of()));
  }

  /**
   * One pair for each of the table's shards that is in the source, or else one for all its rows.
   *
   * @param named the source's table, if the user has named it
   */
  public List<TablePair> pairsOf(Table table, @Nullable TableName named) {
    List<Integer> all = IntStream.range(0, table.state.sources().size()).boxed().toList();
    if (table.state.shardColumns().isEmpty()) {
      return List.of(pair(table, Map.of(), all, named));
    }
    Map<Map<Column, String>, List<Integer>> shards = new LinkedHashMap<>();
    for (int number : all) {
      Feed feed = table.state.source(number).feed();
      if (feed != null
          && feed.database().equals(source.name())
          && (named == null || named.equals(nameOf(feed)))) {
        shards
            .computeIfAbsent(
                db.inTransaction(() -> shardOf(table, number, feed)), absent -> new ArrayList<>())
            .add(number);
      }
    }
    if (shards.isEmpty()) {
      throw new InputException(
          "%s has no shard from %s. Name one with --source-url and --source-table"
              .formatted(table.name, source.name() + (named == null ? "" : "." + named)));
    }
    return shards.entrySet().stream()
        .map(shard -> pair(table, shard.getKey(), shard.getValue(), null))
        .toList();
  }

  private ColumnPolicy policyOf(Table table) {
    return MetadataSchema.isCurrent(db)
        ? Subscription.columnsOf(db, table.connector)
        : ColumnPolicy.AS_SENT;
  }

  private static TableName nameOf(Feed feed) {
    return new TableName(feed.schema(), feed.table());
  }

  /** A router's field has a value of the router's choosing, which only the stored rows show. */
  private Map<Column, String> shardOf(Table table, int number, Feed feed) {
    boolean isOwnColumn = policyOf(table).shardColumn() != null;
    Map<Column, String> shard = new LinkedHashMap<>();
    for (Column column : table.columns) {
      if (table.state.shardColumns().indexOf(column.name()) == 0 && isOwnColumn) {
        shard.put(column, feed.path());
      } else if (table.state.shardColumns().contains(column.name())) {
        shard.put(
            column,
            db
                .texts(
                    "SELECT %1$s FROM %2$s v WHERE %3$s AND _pawl_origin <> 0 AND %1$s IS NOT NULL LIMIT 1"
                        .formatted(
                            column.sql(),
                            table.sql(Identifiers.VERSIONS),
                            new SourceScope(db, table, number).versions()))
                .stream()
                .findFirst()
                .orElseThrow(
                    () ->
                        new InputException(
                            "no row of %s shows the value that column %s has for %s. Change a row of it at the source"
                                .formatted(table.name, column.name(), feed.path()))));
      }
    }
    return shard;
  }

  private TablePair pair(
      Table table, Map<Column, String> shard, List<Integer> numbers, @Nullable TableName named) {
    Feed feed = table.state.source(numbers.get(0)).feed();
    Map<Integer, TableName> names = new LinkedHashMap<>();
    numbers.forEach(number -> names.put(number, nameAtSource(table, number)));
    boolean isAsFed = named == null || List.copyOf(names.values()).equals(List.of(named));
    List<Feed> unfed =
        table.connector == null
                || !isAsFed
                || (table.state.grouping() != ChangeSource.Grouping.MERGED
                    && !requireNonNull(table.storage.relation()).isPartitioned())
            ? List.of()
            : unfed(table.connector).stream()
                .filter(other -> other.isPartition() && other.target().equals(table.name))
                .map(UnfedTables.Unfed::feed)
                .filter(
                    other ->
                        table.state.sources().stream()
                            .noneMatch(known -> other.equals(known.feed())))
                .toList();
    IntStream.range(0, unfed.size())
        .forEach(i -> names.put(table.state.sources().size() + i, nameOf(unfed.get(i))));
    List<Member> members = members(isAsFed ? names : Map.of(numbers.get(0), requireNonNull(named)));

    Standing standing = standing(table, feed, isAsFed);
    if (members.isEmpty() && standing.whyNotOwn() != null) {
      throw new InputException(
          "the source has no table "
              + (isAsFed ? names.get(numbers.get(0)) : named)
              + (feed == null || !isAsFed
                  ? ". Name it with --source-table"
                  : ", and " + standing.whyNotOwn()));
    }
    List<Member> outermost =
        members.stream()
            .filter(
                member ->
                    members.stream()
                        .noneMatch(
                            other ->
                                other.number != member.number
                                    && other.tree.contains(member.relation.oid())))
            .toList();
    ColumnChoice choice =
        ColumnChoice.of(
            table,
            numbers.stream().map(table.state::source).toList(),
            outermost.stream().map(Member::relation).toList(),
            db.inTransaction(() -> policyOf(table)).lists());
    if (members.isEmpty()) {
      choice.notes().add("the source has no table " + names.get(numbers.get(0)));
    }
    return new TablePair(
        new TargetRows(db, table, choice.columns(), shard),
        new SourceRows(
            source,
            choice.columns(),
            outermost.stream()
                .map(
                    member ->
                        (member.relation.kind().equals("r") ? "ONLY " : "")
                            + Identifiers.qualified(member.name, ""))
                .toList(),
            sourcesByTable(members, numbers),
            standing.point().position().epoch()),
        feed,
        List.copyOf(names.keySet()),
        standing.point(),
        standing.whyNotOwn(),
        unfed,
        choice.notes(),
        choice.missing());
  }

  private static TableName nameAtSource(Table table, int number) {
    Feed feed = table.state.source(number).feed();
    return feed == null || feed.schema().isEmpty() || feed.table().isEmpty()
        ? table.name
        : nameOf(feed);
  }

  private List<Member> members(Map<Integer, TableName> names) {
    List<Member> members = new ArrayList<>();
    names.forEach(
        (number, name) ->
            Optional.ofNullable(source.find(name))
                .ifPresent(
                    relation ->
                        members.add(new Member(number, name, relation, source.treeOf(relation)))));
    return members;
  }

  /** Oid 0 stands for any other table. */
  private static Map<Long, List<Integer>> sourcesByTable(
      List<Member> members, List<Integer> numbers) {
    Map<Long, List<Integer>> sources = new HashMap<>(Map.of(0L, numbers.subList(0, 1)));
    members.forEach(
        member ->
            member.tree.forEach(
                oid ->
                    sources.computeIfAbsent(oid, absent -> new ArrayList<>()).add(member.number)));
    return sources;
  }

  private record Standing(ReadPoint point, @Nullable String whyNotOwn) {}

  /** The target is read first, so that the right source can only be further on. */
  private Standing standing(Table table, @Nullable Feed feed, boolean isAsFed) {
    if (table.connector == null
        || feed == null
        || !isAsFed
        || !db.inTransaction(() -> MetadataSchema.isCurrent(db))) {
      return new Standing(
          source.point(0),
          "no connector feeds "
              + table.name
              + " from this table. Run `pawl sync` for a table that it keeps");
    }
    SourceGuard guard = new SourceGuard(db, source, table.connector);
    Optional<String> another = db.inTransaction(() -> Optional.ofNullable(guard.whyAnother(feed)));
    SourceGuard.Progress progress = db.inTransaction(() -> guard.progressOf(table, feed));
    if (another.isEmpty() && source.isStandby()) {
      pace.repeatWhile(
          () -> !source.point(progress.epoch()).hasReached(progress.reached()),
          () -> pace.progress().accept("waiting for the standby"));
    }
    ReadPoint point = source.point(progress.epoch());
    return new Standing(point, another.orElse(SourceGuard.whyBehind(progress, point)));
  }
}
