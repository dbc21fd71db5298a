package dev.pawl.prune;

import dev.pawl.catalog.Identifiers;
import dev.pawl.compare.Pace;
import dev.pawl.model.InputException;
import dev.pawl.model.TableName;
import dev.pawl.postgres.jdbc.Db;
import dev.pawl.postgres.meta.AuditLog;
import dev.pawl.postgres.meta.RejectedTable;
import dev.pawl.postgres.table.Table;
import dev.pawl.postgres.table.VersionColumn;
import java.util.List;
import java.util.Optional;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/** `pawl erase`: removes every trace of one deleted row, in one transaction. */
public final class Eraser {
  /**
   * What was removed.
   *
   * @param unreadable the table's rejected records that stay because their key is not known
   */
  public record Result(
      long tombstones, long historyRows, long rejectedRecords, long parkedRows, long unreadable) {
    public boolean isNothing() {
      return tombstones + historyRows + rejectedRecords + parkedRows == 0;
    }

    public String describe() {
      return "%s tombstone, %s history rows, %s rejected records and %s parked rows"
          .formatted(tombstones, historyRows, rejectedRecords, parkedRows);
    }
  }

  /**
   * A table's rejected records {@code r}, and those of its topics that named no table. PostgreSQL's
   * JSON takes no U+0000.
   */
  private static final String REJECTED =
      """
      pawl.rejected r JOIN pawl.tables t ON t.id = %s AND r.connector = t.connector
        AND coalesce((r.schema_name, r.table_name) = (t.schema_name, t.table_name), split_part(r.topic, '@', 1) = ANY (t.topics)),
      LATERAL (SELECT regexp_replace(r.record, '(\\\\\\\\)|\\\\u0000', '\\1', 'g')::json OFFSET 0) AS parsed(sent)
      """;

  private final Db db;
  private final Pace pace;
  private final String actor;

  /** Takes a connection that is in no transaction. */
  public Eraser(Db db, Pace pace, String actor) {
    this.db = db;
    this.pace = pace;
    this.actor = actor;
  }

  /** Leaves its transaction open, for the caller to commit or roll back. */
  public Result erase(TableName name, List<String> keyValues) {
    Table table = db.inTransaction(() -> Table.load(db, name).requireSound());
    if (!table.isBuilt() || table.state.lacksKey()) {
      throw new InputException(
          name
              + " has no key. `pawl prune --tombstones --history-before now` drops all its deleted rows");
    }
    boolean needsCatchUp =
        db.inTransaction(
            () ->
                lacksProof(
                    requireDeleted(ErasedKey.of(db, table, keyValues)),
                    new TombstoneProof(db, table, 0)));
    long caughtUpSince = needsCatchUp ? new CatchUpProof(db, pace).since(table) : 0;
    db.begin();
    // A task locks its checkpoints before its tables.
    db.update(
        "SELECT FROM pawl.checkpoints WHERE connector = ? AND topic = ANY (?::text[]) ORDER BY topic, partition FOR UPDATE",
        table.connector,
        table.topics.toArray(String[]::new));
    Table held = Table.take(db, name).requireSound();
    ErasedKey key = requireDeleted(ErasedKey.of(db, held, keyValues));
    TombstoneProof proof = new TombstoneProof(db, held, caughtUpSince);
    Optional<String> obstacle =
        proof
            .obstacle()
            .or(
                () ->
                    Optional.of("older changes of this key may still come")
                        .filter(why -> lacksProof(key, proof)));
    if (obstacle.isPresent()) {
      throw new InputException(
          "nothing was erased, because "
              + obstacle.get()
              + ". Let the connector run and catch up, and try again");
    }
    Result result = remove(key, proof);
    if (!result.isNothing()) {
      AuditLog.recordAction(
          db, actor, "erase", null, "one key of " + name + ": " + result.describe());
    }
    return result;
  }

  private ErasedKey requireDeleted(ErasedKey key) {
    Table table = key.table();
    if (db.exists(
            "SELECT FROM %s v WHERE NOT _pawl_deleted AND %s"
                .formatted(table.sql(Identifiers.VERSIONS), key.isOf("v")),
            key.values())
        || (table.state.mirror()
            && db.exists(
                "SELECT FROM %s m WHERE %s".formatted(table.sql(""), key.isOf("m")),
                key.values()))) {
      throw new InputException(
          "that row of "
              + table.name
              + " is live, and nothing was erased. Delete it at the source, and erase it once the delete has arrived");
    }
    return key;
  }

