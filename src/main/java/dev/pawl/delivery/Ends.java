package dev.pawl.delivery;

import static java.util.Objects.requireNonNull;

import dev.pawl.core.Code;
import dev.pawl.core.Extent;
import dev.pawl.core.Partition;
import dev.pawl.core.Stop;
import dev.pawl.debezium.Boundary;
import dev.pawl.json.JsonReader;
import dev.pawl.postgres.TransactionCursor;
import java.time.Duration;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.apache.kafka.clients.consumer.Consumer;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.consumer.OffsetOutOfRangeException;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.errors.AuthorizationException;
import org.apache.kafka.connect.errors.DataException;
import org.jspecify.annotations.Nullable;

/**
 * Reads `transaction.topic`, and queues the END of each source transaction once, in commit order.
 */
final class Ends implements AutoCloseable {
  /**
   * The END of a transaction.
   *
   * @param interrupted whether Debezium restarted in the middle, after which it may count from 1
   * @param sentAt when Kafka had it at the latest, in milliseconds
   */
  record End(Boundary boundary, long offset, boolean interrupted, long sentAt) {}

  private static final int MAX_QUEUED = 20_000;

  /** A restarted source publishes transactions again. One from further back is told by its time. */
  private static final int MAX_REMEMBERED = 50_000;

  private final Log log;
  private final Partition partition;
  private final JsonReader json = new JsonReader();
  private final Map<String, End> queued = new LinkedHashMap<>();
  private final Map<String, Long> finished = new LinkedHashMap<>();
  private final Set<String> interrupted = new HashSet<>();
  private @Nullable Consumer<byte[], byte[]> consumer;

  /** Records that were polled and must wait, because the first reuses a queued transaction's id. */
  private final Deque<ConsumerRecord<byte[], byte[]>> waiting = new ArrayDeque<>();

  private @Nullable Boundary reuse;
  private boolean hasSeenBegins;
  private @Nullable String open;
  private String topicId;
  private long next;
  private long read;
  private long lookAt;

  Ends(Log log, String topic, String topicId, long next) {
    this.log = log;
    this.partition = new Partition(topic, 0);
    this.topicId = topicId;
    this.next = next;
  }

  /** Reads what has arrived. A topic that has lost records is a stop, unless {@code forgiving}. */
  void poll(boolean forgiving) {
    if (consumer == null) {
      attach(forgiving);
    }
    if (consumer == null || queued.size() >= MAX_QUEUED) {
      return;
    }
    try {
      if (waiting.isEmpty()) {
        consumer.poll(Duration.ZERO).forEach(waiting::add);
      }
    } catch (OffsetOutOfRangeException e) {
      throw new Outage("the transaction topic has changed", e);
    } catch (AuthorizationException e) {
      throw new Refused(e);
    }
    while (!waiting.isEmpty() && take(waiting.getFirst())) {
      read = waiting.removeFirst().offset() + 1;
    }
  }

  /** Whether Kafka has no END that could be read and has not been. */
  boolean isAtEnd() {
    if (consumer == null || !waiting.isEmpty() || queued.size() >= MAX_QUEUED) {
      return true;
    }
    TopicPartition name = Log.inKafka(partition);
    try {
      return consumer.position(name) >= consumer.endOffsets(List.of(name)).getOrDefault(name, 0L);
    } catch (org.apache.kafka.common.errors.TimeoutException e) {
      throw new Outage("Kafka does not answer: " + e.getMessage(), e);
    }
  }

  /** The source time of a later transaction with the id of this one, if its END has been read. */
  long reuseOf(End end) {
    return reuse != null && reuse.transaction().equals(end.boundary().transaction())
        ? 1000 * reuse.time()
        : Long.MAX_VALUE;
  }

  /** The topic does not exist until the source's first transaction. */
  private void attach(boolean forgiving) {
    if (System.currentTimeMillis() < lookAt) {
      return;
    }
    lookAt = System.currentTimeMillis() + 500;
    int partitions = log.partitions(partition.topic()::equals).size();
    if (partitions > 1) {
      throw new Stop(
          Code.INVALID_RECEIPT,
          partition.topic() + " has several partitions, so it shows no order of commits",
          "create it again with one partition");
    }
    if (partitions == 1) {
      Extent extent = requireNonNull(log.extents(List.of(partition)).get(partition));
      boolean intact =
          topicId.equals(extent.topicId()) && extent.start() <= next && next <= extent.end();
      if (!intact && !topicId.isEmpty() && !forgiving) {
        throw new Stop(
                Code.INVALID_RECEIPT,
                "the transaction topic expired or was made again before it was read",
                "run `pawl accept` for this connector and restart the task")
            .at(partition, next);
      }
      next = intact ? next : extent.start();
      topicId = extent.topicId();
      consumer = log.consumer(Map.of("max.poll.records", 5_000));
      consumer.assign(List.of(Log.inKafka(partition)));
      consumer.seek(Log.inKafka(partition), Math.max(extent.start(), next - 2L * MAX_REMEMBERED));
    }
  }

  /** Returns false if the record must wait until an earlier transaction is finished. */
  private boolean take(ConsumerRecord<byte[], byte[]> record) {
    if (record.value() == null) {
      return true;
    }
    Boundary boundary = parse(record);
    String id = boundary.transaction();
    if (!boundary.end()) {
      if (open != null) {
        interrupted.add(open);
      }
      open = id;
      hasSeenBegins = true;
      return true;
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
              Math.min(record.timestamp(), System.currentTimeMillis())));
    }
    return true;
  }

  /**
   * A transaction that is published again has its old commit time, and a restored source's has a
   * later one. So has an END that a restarted Debezium makes up, but that follows no BEGIN.
   */
  private boolean reusesId(Boundary end, long earlierTime) {
    return end.time() > earlierTime && (end.transaction().equals(open) || !hasSeenBegins);
  }

  private Boundary parse(ConsumerRecord<byte[], byte[]> record) {
    Boundary boundary;
    try {
      boundary = Boundary.of(json.read(partition.topic(), record.value(), true).value());
    } catch (DataException e) {
      boundary = null;
    }
    if (boundary == null) {
      throw new Stop(
              Code.INVALID_DELIVERY,
              "the record is not a transaction boundary in JSON",
              "set transaction.topic to Debezium's transaction topic, written with a JSON converter")
          .at(partition, record.offset());
    }
    return boundary;
  }

  private void remember(Boundary boundary) {
    finished.put(boundary.transaction(), boundary.time());
    if (finished.size() > MAX_REMEMBERED) {
      finished.remove(finished.keySet().iterator().next());
    }
  }

  @Nullable End first() {
    return queued.isEmpty() ? null : queued.values().iterator().next();
  }

  void finish(End end) {
    queued.remove(end.boundary().transaction());
    remember(end.boundary());
    next = end.offset() + 1;
  }

  boolean isQueued(String transaction) {
    return queued.containsKey(transaction);
  }

  boolean isFinished(String transaction) {
    return finished.containsKey(transaction);
  }

  /** Whether no transaction is known to have begun and not finished. */
  boolean isIdle() {
    return queued.isEmpty() && open == null;
  }

  TransactionCursor cursor(TransactionCursor.Phase phase) {
    return new TransactionCursor(topicId, isIdle() ? Math.max(next, read) : next, phase);
  }

  @Override
  public void close() {
    if (consumer != null) {
      consumer.close();
    }
  }
}
