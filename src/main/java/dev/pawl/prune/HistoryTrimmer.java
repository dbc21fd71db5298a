package dev.pawl.prune;

import dev.pawl.catalog.Identifiers;
import dev.pawl.postgres.ddl.HistoryTable;
import dev.pawl.postgres.jdbc.Db;
import dev.pawl.postgres.table.Table;

/** Drops the rows of a table's history that no time from a cut on can show. */
record HistoryTrimmer(Db db, Pages pages, Table table, String cut, boolean dryRun) {
  /**
   * Returns how many it dropped. At every commit on the way, the as-of function is right or
   * refuses.
   */
  long run() {
    if (!dryRun) {
      pages.briefly(
          () -> {
            HistoryTable.cutAt(db, Table.take(db, table.name), cut);
            return true;
          });
    }
    String replaced =
        other("o._pawl_seq > v._pawl_seq AND o._pawl_source_time <= " + db.literal(cut));
    // A delete has nothing to hide once the rows before it are gone.
    return drop(replaced)
        + drop(
            "v._pawl_op = 'D' AND NOT " + (dryRun ? replaced : other("o._pawl_seq < v._pawl_seq")));
  }

  private String other(String condition) {
    return "EXISTS (SELECT FROM %s o WHERE %s AND %s OFFSET 0)"
        .formatted(table.sql(Identifiers.HISTORY), table.sameKey("o", "v"), condition);
  }

  private long drop(String condition) {
    String history = table.sql(Identifiers.HISTORY);
    return pages.sum(
        history,
        stretch ->
            Pruner.drop(
                db,
                dryRun,
                "%s v WHERE %s AND v._pawl_source_time <= %s AND %s"
                    .formatted(history, stretch, db.literal(cut), condition)));
  }
}
