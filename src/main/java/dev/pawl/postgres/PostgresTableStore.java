package dev.pawl.postgres;

import dev.pawl.checkpoint.Checkpoint;
import dev.pawl.checkpoint.CheckpointProgress;
import dev.pawl.json.Json;
import dev.pawl.model.DecodedRecord;
import dev.pawl.model.Partition;
import dev.pawl.model.Stop;
import dev.pawl.model.StopException;
import dev.pawl.model.TableName;
import dev.pawl.plan.Decision;
import dev.pawl.plan.RecentRefusals;
import dev.pawl.plan.RefusalPolicy;
import dev.pawl.plan.TableChange;
import dev.pawl.plan.TableWrite;
import dev.pawl.plan.ValueRead;
import dev.pawl.plan.VersionRead;
import dev.pawl.postgres.ddl.OpenTables;
import dev.pawl.postgres.ddl.TableAlterer;
import dev.pawl.postgres.jdbc.Db;
import dev.pawl.postgres.jdbc.SqlFailure;
import dev.pawl.postgres.keyless.Ledger;
import dev.pawl.postgres.meta.AuditLog;
import dev.pawl.postgres.meta.EarlyNullTable;
import dev.pawl.postgres.meta.HistoryCounts;
import dev.pawl.postgres.meta.RejectedTable;
import dev.pawl.postgres.meta.RepairTable;
import dev.pawl.postgres.meta.SnapshotTable;
import dev.pawl.postgres.meta.TableRegistry;
import dev.pawl.postgres.meta.UnappliedTable;
import dev.pawl.postgres.mirror.DefaultPartition;
import dev.pawl.postgres.mirror.PendingRows;
import dev.pawl.postgres.table.RowScreen;
import dev.pawl.postgres.table.Table;
import dev.pawl.postgres.table.ValueReader;
import dev.pawl.postgres.table.VersionReader;
import dev.pawl.schema.TableSchema;
import dev.pawl.source.Position;
import dev.pawl.target.TableStore;
import dev.pawl.target.WriteConflictException;
import java.util.ArrayList;
import java.util.Collection;
import java.util.HashMap;
import java.util.HashSet;
import java.util.IdentityHashMap;
import java.util.Iterator;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.function.Predicate;
import java.util.function.Supplier;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Reads and writes a connector's tables, over one connection. */
final class PostgresTableStore implements TableStore {
  /** Fewer keys cost little to look up, and show little by being absent. */
  private static final int MANY_KEYS = 100;

  private final Db db;
  private final String connector;
  private final PostgresTarget target;
  private final PendingRows pending;
  private final DestinationFinder destinations;
  private final OpenTables tables;

  /** The tables in which the last lookup of many keys found none, as in a first snapshot. */
  private final Set<TableName> filling = new HashSet<>();

  private final RecentRefusals recent = new RecentRefusals();

  /** These belong to one transaction. */
  private SnapshotTable.Streamed streamed = new SnapshotTable.Streamed();

  private HistoryCounts counts = HistoryCounts.NONE;
  private @Nullable Long batch;
  private boolean hasDeferredUserCode;

  /** The lowest position of the whole source transactions that it has, if it has any. */
  private @Nullable Position wholeFrom;

  /** It belongs to one attempt. */
  private SqlErrorTranslator errors = new SqlErrorTranslator();

  PostgresTableStore(Db db, PostgresTarget target) {
    this.db = db;
    connector = target.connector();
    this.target = target;
    destinations = new DestinationFinder(db, connector, target.subscription().naming());
    pending = new PendingRows(db, target.refusals(), this::withPendingRows);
    tables =
        new OpenTables(
            db,
            connector,
            new TableAlterer(db, connector, target.history(), target.asReplica()),
            pending);
  }

  PendingRows pendingRows() {
    return pending;
  }

  /** Where tables pause, one that cannot be written must not keep the others' rows waiting. */
  private List<Table> withPendingRows(List<TableName> names) {
    try {
      return tables.load(names);
    } catch (StopException e) {
      if (!target.pauses()) {
        throw e;
      }
      return names.size() == 1
          ? List.of()
          : names.stream().flatMap(name -> withPendingRows(List.of(name)).stream()).toList();
    }
  }

  @Override
  public Map<TableName, Destination> destinations(Set<TableName> requested) {
    return destinations.of(requested);
  }

