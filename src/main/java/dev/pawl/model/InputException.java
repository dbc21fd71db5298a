package dev.pawl.model;

/** Input that a command will not take. Nothing has been written. */
public final class InputException extends RuntimeException {
  private static final long serialVersionUID = 1;

  public InputException(String message) {
    super(message, null, false, false);
  }

  public InputException(long line, String message) {
    this("line " + line + ": " + message);
  }
}
