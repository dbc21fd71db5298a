package dev.pawl.compare;

import dev.pawl.postgres.meta.HistoryCounts;
import java.util.function.Consumer;

/**
 * One {@link TablePair}, compared. What differs at first may be lag, so it can be looked at again.
 */
public sealed interface Comparison extends AutoCloseable
    permits KeyedComparison, KeylessComparison {
  /**
   * A key, or without one a row, and how the two sides differ in it.
   *
   * @param kind `key` or `row`
   */
  record Difference(String kind, String value, String how) {
    @Override
    public String toString() {
      return kind + " " + value + ": " + how;
    }
  }

  /** Compares every row, and looks again at those that differ for as long as that may be lag. */
  static Comparison of(TablePair pair, Pace pace) {
    pace.progress().accept(pair.table().name + ": comparing");
    Comparison comparison =
        pair.table().state.lacksKey()
            ? new KeylessComparison(pair, pace)
            : KeyedComparison.ofAll(pair, pace);
    pace.repeatWhile(
        comparison::mayDiffer,
        () -> {
          pace.progress().accept(pair.table().name + ": looking again at what differs");
          comparison.lookAgain();
        });
    return comparison;
  }

  /** False once the two sides have been found equal. */
  boolean mayDiffer();

  void lookAgain();

  /** How many rows the target had. */
  long rows();

  /**
   * Hands over what still differs, and counts the rows that repairing it would add, change and
   * remove.
   */
  HistoryCounts report(Consumer<Difference> sink);

  @Override
  void close();
}
