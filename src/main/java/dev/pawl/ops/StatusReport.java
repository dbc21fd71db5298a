package dev.pawl.ops;

import dev.pawl.checkpoint.LogRange;
import dev.pawl.model.Partition;
import dev.pawl.model.TableName;
import dev.pawl.postgres.MetadataSchema;
import dev.pawl.postgres.jdbc.Db;
import dev.pawl.postgres.meta.DoubtTable;
import dev.pawl.postgres.meta.StopTable;
import dev.pawl.postgres.meta.Subscription;
import dev.pawl.postgres.meta.TableRegistry;
import dev.pawl.postgres.meta.WaitTable;
import dev.pawl.target.NoticeStore;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;

/** What the `pawl` schema says of each connector, for a person or a script. */
public final class StatusReport {
  /**
   * One connector, or with a null name the tables that `pawl sync` keeps. {@code silentSince} is
   * set if no task has been heard from for a minute.
   */
  public record Connector(
      @Nullable String name,
      List<TableStatus> tables,
      List<PartitionStatus> partitions,
      List<String> stops,
      List<String> pauses,
      List<NoticeStore.Wait> waits,
      @Nullable String silentSince) {
    /** Each thing that is stopped, paused, in doubt or waiting. */
    public List<Concern> concerns() {
      List<Concern> concerns = new ArrayList<>();
      stops.forEach(stop -> concerns.add(new Concern("stopped", stop)));
      // A task that has stopped is silent for that reason, and so is one that waits in a statement.
      if (silentSince != null && stops.isEmpty() && waits.isEmpty()) {
        concerns.add(
            new Concern(
                "stopped",
                "no task has been heard from since "
                    + silentSince
                    + ". Remedy: see the connector's status in Connect."));
      }
      pauses.forEach(pause -> concerns.add(new Concern("paused", pause)));
      tables.forEach(
          table ->
              table
                  .doubts()
                  .forEach(
                      doubt ->
                          concerns.add(new Concern("in doubt", table.table() + ": " + doubt))));
      waits.forEach(
          wait ->
              concerns.add(
                  new Concern("waiting", "since " + wait.since() + " for " + wait.cause())));
      return concerns;
    }
  }

  /** Something that needs attention. */
  public record Concern(String kind, String text) {
    public String line() {
      return kind.toUpperCase(Locale.ROOT) + " " + text;
    }
  }

  /**
   * {@code sweepWaiting} is true from a snapshot's end marker until every partition has caught up.
   * {@code paused} is the code of the fault that it waits for.
   */
  public record TableStatus(
      String table,
      List<String> topics,
      boolean mirror,
      boolean history,
      long rejected,
      boolean sweepWaiting,
      @Nullable String paused,
      List<String> doubts,
      boolean stopped,
      boolean rowsWaiting) {}

  /**
   * Times are ISO 8601. {@code lag} counts offsets; it and {@code logStart} need Kafka's answer.
   */
  public record PartitionStatus(
      String topic,
      int partition,
      long checkpoint,
      @Nullable String lastCommit,
      @Nullable String sourceTime,
      long rejected,
      boolean held,
      boolean rebuilding,
      @Nullable Long lag,
      @Nullable Long logStart) {}

  private StatusReport() {}

  /** Reads the status; {@code extents} gives what Kafka holds of those topics that it knows. */
  public static List<Connector> read(
      Db db, Function<List<String>, Map<Partition, LogRange>> extents) {
    if (!MetadataSchema.isInstalled(db)) {
      return List.of();
    }
    List<Connector> connectors = new ArrayList<>();
    boolean isCurrent = MetadataSchema.isCurrent(db);
    for (String name :
        db.texts(
            "SELECT connector FROM pawl.checkpoints UNION SELECT connector FROM pawl.tables UNION SELECT connector FROM pawl.stops ORDER BY 1")) {
      connectors.add(
          new Connector(
              name,
              tables(db, name, isCurrent),
              name == null ? List.of() : partitions(db, name, extents),
              db.texts(
                  "SELECT message FROM pawl.stops WHERE connector = ? AND %s ORDER BY topic, partition"
                      .formatted(isCurrent ? "pause IS NULL" : "true"),
                  name),
              isCurrent
                  ? db.texts(
                      "SELECT concat(schema_name || '.' || table_name || ' ', 'since ', to_json(date_trunc('second', stopped_at)) #>> '{}', ': ', message) FROM pawl.stops WHERE connector = ? AND pause IS NOT NULL ORDER BY pause = 'BOUND', topic, partition",
                      name)
                  : List.of(),
              WaitTable.read(db, name, isCurrent),
              isCurrent && name != null ? Subscription.silentSince(db, name).orElse(null) : null));
    }
    return connectors;
  }

  private static List<TableStatus> tables(Db db, @Nullable String connector, boolean isCurrent) {
    Map<TableName, String> paused =
        isCurrent && connector != null ? StopTable.codesOfPausedTables(db, connector) : Map.of();

    return db.list(
        """
        SELECT schema_name, table_name, topics, (state->'mirror')::boolean, (state->'history')::boolean,
          (SELECT count(*) FROM pawl.rejected r WHERE (r.schema_name, r.table_name) = (t.schema_name, t.table_name)),
          EXISTS (SELECT FROM pawl.snapshots s WHERE table_id = t.id AND NOT drained
            AND (ends_table OR EXISTS (SELECT FROM pawl.snapshots whole WHERE whole.position = s.position AND whole.ends_snapshot))),
          EXISTS (SELECT FROM pawl.stops s WHERE s.connector = t.connector AND s.topic = ANY (t.topics) AND %s), %s
        FROM pawl.tables t WHERE connector IS NOT DISTINCT FROM ? ORDER BY 1, 2
        """
            .formatted(
                isCurrent ? "pause IS NULL" : "true",
                isCurrent ? "id IN (SELECT table_id FROM pawl.pending)" : "false"),
        row -> {
          TableName name = TableRegistry.name(row);
          return new TableStatus(
              name.toString(),
              List.of((String[]) row.getArray(3).getArray()),
              row.getBoolean(4),
              row.getBoolean(5),
              row.getLong(6),
              row.getBoolean(7),
              paused.get(name),
              isCurrent ? DoubtTable.of(db, name) : List.of(),
              row.getBoolean(8),
              row.getBoolean(9));
        },
        connector);
  }

  private static List<PartitionStatus> partitions(
      Db db, String connector, Function<List<String>, Map<Partition, LogRange>> extents) {
    Map<Partition, LogRange> known =
        extents.apply(
            db.texts("SELECT DISTINCT topic FROM pawl.checkpoints WHERE connector = ?", connector));
    return db.list(
        """
        SELECT topic, partition, next_offset, to_json(date_trunc('milliseconds', committed_at)) #>> '{}', to_json(source_time) #>> '{}',
          (SELECT count(*) FROM pawl.rejected r WHERE (r.connector, r.topic, r.partition) = (c.connector, c.topic, c.partition)),
          held IS NOT NULL, rebuild_offset IS NOT NULL, coalesce(rebuild_offset, next_offset)
        FROM pawl.checkpoints c WHERE connector = ? ORDER BY 1, 2
        """,
        row -> {
          LogRange extent = known.get(new Partition(row.getString(1), row.getInt(2)));
          return new PartitionStatus(
              row.getString(1),
              row.getInt(2),
              row.getLong(3),
              row.getString(4),
              row.getString(5),
              row.getLong(6),
              row.getBoolean(7),
              row.getBoolean(8),
              extent == null ? null : Math.max(0, extent.end() - row.getLong(9)),
              extent == null ? null : extent.start());
        },
        connector);
  }
}
