package dev.pawl.repair;

import dev.pawl.compare.ComparedColumn;
import dev.pawl.compare.RowReader;
import dev.pawl.compare.TargetRows;
import dev.pawl.model.StopException;
import dev.pawl.plan.RepairPlanner;
import dev.pawl.plan.TableWrite;
import dev.pawl.plan.VersionRead;
import dev.pawl.postgres.BatchWriter;
import dev.pawl.postgres.jdbc.Db;
import dev.pawl.postgres.jdbc.SqlFailure;
import dev.pawl.postgres.meta.HistoryCounts;
import dev.pawl.postgres.meta.RepairTable;
import dev.pawl.postgres.mirror.DefaultPartition;
import dev.pawl.postgres.mirror.PendingRows;
import dev.pawl.postgres.table.Table;
import dev.pawl.postgres.table.VersionReader;
import dev.pawl.rule.Repair;
import dev.pawl.schema.RowMapping;
import dev.pawl.target.WriteConflictException;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.Supplier;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/**
 * Gives some keys the rows that the source has, beside a running connector.
 *
 * <p>It notes their versions first and reads the source second, and writes only where a version is
 * still the one that it noted. So it holds no lock while it reads, and undoes no change that came
 * meanwhile.
 */
public final class KeyRepairer {
  /** Finding a refused row takes many tries, so a table that refuses more is given up. */
  private static final int MAX_REFUSALS = 100;

  private final TargetRows target;
  private final RowReader source;
  private final RepairTransaction transaction;
  private final Db db;
  private HistoryCounts repaired = HistoryCounts.NONE;
  private final List<String> refusals = new ArrayList<>();

  public KeyRepairer(TargetRows target, RowReader source, String actor) {
    this.target = target;
    this.source = source;
    db = target.db();
    transaction = new RepairTransaction(target, actor);
  }

  public HistoryCounts repaired() {
    return repaired;
  }

  /** Why the target refused a row, for each one that it did. */
  public List<String> refusals() {
    return refusals;
  }

  /**
   * Repairs what it can, in one transaction unless the target refuses that. A key that changes
   * meanwhile is left for another time.
   */
  public void repair(List<List<String>> keys) {
    if (keys.isEmpty() || refusals.size() >= MAX_REFUSALS) {
      return;
    }
    String refusal = null;
    try {
      repaired = repaired.plus(attempt(keys));
      return;
    } catch (WriteConflictException e) {
      // It is no fault of the row's.
    } catch (StopException e) {
      refusal = e.stop().problem();
    } catch (SqlFailure e) {
      if (!e.isAboutValue() && !e.isLockTimeout()) {
        throw e;
      }
      refusal = e.getMessage();
    }
    if (keys.size() > 1) {
      repair(keys.subList(0, keys.size() / 2));
      repair(keys.subList(keys.size() / 2, keys.size()));
    } else if (refusal != null) {
      refusals.add(refusal);
    }
  }

  private HistoryCounts attempt(List<List<String>> keys) {
    List<@Nullable String[]> keyRows =
        keys.stream().map(key -> row(target.key(), key.toArray(String[]::new))).toList();
    VersionRead.@Nullable Found[] noted = db.inBatch(() -> versions(target.table(), keyRows));
    RowReader.Read read = source.read(keys);
    return db.inBatch(
        () ->
            transaction.write(
                false,
                (table, batch, pending) -> {
                  Repair repair = new Repair(batch, read.point(), target.writtenNames());
                  List<TargetRows.Look> looks = target.look(keys, read.rows());
                  VersionRead.@Nullable Found[] found = versions(table, keyRows);
                  RepairPlanner planner = new RepairPlanner(table.schema, repair);
                  for (int i = 0; i < keys.size(); i++) {
                    RowReader.Row sent = read.rows().get(i);
                    @Nullable String[] row =
                        sent == null ? null : row(target.columns(), sent.values());
                    if (!looks.get(i).matches()) {
                      planner.add(
                          row == null ? keyRows.get(i) : row,
                          noted[i],
                          found[i],
                          row,
                          sent == null ? List.of() : sent.sources());
                    }
                  }
                  return write(table, repair, planner.write(casts()), pending);
                }));
  }

  private HistoryCounts write(Table table, Repair repair, TableWrite write, PendingRows pending) {
    if (write.keys().isEmpty()) {
      return HistoryCounts.NONE;
    }
    RepairTable.add(db, table.id, repair);
    Supplier<HistoryCounts> rows =
        () -> new BatchWriter(db, pending, repair::batch).write(Map.of(table, write), true);
    DefaultPartition.supplying(
        db,
        table.connector,
        () -> db.inSavepoint(table.runsUserCode() ? () -> db.withDefaultPlanner(rows) : rows));
    long added = write.keys().stream().filter(key -> !key.stored().isLive()).count();
    long removed = write.keys().stream().filter(key -> !key.latest().isLive()).count();
    return new HistoryCounts(added, write.keys().size() - added - removed, removed);
  }

  private VersionRead.@Nullable Found[] versions(Table table, List<@Nullable String[]> keyRows) {
    return new VersionReader(db, true).versions(table, keyRows);
  }

  /** A row of the table that has some columns' values, and the shard's. */
  private @Nullable String[] row(List<ComparedColumn> columns, @Nullable String[] values) {
    @Nullable String[] row = new String[target.table().columns.size()];
    IntStream.range(0, values.length)
        .forEach(i -> row[columns.get(i).column().index()] = values[i]);
    target.shard().forEach((column, value) -> row[column.index()] = value);
    return row;
  }

  private Set<RowMapping.Cast> casts() {
    return target.columns().stream()
        .filter(compared -> !compared.column().type().equals(compared.sourceType()))
        .map(compared -> new RowMapping.Cast(compared.column(), compared.sourceType()))
        .collect(Collectors.toSet());
  }
}
