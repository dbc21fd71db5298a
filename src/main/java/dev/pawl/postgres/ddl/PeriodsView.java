package dev.pawl.postgres.ddl;

import static java.util.Objects.requireNonNull;

import dev.pawl.catalog.Column;
import dev.pawl.catalog.Identifiers;
import dev.pawl.model.ColumnType;
import dev.pawl.postgres.jdbc.Db;
import dev.pawl.postgres.table.Relation;
import dev.pawl.postgres.table.Table;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/** The view of each value that a key has had, with the time for which {@code as_of} shows it. */
final class PeriodsView {
  private static final ColumnType TIME = ColumnType.of("timestamp with time zone");

  private PeriodsView() {}

  /** A relation of the user's that has the view's name is left alone. */
  static boolean isOwn(@Nullable Relation periods) {
    return periods != null
        && periods.kind().equals("v")
        && periods.typeOf("_pawl_valid_from") != null;
  }

  /** For a table whose history has all its columns. */
  static boolean isCurrent(Table table) {
    return (table.periods != null && !isOwn(table.periods))
        || of(table, requireNonNull(table.history)).describes(table.periods);
  }

  /** It reads the catalog again, since history may have just changed. */
  static List<String> replacement(Db db, Table table, boolean isStale) {
    Map<String, Relation> now =
        db.withKeyPlanner(
            () ->
                Relation.findAll(
                    db, table.name, List.of(Identifiers.HISTORY, Identifiers.PERIODS)));
    Relation periods = now.get(Identifiers.PERIODS);
    ViewDdl wanted = of(table, requireNonNull(now.get(Identifiers.HISTORY)));
    return periods != null && (!isOwn(periods) || (!isStale && wanted.describes(periods)))
        ? List.of()
        : wanted.replacing(db, periods);
  }

  /**
   * A filter on the key passes through the window to the index. Pawl's columns come first, so that
   * a new one of the source's needs no new view. Readers need the right to read history, as they do
   * for {@code as_of}.
   */
  private static ViewDdl of(Table table, Relation history) {
    Map<String, ColumnType> columns = new LinkedHashMap<>();
    columns.put("_pawl_valid_from", TIME);
    columns.put("_pawl_valid_to", TIME);
    columns.put("_pawl_deleted", ColumnType.of("boolean"));
    table.columns.forEach(
        column ->
            columns.put(
                nameOf(column),
                Objects.requireNonNullElse(history.typeOf(column.name()), column.type())));
    String query =
        """
        SELECT _pawl_source_time AS _pawl_valid_from,
          CASE WHEN _pawl_until < _pawl_source_time THEN _pawl_source_time ELSE _pawl_until END AS _pawl_valid_to,
          _pawl_next IS NOT DISTINCT FROM 'D' AS _pawl_deleted, %s
        FROM (
          SELECT %s, _pawl_op, _pawl_source_time, min(_pawl_source_time) OVER later AS _pawl_until, lag(_pawl_op) OVER later AS _pawl_next
          FROM %s WINDOW later AS (PARTITION BY %s ORDER BY _pawl_seq DESC ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING)
        ) AS changes WHERE _pawl_op = 'U'
        """
            .formatted(
                Identifiers.join(
                    table.columns,
                    column -> column.sql() + " AS " + Identifiers.quote(nameOf(column))),
                Identifiers.join(table.columns, Column::sql),
                table.sql(Identifiers.HISTORY),
                Identifiers.join(table.key, Column::sql));
    return new ViewDdl(
        table.sql(Identifiers.PERIODS), " WITH (security_invoker = true)", query, columns);
  }

  private static String nameOf(Column column) {
    return column.alias().startsWith("_pawl_") ? column.name() : column.alias();
  }
}
