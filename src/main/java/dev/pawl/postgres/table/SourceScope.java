package dev.pawl.postgres.table;

import static java.util.Objects.requireNonNull;

import dev.pawl.catalog.Identifiers;
import dev.pawl.model.ChangeSource.Grouping;
import dev.pawl.model.TableName;
import dev.pawl.postgres.jdbc.Db;
import dev.pawl.schema.SourceTable;
import dev.pawl.source.Feed;
import java.util.List;
import java.util.Objects;
import java.util.Optional;

/** The rows of one source table, in a target that may have several. */
public record SourceScope(Db db, Table table, int number) {
  /**
   * The source tables that a version may belong to, as an index has them. A row that no record
   * wrote may belong to any, and has -1.
   */
  private static final String SOURCES =
      "(CASE WHEN %1$s_pawl_origin IS NULL THEN '{-1}' ELSE coalesce(%1$s_pawl_sources, '{0}') END)";

  /** With fewer source tables, a scan for each costs less than an index does. */
  private static final int WORTH_AN_INDEX = 10;

  /**
   * What follows CREATE INDEX ON, if the versions need an index to find a source table's rows. Each
   * search reads all of its pending list, so that is kept short.
   */
  public static Optional<String> missingIndex(Table table) {
    return table.state.sources().size() < WORTH_AN_INDEX
            || table.versions == null
            || table.versions.indexed().stream().anyMatch(key -> key.contains("_pawl_sources"))
        ? Optional.empty()
        : Optional.of(
            table.sql(Identifiers.VERSIONS)
                + " USING gin ("
                + SOURCES.formatted("")
                + ") WITH (gin_pending_list_limit = 256)");
  }

  /**
   * The condition that version {@code v} is one of them. A row that no record wrote goes by where
   * it is.
   */
  public String versions() {
    if (isWholeTable()) {
      return "true";
    }
    String adopted =
        table.state.mirror() && !table.state.lacksKey()
            ? "EXISTS (SELECT FROM %s m WHERE %s AND %s)"
                .formatted(table.storage.sql(), table.sameKey("m", "v"), mirrorRows())
            : table.state.grouping() == Grouping.SHARDED ? inShard("v") : "false";
    // The intarray extension has an operator of this name that cannot use the index.
    return "(%s OPERATOR(pg_catalog.&&) '{-1,%s}' AND CASE WHEN v._pawl_origin IS NULL THEN %s ELSE true END)"
        .formatted(SOURCES.formatted("v."), number, adopted);
  }

  /** The condition that the mirror's row {@code m} is known to be one of them. */
  public String mirrorRows() {
    SourceTable source = table.state.source(number);
    Feed feed = source.feed();
    if (feed == null
        || isWholeTable()
        || (source.grouping() == Grouping.ALONE && table.state.grouping() == Grouping.MERGED)) {
      return "true";
    }
    if (table.state.grouping() == Grouping.SHARDED) {
      return inShard("m");
    }
    TableName partition =
        Objects.requireNonNullElse(
            source.requested(), new TableName(feed.namespace(), feed.table()));
    return "m.tableoid IN (SELECT relid FROM pg_partition_tree(to_regclass(%s)))"
        .formatted(db.literal(Identifiers.qualified(partition, "")));
  }

  private String inShard(String alias) {
    List<String> columns = table.state.shardColumns();
    return columns.isEmpty()
        ? "false"
        : "%s.%s = %s"
            .formatted(
                alias,
                Identifiers.quote(columns.get(0)),
                db.literal(requireNonNull(table.state.source(number).feed()).path()));
  }

  /** The root of a partitioned mirror has the rows of all its partitions. */
  private boolean isWholeTable() {
    Grouping grouping = table.state.grouping();
    return grouping == Grouping.ALONE
        || (grouping == Grouping.MERGED
            && table.named != null
            && table.named.isPartitioned()
            && table.state.source(number).grouping() == Grouping.ALONE);
  }
}
