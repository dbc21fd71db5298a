package dev.pawl.delivery;

import static java.util.Objects.requireNonNull;

import dev.pawl.core.Checkpoint;
import dev.pawl.core.Entry;
import dev.pawl.core.Extent;
import dev.pawl.core.Partition;
import dev.pawl.core.Position;
import dev.pawl.postgres.Db;
import dev.pawl.postgres.TransactionCursor;
import dev.pawl.postgres.TransactionCursor.Phase;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * Lets records through in whole source transactions, in commit order.
 *
 * <p>A transaction that outgrows the buffer is let through in parts, which the caller keeps in one
 * open transaction of the target. A gate lives as long as its lanes and its connection do.
 */
final class Gate implements AutoCloseable {
  /** An END can overtake its changes on other partitions by the time of one send. */
  private static final long GRACE_MILLIS = 1_000;

  private final Log log;
  private final Settings settings;
  private final Lanes lanes;
  private final List<Lane> owned;
  private final Map<Partition, Lane> byPartition;
  private final String topic;
  private final Ends ends;
  private final Stall stall;
  private final Map<String, Boolean> isRead = new HashMap<>();
  private Phase phase;
  private @Nullable TransactionCursor saved;
  private long savedAt;

  /** The highest position let through, and the transaction that had it when the gate opened. */
  private Position reached = Position.ZERO;

  /**
   * The latest source time let through. A later change is no repeat, whatever its id or position.
   */
  private long reachedTime;

  private @Nullable String begunBefore;
  private @Nullable Assembly current;
  private @Nullable Horizon horizon;
  private boolean wantsHorizon;

  /** Whether snapshot reads may still be on their way, which a transaction must not overtake. */
  private boolean afterSnapshot = true;

  Gate(
      Db db,
      Log log,
      Settings settings,
      Lanes lanes,
      List<Lane> owned,
      Set<String> knownTables,
      Waits waits) {
    this.log = log;
    this.settings = settings;
    this.lanes = lanes;
    this.owned = owned;
    byPartition = owned.stream().collect(Collectors.toMap(lane -> lane.partition, lane -> lane));
    topic = requireNonNull(settings.transactionTopic());
    stall = new Stall(settings.transactionTimeout(), waits);
    knownTables.forEach(table -> isRead.put(table, true));
    for (Lane lane : owned) {
      reachedTime = Math.max(reachedTime, lane.checkpoint().highWater().time());
      if (reached.isBelow(lane.checkpoint().reached())) {
        reached = lane.checkpoint().reached();
        begunBefore = lane.checkpoint().transaction();
      }
    }
    saved = TransactionCursor.read(db, settings.connector()).orElse(null);
    if (saved != null) {
      phase = saved.phase();
    } else if (!reached.equals(Position.ZERO)) {
      phase = Phase.JOINING;
    } else {
      phase =
          log.extents(byPartition.keySet()).values().stream().anyMatch(extent -> extent.start() > 0)
              ? Phase.FORGIVING
              : Phase.WHOLE;
    }
    ends =
        new Ends(
            log, topic, saved == null ? "" : saved.topicId(), saved == null ? 0 : saved.next());
  }

  boolean isFor(List<Lane> assigned) {
    return owned.equals(assigned);
  }

  /** Does the I/O that {@link #release} must not. */
  void listen() {
    ends.poll(phase == Phase.FORGIVING);
    if (wantsHorizon) {
      wantsHorizon = false;
      horizon = Horizon.read(log, settings);
    }
    if (stall.wantsALook()) {
      stall.looked(ends.isAtEnd() && hasAllThatCanCome(Horizon.read(log, settings)));
    }
  }

  /** Whether no lane can still bring a record of the transaction that is awaited. */
  private boolean hasAllThatCanCome(Horizon now) {
    synchronized (lanes) {
      return current == null
          || (!hasUnassigned(now)
              && current.runs.stream()
                  .allMatch(
                      run -> {
                        Extent extent = now.extents().get(run.lane().partition);
                        return run.overtaken()
                            || run.lane().paused
                            || extent == null
                            || run.lane().received >= extent.end();
                      }));
    }
  }

  /** Takes whole transactions from the lanes, or the next part of one that outgrows them. */
  List<Entry> release(int maxEntries) {
    List<Entry> entries = new ArrayList<>();
    synchronized (lanes) {
      boolean wasMidTransaction = isMidTransaction();
      for (Ends.End end = ends.first();
          end != null && entries.size() < maxEntries;
          end = ends.first()) {
        current = current != null ? current : new Assembly(end);
        current.scan(owned, this::isLoose, current.started, ends.reuseOf(end));
        if (!isWhole(current)) {
          if (entries.isEmpty()) {
            releasePart(current, entries);
          }
          break;
        }
        current.take(Assembly.Run::upToLastMember, Long.MAX_VALUE, entries);
        reached = reached.max(current.highest);
        reachedTime =
            Math.max(reachedTime, Math.max(current.latestTime, 1000 * end.boundary().time() + 999));
        ends.finish(end);
        current = null;
        stall.end();
        if (wasMidTransaction) {
          break;
        }
      }
      if (entries.isEmpty()) {
        stall.watch(lacks(), heads().findFirst());
      }
    }
    return entries;
  }

