package dev.pawl.postgres;

import dev.pawl.model.Stop;
import dev.pawl.model.StopCode;
import dev.pawl.model.TableName;
import dev.pawl.plan.TableWrite;
import dev.pawl.plan.VersionRead;
import dev.pawl.postgres.jdbc.Db;
import dev.pawl.postgres.jdbc.SqlFailure;
import dev.pawl.postgres.table.LosslessCastCheck;
import dev.pawl.postgres.table.Table;
import dev.pawl.postgres.table.UnnestEncoder;
import dev.pawl.schema.Column;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;

/** Turns what PostgreSQL refused in a batch into a stop with a remedy. */
final class SqlErrorTranslator {
  /**
   * One record has at most two keys. A refusal among more is halved, so its cause is not needed.
   */
  private static final int MAX_KEYS_TO_BLAME = 2;

  private final Map<Table, VersionRead> reads = new LinkedHashMap<>();
  private final Map<Table, TableWrite> writes = new HashMap<>();

  void reading(Table table, VersionRead read) {
    reads.put(table, read);
  }

  void writing(Table table, TableWrite write) {
    writes.put(table, write);
  }

  /** The transaction must be usable again, since finding a column takes queries. */
  Stop translate(Db db, SqlFailure failure) {
    if (!failure.isAboutValue()) {
      return failure.asStop();
    }
    if (reads.isEmpty()) {
      return writes.values().stream().anyMatch(write -> write.truncate() != null)
          ? blockedTruncate(failure)
          : failure.asStop();
    }
    if (reads.values().stream().mapToInt(read -> read.keys().size()).sum() <= MAX_KEYS_TO_BLAME) {
      reads.forEach((table, read) -> blameColumn(db, table, read));
    }
    return refusedRow(reads.keySet().iterator().next().name, failure);
  }

  /** Throws a stop that names the column whose cast failed, if there is one. */
  private void blameColumn(Db db, Table table, VersionRead read) {
    TableWrite write = writes.get(table);
    UnnestEncoder steps = new UnnestEncoder(table, write == null ? List.of() : write.keys(), true);
    for (Column column : table.columns) {
      LosslessCastCheck.validity(db, column)
          .check(
              db,
              table,
              column.key()
                  ? read.keys().stream().map(key -> key[column.index()]).toArray(String[]::new)
                  : steps.values(column));
    }
  }

  private static Stop refusedRow(TableName table, SqlFailure failure) {
    String problem = table + " refused the row (" + failure.getMessage() + ")";
    if (failure.isAboutSize()) {
      return new Stop(
          StopCode.UNSTORABLE_VALUE,
          table + " has no room for the row (" + failure.getMessage() + ")",
          failure.isAboutPageSize()
              ? "leave columns out with the source's column.exclude.list; skip this record or set errors.tolerance=all, and have the source send the row again"
              : "if the index is yours, drop it and restart the task; if it is the key's, skip this record or set errors.tolerance=all, and shorten the key at the source");
    }
    if (failure.isBetweenRows()) {
      return new Stop(
              StopCode.UNSTORABLE_VALUE,
              problem + ", and no other partition has brought a change that lets it in",
              "set transaction.topic, so that related rows are written together; or mend the target's rows, drop the constraint, or set errors.tolerance=all")
          .awaitingOtherPartitions();
    }
    return new Stop(
        StopCode.UNSTORABLE_VALUE,
        problem,
        "relax the constraint and restart the task, or mend the row at the source and skip this record or set errors.tolerance=all");
  }

  private static Stop blockedTruncate(SqlFailure failure) {
    return Stop.invalidTarget(
            "a truncate would remove rows that others refer to (" + failure.getMessage() + ")",
            "set transaction.topic, or remove the rows that refer to them")
        .awaitingOtherPartitions();
  }
}
