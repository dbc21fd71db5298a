package dev.pawl.repair;

import dev.pawl.compare.KeylessStage;
import dev.pawl.compare.RowReader;
import dev.pawl.compare.TargetRows;
import dev.pawl.model.InputException;
import dev.pawl.model.StopException;
import dev.pawl.postgres.jdbc.Db;
import dev.pawl.postgres.keyless.Ledger;
import dev.pawl.postgres.keyless.LedgerRepair;
import dev.pawl.postgres.meta.HistoryCounts;
import dev.pawl.postgres.meta.RepairTable;
import dev.pawl.postgres.mirror.DefaultPartition;
import dev.pawl.postgres.mirror.PendingRows;
import dev.pawl.postgres.table.Table;
import dev.pawl.rule.Repair;
import dev.pawl.schema.RowMapping;
import dev.pawl.schema.TableState;
import dev.pawl.target.WriteConflictException;
import java.util.List;
import java.util.function.LongConsumer;

/**
 * Gives a table without a key the rows that the source has, beside a running connector.
 *
 * <p>A change of such a table cannot be told from what a repair wrote in its place. So the whole
 * table is read at one point, which then stands in for every change that it saw.
 */
public record KeylessRepairer(
    TargetRows target, RowReader source, List<Integer> sources, String actor) {
  /**
   * Repairs the table in one transaction, or not at all if it has had news that the read lacks.
   *
   * @param beforeWriting is given the number of the source's rows, and may wait for changes that
   *     are on their way
   */
  public HistoryCounts repair(LongConsumer beforeWriting) {
    Db db = target.db();
    try {
      return db.inTransaction(
          () -> {
            KeylessStage stage = KeylessStage.fill(target, source::readAll);
            if (!stage.point().isExact()) {
              throw new InputException(
                  "a standby does not show which transactions it has open, and a table without a key needs that. Give the URL of the primary");
            }
            stage
                .unfitColumn()
                .ifPresent(
                    column ->
                        StopException.raise(
                            RowMapping.unstorable(
                                target.table().name,
                                column,
                                "does not fit its type " + column.type())));
            beforeWriting.accept(stage.rows());
            return new RepairTransaction(target, actor)
                .write(true, (table, batch, pending) -> write(stage, table, batch, pending));
          });
    } catch (WriteConflictException e) {
      return HistoryCounts.NONE;
    }
  }

  private HistoryCounts write(KeylessStage stage, Table table, long batch, PendingRows pending) {
    Db db = target.db();
    if (LedgerRepair.hasStartedAgainSince(db, table, sources, stage.point())) {
      throw new WriteConflictException(table.name + " has had a truncate or a snapshot meanwhile");
    }
    TableState state = table.state;
    for (int number : sources) {
      state = state.withSource(number, state.source(number).repairedAt(stage.point()));
    }
    Table marked = table.withState(db, state);
    RepairTable.add(db, table.id, new Repair(batch, stage.point(), target.writtenNames()));
    if (marked.pending != null) {
      pending.beginWrite(0, 0, false);
    }
    return DefaultPartition.supplying(
        db,
        table.connector,
        () ->
            db.inSavepoint(
                () ->
                    new LedgerRepair(new Ledger(db, marked), target::content, target.among())
                        .apply(stage.typed(), target.written(), stage.point(), batch, pending)));
  }
}
