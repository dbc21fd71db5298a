package dev.pawl.postgres.meta;

import dev.pawl.model.FullRowSource;
import dev.pawl.model.Partition;
import dev.pawl.model.TableName;
import dev.pawl.postgres.jdbc.Db;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/** `pawl.batches`: who changed what, and when. */
public final class AuditLog {
  private AuditLog() {}

  /** History rows name their batch before it is known what the batch did. */
  public static long nextId(Db db) {
    return db.number("SELECT nextval('pawl.batches_id_seq')");
  }

  public static void record(
      Db db,
      long id,
      String actor,
      String kind,
      HistoryCounts counts,
      @Nullable String offsets,
      @Nullable String note) {
    db.queue(
        "INSERT INTO pawl.batches (id, actor, kind, activated, changed, deactivated, offsets, note) VALUES (?, ?, ?, ?, ?, ?, ?::jsonb, ?)",
        id,
        actor,
        kind,
        counts.activated(),
        counts.changed(),
        counts.deactivated(),
        offsets,
        note);
  }

  public static void recordSync(
      Db db,
      long id,
      String actor,
      TableName table,
      HistoryCounts counts,
      long unchanged,
      FullRowSource.Origin origin) {
    record(db, id, actor, "sync", counts, null, table.toString());
    db.update(
        "UPDATE pawl.batches SET unchanged = ?, file_name = ?, file_size = ?, file_sha256 = ? WHERE id = ?",
        unchanged,
        origin.name(),
        origin.size(),
        origin.sha256(),
        id);
  }

  public static void recordAction(
      Db db, String actor, String kind, @Nullable String offsets, String note) {
    record(db, nextId(db), actor, kind, HistoryCounts.NONE, offsets, note);
  }

  /** One element of the `offsets` array. */
  public static Map<String, Object> range(Partition partition, long from, long to) {
    return Map.of(
        "topic", partition.topic(), "partition", partition.number(), "from", from, "to", to);
  }
}
