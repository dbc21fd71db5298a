package dev.pawl.ops;

import dev.pawl.catalog.Identifiers;
import dev.pawl.model.StopCode;
import dev.pawl.model.StopException;
import dev.pawl.model.TableName;
import dev.pawl.postgres.MetadataSchema;
import dev.pawl.postgres.ddl.HistoryTable;
import dev.pawl.postgres.jdbc.Db;
import dev.pawl.postgres.meta.DoubtTable;
import dev.pawl.postgres.meta.TableRegistry;
import dev.pawl.postgres.table.Storage;
import dev.pawl.postgres.table.Table;
import dev.pawl.postgres.table.VersionColumn;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import java.util.stream.Stream;

/**
 * Checks one table against its own invariants. {@link Verification} also checks it against its
 * source.
 */
public final class Verifier {
  private final Db db;
  private final Table table;

  public Verifier(Db db, TableName name) {
    this.db = db;
    Table found = MetadataSchema.isInstalled(db) ? Table.load(db, name) : null;
    if (found == null || found.id == 0) {
      throw TableRegistry.notKept(name);
    }
    table = found;
  }

  Table table() {
    return table;
  }

  /** Each broken invariant and each doubt. */
  public List<String> faults() {
    return Stream.concat(brokenInvariants().stream(), doubts().stream()).toList();
  }

  List<String> doubts() {
    return !MetadataSchema.isCurrent(db)
        ? List.of()
        : DoubtTable.of(db, table.name).stream()
            .map(doubt -> table.name + " is in doubt. " + doubt)
            .toList();
  }

  /** Each starts with its code. */
  List<String> brokenInvariants() {
    if (!table.isBuilt()) {
      return List.of();
    }
    try {
      table.requireSound();
    } catch (StopException stop) {
      return List.of(stop.getMessage());
    }
    List<String> faults = new ArrayList<>();
    String versions = table.sql(Identifiers.VERSIONS);
    count(
        faults,
        StopCode.TARGET_AHEAD_OF_CHECKPOINT,
        "versions came from offsets that their checkpoints have not reached",
        "%s v JOIN pawl.checkpoints c ON c.origin::bit(32)::integer = %s AND c.connector = ? AND c.topic = ANY (?::text[]) WHERE v._pawl_offset >= c.next_offset"
            .formatted(versions, VersionColumn.ORIGIN_OF_V),
        Objects.toString(table.connector, ""),
        table.topics.toArray(String[]::new));
    Storage.Invariant invariant = table.storage.invariant();
    count(faults, StopCode.INVALID_TARGET_KEY_OR_STATE, invariant.breach(), invariant.from());
    if (table.state.history() && table.history != null) {
      count(
          faults,
          StopCode.INVALID_TARGET_KEY_OR_STATE,
          "keys differ from their last history row",
          HistoryTable.outOfStep(table));
    }

    return faults;
  }

  private void count(
      List<String> faults, StopCode code, String what, String from, Object... parameters) {
    long count = db.number("SELECT count(*) FROM " + from, parameters);
    if (count > 0) {
      faults.add(code + ": " + count + " " + what + " in " + table.name);
    }
  }
}
