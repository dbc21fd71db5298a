package dev.pawl.prune;

import dev.pawl.catalog.Identifiers;
import dev.pawl.model.TableName;
import dev.pawl.postgres.jdbc.Db;
import dev.pawl.postgres.meta.DoubtTable;
import dev.pawl.postgres.meta.TableRegistry;
import dev.pawl.postgres.table.Table;
import java.util.BitSet;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.function.LongConsumer;
import org.jspecify.annotations.Nullable;

/**
 * Drops the rows of schema `pawl` that nothing refers to. Each method counts them, and works in
 * transactions of its own.
 */
record NotePruner(Db db, Pages pages, boolean dryRun) {
  /** The rows of a snapshot go together, since one table's can hold the end of them all. */
  private static final String OUTDATED_SNAPSHOTS =
      """
      pawl.snapshots v WHERE (table_id, log, position) IN (
        SELECT unnest(array_agg(table_id)), log, position FROM (
          SELECT s.*, connector, bool_or(ends_snapshot) OVER (PARTITION BY connector, log, position) AS finished,
            bool_or(drained AND ends_table) OVER later AS replaced, bool_or(reconciled) OVER later AS swept
          FROM pawl.snapshots s JOIN pawl.tables ON id = table_id
          WINDOW later AS (PARTITION BY table_id, source ORDER BY began, position ROWS BETWEEN 1 FOLLOWING AND UNBOUNDED FOLLOWING)) AS parts
        GROUP BY connector, log, position
        HAVING bool_and(table_id = ANY (?) AND NOT baseline AND (replaced AND finished AND drained OR swept) IS true))
      """;

  long snapshots(List<Table> tables) {
    return db.inTransaction(
        () -> {
          long dropped =
              Pruner.drop(
                  db,
                  dryRun,
                  OUTDATED_SNAPSHOTS,
                  (Object) tables.stream().mapToInt(table -> table.id).toArray());
          Pruner.drop(
              db,
              dryRun,
              "pawl.snapshot_sums v WHERE (table_id, position) NOT IN (SELECT table_id, position FROM pawl.snapshots)");
          return dropped;
        });
  }

  /**
   * The other half of a key change cannot come once every partition has passed it, unless it was
   * rejected or skipped.
   */
  long parked(Table table) {
    return pages.briefly(
        () ->
            !DoubtTable.note(db, table.name).isEmpty()
                ? 0
                : Pruner.drop(
                    db,
                    dryRun,
                    "pawl.parked WHERE table_id = ? AND change_position < ?",
                    table.id,
                    new TombstoneProof(db, table, 0).reachedByAll().withOrdinal(0).bytes()));
  }

  /** A repair's note guards its rows against the changes that were on their way. */
  long repairs(Table table) {
    String passed = "pawl.repairs WHERE table_id = ? AND position < ?";
    byte[] reached = db.inBatch(() -> new TombstoneProof(db, table, 0).reachedByAll().bytes());
    if (!db.inBatch(() -> db.exists("SELECT FROM " + passed, table.id, reached))) {
      return 0;
    }
    Set<Long> used = new HashSet<>();
    forEachValue(table.sql(Identifiers.VERSIONS), "_pawl_repair", used::add);
    return db.inBatch(
        () ->
            Pruner.drop(
                db,
                dryRun,
                passed + " AND batch <> ALL (?)",
                table.id,
                reached,
                used.stream().mapToLong(Long::longValue).toArray()));
  }

  /**
   * The records of an operator's acts stay. Those of syncs, sweeps and repairs go only from before
   * a cut.
   */
  long batches(@Nullable String cut) {
    List<Long> range =
        db.inBatch(
            () ->
                db.list(
                    "SELECT unnest(ARRAY[min(id), max(id)]) FROM pawl.batches",
                    row -> row.getLong(1)));
    long first = range.get(0);
    // A batch that commits while the tables are read may have rows that the reading missed.
    String began = db.inBatch(() -> db.texts("SELECT pawl.watermark()::text").get(0));
    BitSet used = new BitSet();
    LongConsumer note =
        id -> {
          if (id >= first && id <= range.get(1)) {
            used.set(Math.toIntExact(id - first));
          }
        };
    forEachValue("pawl.repairs", "batch", note);
    for (TableName name : db.inBatch(() -> TableRegistry.all(db))) {
      if (db.inBatch(() -> Table.load(db, name).requireReadable().history != null)) {
        forEachValue(Identifiers.qualified(name, Identifiers.HISTORY), "_pawl_batch", note);
      }
    }
    return pages.sum(
        "pawl.batches",
        stretch ->
            Pruner.drop(
                db,
                dryRun,
                "pawl.batches WHERE id = ANY (?)",
                (Object)
                    db
                        .list(
                            "SELECT id FROM pawl.batches v WHERE "
                                + stretch
                                + " AND id BETWEEN ? AND ? AND committed_at < ?::timestamptz"
                                + " AND (kind = 'changes' OR kind IN ('history', 'sync', 'sweep', 'truncate', 'repair') AND committed_at < ?::timestamptz)",
                            row -> row.getLong(1),
                            first,
                            range.get(1),
                            began,
                            cut)
                        .stream()
                        .mapToLong(Long::longValue)
                        .filter(id -> !used.get(Math.toIntExact(id - first)))
                        .toArray()));
  }

  private void forEachValue(String relation, String column, LongConsumer action) {
    pages.sum(
        relation,
        stretch -> {
          db.each(
              "SELECT DISTINCT %1$s FROM %2$s v WHERE %3$s AND %1$s IS NOT NULL"
                  .formatted(column, relation, stretch),
              row -> action.accept(row.getLong(1)));
          return 0;
        });
  }
}
