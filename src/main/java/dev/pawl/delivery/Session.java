package dev.pawl.delivery;

import dev.pawl.core.Checkpoint;
import dev.pawl.core.Entry;
import dev.pawl.core.Partition;
import dev.pawl.postgres.Checkpoints;
import dev.pawl.postgres.Commit;
import dev.pawl.postgres.Db;
import dev.pawl.postgres.Registry;
import dev.pawl.postgres.Tables;
import java.util.List;
import java.util.Map;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * The writer's work over one connection. After any failure the next session starts from the
 * checkpoints.
 */
final class Session implements AutoCloseable {
  private static final Logger LOG = LoggerFactory.getLogger(Session.class);
  private static final long IDLE_MILLIS = 50;
  private static final long GATE_MILLIS = 3;

  private final Db db;
  private final Log log;
  private final Settings settings;
  private final Lanes lanes;
  private final Meters meters;
  private final Tables tables;
  private final Ownership ownership;
  private final Holds holds;
  private final Upkeep upkeep;
  private final Waits waits;
  private final BatchLimit limit;
  private final @Nullable DeadLetterQueue deadLetters;
  private @Nullable Gate gate;

  /** Outlasts a step only for a source transaction that is larger than the buffer. */
  private @Nullable Flush flush;

  Session(
      Db db,
      Log log,
      Settings settings,
      Lanes lanes,
      Meters meters,
      Waits waits,
      BatchLimit limit,
      @Nullable DeadLetterQueue deadLetters) {
    this.waits = waits;
    this.limit = limit;
    this.deadLetters = deadLetters;
    this.db = db;
    this.log = log;
    this.settings = settings;
    this.lanes = lanes;
    this.meters = meters;
    tables = new Tables(settings.connector(), settings.writing().history());
    ownership = new Ownership(db, log, settings, lanes);
    holds = new Holds(db, log, settings, lanes, waits);
    upkeep = new Upkeep(db, log, settings, lanes, ownership, tables, waits);
  }

  void evictLockHolders() {
    ownership.evictLockHolders();
  }

  /** Does the next piece of work, or waits a moment for some. Returns whether it committed any. */
  boolean step() {
    List<Lane> started = lanes.in(Lane.State.STARTED);
    if (!started.isEmpty()) {
      claim(started);
      return true;
    }
    upkeep.runIfDue(flush != null);
    List<Lane> owned = lanes.in(Lane.State.OWNED);
    if (flush == null) {
      sendDeadLetters(owned);
    }
    waits.publish(flush == null ? db : null);
    return settings.transactionTopic() == null ? writeBatch(owned) : writeTransactions(owned);
  }

  private void claim(List<Lane> started) {
    abandon();
    db.beginBatch();
    Runnable handOver = ownership.claim(started);
    tables.switchHistory(db, started.stream().map(lane -> lane.partition.topic()).toList());
    // A partition that was revoked meanwhile may have its next owner already. One that is revoked
    // after this check does not: that owner's claim waits for the locks held here.
    if (!lanes.in(Lane.State.STARTED).containsAll(started)) {
      db.rollback();
      return;
    }
    db.commit();
    upkeep.reviewSweeps();
    handOver.run();
    if (deadLetters != null) {
      deadLetters.expect();
    }
  }

  private void sendDeadLetters(List<Lane> owned) {
    if (deadLetters != null && !owned.isEmpty()) {
      deadLetters.send(db, Lane.partitions(owned));
    }
  }

  /**
   * Writes what the lanes hold. With a gate, that is only what belongs to no awaited transaction.
   */
  private boolean writeBatch(List<Lane> owned) {
    List<Lane> retried = holds.review(owned);
    List<Entry> entries;
    List<Lane> members;
    boolean idle;
    synchronized (lanes) {
      if (gate == null && retried.isEmpty() && lanes.linger(settings)) {
        return false;
      }
      entries = take(owned, retried, gate == null ? entry -> true : gate::isLoose);
      // What a transform dropped may be what a transaction lacks, and then it must be read again.
      idle = gate == null || gate.isIdle();
      members =
          owned.stream().filter(lane -> lane.taken > 0 || (idle && lane.hasDropped())).toList();
      if (members.isEmpty() && (gate == null || !gate.isCursorStale())) {
        lanes.await(idle ? IDLE_MILLIS : GATE_MILLIS);
        return false;
      }
    }
    // The gate's cursor, too, is written only behind a locked checkpoint.
    Flush batch = begin(members.isEmpty() ? owned.subList(0, 1) : members);
    if (batch == null) {
      return false;
    }
    limit.writing(entries.size());
    batch.apply(entries, holds::isSettled, true);
    if (idle) {
      batch.passOverDropped();
    }
    if (gate != null && batch.hadReads()) {
      gate.awaitSnapshot();
    }
    commit(batch);
    return true;
  }

