package dev.pawl.rule;

import dev.pawl.model.Stop;

/** Whether a change has an effect. */
public sealed interface Verdict {
  Verdict APPLIES = new Applies();
  Verdict IGNORED = new Ignored();
  Verdict ERASES = new Erases();
  Verdict TWIN = new Twin();

  /** The change is newer than what the target holds. */
  record Applies() implements Verdict {}

  /** The change is old, or a repeat. */
  record Ignored() implements Verdict {}

  /** The change is newer, but its source table has been truncated since, so the key is deleted. */
  record Erases() implements Verdict {}

  /** The same snapshot has read the row under another table's name. Only that name is noted. */
  record Twin() implements Verdict {}

  /** Pawl cannot be sure. */
  record Refused(Stop stop) implements Verdict {}
}
