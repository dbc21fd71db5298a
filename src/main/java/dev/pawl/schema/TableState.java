package dev.pawl.schema;

import static java.util.Objects.requireNonNull;

import dev.pawl.checkpoint.PlacedChange;
import dev.pawl.rule.SweepMark;
import dev.pawl.rule.TruncateFloor;
import dev.pawl.source.Feed;
import dev.pawl.source.StepBack;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * What Pawl remembers of a table, stored as JSON in `pawl.tables`.
 *
 * @param key the key's columns; empty until the versions are made
 * @param mirror whether the values are in a table of the user's
 * @param feed the source table, as of epoch {@code feedEpoch}; null for a table that `pawl sync`
 *     keeps
 * @param formerFeeds the source tables that it had before, oldest first
 * @param history whether history has followed every change so far
 * @param historyKept whether history outlived a rebuild, and so has the changes that it repeats
 * @param keyOnly whether the only shape is the key of a delete, which says nothing of other columns
 * @param rebuiltFromPart whether the table was rebuilt from topics that had lost records
 * @param shapes oldest first
 */
public record TableState(
    List<String> key,
    boolean mirror,
    @Nullable Feed feed,
    int feedEpoch,
    List<Feed> formerFeeds,
    TruncateFloor floor,
    @Nullable SweepMark swept,
    boolean history,
    boolean historyKept,
    boolean keyOnly,
    boolean rebuiltFromPart,
    List<RecordedShape> shapes) {

  public static final TableState NEW = fresh(false, false, false);

  public TableState {
    // Format 1 did not store this.
    formerFeeds = Objects.requireNonNullElse(formerFeeds, List.of());
  }

  private static TableState fresh(boolean history, boolean historyKept, boolean fromPart) {
    return new TableState(
        List.of(),
        false,
        null,
        0,
        List.of(),
        TruncateFloor.NONE,
        null,
        history,
        historyKept,
        false,
        fromPart,
        List.of());
  }

  /** Forgets the key, shapes and floor of a table whose versions were dropped. */
  public TableState startedAgain(boolean hasHistoryTable, boolean fromPart) {
    return fresh(history && hasHistoryTable, hasHistoryTable, fromPart);
  }

  public TableState asMirror(boolean isMirror) {
    return new TableState(
        key,
        isMirror,
        feed,
        feedEpoch,
        formerFeeds,
        floor,
        swept,
        history,
        historyKept,
        keyOnly,
        rebuiltFromPart,
        shapes);
  }

  TableState fedBy(Feed other, int epoch) {
    List<Feed> former =
        feed == null || feed.matches(other)
            ? formerFeeds
            : Stream.concat(formerFeeds.stream(), Stream.of(feed)).toList();
    return new TableState(
        key,
        mirror,
        other,
        epoch,
        former,
        floor,
        swept,
        history,
        historyKept,
        keyOnly,
        rebuiltFromPart,
        shapes);
  }

  /**
   * The number of a change's source table, counting the former feeds from 0 and then the present
   * one.
   */
  public int sourceNumberOf(PlacedChange placed) {
    if (placed.change().source() != null && placed.position().epoch() < feedEpoch) {
      for (int i = formerFeeds.size() - 1; i >= 0; i--) {
        if (formerFeeds.get(i).matches(placed.feed())) {
          return i;
        }
      }
    }
    return formerFeeds.size();
  }

  public TableState withFloor(TruncateFloor other) {
    return new TableState(
        key,
        mirror,
        feed,
        feedEpoch,
        formerFeeds,
        other,
        swept,
        history,
        historyKept,
        keyOnly,
        rebuiltFromPart,
        shapes);
  }

  public TableState withSweep(SweepMark mark) {
    return swept != null && mark.position().isBelow(swept.position())
        ? this
        : new TableState(
            key,
            mirror,
            feed,
            feedEpoch,
            formerFeeds,
            floor,
            mark,
            history,
            historyKept,
            keyOnly,
            rebuiltFromPart,
            shapes);
  }

  public TableState withHistory(boolean on, boolean hasHistoryTable) {
    return new TableState(
        key,
        mirror,
        feed,
        feedEpoch,
        formerFeeds,
        floor,
        swept,
        on,
        historyKept && hasHistoryTable,
        keyOnly,
        rebuiltFromPart,
        shapes);
  }

  TableState withShapes(List<String> keyColumns, List<RecordedShape> all, boolean onlyAKey) {
    return new TableState(
        keyColumns,
        mirror,
        feed,
        feedEpoch,
        formerFeeds,
        floor,
        swept,
        history,
        historyKept,
        onlyAKey,
        rebuiltFromPart,
        all);
  }

  /** The state with the shapes and the floor that belong to a new log moved into its epoch. */
  public TableState liftedInto(int epoch, StepBack step) {
    TableState lifted =
        withShapes(
            key,
            shapes.stream()
                .map(
                    shape ->
                        step.includes(shape.since(), shape.time()) ? shape.inEpoch(epoch) : shape)
                .toList(),
            keyOnly);
    return !floor.equals(TruncateFloor.NONE) && step.includes(floor.position(), floor.time())
        ? lifted.withFloor(new TruncateFloor(floor.position().inEpoch(epoch), floor.time()))
        : lifted;
  }

  /** Whether history should show a change. */
  public boolean logs(PlacedChange placed) {
    return history && !(historyKept && placed.replayStatus() == PlacedChange.ReplayStatus.REBUILD);
  }

  public @Nullable RecordedShape newest() {
    return shapes.isEmpty() ? null : shapes.get(shapes.size() - 1);
  }

  /** The field that each column last held. */
  public Map<String, String> fieldsByColumn() {
    Map<String, String> fields = new HashMap<>();
    shapes.forEach(
        shape ->
            shape.bindings().forEach(binding -> fields.put(binding.column(), binding.field())));
    return fields;
  }

  /** The column that last held a field. */
  public String columnOf(String field) {
    for (int i = shapes.size() - 1; i >= 0; i--) {
      FieldBinding binding = shapes.get(i).binding(field);
      if (binding != null) {
        return binding.column();
      }
    }
    return Identifiers.column(field);
  }

  /** What a column holds in rows from before it was added. */
  @Nullable String fillOf(String column) {
    return requireNonNull(newest()).bindings().stream()
        .filter(binding -> binding.column().equals(column))
        .findFirst()
        .map(FieldBinding::fill)
        .orElse(null);
  }
}
