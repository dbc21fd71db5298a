package dev.pawl.task;

import static java.util.Objects.requireNonNull;

import dev.pawl.buffer.PartitionBuffer;
import dev.pawl.checkpoint.Checkpoint;
import dev.pawl.kafka.EndOffsets;
import dev.pawl.model.Clock;
import dev.pawl.model.Partition;
import dev.pawl.model.TableName;
import dev.pawl.source.Position;
import dev.pawl.sweep.SweepPolicy;
import dev.pawl.sweep.TableSnapshot;
import dev.pawl.target.TargetConnection;
import java.time.Duration;
import java.util.Collections;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeSet;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;

/**
 * Runs each sweep once no read of its snapshot can still be on its way.
 *
 * <p>The end marker comes on one partition, and can overtake the reads of the others by as long as
 * they refuse writes. A partition that has brought a later change has had all its reads. One that
 * has brought none must have been able to take writes, and have had time to.
 */
final class SweepScheduler {
  private static final Duration QUIET = Duration.ofSeconds(20);

  /**
   * For a partition that has keys to lose and has had no read, which is how a stalled one looks.
   */
  private static final Duration QUIET_WITHOUT_READS = Duration.ofMinutes(10);

  private static final long LOOK_EVERY_MILLIS = 1_000;
  private static final long BLOCKED_RETRY_MILLIS = 5_000;

  private record Id(TableName table, Position position) {
    static Id of(TableSnapshot snapshot) {
      return new Id(snapshot.table(), snapshot.position());
    }
  }

  /** One snapshot's wait. It needs end offsets that were read at {@code notBefore} or later. */
  private static final class Pending {
    long notBefore;
    long quietSince;
    long lookedAt;
    long assessedAt;
    Set<Partition> unproven = Set.of();
    Duration quiet = Duration.ZERO;
    boolean blocked;
    boolean paused;
    String cause = "every partition to reach its end";

    Pending(long now) {
      notBefore = now;
      quietSince = now;
    }
  }

  private final TargetConnection target;
  private final WriterContext context;
  private final Clock clock;
  private final CheckpointOwnership ownership;
  private final Map<Id, Pending> pending = new HashMap<>();
  private @Nullable EndOffsets endOffsets;

  SweepScheduler(TargetConnection target, WriterContext context, CheckpointOwnership ownership) {
    this.target = target;
    this.context = context;
    this.ownership = ownership;
    clock = context.clock();
  }

  boolean isWaiting() {
    return !pending.isEmpty();
  }

  /** Looks for sweeps, and runs those that can run, in a transaction of its own. */
  void review() {
    target.begin();
    List<SweepPolicy.Sweep> waiting = waiting();
    pending
        .keySet()
        .retainAll(
            waiting.stream().map(sweep -> Id.of(sweep.snapshot())).collect(Collectors.toSet()));
    waiting.forEach(
        sweep ->
            pending.computeIfAbsent(
                Id.of(sweep.snapshot()), absent -> new Pending(clock.millis())));
    Set<Id> ready = waiting.isEmpty() ? Set.of() : ready(waiting);
    if (!ready.isEmpty() && isStillOwner()) {
      sweep(ready);
    }
    target.commit();
    report(waiting);
  }

  private List<SweepPolicy.Sweep> waiting() {
    return new SweepPolicy(target.snapshots().read(), context.settings().reconcile()).waiting();
  }

  /** Locks this task's checkpoints, so that a fenced task sweeps nothing. */
  private boolean isStillOwner() {
    List<PartitionBuffer> owned = context.buffer().in(PartitionBuffer.State.OWNED);
    return !owned.isEmpty()
        && ownership.verify(owned, target.checkpoints().lock(PartitionBuffer.partitionsOf(owned)));
  }

  private void report(List<SweepPolicy.Sweep> waiting) {
    Map<Id, String> causes = new HashMap<>();
    boolean dueSoon = false;
    for (SweepPolicy.Sweep sweep : waiting) {
      Pending state = pendingOf(sweep.snapshot());
      if (sweep.isDue()) {
        causes.put(
            Id.of(sweep.snapshot()),
            state.cause + ", before a sweep of " + sweep.snapshot().table());
        dueSoon |=
            !state.blocked && !state.paused && state.quiet.compareTo(QUIET_WITHOUT_READS) < 0;
      }
    }
    context.waits().replace("sweep", causes);
    context.buffer().withholdOffsets(dueSoon);
  }

