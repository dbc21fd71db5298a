package dev.pawl.transaction;

import static java.util.Objects.requireNonNull;

import dev.pawl.buffer.PartitionBuffer;
import dev.pawl.buffer.TaskBuffer;
import dev.pawl.checkpoint.Checkpoint;
import dev.pawl.checkpoint.LogRange;
import dev.pawl.checkpoint.TransactionCursor;
import dev.pawl.checkpoint.TransactionCursor.Phase;
import dev.pawl.kafka.EndOffsets;
import dev.pawl.kafka.KafkaMetadata;
import dev.pawl.kafka.TopicValueReader;
import dev.pawl.kafka.TransactionTopicReader;
import dev.pawl.model.ChangeSource;
import dev.pawl.model.Clock;
import dev.pawl.model.DecodedRecord;
import dev.pawl.model.Partition;
import dev.pawl.plan.Decision;
import dev.pawl.source.Position;
import dev.pawl.source.SourceTime;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.Set;
import java.util.function.Predicate;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * Lets records through in whole source transactions, in commit order.
 *
 * <p>A transaction that outgrows the buffer is let through in parts, which the caller keeps in one
 * open transaction of the target. A gate lives as long as its partitions and its connection do.
 */
public final class SourceTransactionGate implements AutoCloseable {
  /**
   * The settings of whole transactions.
   *
   * @param subscribes whether the connector reads a topic
   */
  public record Options(
      String topic,
      TopicValueReader.Options converter,
      Duration timeout,
      Predicate<String> subscribes) {}

  /** An END can overtake its changes on other partitions by the time of one send. */
  private static final long GRACE_MILLIS = 1_000;

  /**
   * The nodes of a source that is a cluster are taken to publish within this time of each other.
   */
  private static final long DISORDER = 60 * SourceTime.SECOND;

  private final KafkaMetadata kafka;
  private final Options options;
  private final Clock clock;
  private final TaskBuffer buffer;
  private final List<PartitionBuffer> owned;
  private final Map<Partition, PartitionBuffer> byPartition;

  private final TransactionTopicReader ends;
  private final IncompleteTransactionTimer timer;
  private final Map<String, Boolean> isRead = new HashMap<>();
  private final long openedAt;

  /**
   * The partitions with skipped records that may belong to transactions which are still to come.
   */
  private final Set<Partition> skippedAhead = new HashSet<>();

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
  private @Nullable PendingSourceTransaction current;
  private @Nullable EndOffsets endOffsets;
  private boolean wantsEndOffsets;

  /** Whether snapshot reads may still be on their way, which a transaction must not overtake. */
  private boolean afterSnapshot = true;

  /**
   * Opens the gate on the partitions that the task owns.
   *
   * @param knownTables the source tables that the connector has met
   * @param saved where an earlier gate had come to
   */
  public SourceTransactionGate(
      Options options,
      KafkaMetadata kafka,
      Clock clock,
      TaskBuffer buffer,
      List<PartitionBuffer> owned,
      Set<String> knownTables,
      @Nullable TransactionCursor saved) {
    this.options = options;
    this.kafka = kafka;
    this.clock = clock;
    this.saved = saved;
    openedAt = clock.millis();
    this.buffer = buffer;
    this.owned = owned;
    byPartition =
        owned.stream()
            .collect(
                Collectors.toMap(
                    partitionBuffer -> partitionBuffer.partition(),
                    partitionBuffer -> partitionBuffer));
    timer = new IncompleteTransactionTimer(options.timeout(), clock);
    knownTables.forEach(table -> isRead.put(table, true));
    for (PartitionBuffer partitionBuffer : owned) {
      if (partitionBuffer.checkpoint().skipped().length > 0) {
        skippedAhead.add(partitionBuffer.partition());
      }
      Checkpoint.Reached stored = partitionBuffer.checkpoint().reached();
      reachedTime = Math.max(reachedTime, stored.highWater().time());
      if (reached.isBelow(stored.position())) {
        reached = stored.position();
        begunBefore = stored.transaction();
      }
    }
    if (saved != null) {
      phase = saved.phase();
    } else if (!reached.equals(Position.ZERO)) {
      phase = Phase.JOINING;
    } else {
      phase =
          kafka.extents(byPartition.keySet()).values().stream()
                  .anyMatch(extent -> extent.start() > 0)
              ? Phase.FORGIVING
              : Phase.WHOLE;
    }
    ends =
        new TransactionTopicReader(
            kafka,
            clock,
            options.topic(),
            options.converter(),
            saved == null ? "" : saved.topicId(),
            saved == null ? 0 : saved.next());
  }

  public boolean isFor(List<PartitionBuffer> assigned) {
    return owned.equals(assigned);
  }

  /** Does the I/O that {@link #release} must not. */
  public void listen() {
    ends.poll(phase == Phase.FORGIVING);
    if (wantsEndOffsets) {
      wantsEndOffsets = false;
      endOffsets = EndOffsets.read(kafka, options.subscribes(), clock);
    }
    if (timer.wantsALook()) {
      timer.looked(
          ends.isAtEnd() && hasAllThatCanCome(EndOffsets.read(kafka, options.subscribes(), clock)));
    }
  }