  void beginTransaction() {
    streamed = new SnapshotTable.Streamed();
    counts = HistoryCounts.NONE;
    batch = null;
    hasDeferredUserCode = false;
    wholeFrom = null;
    pending.beginTransaction();
  }

  @Override
  public Map<String, Set<TableName>> tablesFedBy(Set<String> topics) {
    return topics.stream()
        .collect(
            Collectors.toMap(
                topic -> topic, topic -> Set.copyOf(TableRegistry.fedBy(db, connector, topic))));
  }

  @Override
  public <T> T attempt(Supplier<T> work, Predicate<T> keep) {
    try {
      return DefaultPartition.supplying(db, connector, () -> attemptOnce(work, keep));
    } catch (SqlFailure e) {
      throw e.isLasting() ? new StopException(errors.translate(db, e)) : e;
    }
  }

  private <T> T attemptOnce(Supplier<T> work, Predicate<T> keep) {
    tables.close();
    errors = new SqlErrorTranslator();
    try {
      return db.inSavepoint(
          () -> {
            T result = work.get();
            if (!keep.test(result)) {
              db.backToSavepoint();
            }
            return result;
          });
    } catch (WriteConflictException e) {
      filling.clear();
      throw e;
    } catch (StopException | SqlFailure e) {
      errors.blame(e, recent);
      throw e;
    }
  }

  @Override
  public Map<TableName, TableSchema> open(Set<TableName> names, Set<TableName> alone) {
    return tables.open(names, alone);
  }

  @Override
  public List<TableChange.Result> alter(List<TableChange> changes) {
    return tables.alter(changes);
  }

  @Override
  public void switchHistory(Collection<String> topics) {
    tables.switchHistory(topics, target.pauses());
  }

  @Override
  public List<VersionRead.Result> readVersions(List<VersionRead> reads) {
    reads.forEach(read -> errors.reading(table(read.table()), read));
    List<VersionRead> looked =
        reads.stream()
            .filter(read -> !table(read.table()).state.lacksKey() && !assumesNew(read))
            .toList();
    Iterator<VersionRead.Result> results =
        new VersionReader(db, target.repairs())
            .read(looked, this::table, tables.justMade())
            .iterator();
    Map<TableName, VersionRead.Result> found = new HashMap<>();
    looked.forEach(read -> found.put(read.table(), noteIfFilling(read, results.next())));
    return reads.stream()
        .map(read -> found.computeIfAbsent(read.table(), absent -> withoutLookup(read)))
        .toList();
  }

  private VersionRead.Result withoutLookup(VersionRead read) {
    Table table = table(read.table());
    return table.state.lacksKey()
        ? VersionRead.Result.ofSeen(new Ledger(db, table).seenAt(read.places()))
        : VersionRead.Result.assumingNone(read);
  }

  /** Such keys are not looked up. If one is there after all, its insert is a conflict. */
  private boolean assumesNew(VersionRead read) {
    return read.mayAssumeNew() && read.keys().size() >= MANY_KEYS && filling.contains(read.table());
  }

  private VersionRead.Result noteIfFilling(VersionRead read, VersionRead.Result result) {
    if (Stream.of(result.versions()).anyMatch(Objects::nonNull)) {
      filling.remove(read.table());
    } else if (read.keys().size() >= MANY_KEYS) {
      filling.add(read.table());
    }
    return result;
  }

  @Override
  public List<ValueRead.Result> readValues(List<ValueRead> reads) {
    return reads.stream().map(read -> new ValueReader(db, table(read.table())).read(read)).toList();
  }

  @Override
  public IdentityHashMap<DecodedRecord, Stop> screen(Decision.Write write, RefusalPolicy policy) {
    IdentityHashMap<DecodedRecord, Stop> refused = new IdentityHashMap<>();
    for (TableWrite part : write.tables()) {
      if (part.applied() > SqlErrorTranslator.MAX_KEYS_TO_BLAME && recent.hasAny(part.table())) {
        IdentityHashMap<DecodedRecord, Stop> own =
            new RowScreen(db, table(part.table()), part)
                .refusals(policy, write.tables().size() == 1, recent.hasConflicts(part.table()));
        refused.putAll(own);
        recent.learn(part.table(), own.values());
      }
    }
    return refused;
  }

