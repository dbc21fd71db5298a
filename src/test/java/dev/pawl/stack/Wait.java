package dev.pawl.stack;

import java.time.Duration;
import java.util.concurrent.Callable;
import org.apache.commons.lang3.ThreadUtils;
import org.awaitility.Awaitility;

/** Awaitility, set up for tests that run side by side. */
public final class Wait {
  private Wait() {}

  public static void until(String what, Callable<Boolean> condition) {
    until(what, Duration.ofSeconds(90), condition);
  }

  public static void until(String what, Duration limit, Callable<Boolean> condition) {
    Awaitility.await(what)
        .atMost(limit)
        .pollDelay(Duration.ZERO)
        .pollInSameThread()
        .dontCatchUncaughtExceptions()
        .until(condition);
  }

  public static void millis(long millis) {
    ThreadUtils.sleepQuietly(Duration.ofMillis(millis));
  }
}
