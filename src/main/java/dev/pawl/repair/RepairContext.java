package dev.pawl.repair;

import static java.util.Objects.requireNonNull;

import dev.pawl.compare.Pace;
import dev.pawl.compare.PairFinder;
import dev.pawl.compare.SourceDatabase;
import dev.pawl.compare.SourceGuard;
import dev.pawl.compare.TablePair;
import dev.pawl.model.InputException;
import dev.pawl.model.TableName;
import dev.pawl.postgres.jdbc.Db;
import dev.pawl.postgres.table.Table;
import dev.pawl.schema.SourceTable;
import java.util.List;
import java.util.Objects;
import java.util.function.Consumer;

/** What the parts of a repair share. {@code delayed} is told what it waits for, again and again. */
record RepairContext(
    Db db,
    SourceDatabase source,
    Repairer.Options options,
    Pace pace,
    PairFinder finder,
    Consumer<String> delayed) {
  /** Refuses a table that must not be repaired from this source. */
  List<TablePair> ownPairs(TableName name) {
    Table table = db.inTransaction(() -> Table.load(db, name).requireSound());
    if (!table.isBuilt()) {
      throw new InputException(
          "it has had no record with a row, which would show the columns that may be read. Change one of its rows at the source");
    }
    if (table.state.handedOver()) {
      throw new InputException(
          "`pawl cutover` has handed it over, and a repair would undo what the application wrote");
    }
    if (table.state.sources().stream().anyMatch(SourceTable::keyOnly)) {
      throw new InputException(
          "its records have shown only its key, and not the columns that may be read. Change one of its rows at the source");
    }
    List<TablePair> pairs = finder.pairsOf(table, null);
    pairs.stream()
        .map(TablePair::whyNotOwn)
        .filter(Objects::nonNull)
        .findFirst()
        .ifPresent(
            why -> {
              throw new InputException(why);
            });
    return pairs;
  }

  CatchUp catchUp(Table table) {
    return new CatchUp(db, requireNonNull(table.connector), pace, delayed);
  }

  SourceGuard guard(Table table) {
    return new SourceGuard(db, source, requireNonNull(table.connector));
  }
}
