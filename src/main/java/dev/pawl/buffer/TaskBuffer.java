package dev.pawl.buffer;

import dev.pawl.model.Clock;
import dev.pawl.model.DecodedRecord;
import dev.pawl.model.Partition;
import dev.pawl.source.Position;
import java.util.ArrayList;
import java.util.Collection;
import java.util.Comparator;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.PriorityQueue;
import java.util.Set;
import java.util.TreeMap;
import java.util.function.Predicate;
import java.util.function.Supplier;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;

/**
 * The assigned partitions, and all that Connect's thread and the writer share. Its monitor guards
 * them all, and nobody does I/O while holding it.
 */
public final class TaskBuffer {
  /** A poll this large shows a backlog, where a full batch is worth a short wait. */
  private static final int BACKLOG_RECORDS = 100;

  private static final long LINGER_MILLIS = 20;

  /** In a batch of this many topics, a table's statements cost more than its rows do. */
  private static final int MANY_TOPICS = 8;

  /** A partition's first waiting record. */
  private record Head(PartitionBuffer from, Position position) {}

  private final Map<Partition, PartitionBuffer> byPartition = new TreeMap<>();
  private final Clock clock;
  private final int batchRecords;
  private final long batchBytes;

  private long lingerUntil;
  private boolean hasNews;
  private boolean withholdsOffsets;
  private boolean withholdsLatestOffsets;
  private @Nullable RuntimeException failure;

  /** It holds two batches, so that one can fill while the other is written. */
  public TaskBuffer(int batchRecords, long maxBytes, Clock clock) {
    this.batchRecords = batchRecords;
    this.clock = clock;
    batchBytes = maxBytes / 2;
    lingerUntil = clock.elapsedMillis();
  }

  public synchronized void assign(Partition partition) {
    byPartition.put(partition, new PartitionBuffer(partition, this, clock));
  }

  public synchronized void revoke(Partition partition) {
    byPartition.remove(partition);
  }

  public synchronized @Nullable PartitionBuffer of(Partition partition) {
    return byPartition.get(partition);
  }

  public synchronized List<PartitionBuffer> all() {
    return List.copyOf(byPartition.values());
  }

  public synchronized List<PartitionBuffer> in(PartitionBuffer.State state) {
    return byPartition.values().stream().filter(buffer -> buffer.state() == state).toList();
  }

  /** Runs work that must see all partitions at one moment. */
  public synchronized <T> T atomically(Supplier<T> work) {
    return work.get();
  }

  public synchronized long bytes() {
    return byPartition.values().stream().mapToLong(PartitionBuffer::bytes).sum();
  }

  public synchronized boolean isFull() {
    return holdsBatches(2);
  }

  /** Whether a partition has more than its even share of one batch. */
  public synchronized boolean isOverItsShare(PartitionBuffer buffer) {
    return buffer.bytes() > batchBytes / byPartition.size()
        || buffer.size() > batchRecords / byPartition.size();
  }

  /** Held partitions do not count, or they would starve those that they wait for. */
  private boolean holdsBatches(int batches) {
    long bytes = 0;
    long count = 0;
    for (PartitionBuffer buffer : byPartition.values()) {
      if (buffer.hold() == null) {
        bytes += buffer.bytes();
        count += buffer.size();
      }
    }
    return bytes >= batchBytes * batches || count >= (long) batchRecords * batches;
  }

  /** Keeps the held partitions, which are outside the buffer's bound, to one batch in all. */
  public synchronized void bound(List<PartitionBuffer> held) {
    held.forEach(buffer -> buffer.shedTo(batchBytes / held.size()));
  }

  /** Notes a poll that brought records, and wakes the writer unless more are worth waiting for. */
  public synchronized void polled(int records) {
    lingerUntil = clock.elapsedMillis() + (records >= BACKLOG_RECORDS ? LINGER_MILLIS : 0);
    if (lingerMillis() == 0) {
      wakeWriter();
    }
  }

