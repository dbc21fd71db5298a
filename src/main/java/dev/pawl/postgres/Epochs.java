package dev.pawl.postgres;

import dev.pawl.core.Code;
import java.util.ArrayList;
import java.util.EnumSet;
import java.util.List;
import java.util.Set;

/** An operator's way on from a changed feed: what follows ranks above all that came before. */
public final class Epochs {
  /** The stops that a new epoch gets past. */
  static final Set<Code> ACCEPTABLE =
      EnumSet.of(
          Code.INVALID_RECEIPT, Code.SOURCE_POSITION_REGRESSED, Code.TARGET_AHEAD_OF_CHECKPOINT);

  private Epochs() {}

  /** Starts a new epoch for a connector, and returns what that accepts, line by line. */
  public static List<String> accept(Db db, String connector, String actor, String reason) {
    Format.lock(db, "connector " + connector);
    if (Checkpoints.read(db, connector).isEmpty()) {
      throw Table.unsound(
          "connector " + connector + " has no checkpoints here",
          "check the name with `pawl status`; a renamed connector must first run until it stops");
    }
    List<String> accepted =
        new ArrayList<>(
            db.texts(
                "SELECT split_part(message, '. Remedy: ', 1) FROM pawl.stops WHERE connector = ? ORDER BY topic, partition",
                connector));
    if (accepted.isEmpty()) {
      accepted.add("no task has stopped, so this is taken on trust");
    }
    accepted.addAll(takeOver(db, connector));
    long epoch = db.number("SELECT nextval('pawl.epochs')");
    db.update(
        """
        UPDATE pawl.checkpoints c SET accepted = true, epochs = epochs ||
          ARRAY[next_offset, (SELECT coalesce(min(source_time), 0) FROM pawl.stops s WHERE s.connector = c.connector), ?]
        WHERE connector = ?
        """,
        epoch,
        connector);
    db.update("DELETE FROM pawl.stops WHERE connector = ?", connector);
    TransactionCursor.forgive(db, connector);
    accepted.add(
        "epoch "
            + epoch
            + " starts at the checkpoints, and its changes rank above all earlier ones");
    Batches.recordAction(
        db,
        actor,
        "accept",
        null,
        "connector " + connector + ": " + reason + "\n" + String.join("\n", accepted));
    return accepted;
  }

  /**
   * Hands over the tables that stopped the connector or that its topics feed, with their progress.
   */
  private static List<String> takeOver(Db db, String connector) {
    return db.texts(
        """
        WITH me AS (SELECT ?::text AS name),
        stopped AS (SELECT t.* FROM pawl.tables t JOIN pawl.stops s USING (schema_name, table_name), me
          WHERE s.connector = me.name AND t.connector IS DISTINCT FROM me.name),
        taken AS (SELECT t.* FROM pawl.tables t, me WHERE id IN (SELECT id FROM stopped)
          OR connector IN (SELECT connector FROM stopped) AND topics && ARRAY(SELECT topic FROM pawl.checkpoints WHERE connector = me.name)),
        old AS (DELETE FROM pawl.checkpoints c USING taken WHERE c.connector = taken.connector AND c.topic = ANY (taken.topics) RETURNING c.*),
        inherited AS (UPDATE pawl.checkpoints c SET (next_offset, origin, rebuild_offset, deleted_key, skipped, epochs, reached, source_transaction, source_time)
            = (old.next_offset, old.origin, old.rebuild_offset, old.deleted_key, old.skipped, old.epochs, old.reached, old.source_transaction, old.source_time)
          FROM old, me WHERE (c.connector, c.topic, c.partition, c.topic_id) = (me.name, old.topic, old.partition, old.topic_id) AND old.next_offset > c.next_offset),
        rejected AS (UPDATE pawl.rejected r SET connector = me.name FROM old, me WHERE (r.connector, r.topic, r.partition) = (old.connector, old.topic, old.partition)
          AND NOT EXISTS (SELECT FROM pawl.rejected mine WHERE (mine.connector, mine.topic, mine.partition, mine.kafka_offset) = (me.name, r.topic, r.partition, r.kafka_offset)))
        UPDATE pawl.tables t SET connector = me.name FROM taken, me WHERE t.id = taken.id
        RETURNING format('%s.%s is taken over from %s', t.schema_name, t.table_name, coalesce('connector ' || taken.connector, 'pawl sync'))
        """,
        connector);
  }
}
