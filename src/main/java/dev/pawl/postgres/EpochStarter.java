package dev.pawl.postgres;

import static java.util.Objects.requireNonNull;

import dev.pawl.catalog.Identifiers;
import dev.pawl.checkpoint.Checkpoint;
import dev.pawl.checkpoint.PartitionEpochs;
import dev.pawl.json.Json;
import dev.pawl.model.Stop;
import dev.pawl.model.StopCode;
import dev.pawl.model.StopException;
import dev.pawl.model.TableName;
import dev.pawl.postgres.jdbc.Db;
import dev.pawl.postgres.meta.AuditLog;
import dev.pawl.postgres.meta.CheckpointTable;
import dev.pawl.postgres.meta.CursorTable;
import dev.pawl.postgres.meta.StopTable;
import dev.pawl.postgres.meta.TableRegistry;
import dev.pawl.postgres.table.Table;
import dev.pawl.postgres.table.VersionColumn;
import dev.pawl.source.StepBack;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Collection;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * An operator's way on from a changed feed. Where the source's log went back, or gave way to
 * another, a new epoch ranks what follows above all that came before. A log that has not changed
 * keeps its order.
 */
public final class EpochStarter {
  /** How long after an accept the source may take to show the step that it was for. */
  private static final long TRUST_MICROS = Duration.ofDays(1).toMillis() * 1000;

  private EpochStarter() {}

  /** Lets a connector go on, and returns what that accepts, line by line. */
  public static List<String> accept(Db db, String connector, String actor, String reason) {
    CheckpointTable.lockConnector(db, connector);
    if (CheckpointTable.read(db, connector).isEmpty()) {
      throw new StopException(
          Stop.invalidTarget(
              "connector " + connector + " has no checkpoints here",
              "check the name with `pawl status`; a renamed connector must first run until it stops"));
    }
    List<String> accepted =
        new ArrayList<>(
            db.texts(
                "SELECT split_part(message, '. Remedy: ', 1) FROM pawl.stops WHERE connector = ? AND pause IS DISTINCT FROM 'BOUND' ORDER BY topic, partition",
                connector));
    boolean onTrust = accepted.isEmpty();
    if (onTrust) {
      accepted.add(
          "no task has stopped, so a step back of the source within a day is taken on trust");
    }
    accepted.addAll(takeOver(db, connector));
    accepted.addAll(
        db.texts(
            """
    UPDATE pawl.tables t SET state = state - 'handedOver' WHERE connector = ? AND (state->'handedOver')::boolean
      AND EXISTS (SELECT FROM pawl.stops s WHERE (s.connector, s.schema_name, s.table_name) = (t.connector, t.schema_name, t.table_name))
    RETURNING format('%s.%s is taken back from the application', schema_name, table_name)
    """,
            connector));
    db.update(
        "UPDATE pawl.checkpoints SET accepted = true, trusted_until = ? WHERE connector = ?",
        onTrust ? trustedUntil(db) : 0,
        connector);
    if (onTrust || StopTable.has(db, connector, StopCode.TARGET_AHEAD_OF_CHECKPOINT)) {
      coverVersionsAhead(db, connector);
    }
    List<StepBack> steps = new ArrayList<>();
    for (StepBack step : StopTable.stepsBack(db, connector)) {
      // Several tasks can have stopped at one step.
      if (steps.stream().noneMatch(earlier -> earlier.concerns(requireNonNull(step.feed())))) {
        steps.add(step);
        accepted.add(
            "epoch "
                + start(db, connector, step, true)
                + " starts with the new log, and its changes rank above all earlier ones");
      }
    }
    if (steps.isEmpty()) {
      start(db, connector, null, true);
    }
    db.update("DELETE FROM pawl.stops WHERE connector = ?", connector);
    db.update("DELETE FROM pawl.source_servers WHERE connector = ?", connector);
    CursorTable.forgive(db, connector);
    AuditLog.recordAction(
        db,
        actor,
        "accept",
        null,
        "connector " + connector + ": " + reason + "\n" + String.join("\n", accepted));
    return accepted;
  }

  /** See {@link CheckpointStore#startEpochIfTrusted}. */
  public static boolean startIfTrusted(Db db, String connector, StepBack step) {
    CheckpointTable.lockConnector(db, connector);
    if (step.shownBy() != null) {
      Collection<Checkpoint> checkpoints =
          CheckpointTable.lock(db, connector, CheckpointTable.read(db, connector).keySet())
              .values();
      // Several tasks can meet one failover.
      if (checkpoints.stream().anyMatch(checkpoint -> checkpoint.epochs().hasStartAfter(step))
          || db.withDefaultPlanner(() -> new FailoverRecorder(db, connector).startEpoch(step))) {
        return true;
      }
    }
    if (!db.exists(
        "SELECT FROM pawl.checkpoints WHERE connector = ? AND trusted_until >= ?",
        connector,
        step.allFrom())) {
      return false;
    }
    db.update("UPDATE pawl.checkpoints SET trusted_until = 0 WHERE connector = ?", connector);
    int epoch = db.withDefaultPlanner(() -> start(db, connector, step, true));
    CursorTable.forgive(db, connector);
    AuditLog.recordAction(
        db,
        connector,
        "epoch",
        null,
        "epoch " + epoch + " starts with the step that was accepted on trust");
    return true;
  }

