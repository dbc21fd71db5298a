package dev.pawl.rule;

import dev.pawl.model.Stop;

/** Whether a change has an effect. */
public sealed interface Verdict {
  Verdict APPLIES = new Applies();
  Verdict IGNORED = new Ignored();

  /** The change is newer than what the target holds. */
  record Applies() implements Verdict {}

  /** The change is old, or a repeat. */
  record Ignored() implements Verdict {}

  /** Pawl cannot be sure. */
  record Refused(Stop stop) implements Verdict {}
}
