package dev.pawl.schema;

import static java.util.Objects.requireNonNull;

import dev.pawl.catalog.Column;
import dev.pawl.catalog.Identifiers;
import dev.pawl.checkpoint.PlacedChange;
import dev.pawl.model.ChangeSource;
import dev.pawl.model.ChangeSource.Grouping;
import dev.pawl.model.Doubt;
import dev.pawl.model.LruCache;
import dev.pawl.model.OrStop;
import dev.pawl.model.Shape;
import dev.pawl.model.Stop;
import dev.pawl.model.StopCode;
import dev.pawl.source.Feed;
import dev.pawl.source.Operation;
import dev.pawl.source.Position;
import dev.pawl.source.SourceTime;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;

/**
 * Finds the mapping of each shape of one source table onto its target. Partitions drift apart, so
 * records of a table's older shapes can still come after it has taken a newer one.
 */
public final class ShapeMapper {
  private static final int MAX_SHAPES = 100;

  private final TableSchema table;
  private final LruCache<Shape, OrStop<RowMapping>> current = new LruCache<>(MAX_SHAPES);
  private final LruCache<Shape, OrStop<RowMapping>> older = new LruCache<>(MAX_SHAPES);
  private final LruCache<Shape, OrStop<RowMapping>> keys = new LruCache<>(MAX_SHAPES);

  private final int number;
  private final SourceTable source;
  private final boolean listsChanged;

  /** What the last change that needed no plan came with. Most changes share both with it. */
  private @Nullable ChangeSource knownSource;

  private @Nullable String knownTopic;

  ShapeMapper(TableSchema table, int number) {
    this.table = table;
    this.number = number;
    source = table.state().source(number);
    listsChanged = source.shapes().stream().map(RecordedShape::omitted).distinct().count() > 1;
  }

  public int number() {
    return number;
  }

  /**
   * Whether the table has noted a change's feed and topic. One from an earlier epoch may be from a
   * former feed.
   */
  @SuppressWarnings("ReferenceEquality") // It only saves comparing them.
  boolean knows(PlacedChange placed, ChangeSource from) {
    int order = Integer.compare(placed.position().epoch(), source.feedEpoch());
    String topic = placed.record().partition().topic();
    if (order == 0 && from == knownSource && topic == knownTopic) {
      return true;
    }
    Feed feed = source.feed();
    boolean known =
        feed != null
            && (order < 0 || (order == 0 && feed.matches(from.feed())))
            && table.registration().topics().contains(topic)
            && from.grouping().compareTo(source.grouping()) <= 0
            && (source.scatters() || !placed.change().isKeyed(ChangeSource.Keying.DECLARED));
    if (known && order == 0 && placed.op() != Operation.TRUNCATE) {
      knownSource = from;
      knownTopic = topic;
    }
    return known;
  }

  /** Offsets order nothing across partitions, so for a source with no position time has to do. */
  static Position age(PlacedChange placed) {
    return !placed.position().isOffsetOnly()
        ? placed.position()
        : Position.of(placed.position().epoch(), placed.time(), 0, 0);
  }

  private static boolean precedes(PlacedChange placed, RecordedShape shape) {
    return (placed.position().isOffsetOnly() || shape.since().ownPlace().isOffsetOnly())
        ? placed.time() < shape.time()
        : placed.position().isBelow(shape.since()) && !shape.precedesRead(placed);
  }

  /** Whether a change may have been published before in another shape, so with another payload. */
  public boolean mayDifferFromItsFirstCopy(PlacedChange placed, Shape shape) {
    return listsChanged
        || !placed.traits().repeatsExactly()
        || current.get(shape) == null
        || requireNonNull(source.newest()).mayHaveReshaped(placed);
  }

  /** Whether the table must change before it can take a shape. */
  boolean isNew(Shape shape, PlacedChange placed) {
    RecordedShape newest = source.newest();
    if (newest == null || current.get(shape) != null) {
      return newest == null;
    }
    if (isNewest(shape)) {
      boolean intact =
          newest.bindings().stream()
              .allMatch(binding -> table.stored().containsKey(binding.column()));
      if (intact) {
        current.put(shape, mapThrough(shape, newest));
      }
      return !intact;
    }
    return (placed.op() != Operation.DELETE
            && (source.keyOnly() || newest.differsInListsOnly(shape)))
        || (!precedes(placed, newest) && !asksForNoChange(shape, placed, newest));
  }

  private boolean isNewest(Shape shape) {
    return requireNonNull(source.newest()).describes(shape) && !source.keyOnly();
  }

