package dev.pawl.postgres;

import dev.pawl.catalog.Identifiers;
import dev.pawl.model.Doubt;
import dev.pawl.postgres.jdbc.Db;
import dev.pawl.postgres.meta.DoubtTable;
import dev.pawl.postgres.meta.TableRegistry;
import dev.pawl.postgres.table.SourceScope;
import dev.pawl.postgres.table.Table;
import dev.pawl.postgres.table.VersionColumn;
import dev.pawl.sweep.SweepPolicy.DeadAttempt;
import dev.pawl.sweep.SweepPolicy.Sweep;
import dev.pawl.sweep.TableSnapshot;
import java.util.List;

/** Checks a sweep's dead attempts against the versions, and finds the keys that only they read. */
record DeadAttempts(Db db, String connector) {
  /** The condition that version {@code v} is still an attempt's read, given {@link #bounds}. */
  static final String IS_ITS_READ = VersionColumn.HIGHEST + " BETWEEN ? AND ?";

  static Object[] bounds(DeadAttempt attempt) {
    return new Object[] {
      attempt.position().bytes(), attempt.position().withOrdinal(Long.MAX_VALUE).bytes()
    };
  }

  /** The attempts whose keys go. */
  List<DeadAttempt> certain(Sweep sweep) {
    return sweep.deadAttempts().stream()
        .filter(attempt -> attempt.isCertain() && !wasFollowedByStreaming(attempt))
        .toList();
  }

  /** The keys of the other attempts stay, since a filter may have left them out. */
  void doubtUncertain(Sweep sweep) {
    TableSnapshot snapshot = sweep.snapshot();
    if (!snapshot.keyless()
        && sweep.deadAttempts().stream()
            .anyMatch(
                attempt ->
                    !attempt.isCertain()
                        && hasKeysLeft(attempt, snapshot)
                        && !wasFollowedByStreaming(attempt))) {
      DoubtTable.raise(
          db, snapshot.table(), Doubt.RESTARTED_SNAPSHOT.seen().at(snapshot.position()));
    }
  }

  private boolean hasKeysLeft(DeadAttempt attempt, TableSnapshot snapshot) {
    Table table = Table.load(db, snapshot.table());
    return table.versions != null
        && db.exists(
            "SELECT FROM %s v WHERE NOT _pawl_deleted AND %s AND %s"
                .formatted(
                    table.sql(Identifiers.VERSIONS),
                    IS_ITS_READ,
                    new SourceScope(db, table, snapshot.source()).versions()),
            bounds(attempt));
  }

  /** Changes that overtook an attempt on other partitions came too early to be noted with it. */
  private boolean wasFollowedByStreaming(DeadAttempt attempt) {
    return TableRegistry.built(db, connector).stream()
        .anyMatch(
            name ->
                db.exists(
                    "SELECT FROM %1$s v WHERE %2$s > ? AND %2$s < ? AND _pawl_time < ?"
                        .formatted(
                            Identifiers.qualified(name, Identifiers.VERSIONS),
                            VersionColumn.LAST_STREAMED),
                    attempt.position().bytes(),
                    attempt.retry().position().bytes(),
                    attempt.retry().olderThan()));
  }
}
