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
import dev.pawl.schema.TableState;
import dev.pawl.source.Position;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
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
          .filter(
              millis ->
                  DoubtTable.note(db, table.name).stream()
                      .noneMatch(noted -> noted.doubt() == Doubt.MISSED_CHANGES))
          .ifPresent(
              millis ->
                  DoubtTable.raise(
                      db,
                      table.name,
                      Doubt.MISSED_CHANGES
                          .about("records before the table's first were lost or skipped")
                          .sentBefore(millis)));
    }
    Table changed = table.registered(db, connector, plan.topics(), plan.state());
    return changed.isBuilt()
        ? align(ddl.reloaded(changed), changed, batch)
        : new Altered(changed, HistoryCounts.NONE);
  }

  public Altered align(Table table, long batch) {
    return align(new TableDdl(db, table), table, batch);
  }

  private Altered align(TableDdl ddl, Table table, long batch) {
    ddl.align();
    boolean starts = keepsHistory && !hasHistoryAsWanted(table);
    HistoryCounts seeded = starts ? HistoryTable.start(db, table, batch) : HistoryCounts.NONE;
    TableState state = table.state.withSettings(keepsHistory, table.history != null, asReplica);
    Table aligned = state.equals(table.state) ? table.reloaded(db) : table.withState(db, state);
    if (needsPendingTable(aligned)) {
      PendingTable.create(db, aligned);
      aligned = aligned.reloaded(db);
    }
    missingIndexes(aligned).forEach(index -> db.update("CREATE INDEX ON " + index));
    SourceScope.missingIndex(aligned).ifPresent(index -> indexIfAllowed(table.name, index));
    return new Altered(aligned, seeded);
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
