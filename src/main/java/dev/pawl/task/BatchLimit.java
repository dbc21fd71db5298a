package dev.pawl.task;

import dev.pawl.model.Clock;

/** How many records a batch may have. It shrinks while the target cannot take a full one. */
final class BatchLimit {
  private static final long GROW_AFTER_MILLIS = 60_000;
  private static final int MIN_WINDOW = 32;

  /** A large batch lets rows in that a small one cannot, so a single stall must not shrink it. */
  private static final int STALLS_TO_NARROW = 3;

  private final int configured;
  private int limit;
  private int inFlight;
  private long changedAt;

  /** A second bound, for while one bad record after another holds its partition. */
  private int window;

  private int stalls;

  private final Clock clock;

  BatchLimit(int configured, Clock clock) {
    this.clock = clock;
    this.configured = configured;
    limit = configured;
    window = configured;
  }

  int get() {
    if (limit < configured && clock.millis() - changedAt > GROW_AFTER_MILLIS) {
      set((int) Math.min(configured, 2L * limit));
    }
    return Math.min(limit, window);
  }

  /**
   * Notes how far a batch came. One that rejected a record and is held at the next has read and
   * decided the rest in vain, and so would the batch after it.
   */
  void advanced(long records, boolean stalledAgain) {
    stalls = stalledAgain ? stalls + 1 : isNarrowed() ? stalls : 0;
    long wanted =
        stalledAgain && stalls >= STALLS_TO_NARROW
            ? Math.max(MIN_WINDOW, 3 * records)
            : 3L * window;
    window = (int) Math.min(configured, wanted);
  }

  boolean isNarrowed() {
    return window < configured;
  }

  /** Notes how many records are being written, or 0 once they are. */
  void writing(int records) {
    inFlight = Math.min(records, limit);
  }

  /** Returns false if what failed was no batch, or could not be smaller. */
  boolean shrink() {
    int failed = inFlight;
    inFlight = 0;
    if (failed > 1) {
      set(Math.max(1, failed / 4));
    }
    return failed > 1;
  }

  private void set(int records) {
    limit = records;
    changedAt = clock.millis();
  }
}
