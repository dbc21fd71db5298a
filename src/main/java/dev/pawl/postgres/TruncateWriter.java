package dev.pawl.postgres;

import dev.pawl.checkpoint.PlacedChange;
import dev.pawl.model.StopException;
import dev.pawl.postgres.jdbc.Db;
import dev.pawl.postgres.meta.HistoryCounts;
import dev.pawl.postgres.table.BulkDelete;
import dev.pawl.postgres.table.CascadeGuard;
import dev.pawl.postgres.table.Table;
import dev.pawl.postgres.table.VersionColumn;
import dev.pawl.schema.Identifiers;
import dev.pawl.source.Position;
import dev.pawl.source.SourceTime;
import org.jspecify.annotations.Nullable;

/** Removes what lies below a truncate. Changes that follow it may be stored already. */
final class TruncateWriter {
  private TruncateWriter() {}

  /**
   * Raises the floor of a table that the caller holds alone. History goes into {@code batch}, if
   * there is one.
   */
  static HistoryCounts apply(Db db, Table table, PlacedChange truncate, @Nullable Long batch) {
    if (table.isBuilt()) {
      requireNothingOlderAbove(db, table, truncate);
    }
    return removeBelowFloor(
        db,
        table.withState(db, table.state.withFloor(table.state.floor().raisedBy(truncate))),
        batch != null && table.state.logs(truncate)
            ? new BulkDelete.Logged(batch, truncate.time())
            : null,
        SourceTime.latestMeantBy(truncate.time(), truncate.traits()));
  }

  /**
   * Where positions are not in commit order, a snapshot can begin before a truncate commits and
   * still lie above it.
   */
  private static void requireNothingOlderAbove(Db db, Table table, PlacedChange truncate) {
    db.each(
        "SELECT %1$s, _pawl_time FROM %2$s v WHERE %1$s > ? AND _pawl_time BETWEEN 1 AND ? ORDER BY _pawl_time DESC LIMIT 1"
            .formatted(
                truncate.traits().ordersPositionsByCommit()
                    ? VersionColumn.HIGHEST
                    : VersionColumn.LAST_STREAMED,
                table.sql(Identifiers.VERSIONS)),
        row -> {
          throw new StopException(
              truncate.regressedFrom(Position.read(row.getBytes(1)), row.getLong(2)));
        },
        truncate.position().withOrdinal(Long.MAX_VALUE).bytes(),
        truncate.time() - SourceTime.SECOND - 1);
  }

  /** A snapshot that was read after {@code settledAt} keeps its rows, whatever its position. */
  static HistoryCounts removeBelowFloor(
      Db db, Table table, BulkDelete.@Nullable Logged logged, long settledAt) {
    if (!table.isBuilt()) {
      // No record has named the key yet, so every row of a mirror is older than the truncate.
      table.storage.clear(db);
      return HistoryCounts.NONE;
    }
    Position floor = table.state.floor().position();
    boolean readSince =
        db.exists(
            "SELECT FROM pawl.snapshots WHERE table_id = ? AND position < ? AND last_read > ?",
            table.id,
            floor.bytes(),
            settledAt);
    // A key can stay in an earlier epoch, by an old log's read, though the new log has changed it.
    // There the time decides too.
    String below =
        "%1$s < ? AND (_pawl_time <= ? OR NOT ? AND %1$s >= ?)".formatted(VersionColumn.HIGHEST);
    Object[] values = {
      floor.bytes(), settledAt, readSince, Position.ZERO.inEpoch(floor.epoch()).bytes()
    };
    table.storage.adoptRows(db);
    // The children's rows below the floor are going with their own table's truncate.
    CascadeGuard.beforeBulkDelete(db, table, floor, below, values);
    return BulkDelete.markDeleted(db, table, logged, below, values);
  }
}
