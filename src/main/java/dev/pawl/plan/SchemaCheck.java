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
import java.util.Optional;
import org.jspecify.annotations.Nullable;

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
        (name, queue) ->
            Optional.ofNullable(nextChange(requireNonNull(tables.get(name)), queue))
                .ifPresent(changes::add));
    return changes;
  }

  /** Plans that change no column are joined, since a thousand shards can show in one batch. */
  private @Nullable TableChange nextChange(TableSchema stored, Deque<PlacedChange> queue) {
    TableSchema table = stored;
    TableChange joined = null;
    for (; !queue.isEmpty(); queue.removeFirst()) {
      PlacedChange placed = queue.getFirst();
      if (planner.isReady(table, placed)) {
        continue;
      }
      OrStop<SchemaPlan> plan = planner.plan(table, placed);
      boolean onlyJoins =
          !plan.isStopped()
              && plan.value().changes().isEmpty()
              && plan.value().state().sources().size() > table.state().sources().size()
              && table.isBuilt();
      if (joined != null && !onlyJoins) {
        break;
      }
      if (plan.isStopped()) {
        refused.put(
            placed.record(),
            plan.stop()
                .at(
                    new Stop.RecordSite(
                        placed.record().partition(), placed.record().offset(), stored.name())));
      } else if (onlyJoins) {
        joined = new TableChange(plan.value(), joined == null ? placed : joined.cause(), true);
        table = table.after(plan.value());
      } else {
        return new TableChange(plan.value(), placed, false);
      }
    }
    if (joined != null) {
      queue.addFirst(joined.cause());
    }
    return joined;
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