  /** The mapping of a shape that the table has been made ready for. */
  public OrStop<RowMapping> find(Shape shape, PlacedChange placed) {
    OrStop<RowMapping> mapping = current.get(shape);
    if (mapping != null) {
      return mapping;
    }
    RecordedShape newest = requireNonNull(source.newest());
    if (isNewest(shape)) {
      return current.put(shape, mapThrough(shape, newest));
    }
    boolean byAge = precedes(placed, newest) && !asksForNoChange(shape, placed, newest);
    if (byAge
        && placed.change().isStreamed()
        && SourceTime.isClearlyLater(placed.time(), newest.time())) {
      return OrStop.stopped(placed.regressedFrom(newest.since(), newest.time()));
    }
    return older.computeIfAbsent(shape, absent -> mapOlder(shape, placed, byAge));
  }

  /** Whether a shape other than the newest says nothing of what the source's table is now. */
  private boolean asksForNoChange(Shape shape, PlacedChange placed, RecordedShape newest) {
    if (!shape.isTyped()) {
      return shape.names().stream().allMatch(name -> table.columnOf(name) != null);
    }
    if (placed.op() == Operation.DELETE && newest.fields().containsAll(shape.names())) {
      return true;
    }
    // Only snapshots show generated columns, and one can be published ahead of older changes. And
    // changes that were published in two forms can come in either.
    return (placed.op() == Operation.READ
            || placed.time() < newest.time()
            || (newest.newForm() && newest.mayHaveReshaped(placed)))
        && source.shapes().stream().anyMatch(known -> known.describes(shape));
  }

  /** Maps a shape that the table has never had through the first one that follows it. */
  private OrStop<RowMapping> mapOlder(Shape shape, PlacedChange placed, boolean byAge) {
    List<RecordedShape> shapes = source.shapes();
    Optional<RecordedShape> same =
        shapes.stream()
            .filter(known -> known.describes(shape))
            .findFirst()
            .or(() -> table.state().describing(shape));
    if (same.isPresent() || !byAge) {
      return mapThrough(shape, same.orElse(shapes.get(shapes.size() - 1)));
    }
    RecordedShape next =
        shapes.stream().filter(known -> precedes(placed, known)).findFirst().orElseThrow();
    OrStop<Map<String, String>> renames =
        new RenameDetector(table).ofOlder(shape, next, placed.traits().addsColumnsLast());
    return renames.isStopped()
        ? OrStop.stopped(renames.stop())
        : mapThrough(
            shape, next, renames.value(), ShapeDoubts.ofOlder(table, shape, next, renames.value()));
  }

  private OrStop<RowMapping> mapThrough(Shape shape, RecordedShape through) {
    return mapThrough(shape, through, Map.of(), List.of());
  }

  private OrStop<RowMapping> mapThrough(
      Shape shape,
      RecordedShape through,
      Map<String, String> renames,
      List<Doubt.Evidence> doubts) {
    List<@Nullable Column> columns = new ArrayList<>();
    for (String field : shape.names()) {
      FieldBinding binding = through.binding(renames.getOrDefault(field, field));
      columns.add(binding != null ? table.column(binding.column()) : table.columnOf(field));
    }
    return OrStop.of(new RowMapping(table.name(), shape, columns, fills(column -> true), doubts));
  }

  private @Nullable String[] fills(Predicate<Column> wanted) {
    Map<String, String> fills = table.state().fillsOf(number);
    return table.columns().stream()
        .map(column -> wanted.test(column) ? fills.get(column.name()) : null)
        .toArray(String[]::new);
  }

  /** The mapping of a record's key, whose fields are those of {@code row} if it has one. */
  public OrStop<RowMapping> key(Shape shape, @Nullable RowMapping row) {
    OrStop<RowMapping> mapping = keys.get(shape);
    if (mapping != null) {
      return mapping;
    }
    List<@Nullable Column> columns = new ArrayList<>();
    for (String field : shape.names()) {
      Column inRow = row == null ? null : row.columnOf(field);
      Column named = inRow != null ? inRow : table.columnOf(field);
      // A null value does not name its source, so a document's _id is still called id in its key.
      columns.add(named == null && row == null ? table.columnOf("_" + field) : named);
    }
    Set<@Nullable Column> sent = new HashSet<>(columns);
    Predicate<Column> isShard = column -> table.state().shardColumns().contains(column.name());
    if (!table.state().lacksKey() && source.grouping() == Grouping.SHARDED) {
      table.key().stream().filter(isShard).forEach(sent::add);
    }
    if (table.state().lacksKey() ? !sent.isEmpty() : !sent.equals(new HashSet<>(table.key()))) {
      return OrStop.stopped(keyChanged(table, shape));
    }
    return keys.put(
        shape, OrStop.of(new RowMapping(table.name(), shape, columns, fills(isShard), List.of())));
  }

  static Stop keyChanged(TableSchema table, Shape key) {
    return new Stop(
        StopCode.KEY_CHANGED,
        "%s is keyed by %s, and this record by %s"
            .formatted(
                table.name(),
                table.state().lacksKey() ? "nothing" : Identifiers.listed(table.state().key()),
                key.fields().isEmpty() ? "nothing" : Identifiers.listed(key.names())),
        "give the table a new target with table.name.format, restart the task, and take a new snapshot at the source (see docs/guides/snapshot.md)");
  }
}
