package dev.pawl.model;

import static java.util.Objects.requireNonNull;

import org.jspecify.annotations.Nullable;

/** A value, or the reason why there is none. Code that decides returns this and does not throw. */
public final class OrStop<T> {
  private final @Nullable T value;
  private final @Nullable Stop stop;

  private OrStop(@Nullable T value, @Nullable Stop stop) {
    this.value = value;
    this.stop = stop;
  }

  public static <T> OrStop<T> of(T value) {
    return new OrStop<>(value, null);
  }

  public static <T> OrStop<T> stopped(Stop stop) {
    return new OrStop<>(null, stop);
  }

  public boolean isStopped() {
    return stop != null;
  }

  public T value() {
    return requireNonNull(value);
  }

  public Stop stop() {
    return requireNonNull(stop);
  }

  /** For a caller that has nothing else to do about a stop. */
  public T orThrow() {
    if (stop != null) {
      throw new StopException(stop);
    }
    return value();
  }
}
