package dev.pawl.delivery;

import dev.pawl.core.Position;
import dev.pawl.core.TableName;
import dev.pawl.postgres.Checkpoints;
import dev.pawl.postgres.Db;
import dev.pawl.postgres.Snapshot;
import dev.pawl.postgres.Sweeps;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.function.BooleanSupplier;
import org.jspecify.annotations.Nullable;

/** Runs each sweep once every partition has reached the end that it had after the snapshot. */
final class Sweeper {
  /** The end marker can overtake the reads on other partitions by the time of one send. */
  private static final long GRACE_MILLIS = 1_000;

  private record Id(TableName table, Position position) {
    static Id of(Snapshot snapshot) {
      return new Id(snapshot.table(), snapshot.position());
    }
  }

  private final Db db;
  private final Log log;
  private final Settings settings;
  private final Lanes lanes;
  private final Set<Id> awaited = new HashSet<>();
  private long awaitedSince;
  private @Nullable Horizon horizon;

  Sweeper(Db db, Log log, Settings settings, Lanes lanes) {
    this.db = db;
    this.log = log;
    this.settings = settings;
    this.lanes = lanes;
  }

  boolean isWaiting() {
    return !awaited.isEmpty();
  }

  /**
   * Looks for sweeps, and runs those that can run, within the open transaction.
   *
   * @param stillOwner locks this task's checkpoints, so that a fenced task sweeps nothing
   */
  void review(BooleanSupplier stillOwner) {
    Sweeps sweeps = new Sweeps(db, settings.connector(), settings.reconcile());
    List<Snapshot> waiting = sweeps.waiting();
    boolean due = waiting.stream().anyMatch(sweeps::isDue);
    synchronized (lanes) {
      lanes.sweepDue = due;
    }
    List<Id> ids = waiting.stream().map(Id::of).toList();
    awaited.retainAll(ids);
    if (awaited.addAll(ids)) {
      awaitedSince = System.currentTimeMillis();
      horizon = null;
    }
    long earliest = awaitedSince + (due ? GRACE_MILLIS : 0);
    if (waiting.isEmpty() || System.currentTimeMillis() < earliest) {
      return;
    }
    if (horizon == null || horizon.readAt() < earliest) {
      horizon = Horizon.read(log, settings);
    }
    if (horizon.behind(Checkpoints.read(db, settings.connector())).isEmpty()
        && stillOwner.getAsBoolean()) {
      // The records that arrived meanwhile may have shown another attempt.
      Sweeps current = new Sweeps(db, settings.connector(), settings.reconcile());
      current.waiting().stream()
          .filter(snapshot -> awaited.contains(Id.of(snapshot)))
          .forEach(current::sweep);
    }
  }
}
