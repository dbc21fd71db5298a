package dev.pawl.postgres.meta;

import dev.pawl.checkpoint.PlacedChange;
import dev.pawl.model.ChangeSource;
import dev.pawl.model.Doubt;
import dev.pawl.model.Partition;
import dev.pawl.postgres.jdbc.Db;
import dev.pawl.rule.Suspicion;
import dev.pawl.schema.TableSchema;
import dev.pawl.source.Operation;
import dev.pawl.source.Position;
import dev.pawl.target.DoubtStore;
import java.util.Collection;
import java.util.List;
import java.util.Optional;
import java.util.stream.Collectors;

/** `pawl.suspicions`: each {@link Suspicion} that has been neither explained nor made a doubt. */
public final class SuspicionTable {
  private SuspicionTable() {}

  public static void add(Db db, int tableId, Collection<Suspicion> raised) {
    if (raised.isEmpty()) {
      return;
    }
    db.queue(
        "INSERT INTO pawl.suspicions SELECT ?, unnest(?::text[]), unnest(?::bigint[]), unnest(?::text[]), unnest(?::integer[]), unnest(?::integer[]), unnest(?::bytea[]), unnest(?::bytea[]), unnest(?::bigint[]) ON CONFLICT DO NOTHING",
        tableId,
        raised.stream().map(suspicion -> suspicion.subject().doubt().name()).toArray(String[]::new),
        raised.stream().mapToLong(suspicion -> suspicion.subject().key()).toArray(),
        raised.stream().map(suspicion -> suspicion.partition().topic()).toArray(String[]::new),
        raised.stream().mapToInt(suspicion -> suspicion.partition().number()).toArray(),
        raised.stream().mapToInt(Suspicion::source).toArray(),
        raised.stream().map(suspicion -> suspicion.above().bytes()).toArray(byte[][]::new),
        raised.stream().map(suspicion -> suspicion.position().bytes()).toArray(byte[][]::new),
        raised.stream().mapToLong(Suspicion::sentAt).toArray());
  }

  public static void remove(Db db, int tableId, Collection<Suspicion.Subject> explained) {
    if (!explained.isEmpty()) {
      db.queue(
          "DELETE FROM pawl.suspicions WHERE table_id = ? AND (reason, key_hash) IN (SELECT unnest(?::text[]), unnest(?::bigint[])) AND EXISTS (SELECT FROM pawl.suspicions WHERE table_id = ?)",
          tableId,
          explained.stream().map(subject -> subject.doubt().name()).toArray(String[]::new),
          explained.stream().mapToLong(Suspicion.Subject::key).toArray(),
          tableId);
    }
  }

  /**
   * An incremental snapshot brings the keys that changes have overtaken, or leaves a key to its
   * change.
   */
  public static void noteIncrementalReads(Db db, int tableId, List<PlacedChange> changes) {
    changes.stream()
        .filter(
            placed ->
                placed.op() == Operation.READ
                    && placed.change().stamp().snapshot() == null
                    && !placed.isReplay()
                    && placed.traits().hasLogPositions())
        .collect(Collectors.toMap(PlacedChange::origin, PlacedChange::position, Position::max))
        .forEach(
            (origin, position) ->
                db.queue(
                    "INSERT INTO pawl.incremental_reads AS r VALUES (?, ?, ?) ON CONFLICT (table_id, origin) DO UPDATE SET position = greatest(r.position, excluded.position)",
                    tableId,
                    origin,
                    position.bytes()));
  }

  /** Forgets those that a comparison at some position has settled. */
  public static void removeBelow(Db db, int tableId, Position position) {
    db.update(
        "DELETE FROM pawl.suspicions WHERE table_id = ? AND position < ?",
        tableId,
        position.bytes());
  }

  public static List<DoubtStore.Suspected> read(Db db, String connector) {
    return db.list(
        """
        SELECT schema_name, table_name, topic, partition, reason, sent_at, topics, jsonb_path_query_array(state, '$.sources[*].grouping') @> '"MERGED"'
        FROM (SELECT table_id, topic, partition, reason, min(sent_at) AS sent_at FROM pawl.suspicions GROUP BY 1, 2, 3, 4) AS s
        JOIN pawl.tables ON id = table_id WHERE connector = ? ORDER BY 1, 2, 3, 4, 5
        """,
        row ->
            new DoubtStore.Suspected(
                TableRegistry.name(row),
                new Partition(row.getString(3), row.getInt(4)),
                Doubt.valueOf(row.getString(5)),
                row.getLong(6),
                Db.strings(row, 7),
                row.getBoolean(8)),
        connector);
  }

  /**
   * Takes away those that were sent by some time, and returns the highest position that no truncate
   * or snapshot explains.
   */
  public static Optional<Position> take(
      Db db, TableSchema table, DoubtStore.Suspected suspected, long sentBy) {
    return db
        .list(
            """
            WITH taken AS (DELETE FROM pawl.suspicions WHERE (table_id, topic, partition, reason) = (?, ?, ?, ?) AND sent_at <= ? RETURNING *)
            SELECT position FROM taken t
            WHERE NOT EXISTS (SELECT FROM unnest(?::bytea[]) WITH ORDINALITY AS f(floor, n) WHERE floor > above AND (? OR n = source + 1))
              AND NOT EXISTS (SELECT FROM pawl.snapshots s WHERE (s.table_id, s.source) = (t.table_id, t.source) AND ends_table AND s.position > above)
            AND NOT (reason = 'UNKNOWN_KEY' AND EXISTS (SELECT FROM pawl.incremental_reads r WHERE r.table_id = t.table_id AND r.position >= above))
            ORDER BY position DESC LIMIT 1
            """,
            row -> Position.read(row.getBytes(1)),
            table.registration().id(),
            suspected.partition().topic(),
            suspected.partition().number(),
            suspected.doubt().name(),
            sentBy,
            table.state().sources().stream()
                .map(source -> source.floor().position().bytes())
                .toArray(byte[][]::new),
            table.state().grouping() == ChangeSource.Grouping.MERGED)
        .stream()
        .findFirst();
  }
}
