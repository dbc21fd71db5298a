package dev.pawl.postgres;

import static java.util.Objects.requireNonNull;

import dev.pawl.checkpoint.Checkpoint;
import dev.pawl.checkpoint.Claim;
import dev.pawl.checkpoint.RetainedLog;
import dev.pawl.model.Partition;
import dev.pawl.model.StopException;
import dev.pawl.postgres.jdbc.Db;
import dev.pawl.postgres.meta.CheckpointTable;
import dev.pawl.postgres.meta.StopTable;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.OptionalLong;
import java.util.Set;
import java.util.stream.Collectors;

/** Hands checkpoints to their new owner, who then carries out what an operator has asked for. */
final class CheckpointClaimer {
  private CheckpointClaimer() {}

  /** See {@link CheckpointStore#claim}. */
  static Map<Partition, Claim.Won> take(
      Db db, PostgresTarget target, List<Claim> claims, long now, RetainedLog log) {
    String connector = target.connector();
    Map<Partition, Checkpoint> before =
        CheckpointTable.lockOrCreate(
            db,
            connector,
            claims.stream().collect(Collectors.toMap(Claim::partition, Claim::range)),
            log,
            now / 1000);
    List<Claim> won = new ArrayList<>();
    for (Claim claim : claims) {
      Partition partition = claim.partition();
      Checkpoint checkpoint = requireNonNull(before.get(partition));
      OptionalLong token = claim.winningToken(checkpoint, now);
      if (token.isPresent()) {
        CheckpointTable.set(
            db,
            connector,
            partition,
            "owner = ?, accepted = false, held = NULL",
            token.getAsLong());
        if (checkpoint.accepted()) {
          new SkipRecorder(db, connector, log).acceptLog(partition, checkpoint, claim.range());
        }
        won.add(claim);
      }
    }
    List<Partition> partitions = won.stream().map(Claim::partition).toList();
    if (!partitions.isEmpty()) {
      StopTable.clear(db, connector, partitions);
    }
    RebuildStarter.start(db, target, won, before, log);
    Map<Partition, Checkpoint> after = CheckpointTable.lock(db, connector, partitions);
    Set<Partition> hasCommitted =
        Set.copyOf(
            db.list(
                "SELECT topic, partition FROM pawl.checkpoints WHERE connector = ? AND committed_at IS NOT NULL",
                row -> new Partition(row.getString(1), row.getInt(2)),
                connector));
    Map<Partition, Claim.Won> result = new HashMap<>();
    for (Claim claim : won) {
      Checkpoint was = requireNonNull(before.get(claim.partition()));
      Checkpoint checkpoint = requireNonNull(after.get(claim.partition()));
      claim
          .range()
          .stopForGap(claim.partition(), checkpoint, checkpoint.resume())
          .ifPresent(StopException::raise);
      boolean forgives = was.accepted() || !hasCommitted.contains(claim.partition());
      if (forgives) {
        CheckpointTable.set(db, connector, claim.partition(), "complete_at = ?", now / 1000);
      }
      result.put(claim.partition(), new Claim.Won(checkpoint, forgives));
    }
    return result;
  }
}
