package dev.pawl.model;

import dev.pawl.source.Position;
import java.util.List;
import java.util.Locale;

/** Why a table may differ from its source. The runbook has an entry for each. */
public enum Doubt {
  UNKNOWN_KEY(
      "an update or a delete came for a row that Pawl never had, so the source's table may have been renamed, or its snapshot is not in Kafka"),
  REINSERTED_KEY(
      "an insert came for a key that was live, so the source's table may have been made again, or a truncate or a delete was not sent"),
  UNFILLED_COLUMN(
      "column %s was added, and the records do not show what the older rows hold in it"),
  CONVERTED_COLUMN(
      "column %s, and the source may have changed the values on the way without sending them"),
  PARTITIONED_PARENT(
      "its snapshot has just the rows of %s, so it may be their partitioned table, whose changes come under their names",
      "join them with table.name.map, or publish them under their root; then run `pawl repair`"),
  REJECTED_RECORD(
      "a record was rejected, and is in pawl.rejected",
      "fix its cause and replay it; or " + Stop.REPAIR_OR_SNAPSHOT),
  MISSED_CHANGES("%s, so changes may be missing"),
  PRUNED_KEY(
      "a change was passed over because it may be older than a tombstone that `pawl prune` or `pawl erase` has dropped"),
  CHANGED_LOG(
      "the source's log went back or gave way to another, so the source may have lost changes that are here"),
  FAILOVER("the source's log has moved to another server, and %s"),
  MISSING_DOCUMENT(
      "an update came without its document, and no delete has followed",
      "set capture.mode=change_streams_update_full at the source and take a new snapshot there; then restart the task, and run `pawl accept --table`"),
  HIDDEN_VALUE(
      "a large value arrived as null, which can also mean that it is unchanged, and the stored one was kept",
      "none while source.url is set, since the connector reads such rows again; otherwise "
          + Stop.REPAIR_OR_SNAPSHOT),
  DIFFERS_FROM_SOURCE(
      "%s", "run `pawl repair` with --source-url, which says what stands in the way"),
  NEVER_SENT(
      "the source has rows, and no record of this table has come",
      "change one of its rows at the source and run `pawl repair`, or take a snapshot of it; if it is not to be replicated, leave it out of topics.regex"),
  RESTARTED_SNAPSHOT(
      "its first snapshot seems to have been started again, and the second attempt lacks rows that the first one read",
      "if the second was not filtered, run `pawl reconcile`; otherwise run `pawl accept --table`"),
  AMBIGUOUS_REPEAT(
      "equal rows came from one place in the source's log, and the records do not show whether one is a repeat",
      "set provide.transaction.metadata=true at the source; then " + Stop.REPAIR_OR_SNAPSHOT),
  UNPLACED_SNAPSHOT(
      "an incremental snapshot was passed over, because without a key its rows cannot be told from those that are stored",
      "run `pawl repair`; or take a blocking snapshot at the source and run `pawl reconcile`"),
  FILTERED_SNAPSHOT(
      "a snapshot has replaced the rows, and it may have been filtered",
      "if it was whole, run `pawl reconcile`; if none is ever filtered, set snapshot.reconcile=true; otherwise run `pawl repair` or take a whole one"),
  OVERLAPPING_SNAPSHOT(
      "the table was written while its snapshot began, and without a key the records do not show whether the snapshot has those changes",
      "run `pawl repair`; or, while the table is not written, " + Stop.SNAPSHOT_AGAIN),
  EDITED_MIRROR(
      "the mirror lacks a row that the source deleted, so something else has changed its rows",
      "run `pawl repair`; or empty the mirror, drop its versions, and reset the connector's offsets. If a trigger did it, set mirror.role=replica");

  /** Those that end once a later snapshot has sent every row again. */
  public static final List<Doubt> ABOUT_EARLIER_ROWS =
      List.of(
          UNKNOWN_KEY,
          REINSERTED_KEY,
          UNFILLED_COLUMN,
          CONVERTED_COLUMN,
          REJECTED_RECORD,
          MISSED_CHANGES,
          PRUNED_KEY,
          CHANGED_LOG,
          FAILOVER,
          HIDDEN_VALUE,
          DIFFERS_FROM_SOURCE,
          NEVER_SENT,
          RESTARTED_SNAPSHOT);

  /**
   * A doubt with what showed it. A snapshot is later if it is above the position and was sent from
   * that time on.
   *
   * @param detail names columns or tables, and never a value
   * @param sentAt in milliseconds, or 0 where the position is enough
   */
  public record Evidence(Doubt doubt, String detail, Position position, long sentAt) {
    public String message() {
      return doubt.problem.formatted(detail) + ". Remedy: " + doubt.remedy + ".";
    }

    public Evidence at(Position other) {
      return new Evidence(doubt, detail, other, sentAt);
    }

    public Evidence sentBefore(long millis) {
      return new Evidence(doubt, detail, position, millis);
    }
  }

  private final String problem;
  private final String remedy;

  Doubt(String problem) {
    this(problem, Stop.REPAIR_OR_SNAPSHOT);
  }

  Doubt(String problem, String remedy) {
    this.problem = problem;
    this.remedy = remedy;
  }

  public String problem() {
    return problem;
  }

  public String remedy() {
    return remedy;
  }

  public Evidence seen() {
    return about("");
  }

  public Evidence about(String detail) {
    return new Evidence(this, detail, Position.ZERO, 0);
  }

  @Override
  public String toString() {
    return name().toLowerCase(Locale.ROOT);
  }
}
