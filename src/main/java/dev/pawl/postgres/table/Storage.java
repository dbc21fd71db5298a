package dev.pawl.postgres.table;

import dev.pawl.catalog.Column;
import dev.pawl.postgres.jdbc.Db;
import java.util.List;
import java.util.function.UnaryOperator;
import org.jspecify.annotations.Nullable;

/**
 * Where a table's values live: in its versions, or in a table of the user's. The methods that
 * return SQL call the version {@code v}.
 */
public sealed interface Storage permits VersionsStorage, MirrorStorage {
  /** A rule that the rows keep, with a FROM clause of those that break it. */
  record Invariant(String breach, String from) {}

  Table table();

  /** The relation that holds the values, unless it does not exist. */
  @Nullable Relation relation();

  /** What follows the table's name in that relation's. */
  String suffix();

  default String sql() {
    return table().sql(suffix());
  }

  /**
   * What has each key's latest values, with rows that wait for a foreign key in place of the
   * mirror's.
   */
  String latestSql();

  /** The source's columns that the versions have. */
  List<Column> columnsInVersions();

  /** What statements call the row that has a version's values. */
  String alias();

  /** The join that brings in that row, made by {@code join} from its relation, if it takes one. */
  String joinValues(UnaryOperator<String> join);

  /** The condition that a row of the relation, which an outer join may lack, is there and live. */
  String live(String alias);

  /**
   * The condition that a row of the relation is the one which the staged row {@code s} replaces.
   */
  String isReplaced(String alias);

  /** The condition that {@code v} is a tombstone and still has values. */
  String isTombstoneWithValues();

  /**
   * More of a WITH clause, which removes the values of the keys in {@code gone} if they live apart.
   */
  String alsoRemove(String gone);

  /** Whether some live row has no version, because no change has reached it. */
  boolean hasRowsWithoutVersions(Db db);

  /** Gives each such row a version, below every position. */
  void adoptRows(Db db);

  /** Removes a source table's rows from a table that has no versions yet. */
  void clear(Db db, SourceScope source);

  /** Stops unless the relation with the table's own name is of the right kind. */
  void requireIntact();

  Invariant invariant();
}
