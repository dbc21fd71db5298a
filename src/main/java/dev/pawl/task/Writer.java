package dev.pawl.task;

import static java.util.Objects.requireNonNull;

import dev.pawl.buffer.PartitionBuffer;
import dev.pawl.buffer.TaskBuffer;
import dev.pawl.checkpoint.LogRange;
import dev.pawl.kafka.KafkaMetadata;
import dev.pawl.metrics.TaskMetrics;
import dev.pawl.model.Clock;
import dev.pawl.model.Partition;
import dev.pawl.model.Stop;
import dev.pawl.model.StopException;
import dev.pawl.source.StepBack;
import dev.pawl.target.TargetConnection;
import dev.pawl.target.TargetException;
import dev.pawl.target.WriteConflictException;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Random;
import org.apache.kafka.common.errors.RetriableException;
import org.apache.kafka.connect.errors.ConnectException;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Does a task's I/O, a step at a time. It waits out every outage over a new {@link WriterSession},
 * and reports any other failure. Only {@link #cancel}, {@link #awaitWork} and {@link #lookForLag}
 * are for other threads.
 */
public final class Writer implements AutoCloseable {
  private static final Logger LOG = LoggerFactory.getLogger(Writer.class);
  private static final String WAIT = "outage";

  /** How often an error may come in a row before it counts as lasting, unless it is an outage. */
  private static final int MAX_TRIES = 6;

  /** A session with nothing to write shows that an outage is over by lasting this long. */
  private static final long RECOVERED_MILLIS = 10_000;

  private static final long MAX_BACKOFF_MILLIS = 5_000;

  private final TaskSettings settings;
  private final TaskEnvironment environment;
  private final Clock clock;
  private final TaskBuffer buffer;
  private final TaskMetrics metrics;
  private final WaitReporter waits;
  private final BatchLimit limit;
  private final Random jitter;

  private volatile boolean running = true;
  private volatile @Nullable TargetConnection connection;
  private volatile @Nullable WriterContext context;
  private @Nullable DeadLetterQueue deadLetters;
  private @Nullable WriterSession session;
  private long connectedAt;
  private long retryAt;
  private int failures;
  private int tries;
  private boolean wasLockedOut;

  Writer(
      TaskSettings settings, TaskEnvironment environment, TaskBuffer buffer, TaskMetrics metrics) {
    this.settings = settings;
    this.environment = environment;
    this.buffer = buffer;
    this.metrics = metrics;
    clock = environment.clock();
    waits = new WaitReporter(environment.target(), clock, settings.number());
    limit = new BatchLimit(settings.batchSize(), clock);
    jitter = new Random(clock.nanos());
    retryAt = clock.elapsedMillis();
  }

  /** False once it has failed or been cancelled. */
  public boolean isRunning() {
    return running;
  }

  /**
   * Does the next piece of work. Returns how many milliseconds it has nothing to do, unless records
   * come.
   */
  public long step() {
    long began = clock.elapsedMillis();
    if (began < retryAt) {
      return retryAt - began;
    }
    try {
      try {
        return work();
      } catch (TargetException | StopException | WriteConflictException | RetriableException e) {
        endSession();
        recover(e, began);
      }
    } catch (RuntimeException e) {
      fail(e);
    } catch (Error e) {
      fail(new ConnectException(e));
    }
    return 0;
  }

  void awaitWork(long millis) throws InterruptedException {
    buffer.awaitNews(millis);
  }

  /**
   * Notes the partitions whose records wait in Kafka, where a task that is stalled or paused does
   * not see them.
   */
  public void lookForLag() {
    WriterContext started = context;
    List<PartitionBuffer> idle = buffer.all().stream().filter(PartitionBuffer::seemsIdle).toList();
    if (started == null || idle.isEmpty()) {
      return;
    }
    try {
      Map<Partition, LogRange> ranges = started.kafka().extents(PartitionBuffer.partitionsOf(idle));
      idle.forEach(
          partition -> partition.noteLog(requireNonNull(ranges.get(partition.partition()))));
    } catch (RuntimeException e) {
      // The writer meets the same trouble and reports it. This must only keep its timer alive.
      LOG.debug("Could not look for lag: {}", e.getMessage());
    }
  }

  private long work() {
    WriterSession current = session != null ? session : startSession();
    long idle = current.step();
    if (failures > 0
        && (current.hasCommitted() || clock.elapsedMillis() - connectedAt > RECOVERED_MILLIS)) {
      LOG.info("Writing again after {} failed attempts", failures);
      failures = 0;
      tries = 0;
      waits.end(WAIT);
    }
    return idle;
  }

  private WriterSession startSession() {
    if (context == null) {
      context =
          new WriterContext(
              settings, buffer, environment.kafka().get(), clock, waits, metrics, new HashSet<>());
      deadLetters =
          settings.deadLetters() == null
              ? null
              : new DeadLetterQueue(settings.deadLetters(), context);
    }
    WriterSession started = new WriterSession(connect(), context, limit, deadLetters);
    session = started;
    connectedAt = clock.elapsedMillis();
    if (failures > 0) {
      started.evictLockHolders();
    }
    return started;
  }

  private TargetConnection connect() {
    TargetConnection connected = environment.target().connect();
    connection = connected;
    if (wasLockedOut) {
      connected.endAbandonedTransactions();
      wasLockedOut = false;
    }
    connected.installSchema();
    return connected;
  }

  /** Returns if a failure can pass, and otherwise throws. */
  private void recover(RuntimeException failure, long began) {
    if (failure instanceof TargetException refusal) {
      requireWorthAnotherTry(refusal);
      wasLockedOut |= refusal.isLockTimeout();
      backOff("PostgreSQL: " + failure.getMessage(), began);
    } else if (!(failure instanceof StopException stopped)) {
      backOff("another try: " + failure.getMessage(), began);
    } else if (stopped.stop().awaits() == Stop.Awaits.A_LOCK) {
      backOff("a lock: " + stopped.stop().problem(), began);
    } else if (stopped.stop().awaits() == Stop.Awaits.A_REMEDY) {
      pauseAll(stopped.stop(), began);
    } else {
      goOnIfTrusted(stopped, began);
    }
  }

  /** Whole transactions bind every table to the one that is paused. */
  private void pauseAll(Stop stop, long began) {
    LOG.warn("Paused: {}", stop.message());
    try (TargetConnection notices = environment.target().connectForNotices()) {
      notices.begin();
      notices.notices().replacePauses(List.of(), List.of(stop));
      notices.commit();
      retryAt = clock.elapsedMillis() + HoldTimeouts.PAUSE_RETRY_MILLIS;
    } catch (TargetException e) {
      recover(e, began);
    }
  }

  private void requireWorthAnotherTry(TargetException refusal) {
    boolean worthIt =
        switch (refusal.kind()) {
          case TRANSIENT -> true;
          case TOO_MUCH_WORK -> limit.shrink() || ++tries < MAX_TRIES;
          case RACE -> ++tries < MAX_TRIES;
          case LASTING -> false;
        };
    if (!worthIt) {
      throw new StopException(refusal.asStop());
    }
  }

  /**
   * A step back of the source may be a failover, or an operator may have accepted it before it
   * showed.
   */
  private void goOnIfTrusted(StopException stopped, long began) {
    StepBack step = stopped.stop().stepBack();
    if (step == null) {
      throw stopped;
    }
    try (TargetConnection fresh = connect()) {
      fresh.begin();
      if (!fresh.checkpoints().startEpochIfTrusted(step)) {
        throw stopped;
      }
      fresh.commit();
    } catch (TargetException e) {
      disconnect();
      recover(e, began);
    }
  }

  /** The jitter keeps tasks that failed together, as in a deadlock, from trying again together. */
  private void backOff(String cause, long began) {
    if (!running) {
      return;
    }
    if (failures == 0) {
      LOG.warn("Cannot write, and will keep trying. Waiting for {}", cause);
    }
    waits.begin(WAIT, cause);
    waits.publish(null);
    long first = settings.backoff().toMillis();
    long longest = Math.min(first << Math.min(failures++, 20), Math.max(first, MAX_BACKOFF_MILLIS));
    retryAt = clock.elapsedMillis() + longest - jitter.nextLong(longest / 5 + 1);
    metrics.waited(1_000_000 * (retryAt - began));
  }

  private void fail(RuntimeException failure) {
    boolean wasRunning = running;
    cancel();
    try {
      if (wasRunning) {
        noteForStatus(failure);
      }
    } finally {
      buffer.fail(failure);
    }
  }

  private void noteForStatus(RuntimeException failure) {
    try (TargetConnection notices = environment.target().connectForNotices()) {
      notices.begin();
      notices.notices().recordFailure(failure);
      notices.commit();
    } catch (TargetException | StopException e) {
      LOG.warn("Could not note the stop for `pawl status`: {}", e.getMessage());
    }
  }

  private void endSession() {
    disconnect();
    if (session != null) {
      session.close();
      session = null;
    }
  }

  private void disconnect() {
    TargetConnection open = connection;
    if (open != null) {
      open.close();
    }
  }

  /** Ends the step that is under way, and so rolls back its transaction. */
  void cancel() {
    running = false;
    disconnect();
  }

  @Override
  public void close() {
    try (KafkaMetadata unusedKafka = context == null ? null : context.kafka();
        DeadLetterQueue unusedQueue = deadLetters) {
      endSession();
    } finally {
      waits.withdraw();
    }
  }
}
