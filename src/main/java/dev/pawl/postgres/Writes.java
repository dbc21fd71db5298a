package dev.pawl.postgres;

import dev.pawl.core.Position;
import dev.pawl.core.Version;
import dev.pawl.postgres.Table.Column;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Function;
import java.util.function.Supplier;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;

/** Every statement that changes a table's rows, for the connector and the command line alike. */
final class Writes {
  /** What history says of the rows that a statement deletes. */
  record Entry(long batch, long time) {}

  private static final Map<String, String> STATE = state();

  private Writes() {}

  private static Map<String, String> state() {
    Map<String, String> columns = new LinkedHashMap<>();
    for (String name :
        List.of("deleted", "mark", "seen", "tx", "hash", "time", "origin", "displaced")) {
      columns.put("_pawl_" + name, "s." + name);
    }
    columns.put("_pawl_offset", "s.kafka_offset");
    return columns;
  }

  /**
   * Writes versions, and history if there is a batch to name, in one statement. A version replaces
   * only the very tuple that it was decided against, so no key has to be locked while the rule
   * runs.
   */
  static Counts versions(Db db, Table table, Rows rows, @Nullable Long batch) {
    Map<String, String> inserted = new LinkedHashMap<>(STATE);
    Map<String, String> updated = new LinkedHashMap<>(STATE);
    for (Column column : table.state.mirror ? table.key : table.columns) {
      inserted.put(column.sql(), "s." + column.staged());
      if (!column.key()) {
        updated.put(column.sql(), rows.value(column, "v"));
      }
    }
    String sql =
        """
        WITH s AS MATERIALIZED (%1$s),
        updated AS (UPDATE %2$s v SET %3$s FROM s WHERE %4$s AND v.ctid = s.tuple AND v.xmin = s.writer RETURNING 1),
        inserted AS (INSERT INTO %2$s (%5$s) SELECT %6$s FROM s WHERE %4$s AND s.tuple IS NULL)
        %7$s, (SELECT count(*) FROM updated) = (SELECT count(*) FROM s WHERE %4$s AND s.tuple IS NOT NULL) %8$s
        """
            .formatted(
                rows.sql(),
                table.sql(Names.VERSIONS),
                Names.join(updated.keySet(), column -> column + " = " + updated.get(column)),
                batch == null ? "true" : "s.is_last",
                String.join(", ", inserted.keySet()),
                String.join(", ", inserted.values()),
                batch == null ? "SELECT 0, 0, 0" : history(table, rows),
                batch == null ? "" : "FROM history");
    List<Object> parameters = new ArrayList<>(rows.parameters());
    if (batch != null) {
      parameters.add(batch);
    }
    Db.Row<Counts> counts =
        row -> {
          if (!row.getBoolean(4)) {
            throw new Conflict("another task wrote a key of " + table.name + " at the same time");
          }
          return Counts.read(row);
        };
    return addingKeys(table, () -> db.list(sql, counts, parameters.toArray()).get(0));
  }

  /**
   * The steps keep their order through the join, and so take their sequence numbers in it. The
   * stored row is read only where a step must be compared with it or filled in from it.
   */
  private static String history(Table table, Rows rows) {
    return """
        , history AS (
          INSERT INTO %1$s (%2$s, _pawl_op, _pawl_source_time, _pawl_batch)
          SELECT %3$s, CASE WHEN s.deleted THEN 'D' ELSE 'U' END, %4$s, ?
          FROM s LEFT JOIN LATERAL (SELECT * FROM %5$s o WHERE (s.effect = %6$s%7$s) AND %8$s OFFSET 0) o ON true
          WHERE s.effect <> %9$s AND (s.effect <> %6$s OR ROW(%3$s)::record *<> ROW(%10$s)::record)
          RETURNING _pawl_op = 'D' AS deleted),
        activated AS (SELECT count(*) AS n FROM s WHERE s.effect = %11$s)
        SELECT (SELECT n FROM activated), count(*) FILTER (WHERE NOT deleted) - (SELECT n FROM activated), count(*) FILTER (WHERE deleted)
        """
        .formatted(
            table.sql(Names.HISTORY),
            Names.join(table.columns, Column::sql),
            Names.join(table.columns, column -> rows.value(column, "o")),
            History.instant("s.step_time"),
            table.dataSql(),
            Effect.CHANGES_IF_DIFFERENT.code,
            rows.kept().isEmpty() ? "" : " OR strpos(s.kept, 'k') > 0",
            table.state.mirror ? table.stagedKey("o") : "o.ctid = s.tuple",
            Effect.NONE.code,
            Names.join(table.columns, column -> "o." + column.sql() + "::" + column.type()),
            Effect.ACTIVATES.code);
  }

