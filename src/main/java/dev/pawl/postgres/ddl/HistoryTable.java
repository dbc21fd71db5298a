package dev.pawl.postgres.ddl;

import dev.pawl.catalog.Column;
import dev.pawl.catalog.Identifiers;
import dev.pawl.model.ColumnType;
import dev.pawl.postgres.jdbc.Db;
import dev.pawl.postgres.meta.HistoryCounts;
import dev.pawl.postgres.table.Table;
import java.util.List;
import java.util.function.Function;

/** A table's history and its as-of function. {@link VersionWriter} adds the rows. */
public final class HistoryTable {
  private HistoryTable() {}

  /** Creates history if need be, and adds whatever changed while it was not kept. */
  public static HistoryCounts start(Db db, Table table, long batch) {
    String history = table.sql(Identifiers.HISTORY);
    if (table.history == null) {
      db.update(
          """
          CREATE TABLE %s (%s, _pawl_op text NOT NULL, _pawl_source_time timestamptz NOT NULL,
            _pawl_batch bigint NOT NULL, _pawl_seq bigint GENERATED ALWAYS AS IDENTITY)
          """
              .formatted(
                  history,
                  Identifiers.join(
                      table.columnsAndKey(),
                      column ->
                          column.sql() + " " + db.compressed(column.attribute().definition()))));
      createIndex(db, table);
      db.update(
          "UPDATE pawl.tables SET history_cut = NULL WHERE id = ? AND history_cut IS NOT NULL",
          table.id);
      functionReplacement(db, table).forEach(db::alter);
      PeriodsView.replacement(db, table, false).forEach(db::alter);
    }
    table.storage.adoptRows(db);
    return db.list(
            """
            WITH added AS (
              INSERT INTO %s (%s, _pawl_op, _pawl_source_time, _pawl_batch)
              SELECT %s, CASE WHEN v._pawl_deleted THEN 'D' ELSE 'U' END, %s, ? FROM %s RETURNING _pawl_op)
            SELECT count(*) FILTER (WHERE _pawl_op = 'U'), 0, count(*) FILTER (WHERE _pawl_op = 'D') FROM added
            """
                .formatted(
                    history,
                    Identifiers.join(table.columnsAndKey(), Column::sql),
                    Identifiers.join(
                        table.columnsAndKey(),
                        column -> (column.key() ? "v." : "d.") + column.sql()),
                    Db.instant("coalesce(v._pawl_time, 0)"),
                    outOfStep(table)),
            HistoryCounts::read,
            batch)
        .get(0);
  }

  /**
   * A FROM clause of the versions {@code v}, with values {@code d}, that history does not end on.
   */
  public static String outOfStep(Table table) {
    Function<String, String> row =
        alias ->
            "ROW("
                + Identifiers.join(
                    table.columns, column -> alias + "." + column.sql() + "::" + column.type())
                + ")::text";
    return """
        %s v LEFT JOIN %s d ON %s
        LEFT JOIN LATERAL (SELECT * FROM %s h WHERE %s ORDER BY _pawl_seq DESC LIMIT 1) h ON true
        WHERE CASE WHEN v._pawl_deleted THEN h._pawl_op = 'U' ELSE h._pawl_op IS DISTINCT FROM 'U' OR %s <> %s END
        """
        .formatted(
            table.sql(Identifiers.VERSIONS),
            table.storage.latestSql(),
            table.sameKey("d", "v"),
            table.sql(Identifiers.HISTORY),
            table.sameKey("h", "v"),
            row.apply("h"),
            row.apply("d"));
  }

