package dev.pawl.postgres.ddl;

import dev.pawl.catalog.Column;
import dev.pawl.catalog.Identifiers;
import dev.pawl.model.ColumnType;
import dev.pawl.postgres.jdbc.Db;
import dev.pawl.postgres.table.Table;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;

/** The view of a table's live rows. */
final class LiveView {
  private LiveView() {}

  static boolean isCurrent(Table table) {
    return of(table).describes(table.named);
  }

  static List<String> replacement(Db db, Table table) {
    return of(table).replacing(db, table.named);
  }

  private static ViewDdl of(Table table) {
    Map<String, ColumnType> columns = new LinkedHashMap<>();
    table.columns.forEach(column -> columns.put(column.alias(), column.type()));
    // PostgreSQL refuses a write through a subquery, and plans a read as if there were none.
    String query =
        "SELECT %s FROM (SELECT %s FROM %s WHERE NOT _pawl_deleted) AS live"
            .formatted(
                Identifiers.join(
                    table.columns,
                    column -> column.sql() + " AS " + Identifiers.quote(column.alias())),
                Identifiers.join(table.columns, Column::sql),
                table.storage.sql());
    return new ViewDdl(table.sql(""), "", query, columns);
  }
}
