package dev.pawl.postgres;

import dev.pawl.catalog.Column;
import dev.pawl.model.Stop;
import dev.pawl.model.StopCode;
import dev.pawl.model.StopException;
import dev.pawl.model.TableName;
import dev.pawl.plan.RecentRefusals;
import dev.pawl.plan.TableWrite;
import dev.pawl.plan.VersionRead;
import dev.pawl.postgres.jdbc.Db;
import dev.pawl.postgres.jdbc.SqlFailure;
import dev.pawl.postgres.keyless.LedgerWriter;
import dev.pawl.postgres.table.LosslessCastCheck;
import dev.pawl.postgres.table.RowScreen;
import dev.pawl.postgres.table.Table;
import dev.pawl.postgres.table.UnnestEncoder;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.LinkedHashSet;
import java.util.Map;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/** Turns what PostgreSQL refused in a batch into a stop with a remedy. */
final class SqlErrorTranslator {
  /**
   * One record has at most two keys. A refusal among more is halved, so its cause is not needed.
   */
  static final int MAX_KEYS_TO_BLAME = 2;

  private final Map<Table, VersionRead> reads = new LinkedHashMap<>();
  private final Map<Table, TableWrite> writes = new HashMap<>();

  void reading(Table table, VersionRead read) {
    reads.put(table, read);
  }

  void writing(Table table, TableWrite write) {
    writes.put(table, write);
  }

  /** Notes the tables that were being written, if a {@link RowScreen} may find such a failure. */
  void blame(RuntimeException failure, RecentRefusals recent) {
    boolean isAboutOneRow =
        failure instanceof SqlFailure refusal
            ? refusal.isAboutValue() && !refusal.isBetweenRows()
            : failure instanceof StopException stopped
                && stopped.stop().code() == StopCode.UNSTORABLE_VALUE
                && stopped.stop().awaits() == Stop.Awaits.NOTHING;
    boolean isConflict = failure instanceof SqlFailure refusal && refusal.isBetweenRows();
    writes.forEach(
        (table, write) -> {
          if (isAboutOneRow) {
            recent.noteBadValue(table.name);
          } else if (isConflict && writes.size() == 1 && table.foreignKeys.isEmpty()) {
            recent.noteConflict(table.name);
          }
        });
  }

  /** The transaction must be usable again, since finding a column takes queries. */
  Stop translate(Db db, SqlFailure failure) {
    if (!failure.isAboutValue()) {
      return failure.asStop();
    }
    if (writes.values().stream().anyMatch(write -> write.truncate() != null)) {
      return blockedTruncate(failure);
    }
    Set<Table> tables = new LinkedHashSet<>(reads.keySet());
    tables.addAll(writes.keySet());
    if (tables.isEmpty()) {
      return failure.asStop();
    }
    int rows =
        reads.values().stream().mapToInt(read -> read.keys().size()).sum()
            + writes.values().stream().mapToInt(write -> write.entries().size()).sum();
    if (rows <= MAX_KEYS_TO_BLAME) {
      tables.forEach(
          table ->
              table.columns.forEach(
                  column ->
                      LosslessCastCheck.validity(db, column)
                          .queue(db, table, values(table, column))));
      db.flushWork();
    }
    return refusedRow(tables.iterator().next().name, failure);
  }

  private @Nullable String[] values(Table table, Column column) {
    TableWrite write = writes.get(table);
    VersionRead read = reads.get(table);
    if (column.key() && read != null) {
      return read.keys().stream().map(key -> key[column.index()]).toArray(String[]::new);
    }
    if (write == null) {
      return new String[0];
    }
    return table.state.lacksKey()
        ? LedgerWriter.values(write.entries(), column)
        : new UnnestEncoder(table, write.keys(), true).values(column);
  }

  private static Stop refusedRow(TableName table, SqlFailure failure) {
    if (failure.isAboutSize()) {
      return new Stop(
          StopCode.UNSTORABLE_VALUE,
          table + " has no room for the row (" + failure.getMessage() + ")",
          failure.isAboutPageSize()
              ? "leave columns out with the source's column.exclude.list; skip this record or set errors.tolerance=all, and have the source send the row again"
              : "if the index is yours, drop it and restart the task; if it is the key's, skip this record or set errors.tolerance=all, and shorten the key at the source");
    }
    return RowScreen.refusedRow(
        table, String.valueOf(failure.getMessage()), failure.isBetweenRows());
  }

  private static Stop blockedTruncate(SqlFailure failure) {
    return Stop.invalidTarget(
            "a truncate would remove rows that others refer to (" + failure.getMessage() + ")",
            "set transaction.topic, or remove the rows that refer to them")
        .awaitingOtherPartitions();
  }
}
