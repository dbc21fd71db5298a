package dev.pawl.delivery;

import static java.util.Objects.requireNonNull;

import dev.pawl.core.Checkpoint;
import dev.pawl.core.Partition;
import dev.pawl.core.Position;
import dev.pawl.core.TableName;
import dev.pawl.postgres.Checkpoints;
import dev.pawl.postgres.Db;
import dev.pawl.postgres.Snapshot;
import dev.pawl.postgres.Sweeps;
import java.time.Duration;
import java.util.Collections;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeSet;
import java.util.function.BooleanSupplier;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;

/**
 * Runs each sweep once no read of its snapshot can still be on its way.
 *
 * <p>The end marker comes on one partition, and can overtake the reads of the others by as long as
 * they refuse writes. A partition that has brought a later change has had all its reads. One that
 * has brought none must have been able to take writes, and have had time to.
 */
final class Sweeper {
  private static final Duration QUIET = Duration.ofSeconds(20);

  /**
   * For a partition that has keys to lose and has had no read, which is how a stalled one looks.
   */
  private static final Duration QUIET_WITHOUT_READS = Duration.ofMinutes(10);

  private static final long LOOK_EVERY_MILLIS = 1_000;
  private static final long BLOCKED_RETRY_MILLIS = 5_000;

  private record Id(TableName table, Position position) {
    static Id of(Snapshot snapshot) {
      return new Id(snapshot.table(), snapshot.position());
    }
  }

  /** One snapshot's wait. It needs a horizon that was read at {@code notBefore} or later. */
  private static final class Pending {
    long notBefore = System.currentTimeMillis();
    long quietSince = notBefore;
    long lookedAt;
    long assessedAt;
    Set<Partition> unproven = Set.of();
    Duration quiet = Duration.ZERO;
    boolean blocked;
    String cause = "every partition to reach its end";
  }

  private final Db db;
  private final Log log;
  private final Settings settings;
  private final Lanes lanes;
  private final Waits waits;
  private final Map<Id, Pending> pending = new HashMap<>();
  private @Nullable Horizon horizon;

  Sweeper(Db db, Log log, Settings settings, Lanes lanes, Waits waits) {
    this.db = db;
    this.log = log;
    this.settings = settings;
    this.lanes = lanes;
    this.waits = waits;
  }

  boolean isWaiting() {
    return !pending.isEmpty();
  }

  /**
   * Looks for sweeps, and runs those that can run, within the open transaction.
   *
   * @param stillOwner locks this task's checkpoints, so that a fenced task sweeps nothing
   */
  void review(BooleanSupplier stillOwner) {
    Sweeps sweeps = new Sweeps(db, settings.connector(), settings.reconcile());
    List<Snapshot> waiting = sweeps.waiting();
    pending.keySet().retainAll(waiting.stream().map(Id::of).collect(Collectors.toSet()));
    waiting.forEach(snapshot -> pending.computeIfAbsent(Id.of(snapshot), absent -> new Pending()));
    Set<Id> ready = waiting.isEmpty() ? Set.of() : ready(sweeps, waiting);
    if (!ready.isEmpty() && stillOwner.getAsBoolean()) {
      sweep(ready);
    }
    Map<Id, String> causes = new HashMap<>();
    boolean due = false;
    for (Snapshot snapshot : waiting) {
      Pending state = pendingOf(snapshot);
      if (sweeps.isDue(snapshot)) {
        causes.put(Id.of(snapshot), state.cause + ", before a sweep of " + snapshot.table());
        due |= !state.blocked && state.quiet.compareTo(QUIET_WITHOUT_READS) < 0;
      }
    }
    waits.replace("sweep", causes);
    synchronized (lanes) {
      lanes.sweepDue = due;
    }
  }

  private Set<Id> ready(Sweeps sweeps, List<Snapshot> waiting) {
    long now = System.currentTimeMillis();
    Horizon last = horizon;
    if (last == null
        || pending.values().stream()
            .anyMatch(state -> last.readAt() < state.notBefore && state.notBefore <= now)) {
      horizon = Horizon.read(log, settings);
    }
    Horizon ends = requireNonNull(horizon);
    Map<Partition, Checkpoint> checkpoints = Checkpoints.read(db, settings.connector());
    if (!ends.behind(checkpoints).isEmpty()) {
      return Set.of();
    }
    Set<Id> ready = new HashSet<>();
    for (Snapshot snapshot : waiting) {
      Pending state = pendingOf(snapshot);
      if (!state.blocked) {
        awaitUnproven(sweeps, snapshot, ends, checkpoints);
      }
      if (ends.readAt() >= state.notBefore) {
        ready.add(Id.of(snapshot));
      }
    }
    return ready;
  }

  /** Moves a snapshot's wait to when the partitions that have shown nothing have had their time. */
  private void awaitUnproven(
      Sweeps sweeps, Snapshot snapshot, Horizon ends, Map<Partition, Checkpoint> checkpoints) {
    Pending state = pendingOf(snapshot);
    Set<Partition> unproven = new TreeSet<>();
    Set<Long> origins = new HashSet<>();
    for (Partition partition : ends.extents().keySet()) {
      Checkpoint checkpoint = checkpoints.get(partition);
      if (snapshot.topics().contains(partition.topic())
          && (checkpoint == null || !snapshot.hasAllReadsOf(checkpoint))) {
        unproven.add(partition);
        origins.add(checkpoint == null ? 0 : checkpoint.origin());
      }
    }
    long now = System.currentTimeMillis();
    boolean longWait = state.quiet.compareTo(QUIET_WITHOUT_READS) >= 0;
    if (!unproven.equals(state.unproven)
        || (longWait && now - state.assessedAt > QUIET.toMillis())) {
      state.unproven = unproven;
      state.assessedAt = now;
      state.quiet =
          unproven.isEmpty()
              ? Duration.ZERO
              : quietFor(sweeps.risk(snapshot, origins), sweeps.isDue(snapshot));
    }
    if (!state.quiet.isZero() && now - state.lookedAt > LOOK_EVERY_MILLIS) {
      state.lookedAt = now;
      Set<Partition> unwritable = log.unwritable(unproven);
      state.quietSince = unwritable.isEmpty() ? state.quietSince : now;
      state.cause =
          unwritable.isEmpty()
              ? "any late reads on " + unproven.iterator().next()
              : unwritable.iterator().next() + " to take writes again";
    }
    state.notBefore = state.quietSince + state.quiet.toMillis();
  }

  private Duration quietFor(Sweeps.Risk risk, boolean due) {
    if (risk == Sweeps.Risk.NONE) {
      return Duration.ZERO;
    }
    Duration quiet = risk == Sweeps.Risk.ALL_READS_LATE && due ? QUIET_WITHOUT_READS : QUIET;
    return Collections.max(List.of(quiet, settings.holdGrace()));
  }

  private void sweep(Set<Id> ready) {
    // The records that arrived meanwhile may have shown another attempt.
    Sweeps current = new Sweeps(db, settings.connector(), settings.reconcile());
    current
        .sweep(
            current.waiting().stream().filter(snapshot -> ready.contains(Id.of(snapshot))).toList())
        .forEach(
            (snapshot, why) -> {
              Pending state = pendingOf(snapshot);
              state.blocked = true;
              state.cause = "a foreign key, since " + why;
              state.notBefore = System.currentTimeMillis() + BLOCKED_RETRY_MILLIS;
            });
  }

  private Pending pendingOf(Snapshot snapshot) {
    return requireNonNull(pending.get(Id.of(snapshot)));
  }
}
