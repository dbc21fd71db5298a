package dev.pawl.postgres;

import dev.pawl.core.Floor;
import dev.pawl.core.Position;
import dev.pawl.core.StepBack;
import dev.pawl.core.TableName;
import java.util.ArrayList;
import java.util.List;

/**
 * Moves into a new epoch what was stored of the new log before any partition showed the step. A
 * partition that had been quiet takes such changes without a stop. Left in the old epoch, they
 * would rank below a truncate or a snapshot that came before them.
 */
record EpochLift(Db db, String connector, int epoch, StepBack step) {
  void run() {
    List<TableName> names = Registry.of(db, connector);
    Registry.lock(db, names, true);
    List<Table> tables =
        names.stream()
            .map(name -> Table.load(db, name))
            .filter(table -> !table.state.feed.isEmpty() && step.concerns(table.state.feed))
            .toList();
    List<Table> truncated = new ArrayList<>();
    for (Table table : tables) {
      TableState state = table.state;
      if (table.versions != null) {
        lift(table.sql(Names.VERSIONS), "true", "_pawl_time", "_pawl_seen", "_pawl_mark");
      }
      lift("pawl.snapshots", "table_id = " + table.id, "began", "position");
      state.shapes.replaceAll(
          shape ->
              step.includes(shape.since(), shape.time())
                  ? shape.withSince(shape.since().inEpoch(epoch))
                  : shape);
      if (!state.floor.equals(Floor.NONE)
          && step.includes(state.floor.position(), state.floor.time())) {
        state.floor = new Floor(state.floor.position().inEpoch(epoch), state.floor.time());
        truncated.add(table);
      }
      table.save(db, connector);
    }
    truncateAgain(truncated);
  }

  /**
   * Sets the epoch of some positions, in the rows whose first position and time are of the new log.
   */
  private void lift(String relation, String among, String time, String... positions) {
    String assignments =
        Names.join(
            List.of(positions),
            position ->
                "%1$s = CASE WHEN r.%1$s > new.zero THEN overlay(r.%1$s PLACING int4send(new.epoch) FROM 1) ELSE r.%1$s END"
                    .formatted(position));
    db.update(
        """
        UPDATE %1$s r SET %2$s FROM (SELECT ?::integer, ?::bytea, ?::bigint, ?::bytea, ?::bigint) AS new(epoch, zero, since, below, all_from)
        WHERE %3$s AND (r.%4$s >= new.all_from OR r.%4$s >= new.since AND coalesce(substr(r.%5$s, 5) < substr(new.below, 5), true))
        """
            .formatted(relation, assignments, among, time, positions[0]),
        epoch,
        Position.ZERO.bytes(),
        step.since(),
        step.below() == null ? null : step.below().bytes(),
        step.allFrom());
  }

  /** A truncate of the new log has so far left the old log's rows, whose positions are higher. */
  private void truncateAgain(List<Table> tables) {
    for (Table table : MirrorOrder.childrenFirst(tables)) {
      long batch = Batches.nextId(db);
      long time = table.state.floor.time();
      Counts counts =
          table.isBuilt() && table.versions != null
              ? Truncates.removeBelowFloor(
                  db, table, table.state.history ? new Tombstones.Logged(batch, time) : null, time)
              : Counts.NONE;
      if (!counts.isNothing()) {
        Batches.record(
            db, batch, connector, "truncate", counts, null, "rows of the old log in " + table.name);
      }
    }
  }
}
