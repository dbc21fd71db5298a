package dev.pawl.postgres;

import dev.pawl.core.Partition;
import dev.pawl.core.Stop;
import dev.pawl.core.TableName;
import java.util.Objects;

/** `pawl.stops`: why tasks have stopped. */
public final class Stops {
  private Stops() {}

  public static void record(Db db, String connector, Stop stop) {
    Stop.Site site =
        Objects.requireNonNullElse(stop.site(), new Stop.Site(new Partition("", 0), 0, 0, null));
    TableName table = site.table();
    db.update(
        """
        INSERT INTO pawl.stops VALUES (?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT (connector, topic, partition) DO UPDATE SET
          code = excluded.code, message = excluded.message, source_time = excluded.source_time,
          schema_name = excluded.schema_name, table_name = excluded.table_name, stopped_at = excluded.stopped_at
        """,
        connector,
        site.partition().topic(),
        site.partition().number(),
        stop.code().toString(),
        stop.getMessage(),
        Epochs.ACCEPTABLE.contains(stop.code()) ? site.time() : 0,
        table == null ? null : table.schema(),
        table == null ? null : table.table());
  }

  /** Forgets the stop at a partition, and one that named none. */
  static void clear(Db db, String connector, Partition partition) {
    db.update(
        "DELETE FROM pawl.stops WHERE connector = ? AND (topic = '' OR topic = ? AND partition = ?)",
        connector,
        partition.topic(),
        partition.number());
  }
}
