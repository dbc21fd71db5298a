package dev.pawl.postgres;

import static java.util.Objects.requireNonNull;

import dev.pawl.core.Checkpoint;
import dev.pawl.core.Extent;
import dev.pawl.core.KafkaLog;
import dev.pawl.core.Partition;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.stream.Collectors;

/** Hands checkpoints to their new owner, who then carries out what an operator has asked for. */
public final class Claims {
  /**
   * A token is a reading of the database's clock, and two readings can be this far out of order.
   */
  private static final long CLOCK_SLACK_MICROS = 2_000_000;

  /**
   * A task's wish to own a partition.
   *
   * @param consumerStart the offset at which the consumer stands
   * @param token the database's time when the partition was assigned, in microseconds
   */
  public record Claim(Partition partition, Extent extent, long consumerStart, long token) {}

  /**
   * A checkpoint that was won.
   *
   * @param forgivesHoles whether the partition is new or accepted, so that what compaction has
   *     removed so far is no loss
   */
  public record Won(Checkpoint checkpoint, boolean forgivesHoles) {}

  private Claims() {}

  /**
   * Returns the checkpoints that were won. A task that was assigned its partition before the
   * present owner was, and slept since, does not win it back.
   */
  public static Map<Partition, Won> take(
      Db db, String connector, List<Claim> claims, KafkaLog log) {
    Map<Partition, Checkpoint> before =
        Checkpoints.lockOrCreate(
            db,
            connector,
            claims.stream().collect(Collectors.toMap(Claim::partition, Claim::extent)),
            log);
    long now = db.clock();
    List<Claim> won = new ArrayList<>();
    for (Claim claim : claims) {
      Partition partition = claim.partition();
      Checkpoint checkpoint = requireNonNull(before.get(partition));
      boolean clockWentBack = checkpoint.owner() > now + CLOCK_SLACK_MICROS;
      if (checkpoint.owner() <= claim.token() + CLOCK_SLACK_MICROS || clockWentBack) {
        long owner = checkpoint.owner() <= claim.token() ? claim.token() : checkpoint.owner() + 1;
        Checkpoints.set(
            db, connector, partition, "owner = ?, accepted = false, held = NULL", owner);
        Stops.clear(db, connector, partition);
        if (checkpoint.accepted()) {
          new Skips(db, connector, log).acceptLog(partition, checkpoint, claim.extent());
        }
        won.add(claim);
      }
    }
    Rebuilds.start(db, connector, won, before, log);
    Map<Partition, Checkpoint> after =
        Checkpoints.lock(db, connector, won.stream().map(Claim::partition).toList());
    Set<Partition> hasCommitted =
        Set.copyOf(
            db.list(
                "SELECT topic, partition FROM pawl.checkpoints WHERE connector = ? AND committed_at IS NOT NULL",
                row -> new Partition(row.getString(1), row.getInt(2)),
                connector));
    Map<Partition, Won> result = new HashMap<>();
    for (Claim claim : won) {
      Checkpoint was = requireNonNull(before.get(claim.partition()));
      Checkpoint checkpoint = requireNonNull(after.get(claim.partition()));
      claim.extent().requireSupplies(claim.partition(), checkpoint, checkpoint.resume());
      boolean forgives = was.accepted() || !hasCommitted.contains(claim.partition());
      if (forgives) {
        Checkpoints.set(db, connector, claim.partition(), "complete_at = ?", now / 1000);
      }
      result.put(claim.partition(), new Won(checkpoint, forgives));
    }
    return result;
  }
}
