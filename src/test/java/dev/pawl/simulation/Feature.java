package dev.pawl.simulation;

import java.util.Set;

/** What a history may have. A seed picks any combination. Partitions always drift. */
enum Feature {
  /** Binlog positions and whole seconds, in place of PostgreSQL's. */
  MYSQL,
  /** One position for a whole transaction, whose time is its start. */
  SQL_SERVER,
  /** Commit SCNs that two transactions can share, and whole seconds. */
  ORACLE,
  /** MySQL has global ids, and moves to another server. */
  FAILOVER,
  REPEATS,
  SNAPSHOTS,
  BROKEN_SNAPSHOTS,
  /** Rows change while no slot is reading, and then comes a snapshot. */
  LOST_SLOT,
  RECONCILE,
  TRUNCATES,
  KEY_CHANGES,
  TOAST,
  SCHEMA_CHANGES,
  MORE_PARTITIONS,
  /**
   * Values that cannot be stored, which are rejected with {@link #TOLERANCE} and otherwise skipped.
   */
  BAD_RECORDS,
  TOLERANCE,
  /** The source goes back to an earlier place in its log. */
  RESTORE,
  /** An operator accepts when nothing has changed. */
  IDLE_ACCEPTS,
  MIRRORS,
  FOREIGN_KEY,
  /** The mirrors' foreign key does not fire. */
  REPLICA,
  /** The accounts are in two partitions, which are published under their own names. */
  PARTITIONED,
  /** A third table has no key, and many equal rows. */
  KEYLESS,
  /** A fault pauses its table, in place of stopping the task. */
  TABLE_PAUSES,
  HISTORY,
  WHOLE_TRANSACTIONS,
  REBALANCES,
  /** A worker is put out of the group without knowing it, and goes on for a while. */
  ZOMBIES,
  CRASHES,
  PAUSES,
  REPLAYS,
  /** Another task runs between a task's read and its write. */
  RACES,
  /** Tables are mended from the source while it is written, however far behind the tasks are. */
  REPAIRS,

  /** Tombstones, history and notes are pruned at any moment. */
  PRUNES;

  /** A history has at most one of these, and with none its source is PostgreSQL. */
  static final Set<Feature> SOURCES = Set.of(MYSQL, SQL_SERVER, ORACLE);
}
