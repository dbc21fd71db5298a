package dev.pawl.delivery;

import static java.util.Objects.requireNonNull;

import dev.pawl.core.Checkpoint;
import dev.pawl.core.Entry;
import dev.pawl.core.Extent;
import dev.pawl.core.Partition;
import dev.pawl.debezium.Decoder;
import dev.pawl.postgres.Claims;
import dev.pawl.postgres.Commit;
import java.util.ArrayList;
import java.util.Collection;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * One assigned partition and its buffer. {@link Lanes} guards it.
 *
 * <p>Entries stay until they are applied, and are read again if that does not commit. The first
 * {@link #taken} of them are with the writer.
 */
final class Lane {
  enum State {
    /** Paused until Connect shows where the consumer starts. */
    OPENED,
    /** Paused until the writer owns the checkpoint. */
    STARTED,
    OWNED,
    /** Paused for good: a later owner has the checkpoint. */
    FENCED
  }

  static final long NONE = -1;

  /** A first load has at least this long to read what the log held, however soon deletes expire. */
  private static final long FORGIVING_MILLIS = 60_000;

  final Partition partition;
  final long openedAt = System.nanoTime();
  State state = State.OPENED;
  long fencedAt;

  /** The writer's token, once it has one, and the checkpoint as it last knew it. */
  long token;

  @Nullable Checkpoint checkpoint;

  /** The offset after the last one that is committed, or replayed to no effect. */
  long done;

  long doneDeletedKey;
  final List<Entry> entries = new ArrayList<>();
  int taken;
  long bytes;

  /** As {@link #done}, but counting the buffer and the records that a transform dropped. */
  long received;

  long deletedKey;
  long receivedAtLastCheck = NONE;

  /** Offsets that hold nothing but aborted records and markers, and that the lane has passed. */
  private long passedFrom;

  private long passedTo;

  /** The log's end at a claim that forgave its holes, and until when it does. */
  private long forgivenTo;

  private long forgivenUntil;

  /** Where the consumer must go, and whether it was told but has not polled since. */
  long seekTo = NONE;

  boolean seeking;
  boolean paused = true;

  /** Set while the first entry waits for another partition. */
  Commit.@Nullable Hold hold;

  Lane(Partition partition) {
    this.partition = partition;
  }

  static List<Partition> partitions(Collection<Lane> lanes) {
    return lanes.stream().map(lane -> lane.partition).toList();
  }

  Checkpoint checkpoint() {
    return requireNonNull(checkpoint);
  }

  boolean accepts() {
    return state == State.OWNED && seekTo == NONE;
  }

  /** Whether all that the checkpoint has yet to pass was dropped by a transform. */
  boolean hasDropped() {
    return entries.isEmpty() && received > done;
  }

  boolean forgivesHoleBefore(long offset) {
    return offset <= forgivenTo && System.currentTimeMillis() < forgivenUntil;
  }

  /** Whether Connect's consumer skips aborted records is not known, so they may still be added. */
  void passAborted(long from, long to) {
    if (received == from && accepts()) {
      passedFrom = passedTo == from ? passedFrom : from;
      passedTo = to;
      received = to;
    }
  }

  void add(Entry entry) {
    if (entry.offset() >= passedFrom && entry.offset() < passedTo) {
      return;
    }
    entries.add(entry);
    bytes += entry.bytes();
    received = entry.offset() + 1;
    deletedKey = entry.deletedKey();
  }

  /** The first entry that the writer does not have. */
  @Nullable Entry head() {
    return taken < entries.size() ? entries.get(taken) : null;
  }

  /** Lets go of the first entries, and takes the rest back from the writer. */
  void release(int count) {
    List<Entry> gone = entries.subList(0, count);
    gone.forEach(entry -> bytes -= entry.bytes());
    gone.clear();
    taken = 0;
  }

  /** Keeps the first entries, and has the rest read again. */
  void trim(int keep) {
    List<Entry> tail = entries.subList(keep, entries.size());
    tail.forEach(entry -> bytes -= entry.bytes());
    tail.clear();
    taken = 0;
    received = keep == 0 ? done : entries.get(keep - 1).offset() + 1;
    deletedKey = keep == 0 ? doneDeletedKey : entries.get(keep - 1).deletedKey();
    seekTo = received;
    hold = keep == 0 ? null : hold;
  }

  /** A consumer that is past the checkpoint goes back to it. One that is before it replays. */
  void own(Claims.Won won, Extent extent) {
    Checkpoint claimed = won.checkpoint();
    if (won.forgivesHoles()) {
      forgivenTo = extent.end();
      forgivenUntil = System.currentTimeMillis() + FORGIVING_MILLIS;
    }
    passedTo = 0;
    checkpoint = claimed;
    token = claimed.owner();
    done = Math.max(extent.start(), Math.min(done, claimed.resume()));
    doneDeletedKey =
        done == claimed.resume()
            ? claimed.deletedKey()
            : done == extent.start() ? 0 : Decoder.ANY_KEY;
    trim(0);
    state = State.OWNED;
  }

  /** Empties the lane, to be claimed again or never again. */
  void disown(State next) {
    trim(0);
    state = next;
    fencedAt = System.nanoTime();
  }
}
