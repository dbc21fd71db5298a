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
import java.util.ArrayList;
import java.util.Collections;
import java.util.HashMap;
import java.util.Iterator;
import java.util.List;
import java.util.Map;
import java.util.Set;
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

  private record Id(TableName table, int source, Position position) {
    static Id of(TableSnapshot snapshot) {
      return new Id(snapshot.table(), snapshot.source(), snapshot.position());
    }
  }

  /** One snapshot's wait. It needs end offsets that were read at {@code notBefore} or later. */
  private static final class Pending {
    long notBefore;
    long quietSince;
    long lookedAt;
    long assessedAt;
    List<TableSnapshot.Progress> unproven = List.of();
    Duration quiet = Duration.ZERO;
    boolean blocked;
    boolean paused;
    String cause = "every partition to reach its end";

    Pending(long now) {
      notBefore = now;
      quietSince = now;
    }

    List<Partition> partitions() {
      return unproven.stream().map(TableSnapshot.Progress::partition).toList();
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
    Set<String> pausedTopics = behind.stream().map(Partition::topic).collect(Collectors.toSet());
    for (SweepPolicy.Sweep sweep : waiting) {
      pendingOf(sweep.snapshot()).paused =
          pausedTopics.stream().anyMatch(sweep.snapshot().topics()::contains);
    }
    awaitUnproven(
        waiting.stream()
            .filter(
                sweep ->
                    !pendingOf(sweep.snapshot()).paused && !pendingOf(sweep.snapshot()).blocked)
            .toList(),
        latest,
        checkpoints);
    return pending.entrySet().stream()
        .filter(entry -> !entry.getValue().paused && latest.readAt() >= entry.getValue().notBefore)
        .map(Map.Entry::getKey)
        .collect(Collectors.toSet());
  }

  /**
   * Moves each snapshot's wait to when the partitions that have shown nothing have had their time.
   */
  private void awaitUnproven(
      List<SweepPolicy.Sweep> sweeps, EndOffsets latest, Map<Partition, Checkpoint> checkpoints) {
    Map<String, List<TableSnapshot.Progress>> byTopic =
        latest.extents().keySet().stream()
            .sorted()
            .map(partition -> TableSnapshot.Progress.of(partition, checkpoints.get(partition)))
            .collect(Collectors.groupingBy(progress -> progress.partition().topic()));
    Map<TableName, List<TableSnapshot.Progress>> byTable = new HashMap<>();
    long now = clock.millis();
    List<SweepPolicy.Sweep> toAssess = new ArrayList<>();
    for (SweepPolicy.Sweep sweep : sweeps) {
      TableSnapshot snapshot = sweep.snapshot();
      Pending state = pendingOf(snapshot);
      List<Partition> before = state.partitions();
      state.unproven =
          byTable
              .computeIfAbsent(
                  snapshot.table(),
                  absent ->
                      snapshot.topics().stream()
                          .sorted()
                          .flatMap(topic -> byTopic.getOrDefault(topic, List.of()).stream())
                          .toList())
              .stream()
              .filter(progress -> !snapshot.hasAllReadsOf(progress))
              .toList();
      boolean longWait = state.quiet.compareTo(QUIET_WITHOUT_READS) >= 0;
      if (!state.partitions().equals(before)
          || (longWait && now - state.assessedAt > QUIET.toMillis())) {
        state.assessedAt = now;
        state.quiet = Duration.ZERO;
        if (!state.unproven.isEmpty()) {
          toAssess.add(sweep);
        }
      }
    }
    assess(toAssess);
    List<Pending> states = sweeps.stream().map(sweep -> pendingOf(sweep.snapshot())).toList();
    lookForUnwritable(
        states.stream()
            .filter(state -> !state.quiet.isZero() && now - state.lookedAt > LOOK_EVERY_MILLIS)
            .toList(),
        now);
    states.forEach(state -> state.notBefore = state.quietSince + state.quiet.toMillis());
  }

  /**
   * Sets how long each snapshot waits, by what its sweep would lose if reads were still to come.
   */
  private void assess(List<SweepPolicy.Sweep> sweeps) {
    if (sweeps.isEmpty()) {
      return;
    }
    Iterator<SweepPolicy.Exposure> exposures =
        target
            .snapshots()
            .exposures(sweeps.stream().map(SweepPolicy.Sweep::snapshot).toList())
            .iterator();
    for (SweepPolicy.Sweep sweep : sweeps) {
      Pending state = pendingOf(sweep.snapshot());
      SweepPolicy.Exposure exposure = exposures.next();
      if (exposure.any()) {
        boolean mayBeStalled =
            sweep.isDue()
                && state.unproven.stream()
                    .anyMatch(partition -> exposure.unread().contains(partition.origin()));
        state.quiet =
            Collections.max(
                List.of(
                    mayBeStalled ? QUIET_WITHOUT_READS : QUIET, context.settings().holdGrace()));
      }
    }
  }

  /** A wait starts again for as long as one of its partitions refuses writes. */
  private void lookForUnwritable(List<Pending> states, long now) {
    if (states.isEmpty()) {
      return;
    }
    Set<Partition> unwritable =
        context
            .kafka()
            .unwritable(
                states.stream()
                    .flatMap(state -> state.partitions().stream())
                    .collect(Collectors.toSet()));
    for (Pending state : states) {
      Partition stalled =
          state.partitions().stream().filter(unwritable::contains).findFirst().orElse(null);
      state.lookedAt = now;
      state.quietSince = stalled == null ? state.quietSince : now;
      state.cause =
          stalled == null
              ? "any late reads on " + state.unproven.get(0).partition()
              : stalled + " to take writes again";
    }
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
