package dev.pawl.stack;

import java.time.Duration;
import java.util.concurrent.Callable;

/** Polling, and checked exceptions that a test has no use for. */
public final class Wait {
  private Wait() {}

  public static void until(String what, Callable<Boolean> condition) {
    until(what, Duration.ofSeconds(90), condition);
  }

  public static void until(String what, Duration limit, Callable<Boolean> condition) {
    long deadline = System.nanoTime() + limit.toNanos();
    while (!unchecked(condition)) {
      if (System.nanoTime() > deadline) {
        throw new AssertionError("Gave up after " + limit.toSeconds() + " s waiting until " + what);
      }
      millis(100);
    }
  }

  public static void millis(long millis) {
    unchecked(
        () -> {
          Thread.sleep(millis);
          return true;
        });
  }

  public static <T> T unchecked(Callable<T> work) {
    try {
      return work.call();
    } catch (RuntimeException e) {
      throw e;
    } catch (Exception e) {
      throw new IllegalStateException(e);
    }
  }
}
