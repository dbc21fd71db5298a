package dev.pawl.postgres.ddl;

import static java.util.Objects.requireNonNull;

import dev.pawl.checkpoint.PlacedChange;
import dev.pawl.model.OrStop;
import dev.pawl.model.StopException;
import dev.pawl.model.TableName;
import dev.pawl.plan.TableChange;
import dev.pawl.postgres.jdbc.Db;
import dev.pawl.postgres.jdbc.SqlFailure;
import dev.pawl.postgres.meta.AuditLog;
import dev.pawl.postgres.meta.EarlyNullTable;
import dev.pawl.postgres.meta.TableRegistry;
import dev.pawl.postgres.mirror.PendingRows;
import dev.pawl.postgres.table.Table;
import dev.pawl.schema.SchemaPlan;
import dev.pawl.schema.TableSchema;
import dev.pawl.source.Operation;
import dev.pawl.target.TableStore;
import java.util.Collection;
import java.util.HashMap;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.function.LongFunction;
import java.util.function.Supplier;
import java.util.stream.Collectors;

/** The tables that one attempt at a batch has locked, as they are after its changes to them. */
public final class OpenTables {
  private final Db db;
  private final String connector;
  private final TableAlterer alterer;
  private final PendingRows pending;
  private final TableCache cache = new TableCache();

  /** These belong to one attempt. */
  private final Map<TableName, Table> open = new HashMap<>();

  private final Set<TableName> justMade = new HashSet<>();
  private Map<String, String> types = Map.of();

  public OpenTables(Db db, String connector, TableAlterer alterer, PendingRows pending) {
    this.db = db;
    this.connector = connector;
    this.alterer = alterer;
    this.pending = pending;
  }

  /** Forgets the last attempt's tables. */
  public void close() {
    open.clear();
  }

  public Table table(TableName name) {
    return requireNonNull(open.get(name));
  }

  private Table table(TableChange change) {
    return table(change.plan().table());
  }

  /** The tables that this attempt has made, which have no versions yet. */
  public Set<TableName> justMade() {
    return justMade;
  }

  /** Reads tables without locking or opening them. */
  public List<Table> load(List<TableName> names) {
    return cache.get(db, names, alterer::isAligned).stream().map(TableCache.Cached::table).toList();
  }

  /** See {@link TableStore#open}. */
  public Map<TableName, TableSchema> open(Set<TableName> names, Set<TableName> alone) {
    boolean toChange = !open.isEmpty();
    if (toChange) {
      // Going back gives up the shared locks. Two tasks that kept theirs would deadlock.
      db.backToSavepoint();
    }
    justMade.clear();
    TableRegistry.queueLocks(db, names, alone);
    types = toChange ? baseTypes() : Map.of();
    Map<TableName, TableSchema> schemas = new HashMap<>();
    for (TableCache.Cached cached : cache.get(db, List.copyOf(names), alterer::isAligned)) {
      open.put(cached.table().name, cached.table());
      schemas.put(
          cached.table().name, toChange ? cached.schema().withTypes(types) : cached.schema());
    }
    return schemas;
  }

  /** They are read for each change of columns, since an extension can be added at any time. */
  private Map<String, String> baseTypes() {
    Map<String, String> spellings = new HashMap<>();
    db.each(
        "SELECT typname, format_type(oid, NULL) FROM pg_type WHERE typtype IN ('b', 'm') AND typcategory <> 'A' AND has_schema_privilege(typnamespace, 'USAGE')",
        row -> spellings.put(row.getString(1), row.getString(2)));
    return spellings;
  }

  /** See {@link TableStore#alter}. */
  public List<TableChange.Result> alter(List<TableChange> changes) {
    List<TableChange> fresh = changes.stream().filter(this::isNew).toList();
    Map<TableName, TableChange.Result> together = fresh.size() > 1 ? makeTogether(fresh) : Map.of();
    List<TableChange.Result> results =
        changes.stream()
            .map(
                change ->
                    Objects.requireNonNullElseGet(
                        together.get(change.plan().table()), () -> alterAlone(change)))
            .toList();
    List<Table> made = fresh.stream().map(this::table).filter(Table::isBuilt).toList();
    cache.keep(db, made);
    made.forEach(table -> justMade.add(table.name));
    return results;
  }

