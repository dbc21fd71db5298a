package dev.pawl.postgres;

import dev.pawl.core.Code;
import dev.pawl.core.Refusal;
import dev.pawl.core.Stop;
import dev.pawl.core.TableName;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import java.util.Optional;

/** Checks one table against its own invariants. {@link Comparison} checks it against its source. */
public final class Verifier {
  private final Db db;
  private final Table table;

  public Verifier(Db db, TableName name) {
    this.db = db;
    Table found = Format.isInstalled(db) ? Table.load(db, name) : null;
    if (found == null || !found.isBuilt()) {
      throw new Refusal("Pawl keeps no table " + name + " here. `pawl status` lists those it does");
    }
    table = found;
  }

  /** Each broken invariant, starting with its code. */
  public List<String> faults() {
    try {
      table.requireSound();
    } catch (Stop stop) {
      return List.of(stop.getMessage());
    }
    List<String> faults = new ArrayList<>();
    String versions = table.sql(Names.VERSIONS);
    count(
        faults,
        Code.TARGET_AHEAD_OF_CHECKPOINT,
        "versions came from offsets that their checkpoints have not reached",
        versions
            + " v JOIN pawl.checkpoints c ON c.origin = v._pawl_origin AND c.connector = ? WHERE v._pawl_offset >= c.next_offset",
        Objects.toString(table.connector, ""));
    if (table.state.mirror) {
      count(
          faults,
          Code.INVALID_TARGET_KEY_OR_STATE,
          "keys are live in only one of the mirror and its versions",
          "%s v WHERE _pawl_deleted = EXISTS (SELECT FROM %s m WHERE %s)"
              .formatted(versions, table.dataSql(), table.sameKey("m", "v")));
    } else if (!table.payload.isEmpty()) {
      count(
          faults,
          Code.INVALID_TARGET_KEY_OR_STATE,
          "tombstones have a payload",
          versions + " v WHERE _pawl_deleted AND " + Table.anySet("v", table.payload));
    }
    if (table.state.history && table.history != null) {
      count(
          faults,
          Code.INVALID_TARGET_KEY_OR_STATE,
          "keys differ from their last history row",
          History.outOfStep(table));
    }
    if (table.state.rebuiltFromPart
        && Snapshots.read(db, Objects.toString(table.connector, "")).stream()
            .noneMatch(
                snapshot ->
                    snapshot.table().equals(table.name)
                        && snapshot.complete()
                        && !snapshot.lacksReads())) {
      faults.add(
          "%s: %s was rebuilt from topics that had lost records, and has had no complete snapshot since"
              .formatted(Code.INVALID_RECEIPT, table.name));
    }
    return faults;
  }

  private void count(
      List<String> faults, Code code, String what, String from, Object... parameters) {
    long count = db.number("SELECT count(*) FROM " + from, parameters);
    if (count > 0) {
      faults.add(code + ": " + count + " " + what + " in " + table.name);
    }
  }

  /** Returns nothing if the relation that holds the values is gone. */
  public Optional<Comparison> against(Db source, TableName name) {
    List<String> key =
        table.key.stream()
            // A field whose name was adjusted for Avro has its source's name only in a mirror.
            .map(
                column ->
                    SourceTable.hasColumn(source, name, column.alias())
                        ? column.alias()
                        : column.name())
            .toList();
    source.rollback();
    return key.isEmpty()
        ? Optional.empty()
        : Optional.of(new Comparison(db, table, new SourceTable(source, name, key)));
  }
}
