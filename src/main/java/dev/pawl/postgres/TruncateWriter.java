package dev.pawl.postgres;

import dev.pawl.catalog.Identifiers;
import dev.pawl.checkpoint.PlacedChange;
import dev.pawl.model.StopException;
import dev.pawl.plan.TableWrite;
import dev.pawl.postgres.jdbc.Db;
import dev.pawl.postgres.keyless.Ledger;
import dev.pawl.postgres.meta.HistoryCounts;
import dev.pawl.postgres.mirror.CascadeGuard;
import dev.pawl.postgres.mirror.PendingRows;
import dev.pawl.postgres.table.BulkDelete;
import dev.pawl.postgres.table.SourceScope;
import dev.pawl.postgres.table.Table;
import dev.pawl.postgres.table.VersionColumn;
import dev.pawl.rule.TruncateFloor;
import dev.pawl.schema.SourceTable;
import dev.pawl.source.Position;
import dev.pawl.source.SourceTime;
import org.jspecify.annotations.Nullable;

/**
 * Removes what lies below a truncate of one source table. Changes that follow it may be stored
 * already.
 */
record TruncateWriter(Db db, PendingRows pending) {
  /** A read's time is by Debezium's clock, which is taken to be this near to the source's. */
  private static final long CLOCK_SKEW = 60 * SourceTime.SECOND;

  /**
   * Raises a floor of a table that the caller holds alone. History goes into {@code batch}, if
   * there is one.
   */
  HistoryCounts apply(Table table, TableWrite.Truncate truncate, @Nullable Long batch) {
    PlacedChange placed = truncate.placed();
    if (table.isBuilt()) {
      requireNothingOlderAbove(new SourceScope(db, table, truncate.source()), placed);
    }
    SourceTable source = table.state.source(truncate.source());
    Table raised =
        table.withState(
            db,
            table.state.withSource(
                truncate.source(), source.withFloor(source.floor().raisedBy(placed))));
    return removeBelowFloor(
        new SourceScope(db, raised, truncate.source()),
        batch != null && table.state.logs(placed)
            ? new BulkDelete.Logged(batch, placed.time())
            : null,
        SourceTime.latestMeantBy(placed.time(), placed.traits()),
        placed);
  }

  /**
   * Where positions are not in commit order, a snapshot can begin before a truncate commits and
   * still lie above it.
   */
  private void requireNothingOlderAbove(SourceScope scope, PlacedChange truncate) {
    if (truncate.traits().ordersPositionsByCommit()) {
      requireNoneAbove(scope, truncate, VersionColumn.HIGHEST, "true", SourceTime.SECOND);
    } else if (scope.table().state.lacksKey()) {
      requireNoneAbove(
          scope, truncate, VersionColumn.LAST_STREAMED, "NOT " + Ledger.IS_READ, SourceTime.SECOND);
    } else {
      requireNoneAbove(scope, truncate, VersionColumn.LAST_STREAMED, "true", SourceTime.SECOND);
      // Such a snapshot waits for the truncate and reads no row, so these are from before a
      // restore.
      requireNoneAbove(scope, truncate, VersionColumn.HIGHEST, "true", CLOCK_SKEW);
    }
  }

  private void requireNoneAbove(
      SourceScope scope, PlacedChange truncate, String position, String among, long olderBy) {
    db.each(
        "SELECT %1$s, _pawl_time FROM %2$s v WHERE %1$s > ? AND _pawl_time BETWEEN 1 AND ? AND %3$s AND %4$s ORDER BY _pawl_time DESC LIMIT 1"
            .formatted(position, scope.table().sql(Identifiers.VERSIONS), scope.versions(), among),
        row -> {
          throw new StopException(
              truncate.regressedFrom(Position.read(row.getBytes(1)), row.getLong(2)));
        },
        truncate.position().withOrdinal(Long.MAX_VALUE).bytes(),
        truncate.time() - olderBy - 1);
  }

  /**
   * A snapshot that was read after {@code settledAt} keeps its rows, whatever its position.
   *
   * @param truncate the record, if there is one for deletes to wait under
   */
  HistoryCounts removeBelowFloor(
      SourceScope scope,
      BulkDelete.@Nullable Logged logged,
      long settledAt,
      @Nullable PlacedChange truncate) {
    Table table = scope.table();
    if (!table.isBuilt()) {
      // No record has named the key yet, so every row of a mirror is older than the truncate.
      table.storage.clear(db, scope);
      return HistoryCounts.NONE;
    }
    TruncateFloor floor = table.state.source(scope.number()).floor();
    byte[] position = floor.position().bytes();
    boolean readSince =
        db.exists(
            "SELECT FROM pawl.snapshots WHERE table_id = ? AND source = ? AND position < ? AND last_read > ?",
            table.id,
            scope.number(),
            position,
            settledAt);
    // A key can stay in an earlier epoch, by an old log's read, though the new log has changed it.
    // There the time decides too, as it does for a version that has no place in the log.
    String below =
        "%1$s < ? AND (_pawl_time <= ? OR NOT ? AND %1$s >= ?) AND %2$s"
            .formatted(VersionColumn.HIGHEST, scope.versions());
    Object[] values = {position, settledAt, readSince, floor.position().startOfLog().bytes()};
    if (table.state.lacksKey()) {
      return new Ledger(db, table).truncate(logged, floor.time(), pending, below, values);
    }
    table.storage.adoptRows(db);
    if (truncate != null && table.pending != null && !table.referrers().isEmpty()) {
      // The truncates of its children come on other partitions.
      pending.noteAdding(table);
      return BulkDelete.markDeleted(
          db, table, gone -> pending.of(table).addDeletes(gone, truncate), logged, below, values);
    }
    // The children's rows below the floor are going with their own table's truncate.
    CascadeGuard.beforeBulkDelete(db, table, floor.position(), below, values);
    return BulkDelete.markDeleted(db, table, logged, below, values);
  }
}
