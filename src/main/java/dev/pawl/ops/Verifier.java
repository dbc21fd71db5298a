package dev.pawl.ops;

import dev.pawl.catalog.Identifiers;
import dev.pawl.model.InputException;
import dev.pawl.model.StopCode;
import dev.pawl.model.StopException;
import dev.pawl.model.TableName;
import dev.pawl.postgres.MetadataSchema;
import dev.pawl.postgres.ddl.HistoryTable;
import dev.pawl.postgres.jdbc.Db;
import dev.pawl.postgres.meta.DoubtTable;
import dev.pawl.postgres.meta.SnapshotTable;
import dev.pawl.postgres.table.Storage;
import dev.pawl.postgres.table.Table;
import dev.pawl.postgres.table.VersionColumn;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import java.util.Optional;
import java.util.stream.Stream;

/**
 * Checks one table against its own invariants. {@link SourceComparison} checks it against its
 * source.
 */
public final class Verifier {
  private final Db db;
  private final Table table;

  public Verifier(Db db, TableName name) {
    this.db = db;
    Table found = MetadataSchema.isInstalled(db) ? Table.load(db, name) : null;
    if (found == null || !found.isBuilt()) {
      throw new InputException(
          "Pawl keeps no table " + name + " here. `pawl status` lists those it does");
    }
    table = found;
  }

  /** Each broken invariant, starting with its code. */
  public List<String> faults() {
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
    if (MetadataSchema.isCurrent(db)
        && table.state.rebuiltFromPart()
        && SnapshotTable.read(db, Objects.toString(table.connector, "")).stream()
            .noneMatch(
                snapshot ->
                    snapshot.table().equals(table.name)
                        && snapshot.complete()
                        && !snapshot.lacksReads())) {
      faults.add(
          "%s: %s was rebuilt from topics that had lost records, and has had no complete snapshot since"
              .formatted(StopCode.INVALID_RECEIPT, table.name));
    }
    if (MetadataSchema.isCurrent(db)) {
      DoubtTable.of(db, table.name)
          .forEach(doubt -> faults.add(table.name + " is in doubt. " + doubt));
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

  /** Returns nothing if the relation that holds the values is gone. */
  public Optional<SourceComparison> against(Db source, TableName name) {
    if (table.state.lacksKey()) {
      return table.storage.relation() == null
          ? Optional.empty()
          : Optional.of(
              new SourceComparison(
                  db, table, new SourceTableReader(source, name, List.of(), false)));
    }
    List<String> key =
        table.key.stream()
            .filter(column -> !table.state.shardColumns().contains(column.name()))
            // A field whose name was adjusted for Avro has its source's name only in a mirror.
            .map(
                column ->
                    Stream.concat(Stream.of(column.alias()), table.state.fieldsOf(column.name()))
                        .filter(field -> SourceTableReader.hasColumn(source, name, field))
                        .findFirst()
                        .orElse(column.name()))
            .toList();
    source.rollback();
    return key.isEmpty()
        ? Optional.empty()
        : Optional.of(new SourceComparison(db, table, new SourceTableReader(source, name, key)));
  }
}
