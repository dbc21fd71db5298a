package dev.pawl.postgres.table;

import dev.pawl.catalog.Column;
import java.util.List;
import java.util.Set;

/**
 * A query whose rows {@link VersionWriter} or {@link MirrorStorage} stores, with its parameters.
 *
 * <p>Values are in {@link Column#staged}. A version also has {@link VersionColumn#staged}, and the
 * {@code tuple} and {@code writer} of the one that it replaces. For history there is a row per
 * step, in order, with {@code is_last} for its key, {@code effect} and {@code step_time}.
 *
 * @param kept the columns in which some row keeps the stored value; {@code kept} then has a "k" at
 *     that column's place
 * @param needsStored whether history may have to compare a row with the stored one, or fill it in
 */
public record RowSource(
    String sql, List<Object> parameters, Set<Integer> kept, boolean needsStored) {
  /** Rows that are complete, and whose effects are certain. */
  public RowSource(String sql, Object... parameters) {
    this(sql, List.of(parameters), Set.of(), false);
  }

  /** The value that a column of row {@code s} ends up with, given the stored row. */
  public String value(Column column, String stored) {
    String staged = "s." + column.staged();
    return kept.contains(column.index())
        ? "CASE WHEN substr(s.kept, %d, 1) = 'k' THEN %s.%s::%s ELSE %s END"
            .formatted(column.index() + 1, stored, column.sql(), column.type(), staged)
        : staged;
  }
}
