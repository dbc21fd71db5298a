package dev.pawl.kafka;

import static java.util.Objects.requireNonNull;

import dev.pawl.checkpoint.LogRange;
import dev.pawl.checkpoint.TransactionCursor;
import dev.pawl.debezium.TransactionBoundary;
import dev.pawl.model.Clock;
import dev.pawl.model.Partition;
import dev.pawl.model.Stop;
import dev.pawl.model.StopCode;
import dev.pawl.model.StopException;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.connect.errors.DataException;
import org.jspecify.annotations.Nullable;

/**
 * Reads `transaction.topic`, and queues the END of each source transaction once, in commit order.
 */
public final class TransactionTopicReader implements AutoCloseable {
  /**
   * The END of a transaction.
   *
   * @param interrupted whether Debezium restarted in the middle, after which it may count from 1
   * @param sentAt when Kafka had it at the latest, in milliseconds
   * @param earlierUse the source time of a finished transaction with the same id, whose changes can
   *     still be repeated; or -1
   */
  public record End(
      TransactionBoundary boundary,
      long offset,
      boolean interrupted,
      long sentAt,
      long earlierUse) {}

  private static final int MAX_QUEUED = 20_000;

  /** A restarted source publishes transactions again. One from further back is told by its time. */
  private static final int MAX_REMEMBERED = 50_000;

  private final KafkaMetadata kafka;
  private final Partition partition;
  private final TopicValueReader values;
  private final Map<String, End> queued = new LinkedHashMap<>();
  private final Map<String, Long> finished =
      new LinkedHashMap<>() {
        @Override
        protected boolean removeEldestEntry(Map.Entry<String, Long> eldest) {
          return size() > MAX_REMEMBERED;
        }
      };
  private final Set<String> interrupted = new HashSet<>();
  private final Clock clock;
  private KafkaMetadata.@Nullable Tail tail;

  /** Records that were polled and must wait, because the first reuses a queued transaction's id. */
  private final Deque<ConsumerRecord<byte[], byte[]>> waiting = new ArrayDeque<>();

  private @Nullable TransactionBoundary reuse;
  private boolean hasSeenBegins;
  private @Nullable String open;
  private long openedAt;
  private String topicId;
  private long next;
  private long read;
  private long lookAt;

  public TransactionTopicReader(
      KafkaMetadata kafka,
      Clock clock,
      String topic,
      TopicValueReader.Options converter,
      String topicId,
      long next) {
    values = new TopicValueReader(converter);
    this.clock = clock;
    this.kafka = kafka;
    this.partition = new Partition(topic, 0);
    this.topicId = topicId;
    this.next = next;
  }

  /** Reads what has arrived. A topic that has lost records is a stop, unless {@code forgiving}. */
  public void poll(boolean forgiving) {
    if (tail == null) {
      attach(forgiving);
    }
    if (tail == null || queued.size() >= MAX_QUEUED) {
      return;
    }
    if (waiting.isEmpty()) {
      tail.poll().forEach(waiting::add);
    }
    while (!waiting.isEmpty() && take(waiting.getFirst())) {
      read = waiting.removeFirst().offset() + 1;
    }
  }

  /** Whether Kafka has no END that could be read and has not been. */
  public boolean isAtEnd() {
    return tail == null || !waiting.isEmpty() || queued.size() >= MAX_QUEUED || tail.isAtEnd();
  }

  /**
   * The source time from which a restored source is known to use ids again, if that is after this
   * END. Reading stops at the first such id, so any id in the queue may be among them.
   */
  public long reuseOf(End end) {
    return reuse != null && reuse.time() > end.boundary().time()
        ? 1000 * reuse.time()
        : Long.MAX_VALUE;
  }

