package dev.pawl.rule;

import dev.pawl.model.ColumnType;
import dev.pawl.model.OrStop;
import dev.pawl.model.RowImage;
import dev.pawl.model.Stop;
import dev.pawl.model.StopCode;
import dev.pawl.model.TableName;
import java.util.Arrays;
import java.util.List;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/** Fills in the large values that PostgreSQL leaves out of a change that does not touch them. */
public final class ToastFiller {
  /** What to do with a null that may stand for an unchanged large value. */
  public enum DoubtfulNull {
    STOP,
    KEEP,
    /** Keep the stored value, and have the row read again at the source. */
    READ_AGAIN,
    CLEAR
  }

  /** PostgreSQL moves values out of line only in a row this wide, and small ones last. */
  private static final int WIDE_ROW_BYTES = 2000;

  private static final int LARGE_VALUE_BYTES = 128;

  private final TableName table;
  private final List<String> names;
  private final List<ColumnType> types;
  private final DoubtfulNull policy;

  public ToastFiller(
      TableName table, List<String> names, List<ColumnType> types, DoubtfulNull policy) {
    this.table = table;
    this.names = names;
    this.types = types;
    this.policy = policy;
  }

  /**
   * Returns {@code after} with its unchanged values taken from {@code earlier}.
   *
   * @param doubtful the columns whose null, or lookalike of a placeholder, may mean "unchanged"
   */
  OrStop<@Nullable String[]> fill(
      @Nullable String[] after, int[] doubtful, @Nullable String @Nullable [] earlier) {
    @Nullable String[] row = after.clone();
    for (int i = 0; i < row.length; i++) {
      if (RowImage.UNCHANGED.equals(row[i])) {
        if (earlier == null) {
          return OrStop.stopped(
              missing(i, "the target has no earlier value to keep").awaitingOtherPartitions());
        }
        row[i] = earlier[i];
      }
    }
    for (int i : doubtful) {
      if (earlier != null && policy != DoubtfulNull.CLEAR && wouldErase(earlier, i)) {
        if (policy == DoubtfulNull.STOP && after[i] == null) {
          return OrStop.stopped(
              new Stop(
                  StopCode.MISSING_TOAST_VALUE,
                  "column "
                      + names.get(i)
                      + " of "
                      + table
                      + " holds a large value and arrived as null, which Debezium also sends for an unchanged value of this type",
                  "set REPLICA IDENTITY FULL on the source table; for records already sent, set toast.null.handling to keep or clear"));
        }
        row[i] = earlier[i];
      }
    }
    return OrStop.of(row);
  }

  /**
   * Whether a row that was filled in must be read again, because it kept a value in place of a
   * null.
   */
  public boolean mustBeReadAgain(@Nullable String[] after, @Nullable String[] filled) {
    return policy == DoubtfulNull.READ_AGAIN
        && IntStream.range(0, after.length).anyMatch(i -> after[i] == null && filled[i] != null);
  }

  /** The stop for an after-image whose first unchanged value cannot be filled in. */
  Stop missing(@Nullable String[] after, String why) {
    return missing(Arrays.asList(after).indexOf(RowImage.UNCHANGED), why);
  }

  private Stop missing(int column, String why) {
    return new Stop(
        StopCode.MISSING_TOAST_VALUE,
        "column "
            + names.get(column)
            + " of "
            + table
            + " arrived as a TOAST placeholder, and "
            + why,
        "set source.url or errors.tolerance=all, or skip the record; then "
            + Stop.REPAIR_OR_SNAPSHOT
            + "; REPLICA IDENTITY FULL on the source table avoids placeholders");
  }

  private boolean wouldErase(@Nullable String[] row, int column) {
    return bytes(row, column) > LARGE_VALUE_BYTES
        && IntStream.range(0, row.length).mapToLong(i -> bytes(row, i)).sum() > WIDE_ROW_BYTES;
  }

  private long bytes(@Nullable String[] row, int column) {
    String value = row[column];
    return value == null ? 0 : types.get(column).storedBytes(value);
  }
}
