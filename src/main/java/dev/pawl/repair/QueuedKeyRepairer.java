package dev.pawl.repair;

import static java.util.Objects.requireNonNull;

import dev.pawl.compare.DifferingKey;
import dev.pawl.compare.KeyedComparison;
import dev.pawl.compare.TablePair;
import dev.pawl.model.Doubt;
import dev.pawl.model.InputException;
import dev.pawl.model.TableName;
import dev.pawl.postgres.jdbc.Db;
import dev.pawl.postgres.meta.DoubtTable;
import dev.pawl.postgres.meta.HistoryCounts;
import dev.pawl.postgres.meta.QueuedKeyTable;
import dev.pawl.postgres.table.Table;
import java.util.List;
import java.util.Set;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;

/** Reads again the rows whose large values arrived as null, and clears that doubt. */
record QueuedKeyRepairer(RepairContext context) {
  HistoryCounts repair(TableName name) {
    Db db = context.db();
    List<DoubtTable.Noted> noted =
        db.inTransaction(() -> DoubtTable.note(db, name)).stream()
            .filter(doubt -> doubt.doubt() == Doubt.HIDDEN_VALUE)
            .toList();
    List<TablePair> pairs = context.ownPairs(name);
    Table table = pairs.get(0).table();
    HistoryCounts repaired = HistoryCounts.NONE;
    QueuedKeyTable.Page page;
    do {
      QueuedKeyTable.Page queued =
          db.inTransaction(() -> QueuedKeyTable.read(db, table.schema, KeyedComparison.PAGE));
      for (TablePair pair : pairs) {
        repaired = repaired.plus(readAgain(pair, queued.keys()));
      }
      db.transact(() -> QueuedKeyTable.remove(db, table.id, queued));
      page = queued;
    } while (page.keys().size() == KeyedComparison.PAGE);
    db.transact(() -> DoubtTable.proveNoted(db, table.schema, noted, TablePair.sourcesOf(pairs)));
    return repaired;
  }

  private HistoryCounts readAgain(TablePair pair, List<@Nullable String[]> queued) {
    Set<List<String>> keys =
        queued.stream()
            .filter(
                row ->
                    pair.target().shard().entrySet().stream()
                        .allMatch(part -> part.getValue().equals(row[part.getKey().index()])))
            .map(
                row ->
                    pair.target().key().stream()
                        .map(column -> requireNonNull(row[column.column().index()]))
                        .toList())
            .collect(Collectors.toSet());
    KeyRepairer repairer = new KeyRepairer(pair.target(), pair.source(), context.options().actor());
    try (KeyedComparison comparison = KeyedComparison.ofKeys(pair, keys)) {
      for (int round = 0; round < Repairer.ROUNDS && comparison.mayDiffer(); round++) {
        context.catchUp(pair.table()).await();
        comparison.lookAgain();
        if (comparison.mayDiffer()) {
          MaskProbe.requireNoMask(pair);
          comparison
              .differing()
              .forEachPage(
                  KeyedComparison.PAGE,
                  page ->
                      repairer.repair(
                          page.stream()
                              .filter(DifferingKey::isSteady)
                              .map(DifferingKey::key)
                              .toList()));
          comparison.lookAgain();
        }
      }
      if (comparison.mayDiffer()) {
        throw new InputException(
            "some rows whose large values arrived as null still differ"
                + repairer.refusals().stream().findFirst().map(why -> ": " + why).orElse(""));
      }
    }
    return repairer.repaired();
  }
}
