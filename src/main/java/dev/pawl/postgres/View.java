package dev.pawl.postgres;

import java.util.List;

/** The view of a table's live rows. */
final class View {
  private View() {}

  static boolean isCurrent(Table table) {
    return table.named != null && shown(table.named).equals(wanted(table));
  }

  /** Replaces the view in place where that can be done, so that what depends on it stays. */
  static void create(Db db, Table table) {
    List<String> wanted = wanted(table);
    List<String> shown = table.named == null ? List.of() : shown(table.named);
    boolean onlyAdds = shown.equals(wanted.subList(0, Math.min(shown.size(), wanted.size())));
    List<String> restore = onlyAdds ? List.of() : drop(db, table);
    db.update(
        "CREATE OR REPLACE VIEW %s AS SELECT %s FROM %s WHERE NOT _pawl_deleted"
            .formatted(
                table.sql(""),
                Names.join(
                    table.columns, column -> column.sql() + " AS " + Names.quote(column.alias())),
                table.dataSql()));
    restore.forEach(db::update);
  }

  /** Drops the view, and returns the statements that give its successor the same grants. */
  static List<String> drop(Db db, Table table) {
    if (table.named == null) {
      return List.of();
    }
    List<String> grants =
        db.texts(
            """
            SELECT format('GRANT %s %s ON %s TO %s %s', privilege_type, columns, ?::text,
              CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END,
              CASE WHEN is_grantable THEN 'WITH GRANT OPTION' END)
            FROM (SELECT '', relacl FROM pg_class WHERE oid = ?::oid
                  UNION ALL
                  SELECT format('(%I)', attname), attacl FROM pg_attribute WHERE attrelid = ?::oid
            ) AS granted(columns, acl), aclexplode(acl)
            """,
            table.sql(""), table.named.oid(), table.named.oid());
    db.update("DROP VIEW " + table.sql(""));
    return grants;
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
