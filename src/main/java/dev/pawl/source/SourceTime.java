package dev.pawl.source;

/** Source times, which count microseconds since 1970 and which some sources cut to seconds. */
public final class SourceTime {
  public static final long SECOND = 1_000_000;

  private SourceTime() {}

  /** Whether one time is later than another even if the other was cut to its second. */
  public static boolean isClearlyLater(long time, long than) {
    return time > than + SECOND;
  }

  /** The latest moment that a source can have meant by a time. */
  public static long latestMeantBy(long time, SourceTraits source) {
    return source.hasExactTimes() ? time : time + SECOND;
  }
}
