package dev.pawl.buffer;

import static java.util.Objects.requireNonNull;

import dev.pawl.checkpoint.Checkpoint;
import dev.pawl.checkpoint.Claim;
import dev.pawl.checkpoint.LogRange;
import dev.pawl.model.Clock;
import dev.pawl.model.DecodedRecord;
import dev.pawl.model.Partition;
import dev.pawl.plan.Decision;
import java.util.ArrayList;
import java.util.Collection;
import java.util.List;
import java.util.OptionalLong;
import org.jspecify.annotations.Nullable;

/**
 * One assigned partition and its records. Every method takes the lock of the {@link TaskBuffer}.
 *
 * <pre>
 * OPENED --start--> STARTED --own--> OWNED --fence--> FENCED
 *                      ^---reclaim-----'
 * </pre>
 *
 * <p>Records stay here until they are applied, and are read from Kafka again if that does not
 * commit. So the offsets keep this order: {@code committed}, which Connect may commit too, then the
 * records that the writer has taken, then those that wait, then {@code received}. {@code committed}
 * is below the checkpoint during a replay, and otherwise equal to it.
 */
public final class PartitionBuffer {
  public enum State {
    /** Paused until Connect shows where the consumer starts. */
    OPENED,
    /** Paused until the writer owns the checkpoint. */
    STARTED,
    OWNED,
    /** Paused for good, because a later owner has the checkpoint. */
    FENCED
  }

  /** What Connect's consumer must be told: an offset to seek to, and a change of its pausing. */
  public record Steering(OptionalLong seek, boolean pause, boolean resume) {}

  private record Span(long from, long to) {
    static final Span EMPTY = new Span(0, 0);
  }

  private static final long NONE = -1;

  /** A first load has at least this long to read what the log held, however soon deletes expire. */
  private static final long FORGIVING_MILLIS = 60_000;

  private final Object lock;
  private final Clock clock;
  private final Partition partition;
  private final long openedAt;

  private State state = State.OPENED;
  private long fencedAt;
  private long token;
  private @Nullable Checkpoint checkpoint;

  private final List<DecodedRecord> records = new ArrayList<>();
  private int taken;
  private long bytes;

  /** Set while the first record waits for another partition, or for a lock. */
  private Decision.@Nullable Hold hold;

  /** Two offsets, each with {@link DecodedRecord#deletedKey} of the record before it. */
  private long committed;

  private long committedDeletedKey;
  private long received;
  private long receivedDeletedKey;
  private long receivedAtLastLook = NONE;

  /** The later of {@link #committed} before the last commit, and what Connect was last told. */
  private long settled;

  /** Offsets that hold nothing but aborted records and markers, and that have been passed. */
  private Span aborted = Span.EMPTY;

  /** The log's end at a claim that forgave its holes, and until when it does. */
  private long forgivenTo;

  private long forgivenUntil;

  /** Where the consumer must go, and whether it was told but has not polled since. */
  private long seekTo = NONE;

  private boolean seeking;
  private boolean paused = true;

  /** As {@link #waitingSince}, for the records that are not committed and not here. */
  private long unseenSince = Long.MAX_VALUE;

  PartitionBuffer(Partition partition, Object lock, Clock clock) {
    this.partition = partition;
    this.lock = lock;
    this.clock = clock;
    openedAt = clock.nanos();
  }

  public static List<Partition> partitionsOf(Collection<PartitionBuffer> buffers) {
    return buffers.stream().map(PartitionBuffer::partition).toList();
  }

  /**
   * The age of the oldest record that some partitions have not committed, in milliseconds, or 0 if
   * there is none.
   */
  public static long lagOf(Collection<PartitionBuffer> buffers, long now) {
    long since =
        buffers.stream().mapToLong(PartitionBuffer::waitingSince).min().orElse(Long.MAX_VALUE);
    return since == Long.MAX_VALUE ? 0 : Math.max(1, now - since);
  }

  /** Learns what Kafka holds, on any thread. A record that has not come here is taken to be new. */
  public void noteLog(LogRange range) {
    synchronized (lock) {
      if (seemsIdle() && Math.max(committed, range.start()) < range.end()) {
        unseenSince = clock.millis();
      }
    }
  }

  // Connect's thread makes these transitions.

