package dev.pawl.cli;

import dev.pawl.compare.Pace;
import dev.pawl.model.Clock;
import java.time.Duration;
import java.util.Locale;
import java.util.Timer;
import java.util.TimerTask;

/** A line on the terminal, once a run has lasted a second. A log or a pipe gets nothing. */
final class ProgressLine implements AutoCloseable {
  private final Timer timer = new Timer(true);
  private final long began = System.nanoTime();
  private volatile String doing = "";
  private volatile String place = "";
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
              draw();
            }
          },
          1000,
          250);
    }
  }

  void lines(long read) {
    lines = read;
  }

  /** Says what is being done, in place of the lines that have been read. */
  void show(String text) {
    doing = text;
  }

  /** The pace of a command that shows its progress here. */
  Pace pace(Duration patience) {
    return new Pace(patience, false, Clock.SYSTEM, Pace::sleep, this::show);
  }

  /** Says how far a run over several tables has come. */
  void at(String text) {
    place = text;
  }

  private synchronized void draw() {
    if (!over) {
      shown = true;
      System.err.printf(
          Locale.ROOT,
          "\r%s%s, %d s\u001b[K",
          place,
          doing.isEmpty() ? String.format(Locale.ROOT, "%,d lines read", lines) : doing,
          (System.nanoTime() - began) / 1_000_000_000);
    }
  }

  /** Prints a line of the output, which the progress then follows. */
  synchronized void println(String line) {
    erase();
    System.out.println(line);
  }

  /** Prints an error that does not end the command. */
  synchronized void complain(String problem) {
    erase();
    System.err.println("pawl: " + problem.replaceFirst("\\.$", "") + ".");
  }

  private void erase() {
    System.err.print(shown ? "\r\u001b[K" : "");
    shown = false;
  }

  synchronized void clear() {
    erase();
    over = true;
  }

  @Override
  public void close() {
    timer.cancel();
    clear();
  }
}
