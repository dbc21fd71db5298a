package dev.pawl.checkpoint;

import dev.pawl.model.Partition;
import java.util.OptionalLong;

/**
 * A task's wish to own a partition's checkpoint.
 *
 * @param consumerStart the offset at which the consumer stands
 * @param token the database's time when the partition was assigned, in microseconds
 */
public record Claim(Partition partition, LogRange range, long consumerStart, long token) {
  /** Two readings of the database's clock can be this far out of order. */
  private static final long CLOCK_SLACK_MICROS = 2_000_000;

  /**
   * A checkpoint that was won.
   *
   * @param forgivesHoles whether the partition is new or accepted, so that what compaction has
   *     removed so far is no loss
   */
  public record Won(Checkpoint checkpoint, boolean forgivesHoles) {}

  /**
   * The token under which the claim wins, if it does. A task that was assigned its partition before
   * the present owner was, and has slept since, does not win it back.
   */
  public OptionalLong winningToken(Checkpoint checkpoint, long now) {
    long owner = checkpoint.owner();
    boolean clockWentBack = owner > now + CLOCK_SLACK_MICROS;
    return owner <= token + CLOCK_SLACK_MICROS || clockWentBack
        ? OptionalLong.of(owner <= token ? token : owner + 1)
        : OptionalLong.empty();
  }
}
