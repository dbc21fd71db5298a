package dev.pawl.postgres.meta;

import static java.util.Objects.requireNonNull;

import dev.pawl.checkpoint.PlacedChange;
import dev.pawl.json.Json;
import dev.pawl.model.Change;
import dev.pawl.model.ChangeSource;
import dev.pawl.model.DecodedRecord;
import dev.pawl.model.Doubt;
import dev.pawl.model.Partition;
import dev.pawl.model.RowImage;
import dev.pawl.model.Stop;
import dev.pawl.model.TableName;
import dev.pawl.plan.Decision;
import dev.pawl.postgres.jdbc.ArrayRows;
import dev.pawl.postgres.jdbc.Db;
import dev.pawl.rule.MissedChanges;
import dev.pawl.source.Position;
import dev.pawl.target.NoticeStore;
import java.util.Collection;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.function.Function;
import java.util.function.Supplier;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/** `pawl.rejected`: the bad records that were tolerated. */
public final class RejectedTable {

  /** Has the source table's path in the column `key`, which is the value of `shard.column`. */
  public static final String SOURCE_FIELD = "_pawl_source";

  private RejectedTable() {}

  public static Set<Long> offsets(
      Db db, String connector, Partition partition, long from, long to) {
    return new HashSet<>(
        db.list(
            "SELECT kafka_offset FROM pawl.rejected WHERE connector = ? AND topic = ? AND partition = ? AND kafka_offset BETWEEN ? AND ? AND NOT waits",
            row -> row.getLong(1),
            connector,
            partition.topic(),
            partition.number(),
            from,
            to));
  }

  /** The rejected changes of the keys that some changes have. */
  public static List<MissedChanges.Rejected> among(
      Db db, TableName table, List<PlacedChange> changes) {
    return db.list(
        "SELECT key_hash, position, source_time FROM pawl.rejected WHERE schema_name = ? AND table_name = ? AND key_hash = ANY (?)",
        row ->
            new MissedChanges.Rejected(
                row.getLong(1), Position.read(row.getBytes(2)), row.getLong(3)),
        table.schema(),
        table.table(),
        changes.stream().mapToLong(placed -> placed.change().key().hash()).toArray());
  }

  public static void add(
      Db db, String connector, List<Decision.Reject> rejections, boolean letterDue) {
    ArrayRows<Decision.Reject> rows =
        new ArrayRows<>(rejections)
            .add("connector", "text", one -> connector)
            .add("topic", "text", one -> one.record().partition().topic())
            .add("partition", "integer", one -> one.record().partition().number())
            .add("kafka_offset", "bigint", one -> one.record().offset())
            .add("code", "text", one -> one.reason().code().toString())
            .add("message", "text", one -> one.reason().message())
            .add(
                "record",
                "text",
                one -> Optional.ofNullable(one.record().original()).map(Supplier::get).orElse("{}"))
            .add("schema_name", "text", one -> partOfName(one, TableName::schema))
            .add("table_name", "text", one -> partOfName(one, TableName::table))
            .add(
                "key_hash",
                "bigint",
                one -> one.record().changes().isEmpty() ? null : one.record().keyHash())
            .add("position", "bytea", one -> one.position().bytes())
            .add("source_time", "bigint", one -> one.record().time())
            .add("letter_due", "boolean", one -> letterDue)
            .add("key", "text", one -> keyOf(one.record()));
    db.update(
        rows.insertInto("pawl.rejected")
            + " ON CONFLICT (connector, topic, partition, kafka_offset) DO UPDATE SET code = excluded.code, message = excluded.message, record = excluded.record",
        rows.parameters().toArray());
    Map<TableName, Position> highest = new LinkedHashMap<>();
    Map<String, Doubt.Evidence> byTopic = new LinkedHashMap<>();
    for (Decision.Reject rejection : rejections) {
      DecodedRecord record = rejection.record();
      TableName table = record.site().table();
      if (table != null) {
        highest.merge(table, rejection.position(), Position::max);
      } else {
        byTopic.merge(
            record.partition().topic(),
            Doubt.REJECTED_RECORD.seen().at(rejection.position()).sentBefore(record.sentAt()),
            (one, other) ->
                one.at(one.position().max(other.position()))
                    .sentBefore(Math.max(one.sentAt(), other.sentAt())));
      }
    }
    highest.forEach(
        (table, position) ->
            DoubtTable.raise(db, table, Doubt.REJECTED_RECORD.seen().at(position)));
    byTopic.forEach((topic, evidence) -> DoubtTable.raiseForTopic(db, connector, topic, evidence));
  }

  private static @Nullable String partOfName(
      Decision.Reject rejection, Function<TableName, String> part) {
    return Optional.ofNullable(rejection.record().site().table()).map(part).orElse(null);
  }

