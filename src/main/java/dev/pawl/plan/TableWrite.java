package dev.pawl.plan;

import dev.pawl.checkpoint.PlacedChange;
import dev.pawl.model.TableName;
import dev.pawl.rule.KeyChangePairing;
import dev.pawl.schema.RowMapping;
import java.util.List;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/**
 * What a batch does to one table.
 *
 * @param changes all that were decided, with or without an effect
 * @param applied how many of them have an effect
 * @param keys those that get a new version
 * @param entries what a table without a key gets in their place
 * @param truncate set if the one change is a truncate that raises the floor
 * @param casts the columns that must be checked for values that they would round or cut
 */
public record TableWrite(
    TableName table,
    List<PlacedChange> changes,
    int applied,
    List<KeyPlan> keys,
    List<LedgerEntry> entries,
    Findings findings,
    @Nullable Truncate truncate,
    KeyChangePairing keyChanges,
    Set<RowMapping.Cast> casts) {
  /** A truncate of one of the target's source tables. */
  public record Truncate(PlacedChange placed, int source) {}
}