  /** Whether no partition can still bring a record of the transaction that is awaited. */
  private boolean hasAllThatCanCome(EndOffsets now) {
    return current == null
        || (!hasUnassigned(now)
            && current.runs.stream()
                .allMatch(
                    run -> {
                      LogRange extent = now.extents().get(run.partitionBuffer().partition());
                      return run.overtaken()
                          || run.partitionBuffer().isPaused()
                          || extent == null
                          || run.partitionBuffer().received() >= extent.end();
                    }));
  }

  /** Takes whole transactions from the partitions, or the next part of one that outgrows them. */
  public List<DecodedRecord> release(int maxRecords) {
    return buffer.atomically(() -> releaseLocked(maxRecords));
  }

  private List<DecodedRecord> releaseLocked(int maxRecords) {
    List<DecodedRecord> records = new ArrayList<>();
    boolean wasMidTransaction = isMidTransaction();
    for (TransactionTopicReader.End end = ends.first();
        end != null && records.size() < maxRecords;
        end = ends.first()) {
      current = current != null ? current : new PendingSourceTransaction(end);
      current.scan(owned, this::isLoose, current.started, ends.reuseOf(end));
      if (!isWhole(current)) {
        if (records.isEmpty()) {
          releasePart(current, records);
        }
        break;
      }
      current.take(PendingSourceTransaction.Run::upToLastMember, Long.MAX_VALUE, records);
      reached = reached.max(current.highest);
      reachedTime =
          Math.max(reachedTime, Math.max(current.latestTime, 1000 * end.boundary().time() + 999));
      ends.finish(end);
      current = null;
      timer.end();
      if (wasMidTransaction) {
        break;
      }
    }
    if (records.isEmpty()) {
      timer.watch(lacks(), heads().findFirst(), heads().anyMatch(this::isHeldForOthers));
    }
    return records;
  }

  private boolean isWhole(PendingSourceTransaction pending) {
    pending.seen.keySet().forEach(table -> isRead.put(table, true));
    boolean counted = pending.isCounted(this::isRead);
    boolean isNew =
        reached.isBelow(pending.highest.withOrdinal(0))
            && !pending.end.boundary().transaction().equals(begunBefore);
    if (!counted && (phase == Phase.WHOLE || (phase == Phase.JOINING && isNew))) {
      return false;
    }
    boolean touchesNothing = counted && pending.seen.isEmpty();
    if (!touchesNothing && (!counted || afterSnapshot || pending.end.interrupted())) {
      if (!pending.runs.stream().allMatch(run -> isExhausted(run, pending.end))
          || (endOffsets != null && hasUnassigned(endOffsets))) {
        return false;
      }
      afterSnapshot = false;
    }
    pending.runs.stream()
        .filter(run -> run.upToLastMember() > 0)
        .forEach(run -> skippedAhead.remove(run.partitionBuffer().partition()));
    // A whole transaction can precede one whose records were skipped, on another partition.
    boolean pastAllSkips =
        phase != Phase.FORGIVING || skippedAhead.isEmpty() || pending.end.sentAt() > openedAt;
    if (counted && isNew && pastAllSkips) {
      phase = Phase.WHOLE;
    }
    return true;
  }

  /** Whether no more of the transaction can come on a partition. */
  private boolean isExhausted(PendingSourceTransaction.Run run, TransactionTopicReader.End end) {
    PartitionBuffer partitionBuffer = run.partitionBuffer();
    if (hasNoMore(run, end)) {
      return true;
    }
    if (endOffsets == null || endOffsets.readAt() < end.sentAt() + GRACE_MILLIS) {
      wantsEndOffsets = clock.millis() >= end.sentAt() + GRACE_MILLIS;
      return false;
    }
    LogRange extent = endOffsets.extents().get(partitionBuffer.partition());
    return partitionBuffer.peek(run.length()) == null
        && (extent == null || partitionBuffer.received() >= extent.end());
  }

  /**
   * A snapshot's read that was sent after the END may be held for a row that is behind the
   * transaction.
   */
  private static boolean hasNoMore(
      PendingSourceTransaction.Run run, TransactionTopicReader.End end) {
    Decision.Hold hold = run.partitionBuffer().hold();
    return run.overtaken() || (hold != null && hold.record().sentAt() >= end.sentAt());
  }

  /** Whether a topic has records and Connect has not found it yet. */
  private boolean hasUnassigned(EndOffsets now) {
    return now.extents().entrySet().stream()
        .anyMatch(
            partition ->
                !byPartition.containsKey(partition.getKey())
                    && partition.getValue().end() > partition.getValue().start());
  }

