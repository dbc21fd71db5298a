package dev.pawl.postgres.jdbc;

import java.sql.SQLException;
import java.util.Timer;
import java.util.TimerTask;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.BooleanSupplier;
import org.jspecify.annotations.Nullable;

/**
 * Drops a connection whose link has died. A socket timeout cannot tell that from a long statement,
 * and does not cover writes. So once the server has been silent for a while, this asks it over a
 * second connection whether it is still at work.
 */
final class LinkWatchdog implements AutoCloseable {
  private static final long TICK_MILLIS = 250;

  private final Timer timer = new Timer("pawl-watchdog", true);
  private final long limitMillis;
  private final BooleanSupplier isAtWork;
  private final Runnable drop;

  /** Counts the starts and ends of exchanges, so it is odd while an answer is awaited. */
  private final AtomicLong exchanges = new AtomicLong();

  private volatile boolean dropped;

  /** These belong to the timer's thread. */
  private long watched;

  private long silentSince;
  private long dropAt;

  LinkWatchdog(long limitMillis, BooleanSupplier isAtWork, Runnable drop) {
    this.limitMillis = limitMillis;
    this.isAtWork = isAtWork;
    this.drop = drop;
    timer.schedule(
        new TimerTask() {
          @Override
          public void run() {
            check();
          }
        },
        TICK_MILLIS,
        TICK_MILLIS);
  }

  /** Is called just before an exchange with the server, and just after it. */
  void mark() {
    exchanges.incrementAndGet();
  }

  /** Returns null unless this has dropped the connection. */
  @Nullable SQLException cause() {
    return dropped
        ? new SQLException("the server was silent for " + limitMillis / 1000 + " s", "08006")
        : null;
  }

  private void check() {
    long now = System.nanoTime() / 1_000_000;
    long exchange = exchanges.get();
    if (exchange != watched || exchange % 2 == 0) {
      watched = exchange;
      silentSince = now;
      dropAt = Long.MAX_VALUE;
    } else if (now >= dropAt) {
      dropped = true;
      drop.run();
    } else if (dropAt == Long.MAX_VALUE && now - silentSince > limitMillis * 2 / 3) {
      if (isAtWork.getAsBoolean()) {
        silentSince = now;
      } else {
        // The statement may have just ended, with its answer on the way.
        dropAt = Math.max(silentSince + limitMillis, System.nanoTime() / 1_000_000 + TICK_MILLIS);
      }
    }
  }

  @Override
  public void close() {
    timer.cancel();
  }
}
