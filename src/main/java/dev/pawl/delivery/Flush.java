package dev.pawl.delivery;

import static java.util.Objects.requireNonNull;

import dev.pawl.core.Checkpoint;
import dev.pawl.core.Entry;
import dev.pawl.core.Partition;
import dev.pawl.core.Stop;
import dev.pawl.postgres.Commit;
import dev.pawl.postgres.Db;
import java.util.Collection;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.Predicate;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/** One transaction: the entries that some lanes handed over, and those lanes' checkpoints. */
final class Flush {
  private final Db db;

  private final Lanes lanes;
  private final Map<Partition, Lane> members = new HashMap<>();

  private final Commit commit;
  private final Supplier<Map<String, String>> topicIds;
  private final long began = System.nanoTime();

  /** The last entry that was applied, and the offset that should come next. */
  private final Map<Partition, Entry> last = new HashMap<>();

  private final Map<Partition, Long> next = new HashMap<>();

  private final Holes holes;

  private Map<Partition, Commit.Hold> holds = Map.of();

  /** Starts on lanes whose checkpoints are locked and verified. */
  Flush(
      Db db,
      Log log,
      Lanes lanes,
      Collection<Lane> from,
      Map<Partition, Checkpoint> checkpoints,
      Commit commit) {
    this.db = db;
    holes = new Holes(log, checkpoints);
    this.lanes = lanes;

    this.commit = commit;
    for (Lane lane : from) {
      members.put(lane.partition, lane);
      next.put(lane.partition, lane.done);
    }
    topicIds = log.recentTopicIds(members.keySet());
  }

  /** Applies entries that the lanes have handed over, and returns the partitions that must wait. */
  Map<Partition, Commit.Hold> apply(
      List<Entry> entries, Predicate<Entry> settled, boolean complete) {
    Map<Partition, Entry> previous = new HashMap<>(last);
    for (Entry entry : entries) {
      noteNext(entry.partition(), previous.put(entry.partition(), entry), entry.offset());
    }
    // A changed log explains whatever its records would do, so it is looked for first.
    holes.requireHarmless();
    try {
      holds = commit.apply(entries, settled, complete);
    } catch (Stop stop) {
      requireLogUnchanged();
      throw stop;
    }
    Set<Partition> stopped = new HashSet<>();
    Map<Partition, Integer> applied = new HashMap<>();
    for (Entry entry : entries) {
      Commit.Hold hold = holds.get(entry.partition());
      if (hold != null && hold.entry().offset() == entry.offset()) {
        stopped.add(entry.partition());
      }
      if (!stopped.contains(entry.partition())) {
        applied.merge(entry.partition(), 1, Integer::sum);
        last.put(entry.partition(), entry);
      }
    }
    last.forEach((partition, entry) -> next.put(partition, entry.offset() + 1));
    synchronized (lanes) {
      members.values().forEach(lane -> lane.release(applied.getOrDefault(lane.partition, 0)));
    }
    return holds;
  }

  /** Applies entries that need nothing from outside themselves, so that none is left waiting. */
  void applyAll(List<Entry> entries) {
    Map<Partition, Commit.Hold> waiting = apply(entries, entry -> false, false);
    while (!waiting.isEmpty()) {
      Map<Partition, Commit.Hold> at = waiting;
      for (Commit.Hold hold : at.values()) {
        if (hold.isForLock()) {
          throw hold.reason();
        }
      }
      List<Entry> rest =
          entries.stream()
              .filter(
                  entry ->
                      at.containsKey(entry.partition())
                          && entry.offset() >= at.get(entry.partition()).entry().offset())
              .toList();
      Entry first = rest.get(0);
      waiting =
          apply(
              rest,
              entry ->
                  entry.offset() == first.offset() && entry.partition().equals(first.partition()),
              false);
    }
  }

  /** Moves the empty lanes over the offsets that a transform dropped. */
  void passOverDropped() {
    synchronized (lanes) {
      for (Lane lane : members.values()) {
        long from = requireNonNull(next.get(lane.partition));
        if (lane.entries.isEmpty() && lane.received > from) {
          noteNext(lane.partition, last.get(lane.partition), lane.received);
          next.put(lane.partition, lane.received);
          commit.passOver(lane.partition, lane.received);
        }
      }
    }
  }

  private void noteNext(Partition partition, @Nullable Entry previous, long offset) {
    holes.note(
        requireNonNull(members.get(partition)),
        previous == null ? requireNonNull(next.get(partition)) : previous.offset() + 1,
        offset,
        previous == null ? 0 : previous.sentAt());
  }

  private void requireLogUnchanged() {
    holes.noteTopicIds(topicIds.get());
    holes.requireHarmless();
  }

  /** Commits. What it returns tells the lanes, which lets Connect commit their offsets. */
  Runnable commit(Meters meters) {
    requireLogUnchanged();
    Map<Partition, Checkpoint> after = commit.finish();
    db.commit();
    meters.committed(commit.tally(), System.nanoTime() - began);
    return () -> {
      synchronized (lanes) {
        members.forEach(
            (partition, lane) -> {
              lane.checkpoint = after.get(partition);
              lane.done = requireNonNull(next.get(partition));
              lane.doneDeletedKey =
                  last.containsKey(partition)
                      ? last.get(partition).deletedKey()
                      : lane.doneDeletedKey;
              lane.hold = holds.get(partition);
            });
      }
    };
  }

  List<Stop> rejections() {
    return commit.tally().rejections;
  }

  boolean hadReads() {
    return commit.tally().hadReads;
  }

  /** After a rollback, has the lanes read again whatever they had let go of. */
  void abandon() {
    synchronized (lanes) {
      last.keySet().forEach(partition -> requireNonNull(members.get(partition)).trim(0));
      members.values().forEach(lane -> lane.taken = 0);
    }
  }
}
