package dev.pawl.postgres;

import dev.pawl.core.Position;
import dev.pawl.core.TableName;
import java.util.List;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/** Removes the keys that a complete snapshot no longer has. No delete event ever comes for them. */
public final class Sweeps {
  private final Db db;
  private final String connector;
  private final boolean reconcile;
  private final List<Snapshot> snapshots;

  public Sweeps(Db db, String connector, boolean reconcile) {
    this.db = db;
    this.connector = connector;
    this.reconcile = reconcile;
    snapshots = Snapshots.read(db, connector);
  }

  /** The complete snapshots that wait for every partition to reach its end. */
  public List<Snapshot> waiting() {
    return snapshots.stream()
        .filter(
            snapshot -> snapshot.complete() && (!snapshot.drained() || needsReconcile(snapshot)))
        .toList();
  }

  /** Whether a waiting snapshot may remove keys, as opposed to just being ticked off. */
  public boolean isDue(Snapshot snapshot) {
    return needsReconcile(snapshot) || !attemptsBefore(snapshot).isEmpty();
  }

  /** A key whose read was rejected is missing from the snapshot without being deleted. */
  private boolean needsReconcile(Snapshot snapshot) {
    return reconcile && !snapshot.reconciled() && !snapshot.hasRejected();
  }

  private List<Snapshot> attemptsBefore(Snapshot snapshot) {
    return snapshots.stream()
        .filter(
            earlier ->
                snapshot.startUp()
                    && !snapshot.hasRejected()
                    && earlier.startUp()
                    && !earlier.mayHaveEnded()
                    && earlier.table().equals(snapshot.table())
                    && earlier.position().isBelow(snapshot.position()))
        .toList();
  }

  /** Sweeps for a waiting snapshot. The caller has seen every partition reach its end. */
  public void sweep(Snapshot snapshot) {
    if (isDue(snapshot)) {
      Table table = Registry.take(db, snapshot.table()).requireSound();
      long batch = Batches.nextId(db);
      Counts counts =
          db.inBulk(
              () ->
                  needsReconcile(snapshot)
                      ? buryMissing(table, snapshot, batch)
                      : buryUnfinished(table, snapshot, batch));
      if (!counts.isNothing()) {
        Batches.record(
            db,
            batch,
            connector,
            "sweep",
            counts,
            null,
            "keys missing from a snapshot of " + table.name);
      }
    }
    Snapshots.tickOff(db, snapshot, needsReconcile(snapshot));
  }

  /**
   * Sweeps a table for its last complete snapshot. Returns nothing while that is still arriving.
   */
  public static Optional<Counts> reconcile(Db db, TableName name, String actor) {
    String connector = Table.load(db, name).connector;
    if (connector == null) {
      throw Table.unsound(
          "no connector feeds " + name, "name a table that `pawl status` lists under a connector");
    }
    Sweeps sweeps = new Sweeps(db, connector, true);
    Snapshot last =
        sweeps.snapshots.stream()
            .filter(snapshot -> snapshot.table().equals(name) && snapshot.complete())
            .reduce((earlier, later) -> later)
            .orElseThrow(
                () ->
                    Table.unsound(
                        name + " has had no complete snapshot",
                        "take one at the source, and let the connector apply it"));
    if (last.hasRejected()) {
      throw Table.unsound(
          "rows of the last snapshot of " + name + " are in pawl.rejected",
          "mend their cause and replay them first");
    }
    if (!last.drained()) {
      return Optional.empty();
    }
    long batch = Batches.nextId(db);
    Counts counts = sweeps.buryMissing(Registry.take(db, name).requireSound(), last, batch);
    Batches.record(
        db,
        batch,
        actor,
        "reconcile",
        counts,
        null,
        "keys missing from the last snapshot of " + name);
    return Optional.of(counts);
  }

  private Counts buryMissing(Table table, Snapshot snapshot, long batch) {
    Mirror.adoptRows(db, table);
    return Tombstones.bury(
        db,
        table,
        logged(table, snapshot, batch),
        "_pawl_seen < ? AND _pawl_time < ?",
        snapshot.position().bytes(),
        snapshot.olderThan());
  }

  private Counts buryUnfinished(Table table, Snapshot snapshot, long batch) {
    Counts counts = Counts.NONE;
    for (Snapshot attempt : attemptsBefore(snapshot)) {
      Snapshot retry =
          snapshots.stream()
              .filter(later -> later.startUp() && attempt.position().isBelow(later.position()))
              .findFirst()
              .orElseThrow();
      if (!streamedBetween(attempt, retry)) {
        Position position = attempt.position();
        counts =
            counts.plus(
                Tombstones.bury(
                    db,
                    table,
                    logged(table, snapshot, batch),
                    "_pawl_seen BETWEEN ? AND ? AND _pawl_time < ?",
                    position.bytes(),
                    position.withOrdinal(Long.MAX_VALUE).bytes(),
                    snapshot.olderThan()));
      }
    }
    return counts;
  }

  /**
   * Streaming shows that an attempt ended, though its last marker went to a topic that is not read.
   */
  private boolean streamedBetween(Snapshot attempt, Snapshot retry) {
    for (Snapshot part : snapshots) {
      if (part.position().equals(attempt.position())
          && part.nextChange() != null
          && part.nextChange().isBelow(retry.position())
          && part.nextChangeTime() < retry.olderThan()) {
        return true;
      }
    }
    // Changes that overtook the attempt on other partitions came too early to be noted.
    return Registry.built(db, connector).stream()
        .map(name -> Names.qualified(name, Names.VERSIONS))
        .anyMatch(
            versions ->
                db.exists(
                    "SELECT FROM "
                        + versions
                        + " WHERE _pawl_mark > ? AND _pawl_mark < ? AND _pawl_time < ?",
                    attempt.position().bytes(),
                    retry.position().bytes(),
                    retry.olderThan()));
  }

  private static Tombstones.@Nullable Logged logged(Table table, Snapshot snapshot, long batch) {
    return table.state.history ? new Tombstones.Logged(batch, snapshot.began()) : null;
  }
}
