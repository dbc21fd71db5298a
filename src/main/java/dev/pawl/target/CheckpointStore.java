package dev.pawl.target;

import dev.pawl.checkpoint.Checkpoint;
import dev.pawl.checkpoint.CheckpointProgress;
import dev.pawl.checkpoint.Claim;
import dev.pawl.checkpoint.RetainedLog;
import dev.pawl.checkpoint.TransactionCursor;
import dev.pawl.model.Partition;
import dev.pawl.source.Position;
import dev.pawl.source.StepBack;
import java.util.Collection;
import java.util.List;
import java.util.Map;
import java.util.Optional;

/** A connector's checkpoints, and its place in its transaction topic. */
public interface CheckpointStore {
  Map<Partition, Checkpoint> read();

  /** Locks checkpoints until the transaction ends. Those that do not exist are left out. */
  Map<Partition, Checkpoint> lock(Collection<Partition> partitions);

  /**
   * Hands checkpoints to their new owner, and carries out what an operator has asked for meanwhile.
   *
   * @param now the server's time, as the tokens are
   * @return the checkpoints that were won
   */
  Map<Partition, Claim.Won> claim(List<Claim> claims, long now, RetainedLog log);

  /**
   * Ends the transactions of earlier owners that have kept these checkpoints locked for a while.
   */
  void evictLockHolders(Map<Partition, Long> tokens);

  /** Writes the checkpoints that have moved. It is a transaction's last write. */
  void advance(Map<Partition, CheckpointProgress> progress);

  /** Shows the other tasks where partitions are held, and returns where all of them are. */
  Map<Partition, Position> announceHolds(Map<Partition, Position> held);

  /** Notes that partitions had been read to these ends at a time, in milliseconds. */
  void noteComplete(Map<Partition, Long> ends, long time);

  /**
   * Starts an epoch for a step that is a failover, or that an operator accepted before it showed.
   */
  boolean startEpochIfTrusted(StepBack step);

  Optional<TransactionCursor> readCursor();

  void writeCursor(TransactionCursor cursor);

  /** For a connector that runs without whole transactions, and so leaves its cursor behind. */
  void forgetCursor();
}
