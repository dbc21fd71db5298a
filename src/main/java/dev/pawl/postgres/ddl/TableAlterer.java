package dev.pawl.postgres.ddl;

import static java.util.Objects.requireNonNull;

import dev.pawl.catalog.Column;
import dev.pawl.catalog.Identifiers;
import dev.pawl.model.Doubt;
import dev.pawl.model.Stop;
import dev.pawl.model.StopCode;
import dev.pawl.model.StopException;
import dev.pawl.model.TableName;
import dev.pawl.postgres.jdbc.Db;
import dev.pawl.postgres.jdbc.SqlFailure;
import dev.pawl.postgres.meta.DoubtTable;
import dev.pawl.postgres.meta.HistoryCounts;
import dev.pawl.postgres.meta.Subscription;
import dev.pawl.postgres.meta.TableRegistry;
import dev.pawl.postgres.meta.UnappliedTable;
import dev.pawl.postgres.mirror.PendingTable;
import dev.pawl.postgres.table.MirrorStorage;
import dev.pawl.postgres.table.SourceScope;
import dev.pawl.postgres.table.Table;
import dev.pawl.schema.SchemaChange;
import dev.pawl.schema.SchemaPlan;
import dev.pawl.schema.TableSchema;
import dev.pawl.schema.TableState;
import dev.pawl.source.Position;
import java.util.ArrayList;
import java.util.Collections;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Carries out a {@link SchemaPlan}, on a table that the caller holds alone.
 *
 * @param connector null for `pawl sync`
 * @param keepsHistory whether the table is to have history
 * @param asReplica whether a mirror's triggers and foreign keys are to rest
 */
