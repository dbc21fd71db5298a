package dev.pawl.rule;

import dev.pawl.checkpoint.PlacedChange;
import dev.pawl.model.OrStop;
import dev.pawl.model.RowImage;
import dev.pawl.model.Stop;
import dev.pawl.model.StopCode;
import dev.pawl.source.Operation;
import org.jspecify.annotations.Nullable;

/**
 * Finds the values that a change leaves out: in the stored row, or under the row's old key. A
 * change that it refuses leaves no trace in the pairing.
 */
public record UnchangedValueResolver(
    ToastFiller toast, KeyChangePairing keyChanges, MissedChanges missed) {
  private static final Stop AWAITED =
      new Stop(
              StopCode.MISSING_TOAST_VALUE,
              "an unchanged value has not arrived yet",
              "wait for the other partitions")
          .awaitingOtherPartitions();

  /** Whether a change may leave values out without a placeholder. A before-image rules that out. */
  public static boolean mayHideToast(PlacedChange placed) {
    return placed.op() == Operation.UPDATE
        ? placed.change().before() == null
        : placed.change().keyChange();
  }

  /**
   * The after-image with its unchanged values filled in.
   *
   * @param doubtful the columns whose value may stand for an unchanged one
   */
  public OrStop<@Nullable String[]> fill(
      PlacedChange placed, @Nullable String[] after, int[] doubtful, Version version) {
    boolean hasPlaceholder = RowImage.hasUnchanged(after);
    if (placed.change().keyChange()) {
      return fillUnderNewKey(
          placed, after, doubtful, version, hasPlaceholder || doubtful.length > 0);
    }
    if (!hasPlaceholder && doubtful.length == 0) {
      return OrStop.of(after);
    }
    if (hasPlaceholder
        && placed.traits().sendsNewRowsWhole()
        && placed.mayPrecedeRead()
        && !version.isLive()) {
      return toast.fill(after, doubtful, new String[after.length]);
    }
    if (hasPlaceholder && missed.anyBetween(version, placed)) {
      return OrStop.stopped(
          toast.missing(
              after, "an earlier record that may have changed it was rejected or skipped"));
    }
    if (hasPlaceholder && hasMoved(placed, version) && !placed.settled()) {
      return OrStop.stopped(AWAITED);
    }
    return toast.fill(after, doubtful, placed.op() == Operation.CREATE ? null : version.row());
  }

  private OrStop<@Nullable String[]> fillUnderNewKey(
      PlacedChange create,
      @Nullable String[] after,
      int[] doubtful,
      Version version,
      boolean needsOldRow) {
    KeyChangePairing.Half delete = keyChanges.otherHalf(create);
    if (needsOldRow && delete == null && !create.settled()) {
      return OrStop.stopped(AWAITED);
    }
    @Nullable String[] old = delete == null ? null : delete.row();
    // A snapshot taken after the change knows the row under its new key only.
    OrStop<@Nullable String[]> filled =
        toast.fill(
            after, doubtful, old == null && version.time() > create.time() ? version.row() : old);
    if (!filled.isStopped()) {
      keyChanges.pair(create, null);
    }
    return filled;
  }

  /** Keeps the row of a changed key for its create. Returns a stop if the row is still to come. */
  public @Nullable Stop handOver(PlacedChange delete, Version version) {
    if ((!version.isLive() || hasMoved(delete, version))
        && keyChanges.otherHalf(delete) == null
        && !delete.settled()) {
      return AWAITED;
    }
    keyChanges.pair(delete, missed.anyBetween(version, delete) ? null : version.row());
    return null;
  }

  /** Notes a half of a key change that needs no values and has none to give. */
  public void passOver(PlacedChange half) {
    keyChanges.pair(half, null);
  }

  /** After partitions were added, the key's old partition may still hold a later value. */
  private static boolean hasMoved(PlacedChange placed, Version version) {
    return version.origin() != 0 && version.origin() != placed.origin();
  }
}
