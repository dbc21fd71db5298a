package dev.pawl.core;

/** A table's latest truncate. Whatever is below it is gone, whichever partition brings it. */
public record Floor(Position position, long time) {
  public static final Floor NONE = new Floor(Position.ZERO, 0);

  /** MySQL cuts the time of a statement such as TRUNCATE, to whole seconds at worst. */
  private static final long SLACK_MICROS = 1_000_000;

  /**
   * The source time after which a full snapshot must have read the table as a truncate left it,
   * whatever position it carries.
   */
  public static long settledAt(long truncateTime, boolean exactTimes) {
    return exactTimes ? truncateTime : truncateTime + SLACK_MICROS;
  }

  /** The source time before which a change is clearly earlier than {@code time}. */
  public static long clearlyBefore(long time) {
    return time - SLACK_MICROS;
  }

  /** Whether something that lies below {@code then} in position is still later in time. */
  public static boolean isClearlyLater(long time, long then) {
    return time > then + SLACK_MICROS;
  }
}
