package dev.pawl.task;

import java.util.Timer;
import java.util.TimerTask;

/** Runs a {@link Writer} beside Connect's thread, until it fails or is cancelled. */
public final class WriterThread extends Thread {
  private static final long LAG_MILLIS = 2_000;

  private final Writer writer;
  private final Object lock = new Object();
  private boolean closing;

  public WriterThread(Writer writer, String connector) {
    super("pawl-writer-" + connector);
    this.writer = writer;
    setDaemon(true);
  }

  @Override
  public void run() {
    Timer lag = new Timer(getName() + "-lag", true);
    // The writer itself can be stuck in a statement for as long as the stall lasts.
    lag.schedule(
        new TimerTask() {
          @Override
          public void run() {
            writer.lookForLag();
          }
        },
        LAG_MILLIS,
        LAG_MILLIS);
    try (writer) {
      while (writer.isRunning()) {
        stepOrWait();
      }
      synchronized (lock) {
        closing = true;
        // An interrupt would keep the clients from closing.
        boolean unused = Thread.interrupted();
      }
    } finally {
      lag.cancel();
    }
  }

  /** Cancels the writer, and ends whatever it waits for. */
  public void shutDown() {
    writer.cancel();
    synchronized (lock) {
      if (!closing) {
        interrupt();
      }
    }
  }

  private void stepOrWait() {
    long idle = writer.step();
    try {
      if (idle > 0) {
        writer.awaitWork(idle);
      }
    } catch (InterruptedException e) {
      writer.cancel();
    }
  }
}
