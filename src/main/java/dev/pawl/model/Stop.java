package dev.pawl.model;

import dev.pawl.source.StepBack;
import org.jspecify.annotations.Nullable;

/**
 * Why a record cannot be applied, and what to do about it. The text never holds a row's values.
 *
 * @param awaits what could still let the record in without an operator
 * @param stepBack the change of log that `pawl accept` would accept, if this shows one
 */
public record Stop(
    StopCode code,
    String problem,
    String remedy,
    @Nullable RecordSite site,
    Awaits awaits,
    @Nullable StepBack stepBack) {

  /** A record, with its target table if it has one. */
  public record RecordSite(Partition partition, long offset, @Nullable TableName table) {}

  /** See {@link Stop#awaits}. */
  public enum Awaits {
    NOTHING,
    ANOTHER_PARTITION,
    A_LOCK,
    /** The table is paused for this fault, until someone fixes it. */
    A_REMEDY,
    /** The table is paused for a fault at another record. */
    A_PAUSED_TABLE
  }

  /** The remedy that refills a table and deletes nothing first. */
  public static final String SNAPSHOT_AGAIN =
      "take a new snapshot at the source (see docs/guides/snapshot.md) and run `pawl reconcile`";

  /** The remedy for a table that may lack changes, whatever its source is. */
  public static final String REPAIR_OR_SNAPSHOT =
      "run `pawl repair` if the source is PostgreSQL, or " + SNAPSHOT_AGAIN;

  public Stop(StopCode code, String problem, String remedy) {
    this(code, problem, remedy, null, Awaits.NOTHING, null);
  }

  /** The target is not as Pawl needs it. */
  public static Stop invalidTarget(String problem, String remedy) {
    return new Stop(StopCode.INVALID_TARGET_KEY_OR_STATE, problem, remedy);
  }

  /** The same stop at a record, unless it names one already. */
  public Stop at(RecordSite record) {
    return site != null ? this : new Stop(code, problem, remedy, record, awaits, stepBack);
  }

  public Stop at(Partition partition, long offset) {
    return at(new RecordSite(partition, offset, null));
  }

  public Stop awaiting(Awaits what) {
    return new Stop(code, problem, remedy, site, what, stepBack);
  }

  public Stop awaitingOtherPartitions() {
    return awaiting(Awaits.ANOTHER_PARTITION);
  }

  /** Whether a step is a failover is judged by all of the old log, so that must be in first. */
  public Stop showing(StepBack step) {
    return new Stop(
        code,
        problem,
        remedy,
        site,
        step.shownBy() == null ? awaits : Awaits.ANOTHER_PARTITION,
        step);
  }

  public String message() {
    String where = site == null ? "" : " at " + site.partition() + " offset " + site.offset();
    return code + where + ": " + problem + ". Remedy: " + remedy + ".";
  }
}
