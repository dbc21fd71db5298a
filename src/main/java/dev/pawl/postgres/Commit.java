package dev.pawl.postgres;

import static java.util.Objects.requireNonNull;

import dev.pawl.core.Arrival;
import dev.pawl.core.Checkpoint;
import dev.pawl.core.Entry;
import dev.pawl.core.Json;
import dev.pawl.core.Partition;
import dev.pawl.core.Position;
import dev.pawl.core.Stop;
import dev.pawl.core.Toast;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.LongSummaryStatistics;
import java.util.Map;
import java.util.TreeMap;
import java.util.function.Predicate;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;

/**
 * The work of one transaction: applies entries, and moves their checkpoints with them.
 *
 * <p>Entries are tried all at once. If that fails they are halved, in order, down to the one at
 * fault, which is then held, rejected or the reason to stop. Halving also takes a mirror through
 * the steps that its constraints need.
 */
public final class Commit {
  /** The settings that bear on a write. */
  public record Options(
      String connector,
      boolean history,
      boolean tolerant,
      boolean deadLetters,
      Toast.DoubtfulNull doubtfulNull) {}

  /** The entry at which a partition waits, for another partition or for a lock. */
  public record Hold(Entry entry, Position position, Stop reason) {
    public boolean isForLock() {
      return reason.awaits() == Stop.Awaits.A_LOCK;
    }
  }

  private final Db db;
  private final Tables tables;
  private final Options options;
  private final Map<Partition, Advance> advances = new HashMap<>();
  private final Tally tally = new Tally();
  private final int maxRun;
  private final Snapshots.Streamed streamed = new Snapshots.Streamed();
  private final Map<Partition, Hold> holds = new HashMap<>();
  private final List<Entry> heldBack = new ArrayList<>();
  private Predicate<Entry> settled = entry -> false;
  private boolean checkDeferred;
  private boolean ranUserCode;
  private @Nullable Long batch;
  private Counts counts = Counts.NONE;

  /**
   * Starts work on partitions whose checkpoints the open transaction has locked.
   *
   * @param maxRun the most entries that one statement may be about
   */
  public Commit(
      Db db, Tables tables, Options options, Map<Partition, Checkpoint> checkpoints, int maxRun) {
    this.maxRun = maxRun;
    this.db = db;
    this.tables = tables;
    this.options = options;
    checkpoints.forEach(
        (partition, checkpoint) -> advances.put(partition, new Advance(checkpoint)));
  }

  /**
   * Applies entries, each partition's in order, up to the first of a partition that must wait.
   *
   * @param isSettled tells the entries for which waiting is no use any more
   * @param complete whether deferrable constraints must hold after these entries
   */
  public Map<Partition, Hold> apply(
      List<Entry> entries, Predicate<Entry> isSettled, boolean complete) {
    settled = isSettled;
    checkDeferred = complete;
    findRejected(entries);
    List<Entry> pending = entries;
    while (true) {
      holds.clear();
      heldBack.clear();
      int from = 0;
      for (int i = 0; i < pending.size(); i++) {
        if (pending.get(i).isTruncate()) {
          applyOrHalve(pending.subList(from, i));
          applyOrHalve(pending.subList(i, i + 1));
          from = i + 1;
        }
      }
      applyOrHalve(pending.subList(from, pending.size()));
      if (heldBack.isEmpty() || heldBack.size() == pending.size()) {
        return Map.copyOf(holds);
      }
      pending = List.copyOf(heldBack);
    }
  }

  private void applyOrHalve(List<Entry> run) {
    if (run.stream().allMatch(entry -> holds.containsKey(entry.partition()))) {
      heldBack.addAll(run);
      return;
    }
    if (run.size() > maxRun) {
      halve(run);
      return;
    }
    List<Entry> entries =
        holds.isEmpty()
            ? run
            : run.stream().filter(entry -> !holds.containsKey(entry.partition())).toList();
    try {
      write(entries);
      run.stream().filter(entry -> holds.containsKey(entry.partition())).forEach(heldBack::add);
    } catch (Stop | Conflict e) {
      if (run.size() > 1) {
        halve(run);
      } else if (e instanceof Stop stop) {
        resolve(run.get(0), stop.at(run.get(0).site()));
      } else {
        throw e;
      }
    }
  }

  private void halve(List<Entry> run) {
    applyOrHalve(run.subList(0, run.size() / 2));
    applyOrHalve(run.subList(run.size() / 2, run.size()));
  }

