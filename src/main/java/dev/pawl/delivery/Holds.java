package dev.pawl.delivery;

import static java.util.Objects.requireNonNull;

import dev.pawl.core.Checkpoint;
import dev.pawl.core.Entry;
import dev.pawl.core.Partition;
import dev.pawl.core.Position;
import dev.pawl.postgres.Checkpoints;
import dev.pawl.postgres.Commit;
import dev.pawl.postgres.Db;
import java.util.Collections;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;

/**
 * Decides when a held record has waited in vain: when each other partition has reached the end that
 * it had a while after the record was sent, or is itself held at a later position.
 */
final class Holds {

  private static final long RETRY_MILLIS = 100;
  private static final long LOCK_RETRY_MILLIS = 500;

  private final Db db;
  private final Log log;
  private final Settings settings;
  private final Lanes lanes;
  private @Nullable Horizon horizon;
  private long retryAt;
  private final Waits waits;

  /**
   * For each partition, the offset of a record that is settled, and a time before which all are.
   */
  private final Map<Partition, Long> settledOffset = new HashMap<>();

  private final Map<Partition, Long> settledTime = new HashMap<>();

  Holds(Db db, Log log, Settings settings, Lanes lanes, Waits waits) {
    this.waits = waits;
    this.db = db;
    this.log = log;
    this.settings = settings;
    this.lanes = lanes;
  }

  boolean isSettled(Entry entry) {
    return !settledOffset.isEmpty()
        && (entry.offset() == settledOffset.getOrDefault(entry.partition(), Lane.NONE)
            || entry.sentAt() <= settledTime.getOrDefault(entry.partition(), Long.MIN_VALUE));
  }

  /** Returns the held lanes if it is time to try them again. */
  List<Lane> review(List<Lane> owned) {
    List<Lane> held = owned.stream().filter(lane -> lane.hold != null).toList();
    long now = System.currentTimeMillis();
    if (now < retryAt && !held.isEmpty()) {
      return List.of();
    }
    waits.replace(
        "hold",
        held.stream()
            .map(lane -> requireNonNull(lane.hold))
            .collect(Collectors.toMap(hold -> hold.entry().site(), Holds::cause)));
    if (held.isEmpty()) {
      return List.of();
    }
    // Long buffers are slow to try, and no reason to keep the other lanes waiting.
    retryAt = now + RETRY_MILLIS + held.stream().mapToLong(lane -> lane.entries.size()).sum() / 10;
    bound(held);
    // A lock is waited for without end, and whatever needs the records behind it waits too.
    List<Lane> forRecords =
        held.stream().filter(lane -> !requireNonNull(lane.hold).isForLock()).toList();
    if (forRecords.isEmpty()) {
      retryAt += LOCK_RETRY_MILLIS;
      return held;
    }
    Map<Partition, Position> waiting =
        forRecords.stream()
            .collect(
                Collectors.toMap(
                    lane -> lane.partition, lane -> requireNonNull(lane.hold).position()));
    db.beginBatch();
    Map<Partition, Position> all = Checkpoints.announceHolds(db, settings.connector(), waiting);
    Map<Partition, Checkpoint> checkpoints = Checkpoints.read(db, settings.connector());
    db.commit();
    Lane first =
        Collections.min(
            forRecords,
            Comparator.<Lane, Position>comparing(lane -> requireNonNull(lane.hold).position())
                .thenComparing(lane -> lane.partition));
    settle(requireNonNull(first.hold), checkpoints, all);
    return held;
  }

  private static String cause(Commit.Hold hold) {
    return "%s at %s offset %s: %s"
        .formatted(
            hold.isForLock() ? "a lock" : "the other partitions",
            hold.entry().partition(),
            hold.entry().offset(),
            hold.reason().problem());
  }

  private void settle(
      Commit.Hold hold, Map<Partition, Checkpoint> checkpoints, Map<Partition, Position> held) {
    Partition own = hold.entry().partition();
    long grace = settings.holdGrace().toMillis();
    if (horizon == null || horizon.readAt() < hold.entry().sentAt() + grace) {
      horizon = Horizon.read(log, settings);
    }
    boolean alone = horizon.extents().size() == 1;
    if (!alone && horizon.readAt() < hold.entry().sentAt() + grace) {
      return;
    }
    Set<Partition> behind = horizon.behind(checkpoints);
    behind.remove(own);
    for (Partition other : behind) {
      Position position = held.get(other);
      if (position == null
          || position.isBelow(hold.position())
          || (position.equals(hold.position()) && other.compareTo(own) < 0)) {
        return;
      }
    }
    settledOffset.put(own, hold.entry().offset());
    if (behind.isEmpty()) {
      settledTime.put(own, alone ? horizon.readAt() : horizon.readAt() - grace);
    }
    // The next record in line need not wait for a timer as well.
    retryAt = 0;
  }

  /** Held lanes do not count against the buffer, or they would starve the lanes they wait for. */
  private void bound(List<Lane> held) {
    synchronized (lanes) {
      long share = settings.bufferBytes() / 2 / held.size();
      for (Lane lane : held) {
        if (lane.bytes > share && lane.entries.size() > 1) {
          lane.trim((int) Math.max(1, lane.entries.size() * share / lane.bytes));
        }
      }
    }
  }
}
