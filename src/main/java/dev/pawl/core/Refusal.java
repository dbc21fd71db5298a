package dev.pawl.core;

/** Input that a command will not take. Nothing has been written. */
public final class Refusal extends RuntimeException {
  private static final long serialVersionUID = 1;

  public Refusal(String message) {
    super(message, null, false, false);
  }

  public Refusal(long line, String message) {
    this("line " + line + ": " + message);
  }
}