  /** The topic does not exist until the source's first transaction. */
  private void attach(boolean forgiving) {
    if (clock.millis() < lookAt) {
      return;
    }
    lookAt = clock.millis() + 500;
    int partitions = kafka.partitions(partition.topic()::equals).size();
    if (partitions > 1) {
      throw new StopException(
          new Stop(
              StopCode.INVALID_RECEIPT,
              "the transaction topic is unfit: "
                  + partition.topic()
                  + " has several partitions, so it shows no order of commits",
              "create it again with one partition"));
    }
    if (partitions == 1) {
      LogRange extent = requireNonNull(kafka.extents(List.of(partition)).get(partition));
      boolean intact =
          topicId.equals(extent.topicId()) && extent.start() <= next && next <= extent.end();
      if (!intact && !topicId.isEmpty() && !forgiving) {
        throw new StopException(
            new Stop(
                    StopCode.INVALID_RECEIPT,
                    "records are missing from Kafka: the transaction topic expired or was made again before it was read",
                    "run `pawl accept` for this connector and restart the task")
                .at(partition, next));
      }
      next = intact ? next : extent.start();
      topicId = extent.topicId();
      tail = kafka.tail(partition, Math.max(extent.start(), next - 2L * MAX_REMEMBERED));
    }
  }

  /** Returns false if the record must wait until an earlier transaction is finished. */
  private boolean take(ConsumerRecord<byte[], byte[]> record) {
    if (record.value() == null) {
      return true;
    }
    TransactionBoundary boundary = parse(record);
    String id = boundary.transaction();
    if (!boundary.end()) {
      if (open != null) {
        interrupted.add(open);
      }
      open = id;
      openedAt = boundary.time();
      hasSeenBegins = true;
      return true;
    }
    if (id.equals(open) && openedAt > boundary.time()) {
      boundary = new TransactionBoundary(true, id, openedAt, boundary.counts());
    }
    End namesake = queued.get(id);
    reuse = namesake != null && reusesId(boundary, namesake.boundary().time()) ? boundary : null;
    if (reuse != null) {
      return false;
    }
    Long finishedAt = finished.get(id);
    boolean isNew =
        finishedAt != null
            ? reusesId(boundary, finishedAt)
            : finished.size() < MAX_REMEMBERED
                || boundary.time() >= finished.values().iterator().next();
    open = null;
    boolean wasInterrupted = interrupted.remove(id);
    if (record.offset() < next) {
      remember(boundary);
    } else if (isNew) {
      queued.putIfAbsent(
          id,
          new End(
              boundary,
              record.offset(),
              wasInterrupted,
              Math.min(record.timestamp(), clock.millis()),
              finishedAt == null ? -1 : 1000 * finishedAt + 999));
    }
    return true;
  }

  /**
   * A transaction that is published again has its old commit time, and a restored source's has a
   * later one. Its BEGIN tells, because an END can have the time of whatever made Debezium send it.
   */
  private boolean reusesId(TransactionBoundary end, long earlierTime) {
    return hasSeenBegins
        ? end.transaction().equals(open) && openedAt > earlierTime
        : end.time() > earlierTime;
  }

  private TransactionBoundary parse(ConsumerRecord<byte[], byte[]> record) {
    String problem = "the record is not a transaction boundary";
    try {
      TransactionBoundary boundary = TransactionBoundary.of(values.read(record));
      if (boundary != null) {
        return boundary;
      }
    } catch (DataException e) {
      problem += " (" + e.getMessage() + ")";
    }
    throw new StopException(
        new Stop(
                StopCode.INVALID_DELIVERY,
                problem,
                "set transaction.topic to Debezium's transaction topic, written as JSON or with this connector's value.converter")
            .at(partition, record.offset()));
  }

  private void remember(TransactionBoundary boundary) {
    finished.put(boundary.transaction(), boundary.time());
  }

  public @Nullable End first() {
    return queued.isEmpty() ? null : queued.values().iterator().next();
  }

  public void finish(End end) {
    queued.remove(end.boundary().transaction());
    remember(end.boundary());
    next = end.offset() + 1;
  }

  public @Nullable End queued(String transaction) {
    return queued.get(transaction);
  }

  public boolean isFinished(String transaction) {
    return finished.containsKey(transaction);
  }

  /** Whether no transaction is known to have begun and not finished. */
  public boolean isIdle() {
    return queued.isEmpty() && open == null;
  }

  public TransactionCursor cursor(TransactionCursor.Phase phase) {
    return new TransactionCursor(topicId, isIdle() ? Math.max(next, read) : next, phase);
  }

  @Override
  public void close() {
    values.close();
    if (tail != null) {
      tail.close();
    }
  }
}
