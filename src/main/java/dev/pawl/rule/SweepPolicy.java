package dev.pawl.rule;

import dev.pawl.model.TableName;
import dev.pawl.source.Position;
import java.util.List;
import java.util.Optional;

/**
 * Says which keys a connector's snapshots prove to be deleted. No delete event ever comes for a row
 * that was deleted while no slot was reading, so only its absence from a snapshot shows it.
 *
 * @param snapshots all of the connector's, lowest first
 * @param reconcile whether the user has declared that no snapshot is filtered
 */
public record SweepPolicy(List<TableSnapshot> snapshots, boolean reconcile) {
  /** A start-up snapshot that did not end, and the one that was taken next. */
  public record DeadAttempt(Position position, TableSnapshot retry) {}

  /**
   * What to do once every read of a snapshot is in.
   *
   * @param everyMissingKey whether every key that the snapshot lacks goes
   * @param deadAttempts otherwise, those whose keys go unless they were read again
   */
  public record Sweep(
      TableSnapshot snapshot, boolean everyMissingKey, List<DeadAttempt> deadAttempts) {
    /** Whether it may remove keys, as opposed to just ticking the snapshot off. */
    public boolean isDue() {
      return everyMissingKey || !deadAttempts.isEmpty();
    }
  }

  /** What a sweep would lose if some partitions were still to get reads. */
  public enum Risk {
    /** The table has no key to sweep. */
    NONE,
    /** It has some, and their reads could be the last that a partition is still to get. */
    SOME_READS_LATE,
    /** A partition has keys to sweep, and has had no read at all. */
    ALL_READS_LATE
  }

  /** The sweeps of the complete snapshots that have not had theirs. */
  public List<Sweep> waiting() {
    return snapshots.stream()
        .filter(
            snapshot -> snapshot.complete() && (!snapshot.drained() || needsReconcile(snapshot)))
        .map(
            snapshot -> new Sweep(snapshot, needsReconcile(snapshot), deadAttemptsBefore(snapshot)))
        .toList();
  }

  public Optional<TableSnapshot> lastComplete(TableName table) {
    return snapshots.stream()
        .filter(snapshot -> snapshot.table().equals(table) && snapshot.complete())
        .reduce((earlier, later) -> later);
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
                    && !earlier.mayHaveEnded()
                    && earlier.table().equals(snapshot.table())
                    && earlier.position().isBelow(snapshot.position()))
        .map(attempt -> new DeadAttempt(attempt.position(), retryOf(attempt)))
        .filter(attempt -> !streamedBeforeRetry(attempt))
        .toList();
  }

  private TableSnapshot retryOf(TableSnapshot attempt) {
    return snapshots.stream()
        .filter(later -> later.startUp() && attempt.position().isBelow(later.position()))
        .findFirst()
        .orElseThrow();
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
