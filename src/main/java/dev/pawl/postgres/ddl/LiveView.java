package dev.pawl.postgres.ddl;

import dev.pawl.catalog.Column;
import dev.pawl.catalog.Identifiers;
import dev.pawl.postgres.jdbc.Db;
import dev.pawl.postgres.table.Relation;
import dev.pawl.postgres.table.Table;
import java.util.List;

/** The view of a table's live rows. */
final class LiveView {
  private LiveView() {}

  static boolean isCurrent(Table table) {
    return table.named != null && shown(table.named).equals(wanted(table));
  }

  /**
   * The statements that bring the view in line with the table's columns. They replace it in place
   * where that can be done.
   */
  static List<String> replacement(Db db, Table table) {
    // PostgreSQL refuses a write through a subquery, and plans a read as if there were none.
    String query =
        "SELECT %s FROM (SELECT %s FROM %s WHERE NOT _pawl_deleted) AS live"
            .formatted(
                Identifiers.join(
                    table.columns,
                    column -> column.sql() + " AS " + Identifiers.quote(column.alias())),
                Identifiers.join(table.columns, Column::sql),
                table.storage.sql());
    if (table.named == null) {
      return List.of("CREATE VIEW " + table.sql("") + " AS " + query);
    }
    List<String> wanted = wanted(table);
    List<String> shown = shown(table.named);
    boolean onlyAdds = shown.equals(wanted.subList(0, Math.min(shown.size(), wanted.size())));
    return onlyAdds
        ? List.of(SavedObjects.ViewDefinition.read(db, table.named.oid()).create(query))
        : SavedObjects.view(
                db, table.named.oid(), query, table.columns.stream().map(Column::alias).toList())
            .surrounding();
  }

  private static List<String> shown(Relation view) {
    return view.columns().values().stream()
        .map(column -> column.name() + " " + column.type())
        .toList();
  }

  private static List<String> wanted(Table table) {
    return table.columns.stream().map(column -> column.alias() + " " + column.type()).toList();
  }
}
