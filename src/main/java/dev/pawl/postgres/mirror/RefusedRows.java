package dev.pawl.postgres.mirror;

import static java.util.Objects.requireNonNull;

import dev.pawl.catalog.Identifiers;
import dev.pawl.model.Doubt;
import dev.pawl.model.Partition;
import dev.pawl.model.Stop;
import dev.pawl.model.StopCode;
import dev.pawl.model.TableName;
import dev.pawl.postgres.jdbc.Db;
import dev.pawl.postgres.meta.DoubtTable;
import dev.pawl.postgres.meta.RejectedTable;
import dev.pawl.postgres.meta.TableRegistry;
import dev.pawl.postgres.table.Table;
import java.util.List;
import java.util.Map;

/**
 * The waiting rows that have turned out to be bad records. They stay, and go in if they ever can.
 */
public final class RefusedRows {
  private RefusedRows() {}

  /**
   * The stops for those of a table's rows that the mirror refused. Tolerated ones go to
   * `pawl.rejected`.
   */
  static List<Stop> report(
      PendingTable waiting, Map<Long, String> refused, PendingRows.Options options) {
    Table table = waiting.table();
    record Refusal(Stop stop, String row) {}
    List<Refusal> refusals =
        waiting
            .db()
            .list(
                "SELECT s._pawl_seq, coalesce(c.topic, ''), c.partition, sent.at, s._pawl_deleted, (SELECT to_json(r) FROM (SELECT %s) AS r)::text FROM %s WHERE s._pawl_seq = ANY (?) ORDER BY 1"
                    .formatted(
                        Identifiers.join(table.columns, column -> "s." + column.sql()),
                        waiting.withRecords()),
                row ->
                    new Refusal(
                        new Stop(
                                StopCode.UNSTORABLE_VALUE,
                                "%s refused the %s (%s), and no other partition has brought a change that lets it in"
                                    .formatted(
                                        table.name,
                                        row.getBoolean(5) ? "delete" : "row",
                                        refused.get(row.getLong(1))),
                                "fix the target's rows or drop the constraint, then restart the task; or skip this record, or set mirror.role=replica or errors.tolerance=all")
                            .at(
                                new Stop.RecordSite(
                                    new Partition(row.getString(2), row.getInt(3)),
                                    row.getLong(4),
                                    table.name)),
                        row.getString(6)),
                (Object) refused.keySet().toArray(Long[]::new));
    if (options.tolerant()) {
      refusals.forEach(
          refusal ->
              RejectedTable.addWaiting(
                  waiting.db(),
                  options.connector(),
                  refusal.stop(),
                  refusal.row(),
                  options.deadLetters()));
    }
    return refusals.stream().map(Refusal::stop).toList();
  }

  /** Takes out of `pawl.rejected` the rows that have been written or replaced. */
  static void forgetAppliedSince(PendingTable waiting) {
    TableName name = waiting.table().name;
    String listed = "pawl.rejected WHERE waits AND schema_name = ? AND table_name = ?";
    if (waiting.db().exists("SELECT FROM " + listed, name.schema(), name.table())) {
      waiting
          .db()
          .update(
              "DELETE FROM %s AND (topic, partition, kafka_offset) NOT IN (SELECT coalesce(c.topic, ''), coalesce(c.partition, 0), sent.at FROM %s WHERE s._pawl_trouble = ?)"
                  .formatted(listed, waiting.withRecords()),
              name.schema(),
              name.table(),
              Trouble.SET_ASIDE.code);
      RejectedTable.clearDoubtsOfAppliedSince(
          waiting.db(), requireNonNull(waiting.table().connector));
    }
  }

  /** Sets aside the waiting rows of a record that an operator has moved the offset past. */
  public static void skip(Db db, String connector, int origin, long offset) {
    for (TableName name : TableRegistry.withPendingRows(db, connector)) {
      PendingTable waiting = new PendingTable(db, Table.load(db, name), List.of(), List.of());
      long skipped =
          db.update(
              "UPDATE %s SET _pawl_trouble = ? WHERE _pawl_seq IN (SELECT s._pawl_seq FROM %s WHERE sent.origin = ? AND sent.at = ?)"
                  .formatted(waiting.sql(), waiting.withRecords()),
              Trouble.SET_ASIDE.code,
              origin,
              offset);
      if (skipped > 0) {
        DoubtTable.raise(
            db, name, Doubt.MISSED_CHANGES.about("a row that waits for a foreign key was skipped"));
      }
    }
  }
}
