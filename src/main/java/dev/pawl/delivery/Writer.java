package dev.pawl.delivery;

import dev.pawl.core.StepBack;
import dev.pawl.core.Stop;
import dev.pawl.postgres.Conflict;
import dev.pawl.postgres.Db;
import dev.pawl.postgres.Epochs;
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
  private static final String WAIT = "outage";

  /** How often an error may come in a row before it counts as lasting, unless it is an outage. */
  private static final int MAX_TRIES = 6;

  /** A session with nothing to write shows that an outage is over by lasting this long. */
  private static final long RECOVERED_NANOS = 10_000_000_000L;

  private static final long MAX_BACKOFF_MILLIS = 5_000;

  private final Settings settings;
  private final Lanes lanes;
  private final Meters meters;
  private final Thread thread;
  private volatile boolean running = true;
  private volatile @Nullable Db db;

  private final int task;
  private final Waits waits;
  private final BatchLimit limit;
  private int failures;
  private int tries;

  Writer(Settings settings, int task, Lanes lanes, Meters meters) {
    this.task = task;
    waits = new Waits(settings, task);
    limit = new BatchLimit(settings.batchSize());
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
    DeadLetterQueue.Options queue = settings.deadLetters();
    try (Log log = new Log(settings.kafka(), Duration.ofSeconds(15));
        DeadLetterQueue deadLetters =
            queue == null
                ? null
                : new DeadLetterQueue(queue, settings.connector(), task, log, waits)) {
      while (running) {
        runSession(log, deadLetters);
      }
    } catch (RuntimeException e) {
      fail(e);
    } catch (Error e) {
      fail(new ConnectException(e));
    } finally {
      disconnect();
      // The interrupt has done its work, and would keep the driver from connecting.
      boolean unused = Thread.interrupted();
      waits.withdraw();
    }
  }

  /** Works until something fails, and returns if that can pass. */
  private void runSession(Log log, @Nullable DeadLetterQueue deadLetters) {
    long began = System.nanoTime();
    try (Session session =
        new Session(connect(), log, settings, lanes, meters, waits, limit, deadLetters)) {
      long connected = System.nanoTime();
      if (failures > 0) {
        session.evictLockHolders();
      }
      while (running) {
        began = System.nanoTime();
        if ((session.step() || began - connected > RECOVERED_NANOS) && failures > 0) {
          LOG.info("Writing again after {} failed attempts", failures);
          failures = 0;
          tries = 0;
          waits.end(WAIT);
        }
      }
    } catch (SqlFailure e) {
      boolean madeSmaller = e.mayPassWithLessWork() && limit.shrink();
      boolean worthATry = e.mayPassWithLessWork() || e.mayBeARace();
      if (!e.isTransient() && !madeSmaller && (!worthATry || ++tries >= MAX_TRIES)) {
        throw e.asStop();
      }
      backOff("PostgreSQL: " + e.getMessage(), began);
    } catch (Stop e) {
      StepBack step = e.stepBack();
      if (e.awaits() == Stop.Awaits.A_LOCK) {
        backOff("a lock: " + e.problem(), began);
      } else if (step == null || !startEpochIfTrusted(step, began)) {
        throw e;
      }
    } catch (Conflict | RetriableException e) {
      backOff("another try: " + e.getMessage(), began);
    }
  }

  /** Returns false unless the task can go on. */
  private boolean startEpochIfTrusted(StepBack step, long began) {
    disconnect();
    try {
      Db fresh = connect();
      fresh.beginBatch();
      boolean started = Epochs.startIfTrusted(fresh, settings.connector(), step);
      fresh.commit();
      return started;
    } catch (SqlFailure e) {
      if (!e.isTransient()) {
        throw e.asStop();
      }
      backOff("PostgreSQL: " + e.getMessage(), began);
      return true;
    } finally {
      disconnect();
    }
  }

  private Db connect() {
    Db connected = Db.connect(settings.address(), false, Db.SILENCE_SECONDS);
    db = connected;
    connected.beginBatch();
    Format.install(connected);
    connected.commit();
    return connected;
  }

  private void backOff(String cause, long since) {
    disconnect();
    if (!running) {
      return;
    }
    if (failures == 0) {
      LOG.warn("Cannot write, and will keep trying. Waiting for {}", cause);
    }
    waits.begin(WAIT, cause);
    waits.publish(null);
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
    if (running) {
      try (Db notes = Db.connect(settings.address(), false, 5)) {
        notes.beginBatch();
        if (Format.isCurrent(notes)) {
          Stops.record(notes, settings.connector(), failure);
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
