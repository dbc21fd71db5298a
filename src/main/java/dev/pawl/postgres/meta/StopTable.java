package dev.pawl.postgres.meta;

import static java.util.Objects.requireNonNull;

import dev.pawl.json.Json;
import dev.pawl.model.Partition;
import dev.pawl.model.Stop;
import dev.pawl.model.StopCode;
import dev.pawl.model.StopException;
import dev.pawl.model.TableName;
import dev.pawl.postgres.jdbc.Db;
import dev.pawl.source.StepBack;
import dev.pawl.target.PauseList;
import java.util.ArrayList;
import java.util.Collection;
import java.util.Comparator;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/** `pawl.stops`: why tasks have stopped, and why tables are paused. */
public final class StopTable {
  /** Why a row is a pause and no stop. */
  private enum Pause {
    /** The partition's own record is at fault. */
    FAULT,
    /** Its table waits for a fault at another record. */
    BOUND,
    /** A mirror refuses a waiting row, which holds up no partition. */
    REFUSAL
  }

  /**
   * Each paused table, and those that foreign keys bind to it, with the code and table of the
   * fault.
   */
  private static final String PAUSED_TABLES =
      """
      WITH RECURSIVE link(a, b) AS (
        SELECT coalesce(pg_partition_root(a), a), coalesce(pg_partition_root(b), b) FROM pg_constraint, LATERAL (VALUES (conrelid, confrelid), (confrelid, conrelid)) AS ends(a, b) WHERE contype = 'f'),
      paused(schema_name, table_name, code, cause) AS (
        SELECT coalesce(s.schema_name, t.schema_name) COLLATE "C", coalesce(s.table_name, t.table_name) COLLATE "C", code, coalesce(s.schema_name || '.' || s.table_name, 'topic ' || s.topic)
        FROM pawl.stops s LEFT JOIN pawl.tables t ON s.table_name IS NULL AND t.connector = s.connector AND t.topics = ARRAY[s.topic] WHERE s.connector = ? AND pause = 'FAULT'
        UNION
        SELECT nspname::text, relname::text, code, cause FROM paused JOIN link ON a = to_regclass(quote_ident(schema_name) || '.' || quote_ident(table_name))
        JOIN pg_class c ON c.oid = b JOIN pg_namespace n ON n.oid = relnamespace)
      SELECT * FROM paused WHERE table_name IS NOT NULL
      """;

  private StopTable() {}

  /** Notes a stop, or any other failure under the code `failed`. */
  public static void record(Db db, String connector, RuntimeException failure) {
    Stop stop = failure instanceof StopException known ? known.stop() : null;
    add(db, connector, stop, failure.toString(), null);
  }

  /** Makes these the only pauses of some partitions. One that goes on keeps its start. */
  public static void replacePauses(
      Db db, String connector, Collection<Partition> partitions, List<Stop> pauses) {
    List<Partition> resumed = new ArrayList<>(partitions);
    for (Stop pause : pauses) {
      resumed.remove(requireNonNull(pause.site()).partition());
      add(
          db,
          connector,
          pause,
          pause.message(),
          pause.awaits() == Stop.Awaits.A_REMEDY ? Pause.FAULT : Pause.BOUND);
    }
    db.queue(
        "DELETE FROM pawl.stops WHERE pause IN ('FAULT', 'BOUND') AND connector = ? AND "
            + CheckpointTable.AMONG,
        connector,
        CheckpointTable.topics(resumed),
        CheckpointTable.numbers(resumed));
  }

  public static void replaceRefusals(Db db, String connector, List<Stop> refusals) {
    db.update("DELETE FROM pawl.stops WHERE pause = 'REFUSAL' AND connector = ?", connector);
    Set<Partition> shown = new HashSet<>(pauses(db, connector).partitions());
    refusals.stream()
        .filter(stop -> shown.add(requireNonNull(stop.site()).partition()))
        .forEach(stop -> add(db, connector, stop, stop.message(), Pause.REFUSAL));
  }

