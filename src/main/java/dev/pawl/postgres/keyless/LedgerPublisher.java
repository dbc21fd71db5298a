package dev.pawl.postgres.keyless;

import static java.util.Objects.requireNonNull;

import dev.pawl.catalog.Column;
import dev.pawl.catalog.Identifiers;
import dev.pawl.model.Doubt;
import dev.pawl.postgres.jdbc.Db;
import dev.pawl.postgres.meta.DoubtTable;
import dev.pawl.postgres.meta.HistoryCounts;
import dev.pawl.postgres.mirror.MirrorChanges;
import dev.pawl.postgres.mirror.MirrorOrder;
import dev.pawl.postgres.mirror.PendingRows;
import dev.pawl.postgres.table.Table;
import java.util.List;
import java.util.Set;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Shows the entries that are due to the mirror, the view and history. */
public record LedgerPublisher(Ledger ledger, PendingRows pending) implements MirrorChanges {
  private static final String LEAVING =
      "v._pawl_due IS NOT NULL AND v._pawl_mirrored AND NOT " + Ledger.IS_LIVE;
  private static final String COMING =
      "v._pawl_due IS NOT NULL AND v._pawl_mirrored IS NOT true AND " + Ledger.IS_LIVE;

  HistoryCounts publishNow(@Nullable Long batch) {
    MirrorOrder.write(List.of(this));
    return finish(batch);
  }

  @Override
  public boolean deletesLast() {
    return false;
  }

  /** The mirror has no identity for its rows, so any one with equal values goes. */
  @Override
  public void delete() {
    Table table = ledger.table();
    Db db = ledger.db();
    if (!table.state.mirror()) {
      return;
    }
    if (table.pending != null) {
      db.update(
          "WITH gone AS (DELETE FROM %1$s p USING %2$s v WHERE %3$s AND p._pawl_row = v._pawl_row RETURNING p._pawl_row) UPDATE %2$s SET _pawl_mirrored = false WHERE _pawl_row = ANY (ARRAY(TABLE gone))"
              .formatted(table.sql(Identifiers.PENDING), ledger.sql(), LEAVING));
    }
    if (leavingLayouts().isEmpty()) {
      return;
    }
    deleteEqual(table.columns, LEAVING);
    // The user may have filled a column that the row's record did not have.
    leavingLayouts()
        .forEach(
            layout ->
                deleteEqual(ledger.columnsOf(layout), LEAVING + " AND v._pawl_layout = " + layout));
    if (!leavingLayouts().isEmpty()) {
      DoubtTable.raise(db, table.name, Doubt.EDITED_MIRROR.seen());
    }
  }

  private List<Integer> leavingLayouts() {
    return ledger
        .db()
        .list(
            "SELECT DISTINCT _pawl_layout FROM %s v WHERE %s".formatted(ledger.sql(), LEAVING),
            row -> row.getInt(1));
  }

  private void deleteEqual(List<Column> compared, String which) {
    Table table = ledger.table();
    ledger
        .db()
        .update(
            """
        WITH _pawl_leaving AS MATERIALIZED (SELECT * FROM %1$s v WHERE %2$s),
        _pawl_sides AS (
          SELECT _pawl_row AS id, NULL::oid AS part, NULL::tid AS tuple, %3$s COLLATE "C" AS content FROM _pawl_leaving v
          UNION ALL SELECT NULL, tableoid, ctid, %4$s COLLATE "C" FROM %5$s m WHERE %6$s),
        _pawl_pairs AS (
          SELECT (array_agg(id ORDER BY id))[1] AS id, max(part) AS part, max(tuple) AS tuple
          FROM (SELECT *, row_number() OVER (PARTITION BY content, id IS NULL) AS n FROM _pawl_sides) AS numbered GROUP BY content, n HAVING count(*) = 2),
        _pawl_gone AS (DELETE FROM %5$s m WHERE ctid = ANY (ARRAY(SELECT tuple FROM _pawl_pairs)) AND ((tableoid, ctid) IN (SELECT part, tuple FROM _pawl_pairs)) IS true)
        UPDATE %1$s SET _pawl_mirrored = false WHERE _pawl_row = ANY (ARRAY(SELECT id FROM _pawl_pairs))
        """
                .formatted(
                    ledger.sql(),
                    which,
                    Ledger.text("v", compared),
                    Ledger.text("m", compared),
                    table.storage.sql(),
                    mayBeLeaving(compared, which)));
  }

