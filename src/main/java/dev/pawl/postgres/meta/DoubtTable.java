package dev.pawl.postgres.meta;

import dev.pawl.model.Doubt;
import dev.pawl.model.TableName;
import dev.pawl.postgres.jdbc.Db;
import java.util.List;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** `pawl.doubts`: why tables may differ from their sources. */
public final class DoubtTable {
  private static final Logger LOG = LoggerFactory.getLogger(DoubtTable.class);

  private DoubtTable() {}

  public static void raise(Db db, TableName table, Doubt doubt) {
    if (db.update(
            "INSERT INTO pawl.doubts (schema_name, table_name, reason, message) VALUES (?, ?, ?, ?) ON CONFLICT DO NOTHING",
            table.schema(),
            table.table(),
            doubt.toString(),
            doubt.message())
        > 0) {
      LOG.warn("{} is in doubt. {}: {}", table, doubt, doubt.message());
    }
  }

  public static void clear(Db db, TableName table, List<Doubt> doubts) {
    db.update(
        "DELETE FROM pawl.doubts WHERE schema_name = ? AND table_name = ? AND reason = ANY (?::text[])",
        table.schema(),
        table.table(),
        doubts.stream().map(Doubt::toString).toArray(String[]::new));
  }

  /** Each of a table's doubts, starting with its code. */
  public static List<String> of(Db db, TableName table) {
    return db.texts(
        "SELECT reason || ': ' || message FROM pawl.doubts WHERE schema_name = ? AND table_name = ? ORDER BY since",
        table.schema(),
        table.table());
  }
}
