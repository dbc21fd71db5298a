package dev.pawl.postgres;

import static java.util.Objects.requireNonNull;

import dev.pawl.core.Arrival;
import dev.pawl.core.Rule;
import dev.pawl.core.Stop;
import dev.pawl.core.TableName;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/** Writes a run of changes to their tables, wholly or not at all, within an open transaction. */
final class Attempt {
  /** What an attempt did: how many changes had an effect, and what history made of them. */
  record Outcome(int applied, Counts counts) {
    static final Outcome NONE = new Outcome(0, Counts.NONE);
  }

  private final Db db;
  private final Tables tables;
  private final Commit.Options options;
  private final @Nullable Long batch;
  private final List<TableBatch> batches = new ArrayList<>();
  private boolean runsUserCode;

  /** Prepares an attempt whose history rows, if any, belong to {@code batch}. */
  Attempt(Db db, Tables tables, Commit.Options options, @Nullable Long batch) {
    this.db = db;
    this.tables = tables;
    this.options = options;
    this.batch = batch;
  }

  /**
   * Writes changes to keys, or a single truncate.
   *
   * @param checkDeferred whether deferrable constraints must hold by the end of the attempt
   */
  Outcome run(List<Arrival> arrivals, boolean checkDeferred) {
    if (arrivals.isEmpty()) {
      return Outcome.NONE;
    }
    db.update("SAVEPOINT attempt");
    try {
      Outcome outcome;
      try {
        outcome = write(arrivals, arrivals.get(0).entry().isTruncate(), checkDeferred);
      } catch (Tables.NeedsExclusive e) {
        // Going back gives up the shared locks; two tasks that kept theirs would deadlock.
        db.update("ROLLBACK TO attempt");
        outcome = write(arrivals, true, checkDeferred);
      }
      db.update("RELEASE attempt");
      return outcome;
    } catch (Stop | Conflict e) {
      db.update("ROLLBACK TO attempt; RELEASE attempt");
      throw e;
    } catch (SqlFailure e) {
      if (e.isTransient() || e.mayPassWithLessWork() || e.mayBeARace()) {
        throw e;
      }
      db.update("ROLLBACK TO attempt; RELEASE attempt");
      throw Diagnosis.of(e, arrivals, batches);
    }
  }

  private Outcome write(List<Arrival> arrivals, boolean exclusively, boolean checkDeferred) {
    List<Arrival> homeless = new ArrayList<>();
    Map<TableName, List<Arrival>> byTable =
        Routing.byTable(db, options.connector(), arrivals, homeless);
    Map<TableName, Table> open = tables.open(db, byTable, exclusively);
    boolean mirrors = open.values().stream().anyMatch(table -> table.state.mirror);
    runsUserCode = open.values().stream().anyMatch(Table::runsUserCode);
    if (mirrors) {
      db.update("SET CONSTRAINTS ALL DEFERRED");
    }
    Outcome outcome =
        arrivals.get(0).entry().isTruncate()
            ? truncate(open.values().iterator().next(), arrivals.get(0))
            : changeKeys(byTable, open, homeless, exclusively);
    if (mirrors && checkDeferred) {
      writing(() -> db.update("SET CONSTRAINTS ALL IMMEDIATE"));
    }
    return outcome;
  }

  private Outcome changeKeys(
      Map<TableName, List<Arrival>> byTable,
      Map<TableName, Table> open,
      List<Arrival> homeless,
      boolean mayHaveBuilt) {
    int applied = 0;
    for (Table table : MirrorOrder.parentsFirst(open.values())) {
      List<Arrival> arrivals = requireNonNull(byTable.get(table.name));
      if (table.isBuilt()) {
        TableBatch part =
            new TableBatch(
                db,
                table,
                mayHaveBuilt
                    ? EarlyNulls.prependTo(db, options.connector(), table, arrivals)
                    : arrivals,
                options.doubtfulNull());
        batches.add(part);
        applied += part.decide();
        Snapshots.noteReads(db, table, arrivals);
      } else {
        homeless.addAll(arrivals);
      }
    }
    homeless.removeIf(Arrival::isReplay);
    if (!homeless.isEmpty()) {
      EarlyNulls.keep(db, options.connector(), homeless);
    }
    return new Outcome(applied, writing(this::writeBatches));
  }

  private Counts writeBatches() {
    Counts counts = Counts.NONE;
    for (TableBatch part : batches) {

      counts = counts.plus(part.writeVersions(batch));
    }
    MirrorOrder.write(batches);
    return counts;
  }

  /** The planner settings that suit Pawl's own statements would also apply inside a trigger. */
  private <T> T writing(Supplier<T> work) {
    return runsUserCode ? db.withDefaultPlanner(work) : work.get();
  }

  boolean runsUserCode() {
    return runsUserCode;
  }

  private Outcome truncate(Table table, Arrival arrival) {
    if (!Rule.raises(table.state.floor, arrival)) {
      return Outcome.NONE;
    }
    Counts counts = db.withDefaultPlanner(() -> Truncates.apply(db, table, arrival, batch));
    table.save(db, options.connector());
    return new Outcome(1, counts);
  }
}
