package dev.pawl.cli;

import java.util.Locale;
import java.util.Timer;
import java.util.TimerTask;

/** A line on the terminal, once a run has lasted a second. A log or a pipe gets nothing. */
final class Progress implements AutoCloseable {
  private final Timer timer = new Timer(true);
  private final long began = System.nanoTime();
  private volatile long rows;
  private boolean shown;
  private boolean over;

  @SuppressWarnings("SystemConsoleNull") // Java 17 has no other test for a terminal.
  Progress() {
    if (System.console() != null) {
      timer.schedule(
          new TimerTask() {
            @Override
            public void run() {
              show();
            }
          },
          1000,
          250);
    }
  }

  void rows(long read) {
    rows = read;
  }

  private synchronized void show() {
    if (!over) {
      shown = true;
      System.err.printf(
          Locale.ROOT, "\r%,d rows read, %d s", rows, (System.nanoTime() - began) / 1_000_000_000);
    }
  }

  synchronized void clear() {
    System.err.print(shown ? "\r\u001b[K" : "");
    shown = false;
    over = true;
  }

  @Override
  public void close() {
    timer.cancel();
    clear();
  }
}
