package dev.pawl.postgres;

import dev.pawl.core.Arrival;
import dev.pawl.core.Arrival.Standing;
import dev.pawl.core.Change;
import dev.pawl.core.Checkpoint;
import dev.pawl.core.Entry;
import dev.pawl.core.HighWater;
import dev.pawl.core.Position;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/** How far one transaction has taken one partition. */
final class Advance {
  Checkpoint checkpoint;

  /** Offsets behind the checkpoint that are in `pawl.rejected`, and those that need not be now. */
  final Set<Long> rejected = new HashSet<>();

  final Set<Long> mended = new HashSet<>();

  long first = -1;
  long next;
  long sourceTime;
  private long deletedKey;
  private long completeAt;
  private HighWater highWater;

  /** As {@link #highWater}, counting the entries that are placed and not yet written. */
  private HighWater placed;

  private Position reached;
  private @Nullable String transaction;

  Advance(Checkpoint checkpoint) {
    this.checkpoint = checkpoint;
    deletedKey = checkpoint.deletedKey();
    completeAt = checkpoint.completeAt();
    highWater = checkpoint.highWater();
    placed = highWater;
    reached = checkpoint.reached();
    transaction = checkpoint.transaction();
  }

  /** Forgets the entries that were placed for a write that failed. */
  void startPlacing() {
    placed = highWater;
  }

  /** Places an entry's changes against the checkpoint. */
  void place(Entry entry, boolean settled, List<Arrival> into) {
    checkpoint = checkpoint.enteringEpochOf(entry);
    int epoch = checkpoint.epochOf(entry.offset(), entry.time());
    for (Change change : entry.changes()) {
      Position position = change.stamp().position().inEpoch(epoch);
      into.add(
          new Arrival(change, entry, checkpoint, position, standingOf(entry), placed, settled));
      placed = placed.after(change, position);
    }
  }

  private Standing standingOf(Entry entry) {
    if (entry.offset() >= checkpoint.resume()) {
      return entry.offset() >= checkpoint.next() ? Standing.NEW : Standing.REBUILD;
    }
    return isExcused(entry) ? Standing.EXCUSED : Standing.REPLAY;
  }

  /** Whether the record was skipped or rejected when the checkpoint passed it. */
  boolean isExcused(Entry entry) {
    return entry.offset() < checkpoint.next()
        && (checkpoint.wasSkipped(entry.offset()) || rejected.contains(entry.offset()));
  }

  void pass(Entry entry, boolean applied) {
    if (applied && !rejected.isEmpty() && rejected.contains(entry.offset())) {
      mended.add(entry.offset());
    }
    first = first < 0 ? entry.offset() : first;
    next = entry.offset() + 1;
    sourceTime = Math.max(sourceTime, entry.time());
    if (next > checkpoint.resume()) {
      deletedKey = entry.deletedKey();
      completeAt = Math.max(completeAt, entry.sentAt());
      if (!entry.changes().isEmpty()) {
        highWater = highWater.after(entry.changes().get(0), checkpoint.positionOf(entry));
      }
    }
    if (!entry.changes().isEmpty() && entry.changes().get(0).isStreamed()) {
      Position position = checkpoint.positionOf(entry);
      if (reached.isBelow(position)) {
        reached = position;
        transaction = entry.membership() == null ? null : entry.membership().transaction();
      }
    }
  }

  void passOver(long offset) {
    next = Math.max(next, offset);
  }

  Checkpoint result() {
    Checkpoint was = checkpoint;
    return new Checkpoint(
        was.topicId(),
        was.origin(),
        was.owner(),
        Math.max(was.next(), next),
        Math.max(was.resume(), next),
        deletedKey,
        was.skipped(),
        was.epochs(),
        reached,
        transaction,
        was.accepted(),
        highWater,
        was.epochStarts(),
        completeAt);
  }
}