  /** How long more records are worth waiting for. */
  public synchronized long lingerMillis() {
    long left = lingerUntil - clock.elapsedMillis();
    return left <= 0 || holdsBatches(1) ? 0 : left;
  }

  /**
   * Hands the writer a batch from some partitions, in the source's order as far as each partition's
   * own order allows. That is the order in which rows that depend on each other can be written.
   */
  public synchronized List<DecodedRecord> take(
      Collection<PartitionBuffer> from, int maxRecords, Predicate<DecodedRecord> allowed) {
    PriorityQueue<Head> heads = new PriorityQueue<>(Comparator.comparing(Head::position));
    from.forEach(buffer -> offer(buffer, allowed, heads));
    if (heads.size() >= MANY_TOPICS) {
      keepWholeTopics(heads, maxRecords);
    }
    List<DecodedRecord> records = new ArrayList<>();
    long bytes = 0;
    while (!heads.isEmpty() && records.size() < maxRecords && bytes < batchBytes) {
      PartitionBuffer buffer = heads.remove().from();
      DecodedRecord record = buffer.take();
      records.add(record);
      bytes += record.bytes();
      offer(buffer, allowed, heads);
    }
    return records;
  }

  /**
   * Of a backlog over many topics, keeps the oldest that fit a batch, so that each is written once.
   */
  private void keepWholeTopics(PriorityQueue<Head> heads, int maxRecords) {
    Map<String, List<PartitionBuffer>> byTopic =
        heads.stream()
            .sorted(heads.comparator())
            .map(Head::from)
            .collect(
                Collectors.groupingBy(
                    buffer -> buffer.partition().topic(), LinkedHashMap::new, Collectors.toList()));
    Set<PartitionBuffer> kept = new HashSet<>();
    int topics = 0;
    long records = 0;
    long bytes = 0;
    for (List<PartitionBuffer> topic : byTopic.values()) {
      long more = topic.stream().mapToLong(PartitionBuffer::size).sum();
      bytes += topic.stream().mapToLong(PartitionBuffer::bytes).sum();
      if (records + more > maxRecords || bytes > batchBytes) {
        break;
      }
      kept.addAll(topic);
      records += more;
      topics++;
    }
    if (topics >= MANY_TOPICS && 2 * records >= maxRecords) {
      heads.removeIf(head -> !kept.contains(head.from()));
    }
  }

  private static void offer(
      PartitionBuffer buffer, Predicate<DecodedRecord> allowed, PriorityQueue<Head> heads) {
    DecodedRecord first = buffer.peek(0);
    if (first != null && allowed.test(first)) {
      heads.add(new Head(buffer, first.position()));
    }
  }

  /** Takes back whatever the writer has taken and not applied. */
  public synchronized void putBack() {
    byPartition.values().forEach(buffer -> buffer.release(0));
  }

  /** While a sweep is due, the target is not yet what the committed offsets would imply. */
  public synchronized void withholdOffsets(boolean withhold) {
    withholdsOffsets = withhold;
  }

  public synchronized boolean withholdsOffsets() {
    return withholdsOffsets;
  }

  /** While rows wait for a foreign key, Connect stays one commit behind on each partition. */
  public synchronized void withholdLatestOffsets(boolean withhold) {
    withholdsLatestOffsets = withhold;
  }

  public synchronized boolean withholdsLatestOffsets() {
    return withholdsLatestOffsets;
  }

  public synchronized void fail(RuntimeException cause) {
    failure = cause;
  }

  /** Raises the writer's failure, if it has had one, on the caller's thread. */
  public synchronized void throwIfFailed() {
    if (failure != null) {
      throw failure;
    }
  }

  public synchronized void wakeWriter() {
    hasNews = true;
    notifyAll();
  }

  /**
   * Waits for {@link #wakeWriter}, unless that has come since the last wait, or for the time to
   * pass.
   */
  @SuppressWarnings("WaitNotInLoop") // The caller is a loop that looks at everything again.
  public synchronized void awaitNews(long millis) throws InterruptedException {
    if (!hasNews) {
      wait(millis);
    }
    hasNews = false;
  }
}