  private boolean isWhole(Assembly assembly) {
    assembly.seen.keySet().forEach(table -> isRead.put(table, true));
    boolean counted = assembly.isCounted(this::isRead);
    boolean isNew =
        reached.isBelow(assembly.highest.withOrdinal(0))
            && !assembly.end.boundary().transaction().equals(begunBefore);
    if (!counted && (phase == Phase.WHOLE || (phase == Phase.JOINING && isNew))) {
      return false;
    }
    boolean touchesNothing = counted && assembly.seen.isEmpty();
    if (!touchesNothing && (!counted || afterSnapshot || assembly.end.interrupted())) {
      if (!assembly.runs.stream().allMatch(run -> isExhausted(run, assembly.end))
          || (horizon != null && hasUnassigned(horizon))) {
        return false;
      }
      afterSnapshot = false;
    }
    if (counted && isNew) {
      phase = Phase.WHOLE;
    }
    return true;
  }

  /** Whether no more of the transaction can come on a lane. */
  private boolean isExhausted(Assembly.Run run, Ends.End end) {
    Lane lane = run.lane();
    if (run.overtaken()) {
      return true;
    }
    if (horizon == null || horizon.readAt() < end.sentAt() + GRACE_MILLIS) {
      wantsHorizon = System.currentTimeMillis() >= end.sentAt() + GRACE_MILLIS;
      return false;
    }
    Extent extent = horizon.extents().get(lane.partition);
    return lane.taken + run.length() == lane.entries.size()
        && (extent == null || lane.received >= extent.end());
  }

  /** Whether a topic has records and Connect has not found it yet. */
  private boolean hasUnassigned(Horizon now) {
    return now.extents().entrySet().stream()
        .anyMatch(
            partition ->
                !byPartition.containsKey(partition.getKey())
                    && partition.getValue().end() > partition.getValue().start());
  }

  /** Lets through what no record that is still to come can precede. */
  private void releasePart(Assembly assembly, List<Entry> into) {
    boolean outgrown =
        assembly.runs.stream()
            .anyMatch(run -> run.lane().paused && run.upToLastMember() > 0 && !run.overtaken());
    if (!outgrown && !assembly.started) {
      return;
    }
    boolean looseFirst =
        assembly.runs.stream()
            .anyMatch(run -> !run.overtaken() && run.length() < run.lane().entries.size());
    if (!looseFirst) {
      long maxOrder =
          assembly.runs.stream()
              .filter(run -> !isExhausted(run, assembly.end))
              .mapToLong(Assembly.Run::lastOrder)
              .min()
              .orElse(Long.MAX_VALUE);
      assembly.take(Assembly.Run::length, maxOrder, into);
    }
  }

  /**
   * A table is read if a record of it has come, or if the connector subscribes to its usual topic.
   */
  private boolean isRead(String table) {
    return isRead.computeIfAbsent(
        table,
        name ->
            settings
                .subscribes()
                .test(
                    topic.substring(0, topic.lastIndexOf('.') + 1)
                        + name.replaceAll("[^A-Za-z0-9._-]", "_")));
  }

  /** Whether an entry belongs to no transaction that is still to be let through. */
  boolean isLoose(Entry entry) {
    Entry.Membership membership = entry.membership();
    Checkpoint checkpoint = requireNonNull(byPartition.get(entry.partition())).checkpoint();
    if (membership == null || entry.offset() < checkpoint.next()) {
      return true;
    }
    if (ends.isQueued(membership.transaction())) {
      return false;
    }
    Ends.End first = ends.first();
    boolean positioned = !entry.changes().isEmpty();
    boolean endExpired =
        phase != Phase.WHOLE && first != null && entry.time() / 1000 < first.boundary().time();
    boolean mayBeRepeat = reachedTime == 0 || entry.time() <= reachedTime;
    return (mayBeRepeat && ends.isFinished(membership.transaction()))
        || (positioned
            && (endExpired
                || (mayBeRepeat && !reached.isBelow(checkpoint.positionOf(entry).withOrdinal(0)))));
  }

  /** What the gate waits for, or nothing if it waits only for work that is under way. */
  private String lacks() {
    if (heads().anyMatch(this::isLoose)) {
      return "";
    }
    if (current != null) {
      return current.shortfall(this::isRead);
    }
    return heads()
        .findFirst()
        .map(entry -> requireNonNull(entry.membership()).transaction())
        .map(transaction -> "source transaction " + transaction + " has no END record in " + topic)
        .orElse("");
  }

  private Stream<Entry> heads() {
    return owned.stream().map(Lane::head).filter(Objects::nonNull);
  }

  boolean isMidTransaction() {
    return current != null && current.started;
  }

  boolean isIdle() {
    return ends.isIdle() && heads().findAny().isEmpty();
  }

  void awaitSnapshot() {
    afterSnapshot = true;
  }

  /** Whether transactions of other tables have moved the cursor, and it is time to store that. */
  boolean isCursorStale() {
    return System.currentTimeMillis() - savedAt > GRACE_MILLIS && !ends.cursor(phase).equals(saved);
  }

  void saveCursor(Db db) {
    TransactionCursor cursor = ends.cursor(phase);
    if (!cursor.equals(saved)) {
      cursor.write(db, settings.connector());
    }
    saved = cursor;
    savedAt = System.currentTimeMillis();
  }

  @Override
  public void close() {
    stall.end();
    ends.close();
  }
}
