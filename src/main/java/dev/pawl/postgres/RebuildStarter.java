package dev.pawl.postgres;

import static java.util.Objects.requireNonNull;

import dev.pawl.catalog.Identifiers;
import dev.pawl.checkpoint.Checkpoint;
import dev.pawl.checkpoint.Claim;
import dev.pawl.checkpoint.LogRange;
import dev.pawl.checkpoint.RetainedLog;
import dev.pawl.model.Doubt;
import dev.pawl.model.Partition;
import dev.pawl.model.Stop;
import dev.pawl.model.StopCode;
import dev.pawl.model.StopException;
import dev.pawl.model.TableName;
import dev.pawl.postgres.jdbc.Db;
import dev.pawl.postgres.meta.AuditLog;
import dev.pawl.postgres.meta.CheckpointTable;
import dev.pawl.postgres.meta.DoubtTable;
import dev.pawl.postgres.meta.TableRegistry;
import dev.pawl.postgres.meta.UnappliedTable;
import dev.pawl.postgres.table.Table;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import org.jspecify.annotations.Nullable;

/**
 * Dropped versions and a consumer back at the log's start are the operator's way to ask for a
 * rebuild.
 */
final class RebuildStarter {
  private RebuildStarter() {}

  /** Starts again each table of the claimed partitions whose versions are gone. */
  static void start(
      Db db,
      PostgresTarget target,
      List<Claim> claims,
      Map<Partition, Checkpoint> checkpoints,
      RetainedLog log) {
    String connector = target.connector();
    List<String> topics = claims.stream().map(claim -> claim.partition().topic()).toList();
    for (TableName name : TableRegistry.withoutVersions(db, connector, topics)) {
      Table table = Table.take(db, name);
      List<Claim> own =
          claims.stream()
              .filter(claim -> table.topics.contains(claim.partition().topic()))
              .toList();
      boolean accepted =
          own.stream()
              .allMatch(claim -> requireNonNull(checkpoints.get(claim.partition())).accepted());
      // Where tables pause, the table's next record brings the same stop.
      boolean pauses =
          target.pauses()
              && own.stream().anyMatch(claim -> claim.consumerStart() > claim.range().start());
      if (table.isBuilt()
          && (accepted || !pauses)
          && (accepted || wasReset(table, own, checkpoints))) {
        Map<Partition, LogRange> extents = log.extentsOf(table.topics);
        Stop loss = firstLoss(db, connector, table, extents);
        if (loss != null && !accepted) {
          throw new StopException(loss);
        }
        rebuild(db, connector, table, extents, loss != null, log);
      }
    }
  }

  private static boolean wasReset(
      Table table, List<Claim> claims, Map<Partition, Checkpoint> checkpoints) {
    for (Claim claim : claims) {
      if (claim.consumerStart() > claim.range().start()) {
        throw new StopException(
            Table.versionsGone(table.name).at(claim.partition(), claim.consumerStart()));
      }
    }
    // A partition that never had a record is at its start whether it was reset or not.
    return claims.stream()
        .anyMatch(claim -> requireNonNull(checkpoints.get(claim.partition())).next() > 0);
  }

  /** Returns null if Kafka still has every record of the table, on any task's partitions. */
  private static @Nullable Stop firstLoss(
      Db db, String connector, Table table, Map<Partition, LogRange> extents) {
    for (Map.Entry<Partition, Checkpoint> stored :
        new TreeMap<>(CheckpointTable.read(db, connector)).entrySet()) {
      Partition partition = stored.getKey();
      LogRange extent = extents.get(partition);
      if (table.topics.contains(partition.topic())
          && (extent == null
              || extent.start() > 0
              || stored.getValue().origin()
                  != CheckpointTable.origin(partition, extent.topicId()))) {
        return new Stop(
                StopCode.INVALID_RECEIPT,
                "records are missing from Kafka: it no longer has the first ones of %s, so a rebuild would leave out their rows; nothing has been cleared"
                    .formatted(table.name),
                "restore %s from a backup; or run `pawl accept` for this connector and restart the task, which rebuilds from what is left, and then %s"
                    .formatted(table.sql(Identifiers.VERSIONS), Stop.REPAIR_OR_SNAPSHOT))
            .at(partition, 0);
      }
    }
    return null;
  }

  private static void rebuild(
      Db db,
      String connector,
      Table table,
      Map<Partition, LogRange> extents,
      boolean fromPart,
      RetainedLog log) {
    table.startAgain(db, fromPart);
    DoubtTable.clear(db, table.name, List.of(Doubt.values()));
    TableRegistry.forgetRecords(db, table.id);
    CheckpointTable.lock(db, connector, extents.keySet())
        .forEach(
            (partition, checkpoint) -> {
              long start =
                  Math.min(requireNonNull(extents.get(partition)).start(), checkpoint.next());
              CheckpointTable.set(
                  db,
                  connector,
                  partition,
                  "rebuild_offset = nullif(?, next_offset), deleted_key = 0",
                  start);
              if (start > 0) {
                UnappliedTable.noteRange(
                    db, connector, partition, checkpoint, 0, start, log.startTime(partition));
              }
            });
    if (fromPart) {
      DoubtTable.raise(
          db,
          table.name,
          Doubt.MISSED_CHANGES.about("the table was rebuilt from topics that had lost records"));
    }
    AuditLog.recordAction(
        db,
        connector,
        "rebuild",
        null,
        "the versions of "
            + table.name
            + " were dropped and the offsets reset"
            + (fromPart ? "; Kafka had lost the first records" : ""));
  }
}