  private void write(List<Entry> entries) {
    advances.values().forEach(Advance::startPlacing);
    List<Arrival> arrivals = new ArrayList<>(entries.size());
    for (Entry entry : entries) {
      if (entry.fault() != null) {
        throw entry.fault();
      }
      advanceOf(entry).place(entry, isSettled(entry), arrivals);
    }
    if (options.history() && batch == null && !arrivals.stream().allMatch(Arrival::isReplay)) {
      batch = Batches.nextId(db);
    }
    Attempt attempt = new Attempt(db, tables, options, batch);
    Attempt.Outcome outcome = attempt.run(arrivals, checkDeferred);
    ranUserCode |= attempt.runsUserCode();
    counts = counts.plus(outcome.counts());
    tally.add(arrivals, outcome.applied());
    arrivals.forEach(streamed::note);
    entries.forEach(entry -> advanceOf(entry).pass(entry, true));
  }

  /** Decides what becomes of the one entry at fault. */
  private void resolve(Entry entry, Stop stop) {
    Advance partition = advanceOf(entry);
    Checkpoint checkpoint = partition.checkpoint;
    Position position = checkpoint.positionOf(entry);
    Checkpoint inNewEpoch =
        stop.stepBack() == null ? null : checkpoint.enteringAcceptedEpoch(entry);
    if (inNewEpoch != null) {
      partition.checkpoint = inNewEpoch;
      applyOrHalve(List.of(entry));
    } else if (stop.awaits() == Stop.Awaits.A_LOCK
        || (stop.awaits() == Stop.Awaits.ANOTHER_PARTITION && !isSettled(entry))) {
      holds.put(entry.partition(), new Hold(entry, position, stop));
      heldBack.add(entry);
    } else if (stop.code().isBadRecord() && (partition.isExcused(entry) || options.tolerant())) {
      if (!partition.isExcused(entry)) {
        Rejected.add(db, options.connector(), entry, position, stop, options.deadLetters());
        tally.rejections.add(stop);
      }
      if (entry.fault() != null || checkpoint.wasSkipped(entry.offset())) {
        Unapplied.note(db, options.connector(), partition.result(), entry);
      }
      partition.pass(entry, false);
    } else {
      throw stop;
    }
  }

  private void findRejected(List<Entry> entries) {
    Map<Partition, LongSummaryStatistics> behind =
        entries.stream()
            .filter(entry -> entry.offset() < advanceOf(entry).checkpoint.next())
            .collect(
                Collectors.groupingBy(Entry::partition, Collectors.summarizingLong(Entry::offset)));
    behind.forEach(
        (partition, offsets) -> {
          Advance advance = requireNonNull(advances.get(partition));
          advance.rejected.addAll(
              Rejected.offsets(
                  db, options.connector(), partition, offsets.getMin(), offsets.getMax()));
          Unapplied.forget(
              db, options.connector(), advance.checkpoint, offsets.getMin(), offsets.getMax());
        });
  }

  /** The other partitions have long passed a record that was skipped or rejected. */
  private boolean isSettled(Entry entry) {
    return settled.test(entry) || advanceOf(entry).isExcused(entry);
  }

  private Advance advanceOf(Entry entry) {
    return requireNonNull(advances.get(entry.partition()));
  }

  /** Moves a partition over offsets that hold nothing for the target. */
  public void passOver(Partition partition, long next) {
    requireNonNull(advances.get(partition)).passOver(next);
  }

  /** Writes the checkpoints, last, and returns them. The caller commits. */
  public Map<Partition, Checkpoint> finish() {

    streamed.write(db, options.connector());
    List<Object> ranges = new ArrayList<>();
    Map<Partition, Advance> moved = new TreeMap<>();
    Map<Partition, Checkpoint> after = new HashMap<>();
    advances.forEach(
        (partition, state) -> {
          if (!state.mended.isEmpty()) {
            Rejected.remove(db, options.connector(), partition, state.mended);
          }
          if (state.first >= 0) {
            ranges.add(Batches.range(partition, state.first, state.next));
          }
          if (state.next > state.checkpoint.resume()) {
            moved.put(partition, state);
          }
          after.put(partition, state.result());
        });
    if (batch != null && !counts.isNothing()) {
      Batches.record(db, batch, options.connector(), "changes", counts, Json.write(ranges), null);
    }
    Checkpoints.advance(db, options.connector(), moved);
    if (ranUserCode && !checkDeferred) {
      // The user's deferred triggers run at the commit.
      db.restoreDefaultPlanner();
    }
    return after;
  }

  public Tally tally() {
    return tally;
  }
}
