package dev.pawl.plan;

import dev.pawl.checkpoint.PlacedChange;
import dev.pawl.model.OrStop;
import dev.pawl.schema.SchemaPlan;
import dev.pawl.schema.TableSchema;
import java.util.List;

/** A plan for one table, and the change that calls for it. */
public record TableChange(SchemaPlan plan, PlacedChange cause) {
  /** The table afterwards, with the null values that had been waiting for it to exist. */
  public record Result(OrStop<TableSchema> table, List<PlacedChange> earlyNulls) {}
}
