package dev.pawl.model;

/** Ends a task's transaction, or a command, for a {@link Stop}. */
public final class StopException extends RuntimeException {
  private static final long serialVersionUID = 1;

  private final transient Stop stop;

  public StopException(Stop stop) {
    super(stop.message());
    this.stop = stop;
  }

  @SuppressWarnings("DoNotCallSuggester") // It is meant for Optional.ifPresent.
  public static void raise(Stop stop) {
    throw new StopException(stop);
  }

  public Stop stop() {
    return stop;
  }

  /** Connect prints this in a task's trace, where the code should come first. */
  @Override
  @SuppressWarnings("OverrideThrowableToString")
  public String toString() {
    return stop.message();
  }
}
