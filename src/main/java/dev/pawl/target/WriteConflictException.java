package dev.pawl.target;

/**
 * The records are sound, but another task wrote their keys meanwhile, or they are too much at once.
 */
public final class WriteConflictException extends RuntimeException {
  private static final long serialVersionUID = 1;

  public WriteConflictException(String why) {
    super(why, null, false, false);
  }
}
