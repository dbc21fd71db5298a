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

/** One transaction: the entries that some lanes handed over, and those lanes' checkpoints. */
final class Flush {
  private final Db db;
  private final Log log;
  private final Lanes lanes;
  private final Map<Partition, Lane> members = new HashMap<>();
  private final Map<Partition, Checkpoint> checkpoints;
  private final Commit commit;
  private final Supplier<Map<String, String>> topicIds;
  private final long began = System.nanoTime();

  /** The last entry that was applied, and the offset that should come next. */
  private final Map<Partition, Entry> last = new HashMap<>();

  private final Map<Partition, Long> next = new HashMap<>();

  /** For each partition whose offsets jumped, the first one that did not come. */
  private final Map<Partition, Long> holes = new HashMap<>();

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
    this.log = log;
    this.lanes = lanes;
    this.checkpoints = checkpoints;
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
    Map<Partition, Long> expected = new HashMap<>(next);
    for (Entry entry : entries) {
      noteJump(
          entry.partition(),
          requireNonNull(expected.put(entry.partition(), entry.offset() + 1)),
          entry.offset());
    }
    // A changed log explains whatever its records would do, so it is looked for first.
    requireLogUnchanged(false);
    try {
      holds = commit.apply(entries, settled, complete);
    } catch (Stop stop) {
      requireLogUnchanged(true);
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
          noteJump(lane.partition, from, lane.received);
          next.put(lane.partition, lane.received);
          commit.passOver(lane.partition, lane.received);
        }
      }
    }
  }

  private void noteJump(Partition partition, long expected, long actual) {
    long resume = requireNonNull(checkpoints.get(partition)).resume();
    if (actual < expected || (actual > expected && actual > resume)) {
      holes.putIfAbsent(partition, Math.max(expected, resume));
    }
  }

  /** Most holes are compaction, markers or filters. Retention shows in where the log now starts. */
  private void requireLogUnchanged(boolean withIds) {
    if (withIds) {
      Map<String, String> ids = topicIds.get();
      checkpoints.forEach(
          (partition, checkpoint) -> {
            if (!checkpoint.topicId().equals(ids.get(partition.topic()))) {
              holes.putIfAbsent(partition, checkpoint.resume());
            }
          });
    }
    if (!holes.isEmpty()) {
      log.extents(holes.keySet())
          .forEach(
              (partition, extent) ->
                  extent.requireSupplies(
                      partition,
                      requireNonNull(checkpoints.get(partition)),
                      requireNonNull(holes.get(partition))));
      holes.clear();
    }
  }

  /** Commits. What it returns tells the lanes, which lets Connect commit their offsets. */
  Runnable commit(Meters meters) {
    requireLogUnchanged(true);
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