  private Set<Id> ready(List<SweepPolicy.Sweep> waiting) {
    long now = clock.millis();
    EndOffsets last = endOffsets;
    if (last == null
        || pending.values().stream()
            .anyMatch(state -> last.readAt() < state.notBefore && state.notBefore <= now)) {
      endOffsets = context.readEndOffsets();
    }
    EndOffsets latest = requireNonNull(endOffsets);
    Map<Partition, Checkpoint> checkpoints = target.checkpoints().read();
    Set<Partition> behind = latest.behind(checkpoints);
    Set<Partition> paused = context.pausedPartitions(target);
    if (!paused.containsAll(behind)) {
      return Set.of();
    }
    Set<Id> ready = new HashSet<>();
    for (SweepPolicy.Sweep sweep : waiting) {
      TableSnapshot snapshot = sweep.snapshot();
      Pending state = pendingOf(snapshot);
      state.paused =
          behind.stream().anyMatch(partition -> snapshot.topics().contains(partition.topic()));
      if (state.paused) {
        continue;
      }
      if (!state.blocked) {
        awaitUnproven(sweep, latest, checkpoints);
      }
      if (latest.readAt() >= state.notBefore) {
        ready.add(Id.of(snapshot));
      }
    }
    return ready;
  }

  /** Moves a snapshot's wait to when the partitions that have shown nothing have had their time. */
  private void awaitUnproven(
      SweepPolicy.Sweep sweep, EndOffsets latest, Map<Partition, Checkpoint> checkpoints) {
    TableSnapshot snapshot = sweep.snapshot();
    Pending state = pendingOf(snapshot);
    Set<Partition> unproven = new TreeSet<>();
    Set<Integer> origins = new HashSet<>();
    for (Partition partition : latest.extents().keySet()) {
      Checkpoint checkpoint = checkpoints.get(partition);
      if (snapshot.topics().contains(partition.topic())
          && (checkpoint == null || !snapshot.hasAllReadsOf(checkpoint))) {
        unproven.add(partition);
        origins.add(checkpoint == null ? 0 : checkpoint.origin());
      }
    }
    long now = clock.millis();
    boolean longWait = state.quiet.compareTo(QUIET_WITHOUT_READS) >= 0;
    if (!unproven.equals(state.unproven)
        || (longWait && now - state.assessedAt > QUIET.toMillis())) {
      state.unproven = unproven;
      state.assessedAt = now;
      state.quiet =
          unproven.isEmpty()
              ? Duration.ZERO
              : quietFor(target.snapshots().risk(snapshot, origins), sweep.isDue());
    }
    if (!state.quiet.isZero() && now - state.lookedAt > LOOK_EVERY_MILLIS) {
      state.lookedAt = now;
      Set<Partition> unwritable = context.kafka().unwritable(unproven);
      state.quietSince = unwritable.isEmpty() ? state.quietSince : now;
      state.cause =
          unwritable.isEmpty()
              ? "any late reads on " + unproven.iterator().next()
              : unwritable.iterator().next() + " to take writes again";
    }
    state.notBefore = state.quietSince + state.quiet.toMillis();
  }

  private Duration quietFor(SweepPolicy.Risk risk, boolean due) {
    if (risk == SweepPolicy.Risk.NONE) {
      return Duration.ZERO;
    }
    Duration quiet = risk == SweepPolicy.Risk.ALL_READS_LATE && due ? QUIET_WITHOUT_READS : QUIET;
    return Collections.max(List.of(quiet, context.settings().holdGrace()));
  }

  private void sweep(Set<Id> ready) {
    // The records that arrived meanwhile may have shown another attempt.
    target
        .snapshots()
        .sweep(waiting().stream().filter(sweep -> ready.contains(Id.of(sweep.snapshot()))).toList())
        .forEach(
            (snapshot, why) -> {
              Pending state = pendingOf(snapshot);
              state.blocked = true;
              state.cause = "a foreign key, since " + why;
              state.notBefore = clock.millis() + BLOCKED_RETRY_MILLIS;
            });
  }

  private Pending pendingOf(TableSnapshot snapshot) {
    return requireNonNull(pending.get(Id.of(snapshot)));
  }
}
