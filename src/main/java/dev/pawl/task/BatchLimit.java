package dev.pawl.task;

import dev.pawl.model.Clock;

/** How many records a batch may have. It shrinks while the target cannot take a full one. */
final class BatchLimit {
  private static final long GROW_AFTER_MILLIS = 60_000;

  private final int configured;
  private int limit;
  private int inFlight;
  private long changedAt;

  private final Clock clock;

  BatchLimit(int configured, Clock clock) {
    this.clock = clock;
    this.configured = configured;
    limit = configured;
  }

  int get() {
    if (limit < configured && clock.millis() - changedAt > GROW_AFTER_MILLIS) {
      set((int) Math.min(configured, 2L * limit));
    }
    return limit;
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
