package dev.pawl.core;

/** A table's latest truncate. Whatever is below it is gone, whichever partition brings it. */
public record Floor(Position position, long time) {
  public static final Floor NONE = new Floor(Position.ZERO, 0);

  /** MySQL cuts the time of a statement such as TRUNCATE, to whole seconds at worst. */
  private static final long SLACK_MICROS = 1_000_000;

  /** Whether something that lies below {@code then} in position is still later in time. */
  public static boolean isClearlyLater(long time, long then) {
    return time > then + SLACK_MICROS;
  }
}
