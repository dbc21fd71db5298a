package dev.pawl.postgres.meta;

import dev.pawl.json.Json;
import dev.pawl.postgres.jdbc.Db;
import dev.pawl.rule.Repair;
import dev.pawl.source.Position;
import java.util.Map;
import java.util.stream.Collectors;

/** `pawl.repairs`: the reads of the source that repaired versions come from. */
public final class RepairTable {
  private RepairTable() {}

  public static void add(Db db, int tableId, Repair repair) {
    db.update(
        "INSERT INTO pawl.repairs VALUES (?, ?, ?, ?)",
        repair.batch(),
        tableId,
        repair.point().position().bytes(),
        Json.write(repair));
  }

  public static Map<Long, Repair> read(Db db, long[] batches) {
    return batches.length == 0
        ? Map.of()
        : db
            .list(
                "SELECT repair FROM pawl.repairs WHERE batch = ANY (?)",
                row -> Json.read(row.getString(1), Repair.class),
                batches)
            .stream()
            .collect(Collectors.toMap(Repair::batch, repair -> repair));
  }

  /** Whether a repair has taken some of a connector's rows past a position. */
  public static boolean anyAbove(Db db, String connector, Position position) {
    return db.exists(
        "SELECT FROM pawl.repairs JOIN pawl.tables ON id = table_id WHERE connector = ? AND position > ?",
        connector,
        position.bytes());
  }

  public static void rename(Db db, int tableId, String from, String to) {
    db.update(
        "UPDATE pawl.repairs SET repair = jsonb_set(repair::jsonb, '{columns}', (repair::jsonb->'columns') - ? || to_jsonb(?::text)) WHERE table_id = ? AND repair::jsonb->'columns' @> to_jsonb(?::text)",
        from,
        to,
        tableId,
        from);
  }
}