  /** The code of the fault that each paused table waits for. */
  public static Map<TableName, String> codesOfPausedTables(Db db, String connector) {
    Map<TableName, String> codes = new HashMap<>();
    pauses(db, connector)
        .tables()
        .forEach((table, stop) -> codes.put(table, stop.code().toString()));
    db.each(
        "SELECT schema_name, table_name, code FROM pawl.stops WHERE connector = ? AND pause IN ('FAULT', 'REFUSAL') AND table_name IS NOT NULL",
        row -> codes.put(TableRegistry.name(row), row.getString(3)),
        connector);
    return codes;
  }

  public static PauseList pauses(Db db, String connector) {
    Set<Partition> atFault = new HashSet<>();
    Set<Partition> all = new HashSet<>();
    db.each(
        "SELECT topic, partition, pause = 'FAULT' FROM pawl.stops WHERE connector = ? AND pause IN ('FAULT', 'BOUND')",
        row -> {
          Partition partition = new Partition(row.getString(1), row.getInt(2));
          all.add(partition);
          if (row.getBoolean(3)) {
            atFault.add(partition);
          }
        },
        connector);
    Map<TableName, Stop> tables = new HashMap<>();
    if (!atFault.isEmpty()) {
      db.each(
          PAUSED_TABLES,
          row ->
              tables.put(
                  TableRegistry.name(row),
                  new Stop(
                          StopCode.valueOf(row.getString(3).toUpperCase(Locale.ROOT)),
                          TableRegistry.name(row)
                              + " waits with "
                              + row.getString(4)
                              + ", which is paused",
                          "fix that fault, and this goes on by itself")
                      .awaiting(Stop.Awaits.A_PAUSED_TABLE)),
          connector);
    }
    return new PauseList(tables, atFault, all);
  }

  private static void add(
      Db db, String connector, @Nullable Stop stop, String message, @Nullable Pause pause) {
    Stop.RecordSite site =
        Objects.requireNonNullElse(
            stop == null ? null : stop.site(), new Stop.RecordSite(new Partition("", 0), 0, null));
    TableName table = site.table();
    db.update(
        """
        INSERT INTO pawl.stops (connector, topic, partition, code, message, step_back, schema_name, table_name, pause, kafka_offset)
        VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT (connector, topic, partition) DO UPDATE SET
          code = excluded.code, message = excluded.message, step_back = excluded.step_back,
          schema_name = excluded.schema_name, table_name = excluded.table_name, pause = excluded.pause, kafka_offset = excluded.kafka_offset, stopped_at = excluded.stopped_at
        WHERE (stops.message, stops.pause) IS DISTINCT FROM (excluded.message, excluded.pause)
        """,
        connector,
        site.partition().topic(),
        site.partition().number(),
        stop == null ? "failed" : stop.code().toString(),
        message,
        stop == null || stop.stepBack() == null ? null : Json.write(stop.stepBack()),
        table == null ? null : table.schema(),
        table == null ? null : table.table(),
        pause == null ? null : pause.name(),
        site.offset());
  }

  public static boolean has(Db db, String connector, StopCode code) {
    return db.exists(
        "SELECT FROM pawl.stops WHERE connector = ? AND code = ?", connector, code.toString());
  }

  /**
   * The offset of the record that a partition has stopped or paused at, unless the log itself is at
   * fault.
   */
  public static Optional<Long> offsetAtFault(Db db, String connector, Partition partition) {
    return db
        .list(
            "SELECT kafka_offset FROM pawl.stops WHERE connector = ? AND topic = ? AND partition = ? AND code <> ? AND kafka_offset IS NOT NULL",
            row -> row.getLong(1),
            connector,
            partition.topic(),
            partition.number(),
            StopCode.INVALID_RECEIPT.toString())
        .stream()
        .findFirst();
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

  /** Forgets the stops at some partitions, and one that named none. */
  public static void clear(Db db, String connector, List<Partition> partitions) {
    db.update(
        "DELETE FROM pawl.stops WHERE connector = ? AND (topic = '' OR "
            + CheckpointTable.AMONG
            + ")",
        connector,
        CheckpointTable.topics(partitions),
        CheckpointTable.numbers(partitions));
  }
}
