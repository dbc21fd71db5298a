package dev.pawl.task;

import static java.util.Objects.requireNonNull;

import dev.pawl.buffer.PartitionBuffer;
import dev.pawl.checkpoint.Checkpoint;
import dev.pawl.kafka.EndOffsets;
import dev.pawl.model.DecodedRecord;
import dev.pawl.model.Partition;
import dev.pawl.model.Stop;
import dev.pawl.plan.Decision;
import dev.pawl.source.Position;
import dev.pawl.target.TargetConnection;
import java.util.Collections;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.Function;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Decides when a held record has waited in vain: when each other partition has reached the end that
 * it had a while after the record was sent, or is itself held at a later position.
 */
final class HoldTimeouts {

  private static final Logger LOG = LoggerFactory.getLogger(HoldTimeouts.class);
  private static final long RETRY_MILLIS = 100;

  /** Each try at a lock makes the table's readers wait for a moment. */
  private static final long LOCK_RETRY_MILLIS = 1_000;

  /** How often a record that has paused its table is tried again. */
  static final long PAUSE_RETRY_MILLIS = 30_000;

  private final TargetConnection target;
  private final WriterContext context;
  private @Nullable EndOffsets endOffsets;
  private long retryAt;
  private long lockRetryAt;
  private final Map<Partition, Long> pauseRetryAt = new HashMap<>();

  /**
   * For each partition, the offset of a record that is settled, and a time before which all are.
   */
  private final Map<Partition, Long> settledOffset = new HashMap<>();

  private final Map<Partition, Long> settledTime = new HashMap<>();

  HoldTimeouts(TargetConnection target, WriterContext context) {
    this.target = target;
    this.context = context;
  }

  /** Has the next review come at once. */
  void hurry() {
    retryAt = 0;
  }

  boolean isSettled(DecodedRecord record) {
    return !settledOffset.isEmpty()
        && (record.offset() == settledOffset.getOrDefault(record.partition(), -1L)
            || record.sentAt() <= settledTime.getOrDefault(record.partition(), Long.MIN_VALUE));
  }

  /**
   * Returns the held partitions that it is time to try again.
   *
   * @param gated gives the partitions that wait for a source transaction, and can bring nothing for
   *     a held record
   */
  List<PartitionBuffer> review(
      List<PartitionBuffer> owned, Function<DecodedRecord, List<Partition>> gated) {
    List<PartitionBuffer> held =
        owned.stream().filter(partitionBuffer -> partitionBuffer.hold() != null).toList();
    long now = context.clock().millis();
    if (now < retryAt && !held.isEmpty()) {
      return List.of();
    }
    List<Decision.Hold> holds =
        held.stream().map(partitionBuffer -> requireNonNull(partitionBuffer.hold())).toList();
    context
        .waits()
        .replace(
            "hold",
            holds.stream()
                .filter(hold -> !hold.isPause())
                .collect(Collectors.toMap(hold -> hold.record().site(), HoldTimeouts::cause)));
    pauseRetryAt.keySet().retainAll(PartitionBuffer.partitionsOf(held));
    if (held.isEmpty()) {
      return List.of();
    }
    // Long buffers are slow to try, and no reason to keep the other partitions waiting.
    retryAt =
        now
            + RETRY_MILLIS
            + held.stream()
                    .filter(partitionBuffer -> !requireNonNull(partitionBuffer.hold()).isPause())
                    .mapToLong(PartitionBuffer::size)
                    .sum()
                / 10;
    context.buffer().bound(held);
    // A lock is waited for without end, and whatever needs the records behind it waits too.
    settleFirst(holds.stream().filter(hold -> !hold.isOpenEnded()).toList(), gated);
    boolean triesLocks = now >= lockRetryAt;
    lockRetryAt = triesLocks ? now + LOCK_RETRY_MILLIS : lockRetryAt;
    return held.stream()
        .filter(partitionBuffer -> isDue(requireNonNull(partitionBuffer.hold()), triesLocks, now))
        .toList();
  }

  private boolean isDue(Decision.Hold hold, boolean triesLocks, long now) {
    if (hold.reason().awaits() != Stop.Awaits.A_REMEDY) {
      return triesLocks || !hold.isOpenEnded();
    }
    Long due = pauseRetryAt.get(hold.record().partition());
    if (due == null) {
      LOG.warn("Paused: {}", hold.reason().message());
    }
    if (due == null || now >= due) {
      pauseRetryAt.put(hold.record().partition(), now + PAUSE_RETRY_MILLIS);
    }
    return due != null && now >= due;
  }

  private void settleFirst(
      List<Decision.Hold> holds, Function<DecodedRecord, List<Partition>> gated) {
    if (holds.isEmpty()) {
      return;
    }
    target.begin();
    Map<Partition, Position> all =
        target
            .checkpoints()
            .announceHolds(
                holds.stream()
                    .collect(
                        Collectors.toMap(
                            hold -> hold.record().partition(), Decision.Hold::position)));
    Map<Partition, Checkpoint> checkpoints = target.checkpoints().read();
    Set<Partition> paused = context.pausedPartitions(target);
    target.commit();
    settle(
        Collections.min(
            holds,
            Comparator.comparing(Decision.Hold::position)
                .thenComparing(hold -> hold.record().partition())),
        checkpoints,
        all,
        record -> Stream.concat(gated.apply(record).stream(), paused.stream()).toList());
  }

  private static String cause(Decision.Hold hold) {
    return "%s at %s offset %s: %s"
        .formatted(
            hold.isOpenEnded() ? "a lock" : "the other partitions",
            hold.record().partition(),
            hold.record().offset(),
            hold.reason().problem());
  }

  private void settle(
      Decision.Hold hold,
      Map<Partition, Checkpoint> checkpoints,
      Map<Partition, Position> held,
      Function<DecodedRecord, List<Partition>> gated) {
    Partition own = hold.record().partition();
    long grace = context.settings().holdGrace().toMillis();
    if (endOffsets == null || endOffsets.readAt() < hold.record().sentAt() + grace) {
      endOffsets = context.readEndOffsets();
    }
    boolean alone = endOffsets.extents().size() == 1;
    if (!alone && endOffsets.readAt() < hold.record().sentAt() + grace) {
      return;
    }
    Set<Partition> behind = endOffsets.behind(checkpoints);
    behind.remove(own);
    boolean allAtTheirEnds = behind.isEmpty();
    gated.apply(hold.record()).forEach(behind::remove);
    for (Partition other : behind) {
      Position position = held.get(other);
      if (position == null
          || position.isBelow(hold.position())
          || (position.equals(hold.position()) && other.compareTo(own) < 0)) {
        return;
      }
    }
    settledOffset.put(own, hold.record().offset());
    if (allAtTheirEnds) {
      settledTime.put(own, alone ? endOffsets.readAt() : endOffsets.readAt() - grace);
    }
    // The next record in line need not wait for a timer as well.
    hurry();
  }
}
