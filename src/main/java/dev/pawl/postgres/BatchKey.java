package dev.pawl.postgres;

import dev.pawl.core.Version;
import java.util.ArrayList;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** One key of a batch: what the target had, and each version that the batch takes it through. */
final class BatchKey {
  /** A version, with the source time of its change and what history should make of it. */
  record Step(Version version, long time, Effect effect) {}

  /** A row that has the key's values and nothing else. */
  final @Nullable String[] row;

  Version version = Version.unknown(null);
  final List<Step> steps = new ArrayList<>(1);

  /** Where the stored version is and which transaction wrote it, or null if there is none. */
  @Nullable String tuple;

  @Nullable String writer;

  /** The stored version, before the batch. */
  Version stored = version;

  /** Whether the rule may need the stored values themselves. */
  boolean needsValues;

  /** Whether a change brings a null that may stand for a stored value. */
  boolean hasDoubtfulNull;

  BatchKey(@Nullable String[] row) {
    this.row = row;
  }

  /**
   * What a column holds in one of this key's versions. A tombstone has its key and nothing else.
   */
  @Nullable String value(Version of, Table.Column column) {
    @Nullable String[] values = column.key() ? row : of.row();
    return values == null ? null : values[column.index()];
  }
}
