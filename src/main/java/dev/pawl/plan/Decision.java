package dev.pawl.plan;

import dev.pawl.checkpoint.PlacedChange;
import dev.pawl.model.DecodedRecord;
import dev.pawl.model.Stop;
import dev.pawl.source.Position;
import java.util.IdentityHashMap;
import java.util.List;

/** What deciding a batch, or one of its records, comes to. */
public sealed interface Decision {
  /** Some tables must change before their records fit. */
  record NeedsSchemaChange(List<TableChange> changes) implements Decision {}

  /** The rule needs the versions of the batch's keys. */
  record NeedsVersions(List<VersionRead> reads) implements Decision {}

  /** The rule needs some stored values, which it mostly does without. */
  record NeedsValues(List<ValueRead> reads) implements Decision {}

  /**
   * The batch is decided.
   *
   * @param earlyNulls null values whose table is not known yet
   * @param holds the first record of each partition that must wait; the rest of it waits too
   */
  record Write(
      List<TableWrite> tables,
      List<PlacedChange> earlyNulls,
      List<Hold> holds,
      List<Reject> rejections)
      implements Decision {
    public static Write withoutRows(List<Hold> holds, List<Reject> rejections) {
      return new Write(List.of(), List.of(), holds, rejections);
    }

    public boolean hasRows() {
      return !tables.isEmpty() || !earlyNulls.isEmpty();
    }

    /** Whether a record is rejected, or waits. */
    boolean leavesOut(DecodedRecord record) {
      return rejections.stream().anyMatch(rejection -> rejection.record().equals(record))
          || holds.stream().anyMatch(hold -> hold.holdsBack(record));
    }
  }

  /** The records before some place must be applied by themselves, and then the rest. */
  record Split(int at) implements Decision {}

  /**
   * The run must be undone and decided again, without changing a table for any of these records.
   */
  record Retry(IdentityHashMap<DecodedRecord, Stop> unstorable) implements Decision {}

  /** A record waits, for another partition, a lock or a remedy. */
  record Hold(DecodedRecord record, Position position, Stop reason) implements Decision {
    /**
     * Whether it waits for as long as it takes, as opposed to until the other partitions have
     * caught up.
     */
    public boolean isOpenEnded() {
      return reason.awaits() != Stop.Awaits.ANOTHER_PARTITION;
    }

    public boolean isPause() {
      return reason.awaits() == Stop.Awaits.A_REMEDY
          || reason.awaits() == Stop.Awaits.A_PAUSED_TABLE;
    }

    public boolean holdsBack(DecodedRecord other) {
      return other.offset() >= record.offset() && other.partition().equals(record.partition());
    }
  }

  /**
   * A bad record is passed over.
   *
   * @param origin that of its partition
   * @param again whether it was rejected or skipped before, and is only being replayed
   */
  record Reject(DecodedRecord record, Position position, int origin, Stop reason, boolean again)
      implements Decision {}

  /** A record stops the task. */
  record Halt(DecodedRecord record, Stop reason) implements Decision {}
}
