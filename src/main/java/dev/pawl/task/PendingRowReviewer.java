package dev.pawl.task;

import dev.pawl.apply.BatchMetrics;
import dev.pawl.checkpoint.Checkpoint;
import dev.pawl.kafka.EndOffsets;
import dev.pawl.model.Partition;
import dev.pawl.model.Stop;
import dev.pawl.model.StopException;
import dev.pawl.sweep.SweepPolicy;
import dev.pawl.target.PendingRowStore;
import dev.pawl.target.TargetConnection;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/**
 * Tries the rows that wait for a foreign key while no batch does, and decides when they have waited
 * in vain: when they are still stuck after every partition has reached the end that it had a while
 * after they first were, with no snapshot under way.
 */
final class PendingRowReviewer {
  private static final long RETRY_REJECTED_MILLIS = 30_000;

  /** Many waiting rows are slow to try, and must leave most of the time to the batches. */
  private static final int REST_PER_WORK = 9;

  private final TargetConnection target;
  private final WriterContext context;
  private final Consumer<List<Stop>> announceRejections;
  private long restUntil;
  private long retryRejectedAt;
  private Set<Long> stuck = Set.of();
  private long stuckSince;
  private @Nullable EndOffsets endOffsets;
  private boolean showsRefusals = true;
  private boolean waitsForSnapshot;

  /** Whether a snapshot has ended, and only its late reads have come since. */
  private boolean isAtEndOfSnapshot;

  PendingRowReviewer(
      TargetConnection target, WriterContext context, Consumer<List<Stop>> announceRejections) {
    this.target = target;
    this.context = context;
    this.announceRejections = announceRejections;
  }

  /**
   * The last offsets reach Connect only once the target is what they imply, or must wait for a
   * snapshot's rest.
   */
  private void afterWork() {
    PendingRowStore rows = target.pendingRows();
    context
        .buffer()
        .withholdLatestOffsets(
            rows.anyUntried()
                || (rows.anyWaited()
                    && !waitsForSnapshot
                    && !(showsRefusals && context.settings().writing().pauses())));
  }

  void afterBatch(BatchMetrics batch) {
    isAtEndOfSnapshot = batch.endedSnapshot() || (isAtEndOfSnapshot && batch.hadReads());
    afterWork();
  }

  /** The end of a snapshot lets most rows in, so they need not wait for their turn. */
  void reviewWhileIdle() {
    if (target.pendingRows().anyUntried()) {
      restUntil = isAtEndOfSnapshot ? Long.MIN_VALUE : restUntil;
      reviewIfDue();
    }
  }

  /** Works in a transaction of its own. */
  void reviewIfDue() {
    long began = context.clock().elapsedMillis();
    if (began < restUntil) {
      return;
    }
    boolean alsoRejected = context.clock().millis() >= retryRejectedAt;
    retryRejectedAt =
        alsoRejected ? context.clock().millis() + RETRY_REJECTED_MILLIS : retryRejectedAt;
    target.begin();
    Optional<String> cause = target.pendingRows().drain(alsoRejected);
    List<Stop> refused = List.of();
    if (cause.isPresent()) {
      refused = forceOverdue();
    } else {
      stuck = Set.of();
    }
    boolean tolerant =
        context.settings().writing().tolerant() || context.settings().writing().repairs();
    if (context.settings().writing().pauses()
        && !tolerant
        && (!refused.isEmpty() || (cause.isEmpty() && showsRefusals))) {
      target.notices().replaceRefusals(refused);
      showsRefusals = !refused.isEmpty();
    }
    target.commit();
    showsRefusals &= cause.isPresent();
    if (tolerant) {
      announceRejections.accept(refused);
    } else if (!refused.isEmpty() && !context.settings().writing().pauses()) {
      throw new StopException(refused.get(0));
    }
    context.waits().replace("rows", cause.map(text -> Map.of("", text)).orElse(Map.of()));
    long now = context.clock().elapsedMillis();
    restUntil = now + REST_PER_WORK * (now - began);
    afterWork();
  }

  private List<Stop> forceOverdue() {
    Map<Partition, Checkpoint> checkpoints = target.checkpoints().read();
    SweepPolicy snapshots =
        new SweepPolicy(target.snapshots().read(), context.settings().reconcile());
    waitsForSnapshot = snapshots.isSnapshotUnderWay(checkpoints);
    long now = context.clock().millis();
    if (waitsForSnapshot || stuck.isEmpty()) {
      stuck = waitsForSnapshot ? Set.of() : target.pendingRows().stuck();
      stuckSince = now;
      endOffsets = null;
    }
    if (stuck.isEmpty() || now < stuckSince + context.settings().holdGrace().toMillis()) {
      return List.of();
    }
    endOffsets = endOffsets != null ? endOffsets : context.readEndOffsets();
    // A sweep may be about to remove the rows that are in the way.
    if (!endOffsets.behind(checkpoints).isEmpty() || context.buffer().withholdsOffsets()) {
      return List.of();
    }
    Set<Long> overdue = new HashSet<>(target.pendingRows().stuck());
    overdue.retainAll(stuck);
    stuck = Set.of();
    return target.pendingRows().force(overdue);
  }
}
