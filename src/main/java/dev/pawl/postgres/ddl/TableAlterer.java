package dev.pawl.postgres.ddl;

import static java.util.Objects.requireNonNull;

import dev.pawl.model.Stop;
import dev.pawl.model.StopCode;
import dev.pawl.model.StopException;
import dev.pawl.postgres.jdbc.Db;
import dev.pawl.postgres.meta.HistoryCounts;
import dev.pawl.postgres.meta.TableRegistry;
import dev.pawl.postgres.table.MirrorStorage;
import dev.pawl.postgres.table.Table;
import dev.pawl.schema.Identifiers;
import dev.pawl.schema.SchemaChange;
import dev.pawl.schema.SchemaPlan;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * Carries out a {@link SchemaPlan}, on a table that the caller holds alone.
 *
 * @param connector null for `pawl sync`
 * @param keepsHistory whether the table is to have history
 */
public record TableAlterer(Db db, @Nullable String connector, boolean keepsHistory) {
  /** A table after a change, and the history rows that it was given to start from. */
  public record Altered(Table table, HistoryCounts seeded) {}

  /**
   * Whether a table's view, version columns and history are as its columns and the setting want.
   */
  public boolean isAligned(Table table) {
    return !table.isBuilt() || (hasHistoryAsWanted(table) && new TableDdl(db, table).isAligned());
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
    TableRegistry.save(db, table.name, connector, plan.topics(), plan.state());
    Table changed = Table.load(db, table.name);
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
    return new Altered(
        table.withState(db, table.state.withHistory(keepsHistory, table.history != null)), seeded);
  }

  private void carryOut(TableDdl ddl, Table table, SchemaChange change) {
    if (change instanceof SchemaChange.CreateVersions create) {
      requireRoomFor(table, create.key());
      createSchema(db, Identifiers.fit(table.name.schema(), ""));
      ddl.createVersions(create.columns(), create.key());
    } else if (change instanceof SchemaChange.AddColumn add) {
      ddl.add(add.name(), add.type(), add.fill());
    } else if (change instanceof SchemaChange.RenameColumn rename) {
      ddl.rename(rename.from(), rename.to());
    } else if (change instanceof SchemaChange.WidenColumn widen) {
      ddl.retype(widen.name(), widen.type());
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

  private static void requireRoomFor(Table table, List<String> key) {
    boolean isMirror = table.storage instanceof MirrorStorage;
    if (table.versions != null
        || (table.named != null && !isMirror)
        || (table.history != null && !table.state.historyKept())) {
      throw new StopException(
          Stop.invalidTarget(
              "a relation that Pawl did not make has a name that it needs for " + table.name,
              "drop or rename it, or change table.name.format"));
    }
    if (isMirror) {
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
