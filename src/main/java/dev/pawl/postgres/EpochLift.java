package dev.pawl.postgres;

import dev.pawl.catalog.Identifiers;
import dev.pawl.model.Doubt;
import dev.pawl.model.TableName;
import dev.pawl.postgres.jdbc.Db;
import dev.pawl.postgres.meta.AuditLog;
import dev.pawl.postgres.meta.DoubtTable;
import dev.pawl.postgres.meta.HistoryCounts;
import dev.pawl.postgres.meta.TableRegistry;
import dev.pawl.postgres.mirror.MirrorOrder;
import dev.pawl.postgres.mirror.PendingRows;
import dev.pawl.postgres.table.BulkDelete;
import dev.pawl.postgres.table.SourceScope;
import dev.pawl.postgres.table.Table;
import dev.pawl.postgres.table.VersionColumn;
import dev.pawl.schema.SourceTable;
import dev.pawl.schema.TableState;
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
  /** Takes whether the source may have lost changes, which puts its tables in doubt. */
  void run(boolean mayHaveLost) {
    List<TableName> names = TableRegistry.of(db, connector);
    TableRegistry.lockAlone(db, names);
    for (Table table :
        MirrorOrder.childrenFirst(names.stream().map(name -> Table.load(db, name)).toList())) {
      TableState state = table.state;
      List<Integer> truncated = new ArrayList<>();
      for (int number = 0; number < state.sources().size(); number++) {
        SourceTable source = state.source(number);
        if (source.isConcernedBy(step)) {
          liftRows(table, number);
          if (mayHaveLost) {
            DoubtTable.raise(
                db, table.name, Doubt.CHANGED_LOG.seen().at(Position.ZERO.inEpoch(epoch)));
          }
          state = state.withSource(number, source.liftedInto(epoch, step));
          if (!state.source(number).floor().equals(source.floor())) {
            truncated.add(number);
          }
        }
      }
      Table lifted = table.withState(db, state);
      truncated.forEach(number -> truncateAgain(new SourceScope(db, lifted, number)));
    }
  }

  private void liftRows(Table table, int source) {
    String snapshots = "table_id = " + table.id + " AND source = " + source;
    if (table.versions != null) {
      // A read of the new log gives a key its time, and leaves it the old log's higher positions.
      String ofNewLog =
          table.state.lacksKey()
              ? ""
              : " AND coalesce(substr("
                  + VersionColumn.HIGHEST
                  + ", 3) < substr(new.below, 3), true)";
      lift(
          table.sql(Identifiers.VERSIONS),
          new SourceScope(db, table, source).versions() + ofNewLog,
          "_pawl_time",
          "_pawl_seen",
          table.state.lacksKey() ? "_pawl_place" : "_pawl_mark");
    }
    lift("pawl.snapshots", snapshots, "began", "position");
    if (table.state.lacksKey()) {
      // Its latest snapshot may now lie above changes that it did not replace before.
      db.update("UPDATE pawl.snapshots SET drained = false WHERE baseline AND " + snapshots);
    }
  }

  /**
   * Sets the epoch of some positions, in the rows whose first position and time are of the new log.
   */
  private void lift(String relation, String among, String time, String... positions) {
    String assignments =
        Identifiers.join(
            List.of(positions),
            position ->
                "%1$s = CASE WHEN pawl.sortable(v.%1$s) > '' THEN overlay(pawl.sortable(v.%1$s) PLACING substr(new.start, 1, 2) FROM 1) ELSE v.%1$s END"
                    .formatted(position));
    db.update(
        """
        UPDATE %1$s v SET %2$s FROM (SELECT ?::bytea, ?::bigint, ?::bytea, ?::bigint) AS new(start, since, below, all_from)
        WHERE %3$s AND (v.%4$s >= new.all_from OR v.%4$s >= new.since AND coalesce(substr(pawl.sortable(v.%5$s), 3) < substr(new.below, 3), true))
        """
            .formatted(relation, assignments, among, time, positions[0]),
        Position.ZERO.inEpoch(epoch).bytes(),
        step.since(),
        step.below() == null ? null : step.below().bytes(),
        step.allFrom());
  }

  /** A truncate of the new log has so far left the old log's rows, whose positions are higher. */
  private void truncateAgain(SourceScope scope) {
    Table table = scope.table();
    if (!table.isBuilt() || table.versions == null) {
      return;
    }
    if (table.state.replica()) {
      db.actAsReplica();
    }
    long batch = AuditLog.nextId(db);
    long time = table.state.source(scope.number()).floor().time();
    HistoryCounts counts =
        new TruncateWriter(db, PendingRows.forCommand(db, connector))
            .removeBelowFloor(
                scope,
                table.state.history() ? new BulkDelete.Logged(batch, time) : null,
                time,
                null);
    if (!counts.isNothing()) {
      AuditLog.record(
          db, batch, connector, "truncate", counts, null, "rows of the old log in " + table.name);
    }
  }
}
