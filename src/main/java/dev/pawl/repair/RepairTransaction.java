package dev.pawl.repair;

import static java.util.Objects.requireNonNull;

import dev.pawl.compare.TargetRows;
import dev.pawl.model.TableName;
import dev.pawl.postgres.jdbc.Db;
import dev.pawl.postgres.meta.AuditLog;
import dev.pawl.postgres.meta.HistoryCounts;
import dev.pawl.postgres.meta.TableRegistry;
import dev.pawl.postgres.mirror.PendingRows;
import dev.pawl.postgres.table.Table;
import java.util.List;
import java.util.Objects;
import java.util.stream.IntStream;

/**
 * What every write of a repair does, within the open transaction: it locks the table, and leaves a
 * record.
 */
public record RepairTransaction(TargetRows target, String actor) {
  /** The table's columns, or what its records carry, changed after it was compared. */
  public static final class TableChanged extends RuntimeException {
    private static final long serialVersionUID = 1;

    TableChanged() {
      super("its columns kept changing while it was compared. Try again", null, false, false);
    }
  }

  /** Writes some rows, and counts them. */
  interface Work {
    HistoryCounts write(Table table, long batch, PendingRows pending);
  }

  HistoryCounts write(boolean alone, Work work) {
    Db db = target.db();
    List<TableName> name = List.of(target.table().name);
    TableRegistry.lock(db, name, alone ? name : List.of());
    Table table = Table.load(db, name.get(0));
    if (!isAsCompared(table)) {
      throw new TableChanged();
    }
    if (table.state.replica()) {
      db.actAsReplica();
    }
    long batch = AuditLog.nextId(db);
    PendingRows pending = PendingRows.forCommand(db, requireNonNull(table.connector));
    HistoryCounts counts = work.write(table, batch, pending);
    pending.finish(false);
    if (!counts.isNothing()) {
      AuditLog.record(db, batch, actor, "repair", counts, null, table.name.toString());
    }
    return counts;
  }

  /** A new shape may mask or leave out a column that is about to be written. */
  private boolean isAsCompared(Table now) {
    Table then = target.table();
    return now.columns.equals(then.columns)
        && Objects.equals(now.connector, then.connector)
        && !now.state.handedOver()
        && now.versions != null
        && now.versions.oid() == requireNonNull(then.versions).oid()
        && IntStream.range(0, then.state.sources().size())
            .allMatch(
                number ->
                    now.state.source(number).shapes().equals(then.state.source(number).shapes()));
  }
}
