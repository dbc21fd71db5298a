package dev.pawl.model;

/** The time as a task sees it. The simulation has a clock of its own. */
public interface Clock {
  Clock SYSTEM =
      new Clock() {
        @Override
        public long millis() {
          return System.currentTimeMillis();
        }

        @Override
        public long nanos() {
          return System.nanoTime();
        }
      };

  /** Milliseconds since 1970, which compare with the timestamps of records. */
  long millis();

  /** Nanoseconds since some moment. Unlike {@link #millis}, they never jump. */
  long nanos();

  /** As {@link #nanos}, in milliseconds, for timers. */
  default long elapsedMillis() {
    return Math.floorDiv(nanos(), 1_000_000);
  }
}
