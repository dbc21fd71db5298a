package dev.pawl.task;

import static java.util.Objects.requireNonNull;

import dev.pawl.buffer.PartitionBuffer;
import dev.pawl.checkpoint.Checkpoint;
import dev.pawl.checkpoint.Claim;
import dev.pawl.checkpoint.LogRange;
import dev.pawl.model.Partition;
import dev.pawl.model.Stop;
import dev.pawl.model.StopCode;
import dev.pawl.model.StopException;
import dev.pawl.target.TargetConnection;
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
record CheckpointOwnership(TargetConnection target, WriterContext context) {
  private static final Logger LOG = LoggerFactory.getLogger(CheckpointOwnership.class);

  /** A fenced task is normally told soon that its partition has moved. */
  private static final long FENCED_PATIENCE_MILLIS = 30_000;

  private static final long SLOW_CLOCK_READ_NANOS = 1_000_000_000L;

  /**
   * Claims partitions within the open transaction. What it returns hands them over, after the
   * commit.
   */
  Runnable claim(List<PartitionBuffer> started) {
    Map<Partition, LogRange> ranges =
        context.kafka().extents(PartitionBuffer.partitionsOf(started));
    long now = issueTokens(started);
    List<Claim> claims =
        started.stream()
            .map(
                partitionBuffer ->
                    new Claim(
                        partitionBuffer.partition(),
                        requireNonNull(ranges.get(partitionBuffer.partition())),
                        partitionBuffer.committed(),
                        partitionBuffer.token()))
            .toList();
    Map<Partition, Claim.Won> won = target.checkpoints().claim(claims, now, context.kafka());
    if (context.settings().wholeTransactions() == null) {
      target.checkpoints().forgetCursor();
    }
    return () -> {
      for (PartitionBuffer partitionBuffer : started) {
        Claim.Won checkpoint = won.get(partitionBuffer.partition());
        if (checkpoint == null) {
          fence(partitionBuffer);
        } else {
          partitionBuffer.own(checkpoint, requireNonNull(ranges.get(partitionBuffer.partition())));
        }
      }
    };
  }

  /** Returns the database's time, which all workers share and tokens are readings of. */
  private long issueTokens(List<PartitionBuffer> started) {
    long asked = context.clock().nanos();
    long now = target.clockMicros();
    long answered = context.clock().nanos();
    // A pause here must not make an old assignment look new.
    long readAt = answered - asked > SLOW_CLOCK_READ_NANOS ? answered : asked;
    started.forEach(partitionBuffer -> partitionBuffer.issueToken(now, readAt));
    return now;
  }

  /** Whether every partition may go on. One that may not is fenced, or sent to claim again. */
  boolean verify(Collection<PartitionBuffer> owned, Map<Partition, Checkpoint> stored) {
    boolean sound = true;
    for (PartitionBuffer partitionBuffer : owned) {
      Checkpoint checkpoint = stored.get(partitionBuffer.partition());
      if (checkpoint != null && checkpoint.owner() > partitionBuffer.token()) {
        fence(partitionBuffer);
      } else if (checkpoint == null
          || checkpoint.owner() < partitionBuffer.token()
          || checkpoint.resume() < partitionBuffer.checkpoint().resume()
          || checkpoint.accepted()) {
        LOG.warn(
            "The checkpoint of {} was restored or changed; going on from it",
            partitionBuffer.partition());
        partitionBuffer.reclaim();
      } else {
        partitionBuffer.confirm(checkpoint);
      }
      sound &= partitionBuffer.state() == PartitionBuffer.State.OWNED;
    }
    return sound;
  }

  private static void fence(PartitionBuffer partitionBuffer) {
    LOG.warn(
        "Another task owns the checkpoint of {} now; this one writes no more of it",
        partitionBuffer.partition());
    partitionBuffer.fence();
  }

  void failIfFencedForLong() {
    for (PartitionBuffer partitionBuffer : context.buffer().in(PartitionBuffer.State.FENCED)) {
      if (partitionBuffer.millisSinceFenced() > FENCED_PATIENCE_MILLIS) {
        throw new StopException(
            new Stop(
                    StopCode.FENCED,
                    "another writer took the checkpoint, and Kafka still assigns the partition to this task",
                    "make sure that no other Connect cluster runs a connector of this name against this database, then restart the task")
                .at(partitionBuffer.partition(), partitionBuffer.committed()));
      }
    }
  }

  void evictLockHolders() {
    target.begin();
    List<PartitionBuffer> started = context.buffer().in(PartitionBuffer.State.STARTED);
    issueTokens(started);
    target
        .checkpoints()
        .evictLockHolders(
            Stream.concat(
                    started.stream(), context.buffer().in(PartitionBuffer.State.OWNED).stream())
                .collect(
                    Collectors.toMap(
                        PartitionBuffer::partition, PartitionBuffer::token, Math::max)));
    target.commit();
  }
}
