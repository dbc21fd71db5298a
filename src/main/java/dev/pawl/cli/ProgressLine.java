package dev.pawl.cli;

import java.util.Locale;
import java.util.Timer;
import java.util.TimerTask;

/** A line on the terminal, once a run has lasted a second. A log or a pipe gets nothing. */
final class ProgressLine implements AutoCloseable {
  private final Timer timer = new Timer(true);
  private final long began = System.nanoTime();
  private volatile long lines;
  private boolean shown;
  private boolean over;

  ProgressLine() {
    // bin/pawl sets this, because Java 17 sees no terminal once standard input is a pipe.
    if (Boolean.getBoolean("pawl.terminal")) {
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

  void lines(long read) {
    lines = read;
  }

  private synchronized void show() {
    if (!over) {
      shown = true;
      System.err.printf(
          Locale.ROOT,
          "\r%,d lines read, %d s",
          lines,
          (System.nanoTime() - began) / 1_000_000_000);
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
