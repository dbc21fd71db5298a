package dev.pawl.delivery;

import static java.util.Objects.requireNonNull;

import dev.pawl.core.Extent;
import dev.pawl.core.Partition;
import dev.pawl.postgres.Checkpoints;
import dev.pawl.postgres.Db;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;

/** Notices, about once a second, what no record would bring to light. */
final class Upkeep {
  private static final long EVERY_NANOS = 1_000_000_000L;
  private static final long WHILE_A_SWEEP_WAITS_NANOS = 200_000_000L;
  private static final int RUNS_PER_LOG_CHECK = 2;

  private final Db db;
  private final Log log;
  private final Settings settings;
  private final Lanes lanes;
  private final Ownership ownership;
  private final Sweeper sweeper;
  private long ranAt = System.nanoTime();
  private int runs;

  Upkeep(Db db, Log log, Settings settings, Lanes lanes, Ownership ownership) {
    this.db = db;
    this.log = log;
    this.settings = settings;
    this.lanes = lanes;
    this.ownership = ownership;
    sweeper = new Sweeper(db, log, settings, lanes);
  }

  /** With a transaction open, it leaves the database alone. */
  void runIfDue(boolean inTransaction) {
    if (System.nanoTime() - ranAt < (isSweepWaiting() ? WHILE_A_SWEEP_WAITS_NANOS : EVERY_NANOS)) {
      return;
    }
    ranAt = System.nanoTime();
    ownership.failIfFencedForLong();
    List<Lane> owned = lanes.in(Lane.State.OWNED);
    if (owned.isEmpty()) {
      return;
    }
    if (!inTransaction) {
      db.beginBatch();
      boolean sound = ownership.verify(owned, Checkpoints.read(db, settings.connector()));
      db.commit();
      if (!sound) {
        return;
      }
      reviewSweeps();
    }
    if (++runs % RUNS_PER_LOG_CHECK == 0) {
      checkLogs(owned);
    }
  }

  boolean isSweepWaiting() {
    return sweeper.isWaiting();
  }

  void reviewSweeps() {
    List<Lane> owned = lanes.in(Lane.State.OWNED);
    db.beginBatch();
    sweeper.review(
        () ->
            !owned.isEmpty()
                && ownership.verify(
                    owned, Checkpoints.lock(db, settings.connector(), Lane.partitions(owned))));
    db.commit();
  }

  /**
   * A lane that stands still may have been overtaken by retention, or stand before markers only.
   */
  private void checkLogs(List<Lane> owned) {
    Map<Lane, Long> still = new LinkedHashMap<>();
    synchronized (lanes) {
      for (Lane lane : owned) {
        if (lane.accepts() && lane.received == lane.receivedAtLastCheck && !lane.paused) {
          still.put(lane, lane.received);
        }
        lane.receivedAtLastCheck = lane.received;
      }
    }
    Map<Partition, Extent> extents =
        still.isEmpty() ? Map.of() : log.extents(Lane.partitions(still.keySet()));
    still.forEach(
        (lane, received) -> {
          Extent extent = requireNonNull(extents.get(lane.partition));
          synchronized (lanes) {
            extent.requireSupplies(
                lane.partition,
                lane.checkpoint(),
                Math.max(lane.received, lane.checkpoint().resume()));
          }
          if (received < extent.end() && log.isEmpty(lane.partition, received, extent.end())) {
            synchronized (lanes) {
              lane.received = Math.max(lane.received, extent.end());
            }
          }
        });
  }
}
