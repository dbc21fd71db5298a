package dev.pawl.sweep;

import dev.pawl.checkpoint.Checkpoint;
import dev.pawl.model.Partition;
import dev.pawl.model.TableName;
import dev.pawl.source.Position;
import dev.pawl.source.SourceTime;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/**
 * A source table's part of one snapshot.
 *
 * @param source that table's number among those of its target
 * @param log names the source's log, within which alone positions compare
 * @param keyless whether the table has no key, so that the snapshot replaces its rows
 * @param complete whether an end marker has come for the table
 * @param finished whether the marker of the whole snapshot's end has come, on any table
 * @param drained whether every partition has since been read to its end
 * @param lacksReads whether one of its reads was rejected, or may have been skipped or lost
 * @param endedOn the origin of the partition that brought the table's own end marker, or 0
 */
public record TableSnapshot(
    TableName table,
    int source,
    String log,
    boolean keyless,
    Position position,
    long began,
    boolean inCommitOrder,
    boolean startUp,
    boolean complete,
    boolean finished,
    @Nullable Position nextChange,
    long nextChangeTime,
    boolean drained,
    boolean reconciled,
    boolean lacksReads,
    int endedOn,
    Set<String> topics) {
  /** Oracle gives a snapshot the time of its SCN, which is good to three seconds. */
  private static final long SLACK = 10 * SourceTime.SECOND;

  /**
   * How far one of a table's partitions has been applied.
   *
   * @param origin 0 if it has no checkpoint
   */
  public record Progress(Partition partition, int origin, Position reached) {
    public static Progress of(Partition partition, @Nullable Checkpoint checkpoint) {
      return checkpoint == null
          ? new Progress(partition, 0, Position.ZERO)
          : new Progress(
              partition, checkpoint.origin(), checkpoint.reached().position().withOrdinal(0));
    }
  }

  /**
   * Whether a partition has shown, by a record that was sent after them, that no read is to come.
   */
  public boolean hasAllReadsOf(Progress partition) {
    return (endedOn != 0 && partition.origin() == endedOn) || position.isBelow(partition.reached());
  }

  boolean isOfSameTable(TableSnapshot other) {
    return table.equals(other.table) && source == other.source;
  }

  /** Where a filtered snapshot looks like a start-up one, a table's own end counts too. */
  public boolean mayHaveEnded() {
    return finished || (inCommitOrder && complete);
  }

  /** The time from which a change is newer than the snapshot even though it lies below it. */
  public long olderThan() {
    return inCommitOrder || began == 0 ? Long.MAX_VALUE : began;
  }

  /**
   * The time from which a key's version is safe from its sweep. In commit order, only the log of a
   * restored source has such versions below it.
   */
  public long sweepsUntil() {
    return inCommitOrder && began != 0 ? began + SLACK : olderThan();
  }
}
