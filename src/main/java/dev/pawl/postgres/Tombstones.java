package dev.pawl.postgres;

import dev.pawl.postgres.Table.Column;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;

/** Deletes many keys at once, for a truncate, a sweep or a sync. No record names them. */
final class Tombstones {
  /** What history says of the deletes: their batch, and their source time. */
  record Logged(long batch, long time) {}

  private Tombstones() {}

  /**
   * Makes tombstones of the live versions {@code v} that meet a condition. Their positions stay.
   */
  static Counts bury(
      Db db, Table table, @Nullable Logged logged, String condition, Object... values) {
    List<Object> parameters = new ArrayList<>(List.of(values));
    String cleared =
        table.versionColumns().stream()
            .filter(column -> !column.key())
            .map(column -> ", " + column.sql() + " = NULL")
            .collect(Collectors.joining());
    String sql =
        "WITH gone AS (UPDATE %s v SET _pawl_deleted = true, _pawl_displaced = NULL%s WHERE NOT _pawl_deleted AND %s RETURNING %s)"
            .formatted(
                table.sql(Names.VERSIONS), cleared, condition, Names.join(table.key, Column::sql));
    if (table.state.mirror) {
      sql +=
          ", mirrored AS (DELETE FROM %s m USING gone WHERE %s)"
              .formatted(table.dataSql(), table.sameKey("m", "gone"));
    }
    if (logged != null) {
      sql += ", history AS (" + history(table) + ")";
      parameters.addAll(List.of(logged.time(), logged.batch()));
    }
    return new Counts(0, 0, db.number(sql + " SELECT count(*) FROM gone", parameters.toArray()));
  }

  /** A history that outlived a rebuild may have the delete already. */
  private static String history(Table table) {
    String stillLive =
        "(SELECT _pawl_op FROM %s h WHERE %s ORDER BY _pawl_seq DESC LIMIT 1) = 'U'"
            .formatted(table.sql(Names.HISTORY), table.sameKey("h", "gone"));
    return "INSERT INTO %1$s (%2$s, _pawl_op, _pawl_source_time, _pawl_batch) SELECT %2$s, 'D', %3$s, ? FROM gone WHERE %4$s ORDER BY %5$s"
        .formatted(
            table.sql(Names.HISTORY),
            Names.join(table.key, Column::sql),
            History.instant("?::bigint"),
            table.state.historyKept ? stillLive : "true",
            table.keyOrder("gone", Column::sql));
  }
}
