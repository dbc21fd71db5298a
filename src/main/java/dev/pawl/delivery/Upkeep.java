package dev.pawl.delivery;

import static java.util.Objects.requireNonNull;

import dev.pawl.core.Extent;
import dev.pawl.core.Partition;
import dev.pawl.postgres.Checkpoints;
import dev.pawl.postgres.Db;
import dev.pawl.postgres.Tables;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;

/** Notices, about once a second, what no record would bring to light. */
final class Upkeep {
  private static final long EVERY_NANOS = 1_000_000_000L;
  private static final long WHILE_A_SWEEP_WAITS_NANOS = 200_000_000L;
  private static final int RUNS_PER_LOG_CHECK = 2;
  private static final long NOTE_COMPLETE_MILLIS = 60_000;

  private final Db db;
  private final Log log;
  private final Settings settings;
  private final Lanes lanes;
  private final Ownership ownership;
  private final Sweeper sweeper;
  private final Tables tables;
  private boolean viewsProtected;
  private long notedCompleteAt;
  private long ranAt = System.nanoTime();
  private int runs;

  Upkeep(
      Db db,
      Log log,
      Settings settings,
      Lanes lanes,
      Ownership ownership,
      Tables tables,
      Waits waits) {
    this.tables = tables;
    this.db = db;
    this.log = log;
    this.settings = settings;
    this.lanes = lanes;
    this.ownership = ownership;
    sweeper = new Sweeper(db, log, settings, lanes, waits);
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
      protectViews();
    }
    if (++runs % RUNS_PER_LOG_CHECK == 0) {
      checkLogs(owned, inTransaction);
    }
  }

  /** A table that gets no record has its view made read-only all the same. */
  private void protectViews() {
    if (!viewsProtected) {
      db.beginBatch();
      viewsProtected = tables.protectViews(db);
      db.commit();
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
   * A lane that stands still may have been overtaken by retention, or stand before markers and
   * aborted records only.
   */
  private void checkLogs(List<Lane> owned, boolean inTransaction) {
    long now = System.currentTimeMillis();
    Map<Partition, Long> complete = new HashMap<>();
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
          if (received < extent.end()) {
            long next = log.nextCommitted(lane.partition, received, extent.end());
            synchronized (lanes) {
              lane.passAborted(received, next);
            }
          } else {
            complete.put(lane.partition, received);
          }
        });
    // A compacted topic loses no delete while it is being read, however quiet it is.
    if (!inTransaction && !complete.isEmpty() && now - notedCompleteAt > NOTE_COMPLETE_MILLIS) {
      notedCompleteAt = now;
      db.beginBatch();
      Checkpoints.noteComplete(db, settings.connector(), complete, now);
      db.commit();
    }
  }
}
