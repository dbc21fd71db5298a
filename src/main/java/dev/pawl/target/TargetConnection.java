package dev.pawl.target;

/**
 * One connection. All work of its stores runs between {@link #begin} and {@link #commit}, and any
 * of it can throw a {@link TargetException}.
 */
public interface TargetConnection extends AutoCloseable {
  /** Ends the transactions that a frozen worker of this connector has left open. */
  void endAbandonedTransactions();

  /** Creates or migrates Pawl's own schema if need be, in a transaction of its own. */
  void installSchema();

  void begin();

  void commit();

  void rollback();

  /** Keeps an open transaction from timing out as idle. */
  void keepAlive();

  /** The server's time in microseconds, which all workers share. */
  long clockMicros();

  CheckpointStore checkpoints();

  TableStore tables();

  SnapshotStore snapshots();

  PendingRowStore pendingRows();

  NoticeStore notices();

  DoubtStore doubts();

  /** Drops the connection, from any thread. The server rolls back what was open. */
  @Override
  void close();
}