  static long trustedUntil(Db db) {
    return db.clock() + TRUST_MICROS;
  }

  /** The caller has locked the connector's checkpoints, so no task writes meanwhile. */
  static int start(Db db, String connector, @Nullable StepBack step, boolean mayHaveLost) {
    int epoch = (int) db.number("SELECT nextval('pawl.epochs')");
    db.update(
        "UPDATE pawl.checkpoints SET epoch_starts = epoch_starts || ?::jsonb WHERE connector = ?",
        Json.write(new PartitionEpochs.Start(epoch, step)),
        connector);
    if (step != null) {
      new EpochLift(db, connector, epoch, step).run(mayHaveLost);
    }
    return epoch;
  }

  /**
   * Versions may be ahead of a checkpoint that is rebuilding, which is what the operator asks for.
   */
  private static void coverVersionsAhead(Db db, String connector) {
    for (TableName name : TableRegistry.built(db, connector)) {
      Table table = Table.load(db, name);
      if (table.versions != null) {
        db.update(
            """
            UPDATE pawl.checkpoints c SET rebuild_offset = coalesce(rebuild_offset, next_offset), next_offset = v.last + 1
            FROM (SELECT %s, max(_pawl_offset) FROM %s v GROUP BY 1) AS v(origin, last)
            WHERE c.connector = ? AND c.topic = ANY (?::text[]) AND c.origin = v.origin AND v.last >= c.next_offset
            """
                .formatted(VersionColumn.ORIGIN_OF_V, table.sql(Identifiers.VERSIONS)),
            connector,
            table.topics.toArray(String[]::new));
      }
    }
  }

  /**
   * Hands over the tables that stopped the connector or that its topics feed, with their progress.
   */
  private static List<String> takeOver(Db db, String connector) {
    // The tables' positions carry the old connector's epochs.
    db.update(
        """
        UPDATE pawl.checkpoints SET epoch_starts = (
          SELECT coalesce(jsonb_agg(start ORDER BY (start->'epoch')::int), '[]') FROM (
            SELECT DISTINCT jsonb_array_elements(epoch_starts) FROM pawl.checkpoints WHERE connector = ? OR connector IN (
              SELECT t.connector FROM pawl.tables t JOIN pawl.stops s USING (schema_name, table_name) WHERE s.connector = ?)) AS known(start))
        WHERE connector = ?
        """,
        connector,
        connector,
        connector);
    return db.texts(
        """
        WITH me AS (SELECT ?::text AS name),
        stopped AS (SELECT t.* FROM pawl.tables t JOIN pawl.stops s USING (schema_name, table_name), me
          WHERE s.connector = me.name AND t.connector IS DISTINCT FROM me.name),
        taken AS (SELECT t.* FROM pawl.tables t, me WHERE id IN (SELECT id FROM stopped)
          OR connector IN (SELECT connector FROM stopped) AND topics && ARRAY(SELECT topic FROM pawl.checkpoints WHERE connector = me.name)),
        old AS (DELETE FROM pawl.checkpoints c USING taken WHERE c.connector = taken.connector AND c.topic = ANY (taken.topics) RETURNING c.*),
        inherited AS (UPDATE pawl.checkpoints c SET (next_offset, origin, rebuild_offset, deleted_key, skipped, erased, partitions, epochs, reached_position, source_transaction, source_time, high_water, complete_at, committed_at)
            = (old.next_offset, old.origin, old.rebuild_offset, old.deleted_key, old.skipped, old.erased, old.partitions, old.epochs, old.reached_position, old.source_transaction, old.source_time, old.high_water, old.complete_at, old.committed_at)
          FROM old, me WHERE (c.connector, c.topic, c.partition, c.topic_id) = (me.name, old.topic, old.partition, old.topic_id) AND old.next_offset > c.next_offset),
        unapplied AS (UPDATE pawl.unapplied u SET connector = me.name FROM old, me WHERE (u.connector, u.origin) = (old.connector, old.origin)),
        rejected AS (UPDATE pawl.rejected r SET connector = me.name FROM old, me WHERE (r.connector, r.topic, r.partition) = (old.connector, old.topic, old.partition)
          AND NOT EXISTS (SELECT FROM pawl.rejected mine WHERE (mine.connector, mine.topic, mine.partition, mine.kafka_offset) = (me.name, r.topic, r.partition, r.kafka_offset)))
        UPDATE pawl.tables t SET connector = me.name FROM taken, me WHERE t.id = taken.id
        RETURNING format('%s.%s is taken over from %s', t.schema_name, t.table_name, coalesce('connector ' || taken.connector, 'pawl sync'))
        """,
        connector);
  }
}
