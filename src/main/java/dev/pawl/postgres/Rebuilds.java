package dev.pawl.postgres;

import static java.util.Objects.requireNonNull;

import dev.pawl.core.Checkpoint;
import dev.pawl.core.Partition;
import dev.pawl.core.TableName;
import java.util.List;
import java.util.Map;

/**
 * Dropped versions and a consumer back at the log's start are the operator's way to ask for a
 * rebuild.
 */
final class Rebuilds {
  private Rebuilds() {}

  /** Starts again each table of the claimed partitions whose versions are gone. */
  static void start(
      Db db, String connector, List<Claims.Claim> claims, Map<Partition, Checkpoint> checkpoints) {
    List<String> topics = claims.stream().map(claim -> claim.partition().topic()).toList();
    for (TableName name : Registry.built(db, connector, topics)) {
      if (db.exists("SELECT WHERE to_regclass(?) IS NULL", Names.qualified(name, Names.VERSIONS))) {
        Table table = Registry.take(db, name);
        if (wasReset(table, claims, checkpoints)) {
          rebuild(db, connector, table);
        }
      }
    }
  }

  private static boolean wasReset(
      Table table, List<Claims.Claim> claims, Map<Partition, Checkpoint> checkpoints) {
    boolean wasReset = false;
    for (Claims.Claim claim : claims) {
      if (table.topics.contains(claim.partition().topic())) {
        Checkpoint checkpoint = requireNonNull(checkpoints.get(claim.partition()));
        if (claim.consumerStart() > claim.extent().start() && !checkpoint.accepted()) {
          throw Table.versionsGone(table.name).at(claim.partition(), claim.consumerStart());
        }
        wasReset |= checkpoint.next() > claim.extent().start() || checkpoint.accepted();
      }
    }
    return wasReset;
  }

  private static void rebuild(Db db, String connector, Table table) {
    table.startAgain(db);
    db.update(
        "DELETE FROM pawl.snapshots WHERE table_id = ?; DELETE FROM pawl.parked WHERE table_id = ?",
        table.id,
        table.id);
    db.update(
        "UPDATE pawl.checkpoints SET rebuild_offset = nullif(0, next_offset), deleted_key = 0 WHERE connector = ? AND topic = ANY (?::text[])",
        connector,
        table.topics.toArray(String[]::new));
    Batches.recordAction(
        db,
        connector,
        "rebuild",
        null,
        "the versions of " + table.name + " were dropped and the offsets reset");
  }
}
