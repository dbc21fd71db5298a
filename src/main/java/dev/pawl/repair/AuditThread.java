package dev.pawl.repair;

import dev.pawl.compare.Pace;
import dev.pawl.model.Clock;
import dev.pawl.model.StopException;
import dev.pawl.postgres.jdbc.Db;
import dev.pawl.postgres.jdbc.SqlFailure;
import java.io.UncheckedIOException;
import java.time.Duration;
import java.util.Objects;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Runs an {@link Audit} beside a task's writer, over connections of its own. No failure of it
 * reaches the task.
 */
public final class AuditThread extends Thread {
  private static final Logger LOG = LoggerFactory.getLogger(Audit.class);
  private static final long IDLE_MILLIS = 1_000;

  /** Kafka gives no worker up sooner than this. */
  private static final Duration SHORTEST_TAKEOVER = Duration.ofSeconds(5);

  private final Audit.Options options;
  private final Audit audit;
  private volatile boolean running = true;
  private volatile @Nullable Db target;
  private volatile @Nullable Db source;

  public AuditThread(Audit.Options options) {
    super("pawl-audit-" + options.connector());
    this.options = options;
    audit = new Audit(options, Clock.SYSTEM, Pace::sleep);
    setDaemon(true);
  }

  @Override
  public void run() {
    String lastFailure = "";
    boolean isFirst = true;
    while (running) {
      try (Db db = Db.connect(options.target(), false, Db.SILENCE_SECONDS)) {
        target = db.workingFor(options.connector());
        if (isFirst) {
          // The audit waits for locks without limit, and its predecessor may have frozen with one.
          db.endAbandonedTransactions(SHORTEST_TAKEOVER);
          isFirst = false;
        }
        while (running) {
          if (!audit.step(db, this::connectToSource)) {
            rest();
          }
        }
      } catch (RuntimeException e) {
        // Other exceptions' messages are not known to be free of a row's values.
        String failure =
            e instanceof SqlFailure
                    || e instanceof StopException
                    || e instanceof UncheckedIOException
                ? e.toString()
                : e.getClass().getName() + " at " + Stream.of(e.getStackTrace()).limit(3).toList();
        if (running && !failure.equals(lastFailure)) {
          LOG.warn("The audit failed, and will go on: {}", failure);
        }
        lastFailure = failure;
        rest();
      }
    }
  }

  private Db connectToSource() {
    Db db = Db.connect(options.source(), true, Db.SILENCE_SECONDS);
    source = db;
    return db;
  }

  private void rest() {
    try {
      Thread.sleep(running ? IDLE_MILLIS : 0);
    } catch (InterruptedException e) {
      running = false;
    }
  }

  /** Ends whatever it is doing. The target rolls back what was open. */
  public void shutDown() {
    running = false;
    interrupt();
    Stream.of(target, source).filter(Objects::nonNull).forEach(Db::close);
  }
}
