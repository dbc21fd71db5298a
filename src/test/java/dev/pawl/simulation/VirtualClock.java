package dev.pawl.simulation;

import dev.pawl.model.Clock;

/** Time that passes only when the test says so. */
final class VirtualClock implements Clock {
  private long millis;

  VirtualClock(long startMillis) {
    millis = startMillis;
  }

  void advance(long byMillis) {
    millis += byMillis;
  }

  @Override
  public long millis() {
    return millis;
  }

  @Override
  public long nanos() {
    return millis * 1_000_000;
  }
}