  @Override
  public void write(Decision.Write write, boolean checkDeferred) {
    Map<Table, TableWrite> effective = new HashMap<>();
    for (TableWrite part : write.tables()) {
      Table table = table(part.table());
      errors.writing(table, part);
      SnapshotTable.noteReads(db, table.schema, part.changes());
      if (!checkDeferred && !part.changes().isEmpty() && wholeFrom == null) {
        wholeFrom = part.changes().get(0).position();
      }
      if (part.applied() > 0) {
        effective.put(table, part);
      }
    }
    if (!write.earlyNulls().isEmpty()) {
      EarlyNullTable.keep(db, connector, write.earlyNulls());
    }
    // Pawl's planner settings suit its own statements by key, and would also apply inside a
    // trigger.
    boolean runsUserCode = effective.keySet().stream().anyMatch(Table::runsUserCode);
    boolean truncates = effective.values().stream().anyMatch(part -> part.truncate() != null);
    Supplier<HistoryCounts> rows =
        () -> new BatchWriter(db, pending, this::batch).write(effective, checkDeferred);
    HistoryCounts written = runsUserCode || truncates ? db.withDefaultPlanner(rows) : rows.get();
    write
        .tables()
        .forEach(part -> new PostgresDoubtStore(db, connector).record(table(part.table()), part));
    db.flushWork();
    counts = counts.plus(written);
    hasDeferredUserCode |= runsUserCode && !checkDeferred;
    write.tables().forEach(part -> part.changes().forEach(streamed::note));
  }

  private long batch() {
    if (batch == null) {
      batch = AuditLog.nextId(db);
    }
    return batch;
  }

  private Table table(TableName name) {
    return tables.table(name);
  }

  @Override
  public void reject(List<SetAside> records) {
    RejectedTable.add(
        db,
        connector,
        records.stream().map(SetAside::rejection).filter(rejection -> !rejection.again()).toList(),
        target.refusals().deadLetters());
    Map<DecodedRecord, Checkpoint> unapplied = new LinkedHashMap<>();
    for (SetAside one : records) {
      DecodedRecord record = one.rejection().record();
      if (record.decodeError() != null || one.checkpoint().wasSkipped(record.offset())) {
        unapplied.put(record, one.checkpoint());
      }
    }
    UnappliedTable.note(db, connector, unapplied);
  }

  @Override
  public Set<Long> startReplay(Partition partition, Checkpoint checkpoint, long first, long last) {
    UnappliedTable.forget(db, connector, checkpoint, first, last);
    return RejectedTable.offsets(db, connector, partition, first, last);
  }

  @Override
  public List<Stop> finish(Map<Partition, CheckpointProgress> progress) {
    recent.endBatch();
    if (hasDeferredUserCode) {
      // The user's deferred triggers run from here on.
      db.restoreDefaultPlanner();
    }
    pending.finish(wholeFrom != null);
    List<Stop> refused = wholeFrom == null ? List.of() : settleWholeTransactions(wholeFrom);
    streamed.write(db, connector);
    List<Object> ranges = new ArrayList<>();
    progress.forEach(
        (partition, moved) -> {
          if (!moved.appliedSince().isEmpty()) {
            RejectedTable.remove(db, connector, partition, moved.appliedSince());
          }
          if (moved.first() >= 0) {
            ranges.add(AuditLog.range(partition, moved.first(), moved.next()));
          }
        });
    if (batch != null && !counts.isNothing()) {
      AuditLog.record(db, batch, connector, "changes", counts, Json.write(ranges), null);
    }
    return refused;
  }

  /**
   * A whole transaction has all that its rows need, unless a snapshot or a repair has put other
   * rows out of step with it.
   */
  private List<Stop> settleWholeTransactions(Position from) {
    Set<Long> stuck = pending.stuckByThisTransaction();
    if (stuck.isEmpty()
        || RepairTable.anyAbove(db, connector, from)
        || SnapshotTable.read(db, connector).stream()
            .anyMatch(
                snapshot ->
                    from.isBelow(snapshot.position())
                        || (snapshot.complete() && !snapshot.drained()))) {
      return List.of();
    }
    List<Stop> refused = pending.force(stuck);
    if (!refused.isEmpty() && !target.refusals().tolerant()) {
      throw new StopException(
          target.pauses() ? refused.get(0).awaiting(Stop.Awaits.A_REMEDY) : refused.get(0));
    }
    return refused;
  }

  @Override
  public Set<String> dataCollections() {
    return TableRegistry.collections(db, connector);
  }
}
