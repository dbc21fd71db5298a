package dev.pawl.task;

import static java.util.Objects.requireNonNull;

import dev.pawl.buffer.PartitionBuffer;
import dev.pawl.checkpoint.LogRange;
import dev.pawl.model.Partition;
import dev.pawl.model.StopException;
import dev.pawl.target.TargetConnection;
import java.util.Comparator;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.stream.Collectors;

/** Notices, about once a second, what no record would bring to light. */
final class PeriodicChecks {
  private static final long EVERY_MILLIS = 1_000;
  private static final long WHILE_A_SWEEP_WAITS_MILLIS = 200;
  private static final int RUNS_PER_LOG_CHECK = 2;
  private static final int PROBES_WHILE_BUSY = 4;
  private static final int PROBES_WHILE_IDLE = 200;
  private static final long NOTE_COMPLETE_MILLIS = 60_000;

  private final TargetConnection target;
  private final WriterContext context;
  private final CheckpointOwnership ownership;
  private final SweepScheduler sweeps;
  private final PendingRowReviewer pendingRows;
  private final DoubtReviewer doubts;

  /** The offset at which a probe last found a committed record. Looking there again is no use. */
  private final Map<Partition, Long> deliverable = new HashMap<>();

  private long notedCompleteAt;
  private long ranAt;
  private int runs;

  PeriodicChecks(
      TargetConnection target,
      WriterContext context,
      CheckpointOwnership ownership,
      SweepScheduler sweeps,
      PendingRowReviewer pendingRows,
      DoubtReviewer doubts) {
    this.doubts = doubts;
    this.pendingRows = pendingRows;
    this.target = target;
    this.context = context;
    this.ownership = ownership;
    this.sweeps = sweeps;
    ranAt = context.clock().elapsedMillis();
  }

  /** With a transaction open, it leaves the database alone. */
  void runIfDue(boolean inTransaction) {
    long now = context.clock().elapsedMillis();
    if (now - ranAt < (sweeps.isWaiting() ? WHILE_A_SWEEP_WAITS_MILLIS : EVERY_MILLIS)) {
      return;
    }
    ranAt = now;
    ownership.failIfFencedForLong();
    List<PartitionBuffer> owned = context.buffer().in(PartitionBuffer.State.OWNED);
    if (owned.isEmpty()) {
      return;
    }
    if (!inTransaction) {
      target.begin();
      boolean sound = ownership.verify(owned, target.checkpoints().read());
      target.commit();
      if (!sound) {
        return;
      }
      sweeps.review();
      pendingRows.reviewIfDue();
      doubts.review();
      target.begin();
      context.metrics().update(target.notices().health());
      target.commit();
    }
    if (++runs % RUNS_PER_LOG_CHECK == 0) {
      checkLogs(owned, inTransaction);
    }
  }

  /**
   * A partition that stands still may have been overtaken by retention, or stand before markers and
   * aborted records only.
   */
  private void checkLogs(List<PartitionBuffer> owned, boolean inTransaction) {
    long now = context.clock().millis();
    Map<PartitionBuffer, Long> still = new LinkedHashMap<>();
    owned.forEach(
        partitionBuffer ->
            partitionBuffer
                .lookForStandstill()
                .ifPresent(offset -> still.put(partitionBuffer, offset)));
    if (still.isEmpty()) {
      return;
    }
    Map<Partition, LogRange> ranges =
        context.kafka().extents(PartitionBuffer.partitionsOf(still.keySet()));
    Map<Partition, Long> complete = new HashMap<>();
    Map<Partition, Long> behind = new HashMap<>();
    still.forEach(
        (partitionBuffer, received) -> {
          LogRange range = requireNonNull(ranges.get(partitionBuffer.partition()));
          range
              .stopForGap(
                  partitionBuffer.partition(),
                  partitionBuffer.checkpoint(),
                  Math.max(partitionBuffer.received(), partitionBuffer.checkpoint().resume()))
              .ifPresent(StopException::raise);
          (received >= range.end() ? complete : behind).put(partitionBuffer.partition(), received);
        });
    // In a backlog most partitions only await their turn, and a probe fetches their records in
    // vain.
    passMarkers(
        behind, ranges, still.size() < owned.size() ? PROBES_WHILE_BUSY : PROBES_WHILE_IDLE);
    // A compacted topic loses no delete while it is being read, however quiet it is.
    if (!inTransaction && !complete.isEmpty() && now - notedCompleteAt > NOTE_COMPLETE_MILLIS) {
      notedCompleteAt = now;
      target.begin();
      target.checkpoints().noteComplete(complete, now);
      target.commit();
    }
  }

  /** Probes the partitions that are nearest to their ends, all with the same few requests. */
  private void passMarkers(
      Map<Partition, Long> behind, Map<Partition, LogRange> ranges, int limit) {
    Map<Partition, Long> probed =
        behind.entrySet().stream()
            .filter(at -> !at.getValue().equals(deliverable.get(at.getKey())))
            .sorted(
                Comparator.comparingLong(
                    at -> requireNonNull(ranges.get(at.getKey())).end() - at.getValue()))
            .limit(limit)
            .collect(Collectors.toMap(Map.Entry::getKey, Map.Entry::getValue));
    context
        .kafka()
        .nextCommitted(probed, ranges)
        .forEach(
            (partition, next) -> {
              long from = requireNonNull(probed.get(partition));
              if (next == from) {
                deliverable.put(partition, from);
              } else {
                Optional.ofNullable(context.buffer().of(partition))
                    .ifPresent(buffer -> buffer.passAborted(from, next));
              }
            });
  }
}
