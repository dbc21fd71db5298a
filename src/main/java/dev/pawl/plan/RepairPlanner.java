package dev.pawl.plan;

import dev.pawl.model.RowImage;
import dev.pawl.rule.HistoryEffect;
import dev.pawl.rule.KeyChangePairing;
import dev.pawl.rule.Repair;
import dev.pawl.rule.Version;
import dev.pawl.schema.RowMapping;
import dev.pawl.schema.SourceTable;
import dev.pawl.schema.TableSchema;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/** Decides what a {@link Repair} writes to the keys that differ from what it read. */
public final class RepairPlanner {
  private final TableSchema schema;
  private final Repair repair;
  private final List<KeyPlan> keys = new ArrayList<>();

  public RepairPlanner(TableSchema schema, Repair repair) {
    this.schema = schema;
    this.repair = repair;
  }

  /**
   * Plans one key. It is left alone if the target has had news of it that the read may lack.
   *
   * @param noted its version before the read
   * @param found its version now
   * @param row null if the source lacks it. The columns that were not read are null too.
   * @param sources the source tables that have the row
   */
  public void add(
      @Nullable String[] keyRow,
      VersionRead.@Nullable Found noted,
      VersionRead.@Nullable Found found,
      @Nullable String @Nullable [] row,
      List<Integer> sources) {
    Version stored = found == null ? Version.UNKNOWN : found.version();
    if (!Objects.equals(tupleOf(noted), tupleOf(found))
        || !repair.isNewerThan(stored)
        || (found == null && row != null && schema.state().pruned().areNewerThan(repair.point()))
        || sources.stream().anyMatch(this::hasRemovedRowsSince)) {
      return;
    }
    KeyPlan key = new KeyPlan(keyRow);
    if (found != null) {
      key.learn(found);
    }
    Version next =
        repair.repair(
            stored,
            row == null ? stored.sources() : sources,
            row == null || !stored.isLive() ? row : keepingUnread(row));
    key.steps().add(new KeyPlan.Step(next, next.time(), HistoryEffect.afterStored(stored, next)));
    keys.add(key);
  }

  private static VersionRead.@Nullable Tuple tupleOf(VersionRead.@Nullable Found found) {
    return found == null ? null : found.tuple();
  }

  /** A truncate or a sweep leaves no trace on a key that the target lacks. */
  private boolean hasRemovedRowsSince(int number) {
    SourceTable source = schema.state().source(number);
    return !repair.point().hasReached(source.floor().position())
        || (source.swept() != null && !repair.point().hasReached(source.swept().position()));
  }

  private @Nullable String[] keepingUnread(@Nullable String[] row) {
    return schema.columns().stream()
        .map(
            column ->
                repair.columns().contains(column.name()) ? row[column.index()] : RowImage.UNCHANGED)
        .toArray(String[]::new);
  }

  /** Takes the columns that must be checked for values that they would round or cut. */
  public TableWrite write(Set<RowMapping.Cast> casts) {
    return new TableWrite(
        schema.name(),
        List.of(),
        keys.size(),
        keys,
        List.of(),
        new Findings(),
        null,
        new KeyChangePairing(Map.of()),
        casts);
  }
}