  /**
   * Lets through the first part of a transaction that has outgrown the buffer. If one partition has
   * brought its changes up to number 900 and another up to 700, those up to 700 can go.
   */
  private void releasePart(PendingSourceTransaction pending, List<DecodedRecord> into) {
    boolean outgrown =
        pending.runs.stream()
            .anyMatch(
                run ->
                    run.partitionBuffer().isPaused()
                        && run.upToLastMember() > 0
                        && !run.overtaken());
    if (!outgrown && !pending.started) {
      return;
    }
    boolean looseFirst =
        pending.runs.stream()
            .anyMatch(
                run ->
                    !hasNoMore(run, pending.end)
                        && run.partitionBuffer().peek(run.length()) != null);
    if (!looseFirst) {
      long maxOrder =
          pending.runs.stream()
              .filter(run -> !isExhausted(run, pending.end))
              .mapToLong(PendingSourceTransaction.Run::lastOrder)
              .min()
              .orElse(Long.MAX_VALUE);
      pending.take(PendingSourceTransaction.Run::length, maxOrder, into);
    }
  }

  /**
   * A table is read if a record of it has come, or if the connector subscribes to its usual topic.
   */
  private boolean isRead(String table) {
    return isRead.computeIfAbsent(
        table,
        // Some sources name the database here, and leave it out of the topic.
        name ->
            subscribesTo(name)
                || (name.matches(".+\\..+\\..+")
                    && subscribesTo(name.substring(name.indexOf('.') + 1))));
  }

  private boolean subscribesTo(String table) {
    String prefix = options.topic().substring(0, options.topic().lastIndexOf('.') + 1);
    return options.subscribes().test(prefix + table.replaceAll("[^A-Za-z0-9._-]", "_"));
  }

  /** Whether a record belongs to no transaction that is still to be let through. */
  public boolean isLoose(DecodedRecord record) {
    DecodedRecord.Membership membership = record.membership();
    Checkpoint checkpoint = requireNonNull(byPartition.get(record.partition())).checkpoint();
    if (membership == null || record.offset() < checkpoint.next()) {
      return true;
    }
    TransactionTopicReader.End awaited = ends.queued(membership.transaction());
    if (awaited != null) {
      return record.time() <= awaited.earlierUse();
    }
    TransactionTopicReader.End first = ends.first();
    boolean positioned = !record.changes().isEmpty();
    boolean endExpired =
        phase != Phase.WHOLE && first != null && record.time() / 1000 < first.boundary().time();
    boolean mayBeRepeat = reachedTime == 0 || record.time() <= reachedTime;
    ChangeSource source = record.source();
    boolean positionTells =
        source != null
            && (source.traits().publishesInLogOrder()
                ? mayBeRepeat
                : record.time() < reachedTime - DISORDER
                    && checkpoint.positionOf(record).isBelow(checkpoint.reached().position()));
    return (mayBeRepeat && ends.isFinished(membership.transaction()))
        || (positioned
            && (endExpired
                || (positionTells
                    && !reached.isBelow(checkpoint.positionOf(record).withOrdinal(0)))));
  }

  /** What the gate waits for, or nothing if it waits only for work that is under way. */
  private String lacks() {
    if (heads().anyMatch(first -> isLoose(first) && !isHeldForOthers(first))) {
      return "";
    }
    if (current != null) {
      return current.shortfall(this::isRead);
    }
    return heads()
        .filter(first -> !isLoose(first))
        .findFirst()
        .map(record -> requireNonNull(record.membership()).transaction())
        .map(
            transaction ->
                "source transaction " + transaction + " has no END record in " + options.topic())
        .orElse("");
  }

  private boolean isHeldForOthers(DecodedRecord first) {
    Decision.Hold hold = requireNonNull(byPartition.get(first.partition())).hold();
    return hold != null && !hold.isOpenEnded();
  }

  private Stream<DecodedRecord> heads() {
    return owned.stream().map(partitionBuffer -> partitionBuffer.peek(0)).filter(Objects::nonNull);
  }

  /**
   * The partitions that a held record would wait for in vain. Their next transaction was sent after
   * it, or lacks records that can only be behind it.
   */
  public List<Partition> partitionsWaitingBehind(DecodedRecord held) {
    return heads()
        .filter(
            first ->
                !isLoose(first)
                    && (first.sentAt() >= held.sentAt() || timer.hasFoundNothingFor(GRACE_MILLIS)))
        .map(DecodedRecord::partition)
        .toList();
  }

  public boolean isMidTransaction() {
    return current != null && current.started;
  }

  public boolean isIdle() {
    return ends.isIdle() && heads().findAny().isEmpty();
  }

  public void awaitSnapshot() {
    afterSnapshot = true;
  }

  /** Whether transactions of other tables have moved the cursor, and it is time to store that. */
  public boolean isCursorStale() {
    return clock.millis() - savedAt > GRACE_MILLIS && !ends.cursor(phase).equals(saved);
  }

  /** What the gate has been waiting for, if anything. */
  public Optional<String> waitingFor() {
    return Optional.of(timer.waitingFor()).filter(lacks -> !lacks.isEmpty());
  }

  /** Stores the cursor, if it has moved, within the transaction that is about to commit. */
  public void saveCursor(java.util.function.Consumer<TransactionCursor> store) {
    TransactionCursor cursor = ends.cursor(phase);
    if (!cursor.equals(saved)) {
      store.accept(cursor);
    }
    saved = cursor;
    savedAt = clock.millis();
  }

  @Override
  public void close() {
    ends.close();
  }
}
