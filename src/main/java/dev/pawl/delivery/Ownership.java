package dev.pawl.delivery;

import static java.util.Objects.requireNonNull;

import dev.pawl.core.Checkpoint;
import dev.pawl.core.Code;
import dev.pawl.core.Extent;
import dev.pawl.core.Partition;
import dev.pawl.core.Stop;
import dev.pawl.postgres.Checkpoints;
import dev.pawl.postgres.Claims;
import dev.pawl.postgres.Db;
import dev.pawl.postgres.TransactionCursor;
import java.util.Collection;
import java.util.List;
import java.util.Map;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Wins the checkpoints of assigned partitions, and notices when one is no longer as it was left.
 */
final class Ownership {
  private static final Logger LOG = LoggerFactory.getLogger(Ownership.class);

  /** A fenced task is normally told soon that its partition has moved. */
  private static final long FENCED_PATIENCE_NANOS = 30_000_000_000L;

  private static final long SLOW_CLOCK_READ_NANOS = 1_000_000_000L;

  private final Db db;
  private final Log log;
  private final Settings settings;
  private final Lanes lanes;

  Ownership(Db db, Log log, Settings settings, Lanes lanes) {
    this.db = db;
    this.log = log;
    this.settings = settings;
    this.lanes = lanes;
  }

  /**
   * Claims lanes within the open transaction. What it returns hands them over, after the commit.
   */
  Runnable claim(List<Lane> started) {
    Map<Partition, Extent> extents = log.extents(Lane.partitions(started));

    giveTokens(started);
    Map<Partition, Claims.Won> won =
        Claims.take(
            db,
            settings.connector(),
            started.stream()
                .map(
                    lane ->
                        new Claims.Claim(
                            lane.partition,
                            requireNonNull(extents.get(lane.partition)),
                            lane.done,
                            lane.token))
                .toList(),
            log);
    if (settings.transactionTopic() == null) {
      TransactionCursor.forget(db, settings.connector());
    }
    return () -> {
      synchronized (lanes) {
        for (Lane lane : started) {
          Claims.Won checkpoint = won.get(lane.partition);
          if (checkpoint == null) {
            fence(lane);
          } else {
            lane.own(checkpoint, requireNonNull(extents.get(lane.partition)));
          }
        }
      }
    };
  }

  /** A token is the moment of the assignment on the database's clock, which all workers share. */
  private void giveTokens(List<Lane> started) {
    long asked = System.nanoTime();
    long now = db.clock();
    if (System.nanoTime() - asked > SLOW_CLOCK_READ_NANOS) {
      // A pause here must not make an old assignment look new.
      asked = System.nanoTime();
    }
    for (Lane lane : started) {
      lane.token = lane.token != 0 ? lane.token : now - (asked - lane.openedAt) / 1000;
    }
  }

  /** Whether every lane may go on. One that may not is fenced, or sent to claim again. */
  boolean verify(Collection<Lane> owned, Map<Partition, Checkpoint> stored) {
    boolean sound = true;
    synchronized (lanes) {
      for (Lane lane : owned) {
        Checkpoint checkpoint = stored.get(lane.partition);
        if (checkpoint != null && checkpoint.owner() > lane.token) {
          fence(lane);
        } else if (checkpoint == null
            || checkpoint.owner() < lane.token
            || checkpoint.resume() < lane.checkpoint().resume()
            || checkpoint.accepted()) {
          LOG.warn(
              "The checkpoint of {} was restored or changed; going on from it", lane.partition);
          lane.disown(Lane.State.STARTED);
        } else {
          lane.checkpoint = checkpoint;
        }
        sound &= lane.state == Lane.State.OWNED;
      }
    }
    return sound;
  }

  private static void fence(Lane lane) {
    LOG.warn(
        "Another task owns the checkpoint of {} now; this one writes no more of it",
        lane.partition);
    lane.disown(Lane.State.FENCED);
  }

  void failIfFencedForLong() {
    for (Lane lane : lanes.in(Lane.State.FENCED)) {
      if (System.nanoTime() - lane.fencedAt > FENCED_PATIENCE_NANOS) {
        throw new Stop(
                Code.FENCED,
                "another writer took the checkpoint, and Kafka still assigns the partition to this task",
                "make sure that no other Connect cluster runs a connector of this name against this database, then restart the task")
            .at(lane.partition, lane.done);
      }
    }
  }

  void evictLockHolders() {
    db.beginBatch();
    List<Lane> started = lanes.in(Lane.State.STARTED);
    giveTokens(started);
    Checkpoints.evict(
        db,
        settings.connector(),
        Stream.concat(started.stream(), lanes.in(Lane.State.OWNED).stream())
            .collect(Collectors.toMap(lane -> lane.partition, lane -> lane.token, Math::max)));
    db.commit();
  }
}
