package dev.pawl.postgres.mirror;

import static java.util.Objects.requireNonNull;

import dev.pawl.catalog.Column;
import dev.pawl.catalog.Identifiers;
import dev.pawl.checkpoint.PlacedChange;
import dev.pawl.postgres.jdbc.Db;
import dev.pawl.postgres.table.ForeignKey;
import dev.pawl.postgres.table.Relation;
import dev.pawl.postgres.table.RowSource;
import dev.pawl.postgres.table.Table;
import dev.pawl.postgres.table.VersionColumn;
import java.util.Collections;
import java.util.List;
import java.util.function.Function;
import java.util.function.UnaryOperator;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/**
 * A mirror's `__pending` table, which has the latest row, or the delete, of each key that waits for
 * a foreign key.
 *
 * @param references the mirror's foreign keys that a row waits for
 * @param referrers the foreign keys of other rows that a delete waits for
 */
public record PendingTable(
    Db db, Table table, List<ForeignKey> references, List<ForeignKey> referrers) {

  PendingTable withoutCascades() {
    return new PendingTable(
        db, table, references, referrers.stream().filter(key -> !key.actsOnDelete()).toList());
  }

  public String sql() {
    return table.sql(Identifiers.PENDING);
  }

  /**
   * A truncate names itself in `_pawl_origin` and `_pawl_offset`. Other rows' records are in their
   * versions.
   */
  public static void create(Db db, Table table) {
    String name = table.sql(Identifiers.PENDING);
    db.update(
        """
        CREATE TABLE %1$s (%2$s, _pawl_deleted boolean NOT NULL, _pawl_seq bigint NOT NULL DEFAULT nextval('pawl.pending_seq'),
          _pawl_trouble smallint NOT NULL DEFAULT 0, _pawl_origin integer, _pawl_offset bigint, PRIMARY KEY (%3$s));
        CREATE INDEX ON %1$s (_pawl_seq)
        """
            .formatted(
                name,
                Identifiers.join(
                    table.columnsAndKey(),
                    column -> column.sql() + " " + column.attribute().definition()),
                Identifiers.join(table.key, Column::sql)));
  }

  /** The columns that a drain looks rows up by, and that start no index yet. */
  public static List<String> unindexed(Table table) {
    Relation pending = requireNonNull(table.pending);
    return Stream.concat(
            table.references().stream().map(ForeignKey::childColumns),
            table.referrers().stream().map(ForeignKey::parentColumns))
        .filter(
            columns -> hasAll(table, columns) && Collections.disjoint(columns, pending.indexed()))
        .map(columns -> Identifiers.join(columns, Identifiers::quote))
        .distinct()
        .toList();
  }

  static boolean hasAll(Table table, List<String> columns) {
    return table.columns.stream().map(Column::name).toList().containsAll(columns);
  }

  /**
   * The condition that a row lacks a parent.
   *
   * @param column gives the SQL for one of its columns
   * @param unless gives the condition that a key's parent does not count as missing
   */
  public String lacksParent(UnaryOperator<String> column, Function<ForeignKey, String> unless) {
    return any(
        references,
        key ->
            "(num_nulls(%s) = 0 AND %s AND NOT %s)"
                .formatted(
                    Identifiers.join(key.childColumns(), column),
                    notInMirror(key, column),
                    unless.apply(key)));
  }

  static String notInMirror(ForeignKey key, UnaryOperator<String> column) {
    return "NOT EXISTS (SELECT FROM %s p WHERE %s OFFSET 0)"
        .formatted(Identifiers.qualified(key.parent(), ""), key.refers(column, "p"));
  }

  /**
   * The condition that some row refers to a row of the mirror.
   *
   * @param which the condition on the mirror's row {@code m}
   * @param unless gives the condition that a key's child {@code c} does not count
   */
  String isReferredTo(String which, Function<ForeignKey, String> unless) {
    return "EXISTS (SELECT FROM %s m WHERE %s AND %s OFFSET 0)"
        .formatted(
            table.storage.sql(),
            which,
            any(
                referrers,
                key ->
                    "EXISTS (SELECT FROM %s c WHERE %s AND NOT %s OFFSET 0)"
                        .formatted(
                            Identifiers.qualified(key.child(), ""),
                            key.refers("c", "m"),
                            unless.apply(key))));
  }

  private static String any(List<ForeignKey> keys, Function<ForeignKey, String> condition) {
    return keys.isEmpty()
        ? "false"
        : keys.stream().map(condition).collect(Collectors.joining(" OR ", "(", ")"));
  }

  /** Adds rows that have every column, in place of any that their keys have here. */
  void add(RowSource rows, boolean deleted) {
    db.update(
        "INSERT INTO %s (%s, _pawl_deleted) SELECT %s, %s FROM (%s) s %s %s"
            .formatted(
                sql(),
                Identifiers.join(table.columns, Column::sql),
                Identifiers.join(table.columns, column -> rows.value(column, "o")),
                deleted,
                rows.sql(),
                rows.kept().isEmpty()
                    ? ""
                    : "LEFT JOIN LATERAL (SELECT * FROM %s o WHERE %s OFFSET 0) o ON true"
                        .formatted(table.storage.latestSql(), table.stagedKey("o")),
                replacing()),
        rows.parameters().toArray());
  }

  /**
   * More of a WITH clause, which has the deletes of the keys in {@code gone} wait for a truncate.
   */
  public String addDeletes(String gone, PlacedChange truncate) {
    return ", waiting AS (INSERT INTO %1$s (%2$s, _pawl_deleted, _pawl_origin, _pawl_offset) SELECT %2$s, true, %3$s, %4$s FROM %5$s %6$s)"
        .formatted(
            sql(),
            Identifiers.join(table.key, Column::sql),
            truncate.origin(),
            truncate.record().offset(),
            gone,
            replacing());
  }

  private String replacing() {
    List<String> columns =
        Stream.concat(
                table.columns.stream().map(Column::sql),
                Stream.of(
                    "_pawl_deleted", "_pawl_seq", "_pawl_trouble", "_pawl_origin", "_pawl_offset"))
            .toList();
    return "ON CONFLICT (%s) DO UPDATE SET %s"
        .formatted(
            Identifiers.join(table.key, Column::sql),
            Identifiers.join(columns, column -> column + " = excluded." + column));
  }

  /**
   * A FROM clause of the waiting rows {@code s}, with the checkpoint {@code c} and the offset
   * {@code sent.at} of each one's record.
   */
  String withRecords() {
    return """
        %s s JOIN %s v ON %s CROSS JOIN LATERAL (SELECT coalesce(s._pawl_origin, %s), coalesce(s._pawl_offset, v._pawl_offset)) AS sent(origin, at)
        LEFT JOIN pawl.checkpoints c ON c.origin = sent.origin AND c.connector = %s
        """
        .formatted(
            sql(),
            table.sql(Identifiers.VERSIONS),
            table.sameKey("v", "s"),
            VersionColumn.ORIGIN_OF_V,
            db.literal(requireNonNull(table.connector)));
  }
}
