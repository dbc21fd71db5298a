package dev.pawl.compare;

import dev.pawl.source.ReadPoint;
import java.util.List;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/**
 * Reads a source's rows, each time at one {@link ReadPoint}. The simulation has a source of its
 * own.
 */
public interface RowReader {
  /**
   * A row of the source.
   *
   * @param values one for each compared column, as text
   * @param sources the numbers of the source tables that have it
   */
  record Row(@Nullable String[] values, List<Integer> sources) {}

  /** For each key its row, or null if the source lacks it. */
  record Read(ReadPoint point, List<@Nullable Row> rows) {}

  /**
   * Reads the rows of some keys.
   *
   * @throws WriteConflictException if they are too large to hold at once
   */
  Read read(List<List<String>> keys);

  ReadPoint readAll(Consumer<Row> sink);
}
