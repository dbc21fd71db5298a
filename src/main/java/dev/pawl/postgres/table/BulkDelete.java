package dev.pawl.postgres.table;

import dev.pawl.catalog.Column;
import dev.pawl.catalog.Identifiers;
import dev.pawl.postgres.jdbc.Db;
import dev.pawl.postgres.meta.HistoryCounts;
import java.util.ArrayList;
import java.util.List;
import java.util.function.UnaryOperator;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;

/** Deletes many keys at once, for a truncate, a sweep or a sync. No record names them. */
public final class BulkDelete {
  /** What history says of the deletes: their batch, and their source time. */
  public record Logged(long batch, long time) {}

  private BulkDelete() {}

  /**
   * Makes tombstones of the live versions {@code v} that meet a condition. Their positions stay.
   */
  public static HistoryCounts markDeleted(
      Db db, Table table, @Nullable Logged logged, String condition, Object... values) {
    return markDeleted(db, table, table.storage::alsoRemove, logged, condition, values);
  }

  /** Takes what stands in for {@link Storage#alsoRemove}. */
  public static HistoryCounts markDeleted(
      Db db,
      Table table,
      UnaryOperator<String> alsoRemove,
      @Nullable Logged logged,
      String condition,
      Object... values) {
    List<Object> parameters = new ArrayList<>(List.of(values));
    String cleared =
        table.storage.columnsInVersions().stream()
            .filter(column -> !column.key())
            .map(column -> ", " + column.sql() + " = NULL")
            .collect(Collectors.joining());
    // A reader's lock can have kept the migration from adding the column to this table.
    if (VersionColumn.SYNCED_AT.isIn(table)) {
      cleared += ", _pawl_synced_at = DEFAULT";
    }
    String sql =
        "WITH gone AS (UPDATE %s v SET _pawl_deleted = true, _pawl_displaced = NULL%s WHERE NOT _pawl_deleted AND %s RETURNING %s)"
            .formatted(
                table.sql(Identifiers.VERSIONS),
                cleared,
                condition,
                Identifiers.join(table.key, Column::sql));
    sql += alsoRemove.apply("gone");
    if (logged != null) {
      sql += ", history AS (" + history(table) + ")";
      parameters.addAll(List.of(logged.time(), logged.batch()));
    }
    return new HistoryCounts(
        0, 0, db.number(sql + " SELECT count(*) FROM gone", parameters.toArray()));
  }

  /** A history that outlived a rebuild may have the delete already. */
  private static String history(Table table) {
    String stillLive =
        "(SELECT _pawl_op FROM %s h WHERE %s ORDER BY _pawl_seq DESC LIMIT 1) = 'U'"
            .formatted(table.sql(Identifiers.HISTORY), table.sameKey("h", "gone"));
    return "INSERT INTO %1$s (%2$s, _pawl_op, _pawl_source_time, _pawl_batch) SELECT %2$s, 'D', %3$s, ? FROM gone WHERE %4$s ORDER BY %5$s"
        .formatted(
            table.sql(Identifiers.HISTORY),
            Identifiers.join(table.key, Column::sql),
            Db.instant("?::bigint"),
            table.state.historyKept() ? stillLive : "true",
            table.keyOrder("gone", Column::sql));
  }
}