  /** Stores the last version of keys that have none yet, where no history is kept. */
  static void newVersions(Db db, Table table, List<Key> keys) {
    List<Column> columns = table.state.mirror ? table.key : table.columns;
    Function<Copy, Integer> rows =
        copy -> {
          for (Key key : keys) {
            Version version = key.version;
            copy.add(version.row() == null ? 1 : 0)
                .add(version.mark())
                .add(version.seen())
                .add(version.txId())
                .add(version.hash())
                .add(version.time())
                .add(version.origin());
            copy.add(StoredVersions.displacedJson(table, version.displaced()))
                .add(version.offset());
            columns.forEach(column -> copy.add(key.value(version, column)));
            copy.endRow();
          }
          return keys.size();
        };
    if (!keys.isEmpty()) {
      addingKeys(
          table,
          () ->
              db.copy(
                  table.sql(Names.VERSIONS)
                      + " ("
                      + String.join(", ", STATE.keySet())
                      + ", "
                      + Names.join(columns, Column::sql)
                      + ")",
                  rows));
    }
  }

  private static <T> T addingKeys(Table table, Supplier<T> statement) {
    try {
      return statement.get();
    } catch (SqlFailure e) {
      throw e.isDuplicateKeyIn(Names.fit(table.name.table(), Names.VERSIONS))
          ? new Conflict("another task added a key to " + table.name + " at the same time")
          : e;
    }
  }

  /**
   * MERGE, because ON CONFLICT cannot use a deferrable key, nor keep a NOT NULL value it was not
   * sent.
   */
  static void mirrorUpserts(Db db, Table table, Rows rows) {
    String assignments =
        Names.join(table.payload, column -> column.sql() + " = " + rows.value(column, "m"));
    db.update(
        "MERGE INTO %s m USING (%s) s ON %s WHEN MATCHED THEN %s WHEN NOT MATCHED THEN INSERT (%s) OVERRIDING SYSTEM VALUE VALUES (%s)"
            .formatted(
                table.dataSql(),
                rows.sql(),
                table.stagedKey("m"),
                table.payload.isEmpty() ? "DO NOTHING" : "UPDATE SET " + assignments,
                Names.join(table.columns, Column::sql),
                Names.join(table.columns, column -> "s." + column.staged())),
        rows.parameters().toArray());
  }

  static void mirrorDeletes(Db db, Table table, Rows rows) {
    db.update(
        "DELETE FROM %s m USING (%s) s WHERE %s"
            .formatted(table.dataSql(), rows.sql(), table.stagedKey("m")),
        rows.parameters().toArray());
  }

  /**
   * Makes tombstones of the live versions {@code v} that meet a condition. Their positions stay.
   */
  static Counts bury(
      Db db, Table table, @Nullable Entry entry, String condition, Object... values) {
    List<Object> parameters = new ArrayList<>(List.of(values));
    String keys = Names.join(table.key, Column::sql);
    String sql =
        "WITH gone AS (UPDATE %s v SET _pawl_deleted = true, _pawl_displaced = NULL%s WHERE NOT _pawl_deleted AND %s RETURNING %s)"
            .formatted(
                table.sql(Names.VERSIONS),
                table.state.mirror
                    ? ""
                    : table.payload.stream()
                        .map(column -> ", " + column.sql() + " = NULL")
                        .collect(Collectors.joining()),
                condition,
                keys);
    if (table.state.mirror) {
      sql +=
          ", mirrored AS (DELETE FROM %s m USING gone WHERE %s)"
              .formatted(table.dataSql(), table.sameKey("m", "gone"));
    }
    if (entry != null) {
      String history = table.sql(Names.HISTORY);
      String stillLive =
          "(SELECT _pawl_op FROM %s h WHERE %s ORDER BY _pawl_seq DESC LIMIT 1) = 'U'"
              .formatted(history, table.sameKey("h", "gone"));
      sql +=
          ", history AS (INSERT INTO %1$s (%2$s, _pawl_op, _pawl_source_time, _pawl_batch) SELECT %2$s, 'D', %3$s, ? FROM gone WHERE %4$s)"
              .formatted(
                  history,
                  keys,
                  History.instant("?::bigint"),
                  table.state.historyKept ? stillLive : "true");
      parameters.addAll(List.of(entry.time(), entry.batch()));
    }
    return new Counts(0, 0, db.number(sql + " SELECT count(*) FROM gone", parameters.toArray()));
  }

  static Counts truncate(Db db, Table table, @Nullable Entry entry, Position floor) {
    if (table.isBuilt()) {
      adopt(db, table);
      return bury(db, table, entry, "_pawl_seen < ?", (Object) floor.bytes());
    }
    // No record has named the key yet, so every row of a mirror is older than the truncate.
    if (table.state.mirror) {
      db.update("DELETE FROM " + table.dataSql());
    }
    return Counts.NONE;
  }

  /** Gives each row of a mirror that no change has reached a version, below every position. */
  static void adopt(Db db, Table table) {
    if (table.state.mirror) {
      String keys = Names.join(table.key, Column::sql);
      db.update(
          "INSERT INTO %1$s (%2$s, _pawl_seen, _pawl_time) SELECT %2$s, ?, 0 FROM %3$s m WHERE ROW(%2$s) IS NOT NULL AND NOT EXISTS (SELECT FROM %1$s v WHERE %4$s)"
              .formatted(table.sql(Names.VERSIONS), keys, table.dataSql(), table.sameKey("v", "m")),
          (Object) Position.ZERO.bytes());
    }
  }
}
