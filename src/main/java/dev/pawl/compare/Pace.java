package dev.pawl.compare;

import dev.pawl.model.Clock;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.CancellationException;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionException;
import java.util.function.BooleanSupplier;
import java.util.function.Consumer;
import java.util.function.Supplier;

/**
 * How a comparison spends time.
 *
 * @param patience how long a difference may be lag
 * @param inBackground whether it must leave the databases to others, and so uses one process at a
 *     time
 * @param pause waits for a moment
 * @param progress is told what is being done, in words that hold no value of a row
 */
public record Pace(
    Duration patience,
    boolean inBackground,
    Clock clock,
    Runnable pause,
    Consumer<String> progress) {
  private static final long PAUSE_MILLIS = 250;

  /** The usual pause. An interrupt ends the work that makes it. */
  public static void sleep() {
    try {
      Thread.sleep(PAUSE_MILLIS);
    } catch (InterruptedException e) {
      throw new CancellationException("interrupted");
    }
  }

  /** Pauses and takes a step for as long as a condition holds and patience lasts. */
  public void repeatWhile(BooleanSupplier condition, Runnable step) {
    long deadline = clock.elapsedMillis() + patience.toMillis();
    while (condition.getAsBoolean() && clock.elapsedMillis() < deadline) {
      pause.run();
      step.run();
    }
  }

  /** Does one piece of work in each database. */
  <T> List<T> onBothSides(Supplier<T> atSource, Supplier<T> inTarget) {
    if (inBackground) {
      return List.of(atSource.get(), inTarget.get());
    }
    CompletableFuture<T> ofSource =
        CompletableFuture.supplyAsync(atSource, work -> new Thread(work, "pawl-source").start());
    try {
      T ofTarget = inTarget.get();
      return List.of(ofSource.join(), ofTarget);
    } catch (CompletionException e) {
      throw e.getCause() instanceof RuntimeException failure ? failure : e;
    } finally {
      // The source's connection must be free before anything else uses it.
      ofSource.handle((result, failure) -> true).join();
    }
  }
}
