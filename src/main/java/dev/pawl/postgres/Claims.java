package dev.pawl.postgres;

import static java.util.Objects.requireNonNull;

import dev.pawl.core.Checkpoint;
import dev.pawl.core.Extent;
import dev.pawl.core.Partition;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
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

  private Claims() {}

  /**
   * Returns the checkpoints that were won. A task that was assigned its partition before the
   * present owner was, and slept since, does not win it back.
   */
  public static Map<Partition, Checkpoint> take(Db db, String connector, List<Claim> claims) {
    Map<Partition, Checkpoint> before =
        Checkpoints.lockOrCreate(
            db,
            connector,
            claims.stream().collect(Collectors.toMap(Claim::partition, Claim::extent)));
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
          new Skips(db, connector).acceptLog(partition, checkpoint, claim.extent());
        }
        won.add(claim);
      }
    }
    Rebuilds.start(db, connector, won, before);
    Map<Partition, Checkpoint> after =
        Checkpoints.lock(db, connector, won.stream().map(Claim::partition).toList());
    for (Claim claim : won) {
      Checkpoint checkpoint = requireNonNull(after.get(claim.partition()));
      claim.extent().requireSupplies(claim.partition(), checkpoint, checkpoint.resume());
    }
    return after;
  }
}
