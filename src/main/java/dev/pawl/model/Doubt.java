package dev.pawl.model;

import java.util.Locale;

/** Why a table may differ from its source. The runbook has an entry for each. */
public enum Doubt {
  AMBIGUOUS_REPEAT(
      "equal rows came from one place in the source's log, and the records do not show whether one is a repeat",
      "set provide.transaction.metadata=true at the source; then " + Stop.SNAPSHOT_AGAIN),
  UNPLACED_SNAPSHOT(
      "an incremental snapshot was passed over, because without a key its rows cannot be told from those that are stored",
      "take a blocking snapshot at the source and run `pawl reconcile`"),
  FILTERED_SNAPSHOT(
      "a snapshot has replaced the rows, and it may have been filtered",
      "if it was whole, run `pawl reconcile`; if none is ever filtered, set snapshot.reconcile=true; otherwise take a whole one"),
  OVERLAPPING_SNAPSHOT(
      "the table was written while its snapshot began, and without a key the records do not show whether the snapshot has those changes",
      "while the table is not written, " + Stop.SNAPSHOT_AGAIN),
  EDITED_MIRROR(
      "the mirror lacks a row that the source deleted, so something else has changed its rows",
      "empty the mirror, drop its versions, and reset the connector's offsets; or set mirror.role=replica if a trigger did it");

  private final String problem;
  private final String remedy;

  Doubt(String problem, String remedy) {
    this.problem = problem;
    this.remedy = remedy;
  }

  public String message() {
    return problem + ". Remedy: " + remedy + ".";
  }

  @Override
  public String toString() {
    return name().toLowerCase(Locale.ROOT);
  }
}
