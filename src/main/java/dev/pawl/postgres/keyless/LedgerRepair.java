package dev.pawl.postgres.keyless;

import dev.pawl.catalog.Column;
import dev.pawl.catalog.Identifiers;
import dev.pawl.postgres.jdbc.Db;
import dev.pawl.postgres.meta.HistoryCounts;
import dev.pawl.postgres.mirror.PendingRows;
import dev.pawl.postgres.table.MirrorStorage;
import dev.pawl.postgres.table.Table;
import dev.pawl.source.Position;
import dev.pawl.source.ReadPoint;
import dev.pawl.target.WriteConflictException;
import java.util.List;
import java.util.function.UnaryOperator;
import org.jspecify.annotations.Nullable;

/**
 * Makes a ledger agree with a read of its whole source table. The changes that the read could not
 * see stay on top of it, and those that it saw and that are still on their way are dropped when
 * they come.
 *
 * @param content gives the text by which a row with some alias is compared
 * @param among the condition that a row {@code v} is from the source table
 */
public record LedgerRepair(Ledger ledger, UnaryOperator<String> content, String among) {
  /**
   * The rows that readers would have seen at a point, had nothing been on its way. Each counts by
   * its `_pawl_weight`.
   *
   * @param point null to take the rows as they are
   */
  public static String rowsAt(Table table, @Nullable ReadPoint point) {
    return rowsAt(
        table,
        point,
        table.storage instanceof MirrorStorage mirror ? mirrorRows(mirror) : liveEntries(table));
  }

  private static String rowsAt(Table table, @Nullable ReadPoint point, String live) {
    return "(SELECT *, 1 AS _pawl_weight FROM ("
        + live
        + ") AS live"
        + entries(table, "-1", Ledger.IS_OPEN_DELETE)
        + (point == null
            ? ""
            : entries(table, "CASE _pawl_kind WHEN 'delete' THEN 1 ELSE -1 END", isUnseenAt(point)))
        + ")";
  }

  private static String entries(Table table, String weight, String condition) {
    return " UNION ALL SELECT %s, %s FROM %s v WHERE %s"
        .formatted(columns(table), weight, table.sql(Identifiers.VERSIONS), condition);
  }

  private static String columns(Table table) {
    return Identifiers.join(
        table.columns, column -> column.sql() + "::" + column.type() + " AS " + column.sql());
  }

  private static String liveEntries(Table table) {
    return "SELECT %s FROM %s WHERE NOT _pawl_deleted"
        .formatted(columns(table), table.sql(Identifiers.VERSIONS));
  }

  private static String mirrorRows(MirrorStorage mirror) {
    Table table = mirror.table();
    return "SELECT "
        + columns(table)
        + " FROM "
        + mirror.ownRowsSql()
        + (table.pending == null
            ? ""
            : " UNION ALL SELECT " + columns(table) + " FROM " + table.sql(Identifiers.PENDING));
  }

  /** The opposite of {@link ReadPoint#sawChange}, for an entry that counts. */
  private static String isUnseenAt(ReadPoint point) {
    return """
        _pawl_kind IN ('insert', 'delete') AND _pawl_standing IN ('open', 'matched', 'loose') AND (_pawl_seen >= %s
          OR _pawl_seen >= %s AND _pawl_time >= %s AND _pawl_tx <> 0 AND ((_pawl_tx - (%s)::bigint) & 2147483648 = 0 OR _pawl_tx = ANY ('{%s}')))
        """
        .formatted(
            Db.literal(point.position()),
            Db.literal(Position.ZERO.inEpoch(point.position().epoch())),
            point.settledBefore(),
            point.nextTx(),
            Identifiers.join(point.openTxs(), Object::toString));
  }

  /**
   * Whether the table has had a truncate, a snapshot or a repair that a read may lack, or has
   * dropped such changes.
   */
  public static boolean hasStartedAgainSince(
      Db db, Table table, List<Integer> sources, ReadPoint point) {
    return table.state.pruned().areNewerThan(point)
        || sources.stream()
            .map(table.state::source)
            .anyMatch(
                source ->
                    !point.hasReached(source.floor().position())
                        || (source.repaired() != null
                            && !point.followsRead(
                                source.repaired().position(), source.repaired().time())))
        || db.list(
                "SELECT position, began FROM pawl.snapshots WHERE table_id = ? AND source = ANY (?)",
                row -> point.followsRead(Position.read(row.getBytes(1)), row.getLong(2)),
                table.id,
                sources.stream().mapToInt(Integer::intValue).toArray())
            .contains(false);
  }