  /** Adds the records of a poll. They are dropped if a seek is due, which will bring them again. */
  public void append(List<DecodedRecord> polled) {
    synchronized (lock) {
      if (!isFlowing()) {
        return;
      }
      for (DecodedRecord record : polled) {
        if (record.offset() < aborted.from() || record.offset() >= aborted.to()) {
          records.add(record);
          bytes += record.bytes();
          received = record.offset() + 1;
          receivedDeletedKey = record.deletedKey();
        }
      }
    }
  }

  /** Says what to tell the consumer, and takes that as told. */
  public Steering steer(boolean hasTooMuch) {
    synchronized (lock) {
      seeking = state == State.OWNED && seekTo != NONE;
      boolean pause = state != State.OWNED || hold != null || hasTooMuch;
      Steering steering =
          new Steering(
              seeking ? OptionalLong.of(seekTo) : OptionalLong.empty(),
              pause && !paused,
              paused && !pause);
      seekTo = seeking ? NONE : seekTo;
      paused = pause;
      return steering;
    }
  }

  /** Learns where the consumer starts. Returns false if that was known. */
  public boolean start(long consumerOffset) {
    synchronized (lock) {
      if (state != State.OPENED) {
        return false;
      }
      committed = consumerOffset;
      state = State.STARTED;
      return true;
    }
  }

  /**
   * Learns how far the consumer has read, dropped records included, and returns what it may commit.
   */
  public OptionalLong consumedTo(long consumerOffset, boolean withoutLastCommit) {
    synchronized (lock) {
      if (!isFlowing() || seeking) {
        return OptionalLong.empty();
      }
      received = Math.max(received, consumerOffset);
      settled = withoutLastCommit ? Math.min(settled, committed) : committed;
      return OptionalLong.of(Math.min(settled, consumerOffset));
    }
  }

  // The writer makes these.

  /**
   * The token with which to claim: the moment of the assignment, on the database's clock.
   *
   * @param now the database's time in microseconds, as it was at {@code nanos} on this task's clock
   */
  public long issueToken(long now, long nanos) {
    synchronized (lock) {
      token = token != 0 ? token : now - (nanos - openedAt) / 1000;
      return token;
    }
  }

  /** A consumer that is past the checkpoint goes back to it. One that is before it replays. */
  public void own(Claim.Won won, LogRange range) {
    synchronized (lock) {
      Checkpoint claimed = won.checkpoint();
      if (won.forgivesHoles()) {
        forgivenTo = range.end();
        forgivenUntil = clock.millis() + FORGIVING_MILLIS;
      }
      aborted = Span.EMPTY;
      checkpoint = claimed;
      token = claimed.owner();
      committed = Math.max(range.start(), Math.min(committed, claimed.resume()));
      settled = committed;
      if (committed == claimed.resume()) {
        committedDeletedKey = claimed.reached().deletedKey();
      } else {
        committedDeletedKey = committed == range.start() ? 0 : DecodedRecord.ANY_KEY;
      }
      keepFirst(0);
      state = State.OWNED;
      unseenSince = committed < range.end() ? unseenSince : Long.MAX_VALUE;
    }
  }

  /** Gives up the checkpoint, to claim it again. */
  public void reclaim() {
    synchronized (lock) {
      keepFirst(0);
      state = State.STARTED;
    }
  }

  public void fence() {
    synchronized (lock) {
      keepFirst(0);
      state = State.FENCED;
      unseenSince = Long.MAX_VALUE;
      fencedAt = clock.elapsedMillis();
    }
  }

  /** Takes a stored checkpoint that is still this task's as the present one. */
  public void confirm(Checkpoint stored) {
    synchronized (lock) {
      checkpoint = stored;
    }
  }

  /** Hands the writer the first record that waits. */
  public DecodedRecord take() {
    synchronized (lock) {
      return records.get(taken++);
    }
  }

  /** Lets go of the first records, which were applied, and takes the rest back from the writer. */
  public void release(int count) {
    synchronized (lock) {
      drop(records.subList(0, count));
    }
  }

  /**
   * Moves on after a commit, whose last record of this partition, if it had any, was {@code last}.
   */
  public void commit(
      Checkpoint after, long next, @Nullable DecodedRecord last, Decision.@Nullable Hold heldAt) {
    synchronized (lock) {
      checkpoint = after;
      settled = next > committed ? committed : settled;
      unseenSince = next > committed || heldAt != null ? Long.MAX_VALUE : unseenSince;
      committed = next;
      committedDeletedKey = last == null ? committedDeletedKey : last.deletedKey();
      hold = heldAt;
    }
  }

