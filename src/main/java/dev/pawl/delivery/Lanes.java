package dev.pawl.delivery;

import static java.util.Objects.requireNonNull;

import dev.pawl.core.Entry;
import dev.pawl.core.Partition;
import java.util.ArrayList;
import java.util.Collection;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.PriorityQueue;
import java.util.TreeMap;
import java.util.function.Predicate;
import org.apache.kafka.common.errors.InterruptException;
import org.jspecify.annotations.Nullable;

/**
 * The assigned partitions, and all that the task's thread and the writer share. Both lock this
 * object, and neither does any I/O while it holds the lock.
 */
final class Lanes {
  final Map<Partition, Lane> byPartition = new TreeMap<>();

  /** Until when more records are worth waiting for, in {@link System#nanoTime} terms. */
  long lingerUntil = System.nanoTime();

  /** Whether offsets are kept from Connect, because the target is not yet what they would imply. */
  boolean sweepDue;

  @Nullable RuntimeException failure;

  synchronized List<Lane> in(Lane.State state) {
    return byPartition.values().stream().filter(lane -> lane.state == state).toList();
  }

  synchronized long bytes() {
    return byPartition.values().stream().mapToLong(lane -> lane.bytes).sum();
  }

  /** Whether the lanes that can flow hold this many full batches. */
  synchronized boolean isFull(Settings settings, int batches) {
    long bytes = 0;
    long count = 0;
    for (Lane lane : byPartition.values()) {
      if (lane.hold == null) {
        bytes += lane.bytes;
        count += lane.entries.size();
      }
    }
    return bytes >= settings.bufferBytes() / 2 * batches
        || count >= (long) settings.batchSize() * batches;
  }

  /**
   * Hands the writer the entries of some lanes, in source order as far as each lane's own order
   * allows. That is the order in which rows that depend on each other can be written.
   */
  synchronized List<Entry> take(
      Collection<Lane> from, int maxEntries, long maxBytes, Predicate<Entry> allowed) {
    PriorityQueue<Lane> heads =
        new PriorityQueue<>(Comparator.comparing(lane -> requireNonNull(lane.head()).position()));
    Predicate<Lane> ready =
        lane -> lane.head() != null && allowed.test(requireNonNull(lane.head()));
    from.stream().filter(ready).forEach(heads::add);
    List<Entry> entries = new ArrayList<>();
    long bytes = 0;
    while (!heads.isEmpty() && entries.size() < maxEntries && bytes < maxBytes) {
      Lane lane = heads.remove();
      Entry entry = lane.entries.get(lane.taken++);
      entries.add(entry);
      bytes += entry.bytes();
      if (ready.test(lane)) {
        heads.add(lane);
      }
    }
    return entries;
  }

  /** Waits a moment if more records are worth waiting for, and returns whether they were. */
  synchronized boolean linger(Settings settings) {
    long millis = isFull(settings, 1) ? 0 : (lingerUntil - System.nanoTime()) / 1_000_000;
    if (millis > 0) {
      await(millis);
    }
    return millis > 0;
  }

  /** Waits for the other thread, or for the time to pass. */
  @SuppressWarnings("WaitNotInLoop") // Every caller is a loop that looks at everything again.
  synchronized void await(long millis) {
    try {
      wait(millis);
    } catch (InterruptedException e) {
      throw new InterruptException(e);
    }
  }
}
