package dev.pawl.postgres;

import dev.pawl.core.Position;
import dev.pawl.core.Stop;
import dev.pawl.core.TableName;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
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

  /**
   * A key whose read was rejected or skipped is missing from the snapshot without being deleted.
   */
  private boolean needsReconcile(Snapshot snapshot) {
    return reconcile && !snapshot.reconciled() && !snapshot.lacksReads();
  }

  private List<Snapshot> attemptsBefore(Snapshot snapshot) {
    return snapshots.stream()
        .filter(
            earlier ->
                snapshot.startUp()
                    && !snapshot.lacksReads()
                    && earlier.startUp()
                    && !earlier.mayHaveEnded()
                    && earlier.table().equals(snapshot.table())
                    && earlier.position().isBelow(snapshot.position()))
        .toList();
  }

  /** How a partition's keys stand to a snapshot. */
  public enum Risk {
    /** The table has no key to sweep. */
    NONE,
    /** It has some, and their reads could be the last that a partition is still to get. */
    SOME_READS_LATE,
    /** A partition has keys to sweep, and has had no read at all. */
    ALL_READS_LATE
  }

  /** What would be lost if the partitions of these origins were still to get reads. */
  public Risk risk(Snapshot snapshot, Set<Long> origins) {
    Table table = Table.load(db, snapshot.table()).requireSound();
    String query =
        """
        SELECT max(CASE WHEN NOT missing THEN 0 WHEN was_read OR origin IS NULL OR origin <> ALL (?) THEN 1 ELSE 2 END) FROM (
          SELECT _pawl_origin, bool_or(NOT _pawl_deleted AND _pawl_seen < ?), bool_or(_pawl_seen >= ?) FROM %s GROUP BY 1) AS p(origin, missing, was_read)
        """
            .formatted(table.sql(Names.VERSIONS));
    byte[] position = snapshot.position().bytes();
    return db.withDefaultPlanner(
        () -> {
          long worst =
              db.number(
                  query, origins.stream().mapToLong(Long::longValue).toArray(), position, position);
          if (worst == 2) {
            return Risk.ALL_READS_LATE;
          }
          return worst == 1 || Mirror.hasRowsWithoutVersions(db, table)
              ? Risk.SOME_READS_LATE
              : Risk.NONE;
        });
  }

  /**
   * Sweeps for snapshots whose reads are all in, children before their parents.
   *
   * @return why, for each one that must wait because other rows still refer to its keys
   */
  public Map<Snapshot, String> sweep(List<Snapshot> ready) {
    List<TableName> due =
        ready.stream().filter(this::isDue).map(Snapshot::table).distinct().toList();
    Registry.lock(db, due, true);
    List<Snapshot> ordered =
        new ArrayList<>(
            ready.stream().filter(snapshot -> !due.contains(snapshot.table())).toList());
    for (Table table :
        MirrorOrder.childrenFirst(due.stream().map(name -> Table.load(db, name)).toList())) {
      ready.stream().filter(snapshot -> snapshot.table().equals(table.name)).forEach(ordered::add);
    }
    Map<Snapshot, String> blocked = new HashMap<>();
    // Together they can get past deferrable keys that refer to each other.
    if (whyBlocked(() -> ordered.forEach(this::sweep)) != null) {
      for (Snapshot snapshot : ordered) {
        Optional.ofNullable(whyBlocked(() -> sweep(snapshot)))
            .ifPresent(why -> blocked.put(snapshot, why));
      }
    }
    return blocked;
  }

  /**
   * Runs deletes wholly or not at all, and returns null unless a foreign key stood in their way.
   */
  private @Nullable String whyBlocked(Runnable deletes) {
    db.update("SAVEPOINT sweep; SET CONSTRAINTS ALL DEFERRED");
    String why;
    try {
      db.withDefaultPlanner(
          () -> {
            deletes.run();
            return db.update("SET CONSTRAINTS ALL IMMEDIATE; RELEASE sweep");
          });
      return null;
    } catch (SqlFailure e) {
      if (!e.isBetweenRows()) {
        throw e;
      }
      why = "other rows still refer to its keys (" + e.getMessage() + ")";
    } catch (Stop e) {
      if (e.awaits() != Stop.Awaits.ANOTHER_PARTITION) {
        throw e;
      }
      why = e.problem();
    }
    db.update("ROLLBACK TO sweep; RELEASE sweep");
    return why;
  }

  private void sweep(Snapshot snapshot) {
    if (isDue(snapshot)) {
      Table table = Table.load(db, snapshot.table()).requireSound();
      long batch = Batches.nextId(db);
      Counts counts =
          needsReconcile(snapshot)
              ? buryMissing(table, snapshot, batch)
              : buryUnfinished(table, snapshot, batch);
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
    if (last.lacksReads()) {
      throw Table.unsound(
          "rows of the last snapshot of "
              + name
              + " were rejected, or may have been skipped or lost",
          "mend their cause and replay them, or take a new snapshot");
    }
    if (!last.drained()) {
      return Optional.empty();
    }
    long batch = Batches.nextId(db);
    Table table = Registry.take(db, name).requireSound();
    List<Counts> swept = new ArrayList<>();
    String blocked = sweeps.whyBlocked(() -> swept.add(sweeps.buryMissing(table, last, batch)));
    if (blocked != null) {
      throw Table.unsound(
          name + " cannot be swept: " + blocked,
          "run `pawl reconcile` on the tables that refer to it first, or delete the rows that do");
    }
    Counts counts = swept.get(0);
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
    return bury(table, snapshot, batch, new byte[0], snapshot.position());
  }

  /**
   * Deletes the keys that were last seen between two positions, and have not changed since the
   * snapshot began. Positions of an earlier epoch say nothing of that, so there the time decides.
   */
  private Counts bury(Table table, Snapshot snapshot, long batch, byte[] from, Position to) {
    String condition =
        "_pawl_seen >= ? AND _pawl_seen < ? AND _pawl_time < ? AND (_pawl_seen >= ? OR _pawl_time < ?)";
    Object[] values = {
      from,
      to.bytes(),
      snapshot.olderThan(),
      Position.ZERO.inEpoch(snapshot.position().epoch()).bytes(),
      snapshot.began() == 0 ? Long.MAX_VALUE : snapshot.began()
    };
    // Until the whole snapshot is in, an older child may still turn out to have another parent.
    Cascades.beforeBulkDelete(
        db, table, snapshot.finished() ? snapshot.position() : null, condition, values);
    return Tombstones.bury(db, table, logged(table, snapshot, batch), condition, values);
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
                bury(
                    table,
                    snapshot,
                    batch,
                    position.bytes(),
                    position.withOrdinal(Long.MAX_VALUE)));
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