  /**
   * Has everything that is not committed read again, after a rollback of records that were
   * released.
   */
  public void rewind() {
    synchronized (lock) {
      keepFirst(0);
    }
  }

  /** Sends records back to Kafka until about this many bytes are left. The first one stays. */
  public void shedTo(long maxBytes) {
    synchronized (lock) {
      if (bytes > maxBytes && records.size() > 1) {
        keepFirst((int) Math.max(1, records.size() * maxBytes / bytes));
      }
    }
  }

  /**
   * Moves over offsets that hold only aborted records and markers. Connect's consumer may still
   * deliver those records, and {@link #append} then drops them.
   */
  public void passAborted(long from, long to) {
    synchronized (lock) {
      if (received == from && isFlowing()) {
        aborted = new Span(aborted.to() == from ? aborted.from() : from, to);
        received = to;
      }
    }
  }

  /**
   * Returns where the partition stands if it could have received records since the last look, and
   * has not.
   */
  public OptionalLong lookForStandstill() {
    synchronized (lock) {
      boolean still = isFlowing() && !paused && received == receivedAtLastLook;
      receivedAtLastLook = received;
      return still ? OptionalLong.of(received) : OptionalLong.empty();
    }
  }

  private void keepFirst(int count) {
    drop(records.subList(count, records.size()));
    received = count == 0 ? committed : records.get(count - 1).offset() + 1;
    receivedDeletedKey = count == 0 ? committedDeletedKey : records.get(count - 1).deletedKey();
    seekTo = received;
    hold = count == 0 ? null : hold;
  }

  private void drop(List<DecodedRecord> some) {
    unseenSince = waitingSince();
    some.forEach(record -> bytes -= record.bytes());
    some.clear();
    taken = 0;
  }

  // These only read.

  private boolean isFlowing() {
    return state == State.OWNED && seekTo == NONE;
  }

  /**
   * The source time, in milliseconds, of the oldest record that is not committed. With none it is
   * the highest long.
   */
  private long waitingSince() {
    synchronized (lock) {
      if (records.isEmpty()) {
        return unseenSince;
      }
      DecodedRecord first = records.get(0);
      return Math.min(
          unseenSince,
          first.time() == 0 ? first.sentAt() : Math.min(first.sentAt(), first.time() / 1000));
    }
  }

  /** Whether it knows where it stands, and of no record beyond that. */
  public boolean seemsIdle() {
    synchronized (lock) {
      return (state == State.STARTED || state == State.OWNED) && waitingSince() == Long.MAX_VALUE;
    }
  }

  public Partition partition() {
    return partition;
  }

  public State state() {
    synchronized (lock) {
      return state;
    }
  }

  public long token() {
    synchronized (lock) {
      return token;
    }
  }

  public long millisSinceFenced() {
    synchronized (lock) {
      return clock.elapsedMillis() - fencedAt;
    }
  }

  public Checkpoint checkpoint() {
    synchronized (lock) {
      return requireNonNull(checkpoint);
    }
  }

  public long committed() {
    synchronized (lock) {
      return committed;
    }
  }

  public long received() {
    synchronized (lock) {
      return received;
    }
  }

  public long receivedDeletedKey() {
    synchronized (lock) {
      return receivedDeletedKey;
    }
  }

  public Decision.@Nullable Hold hold() {
    synchronized (lock) {
      return hold;
    }
  }

  public boolean isPaused() {
    synchronized (lock) {
      return paused;
    }
  }

  public int size() {
    synchronized (lock) {
      return records.size();
    }
  }

  public long bytes() {
    synchronized (lock) {
      return bytes;
    }
  }

  public boolean hasTaken() {
    synchronized (lock) {
      return taken > 0;
    }
  }

  /** The record at some place among those that wait, or null if there are fewer. */
  public @Nullable DecodedRecord peek(int place) {
    synchronized (lock) {
      return taken + place < records.size() ? records.get(taken + place) : null;
    }
  }

  /** The offset up to which a transform has dropped all that is left, if nothing else is. */
  public OptionalLong droppedAfter(long offset) {
    synchronized (lock) {
      return records.isEmpty() && received > offset
          ? OptionalLong.of(received)
          : OptionalLong.empty();
    }
  }

  public boolean forgivesHoleBefore(long offset) {
    synchronized (lock) {
      return offset <= forgivenTo && clock.millis() < forgivenUntil;
    }
  }
}
