package dev.pawl.postgres;

import static java.util.Objects.requireNonNull;

import dev.pawl.catalog.Identifiers;
import dev.pawl.model.Doubt;
import dev.pawl.model.Stop;
import dev.pawl.model.StopCode;
import dev.pawl.model.StopException;
import dev.pawl.model.TableName;
import dev.pawl.postgres.jdbc.Db;
import dev.pawl.postgres.jdbc.SqlFailure;
import dev.pawl.postgres.keyless.Ledger;
import dev.pawl.postgres.keyless.SnapshotSwitch;
import dev.pawl.postgres.meta.AuditLog;
import dev.pawl.postgres.meta.CheckpointTable;
import dev.pawl.postgres.meta.DoubtTable;
import dev.pawl.postgres.meta.HistoryCounts;
import dev.pawl.postgres.meta.SnapshotTable;
import dev.pawl.postgres.meta.TableRegistry;
import dev.pawl.postgres.mirror.CascadeGuard;
import dev.pawl.postgres.mirror.MirrorOrder;
import dev.pawl.postgres.mirror.PendingRows;
import dev.pawl.postgres.table.BulkDelete;
import dev.pawl.postgres.table.SourceScope;
import dev.pawl.postgres.table.Table;
import dev.pawl.postgres.table.VersionColumn;
import dev.pawl.schema.TableState;
import dev.pawl.sweep.SweepMark;
import dev.pawl.sweep.SweepPolicy;
import dev.pawl.sweep.TableSnapshot;
import dev.pawl.target.SnapshotStore;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * Removes the keys that a complete snapshot no longer has. No delete event ever comes for them.
 *
 * @param pauses whether a table that cannot be swept only waits
 */
