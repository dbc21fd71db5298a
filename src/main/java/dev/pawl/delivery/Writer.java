package dev.pawl.delivery;

import dev.pawl.core.Stop;
import dev.pawl.postgres.Conflict;
import dev.pawl.postgres.Db;
import dev.pawl.postgres.Format;
import dev.pawl.postgres.SqlFailure;
import dev.pawl.postgres.Stops;
import java.time.Duration;
import org.apache.kafka.common.errors.InterruptException;
import org.apache.kafka.common.errors.RetriableException;
import org.apache.kafka.connect.errors.ConnectException;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** The thread that does a task's I/O. It waits out every outage, and reports everything else. */
final class Writer {
  private static final Logger LOG = LoggerFactory.getLogger(Writer.class);
  private static final int PATIENCE_SECONDS = 30;
  private static final int MAX_PATIENCE_SECONDS = 3600;
  private static final long MAX_BACKOFF_MILLIS = 5_000;
  private static final long LOG_EVERY_NANOS = 60_000_000_000L;

  private final Settings settings;
  private final Lanes lanes;
  private final Meters meters;
  private final Thread thread;
  private volatile boolean running = true;
  private volatile @Nullable Db db;

  /** How long the server may be silent. It grows, or a slow target would never finish a batch. */
  private int patience = PATIENCE_SECONDS;

  private int failures;
  private long loggedAt;

  Writer(Settings settings, Lanes lanes, Meters meters) {
    this.settings = settings;
    this.lanes = lanes;
    this.meters = meters;
    thread = new Thread(this::run, "pawl-writer-" + settings.connector());
    thread.setDaemon(true);
  }

  void start() {
    thread.start();
  }

  void stop() {
    running = false;
    thread.interrupt();
    disconnect();
  }

  private void run() {
    try (Log log = new Log(settings.kafka(), Duration.ofSeconds(15))) {
      while (running) {
        runSession(log);
      }
    } catch (RuntimeException e) {
      fail(e);
    } catch (Error e) {
      fail(new ConnectException(e));
    } finally {
      disconnect();
    }
  }

  /** Works until something fails, and returns if that can pass. */
  private void runSession(Log log) {
    long began = System.nanoTime();
    try (Session session = new Session(connect(), log, settings, lanes, meters)) {
      if (failures > 0) {
        session.evictLockHolders();
      }
      while (running) {
        began = System.nanoTime();
        if (session.step() && failures > 0) {
          LOG.info("Writing again after {} failed attempts", failures);
          failures = 0;
        }
      }
    } catch (SqlFailure e) {
      if (!e.isPassing()) {
        throw e.asStop();
      }
      patience = e.timedOut() ? Math.min(2 * patience, MAX_PATIENCE_SECONDS) : patience;
      backOff(e, began);
    } catch (Conflict | RetriableException e) {
      backOff(e, began);
    }
  }

  private Db connect() {
    Db connected = Db.connect(settings.address(), false, patience);
    db = connected;
    connected.beginBatch();
    Format.install(connected);
    connected.commit();
    return connected;
  }

  private void backOff(RuntimeException cause, long since) {
    disconnect();
    if (!running) {
      return;
    }
    long now = System.nanoTime();
    if (failures == 0 || now - loggedAt > LOG_EVERY_NANOS) {
      LOG.warn("Cannot write, and will keep trying: {}", cause.getMessage());
      loggedAt = now;
    }
    long backoff = settings.backoff().toMillis();
    try {
      Thread.sleep(
          Math.min(backoff << Math.min(failures++, 20), Math.max(backoff, MAX_BACKOFF_MILLIS)));
    } catch (InterruptedException e) {
      throw new InterruptException(e);
    }
    meters.waited(System.nanoTime() - since);
  }

  private void fail(RuntimeException failure) {
    disconnect();
    if (running && failure instanceof Stop stop) {
      try (Db notes = Db.connect(settings.address(), false, 5)) {
        notes.beginBatch();
        if (Format.isInstalled(notes)) {
          Stops.record(notes, settings.connector(), stop);
        }
        notes.commit();
      } catch (SqlFailure | Stop e) {
        LOG.warn("Could not note the stop for `pawl status`: {}", e.getMessage());
      }
    }
    synchronized (lanes) {
      lanes.failure = failure;
    }
  }

  private void disconnect() {
    Db open = db;
    if (open != null) {
      open.close();
    }
  }
}
