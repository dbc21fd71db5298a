package dev.pawl.plan;

import static java.util.Objects.requireNonNull;

import dev.pawl.checkpoint.CheckpointProgress;
import dev.pawl.model.DecodedRecord;
import dev.pawl.model.Partition;
import dev.pawl.model.Stop;
import dev.pawl.model.StopCode;
import dev.pawl.source.StepBack;
import java.util.Map;
import java.util.function.Predicate;

/**
 * Decides what becomes of a record that cannot be applied.
 *
 * @param tolerant whether the user has bad records set aside
 * @param repairs whether the connector repairs its tables from the source, and so can set aside a
 *     record that only lacks what the target has lost
 * @param pauses whether a fault of one table holds its records, in place of stopping the task
 * @param waitedFor tells the records for which the other partitions have been waited for
 */
public record RefusalPolicy(
    boolean tolerant,
    boolean repairs,
    boolean pauses,
    Map<Partition, CheckpointProgress> progress,
    Predicate<DecodedRecord> waitedFor) {
  /** Returns a hold, a rejection or a halt. */
  public Decision decide(DecodedRecord record, Stop refusal) {
    Stop stop = refusal.at(record.site());
    CheckpointProgress partition = progressOf(record);
    if (stop.awaits() == Stop.Awaits.A_LOCK
        || (stop.awaits() == Stop.Awaits.ANOTHER_PARTITION && !isSettled(record))) {
      return new Decision.Hold(record, partition.positionOf(record), stop);
    }
    boolean again = partition.isExcused(record);
    boolean repairable =
        repairs
            && (stop.code() == StopCode.MISSING_TOAST_VALUE
                || stop.awaits() == Stop.Awaits.ANOTHER_PARTITION);
    if (stop.code().isBadRecord() && (again || tolerant || repairable)) {
      return new Decision.Reject(
          record, partition.positionOf(record), partition.checkpoint().origin(), stop, again);
    }
    // A log that went back is the whole source's trouble.
    StepBack step = stop.stepBack();
    return pauses
            && stop.code() != StopCode.SOURCE_POSITION_REGRESSED
            && (step == null || step.shownBy() == null)
        ? new Decision.Hold(
            record, partition.positionOf(record), stop.awaiting(Stop.Awaits.A_REMEDY))
        : new Decision.Halt(record, stop);
  }

  /** The other partitions have long passed a record that was skipped or rejected. */
  public boolean isSettled(DecodedRecord record) {
    return waitedFor.test(record) || progressOf(record).isExcused(record);
  }

  private CheckpointProgress progressOf(DecodedRecord record) {
    return requireNonNull(progress.get(record.partition()));
  }
}
