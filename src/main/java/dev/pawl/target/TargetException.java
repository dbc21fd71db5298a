package dev.pawl.target;

import dev.pawl.model.Stop;

/** The target failed, or refused a statement. The message never quotes a row. */
public abstract class TargetException extends RuntimeException {
  private static final long serialVersionUID = 1;

  /** What can be done about a failure. */
  public enum Kind {
    /** The same work can succeed later, however long that takes. */
    TRANSIENT,
    /** A smaller batch may succeed. */
    TOO_MUCH_WORK,
    /** It is worth a few more tries before it counts as lasting. */
    RACE,
    LASTING
  }

  protected TargetException(String message) {
    super(message);
  }

  public abstract Kind kind();

  /** Whether it gave up waiting for a lock. */
  public boolean isLockTimeout() {
    return false;
  }

  /** The stop for this failure, once neither waiting nor another record can fix it. */
  public Stop asStop() {
    return Stop.invalidTarget(
        "PostgreSQL refused: " + getMessage(),
        kind() == Kind.TOO_MUCH_WORK
            ? "raise that limit for Pawl's role, or make its triggers quicker, then restart the task"
            : "fix the target, its triggers or the role's rights, then restart the task");
  }
}
