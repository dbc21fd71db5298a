package dev.pawl.postgres;

import dev.pawl.model.TableName;
import dev.pawl.postgres.jdbc.Db;
import dev.pawl.postgres.meta.AuditLog;
import dev.pawl.postgres.meta.HistoryCounts;
import dev.pawl.postgres.meta.TableRegistry;
import dev.pawl.postgres.table.BulkDelete;
import dev.pawl.postgres.table.MirrorOrder;
import dev.pawl.postgres.table.Table;
import dev.pawl.schema.Identifiers;
import dev.pawl.source.Position;
import dev.pawl.source.StepBack;
import java.util.ArrayList;
import java.util.List;

/**
 * Moves into a new epoch what was stored of the new log before any partition showed the step. A
 * partition that had been quiet takes such changes without a stop. Left in the old epoch, they
 * would rank below a truncate or a snapshot that came before them.
 */
record EpochLift(Db db, String connector, int epoch, StepBack step) {
  void run() {
    List<TableName> names = TableRegistry.of(db, connector);
    TableRegistry.lockAlone(db, names);
    List<Table> tables =
        names.stream()
            .map(name -> Table.load(db, name))
            .filter(table -> table.state.feed() != null && step.concerns(table.state.feed()))
            .toList();
    List<Table> truncated = new ArrayList<>();
    for (Table table : tables) {

      if (table.versions != null) {
        lift(table.sql(Identifiers.VERSIONS), "true", "_pawl_time", "_pawl_seen", "_pawl_mark");
      }
      lift("pawl.snapshots", "table_id = " + table.id, "began", "position");
      Table lifted = table.withState(db, table.state.liftedInto(epoch, step));
      if (!lifted.state.floor().equals(table.state.floor())) {
        truncated.add(lifted);
      }
    }
    truncateAgain(truncated);
  }

  /**
   * Sets the epoch of some positions, in the rows whose first position and time are of the new log.
   */
  private void lift(String relation, String among, String time, String... positions) {
    String assignments =
        Identifiers.join(
            List.of(positions),
            position ->
                "%1$s = CASE WHEN pawl.sortable(r.%1$s) > '' THEN overlay(pawl.sortable(r.%1$s) PLACING substr(new.start, 1, 2) FROM 1) ELSE r.%1$s END"
                    .formatted(position));
    db.update(
        """
        UPDATE %1$s r SET %2$s FROM (SELECT ?::bytea, ?::bigint, ?::bytea, ?::bigint) AS new(start, since, below, all_from)
        WHERE %3$s AND (r.%4$s >= new.all_from OR r.%4$s >= new.since AND coalesce(substr(pawl.sortable(r.%5$s), 3) < substr(new.below, 3), true))
        """
            .formatted(relation, assignments, among, time, positions[0]),
        Position.ZERO.inEpoch(epoch).bytes(),
        step.since(),
        step.below() == null ? null : step.below().bytes(),
        step.allFrom());
  }

  /** A truncate of the new log has so far left the old log's rows, whose positions are higher. */
  private void truncateAgain(List<Table> tables) {
    for (Table table : MirrorOrder.childrenFirst(tables)) {
      long batch = AuditLog.nextId(db);
      long time = table.state.floor().time();
      HistoryCounts counts =
          table.isBuilt() && table.versions != null
              ? TruncateWriter.removeBelowFloor(
                  db,
                  table,
                  table.state.history() ? new BulkDelete.Logged(batch, time) : null,
                  time)
              : HistoryCounts.NONE;
      if (!counts.isNothing()) {
        AuditLog.record(
            db, batch, connector, "truncate", counts, null, "rows of the old log in " + table.name);
      }
    }
  }
}
