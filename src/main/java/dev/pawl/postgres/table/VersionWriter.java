package dev.pawl.postgres.table;

import dev.pawl.catalog.Column;
import dev.pawl.catalog.Identifiers;
import dev.pawl.plan.KeyPlan;
import dev.pawl.postgres.jdbc.CopyWriter;
import dev.pawl.postgres.jdbc.Db;
import dev.pawl.postgres.meta.HistoryCounts;
import dev.pawl.rule.HistoryEffect;
import dev.pawl.target.WriteConflictException;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/**
 * The statements that store versions and their history, for the connector and `pawl sync` alike.
 */
public final class VersionWriter {
  private VersionWriter() {}

  /**
   * Queues versions, and history if there is a batch to name, in one statement. A version replaces
   * only the very tuple that it was decided against, so no key has to be locked while the rule
   * runs.
   */
  public static void versions(
      Db db, Table table, RowSource rows, @Nullable Long batch, Consumer<HistoryCounts> written) {
    Map<String, String> inserted = new LinkedHashMap<>();
    VersionColumn.SUPPLIED.forEach(column -> inserted.put(column.sql(), "s." + column.staged()));
    Map<String, String> updated = new LinkedHashMap<>(inserted);
    updated.put(VersionColumn.SYNCED_AT.sql(), "DEFAULT");
    table
        .storage
        .columnsInVersions()
        .forEach(column -> inserted.put(column.sql(), "s." + column.staged()));
    table
        .updatable(table.storage.columnsInVersions())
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
                table.sql(Identifiers.VERSIONS),
                Identifiers.join(updated.keySet(), column -> column + " = " + updated.get(column)),
                batch == null ? "true" : "s.is_last",
                String.join(", ", inserted.keySet()),
                String.join(", ", inserted.values()),
                batch == null ? "SELECT 0, 0, 0" : historyAndCounts(table, rows));
    List<Object> parameters = new ArrayList<>(rows.parameters());
    if (batch != null) {
      parameters.add(batch);
    }
    Db.Visitor counts =
        row -> {
          if (!row.getBoolean(4)) {
            throw new WriteConflictException(
                "another task wrote a key of " + table.name + " at the same time");
          }
          written.accept(HistoryCounts.read(row));
        };
    db.queueQuery(sql, counts, parameters.toArray());
  }

  private static String historyAndCounts(Table table, RowSource rows) {
    String values = Identifiers.join(table.columns, column -> rows.value(column, "o"));
    return """
        , history AS (
          INSERT INTO %1$s (%2$s, _pawl_op, _pawl_source_time, _pawl_batch)
          SELECT %3$s, CASE WHEN s.deleted THEN 'D' ELSE 'U' END, %4$s, ? FROM %5$s AND s.effect <> %6$s RETURNING 1)
        SELECT count(*) FILTER (WHERE s.effect = %7$s),
          (SELECT count(*) FROM history) - count(*) FILTER (WHERE s.effect IN (%7$s, %8$s)),
          count(*) FILTER (WHERE s.effect = %8$s)
        """
        .formatted(
            table.sql(Identifiers.HISTORY),
            Identifiers.join(table.columns, Column::sql),
            values,
            Db.instant("s.step_time"),
            rows.needsStored() ? unlikeStored(table, rows, values) : "s WHERE true",
            HistoryEffect.NONE.code,
            HistoryEffect.ACTIVATES.code,
            HistoryEffect.DEACTIVATES.code);
  }

  /**
   * The steps keep their order through the join, and so take their sequence numbers in it. The
   * stored row is read only where a step must be compared with it or filled in from it.
   */
  private static String unlikeStored(Table table, RowSource rows, String values) {
    return """
        s LEFT JOIN LATERAL (SELECT * FROM %1$s o WHERE (s.effect = %2$s%3$s) AND %4$s OFFSET 0) o ON true
        WHERE (s.effect <> %2$s OR ROW(%5$s)::record *<> ROW(%6$s)::record)
        """
        .formatted(
            table.storage.latestSql(),
            HistoryEffect.CHANGES_IF_DIFFERENT.code,
            rows.kept().isEmpty() ? "" : " OR strpos(s.kept, 'k') > 0",
            table.storage.isReplaced("o"),
            values,
            Identifiers.join(table.columns, column -> "o." + column.sql() + "::" + column.type()));
  }

  /** Stores the last version of keys that have none yet, where no history is kept. */
  public static void newVersions(Db db, Table table, List<KeyPlan> keys) {
    String into =
        "%s (%s, %s)"
            .formatted(
                table.sql(Identifiers.VERSIONS),
                Identifiers.join(VersionColumn.SUPPLIED, VersionColumn::sql),
                Identifiers.join(table.storage.columnsInVersions(), Column::sql));
    db.copy(into, copy -> keys.forEach(key -> add(copy, table, key)));
  }

  private static void add(CopyWriter copy, Table table, KeyPlan key) {
    KeyPlan.Step last = key.steps().get(key.steps().size() - 1);
    VersionColumn.SUPPLIED.forEach(column -> copy.add(column.encode(table.schema, last)));
    table
        .storage
        .columnsInVersions()
        .forEach(column -> copy.add(key.value(last.version(), column)));
    copy.endRow();
  }
}
