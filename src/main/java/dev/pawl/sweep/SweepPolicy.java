package dev.pawl.sweep;

import dev.pawl.checkpoint.Checkpoint;
import dev.pawl.model.Partition;
import dev.pawl.model.TableName;
import dev.pawl.source.Position;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.TreeMap;
import java.util.stream.Stream;

/**
 * Says which keys a connector's snapshots prove to be deleted. No delete event ever comes for a row
 * that was deleted while no slot was reading, so only its absence from a snapshot shows it.
 *
 * @param snapshots all of the connector's, lowest first
 * @param reconcile whether the user has declared that no snapshot is filtered
 */
public record SweepPolicy(List<TableSnapshot> snapshots, boolean reconcile) {
  /**
   * A start-up snapshot whose end has not come, and the one that was taken next.
   *
   * @param isCertain false if it may have ended in a topic that is not read, with a filtered
   *     snapshot after it
   */
  public record DeadAttempt(Position position, TableSnapshot retry, boolean isCertain) {}

  /**
   * What to do once every read of a snapshot is in.
   *
   * @param everyMissingKey whether every key that the snapshot lacks goes
   * @param deadAttempts otherwise, those whose keys go, or are in doubt, unless they were read
   *     again
   */
  public record Sweep(
      TableSnapshot snapshot, boolean everyMissingKey, List<DeadAttempt> deadAttempts) {
    /** Whether it may remove keys, as opposed to just ticking the snapshot off. */
    public boolean isDue() {
      return everyMissingKey
          || deadAttempts.stream().anyMatch(DeadAttempt::isCertain)
          || snapshot.keyless();
    }
  }

  /**
   * The keys that a sweep would remove now, whose reads may only be late.
   *
   * @param any whether there are some
   * @param unread the origins of the partitions that have such keys, and have had no read at all
   */
  public record Exposure(boolean any, Set<Integer> unread) {
    public static final Exposure NONE = new Exposure(false, Set.of());
  }

  /** The sweeps of the complete snapshots that have not had theirs. */
  public List<Sweep> waiting() {
    return snapshots.stream()
        .filter(
            snapshot ->
                snapshot.complete()
                    && (!snapshot.drained() || (needsReconcile(snapshot) && !snapshot.keyless())))
        .map(
            snapshot -> new Sweep(snapshot, needsReconcile(snapshot), deadAttemptsBefore(snapshot)))
        .toList();
  }

  /** The last complete snapshot of each of a target's source tables. */
  public List<TableSnapshot> lastComplete(TableName table) {
    return lastOfEachSource(table, snapshots.stream().filter(TableSnapshot::complete));
  }

  /** Time goes first, because the snapshot of a restored source lies below the earlier ones. */
  private static List<TableSnapshot> lastOfEachSource(
      TableName table, Stream<TableSnapshot> among) {
    Map<Integer, TableSnapshot> bySource = new TreeMap<>();
    among
        .filter(snapshot -> snapshot.table().equals(table))
        .sorted(Comparator.comparingLong(TableSnapshot::began))
        .forEach(snapshot -> bySource.put(snapshot.source(), snapshot));
    return List.copyOf(bySource.values());
  }

  /** Whether the latest snapshot of some log has neither ended nor been followed by a change. */
  public boolean isSnapshotUnderWay(Map<Partition, Checkpoint> checkpoints) {
    Map<String, TableSnapshot> latest = new HashMap<>();
    snapshots.forEach(snapshot -> latest.put(snapshot.log(), snapshot));
    return latest.values().stream()
        .anyMatch(snapshot -> !snapshot.finished() && !isOvertaken(snapshot, checkpoints));
  }

  /** As {@link #isSnapshotUnderWay}, for the part of a snapshot that one target gets. */
  public boolean isArriving(TableName table, Map<Partition, Checkpoint> checkpoints) {
    return lastOfEachSource(table, snapshots.stream()).stream()
        .anyMatch(snapshot -> !snapshot.complete() && !isOvertaken(snapshot, checkpoints));
  }

  private static boolean isOvertaken(
      TableSnapshot snapshot, Map<Partition, Checkpoint> checkpoints) {
    return checkpoints.values().stream()
        .anyMatch(
            checkpoint ->
                snapshot.position().isBelow(checkpoint.reached().position().withOrdinal(0)));
  }

  /**
   * A key whose read was rejected or skipped is missing from the snapshot without being deleted.
   */
  private boolean needsReconcile(TableSnapshot snapshot) {
    return reconcile && !snapshot.reconciled() && !snapshot.lacksReads();
  }

  private List<DeadAttempt> deadAttemptsBefore(TableSnapshot snapshot) {
    if (!snapshot.startUp() || snapshot.lacksReads()) {
      return List.of();
    }
    return snapshots.stream()
        .filter(
            earlier ->
                earlier.startUp()
                    && !earlier.finished()
                    && earlier.isOfSameTable(snapshot)
                    && earlier.position().isBelow(snapshot.position()))
        .flatMap(
            attempt ->
                retryOf(attempt)
                    .map(
                        retry ->
                            new DeadAttempt(attempt.position(), retry, !attempt.mayHaveEnded()))
                    .stream())
        .filter(attempt -> !streamedBeforeRetry(attempt))
        .toList();
  }

  /** There is none if the later snapshots are of a source that has replaced this one. */
  private Optional<TableSnapshot> retryOf(TableSnapshot attempt) {
    return snapshots.stream()
        .filter(
            later ->
                later.startUp()
                    && later.log().equals(attempt.log())
                    && attempt.position().isBelow(later.position()))
        .findFirst();
  }

  /**
   * Streaming shows that an attempt ended, though its last marker went to a topic that is not read.
   */
  private boolean streamedBeforeRetry(DeadAttempt attempt) {
    return snapshots.stream()
        .anyMatch(
            part ->
                part.position().equals(attempt.position())
                    && part.nextChange() != null
                    && part.nextChange().isBelow(attempt.retry().position())
                    && part.nextChangeTime() < attempt.retry().olderThan());
  }
}