public record TableAlterer(
    Db db, @Nullable String connector, boolean keepsHistory, boolean asReplica) {
  private static final Logger LOG = LoggerFactory.getLogger(TableAlterer.class);

  /** A table after a change, and the history rows that it was given to start from. */
  public record Altered(Table table, HistoryCounts seeded) {}

  /**
   * Whether a table's view, version columns and history are as its columns and the setting want.
   */
  public boolean isAligned(Table table) {
    return !table.isBuilt()
        || (hasHistoryAsWanted(table)
            && table.state.replica() == asReplica
            && !needsPendingTable(table)
            && missingIndexes(table).isEmpty()
            && new TableDdl(db, table).isAligned());
  }

  private boolean needsPendingTable(Table table) {
    return connector != null && table.pending == null && !table.foreignKeys.isEmpty();
  }

  /**
   * A partitioned mirror's unique key can start with its partition column, and is then no way to
   * find a key.
   */
  private List<String> missingIndexes(Table table) {
    List<String> indexes = new ArrayList<>();
    if (table.pending != null) {
      PendingTable.unindexed(table)
          .forEach(columns -> indexes.add(table.sql(Identifiers.PENDING) + " (" + columns + ")"));
    }
    if (table.named != null
        && table.named.isPartitioned()
        && !table.state.lacksKey()
        && Collections.disjoint(table.named.indexed(), table.state.key())
        && Subscription.columnsOf(db, connector).altersMirrors()) {
      indexes.add(table.sql("") + " (" + Identifiers.join(table.key, Column::sql) + ")");
    }
    return indexes;
  }

  private boolean hasHistoryAsWanted(Table table) {
    return table.state.history() == keepsHistory && (!keepsHistory || table.history != null);
  }

  /**
   * Changes the columns and the state, and then aligns the table. New history rows go into {@code
   * batch}.
   */
  public Altered apply(Table table, SchemaPlan plan, long batch) {
    return apply(Map.of(table, plan), batch).get(0);
  }

  /** As for one table, in the order of the map. Each step reads them all back at once. */
  public List<Altered> apply(Map<Table, SchemaPlan> plans, long batch) {
    List<TableDdl> begun = new ArrayList<>();
    Map<TableName, TableSchema.Registration> saved = new LinkedHashMap<>();
    plans.forEach(
        (table, plan) -> {
          begun.add(changeColumns(table, plan));
          saved.put(table.name, table.register(db, connector, plan.topics(), plan.state()));
        });
    List<Table> changed = Table.load(db, saved);
    return align(
        IntStream.range(0, changed.size())
            .mapToObj(i -> begun.get(i).reloaded(changed.get(i)))
            .toList(),
        batch);
  }

  private TableDdl changeColumns(Table table, SchemaPlan plan) {
    if (table.id == 0) {
      TableRegistry.requireFreeName(db, table.name);
    }
    TableDdl ddl = new TableDdl(db, table);
    plan.changes().forEach(change -> carryOut(ddl, table, change));
    if (!table.isBuilt()
        && !plan.state().key().isEmpty()
        && !plan.state().mirror()
        && connector != null) {
      UnappliedTable.lostBefore(db, connector, plan.topics())
          .ifPresent(millis -> doubtStart(table.name, millis));
    }
    return ddl;
  }

  private void doubtStart(TableName name, long millis) {
    if (DoubtTable.note(db, name).stream()
        .noneMatch(noted -> noted.doubt() == Doubt.MISSED_CHANGES)) {
      DoubtTable.raise(
          db,
          name,
          Doubt.MISSED_CHANGES
              .about("records before the table's first were lost or skipped")
              .sentBefore(millis));
    }
  }

  public Altered align(Table table, long batch) {
    return align(List.of(new TableDdl(db, table)), batch).get(0);
  }

  private List<Altered> align(List<TableDdl> tables, long batch) {
    Map<TableName, HistoryCounts> seeded = new HashMap<>();
    Map<TableName, TableSchema.Registration> saved = new LinkedHashMap<>();
    for (TableDdl ddl : tables) {
      Table table = ddl.table();
      TableState state = table.state;
      if (table.isBuilt()) {
        ddl.align();
        if (keepsHistory && !hasHistoryAsWanted(table)) {
          seeded.put(table.name, HistoryTable.start(db, table, batch));
        }
        state = state.withSettings(keepsHistory, table.history != null, asReplica);
      }
      saved.put(
          table.name,
          state.equals(table.state)
              ? table.schema.registration()
              : table.register(db, table.connector, table.topics, state));
    }
    return Table.load(db, saved).stream()
        .map(
            table ->
                new Altered(
                    table.isBuilt() ? withHelpers(table) : table,
                    seeded.getOrDefault(table.name, HistoryCounts.NONE)))
        .toList();
  }

  /** Adds the table of waiting rows and the indexes, where they are needed. */
  private Table withHelpers(Table table) {
    Table complete = table;
    if (needsPendingTable(table)) {
      PendingTable.create(db, table);
      complete = table.reloaded(db);
    }
    missingIndexes(complete).forEach(index -> db.update("CREATE INDEX ON " + index));
    SourceScope.missingIndex(complete).ifPresent(index -> indexIfAllowed(table.name, index));
    return complete;
  }

  /**
   * This index only saves time, so a role's time limit or rights must not stop the table for it.
   */
  private void indexIfAllowed(TableName name, String index) {
    try {
      db.inSavepoint(() -> db.update("CREATE INDEX ON " + index));
    } catch (SqlFailure e) {
      if (e.isTransient()) {
        throw e;
      }
      LOG.warn(
          "Sweeps and truncates of {} are slow until you run CREATE INDEX CONCURRENTLY ON {}. Pawl could not: {}",
          name,
          index,
          e.getMessage());
    }
  }

  private void carryOut(TableDdl ddl, Table table, SchemaChange change) {
    if (change instanceof SchemaChange.CreateVersions create) {
      requireRoomFor(table, create.key());
      createSchema(db, Identifiers.fit(table.name.schema(), ""));
      ddl.createVersions(create.columns(), create.key());
    } else if (change instanceof SchemaChange.AddColumn add) {
      ddl.add(add.name(), add.type(), add.fill());
    } else if (change instanceof SchemaChange.FillColumn fill) {
      ddl.fill(fill.name(), fill.fill(), fill.source());
    } else if (change instanceof SchemaChange.RenameColumn rename) {
      ddl.rename(rename.from(), rename.to());
    } else if (change instanceof SchemaChange.WidenColumn widen) {
      ddl.retype(widen.name(), widen.type());
    } else if (change instanceof SchemaChange.RaiseDoubt raise) {
      DoubtTable.raise(db, table.name, raise.evidence());
    } else if (change instanceof SchemaChange.IncludeColumn include) {
      DoubtTable.raise(
          db, table.name, Doubt.UNFILLED_COLUMN.about(include.name()).at(furthest(table).next()));
    } else if (change instanceof SchemaChange.AskToConvert ask) {
      throw new StopException(
          new Stop(
              StopCode.INCOMPATIBLE_COLUMN_TYPE,
              "column %s of %s changed from %s to %s, and the source did not send the converted values"
                  .formatted(ask.name(), table.name, ask.from(), ask.to()),
              "convert it as the source did: %s; then restart the task"
                  .formatted(ddl.conversionScript(ask.name(), ask.to()))));
    }
  }

  /** Only a snapshot above this has sent none of the rows that the table has had. */
  private Position furthest(Table table) {
    return db
        .list(
            "SELECT position FROM pawl.snapshots WHERE table_id = ? UNION ALL SELECT reached_position FROM pawl.checkpoints WHERE connector = ? AND topic = ANY (?::text[])",
            row -> Position.read(row.getBytes(1)),
            table.id,
            connector,
            table.topics.toArray(String[]::new))
        .stream()
        .reduce(Position.ZERO, Position::max);
  }

  private void requireRoomFor(Table table, List<String> key) {
    boolean isMirror = table.storage instanceof MirrorStorage;
    if (table.versions != null
        || (table.named != null && !isMirror && !PlaceholderView.isOf(db, table))
        || (table.history != null && !table.state.historyKept())) {
      throw new StopException(
          Stop.invalidTarget(
              "a relation that Pawl did not make has a name that it needs for " + table.name,
              "drop or rename it, or change table.name.format"));
    }
    if (isMirror && !key.contains(TableState.ROW_ID)) {
      table.requireUnique(requireNonNull(table.named), "", key);
    }
  }

  /** Unlike IF NOT EXISTS, this needs no right to create a schema that is there. */
  public static void createSchema(Db db, String name) {
    String exists = "SELECT FROM pg_namespace WHERE nspname = ?";
    if (!db.exists(exists, name)) {
      db.lock("schema " + name);
      if (!db.exists(exists, name)) {
        db.update("CREATE SCHEMA " + Identifiers.quote(name));
      }
    }
  }
}
