package dev.pawl.postgres;

import dev.pawl.core.Position;
import dev.pawl.core.TableName;
import java.util.List;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/** Removes the keys that a complete snapshot no longer has. No delete event ever comes for them. */
public final class Sweeps {
  /**
   * A table's part of one snapshot.
   *
   * @param complete whether an end marker has come for the table
   * @param finished whether the marker of the whole snapshot's end has come, on any table
   * @param drained whether every partition has since been read to its end
   * @param hasRejected whether one of its reads is in `pawl.rejected`
   */
  public record Snapshot(
      TableName table,
      Position position,
      long began,
      boolean inCommitOrder,
      boolean startUp,
      boolean complete,
      boolean finished,
      @Nullable Position nextChange,
      long nextChangeTime,
      boolean drained,
      boolean reconciled,
      boolean hasRejected) {

    /**
     * In a binlog a filtered snapshot looks like a start-up one, so a table's own end counts too.
     */
    boolean mayHaveEnded() {
      return finished || (inCommitOrder && complete);
    }

    /** A change below the snapshot can still have committed after it began, except in a binlog. */
    long olderThan() {
      return inCommitOrder || began == 0 ? Long.MAX_VALUE : began;
    }
  }

  private final Db db;
  private final String connector;
  private final boolean reconcile;
  private final List<Snapshot> snapshots;

  public Sweeps(Db db, String connector, boolean reconcile) {
    this.db = db;
    this.connector = connector;
    this.reconcile = reconcile;
    snapshots =
        db.list(
            """
            SELECT schema_name, table_name, position, began, in_commit_order, start_up, ends_table,
              bool_or(ends_snapshot) OVER (PARTITION BY position), next_change, next_change_time, drained, reconciled,
              EXISTS (SELECT FROM pawl.rejected r WHERE (r.schema_name, r.table_name) = (t.schema_name, t.table_name)
                AND substr(r.position, 1, 20) = substr(s.position, 1, 20))
            FROM pawl.snapshots s JOIN pawl.tables t ON t.id = table_id WHERE connector = ? ORDER BY position
            """,
            row ->
                new Snapshot(
                    Tables.name(row),
                    Position.of(row.getBytes(3)),
                    row.getLong(4),
                    row.getBoolean(5),
                    row.getBoolean(6),
                    row.getBoolean(7) || row.getBoolean(8),
                    row.getBoolean(8),
                    row.getBytes(9) == null ? null : Position.of(row.getBytes(9)),
                    row.getLong(10),
                    row.getBoolean(11),
                    row.getBoolean(12),
                    row.getBoolean(13)),
            connector);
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
      Table table = open(snapshot.table());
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
    db.update(
        "UPDATE pawl.snapshots s SET drained = true, reconciled = reconciled OR ? FROM pawl.tables t WHERE t.id = table_id AND schema_name = ? AND table_name = ? AND position = ?",
        needsReconcile(snapshot),
        snapshot.table().schema(),
        snapshot.table().table(),
        snapshot.position().bytes());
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
    Counts counts = sweeps.buryMissing(sweeps.open(name), last, batch);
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

  private Table open(TableName name) {
    Tables.lock(db, List.of(name), true);
    Table table = Table.load(db, name);
    table.requireSound();
    return table;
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
    return db
        .list(
            "SELECT schema_name, table_name FROM pawl.tables WHERE connector = ? AND state->'key' <> '[]'",
            row -> Names.qualified(Tables.name(row), Names.VERSIONS),
            connector)
        .stream()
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
