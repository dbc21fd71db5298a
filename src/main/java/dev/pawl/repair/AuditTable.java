package dev.pawl.repair;

import dev.pawl.model.TableName;
import dev.pawl.postgres.jdbc.Db;
import dev.pawl.postgres.meta.TableRegistry;
import dev.pawl.schema.TableState;
import java.time.Duration;
import java.util.List;

/** `pawl.audits`: when the connector last compared each table with its source. */
final class AuditTable {
  private static final String SHAPES =
      "jsonb_array_length(jsonb_path_query_array(state, '$.sources[*].shapes[*]'))";
  private static final String AUDITED =
      "connector = ? AND state->'key' <> '[]' AND (state->'handedOver')::boolean IS NOT true";

  private AuditTable() {}

  /**
   * The tables whose turn has come, the longest waiting first. A change of columns makes it come,
   * since the records do not show all that one does. So does a start without a snapshot, as after a
   * rename.
   */
  static List<TableName> due(Db db, String connector, Duration interval) {
    db.update(
        """
        INSERT INTO pawl.audits SELECT id, CASE WHEN EXISTS (SELECT FROM pawl.snapshots WHERE table_id = id) THEN now() ELSE 'epoch' END, %s
        FROM pawl.tables WHERE %s AND id NOT IN (SELECT table_id FROM pawl.audits) ON CONFLICT DO NOTHING
        """
            .formatted(SHAPES, AUDITED),
        connector);
    return db.list(
        "SELECT schema_name, table_name FROM pawl.tables JOIN pawl.audits ON table_id = id WHERE %s AND (extract(epoch FROM now() - audited_at) * 1000 >= ? OR shapes <> %s) ORDER BY audited_at, id"
            .formatted(AUDITED, SHAPES),
        TableRegistry::name,
        connector,
        interval.toMillis());
  }

  /** The tables in doubt that a repair can work on. */
  static List<TableName> inDoubt(Db db, String connector) {
    return db.list(
        "SELECT DISTINCT schema_name, table_name FROM pawl.doubts JOIN pawl.tables USING (schema_name, table_name) WHERE "
            + AUDITED
            + " ORDER BY 1, 2",
        TableRegistry::name,
        connector);
  }

  /** Takes the table's state from before the audit. */
  static void noteAudited(Db db, int tableId, TableState state) {
    db.update(
        "UPDATE pawl.audits SET audited_at = now(), shapes = ? WHERE table_id = ?",
        state.sources().stream().mapToInt(source -> source.shapes().size()).sum(),
        tableId);
  }
}