public record PostgresSnapshotStore(Db db, String connector, PendingRows pending, boolean pauses)
    implements SnapshotStore {
  public PostgresSnapshotStore(Db db, String connector) {
    this(db, connector, PendingRows.forCommand(db, connector), false);
  }

  /**
   * The keys that only reads have put above a position, all before a time. Such reads are from
   * before a restore, which snapshots alone do not show.
   */
  private static final String READ_FROM_ANOTHER_LOG =
      VersionColumn.LAST_STREAMED + " < ? AND _pawl_time < ?";

  @Override
  public List<TableSnapshot> read() {
    return SnapshotTable.read(db, connector);
  }

  @Override
  public List<SweepPolicy.Exposure> exposures(List<TableSnapshot> snapshots) {
    Map<TableName, Table> tables = load(snapshots.stream());
    Map<Table, Boolean> unversioned = new HashMap<>();
    return db.withDefaultPlanner(
        () ->
            snapshots.stream()
                .map(
                    snapshot ->
                        exposure(
                            requireNonNull(tables.get(snapshot.table())), snapshot, unversioned))
                .toList());
  }

  private Map<TableName, Table> load(Stream<TableSnapshot> snapshots) {
    List<TableName> names = snapshots.map(TableSnapshot::table).distinct().toList();
    return Table.load(db, names).stream()
        .collect(Collectors.toMap(table -> table.name, table -> table));
  }

  /**
   * Notes in {@code unversioned} whether a table has rows without versions, for its other shards.
   */
  private SweepPolicy.Exposure exposure(
      Table table, TableSnapshot snapshot, Map<Table, Boolean> unversioned) {
    if (table.versions == null || table.storage.relation() == null) {
      return SweepPolicy.Exposure.NONE;
    }
    byte[] position = snapshot.position().bytes();
    List<Optional<Integer>> losing =
        db.list(
            """
        SELECT CASE WHEN NOT bool_or(%2$s >= ?) THEN %1$s END FROM %3$s v WHERE %5$s
        GROUP BY %1$s HAVING bool_or(NOT _pawl_deleted AND (%2$s < ? OR %4$s))
        """
                .formatted(
                    VersionColumn.ORIGIN_OF_V,
                    VersionColumn.HIGHEST,
                    table.sql(Identifiers.VERSIONS),
                    READ_FROM_ANOTHER_LOG,
                    scope(table, snapshot)),
            row -> Optional.ofNullable(row.getObject(1, Integer.class)),
            position,
            position,
            position,
            snapshot.began());
    return new SweepPolicy.Exposure(
        !losing.isEmpty()
            || unversioned.computeIfAbsent(
                table, absent -> table.storage.hasRowsWithoutVersions(db)),
        // Rows without a key go to any partition, so one that has had no read shows nothing.
        snapshot.keyless()
            ? Set.of()
            : losing.stream().flatMap(Optional::stream).collect(Collectors.toSet()));
  }

  @Override
  public Map<TableSnapshot, String> sweep(List<SweepPolicy.Sweep> sweeps) {
    Map<TableName, List<SweepPolicy.Sweep>> due =
        sweeps.stream()
            .filter(SweepPolicy.Sweep::isDue)
            .collect(Collectors.groupingBy(sweep -> sweep.snapshot().table()));
    TableRegistry.lockAlone(db, due.keySet());
    if (!due.isEmpty()) {
      pending.lock();
    }
    List<Table> tables = MirrorOrder.childrenFirst(Table.load(db, List.copyOf(due.keySet())));
    Map<TableSnapshot, String> blocked = new HashMap<>();
    // Together they can get past deferrable keys that refer to each other.
    if (whyBlocked(
            () -> tables.forEach(table -> sweepTable(table, requireNonNull(due.get(table.name)))))
        != null) {
      for (Table table : tables) {
        for (SweepPolicy.Sweep sweep : requireNonNull(due.get(table.name))) {
          // The sweep of another shard may have changed the table's state.
          Optional.ofNullable(
                  whyBlocked(() -> sweepTable(Table.load(db, table.name), List.of(sweep))))
              .ifPresent(why -> blocked.put(sweep.snapshot(), why));
        }
      }
    }
    List<SweepPolicy.Sweep> done =
        sweeps.stream().filter(sweep -> !blocked.containsKey(sweep.snapshot())).toList();
    done.forEach(sweep -> SnapshotTable.tickOff(db, sweep.snapshot(), sweep.everyMissingKey()));
    return db.withDefaultPlanner(
        () -> {
          done.forEach(new DeadAttempts(db, connector)::doubtUncertain);
          new PostgresDoubtStore(db, connector)
              .afterSnapshots(done.stream().map(SweepPolicy.Sweep::snapshot).toList());
          return blocked;
        });
  }

  /**
   * Runs deletes wholly or not at all, and returns null unless a foreign key stood in their way.
   */
  private @Nullable String whyBlocked(Runnable deletes) {
    try {
      db.inSavepoint(
          () ->
              db.withDefaultPlanner(
                  () -> {
                    db.queue("SET CONSTRAINTS ALL DEFERRED");
                    deletes.run();
                    return db.update("SET CONSTRAINTS ALL IMMEDIATE");
                  }));
      return null;
    } catch (SqlFailure e) {
      if (!e.isBetweenRows()) {
        throw e;
      }
      return "other rows still refer to its keys (" + e.getMessage() + ")";
    } catch (StopException e) {
      if (e.stop().awaits() != Stop.Awaits.ANOTHER_PARTITION && !pauses) {
        throw e;
      }
      return e.stop().problem();
    }
  }

  private void sweepTable(Table table, List<SweepPolicy.Sweep> sweeps) {
    table.requireSound();
    markSwept(
        table,
        sweeps.stream()
            .filter(SweepPolicy.Sweep::everyMissingKey)
            .map(SweepPolicy.Sweep::snapshot)
            .toList());
    for (SweepPolicy.Sweep sweep : sweeps) {
      TableSnapshot snapshot = sweep.snapshot();
      long batch = AuditLog.nextId(db);
      HistoryCounts counts =
          sweep.everyMissingKey() || snapshot.keyless()
              ? deleteMissing(table, snapshot, sweep.everyMissingKey(), batch)
              : deleteDeadAttempts(table, sweep, batch);
      if (!counts.isNothing()) {
        AuditLog.record(
            db,
            batch,
            connector,
            "sweep",
            counts,
            null,
            "keys missing from a snapshot of " + table.name);
      }
    }
  }

  /** Comes before the deletes of every key that some snapshots of a table lack. */
  private void markSwept(Table table, List<TableSnapshot> snapshots) {
    if (snapshots.isEmpty() || table.state.lacksKey()) {
      return;
    }
    table.storage.adoptRows(db);
    TableState state = table.state;
    for (TableSnapshot snapshot : snapshots) {
      state =
          state.withSource(
              snapshot.source(),
              state
                  .source(snapshot.source())
                  .withSweep(new SweepMark(snapshot.position(), snapshot.sweepsUntil())));
    }
    TableRegistry.save(db, table.name, table.connector, table.topics, state);
  }

  /**
   * Sweeps a table for the last complete snapshot of each source table. Returns nothing while one
   * is still arriving.
   */
  public static Optional<HistoryCounts> reconcile(Db db, TableName name, String actor) {
    Table found = Table.load(db, name);
    String connector = found.connector;
    if (connector == null) {
      throw new StopException(
          Stop.invalidTarget(
              "no connector feeds " + name,
              "name a table that `pawl status` lists under a connector"));
    }
    PostgresSnapshotStore sweeps = new PostgresSnapshotStore(db, connector);
    SweepPolicy policy = new SweepPolicy(sweeps.read(), true);
    if (policy.isArriving(name, CheckpointTable.read(db, connector))) {
      return Optional.empty();
    }
    List<TableSnapshot> last = policy.lastComplete(name);
    if (last.isEmpty() && isOrderedByOffset(db, found)) {
      throw new StopException(
          new Stop(
              StopCode.UNSUPPORTED_BY_SOURCE,
              name
                  + " is ordered by Kafka offset, and its records do not show which keys a snapshot lacks",
              "delete its topic, take a new snapshot, and rebuild the table"));
    }
    if (last.isEmpty()) {
      throw new StopException(
          Stop.invalidTarget(
              name + " has had no complete snapshot",
              "take one at the source, and let the connector apply it"));
    }
    if (last.stream().anyMatch(TableSnapshot::lacksReads)) {
      throw new StopException(
          Stop.invalidTarget(
              "rows of the last snapshot of "
                  + name
                  + " were rejected, or may have been skipped or lost",
              "fix their cause and replay them, or take a new snapshot"));
    }
    if (!last.stream().allMatch(TableSnapshot::drained)) {
      return Optional.empty();
    }
    long batch = AuditLog.nextId(db);
    Table table = Table.take(db, name).requireSound();
    if (table.state.replica()) {
      db.actAsReplica();
    }
    sweeps.pending.lock();
    sweeps.markSwept(table, last);
    List<HistoryCounts> swept = new ArrayList<>();
    String blocked =
        sweeps.whyBlocked(
            () ->
                last.forEach(
                    snapshot -> swept.add(sweeps.deleteMissing(table, snapshot, true, batch))));
    if (blocked != null) {
      throw new StopException(
          Stop.invalidTarget(
              name + " cannot be swept: " + blocked,
              "run `pawl reconcile` on the tables that refer to it first, or delete the rows that do"));
    }
    last.forEach(new PostgresDoubtStore(db, connector)::clearSettled);
    DoubtTable.clear(db, name, List.of(Doubt.RESTARTED_SNAPSHOT));
    HistoryCounts counts = swept.stream().reduce(HistoryCounts.NONE, HistoryCounts::plus);
    AuditLog.record(
        db,
        batch,
        actor,
        "reconcile",
        counts,
        null,
        "keys missing from the last snapshot of " + name);
    return Optional.of(counts);
  }

  private static boolean isOrderedByOffset(Db db, Table table) {
    return table.versions != null
        && db.exists(
            "SELECT FROM (SELECT * FROM %s WHERE _pawl_origin <> 0 ORDER BY _pawl_time DESC LIMIT 1) v WHERE %s"
                .formatted(table.sql(Identifiers.VERSIONS), VersionColumn.IS_OFFSET_ONLY));
  }

  private String scope(Table table, TableSnapshot snapshot) {
    return new SourceScope(db, table, snapshot.source()).versions();
  }

  private HistoryCounts deleteMissing(
      Table table, TableSnapshot snapshot, boolean isWhole, long batch) {
    if (snapshot.keyless()) {
      return new SnapshotSwitch(new Ledger(db, table), snapshot.source())
          .to(snapshot, isWhole, pending, table.state.history() ? batch : null);
    }

    if (snapshot.inCommitOrder() && hasNewerKeysBelow(table, snapshot) && isLast(snapshot)) {
      DoubtTable.raise(db, table.name, Doubt.CHANGED_LOG.seen());
    }
    byte[] position = snapshot.position().bytes();
    return markDeleted(
        table,
        snapshot,
        batch,
        "(" + VersionColumn.HIGHEST + " < ? OR " + READ_FROM_ANOTHER_LOG + ")",
        position,
        position,
        snapshot.began());
  }

  private boolean isLast(TableSnapshot snapshot) {
    return new SweepPolicy(read(), true)
        .lastComplete(snapshot.table()).stream()
            .anyMatch(
                last ->
                    last.source() == snapshot.source()
                        && last.position().equals(snapshot.position()));
  }

  private boolean hasNewerKeysBelow(Table table, TableSnapshot snapshot) {
    return db.exists(
        "SELECT FROM %1$s v WHERE NOT _pawl_deleted AND _pawl_time >= ? AND %2$s >= ? AND %2$s < ? AND %3$s"
            .formatted(
                table.sql(Identifiers.VERSIONS), VersionColumn.HIGHEST, scope(table, snapshot)),
        snapshot.sweepsUntil(),
        snapshot.position().startOfLog().bytes(),
        snapshot.position().bytes());
  }

  /**
   * Deletes the keys that meet a condition, and have not changed since the snapshot began. Offsets
   * and positions of an earlier epoch say nothing of that, so there the time decides.
   */
  private HistoryCounts markDeleted(
      Table table, TableSnapshot snapshot, long batch, String among, Object... itsValues) {
    String condition =
        among
            + " AND "
            + scope(table, snapshot)
            + " AND _pawl_time < ? AND ("
            + VersionColumn.HIGHEST
            + " >= ? OR _pawl_time < ?)";
    Object[] values =
        Stream.concat(
                Stream.of(itsValues),
                Stream.of(
                    snapshot.sweepsUntil(),
                    snapshot.position().startOfLog().bytes(),
                    snapshot.began() == 0 ? Long.MAX_VALUE : snapshot.began()))
            .toArray();
    // Until the whole snapshot is in, an older child may still turn out to have another parent.
    CascadeGuard.beforeBulkDelete(
        db, table, snapshot.finished() ? snapshot.position() : null, condition, values);
    return BulkDelete.markDeleted(db, table, logged(table, snapshot, batch), condition, values);
  }

  private HistoryCounts deleteDeadAttempts(Table table, SweepPolicy.Sweep sweep, long batch) {
    HistoryCounts counts = HistoryCounts.NONE;
    for (SweepPolicy.DeadAttempt attempt : new DeadAttempts(db, connector).certain(sweep)) {
      counts =
          counts.plus(
              markDeleted(
                  table,
                  sweep.snapshot(),
                  batch,
                  DeadAttempts.IS_ITS_READ,
                  DeadAttempts.bounds(attempt)));
    }
    return counts;
  }

  private static BulkDelete.@Nullable Logged logged(
      Table table, TableSnapshot snapshot, long batch) {
    return table.state.history() ? new BulkDelete.Logged(batch, snapshot.began()) : null;
  }
}
