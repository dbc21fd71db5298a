package dev.pawl.prune;

import dev.pawl.catalog.Identifiers;
import dev.pawl.compare.Pace;
import dev.pawl.postgres.jdbc.Db;
import dev.pawl.postgres.keyless.Ledger;
import dev.pawl.postgres.meta.DoubtTable;
import dev.pawl.postgres.table.Table;
import dev.pawl.postgres.table.VersionColumn;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.Optional;
import java.util.stream.Collectors;

/**
 * Drops the tombstones of one table that have a {@link TombstoneProof}, and says why the others
 * stay.
 */
final class TombstonePruner {

  /** A repeated null value is told only by the count that its tombstone keeps. */
  private static final String BY_NULL = "v._pawl_nulls IS NOT NULL";

  private final Db db;
  private final Pruner.Options options;
  private final Pace pace;
  private final Pages pages;
  private final Table table;
  private final Map<String, Long> kept = new LinkedHashMap<>();

  TombstonePruner(Db db, Table table, Pruner.Options options, Pace pace) {
    this.db = db;
    this.table = table;
    this.options = options;
    this.pace = pace;
    pages = new Pages(db, pace);
  }

  /** How many stay for each reason. */
  Map<String, Long> kept() {
    return kept;
  }

  /** Returns how many it dropped. */
  long run(CatchUpProof catchUp) {
    String versions = table.sql(Identifiers.VERSIONS);
    TombstoneProof alone = db.inBatch(() -> new TombstoneProof(db, table, 0));
    boolean needsCatchUp =
        table.connector != null
            && db.inBatch(() -> obstacle(table, alone)).isEmpty()
            && pages.sum(
                    versions,
                    stretch ->
                        db.exists(
                                "SELECT FROM %s v WHERE %s AND %s AND NOT %s"
                                    .formatted(versions, stretch, candidates(table), alone.holds()))
                            ? 1
                            : 0)
                > 0;
    long caughtUpSince = needsCatchUp ? catchUp.since(table) : 0;
    pace.progress().accept(table.name + ": dropping tombstones");
    return pages.sum(versions, stretch -> drop(stretch, caughtUpSince));
  }

  private long drop(String stretch, long caughtUpSince) {
    String versions = table.sql(Identifiers.VERSIONS);
    if (!db.exists("SELECT FROM %s v WHERE %s AND _pawl_deleted".formatted(versions, stretch))) {
      return 0;
    }
    Table now = Table.take(db, table.name).requireSound();
    TombstoneProof proof = new TombstoneProof(db, now, caughtUpSince);
    Optional<String> obstacle = obstacle(now, proof);
    String proven = candidates(now) + " AND " + proof.holds();
    db.each(
        "SELECT %s, count(*) FROM %s v WHERE %s AND _pawl_deleted AND (%s) IS NOT true GROUP BY 1"
            .formatted(
                obstacle.map(db::literal).orElseGet(() -> reasons(now)),
                versions,
                stretch,
                obstacle.isPresent() ? "false" : proven),
        row -> kept.merge(row.getString(1), row.getLong(2), Long::sum));
    if (obstacle.isPresent()) {
      return 0;
    }
    String which =
        now.state.lacksKey()
            ? "v.ctid = ANY (ARRAY(" + new Ledger(db, now).spent(stretch, proven) + "))"
            : stretch + " AND " + proven;
    return options.dryRun()
        ? db.number("SELECT count(*) FROM " + versions + " v WHERE " + which)
        : proof.drop(which, false, pace.clock().millis());
  }

  /**
   * A rejected or skipped record leaves its table in doubt, and a replay of it must still meet the
   * tombstones.
   */
  private Optional<String> obstacle(Table now, TombstoneProof proof) {
    if (!DoubtTable.note(db, now.name).isEmpty()) {
      return Optional.of("it is in doubt; `pawl status` has the remedy");
    }
    return db.exists("SELECT FROM pawl.suspicions WHERE table_id = ?", now.id)
        ? Optional.of("the connector is still checking some changes")
        : proof.obstacle();
  }

  private Map<String, String> exceptions(Table now) {
    Map<String, String> exceptions = new LinkedHashMap<>();
    exceptions.put(VersionColumn.IS_OFFSET_ONLY, "they are ordered by Kafka offset");
    exceptions.put(BY_NULL, "they were deleted by a null value without its delete event");
    if (now.pending != null) {
      exceptions.put(
          "EXISTS (SELECT FROM %s p WHERE %s)"
              .formatted(now.sql(Identifiers.PENDING), now.sameKey("p", "v")),
          "their deletes wait for a foreign key");
    }
    if (options.syncedBefore() != null) {
      exceptions.put(
          "v._pawl_synced_at >= " + db.literal(options.syncedBefore()),
          "they were written since --synced-before");
    }
    return exceptions;
  }

  private String candidates(Table now) {
    return "v._pawl_deleted AND NOT (" + String.join(" OR ", exceptions(now).keySet()) + ")";
  }

  private String reasons(Table now) {
    return exceptions(now).entrySet().stream()
        .map(
            exception ->
                " WHEN " + exception.getKey() + " THEN " + db.literal(exception.getValue()))
        .collect(
            Collectors.joining(
                "",
                "CASE",
                " ELSE 'older changes of their keys may still come; try again once the connector runs and has caught up' END"));
  }
}
