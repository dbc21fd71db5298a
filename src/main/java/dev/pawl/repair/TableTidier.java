package dev.pawl.repair;

import static java.util.Objects.requireNonNull;

import dev.pawl.catalog.Column;
import dev.pawl.catalog.Identifiers;
import dev.pawl.compare.ComparedColumn;
import dev.pawl.compare.TablePair;
import dev.pawl.model.ColumnType;
import dev.pawl.model.Doubt;
import dev.pawl.postgres.ddl.HistoryTable;
import dev.pawl.postgres.ddl.TableAlterer;
import dev.pawl.postgres.jdbc.Db;
import dev.pawl.postgres.meta.AuditLog;
import dev.pawl.postgres.meta.HistoryCounts;
import dev.pawl.postgres.mirror.PendingRows;
import dev.pawl.postgres.table.Table;
import dev.pawl.schema.SchemaChange;
import dev.pawl.schema.SchemaPlan;
import dev.pawl.schema.SourceTable;
import dev.pawl.schema.TableState;
import dev.pawl.source.Feed;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.Collectors;

/**
 * The parts of a repair that write no row of the source's. Each works in a transaction of its own.
 */
record TableTidier(Db db, String actor) {
  /**
   * Gives a table what the source's rows need before a record has asked for it: wider columns, and
   * the numbers of new partitions. Returns whether it changed anything.
   */
  boolean prepare(TablePair pair) {
    Table compared = pair.table();
    List<SchemaChange> changes = new ArrayList<>();
    for (ComparedColumn column :
        compared.state.mirror() ? List.<ComparedColumn>of() : pair.target().columns()) {
      ColumnType stored = column.column().type();
      ColumnType wider =
          stored.isNumber() || stored.isTemporal() ? stored.widenedTo(column.sourceType()) : null;
      // In string mode a numeric's scale is not on the wire, and its column takes any.
      if (wider != null && !wider.equals(stored) && !wider.isText()) {
        changes.add(new SchemaChange.WidenColumn(column.column().name(), wider));
      }
    }
    if (changes.isEmpty() && pair.unfed().isEmpty()) {
      return false;
    }
    db.transact(
        () -> {
          Table table = Table.take(db, compared.name);
          if (!table.state.equals(compared.state) || !table.columns.equals(compared.columns)) {
            throw new RepairTransaction.TableChanged();
          }
          TableState state = table.state;
          for (Feed partition : pair.unfed()) {
            state =
                state.withSource(
                    state.sources().size(),
                    SourceTable.ofPartition(partition, pair.point().position().epoch()));
          }
          if (!changes.isEmpty()) {
            // The next record will find the column as wide as it needs, and raise none.
            changes.add(
                new SchemaChange.RaiseDoubt(
                    Doubt.CONVERTED_COLUMN.about(
                        Identifiers.join(
                                changes, change -> ((SchemaChange.WidenColumn) change).name())
                            + " has another type at the source")));
          }
          new TableAlterer(db, table.connector, table.state.history(), table.state.replica())
              .apply(
                  table,
                  new SchemaPlan(table.name, changes, table.topics, state),
                  AuditLog.nextId(db));
        });
    return true;
  }

  /** Writes the rows that wait for a foreign key, as far as they can be. */
  void drain(Table table) {
    if (table.pending != null) {
      db.inBatch(() -> PendingRows.forCommand(db, requireNonNull(table.connector)).drain(true));
    }
  }

  boolean breaksInvariant(Table table) {
    return db.inTransaction(() -> db.exists("SELECT FROM " + table.storage.invariant().from()));
  }

  /**
   * Brings the versions and the history of a table that equals its source in line with its rows,
   * where an edit has parted them.
   */
  void tidy(Table compared) {
    boolean hasHistory = compared.state.history() && compared.history != null;
    if (!breaksInvariant(compared)
        && !(hasHistory
            && db.inTransaction(
                () ->
                    db.exists(
                        "SELECT FROM "
                            + HistoryTable.outOfStep(compared)
                            + " UNION ALL SELECT FROM "
                            + withoutVersions(compared))))) {
      return;
    }
    db.transact(
        () -> {
          Table table = Table.take(db, compared.name);
          String versions = table.sql(Identifiers.VERSIONS);
          if (!table.state.mirror()) {
            List<Column> payload = table.columns.stream().filter(column -> !column.key()).toList();
            db.update(
                "UPDATE %s v SET _pawl_synced_at = DEFAULT%s WHERE %s"
                    .formatted(
                        versions,
                        payload.stream()
                            .map(column -> ", " + column.sql() + " = NULL")
                            .collect(Collectors.joining()),
                        table.storage.isTombstoneWithValues()));
          } else if (!table.state.lacksKey()) {
            PendingRows.forCommand(db, requireNonNull(table.connector)).lock();
            db.update(
                "UPDATE %s v SET _pawl_deleted = NOT _pawl_deleted, _pawl_synced_at = DEFAULT WHERE _pawl_deleted = EXISTS (SELECT FROM %s m WHERE %s)"
                    .formatted(versions, table.storage.latestSql(), table.sameKey("m", "v")));
          }
          long batch = AuditLog.nextId(db);
          HistoryCounts counts =
              hasHistory
                  ? HistoryTable.start(db, table, batch)
                      .plus(endHistoryWithoutVersions(table, batch))
                  : HistoryCounts.NONE;
          AuditLog.record(
              db,
              batch,
              actor,
              "repair",
              counts,
              null,
              "the versions and history of " + table.name);
        });
  }

  /**
   * A FROM clause of the keys {@code h} that history shows as live, and whose versions someone has
   * deleted.
   */
  private static String withoutVersions(Table table) {
    return "%1$s h WHERE _pawl_op = 'U' AND NOT EXISTS (SELECT FROM %2$s v WHERE %3$s) AND NOT EXISTS (SELECT FROM %1$s later WHERE %4$s AND later._pawl_seq > h._pawl_seq)"
        .formatted(
            table.sql(Identifiers.HISTORY),
            table.sql(Identifiers.VERSIONS),
            table.sameKey("v", "h"),
            table.sameKey("later", "h"));
  }

  private HistoryCounts endHistoryWithoutVersions(Table table, long batch) {
    return new HistoryCounts(
        0,
        0,
        db.update(
            "INSERT INTO %1$s (%2$s, _pawl_op, _pawl_source_time, _pawl_batch) SELECT %2$s, 'D', now(), ? FROM %3$s"
                .formatted(
                    table.sql(Identifiers.HISTORY),
                    Identifiers.join(table.key, Column::sql),
                    withoutVersions(table)),
            batch));
  }
}