  /** Held lanes come on top of a batch, or they could crowd out the records that they wait for. */
  private List<Entry> take(List<Lane> owned, List<Lane> retried, Predicate<Entry> allowed) {
    List<Entry> entries =
        lanes.take(
            owned.stream().filter(lane -> lane.hold == null).toList(),
            limit.get(),
            settings.bufferBytes() / 2,
            allowed);
    entries.addAll(lanes.take(retried, limit.get(), settings.bufferBytes() / 2, allowed));
    return entries;
  }

  private boolean writeTransactions(List<Lane> owned) {
    if (gate != null && !gate.isFor(owned)) {
      abandon();
    }
    if (owned.isEmpty()
        || !lanes.in(Lane.State.OPENED).isEmpty()
        || !lanes.in(Lane.State.FENCED).isEmpty()) {
      lanes.await(IDLE_MILLIS);
      return false;
    }
    if (gate == null) {
      db.beginBatch();
      gate =
          new Gate(
              db,
              log,
              settings,
              lanes,
              owned,
              Registry.collections(db, settings.connector()),
              waits);
      db.commit();
    }
    gate.listen();
    List<Entry> entries = gate.release(limit.get());
    if (!entries.isEmpty() || (flush != null && !gate.isMidTransaction())) {
      return writeWhole(gate, owned, entries);
    }
    if (flush == null) {
      return writeBatch(owned);
    }
    db.ping();
    lanes.await(GATE_MILLIS);
    return false;
  }

  /** Writes whole source transactions, or one more part of a large one. */
  private boolean writeWhole(Gate open, List<Lane> owned, List<Entry> entries) {
    boolean isPart = open.isMidTransaction();
    Flush batch =
        flush != null
            ? flush
            : begin(owned.stream().filter(lane -> isPart || lane.taken > 0).toList());
    if (batch == null) {
      return false;
    }
    limit.writing(entries.size());
    batch.applyAll(entries);
    if (!isPart) {
      commit(batch);
    }
    return true;
  }

  /** Returns null, with everything put back, if a checkpoint is not as this task left it. */
  private @Nullable Flush begin(List<Lane> members) {
    db.beginBatch();
    Map<Partition, Checkpoint> checkpoints =
        Checkpoints.lock(db, settings.connector(), Lane.partitions(members));
    if (!ownership.verify(members, checkpoints)) {
      abandon();
      return null;
    }
    Commit commit = new Commit(db, tables, settings.writing(), checkpoints, limit.get());
    flush = new Flush(db, log, lanes, members, checkpoints, commit);
    return flush;
  }

  private void commit(Flush batch) {
    if (gate != null) {
      gate.saveCursor(db);
    }
    Runnable tellLanes = batch.commit(meters);
    limit.writing(0);
    if (settings.logsRejections()) {
      batch.rejections().forEach(stop -> LOG.warn("Rejected: {}", stop.getMessage()));
    }
    if (deadLetters != null && !batch.rejections().isEmpty()) {
      deadLetters.expect();
      sendDeadLetters(lanes.in(Lane.State.OWNED));
    }
    if (batch.hadReads() || upkeep.isSweepWaiting()) {
      upkeep.reviewSweeps();
    }
    tellLanes.run();
    flush = null;
  }

  private void abandon() {
    db.rollback();
    close();
  }

  /** Puts back whatever was not committed. */
  @Override
  public void close() {
    synchronized (lanes) {
      if (flush != null) {
        flush.abandon();
      }
      lanes.byPartition.values().forEach(lane -> lane.taken = 0);
    }
    flush = null;
    if (gate != null) {
      gate.close();
      gate = null;
    }
  }
}
