package dev.pawl.postgres;

import static java.util.Objects.requireNonNull;

import dev.pawl.core.Arrival;
import dev.pawl.core.Floor;
import dev.pawl.core.Position;
import dev.pawl.core.Rule;
import dev.pawl.core.Stop;
import dev.pawl.core.TableName;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/** Writes a run of changes to their tables, wholly or not at all, within an open transaction. */
final class Attempt {
  /** What an attempt did: how many changes had an effect, and what history made of them. */
  record Outcome(int applied, Counts counts) {}

  private final Db db;
  private final Tables tables;
  private final Commit.Options options;
  private final @Nullable Long batch;
  private final List<TableBatch> batches = new ArrayList<>();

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
      return new Outcome(0, Counts.NONE);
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
      if (e.isPassing()) {
        throw e;
      }
      db.update("ROLLBACK TO attempt; RELEASE attempt");
      throw Diagnosis.of(e, arrivals, batches);
    }
  }

  private Outcome write(List<Arrival> arrivals, boolean exclusively, boolean checkDeferred) {
    Map<TableName, List<Arrival>> byTable = Routing.byTable(db, options.connector(), arrivals);
    Map<TableName, Table> open = tables.open(db, byTable, exclusively);
    boolean mirrors = open.values().stream().anyMatch(table -> table.state.mirror);
    if (mirrors) {
      db.update("SET CONSTRAINTS ALL DEFERRED");
    }
    Outcome outcome =
        arrivals.get(0).entry().isTruncate()
            ? truncate(open.values().iterator().next(), arrivals.get(0))
            : changeKeys(byTable, open);
    if (mirrors && checkDeferred) {
      db.update("SET CONSTRAINTS ALL IMMEDIATE");
    }
    return outcome;
  }

  private Outcome changeKeys(Map<TableName, List<Arrival>> byTable, Map<TableName, Table> open) {
    int applied = 0;
    Counts counts = Counts.NONE;
    for (Table table : MirrorOrder.parentsFirst(open.values())) {
      if (table.isBuilt()) {
        List<Arrival> arrivals = requireNonNull(byTable.get(table.name));
        TableBatch part = new TableBatch(db, table, arrivals, options.doubtfulNull());
        batches.add(part);
        applied += part.decide();
        counts = counts.plus(part.writeVersions(batch));
        Snapshots.noteReads(db, table, arrivals);
      }
    }
    MirrorOrder.write(batches);
    return new Outcome(applied, counts);
  }

  private Outcome truncate(Table table, Arrival arrival) {
    if (!Rule.raises(table.state.floor, arrival)) {
      return new Outcome(0, Counts.NONE);
    }
    Position floor = arrival.position().withOrdinal(0);

    boolean logged = table.state.logs(arrival);
    Counts counts =
        db.inBulk(
            () ->
                Tombstones.truncate(
                    db,
                    table,
                    batch != null && logged ? new Tombstones.Logged(batch, arrival.time()) : null,
                    floor));
    table.state.floor = new Floor(floor, Math.max(arrival.time(), table.state.floor.time()));
    table.save(db, options.connector());
    return new Outcome(1, counts);
  }
}
