package dev.pawl.plan;

import dev.pawl.catalog.Column;
import dev.pawl.rule.HistoryEffect;
import dev.pawl.rule.Version;
import java.util.ArrayList;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** One key of a batch: what the target had, and each version that the batch takes it through. */
public final class KeyPlan {
  /** A version, with the source time of its change, and what history should make of it. */
  public record Step(Version version, long time, HistoryEffect effect) {}

  private final @Nullable String[] keyRow;
  private final List<Step> steps = new ArrayList<>(1);
  private Version stored = Version.UNKNOWN;
  private VersionRead.@Nullable Tuple tuple;

  /** Whether the rule needs the stored values themselves, and whether it has them. */
  private boolean wantsValues;

  private boolean hasValues;

  /** Whether a change brings a null that may stand for a stored value. */
  private boolean hasDoubtfulNull;

  KeyPlan(@Nullable String[] keyRow) {
    this.keyRow = keyRow;
  }

  /** A row that has the key's values and nothing else. */
  public @Nullable String[] keyRow() {
    return keyRow;
  }

  public Version stored() {
    return stored;
  }

  /** The tuple that the steps were decided against, or null if the key has no version yet. */
  public VersionRead.@Nullable Tuple tuple() {
    return tuple;
  }

  public List<Step> steps() {
    return steps;
  }

  public Version latest() {
    return steps.isEmpty() ? stored : steps.get(steps.size() - 1).version();
  }

  /**
   * What a column holds in one of this key's versions. A tombstone has its key and nothing else.
   */
  public @Nullable String value(Version of, Column column) {
    @Nullable String[] values = column.key() ? keyRow : of.row();
    return values == null ? null : values[column.index()];
  }

  void noteDoubtfulNull() {
    hasDoubtfulNull = true;
  }

  void wantValues() {
    wantsValues = true;
  }

  boolean lacksValues() {
    return wantsValues && !hasValues && stored.isLive();
  }

  void learn(VersionRead.Found found) {
    stored = found.version();
    tuple = found.tuple();
    wantsValues |= !stored.displaced().isEmpty() || (hasDoubtfulNull && found.hasDoubtfulValue());
  }

  void learnValues(@Nullable String[] row) {
    stored = stored.withRow(row);
    hasValues = true;
  }
}