  private boolean lacksProof(ErasedKey key, TombstoneProof proof) {
    return db.exists(
        "SELECT FROM %s v WHERE %s AND NOT %s"
            .formatted(key.table().sql(Identifiers.VERSIONS), key.isOf("v"), proof.holds()),
        key.values());
  }

  private Result remove(ErasedKey key, TombstoneProof proof) {
    Table table = key.table();
    String versions = table.sql(Identifiers.VERSIONS);
    // A checkpoint that stands just after a delete has the hash of its key.
    db.update(
        "UPDATE pawl.checkpoints c SET deleted_key = -1 FROM %s v WHERE %s AND c.origin = %s AND c.next_offset = v._pawl_offset + 1"
            .formatted(versions, key.isOf("v"), VersionColumn.ORIGIN_OF_V),
        key.values());
    if (table.pending != null) {
      db.update(
          "DELETE FROM %s p WHERE %s".formatted(table.sql(Identifiers.PENDING), key.isOf("p")),
          key.values());
    }
    db.update(
        key.with()
            + "DELETE FROM pawl.queued_keys WHERE table_id = %s AND %s"
                .formatted(
                    table.id,
                    key.isAmong(column -> Stream.of("key::json ->> " + table.key.indexOf(column)))),
        key.values());
    long rejected = removeRejected(key);
    return new Result(
        proof.drop(key.isOf("v"), true, pace.clock().millis(), key.values()),
        table.history == null
            ? 0
            : db.update(
                "DELETE FROM %s h WHERE %s"
                    .formatted(table.sql(Identifiers.HISTORY), key.isOf("h")),
                key.values()),
        rejected,
        db.update(
            key.with()
                + "DELETE FROM pawl.parked WHERE table_id = %s AND %s"
                    .formatted(table.id, key.isAmong(column -> key.in("old_row::json", column))),
            key.values()),
        db.number(
            "SELECT count(*) FROM "
                + REJECTED.formatted(table.id)
                + " WHERE r.key IS NULL AND NOT r.waits AND NOT (%s)".formatted(showsKey(key))));
  }

  /** Their offsets are noted, so that a replay passes over them. */
  private long removeRejected(ErasedKey key) {
    Table table = key.table();
    String hasKey =
        key.isAmong(
            column ->
                Stream.of(
                        key.in("r.key::json", column),
                        key.in("sent -> 'key'", column),
                        key.in("CASE WHEN r.waits THEN sent END", column),
                        Stream.of("r.key::json ->> '" + RejectedTable.SOURCE_FIELD + "'")
                            .filter(path -> table.state.shardColumns().contains(column.name())))
                    .flatMap(texts -> texts));
    return db.number(
        key.with()
            + """
        , gone AS (DELETE FROM pawl.rejected WHERE ctid = ANY (ARRAY(SELECT r.ctid FROM %s WHERE %s)) RETURNING *),
        noted AS (
          UPDATE pawl.checkpoints c SET erased = ARRAY(SELECT DISTINCT unnest(erased || offsets) ORDER BY 1)
          FROM (SELECT connector, topic, partition, array_agg(kafka_offset) AS offsets FROM gone GROUP BY 1, 2, 3) g
          WHERE (c.connector, c.topic, c.partition) = (g.connector, g.topic, g.partition)),
        unapplied AS (
          DELETE FROM pawl.unapplied u USING gone g JOIN pawl.checkpoints c USING (connector, topic, partition)
          WHERE (u.connector, u.origin, u.from_offset, u.to_offset) = (c.connector, c.origin, g.kafka_offset, g.kafka_offset + 1))
        SELECT count(*) FROM gone
        """
                .formatted(REJECTED.formatted(table.id), hasKey),
        key.values());
  }

  /**
   * The condition that a record which was never decoded shows its key. Only some types look in JSON
   * as they do in PostgreSQL.
   */
  private static String showsKey(ErasedKey key) {
    return key.columns().stream()
        .map(
            column ->
                column.type().isText()
                        || column.type().isInteger()
                        || column.type().base().equals("uuid")
                    ? key.in("sent -> 'key'", column)
                        .collect(Collectors.joining(", ", "coalesce(", ") IS NOT NULL"))
                    : "false")
        .collect(Collectors.joining(" AND "));
  }
}
