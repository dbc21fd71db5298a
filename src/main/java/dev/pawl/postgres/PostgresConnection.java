package dev.pawl.postgres;

import dev.pawl.postgres.jdbc.Db;
import dev.pawl.target.CheckpointStore;
import dev.pawl.target.DoubtStore;
import dev.pawl.target.NoticeStore;
import dev.pawl.target.PendingRowStore;
import dev.pawl.target.SnapshotStore;
import dev.pawl.target.TableStore;
import dev.pawl.target.TargetConnection;
import java.time.Duration;

/** One connection of a task, with the stores that work over it. */
final class PostgresConnection implements TargetConnection {
  /** This outlasts a call to Kafka, or two slow claims could end each other again and again. */
  private static final Duration ABANDONED_AFTER = Duration.ofSeconds(20);

  private final Db db;
  private final String connector;
  private final PostgresTableStore tables;

  private final PostgresTarget target;
  private final boolean asReplica;

  PostgresConnection(Db db, PostgresTarget target, boolean asReplica) {
    this.target = target;
    this.asReplica = asReplica;
    connector = target.connector();
    this.db = db.workingFor(connector);
    tables = new PostgresTableStore(db, target);
  }

  @Override
  public void endAbandonedTransactions() {
    db.endAbandonedTransactions(ABANDONED_AFTER);
  }

  @Override
  public void installSchema() {
    db.beginBatch();
    MetadataSchema.install(db);
    db.commit();
  }

  @Override
  public void begin() {
    db.beginBatch();
    if (asReplica) {
      db.actAsReplica();
    }
    tables.beginTransaction();
  }

  @Override
  public void commit() {
    db.commit();
  }

  @Override
  public void rollback() {
    db.rollback();
  }

  @Override
  public void keepAlive() {
    db.ping();
  }

  @Override
  public long clockMicros() {
    return db.clock();
  }

  @Override
  public CheckpointStore checkpoints() {
    return new PostgresCheckpointStore(db, target);
  }

  @Override
  public TableStore tables() {
    return tables;
  }

  @Override
  public SnapshotStore snapshots() {
    return new PostgresSnapshotStore(db, connector, tables.pendingRows(), target.pauses());
  }

  @Override
  public PendingRowStore pendingRows() {
    return tables.pendingRows();
  }

  @Override
  public NoticeStore notices() {
    return new PostgresNoticeStore(db, connector);
  }

  @Override
  public DoubtStore doubts() {
    return new PostgresDoubtStore(db, connector);
  }

  @Override
  public void close() {
    db.close();
  }
}
