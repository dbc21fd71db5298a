package dev.pawl.plan;

import dev.pawl.checkpoint.PlacedChange;
import dev.pawl.model.OrStop;
import dev.pawl.schema.SchemaPlan;
import dev.pawl.schema.TableSchema;
import java.util.List;

/**
 * A plan for one table, and the change that calls for it.
 *
 * @param onlyJoins whether it only adds source tables, which no reader and no earlier record
 *     notices
 */
public record TableChange(SchemaPlan plan, PlacedChange cause, boolean onlyJoins) {
  /** The table afterwards, with the null values that had been waiting for it to exist. */
  public record Result(OrStop<TableSchema> table, List<PlacedChange> earlyNulls) {}
}
