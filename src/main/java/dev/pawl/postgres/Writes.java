package dev.pawl.postgres;

import dev.pawl.core.Version;
import dev.pawl.postgres.Table.Column;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/**
 * The statements that store versions and their history, for the connector and `pawl sync` alike.
 */
final class Writes {
  /** What a version has besides the source's columns. Each is stored as `_pawl_` and its name. */
  private static final List<String> STATE =
      List.of(
          "deleted",
          "mark",
          "seen",
          "tx",
          "hash",
          "time",
          "origin",
          "offset",
          "nulls",
          "displaced");

  private Writes() {}

  /**
   * Writes versions, and history if there is a batch to name, in one statement. A version replaces
   * only the very tuple that it was decided against, so no key has to be locked while the rule
   * runs.
   */
  static Counts versions(Db db, Table table, Rows rows, @Nullable Long batch) {
    Map<String, String> inserted = new LinkedHashMap<>();
    STATE.forEach(name -> inserted.put("_pawl_" + name, "s." + name));
    Map<String, String> updated = new LinkedHashMap<>(inserted);
    table.versionColumns().forEach(column -> inserted.put(column.sql(), "s." + column.staged()));
    table
        .updatable(table.versionColumns())
        .forEach(column -> updated.put(column.sql(), rows.value(column, "v")));
    String sql =
        """
        WITH s AS MATERIALIZED (%1$s),
        updated AS (UPDATE %2$s v SET %3$s FROM s WHERE %4$s AND s.tuple IS NOT NULL AND v.ctid = s.tuple AND v.xmin = s.writer RETURNING 1),
        inserted AS (INSERT INTO %2$s (%5$s) SELECT %6$s FROM s WHERE %4$s AND s.tuple IS NULL)
        %7$s, count(s.tuple) FILTER (WHERE %4$s) = (SELECT count(*) FROM updated) FROM s
        """
            .formatted(
                rows.sql(),
                table.sql(Names.VERSIONS),
                Names.join(updated.keySet(), column -> column + " = " + updated.get(column)),
                batch == null ? "true" : "s.is_last",
                String.join(", ", inserted.keySet()),
                String.join(", ", inserted.values()),
                batch == null ? "SELECT 0, 0, 0" : historyAndCounts(table, rows));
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

  private static String historyAndCounts(Table table, Rows rows) {
    String values = Names.join(table.columns, column -> rows.value(column, "o"));
    return """
        , history AS (
          INSERT INTO %1$s (%2$s, _pawl_op, _pawl_source_time, _pawl_batch)
          SELECT %3$s, CASE WHEN s.deleted THEN 'D' ELSE 'U' END, %4$s, ? FROM %5$s AND s.effect <> %6$s RETURNING 1)
        SELECT count(*) FILTER (WHERE s.effect = %7$s),
          (SELECT count(*) FROM history) - count(*) FILTER (WHERE s.effect IN (%7$s, %8$s)),
          count(*) FILTER (WHERE s.effect = %8$s)
        """
        .formatted(
            table.sql(Names.HISTORY),
            Names.join(table.columns, Column::sql),
            values,
            History.instant("s.step_time"),
            rows.needsStored() ? unlikeStored(table, rows, values) : "s WHERE true",
            Effect.NONE.code,
            Effect.ACTIVATES.code,
            Effect.DEACTIVATES.code);
  }

  /**
   * The steps keep their order through the join, and so take their sequence numbers in it. The
   * stored row is read only where a step must be compared with it or filled in from it.
   */
  private static String unlikeStored(Table table, Rows rows, String values) {
    return """
        s LEFT JOIN LATERAL (SELECT * FROM %1$s o WHERE (s.effect = %2$s%3$s) AND %4$s OFFSET 0) o ON true
        WHERE (s.effect <> %2$s OR ROW(%5$s)::record *<> ROW(%6$s)::record)
        """
        .formatted(
            table.dataSql(),
            Effect.CHANGES_IF_DIFFERENT.code,
            rows.kept().isEmpty() ? "" : " OR strpos(s.kept, 'k') > 0",
            table.state.mirror ? table.stagedKey("o") : "o.ctid = s.tuple",
            values,
            Names.join(table.columns, column -> "o." + column.sql() + "::" + column.type()));
  }

  /** Stores the last version of keys that have none yet, where no history is kept. */
  static void newVersions(Db db, Table table, List<BatchKey> keys) {
    if (keys.isEmpty()) {
      return;
    }
    String into =
        "%s (%s, %s)"
            .formatted(
                table.sql(Names.VERSIONS),
                Names.join(STATE, name -> "_pawl_" + name),
                Names.join(table.versionColumns(), Column::sql));
    addingKeys(table, () -> db.copy(into, copy -> keys.forEach(key -> add(copy, table, key))));
  }

  private static void add(Copy copy, Table table, BatchKey key) {
    Version version = key.version;
    copy.add(version.row() == null ? 1 : 0)
        .add(version.mark())
        .add(version.seen())
        .add(version.txId())
        .add(version.hash())
        .add(version.time())
        .add(version.origin())
        .add(version.offset())
        .add(version.loneNulls())
        .add(StoredVersions.displacedJson(table, version.displaced()));
    table.versionColumns().forEach(column -> copy.add(key.value(version, column)));
    copy.endRow();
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
}
