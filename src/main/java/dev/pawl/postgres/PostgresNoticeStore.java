package dev.pawl.postgres;

import dev.pawl.model.Partition;
import dev.pawl.model.Stop;
import dev.pawl.model.TableName;
import dev.pawl.postgres.jdbc.Db;
import dev.pawl.postgres.meta.RejectedTable;
import dev.pawl.postgres.meta.StopTable;
import dev.pawl.postgres.meta.Subscription;
import dev.pawl.postgres.meta.TableRegistry;
import dev.pawl.postgres.meta.WaitTable;
import dev.pawl.target.NoticeStore;
import dev.pawl.target.PauseList;
import java.util.Collection;
import java.util.List;
import java.util.Set;

/**
 * One connector's rows of `pawl.stops` and `pawl.waits`, and its dead letters in `pawl.rejected`.
 */
record PostgresNoticeStore(Db db, String connector) implements NoticeStore {
  /** The failure may be that the schema could not be made or migrated. */
  @Override
  public void recordFailure(RuntimeException failure) {
    if (MetadataSchema.isCurrent(db)) {
      StopTable.record(db, connector, failure);
    }
  }

  @Override
  public void replacePauses(Collection<Partition> partitions, List<Stop> pauses) {
    StopTable.replacePauses(db, connector, partitions, pauses);
  }

  @Override
  public void replaceRefusals(List<Stop> refusals) {
    StopTable.replaceRefusals(db, connector, refusals);
  }

  @Override
  public PauseList pauses() {
    return StopTable.pauses(db, connector);
  }

  @Override
  public void replaceWaits(int task, List<Wait> waits) {
    WaitTable.replace(db, connector, task, waits);
    Subscription.noteRunning(db, connector);
  }

  @Override
  public List<Letter> lettersDue(Collection<Partition> partitions) {
    return RejectedTable.lettersDue(db, connector, partitions);
  }

  @Override
  public void lettersDone(List<Letter> letters) {
    RejectedTable.lettersDone(db, connector, letters);
  }

  /** A table can be paused at its first record, before it is registered. */
  @Override
  public List<TableHealth> health() {
    return db.withDefaultPlanner(
        () -> {
          Set<TableName> paused = StopTable.codesOfPausedTables(db, connector).keySet();
          return db.list(
              """
        SELECT schema_name, table_name, coalesce(t.topics, s.topics),
          (schema_name, table_name) IN (SELECT schema_name, table_name FROM pawl.doubts), t.id IN (SELECT table_id FROM pawl.pending)
        FROM (SELECT id, schema_name, table_name, topics FROM pawl.tables WHERE connector = ?) t FULL JOIN (
          SELECT schema_name, table_name, array_agg(topic) AS topics FROM pawl.stops
          WHERE connector = ? AND pause IS NOT NULL AND table_name IS NOT NULL GROUP BY 1, 2) s USING (schema_name, table_name)
        """,
              row ->
                  new TableHealth(
                      TableRegistry.name(row),
                      Db.strings(row, 3),
                      paused.contains(TableRegistry.name(row)),
                      row.getBoolean(4),
                      row.getBoolean(5)),
              connector,
              connector);
        });
  }
}
