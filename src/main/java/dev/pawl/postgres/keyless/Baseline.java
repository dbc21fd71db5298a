package dev.pawl.postgres.keyless;

import dev.pawl.postgres.jdbc.Db;
import dev.pawl.source.Position;
import java.util.Optional;

/**
 * The snapshot that a source table's entries count from. It has every change that committed before
 * it, so those are void, and so are the reads of earlier snapshots.
 *
 * @param olderThan the time from which a change is newer than the snapshot though it lies below it
 * @param sentAt when its first read was sent, or 0
 * @param openedTime with {@code endedTime}, the source times of its latest markers. An idle source
 *     can take two snapshots at one position, and only the later one's reads count.
 */
record Baseline(
    Position position,
    long began,
    long olderThan,
    boolean startUp,
    boolean complete,
    long sentAt,
    long openedTime,
    long endedTime) {
  private static final String SELECT =
      "SELECT position, began, in_commit_order, start_up, ends_table, first_sent, opened_time, ended_time FROM pawl.snapshots WHERE table_id = ? AND source = ? AND ";

  static Optional<Baseline> of(Ledger ledger, int source) {
    return read(ledger, "baseline", ledger.table().id, source);
  }

  /** A snapshot as it would be if it were the baseline. */
  static Baseline at(Ledger ledger, int source, Position position) {
    return read(ledger, "position = ?", ledger.table().id, source, position.bytes()).orElseThrow();
  }

  private static Optional<Baseline> read(Ledger ledger, String condition, Object... values) {
    return ledger
        .db()
        .list(
            SELECT + condition,
            row ->
                new Baseline(
                    Position.read(row.getBytes(1)),
                    row.getLong(2),
                    row.getBoolean(3) || row.getLong(2) == 0 ? Long.MAX_VALUE : row.getLong(2),
                    row.getBoolean(4),
                    row.getBoolean(5),
                    row.getLong(6),
                    row.getLong(7),
                    row.getLong(8)),
            values)
        .stream()
        .findFirst();
  }

  void save(Ledger ledger, int source) {
    ledger
        .db()
        .update(
            "UPDATE pawl.snapshots SET baseline = (position = ?) WHERE table_id = ? AND source = ?",
            position.bytes(),
            ledger.table().id,
            source);
  }

  /** Time goes first, because the snapshot of a restored source lies below the earlier ones. */
  boolean isLaterThan(Baseline other) {
    return began != other.began ? began > other.began : other.position.isBelow(position);
  }

  /** The condition that entry {@code v} is one of its reads. */
  String hasRead() {
    return "(%s AND v._pawl_seen = %s)".formatted(Ledger.IS_READ, Db.literal(position));
  }

  /**
   * The condition that it makes entry {@code v} void. The first transaction after a start-up
   * snapshot names no earlier commit, and can lie below it. Only having been sent after it shows
   * its place.
   */
  String supersedes() {
    return """
        CASE WHEN %1$s THEN v._pawl_time < CASE v._pawl_kind WHEN 'last' THEN %2$s ELSE %3$s END
          WHEN %4$s THEN (v._pawl_time, v._pawl_seen) < (%5$s, %6$s)
          ELSE v._pawl_seen < %6$s AND v._pawl_time < %7$s AND NOT (%8$s AND v._pawl_unordered IS true AND %9$s) END
        """
        .formatted(
            hasRead(),
            endedTime,
            openedTime,
            Ledger.IS_READ,
            began,
            Db.literal(position),
            olderThan,
            startUp,
            wasSentLater());
  }

  /** The condition that the record of entry {@code v} was sent after its first read. */
  String wasSentLater() {
    return sentAt == 0 ? "false" : "v._pawl_sent > " + sentAt;
  }
}
