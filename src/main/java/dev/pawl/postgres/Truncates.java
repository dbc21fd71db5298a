package dev.pawl.postgres;

import dev.pawl.core.Arrival;
import dev.pawl.core.Floor;
import dev.pawl.core.Position;
import dev.pawl.core.Rule;
import dev.pawl.core.StepBack;
import org.jspecify.annotations.Nullable;

/** Removes what lies below a truncate. Changes that follow it may be stored already. */
final class Truncates {
  private Truncates() {}

  /** Raises the floor of a table that the caller holds exclusively, and then saves. */
  static Counts apply(Db db, Table table, Arrival truncate, @Nullable Long batch) {
    Position position = truncate.position().withOrdinal(0);
    if (!truncate.isFromPostgres()
        && truncate.highWater().feed().isEmpty()
        && !truncate.settled()) {
      // Its own partition cannot show whether the log went back, so the others must come first.
      throw Table.unsound(
              "a truncate is the first change on its partition", "wait for the other partitions")
          .unlessResolved();
    }
    if (table.isBuilt()) {
      requireNothingOlderAbove(db, table, truncate, position);
    }
    table.state.floor = new Floor(position, Math.max(truncate.time(), table.state.floor.time()));
    return removeBelowFloor(
        db,
        table,
        batch != null && table.state.logs(truncate)
            ? new Tombstones.Logged(batch, truncate.time())
            : null,
        Floor.settledAt(truncate.time(), truncate.isFromPostgres()));
  }

  /** A PostgreSQL snapshot can begin before a truncate commits and still lie above it. */
  private static void requireNothingOlderAbove(
      Db db, Table table, Arrival truncate, Position floor) {
    String position = truncate.isFromPostgres() ? "_pawl_mark" : "_pawl_seen";
    db.each(
        "SELECT %1$s, _pawl_time FROM %2$s WHERE %1$s > ? AND _pawl_time BETWEEN 1 AND ? ORDER BY _pawl_time DESC LIMIT 1"
            .formatted(position, table.sql(Names.VERSIONS)),
        row -> {
          throw Rule.regressed(
              StepBack.between(Position.of(row.getBytes(1)), row.getLong(2), truncate));
        },
        floor.withOrdinal(Long.MAX_VALUE).bytes(),
        Floor.clearlyBefore(truncate.time()) - 1);
  }

  /** A snapshot that was read after {@code settledAt} keeps its rows, whatever its position. */
  static Counts removeBelowFloor(
      Db db, Table table, Tombstones.@Nullable Logged logged, long settledAt) {
    if (!table.isBuilt()) {
      // No record has named the key yet, so every row of a mirror is older than the truncate.
      if (table.state.mirror) {
        db.update("DELETE FROM " + table.dataSql());
      }
      return Counts.NONE;
    }
    Position floor = table.state.floor.position();
    boolean readSince =
        db.exists(
            "SELECT FROM pawl.snapshots WHERE table_id = ? AND position < ? AND last_read > ?",
            table.id,
            floor.bytes(),
            settledAt);
    String below = "_pawl_seen < ? AND _pawl_time <= ?";
    Object[] values = {floor.bytes(), readSince ? settledAt : Long.MAX_VALUE};
    Mirror.adoptRows(db, table);
    // The children's rows below the floor are going with their own table's truncate.
    Cascades.beforeBulkDelete(db, table, floor, below, values);
    return Tombstones.bury(db, table, logged, below, values);
  }
}