  /**
   * Returns how many rows it added and removed.
   *
   * @param read a relation of the source's rows, with `_pawl_content`, `_pawl_sources` and {@code
   *     columns}
   */
  public HistoryCounts apply(
      String read, List<Column> columns, ReadPoint point, long batch, PendingRows pending) {
    List<String> layout = columns.stream().map(Column::name).sorted().toList();
    Ledger ready = ledger.withLayouts(List.of(layout));
    Table table = ready.table();
    Db db = ready.db();
    // An edit of the versions can have left these behind.
    ready.renewDigests();
    db.update(
        "UPDATE %s v SET _pawl_deleted = NOT _pawl_deleted WHERE _pawl_deleted = %s AND %s"
            .formatted(ready.sql(), Ledger.IS_LIVE, among));
    db.update(
        "UPDATE %s v SET _pawl_standing = 'void', _pawl_due = ? WHERE _pawl_standing = 'staged' AND %s"
            .formatted(ready.sql(), among),
        point.time());
    HistoryCounts ofMirror =
        table.storage instanceof MirrorStorage mirror ? restore(mirror, point) : HistoryCounts.NONE;
    db.update(
        """
        CREATE TEMP TABLE pawl_gaps ON COMMIT DROP AS SELECT content, sum(weight) AS lacking
        FROM (SELECT _pawl_content, 1 FROM %s s UNION ALL SELECT %s, -_pawl_weight FROM %s v WHERE %s) AS sides(content, weight)
        GROUP BY 1 HAVING sum(weight) <> 0;
        ANALYZE pawl_gaps
        """
            .formatted(read, content.apply("v"), rowsAt(table, point, liveEntries(table)), among));
    long removed = voidUpTo(Ledger.IS_LIVE, -1, point);
    if (db.exists("SELECT FROM pawl_gaps WHERE lacking < 0")) {
      throw new WriteConflictException("a delete of " + table.name + " has overtaken its insert");
    }
    voidUpTo(Ledger.IS_OPEN_DELETE, 1, point);
    long added =
        db.update(
            """
        INSERT INTO %1$s (%2$s, _pawl_row, _pawl_digest, _pawl_seen, _pawl_time, _pawl_due, _pawl_origin, _pawl_repair, _pawl_sources, _pawl_layout, _pawl_kind, _pawl_standing, _pawl_deleted)
        SELECT %2$s, int8send(?) || int8send(row_number() OVER ()), %3$s, ?, ?, ?, 0, ?, _pawl_sources, ?, 'insert', 'open', true
        FROM (SELECT s.*, g.lacking AS _pawl_lacking, row_number() OVER (PARTITION BY g.content) AS _pawl_copy FROM %4$s s JOIN pawl_gaps g ON g.content = _pawl_content AND g.lacking > 0) v
        WHERE _pawl_copy <= _pawl_lacking
        """
                .formatted(
                    ready.sql(), Identifiers.join(columns, Column::sql), ready.digest(), read),
            batch,
            point.position().withFirstPart(point.position().firstPart() - 1).bytes(),
            point.time(),
            point.time(),
            batch,
            table.state.layouts().all().indexOf(layout));
    new EntryMatcher(ready).matchAll();
    new LedgerPublisher(ready, pending).publishNow(table.state.history() ? batch : null);
    return new HistoryCounts(added, 0, removed).plus(ofMirror);
  }

  /**
   * Voids as many of some entries as close the gaps of one sign, the oldest first, and counts them.
   */
  private long voidUpTo(String which, int sign, ReadPoint point) {
    return ledger
        .db()
        .number(
            """
        WITH chosen AS (
          SELECT id, content FROM (
            SELECT _pawl_row AS id, g.content, g.lacking, row_number() OVER (PARTITION BY g.content ORDER BY _pawl_seen) AS n
            FROM %1$s v JOIN pawl_gaps g ON g.content = %2$s WHERE %3$s AND %4$s) AS numbered WHERE n <= %5$s * lacking),
        voided AS (UPDATE %1$s v SET _pawl_standing = 'void', _pawl_due = ? FROM chosen WHERE v._pawl_row = chosen.id),
        closed AS (UPDATE pawl_gaps g SET lacking = lacking - %5$s * c.n FROM (SELECT content, count(*) AS n FROM chosen GROUP BY 1) c WHERE c.content = g.content)
        SELECT count(*) FROM chosen
        """
                .formatted(ledger.sql(), content.apply("v"), which, among, sign),
            point.time());
  }

  /**
   * Deletes the mirror's rows that have no entry, and has the entries written again that have no
   * row.
   */
  private HistoryCounts restore(MirrorStorage mirror, ReadPoint point) {
    Table table = mirror.table();
    String waits =
        table.pending == null
            ? "false"
            : "EXISTS (SELECT FROM "
                + table.sql(Identifiers.PENDING)
                + " p WHERE p._pawl_row = v._pawl_row)";
    return ledger
        .db()
        .list(
            """
        WITH _pawl_sides AS (
          SELECT _pawl_row AS id, NULL::oid AS part, NULL::tid AS tuple, %2$s AS content FROM %1$s v WHERE %3$s AND %4$s AND NOT %5$s
          UNION ALL SELECT NULL, tableoid, ctid, %2$s FROM %6$s v WHERE %4$s),
        _pawl_odd AS (
          SELECT (array_agg(id))[1] AS id, max(part) AS part, max(tuple) AS tuple
          FROM (SELECT *, row_number() OVER (PARTITION BY content, id IS NULL) AS n FROM _pawl_sides) AS numbered GROUP BY content, n HAVING count(*) = 1),
        _pawl_gone AS (DELETE FROM %6$s WHERE (tableoid, ctid) IN (SELECT part, tuple FROM _pawl_odd)),
        _pawl_lost AS (UPDATE %1$s v SET _pawl_mirrored = false, _pawl_due = ? FROM _pawl_odd WHERE v._pawl_row = _pawl_odd.id)
        SELECT count(id), 0, count(tuple) FROM _pawl_odd
        """
                .formatted(
                    ledger.sql(),
                    content.apply("v"),
                    Ledger.IS_LIVE,
                    among,
                    waits,
                    mirror.ownRowsSql()),
            HistoryCounts::read,
            point.time())
        .get(0);
  }
}
