package dev.pawl.task;

import dev.pawl.buffer.PartitionBuffer;
import dev.pawl.buffer.TaskBuffer;
import dev.pawl.checkpoint.Checkpoint;
import dev.pawl.metrics.TaskMetrics;
import dev.pawl.model.DecodedRecord;
import dev.pawl.model.Partition;
import dev.pawl.model.Stop;
import dev.pawl.target.TargetConnection;
import dev.pawl.transaction.SourceTransactionGate;
import java.util.List;
import java.util.Map;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * The writer's work over one connection. After any failure the next session starts from the
 * checkpoints. {@link #writeBatch} is the usual path.
 */
final class WriterSession implements AutoCloseable {
  private static final Logger LOG = LoggerFactory.getLogger(WriterSession.class);
  private static final long IDLE_MILLIS = 50;
  private static final long GATE_MILLIS = 3;

  private final TargetConnection target;
  private final WriterContext context;
  private final TaskBuffer buffer;
  private final TaskMetrics metrics;
  private final BatchLimit limit;
  private final @Nullable DeadLetterQueue deadLetters;
  private final CheckpointOwnership ownership;
  private final HoldTimeouts holds;
  private final SweepScheduler sweeps;
  private final PendingRowReviewer pendingRows;
  private final DoubtReviewer doubts;
  private final PeriodicChecks checks;

  private @Nullable SourceTransactionGate gate;
  private boolean hasCommitted;

  /** It outlasts a step only for a source transaction that is larger than the buffer. */
  private @Nullable TargetTransaction open;

  WriterSession(
      TargetConnection target,
      WriterContext context,
      BatchLimit limit,
      @Nullable DeadLetterQueue deadLetters) {
    this.target = target;
    this.context = context;
    metrics = context.metrics();
    this.limit = limit;
    this.deadLetters = deadLetters;
    buffer = context.buffer();
    ownership = new CheckpointOwnership(target, context);
    holds = new HoldTimeouts(target, context);
    sweeps = new SweepScheduler(target, context, ownership);
    pendingRows =
        new PendingRowReviewer(
            target,
            context,
            rejections -> {
              metrics.rejected(rejections.size());
              announce(rejections);
            });
    doubts = new DoubtReviewer(target, context);
    checks = new PeriodicChecks(target, context, ownership, sweeps, pendingRows, doubts);
  }

  void evictLockHolders() {
    ownership.evictLockHolders();
  }

  boolean hasCommitted() {
    return hasCommitted;
  }

  /** See {@link Writer#step}. */
  long step() {
    List<PartitionBuffer> started = buffer.in(PartitionBuffer.State.STARTED);
    if (!started.isEmpty()) {
      claim(started);
      return 0;
    }
    checks.runIfDue(open != null);
    List<PartitionBuffer> owned = buffer.in(PartitionBuffer.State.OWNED);
    if (open == null) {
      sendDeadLetters(owned);
    }
    context.waits().publish(open == null ? target : null);
    SourceTransactionGate.Options whole = context.settings().wholeTransactions();
    return whole == null ? writeBatch(owned) : writeTransactions(whole, owned);
  }

  private void claim(List<PartitionBuffer> started) {
    abandon();
    target.begin();
    Runnable handOver = ownership.claim(started);
    target
        .tables()
        .switchHistory(
            started.stream().map(partitionBuffer -> partitionBuffer.partition().topic()).toList());
    // A partition that was revoked meanwhile may have its next owner already. One that is revoked
    // after this check does not: that owner's claim waits for the locks held here.
    if (!buffer.in(PartitionBuffer.State.STARTED).containsAll(started)) {
      target.rollback();
      return;
    }
    target.commit();
    hasCommitted = true;
    sweeps.review();
    pendingRows.reviewIfDue();
    handOver.run();
    if (deadLetters != null) {
      deadLetters.expect();
    }
  }

  /**
   * Writes what the partitions hold. With a gate, that is only what belongs to no awaited
   * transaction.
   */
  private long writeBatch(List<PartitionBuffer> owned) {
    List<PartitionBuffer> retried =
        holds.review(owned, gate == null ? held -> List.of() : gate::partitionsWaitingBehind);
    long linger = gate == null && retried.isEmpty() ? buffer.lingerMillis() : 0;
    if (linger > 0) {
      return linger;
    }
    Predicate<DecodedRecord> allowed = gate == null ? record -> true : gate::isLoose;
    List<DecodedRecord> records =
        buffer.take(
            owned.stream().filter(partitionBuffer -> partitionBuffer.hold() == null).toList(),
            limit.get(),
            allowed);
    // Held partitions come on top of a batch, or they could crowd out the records that they wait
    // for.
    records.addAll(buffer.take(retried, limit.get(), allowed));
    // Nor may they crowd each other out, or the one whose wait is over might never be tried.
    retried.stream()
        .filter(held -> !held.hasTaken())
        .forEach(held -> records.addAll(buffer.take(List.of(held), 1, allowed)));
    // What a transform dropped may be what a transaction lacks, and then it must be read again.
    boolean idle = gate == null || gate.isIdle();
    List<PartitionBuffer> members =
        owned.stream()
            .filter(
                partitionBuffer ->
                    partitionBuffer.hasTaken()
                        || (idle
                            && partitionBuffer
                                .droppedAfter(partitionBuffer.committed())
                                .isPresent()))
            .toList();
    if (members.isEmpty() && (gate == null || !gate.isCursorStale())) {
      pendingRows.reviewWhileIdle();
      return idle ? IDLE_MILLIS : GATE_MILLIS;
    }
    // The gate's cursor, too, is written only behind a locked checkpoint.
    TargetTransaction transaction = begin(members.isEmpty() ? owned.subList(0, 1) : members);
    if (transaction != null) {
      limit.writing(records.size());
      transaction.apply(records, holds::isSettled, true);
      if (idle) {
        transaction.passOverDropped();
      }
      if (gate != null && transaction.metrics().hadReads()) {
        gate.awaitSnapshot();
      }
      commit(transaction);
    }
    return 0;
  }

  private long writeTransactions(
      SourceTransactionGate.Options options, List<PartitionBuffer> owned) {
    if (gate != null && !gate.isFor(owned)) {
      abandon();
    }
    if (owned.isEmpty() || owned.size() < buffer.all().size()) {
      return IDLE_MILLIS;
    }
    if (gate == null) {
      target.begin();
      // A commit whose answer was lost has moved the checkpoints along with the cursor.
      if (!ownership.verify(owned, target.checkpoints().read())) {
        target.rollback();
        return 0;
      }
      gate =
          new SourceTransactionGate(
              options,
              context.kafka(),
              context.clock(),
              buffer,
              owned,
              target.tables().dataCollections(),
              target.checkpoints().readCursor().orElse(null));
      target.commit();
    }
    gate.listen();
    List<DecodedRecord> records = gate.release(limit.get());
    context
        .waits()
        .replace(
            "transaction",
            gate.waitingFor()
                .map(lacks -> Map.of("", "a whole transaction: " + lacks))
                .orElse(Map.of()));
    if (!records.isEmpty() || (open != null && !gate.isMidTransaction())) {
      writeWhole(owned, records, gate.isMidTransaction());
      return 0;
    }
    if (open == null) {
      return writeBatch(owned);
    }
    target.keepAlive();
    return GATE_MILLIS;
  }

  /** Writes whole source transactions, or one more part of a large one. */
  private void writeWhole(
      List<PartitionBuffer> owned, List<DecodedRecord> records, boolean isPart) {
    TargetTransaction transaction =
        open != null
            ? open
            : begin(
                owned.stream()
                    .filter(partitionBuffer -> isPart || partitionBuffer.hasTaken())
                    .toList());
    if (transaction != null) {
      limit.writing(records.size());
      transaction.applyAll(records);
      if (!isPart) {
        commit(transaction);
      }
    }
  }

  /** Returns null, with everything put back, if a checkpoint is not as this task left it. */
  private @Nullable TargetTransaction begin(List<PartitionBuffer> members) {
    target.begin();
    Map<Partition, Checkpoint> checkpoints =
        target.checkpoints().lock(PartitionBuffer.partitionsOf(members));
    if (!ownership.verify(members, checkpoints)) {
      abandon();
      return null;
    }
    open = new TargetTransaction(target, context, members, checkpoints, limit.get());
    return open;
  }

  private void commit(TargetTransaction transaction) {
    if (gate != null) {
      gate.saveCursor(target.checkpoints()::writeCursor);
    }
    Runnable tellPartitions = transaction.commit(metrics);
    hasCommitted = true;
    limit.writing(0);
    limit.advanced(transaction.metrics().applied(), transaction.hasStalledAgain());
    if (limit.isNarrowed()) {
      // Small batches are quick to try, and the timer would take longer than the work.
      holds.hurry();
    }
    announce(transaction.metrics().rejections());
    if (transaction.metrics().hadReads() || sweeps.isWaiting()) {
      sweeps.review();
    }
    if (transaction.metrics().hadSuspicions()) {
      doubts.review();
    }
    pendingRows.afterBatch(transaction.metrics());
    tellPartitions.run();
    open = null;
  }

  private void announce(List<Stop> rejections) {
    if (context.settings().logsRejections()) {
      rejections.forEach(stop -> LOG.warn("Rejected: {}", stop.message()));
    }
    if (deadLetters != null && !rejections.isEmpty()) {
      deadLetters.expect();
      sendDeadLetters(buffer.in(PartitionBuffer.State.OWNED));
    }
  }

  private void sendDeadLetters(List<PartitionBuffer> owned) {
    if (deadLetters != null && !owned.isEmpty()) {
      deadLetters.send(target, PartitionBuffer.partitionsOf(owned));
    }
  }

  private void abandon() {
    target.rollback();
    close();
  }

  /** Puts back whatever was not committed. */
  @Override
  public void close() {
    if (open != null) {
      open.abandon();
      open = null;
    }
    buffer.putBack();
    if (gate != null) {
      gate.close();
      gate = null;
      context.waits().replace("transaction", Map.of());
    }
  }
}
