package dev.pawl.plan;

import dev.pawl.checkpoint.PlacedChange;
import dev.pawl.source.EventIdentity;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * An insert, delete or snapshot read of a table without a key.
 *
 * @param row the row that comes, or the one that goes
 * @param layout the columns that the record had
 * @param identity with its place in its epoch
 * @param truncated whether its source table has been truncated since
 */
public record LedgerEntry(
    PlacedChange placed,
    int source,
    @Nullable String[] row,
    List<String> layout,
    @Nullable EventIdentity identity,
    boolean truncated) {}