  /** Makes none of the tables if one is refused. Each is then tried alone, to find which. */
  private Map<TableName, TableChange.Result> makeTogether(List<TableChange> fresh) {
    Map<TableName, Table> before = Map.copyOf(open);
    try {
      return db.inSavepoint(() -> apply(fresh));
    } catch (StopException e) {
      open.putAll(before);
      return Map.of();
    }
  }

  private TableChange.Result alterAlone(TableChange change) {
    Supplier<Map<TableName, TableChange.Result>> work = () -> apply(List.of(change));
    try {
      return requireNonNull(
          pastPendingChecks(
                  () -> db.inSavepoint(isNew(change) ? work : () -> db.withDefaultPlanner(work)))
              .get(change.plan().table()));
    } catch (StopException e) {
      return new TableChange.Result(OrStop.stopped(e.stop()), List.of());
    }
  }

  /**
   * PostgreSQL alters no table that has deferred checks pending. Nor did the source, so they pass
   * by now.
   */
  private <T> T pastPendingChecks(Supplier<T> work) {
    try {
      return work.get();
    } catch (SqlFailure e) {
      if (!e.isObjectInUse()) {
        throw e;
      }
      db.update("SET CONSTRAINTS ALL IMMEDIATE");
      return work.get();
    }
  }

  /** Such a table has no rows for any statement to go through. */
  private boolean isNew(TableChange change) {
    return table(change).id == 0 && !table(change).state.mirror();
  }

  private Map<TableName, TableChange.Result> apply(List<TableChange> changes) {
    Map<Table, SchemaPlan> plans = new LinkedHashMap<>();
    changes.forEach(change -> plans.put(table(change), change.plan()));
    if (plans.keySet().stream().anyMatch(table -> table.pending != null)) {
      // Another task's drain takes no lock of the table's own.
      pending.lock();
    }
    for (Table table : recordingHistory(id -> alterer.apply(plans, id))) {
      open.put(table.name, table);
      cache.forget(table.name);
    }
    return changes.stream()
        .collect(Collectors.toMap(change -> change.plan().table(), this::result));
  }

  private TableChange.Result result(TableChange change) {
    Table table = table(change);
    PlacedChange cause = change.cause();
    return new TableChange.Result(
        OrStop.of(table.schema.withTypes(types)),
        table.isBuilt() && cause.op() != Operation.TRUNCATE
            ? EarlyNullTable.take(db, connector, table.topics, cause.change().key().shape())
            : List.of());
  }

  /** See {@link TableStore#switchHistory}. */
  public void switchHistory(Collection<String> topics, boolean pauses) {
    List<TableName> names =
        TableRegistry.withHistory(db, connector, topics, !alterer.keepsHistory());
    TableRegistry.lockAlone(db, names);
    for (TableName name : names) {
      try {
        db.inSavepoint(
            () ->
                recordingHistory(
                    id ->
                        db.withDefaultPlanner(
                            () ->
                                List.of(alterer.align(Table.load(db, name).requireSound(), id)))));
      } catch (StopException e) {
        // Where tables pause, the table's next record brings the same stop.
        if (!pauses) {
          throw e;
        }
      }
    }
  }

  /** Runs a change that may start a table's history, which is a batch of its own. */
  private List<Table> recordingHistory(LongFunction<List<TableAlterer.Altered>> change) {
    long id = alterer.keepsHistory() ? AuditLog.nextId(db) : 0;
    List<TableAlterer.Altered> all = change.apply(id);
    for (TableAlterer.Altered altered : all) {
      if (!altered.seeded().isNothing()) {
        AuditLog.record(
            db,
            id,
            connector,
            "history",
            altered.seeded(),
            null,
            "history of " + altered.table().name + " starts from its current rows");
      }
    }
    return all.stream().map(TableAlterer.Altered::table).toList();
  }
}
