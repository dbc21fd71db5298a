package dev.pawl.postgres;

import dev.pawl.core.Arrival;
import dev.pawl.core.Change;
import dev.pawl.core.Checkpoint;
import dev.pawl.core.Entry;
import dev.pawl.core.Partition;
import dev.pawl.core.Position;
import dev.pawl.core.Version;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * `pawl.unapplied`: records that were skipped, lost or unreadable. Like a rejected record, such a
 * one may have changed a large value, or have been a snapshot's read of a key.
 */
final class Unapplied {
  /** Offsets of one partition, with the hash of their key unless it could be any. */
  record Range(long origin, long from, long to, @Nullable Long key) {
    /** Whether a change of the arrival's key may be missing between it and the stored version. */
    boolean liesBetween(Version version, Arrival arrival) {
      if (origin != arrival.checkpoint().origin() || to > arrival.entry().offset()) {
        return false;
      }
      boolean writtenBefore = version.origin() == origin && version.offset() < from;
      return key == null
          ? writtenBefore
          : (writtenBefore || version.origin() != origin) && key == arrival.change().key().hash();
    }
  }

  /** The condition that a snapshot {@code s} of table {@code t} may lack a read for this reason. */
  static final String LACKS_READS =
      """
      EXISTS (SELECT FROM pawl.unapplied u WHERE u.connector = t.connector AND u.topic = ANY (t.topics)
        AND (substr(read_position, 5, 16) = substr(s.position, 5, 16)
          OR substr(unknown_above, 1, 20) <= substr(s.position, 1, 20) AND s.began < sent_before AND coalesce(s.opened_at < sent_before, true)))
      """;

  private Unapplied() {}

  /** Notes records of which nothing is known, except that they were sent before a time. */
  static void noteRange(
      Db db,
      String connector,
      Partition partition,
      Checkpoint checkpoint,
      long from,
      long to,
      long sentBeforeMillis) {
    db.update(
        "INSERT INTO pawl.unapplied VALUES (?, ?, ?, ?, ?, NULL, NULL, ?, ?)",
        connector,
        partition.topic(),
        checkpoint.origin(),
        from,
        to,
        floorOf(checkpoint, from).bytes(),
        1000 * sentBeforeMillis);
  }

  /** Notes what can be read of a record. */
  static void note(Db db, String connector, Checkpoint checkpoint, Entry entry) {
    boolean unknown = entry.fault() != null;
    Change change =
        entry.changes().isEmpty() ? null : entry.changes().get(entry.changes().size() - 1);
    if (!unknown && change == null) {
      return;
    }
    long key = change == null ? entry.faultyKey() : change.key().hash();
    db.update(
        "INSERT INTO pawl.unapplied VALUES (?, ?, ?, ?, ?, nullif(?, -1), ?, ?, ?)",
        connector,
        entry.partition().topic(),
        checkpoint.origin(),
        entry.offset(),
        entry.offset() + 1,
        key,
        change != null && change.stamp().snapshot() != null ? entry.position().bytes() : null,
        unknown ? floorOf(checkpoint, entry.offset()).bytes() : null,
        1000 * (entry.sentAt() + 1));
  }

  /** A record that follows a streamed change is no read of a snapshot below that change. */
  private static Position floorOf(Checkpoint checkpoint, long offset) {
    return offset >= checkpoint.next() ? checkpoint.reached() : Position.ZERO;
  }

  /**
   * Forgets the offsets that a replay has come to. It notes those again that still do not apply.
   */
  static void forget(Db db, String connector, Checkpoint checkpoint, long first, long last) {
    db.update(
        """
        WITH whole AS (DELETE FROM pawl.unapplied WHERE connector = ? AND origin = ? AND from_offset >= ? AND to_offset <= ?)
        UPDATE pawl.unapplied SET from_offset = ? WHERE connector = ? AND origin = ? AND from_offset BETWEEN ? AND ? AND to_offset > ?
        """,
        connector,
        checkpoint.origin(),
        first,
        last + 1,
        last + 1,
        connector,
        checkpoint.origin(),
        first,
        last,
        last + 1);
  }

  /** The ranges that may concern the keys of some changes. */
  static List<Range> among(Db db, List<Arrival> arrivals) {
    return db.list(
        "SELECT origin, from_offset, to_offset, key_hash FROM pawl.unapplied WHERE origin = ANY (?) AND (key_hash IS NULL OR key_hash = ANY (?))",
        row ->
            new Range(row.getLong(1), row.getLong(2), row.getLong(3), row.getObject(4, Long.class)),
        arrivals.stream().mapToLong(arrival -> arrival.checkpoint().origin()).distinct().toArray(),
        arrivals.stream().mapToLong(arrival -> arrival.change().key().hash()).toArray());
  }
}
