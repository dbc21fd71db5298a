package dev.pawl.postgres;

import dev.pawl.postgres.Table.Column;

/** The statements for a user's own table, which holds the values that the versions then lack. */
final class Mirror {
  private Mirror() {}

  /**
   * MERGE, because ON CONFLICT cannot use a deferrable key, nor keep a NOT NULL value it was not
   * sent.
   */
  static void upsert(Db db, Table table, Rows rows) {
    String assignments =
        Names.join(table.payload, column -> column.sql() + " = " + rows.value(column, "m"));
    db.update(
        "MERGE INTO %s m USING (%s) s ON %s WHEN MATCHED THEN %s WHEN NOT MATCHED THEN INSERT (%s) OVERRIDING SYSTEM VALUE VALUES (%s)"
            .formatted(
                table.dataSql(),
                rows.sql(),
                table.stagedKey("m"),
                table.payload.isEmpty() ? "DO NOTHING" : "UPDATE SET " + assignments,
                Names.join(table.columns, Column::sql),
                Names.join(table.columns, column -> "s." + column.staged())),
        rows.parameters().toArray());
  }

  static void delete(Db db, Table table, Rows keys) {
    db.update(
        "DELETE FROM %s m USING (%s) s WHERE %s"
            .formatted(table.dataSql(), keys.sql(), table.stagedKey("m")),
        keys.parameters().toArray());
  }

  static boolean refersToItself(Db db, Table table) {
    return db.exists(
        "SELECT FROM pg_constraint WHERE conrelid = confrelid AND conrelid = ?::regclass",
        table.dataSql());
  }

  /** Gives each row of a mirror that no change has reached a version, below every position. */
  static void adoptRows(Db db, Table table) {
    if (table.state.mirror) {
      String keys = Names.join(table.key, Column::sql);
      db.update(
          "INSERT INTO %1$s (%2$s, _pawl_seen, _pawl_time) SELECT %2$s, '', 0 FROM %3$s m WHERE ROW(%2$s) IS NOT NULL AND NOT EXISTS (SELECT FROM %1$s v WHERE %4$s)"
              .formatted(
                  table.sql(Names.VERSIONS), keys, table.dataSql(), table.sameKey("v", "m")));
    }
  }
}
