package dev.pawl.postgres.ddl;

import dev.pawl.catalog.Identifiers;
import dev.pawl.model.ColumnType;
import dev.pawl.postgres.jdbc.Db;
import dev.pawl.postgres.meta.TableRegistry;
import dev.pawl.postgres.table.Table;
import java.util.Map;

/**
 * An empty view for a table that has had no record, because it is empty at the source. The first
 * record replaces it with a {@link LiveView}, which keeps its grants and the views on it.
 */
public final class PlaceholderView {
  private PlaceholderView() {}

  /** Makes one for a table that the caller holds alone. */
  public static void create(Db db, Table table, String connector, Map<String, ColumnType> columns) {
    if (table.id == 0) {
      TableRegistry.requireFreeName(db, table.name);
      TableRegistry.save(db, table.name, connector, table.topics, table.state);
    }
    TableAlterer.createSchema(db, Identifiers.fit(table.name.schema(), ""));
    db.execute(
        "CREATE VIEW %s AS SELECT %s WHERE false"
            .formatted(
                table.sql(""),
                Identifiers.join(
                    columns.keySet(),
                    name -> "NULL::" + columns.get(name) + " AS " + Identifiers.quote(name))));
  }

  public static boolean isOf(Db db, Table table) {
    return table.id != 0
        && table.named != null
        && db.exists("SELECT WHERE pg_get_viewdef(?::oid) LIKE '%WHERE false;'", table.named.oid());
  }
}