  private static @Nullable String keyOf(DecodedRecord record) {
    ChangeSource source = record.source();
    Change last = record.lastChange();
    if (last == null) {
      return null;
    }
    RowImage key = last.key();
    Map<String, @Nullable String> byField = new LinkedHashMap<>();
    IntStream.range(0, key.values().length)
        .forEach(i -> byField.put(key.shape().fields().get(i).name(), key.values()[i]));
    byField.put(SOURCE_FIELD, source == null ? null : source.feed().path());
    return Json.write(byField);
  }

  /** Lists a row that a mirror refuses, whose key has its version all the same. */
  public static void addWaiting(Db db, String connector, Stop stop, String row, boolean letterDue) {
    Stop.RecordSite site = requireNonNull(stop.site());
    TableName table = requireNonNull(site.table());
    db.update(
        "INSERT INTO pawl.rejected (connector, topic, partition, kafka_offset, code, message, record, schema_name, table_name, letter_due, waits) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, true) ON CONFLICT DO NOTHING",
        connector,
        site.partition().topic(),
        site.partition().number(),
        site.offset(),
        stop.code().toString(),
        stop.message(),
        row,
        table.schema(),
        table.table(),
        letterDue);
    DoubtTable.raise(db, table, Doubt.REJECTED_RECORD.seen());
  }

  /** Some of the letters that are due from these partitions, in the order of their offsets. */
  public static List<NoticeStore.Letter> lettersDue(
      Db db, String connector, Collection<Partition> partitions) {
    return db.list(
        "SELECT topic, partition, kafka_offset, message FROM pawl.rejected WHERE letter_due AND connector = ? AND "
            + CheckpointTable.AMONG
            + " ORDER BY 1, 2, 3 LIMIT 10000",
        row ->
            new NoticeStore.Letter(
                new Partition(row.getString(1), row.getInt(2)), row.getLong(3), row.getString(4)),
        connector,
        CheckpointTable.topics(partitions),
        CheckpointTable.numbers(partitions));
  }

  public static void lettersDone(Db db, String connector, List<NoticeStore.Letter> letters) {
    List<Partition> partitions = letters.stream().map(NoticeStore.Letter::partition).toList();
    db.update(
        """
        UPDATE pawl.rejected SET letter_due = false WHERE connector = ?
          AND (topic, partition, kafka_offset) IN (SELECT unnest(?::text[]), unnest(?::integer[]), unnest(?::bigint[]))
        """,
        connector,
        CheckpointTable.topics(partitions),
        CheckpointTable.numbers(partitions),
        letters.stream().mapToLong(NoticeStore.Letter::offset).toArray());
  }

  public static void remove(
      Db db, String connector, Partition partition, Collection<Long> offsets) {
    db.update(
        "DELETE FROM pawl.rejected WHERE connector = ? AND topic = ? AND partition = ? AND kafka_offset = ANY (?)",
        connector,
        partition.topic(),
        partition.number(),
        offsets.stream().mapToLong(Long::longValue).toArray());
    clearDoubtsOfAppliedSince(db, connector);
  }

  /** Ends the doubts of the tables whose rejected records have all been applied since. */
  public static void clearDoubtsOfAppliedSince(Db db, String connector) {
    db.update(
        """
        DELETE FROM pawl.doubts d USING pawl.tables t
        WHERE (d.schema_name, d.table_name, reason, t.connector) = (t.schema_name, t.table_name, ?, ?) AND NOT EXISTS (
          SELECT FROM pawl.rejected r WHERE r.connector = t.connector
            AND coalesce((r.schema_name, r.table_name) = (t.schema_name, t.table_name), split_part(r.topic, '@', 1) = ANY (t.topics)))
        """,
        Doubt.REJECTED_RECORD.toString(),
        connector);
  }

  /**
   * Notes that a table has equalled its source since a time, in microseconds, so that earlier
   * rejections spoil none of its placeholders.
   */
  public static void noteCompared(Db db, TableName table, long since) {
    db.update(
        "UPDATE pawl.rejected SET key_hash = NULL WHERE schema_name = ? AND table_name = ? AND key_hash IS NOT NULL AND rejected_at < "
            + Db.instant("?::bigint"),
        table.schema(),
        table.table(),
        since);
  }

  /** Files a partition's records under the log that they were in, whose offsets are used again. */
  public static void setAside(Db db, String connector, Partition partition, String log) {
    db.update(
        "UPDATE pawl.rejected SET topic = topic || '@' || ? WHERE connector = ? AND topic = ? AND partition = ?",
        log,
        connector,
        partition.topic(),
        partition.number());
  }
}
