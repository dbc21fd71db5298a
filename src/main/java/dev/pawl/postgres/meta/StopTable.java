package dev.pawl.postgres.meta;

import dev.pawl.json.Json;
import dev.pawl.model.Partition;
import dev.pawl.model.Stop;
import dev.pawl.model.StopCode;
import dev.pawl.model.StopException;
import dev.pawl.model.TableName;
import dev.pawl.postgres.jdbc.Db;
import dev.pawl.source.StepBack;
import java.util.Comparator;
import java.util.List;
import java.util.Objects;

/** `pawl.stops`: why tasks have stopped. */
public final class StopTable {
  private StopTable() {}

  /** Notes a stop, or any other failure under the code `failed`. */
  public static void record(Db db, String connector, RuntimeException failure) {
    Stop stop = failure instanceof StopException known ? known.stop() : null;
    Stop.RecordSite site =
        Objects.requireNonNullElse(
            stop == null ? null : stop.site(), new Stop.RecordSite(new Partition("", 0), 0, null));
    TableName table = site.table();
    db.update(
        """
        INSERT INTO pawl.stops (connector, topic, partition, code, message, step_back, schema_name, table_name)
        VALUES (?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT (connector, topic, partition) DO UPDATE SET
          code = excluded.code, message = excluded.message, step_back = excluded.step_back,
          schema_name = excluded.schema_name, table_name = excluded.table_name, stopped_at = excluded.stopped_at
        """,
        connector,
        site.partition().topic(),
        site.partition().number(),
        stop == null ? "failed" : stop.code().toString(),
        failure.toString(),
        stop == null || stop.stepBack() == null ? null : Json.write(stop.stepBack()),
        table == null ? null : table.schema(),
        table == null ? null : table.table());
  }

  public static boolean has(Db db, String connector, StopCode code) {
    return db.exists(
        "SELECT FROM pawl.stops WHERE connector = ? AND code = ?", connector, code.toString());
  }

  /** The changes of log that tasks have stopped at, earliest first. */
  public static List<StepBack> stepsBack(Db db, String connector) {
    return db
        .texts(
            "SELECT step_back FROM pawl.stops WHERE connector = ? AND step_back IS NOT NULL",
            connector)
        .stream()
        .map(json -> Json.read(json, StepBack.class))
        .sorted(Comparator.comparingLong(StepBack::allFrom))
        .toList();
  }

  /** Forgets the stop at a partition, and one that named none. */
  public static void clear(Db db, String connector, Partition partition) {
    db.update(
        "DELETE FROM pawl.stops WHERE connector = ? AND (topic = '' OR topic = ? AND partition = ?)",
        connector,
        partition.topic(),
        partition.number());
  }
}
