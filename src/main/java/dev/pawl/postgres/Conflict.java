package dev.pawl.postgres;

/** The records are sound, but could not be written together, or not at this moment. */
public final class Conflict extends RuntimeException {
  private static final long serialVersionUID = 1;

  Conflict(String why) {
    super(why, null, false, false);
  }
}