  /**
   * A cheap condition that spares most of the mirror's rows the comparison, and uses an index where
   * there is one.
   */
  private String mayBeLeaving(List<Column> compared, String which) {
    List<Column> simple =
        compared.stream()
            .filter(
                column ->
                    !column.type().array()
                        && (column.type().isInteger()
                            || column.type().isText()
                            || column.type().isTimestamp()
                            || Set.of("date", "uuid", "numeric").contains(column.type().base())))
            .toList();
    List<String> filled =
        ledger
            .db()
            .list(
                "SELECT ARRAY[%s]::text[] FROM %s v WHERE %s"
                    .formatted(
                        Identifiers.join(
                            simple,
                            column ->
                                "CASE WHEN count(%s) = count(*) THEN %s ELSE '' END"
                                    .formatted(column.sql(), ledger.db().literal(column.name()))),
                        ledger.sql(),
                        which + " GROUP BY ()"),
                row -> Db.strings(row, 1))
            .get(0);
    List<String> indexed = requireNonNull(ledger.table().named).indexed();
    return Stream.concat(
            Stream.of("true"),
            simple.stream()
                .filter(column -> filled.contains(column.name()))
                .map(
                    column ->
                        (indexed.contains(column.name())
                                ? "m.%1$s = ANY (ARRAY(SELECT DISTINCT %1$s FROM _pawl_leaving))"
                                : "(m.%1$s IN (SELECT %1$s FROM _pawl_leaving)) IS true")
                            .formatted(column.sql())))
        .collect(Collectors.joining(" AND "));
  }

  @Override
  public void upsert() {
    Table table = ledger.table();
    if (!table.state.mirror()) {
      return;
    }
    String columns = Identifiers.join(table.columns, Column::sql);
    String waits =
        table.pending == null
            ? "false"
            : pending
                .of(table)
                .lacksParent(column -> "v." + Identifiers.quote(column), key -> "false");
    String add =
        "INSERT INTO %1$s (%2$s) OVERRIDING SYSTEM VALUE SELECT %2$s FROM _pawl_coming WHERE NOT _pawl_waits"
            .formatted(table.storage.sql(), columns);
    if (table.pending != null) {
      pending.noteAdding(table);
      add =
          ", _pawl_waiting AS (INSERT INTO %1$s (%2$s, _pawl_row, _pawl_deleted) SELECT %2$s, _pawl_row, false FROM _pawl_coming WHERE _pawl_waits) "
                  .formatted(table.sql(Identifiers.PENDING), columns)
              + add;
    }
    ledger
        .db()
        .update(
            "WITH _pawl_coming AS MATERIALIZED (SELECT *, %s AS _pawl_waits FROM %s v WHERE %s) %s"
                .formatted(waits, ledger.sql(), COMING, add));
  }

  /** Is called once the mirror has its rows. History goes into {@code batch}, if there is one. */
  public HistoryCounts finish(@Nullable Long batch) {
    Table table = ledger.table();
    String shown =
        "UPDATE %s v SET %s, _pawl_deleted = NOT %s, _pawl_mirrored = %s, _pawl_due = NULL, _pawl_synced_at = DEFAULT WHERE _pawl_due IS NOT NULL"
            .formatted(
                ledger.sql(),
                Identifiers.join(
                    table.columns,
                    column ->
                        "%1$s = CASE WHEN _pawl_standing <> 'void' THEN %1$s END"
                            .formatted(column.sql())),
                Ledger.IS_LIVE,
                table.state.mirror() ? Ledger.IS_LIVE : "NULL");
    if (batch == null) {
      ledger.db().update(shown);
      return HistoryCounts.NONE;
    }
    String turns =
        "v._pawl_due IS NOT NULL AND v._pawl_deleted = "
            + Ledger.IS_LIVE
            + (table.state.historyKept()
                ? " AND (%s IS NOT DISTINCT FROM 'U') <> %s"
                    .formatted(lastOp(table), Ledger.IS_LIVE)
                : "");
    return ledger
        .db()
        .list(
            "WITH shown AS (%s), history AS (%s RETURNING _pawl_op) SELECT count(*) FILTER (WHERE _pawl_op = 'U'), 0, count(*) FILTER (WHERE _pawl_op = 'D') FROM history"
                .formatted(
                    shown, history(table, ledger.sql(), Ledger.IS_LIVE, "v._pawl_due", turns)),
            HistoryCounts::read,
            batch)
        .get(0);
  }

  /** The statement that adds some entries to history, with the batch as its parameter. */
  static String history(Table table, String from, String isLive, String time, String condition) {
    return "INSERT INTO %s (%s, _pawl_row, _pawl_op, _pawl_source_time, _pawl_batch) SELECT %s, _pawl_row, CASE WHEN %s THEN 'U' ELSE 'D' END, %s, ? FROM %s v WHERE %s"
        .formatted(
            table.sql(Identifiers.HISTORY),
            Identifiers.join(table.columns, Column::sql),
            Identifiers.join(
                table.columns, column -> "CASE WHEN " + isLive + " THEN " + column.sql() + " END"),
            isLive,
            Db.instant(time),
            from,
            condition);
  }

  /**
   * What history last says of entry {@code v}. One that outlived a rebuild may have the change
   * already.
   */
  static String lastOp(Table table) {
    return "(SELECT _pawl_op FROM %s h WHERE h._pawl_row = v._pawl_row ORDER BY _pawl_seq DESC LIMIT 1)"
        .formatted(table.sql(Identifiers.HISTORY));
  }
}
