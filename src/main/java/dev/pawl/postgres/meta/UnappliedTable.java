package dev.pawl.postgres.meta;

import static java.util.Objects.requireNonNull;

import dev.pawl.checkpoint.Checkpoint;
import dev.pawl.checkpoint.PlacedChange;
import dev.pawl.model.Change;
import dev.pawl.model.DecodedRecord;
import dev.pawl.model.Partition;
import dev.pawl.postgres.jdbc.ArrayRows;
import dev.pawl.postgres.jdbc.Db;
import dev.pawl.rule.MissedChanges;
import dev.pawl.schema.TableSchema;
import dev.pawl.source.Position;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;

/**
 * `pawl.unapplied`: records that were skipped, lost or unreadable. Like a rejected record, such a
 * one may have changed a large value, or have been a snapshot's read of a key.
 */
public final class UnappliedTable {
  /** The condition that a snapshot {@code s} of table {@code t} may lack a read for this reason. */
  static final String LACKS_READS =
      """
      EXISTS (SELECT FROM pawl.unapplied u WHERE u.connector = t.connector AND u.topic = ANY (t.topics)
        AND (substr(read_position, 3) = substr(s.position, 3)
          OR unknown_above <= s.position AND s.began < sent_before AND coalesce(s.opened_at < sent_before, true)))
      """;

  private UnappliedTable() {}

  /** Notes records of which nothing is known, except that they were sent before a time. */
  public static void noteRange(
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

  /**
   * Notes what can be read of some records, each of which comes with its partition's checkpoint.
   */
  public static void note(Db db, String connector, Map<DecodedRecord, Checkpoint> records) {
    List<DecodedRecord> noted =
        records.keySet().stream()
            .filter(record -> record.decodeError() != null || !record.changes().isEmpty())
            .toList();
    if (noted.isEmpty()) {
      return;
    }
    Function<DecodedRecord, Checkpoint> checkpoint = record -> requireNonNull(records.get(record));
    ArrayRows<DecodedRecord> rows =
        new ArrayRows<>(noted)
            .add("connector", "text", record -> connector)
            .add("topic", "text", record -> record.partition().topic())
            .add("origin", "integer", record -> checkpoint.apply(record).origin())
            .add("from_offset", "bigint", DecodedRecord::offset)
            .add("to_offset", "bigint", record -> record.offset() + 1)
            .add(
                "key_hash",
                "bigint",
                record -> record.keyHash() == DecodedRecord.ANY_KEY ? null : record.keyHash())
            .add(
                "read_position",
                "bytea",
                record ->
                    isRead(record.lastChange()) ? record.position().withOrdinal(0).bytes() : null)
            .add(
                "unknown_above",
                "bytea",
                record ->
                    record.decodeError() != null
                        ? floorOf(checkpoint.apply(record), record.offset()).bytes()
                        : null)
            .add("sent_before", "bigint", record -> 1000 * (record.sentAt() + 1));
    db.update(rows.insertInto("pawl.unapplied"), rows.parameters().toArray());
  }

  private static boolean isRead(@Nullable Change change) {
    return change != null && change.stamp().snapshot() != null;
  }

  /** A record that follows a streamed change is no read of a snapshot below that change. */
  private static Position floorOf(Checkpoint checkpoint, long offset) {
    return offset >= checkpoint.next()
        ? checkpoint.reached().position().withOrdinal(0)
        : Position.ZERO;
  }

  /**
   * Forgets the offsets that a replay has come to. It notes those again that still do not apply.
   */
  public static void forget(Db db, String connector, Checkpoint checkpoint, long first, long last) {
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

  /** The ranges of a table's topics that may concern the keys of some changes. */
  public static List<MissedChanges.Range> among(
      Db db, TableSchema.Registration table, List<PlacedChange> changes) {
    return db.list(
        "SELECT origin, from_offset, to_offset, key_hash, sent_before FROM pawl.unapplied WHERE topic = ANY (?::text[]) AND connector = ? AND (key_hash IS NULL OR key_hash = ANY (?)) AND NOT compared",
        row ->
            new MissedChanges.Range(
                row.getInt(1),
                row.getLong(2),
                row.getLong(3),
                row.getObject(4, Long.class),
                row.getLong(5)),
        table.topics().toArray(String[]::new),
        table.connector(),
        changes.stream().mapToLong(placed -> placed.change().key().hash()).toArray());
  }

  /**
   * The time, in milliseconds, before which all that some topics lack was sent, if they lack any.
   */
  public static Optional<Long> lostBefore(Db db, String connector, Set<String> topics) {
    return db
        .list(
            "SELECT max(sent_before) / 1000 FROM pawl.unapplied WHERE connector = ? AND topic = ANY (?::text[]) AND key_hash IS DISTINCT FROM 0 HAVING count(*) > 0",
            row -> row.getLong(1),
            connector,
            topics.toArray(String[]::new))
        .stream()
        .findFirst();
  }

  /**
   * Notes that a table has equalled its source since a time, in microseconds, so that what was sent
   * before spoils none of its placeholders. A topic of several tables is left as it is.
   */
  public static void noteCompared(Db db, int tableId, long since) {
    db.update(
        """
        UPDATE pawl.unapplied u SET compared = true FROM pawl.tables t
        WHERE t.id = ? AND u.connector = t.connector AND u.topic = ANY (t.topics) AND sent_before <= ? AND NOT compared
          AND NOT EXISTS (SELECT FROM pawl.tables other WHERE other.id <> t.id AND other.connector = t.connector AND u.topic = ANY (other.topics))
        """,
        tableId,
        since);
  }
}
