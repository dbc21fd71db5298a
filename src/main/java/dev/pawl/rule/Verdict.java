package dev.pawl.rule;

import dev.pawl.model.Stop;
import dev.pawl.model.StopCode;

/** Whether a change has an effect. */
public sealed interface Verdict {
  Verdict APPLIES = new Applies();
  Verdict IGNORED = new Ignored();
  Verdict ERASES = new Erases();
  Verdict TWIN = new Twin();
  Verdict UNPLACED = new Unplaced();

  /** Whether the change was taken for one that the table has not had. */
  static boolean findsChangeNew(Verdict verdict) {
    return verdict instanceof Applies || verdict instanceof Erases || isUnseenReplay(verdict);
  }

  static boolean isUnseenReplay(Verdict verdict) {
    return verdict instanceof Refused refused
        && refused.stop().code() == StopCode.UNSEEN_CHANGE_BEHIND_CHECKPOINT;
  }

  /** The change is newer than what the target holds. */
  record Applies() implements Verdict {}

  /** The change is old, or a repeat. */
  record Ignored() implements Verdict {}

  /** The change is newer, but its source table has been truncated since, so the key is deleted. */
  record Erases() implements Verdict {}

  /** The same snapshot has read the row under another table's name. Only that name is noted. */
  record Twin() implements Verdict {}

  /**
   * A dropped tombstone may have outranked the change. It has no effect, and its table is in doubt.
   */
  record Unplaced() implements Verdict {}

  /** Pawl cannot be sure. */
  record Refused(Stop stop) implements Verdict {}
}