  /**
   * The statements that bring the as-of function in line with the columns, if it needs any. Its
   * body is one plain query, so the planner inlines it and a filter on the key reaches the index.
   */
  static List<String> functionReplacement(Db db, Table table) {
    String body =
        """
        SELECT %1$s FROM %2$s h WHERE h._pawl_op = 'U' AND h._pawl_source_time <= $1
        AND NOT EXISTS (SELECT FROM %2$s later WHERE %3$s AND later._pawl_seq > h._pawl_seq AND later._pawl_source_time <= $1)%4$s
        """
            .formatted(
                Identifiers.join(
                    table.columns, column -> "h." + column.sql() + "::" + column.type()),
                table.sql(Identifiers.HISTORY),
                table.sameKey("later", "h"),
                db.exists(
                        "SELECT FROM pawl.tables WHERE id = ? AND history_cut IS NOT NULL",
                        table.id)
                    ? " AND " + table.sql(Identifiers.REQUIRE_KEPT) + "($1)"
                    : "");
    String function = table.sql(Identifiers.AS_OF) + "(timestamptz)";

    String create =
        "CREATE FUNCTION %s RETURNS TABLE (%s) LANGUAGE sql STABLE AS %s"
            .formatted(
                function,
                Identifiers.join(
                    table.columns,
                    column -> Identifiers.quote(column.alias()) + " " + column.type()),
                db.literal(body));
    record Existing(long oid, boolean current) {}
    return db
        .list(
            "SELECT oid::bigint, prosrc = ? FROM pg_proc WHERE oid = to_regprocedure(?)",
            row -> new Existing(row.getLong(1), row.getBoolean(2)),
            body,
            function)
        .stream()
        .findFirst()
        .map(
            existing ->
                existing.current()
                    ? List.<String>of()
                    : SavedObjects.function(db, existing.oid(), function, create).surrounding())
        .orElse(List.of(create));
  }

  /**
   * Makes the as-of function refuse a time before a cut, unless it has a later cut already. The
   * check lives beside it, since its readers may have no right to schema `pawl`.
   */
  public static void cutAt(Db db, Table table, String time) {
    String cut =
        db.texts(
                "UPDATE pawl.tables SET history_cut = greatest(history_cut, ?::timestamptz) WHERE id = ? RETURNING to_json(history_cut) #>> '{}'",
                time,
                table.id)
            .get(0);
    String check =
        "BEGIN IF $1 < %s THEN RAISE invalid_parameter_value USING message = %s; END IF; RETURN true; END"
            .formatted(
                db.literal(cut),
                db.literal("the history of " + table.name + " before " + cut + " has been pruned"));
    String function = table.sql(Identifiers.REQUIRE_KEPT) + "(timestamptz)";
    db.alter(
        "CREATE OR REPLACE FUNCTION %1$s RETURNS boolean LANGUAGE plpgsql STABLE PARALLEL SAFE AS %2$s; GRANT EXECUTE ON FUNCTION %1$s TO PUBLIC"
            .formatted(function, db.literal(check)));
    functionReplacement(db, table).forEach(db::alter);
  }

  /**
   * Drops history with all that Pawl has made on it. Anything of the user's on those is an error.
   */
  public static void drop(Db db, Table table) {
    db.update(
        "DROP FUNCTION IF EXISTS %s(timestamptz), %s(timestamptz)"
            .formatted(table.sql(Identifiers.AS_OF), table.sql(Identifiers.REQUIRE_KEPT)));
    if (PeriodsView.isOwn(table.periods)) {
      db.update("DROP VIEW " + table.sql(Identifiers.PERIODS));
    }
    if (table.history != null) {
      db.update("DROP TABLE " + table.sql(Identifiers.HISTORY));
    }
  }

  /** The index only finds equal keys, so it can compare text by its bytes and skip the locale. */
  private static void createIndex(Db db, Table table) {
    Function<Column, String> indexed =
        column ->
            column.sql()
                + (column.type().equals(ColumnType.TEXT) && !column.attribute().hasSpellings()
                    ? " text_pattern_ops"
                    : "");
    db.update(
        "CREATE INDEX ON %s (%s, _pawl_seq)"
            .formatted(table.sql(Identifiers.HISTORY), Identifiers.join(table.key, indexed)));
  }

  /** Runs a change of the key's types, which that way of comparing would block. */
  static void withoutIndex(Db db, Table table, Runnable retype) {
    List<String> indexes =
        db.texts(
            "SELECT indexrelid::regclass::text FROM pg_index WHERE indrelid = ?::regclass AND pg_get_indexdef(indexrelid) LIKE '% text_pattern_ops, %_pawl_seq)'",
            table.sql(Identifiers.HISTORY));
    indexes.forEach(index -> db.update("DROP INDEX " + index));
    retype.run();
    if (!indexes.isEmpty()) {
      createIndex(db, table);
    }
  }
}
