package dev.pawl.postgres;

import dev.pawl.checkpoint.Checkpoint;
import dev.pawl.checkpoint.CheckpointProgress;
import dev.pawl.checkpoint.Claim;
import dev.pawl.checkpoint.RetainedLog;
import dev.pawl.checkpoint.TransactionCursor;
import dev.pawl.model.Partition;
import dev.pawl.postgres.jdbc.Db;
import dev.pawl.postgres.meta.CheckpointTable;
import dev.pawl.postgres.meta.CursorTable;
import dev.pawl.source.Position;
import dev.pawl.source.StepBack;
import dev.pawl.target.CheckpointStore;
import java.util.Collection;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.TreeMap;

/** One connector's rows of `pawl.checkpoints` and `pawl.transactions`. */
record PostgresCheckpointStore(Db db, PostgresTarget target) implements CheckpointStore {
  private String connector() {
    return target.connector();
  }

  @Override
  public Map<Partition, Checkpoint> read() {
    return CheckpointTable.read(db, connector());
  }

  @Override
  public Map<Partition, Checkpoint> lock(Collection<Partition> partitions) {
    return CheckpointTable.lock(db, connector(), partitions);
  }

  @Override
  public Map<Partition, Claim.Won> claim(List<Claim> claims, long now, RetainedLog log) {
    Map<Partition, Claim.Won> won = CheckpointClaimer.take(db, target, claims, now, log);
    target.subscription().save(db, connector());
    return won;
  }

  @Override
  public void evictLockHolders(Map<Partition, Long> tokens) {
    CheckpointTable.evict(db, connector(), tokens);
  }

  @Override
  public void advance(Map<Partition, CheckpointProgress> progress) {
    Map<Partition, CheckpointProgress> moved = new TreeMap<>(progress);
    moved.values().removeIf(partition -> !partition.hasMoved());
    FailoverRecorder failovers = new FailoverRecorder(db, connector());
    moved
        .values()
        .forEach(
            partition ->
                failovers.noteServers(
                    partition.checkpoint().reached().highWater(),
                    partition.result().reached().highWater()));
    CheckpointTable.advance(db, connector(), moved);
  }

  @Override
  public Map<Partition, Position> announceHolds(Map<Partition, Position> held) {
    return CheckpointTable.announceHolds(db, connector(), held);
  }

  @Override
  public void noteComplete(Map<Partition, Long> ends, long time) {
    CheckpointTable.noteComplete(db, connector(), ends, time);
  }

  @Override
  public boolean startEpochIfTrusted(StepBack step) {
    return EpochStarter.startIfTrusted(db, connector(), step);
  }

  @Override
  public Optional<TransactionCursor> readCursor() {
    return CursorTable.read(db, connector());
  }

  @Override
  public void writeCursor(TransactionCursor cursor) {
    CursorTable.write(db, connector(), cursor);
  }

  @Override
  public void forgetCursor() {
    CursorTable.forget(db, connector());
  }
}
