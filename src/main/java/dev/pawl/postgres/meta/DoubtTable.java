package dev.pawl.postgres.meta;

import dev.pawl.model.Doubt;
import dev.pawl.model.InputException;
import dev.pawl.model.TableName;
import dev.pawl.postgres.jdbc.Db;
import dev.pawl.schema.TableSchema;
import dev.pawl.source.Position;
import java.util.List;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** `pawl.doubts`: why tables may differ from their sources. */
public final class DoubtTable {
  private static final Logger LOG = LoggerFactory.getLogger(DoubtTable.class);
  private static final String OF_TABLE = "pawl.doubts WHERE schema_name = ? AND table_name = ?";

  /** A doubt as it stood at one moment. Raising it again gives it another {@code stamp}. */
  public record Noted(Doubt doubt, String stamp) {}

  private DoubtTable() {}

  public static void raise(Db db, TableName table, Doubt.Evidence evidence) {
    raise(db, table, evidence, new int[0]);
  }

  /** Takes the source tables that the doubt is not about. */
  public static void raise(Db db, TableName table, Doubt.Evidence evidence, int[] proven) {
    if (db.number(
            """
            INSERT INTO pawl.doubts AS d (schema_name, table_name, reason, message, position, sent_at, proven) VALUES (?, ?, ?, ?, ?, ?, ?)
            ON CONFLICT (schema_name, table_name, reason) DO UPDATE
            SET message = excluded.message, position = greatest(d.position, excluded.position), sent_at = greatest(d.sent_at, excluded.sent_at),
              proven = ARRAY(SELECT unnest(d.proven) INTERSECT SELECT unnest(excluded.proven))
            RETURNING (xmax = 0)::int
            """,
            table.schema(),
            table.table(),
            evidence.doubt().toString(),
            evidence.message(),
            evidence.position().bytes(),
            evidence.sentAt(),
            proven)
        > 0) {
      LOG.warn("{} is in doubt. {}: {}", table, evidence.doubt(), evidence.message());
    }
  }

  /** For records that do not say which table they were for. */
  public static void raiseForTopic(Db db, String connector, String topic, Doubt.Evidence evidence) {
    TableRegistry.fedBy(db, connector, topic).forEach(table -> raise(db, table, evidence));
  }

  public static void clear(Db db, TableName table, List<Doubt> doubts) {
    db.update(
        "DELETE FROM " + OF_TABLE + " AND reason = ANY (?::text[])",
        table.schema(),
        table.table(),
        reasons(doubts));
  }

  /**
   * Clears those of some doubts whose evidence is older than a position and a time in milliseconds.
   */
  public static void clearEarlier(
      Db db, TableName table, List<Doubt> doubts, Position position, long sentAt) {
    db.update(
        "DELETE FROM "
            + OF_TABLE
            + " AND reason = ANY (?::text[]) AND position <= ? AND sent_at <= ?",
        table.schema(),
        table.table(),
        reasons(doubts),
        position.bytes(),
        sentAt);
  }

  private static String[] reasons(List<Doubt> doubts) {
    return doubts.stream().map(Doubt::toString).toArray(String[]::new);
  }

  public static List<Noted> note(Db db, TableName table) {
    return db.list(
        "SELECT upper(reason COLLATE \"C\"), xmin::text FROM " + OF_TABLE + " ORDER BY 1",
        row -> new Noted(Doubt.valueOf(row.getString(1)), row.getString(2)),
        table.schema(),
        table.table());
  }

  /**
   * Notes that some source tables are equal, for the doubts that have not been raised again since
   * they were noted. A doubt ends once all are. Shards in several databases take a comparison with
   * each.
   */
  public static void proveNoted(Db db, TableSchema table, List<Noted> noted, int[] sources) {
    TableName name = table.name();
    for (Noted doubt : noted) {
      db.update(
          "UPDATE pawl.doubts SET proven = ARRAY(SELECT DISTINCT unnest(proven || ?)) WHERE schema_name = ? AND table_name = ? AND reason = ? AND xmin::text = ?",
          sources,
          name.schema(),
          name.table(),
          doubt.doubt().toString(),
          doubt.stamp());
    }
    db.update(
        "DELETE FROM " + OF_TABLE + " AND cardinality(proven) >= ?",
        name.schema(),
        name.table(),
        table.state().sources().size());
  }

  /** Each of a table's doubts, starting with its code. */
  public static List<String> of(Db db, TableName table) {
    return db.texts(
        "SELECT reason || ': ' || message FROM " + OF_TABLE + " ORDER BY since",
        table.schema(),
        table.table());
  }

  /** Clears a table's doubts on an operator's word, and returns what they were. */
  public static List<String> accept(Db db, TableName table, String actor, String reason) {
    List<String> accepted =
        db.texts(
            "DELETE FROM "
                + OF_TABLE
                + " RETURNING format('%s.%s: %s: %s', schema_name, table_name, reason, split_part(message, '. Remedy: ', 1))",
            table.schema(),
            table.table());
    if (accepted.isEmpty()) {
      throw new InputException(table + " is not in doubt. `pawl status` shows the tables that are");
    }
    AuditLog.recordAction(
        db, actor, "accept_doubt", null, reason + "\n" + String.join("\n", accepted));
    return accepted;
  }

  public static List<TableName> tablesInDoubt(Db db, String connector) {
    return db.list(
        "SELECT DISTINCT schema_name, table_name FROM pawl.doubts JOIN pawl.tables USING (schema_name, table_name) WHERE connector = ? ORDER BY 1, 2",
        TableRegistry::name,
        connector);
  }
}
