package dev.pawl.schema;

import dev.pawl.checkpoint.PlacedChange;
import dev.pawl.model.OrStop;
import dev.pawl.model.RowImage;
import dev.pawl.model.Stop;
import dev.pawl.model.StopCode;
import dev.pawl.source.Feed;
import dev.pawl.source.Operation;
import dev.pawl.source.StepBack;
import java.util.List;
import java.util.Set;
import java.util.TreeSet;
import org.jspecify.annotations.Nullable;

/** Decides whether a table can take a connector's change as it is, and what it needs if not. */
public record SchemaPlanner(String connector) {
  /** Whether a change needs no plan. This runs for every change, so it is quick. */
  public boolean isReady(TableSchema table, PlacedChange placed) {
    return connector.equals(table.registration().connector())
        && !table.needsAlignment()
        && knowsFeed(table, placed)
        && !needsNewShape(table, placed);
  }

  public OrStop<SchemaPlan> plan(TableSchema table, PlacedChange placed) {
    Stop foreign = foreignStop(table, placed);
    if (foreign != null) {
      return OrStop.stopped(foreign);
    }
    Set<String> topics = new TreeSet<>(table.registration().topics());
    topics.add(placed.record().partition().topic());
    TableState state = table.state();
    int epoch = placed.position().epoch();
    if (placed.change().source() != null && (state.feed() == null || epoch > state.feedEpoch())) {
      state = state.fedBy(placed.feed(), epoch);
    }
    SchemaPlan asItIs = new SchemaPlan(table.name(), List.of(), topics, state);
    return needsNewShape(table, placed)
        ? ColumnPlanner.plan(table, NewShape.of(placed), asItIs)
        : OrStop.of(asItIs);
  }

  /** A record from an earlier epoch may be from the feed that the table had then. */
  private static boolean knowsFeed(TableSchema table, PlacedChange placed) {
    if (placed.change().source() == null) {
      return true;
    }
    Feed feed = table.state().feed();
    int order = Integer.compare(placed.position().epoch(), table.state().feedEpoch());
    return feed != null
        && (order < 0 || (order == 0 && feed.matches(placed.feed())))
        && table.registration().topics().contains(placed.record().partition().topic());
  }

  private static boolean needsNewShape(TableSchema table, PlacedChange placed) {
    RowImage row = placed.change().row();
    return row == null
        ? !table.isBuilt() && placed.op() == Operation.DELETE
        : table.mappings().isNew(row.shape(), placed);
  }

  /**
   * Returns null unless the table belongs to another connector, or to another feed of this epoch.
   */
  private @Nullable Stop foreignStop(TableSchema table, PlacedChange placed) {
    String owner = table.registration().connector();
    Feed feed = table.state().feed();
    boolean otherFeed =
        feed != null && placed.change().source() != null && !feed.matches(placed.feed());
    Stop stop = null;
    if (table.registration().id() != 0 && !connector.equals(owner)) {
      stop =
          new Stop(
              StopCode.INVALID_RECEIPT,
              table.name() + " belongs to " + (owner == null ? "pawl sync" : "connector " + owner),
              "give this connector other tables with table.name.format; or, if it takes over, run `pawl accept` for it and restart the task");
    } else if (otherFeed && placed.position().epoch() == table.state().feedEpoch()) {
      stop =
          new Stop(
              StopCode.INVALID_RECEIPT,
              "%s is fed by %s, and this record is from %s"
                  .formatted(table.name(), feed, placed.feed()),
              "keep them apart with table.name.format; or, if the new feed replaces the old, run `pawl accept` for this connector and restart the task");
    }
    return stop != null && otherFeed
        ? stop.showing(StepBack.toFeed(placed.feed(), placed.time()))
        : stop;
  }
}
