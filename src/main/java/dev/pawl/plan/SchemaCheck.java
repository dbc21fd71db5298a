package dev.pawl.plan;

import static java.util.Objects.requireNonNull;

import dev.pawl.checkpoint.PlacedChange;
import dev.pawl.model.DecodedRecord;
import dev.pawl.model.OrStop;
import dev.pawl.model.Stop;
import dev.pawl.model.TableName;
import dev.pawl.schema.SchemaPlan;
import dev.pawl.schema.SchemaPlanner;
import dev.pawl.schema.TableSchema;
import java.util.ArrayList;
import java.util.Deque;
import java.util.IdentityHashMap;
import java.util.List;
import java.util.Map;

/**
 * Goes through each table's changes in order, and asks for a plan wherever the table is not ready.
 */
final class SchemaCheck {
  private final SchemaPlanner planner;
  private final Map<TableName, TableSchema> tables;
  private final Map<TableName, Deque<PlacedChange>> unchecked;
  private final IdentityHashMap<DecodedRecord, Stop> refused;

  /** Adds to {@code refused} the records whose tables cannot be made ready for them. */
  SchemaCheck(
      SchemaPlanner planner,
      Map<TableName, TableSchema> tables,
      Map<TableName, Deque<PlacedChange>> changes,
      IdentityHashMap<DecodedRecord, Stop> refused) {
    this.planner = planner;
    this.tables = tables;
    this.unchecked = changes;
    this.refused = refused;
  }

  /** The next plan of each table that needs one. */
  List<TableChange> nextChanges() {
    List<TableChange> changes = new ArrayList<>();
    unchecked.forEach(
        (name, queue) -> {
          TableSchema table = requireNonNull(tables.get(name));
          for (; !queue.isEmpty(); queue.removeFirst()) {
            PlacedChange placed = queue.getFirst();
            if (!planner.isReady(table, placed)) {
              OrStop<SchemaPlan> plan = planner.plan(table, placed);
              if (!plan.isStopped()) {
                changes.add(new TableChange(plan.value(), placed));
                return;
              }
              refused.put(
                  placed.record(),
                  plan.stop()
                      .at(
                          new Stop.RecordSite(
                              placed.record().partition(), placed.record().offset(), name)));
            }
          }
        });
    return changes;
  }

  void learn(TableName name, OrStop<TableSchema> changed) {
    Deque<PlacedChange> queue = requireNonNull(unchecked.get(name));
    if (!changed.isStopped()) {
      tables.put(name, changed.value());
      queue.removeFirst();
      return;
    }
    // Whatever else needs the table to change would fail in the same way.
    for (PlacedChange placed : queue) {
      if (!planner.isReady(requireNonNull(tables.get(name)), placed)) {
        refused.put(placed.record(), changed.stop());
      }
    }
    queue.clear();
  }
}
