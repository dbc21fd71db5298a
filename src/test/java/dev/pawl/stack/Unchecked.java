package dev.pawl.stack;

import java.util.concurrent.Callable;

/** Runs work whose checked exceptions a test has no use for. */
public final class Unchecked {
  private Unchecked() {}

  public static <T> T get(Callable<T> work) {
    try {
      return work.call();
    } catch (RuntimeException e) {
      throw e;
    } catch (Exception e) {
      throw new IllegalStateException(e);
    }
  }
}
