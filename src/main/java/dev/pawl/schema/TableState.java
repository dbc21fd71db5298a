package dev.pawl.schema;

import static java.util.Objects.requireNonNull;

import dev.pawl.catalog.Identifiers;
import dev.pawl.checkpoint.PlacedChange;
import dev.pawl.model.ChangeSource;
import dev.pawl.model.ChangeSource.Grouping;
import dev.pawl.model.Shape;
import dev.pawl.rule.PrunedMarks;
import dev.pawl.source.Feed;
import dev.pawl.source.ReadPoint;
import java.util.ArrayList;
import java.util.Collections;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.Set;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * What Pawl remembers of a table, stored as JSON in `pawl.tables`.
 *
 * @param key the key's columns; empty until the versions are made
 * @param mirror whether the values are in a table of the user's
 * @param shardColumns those that no row of the source has: `shard.column`, and a router's field
 * @param sources at least one. A version names its own by its place here.
 * @param layouts for a table without a key, each set of columns that its records have had
 * @param history whether history has followed every change so far
 * @param historyKept whether history outlived a rebuild, and so has the changes that it repeats
 * @param rebuiltFromPart whether the table was rebuilt from topics that had lost records
 * @param replica whether the mirror's triggers and foreign keys are off while Pawl writes
 * @param handedOver whether `pawl cutover` has given the mirror to the application
 */
public record TableState(
    List<String> key,
    boolean mirror,
    List<String> shardColumns,
    List<SourceTable> sources,
    RowLayouts layouts,
    boolean history,
    boolean historyKept,
    boolean rebuiltFromPart,
    boolean replica,
    boolean handedOver,
    PrunedMarks pruned) {
  /** The key of a table whose rows have none. It names the record that brought a row. */
  public static final String ROW_ID = "_pawl_row";

  public static final TableState NEW =
      new TableState(
          List.of(),
          false,
          List.of(),
          List.of(SourceTable.NEW),
          RowLayouts.NONE,
          false,
          false,
          false,
          false,
          false,
          PrunedMarks.NONE);

  /** Forgets the key, shapes and floors of a table whose versions were dropped. */
  public TableState startedAgain(boolean hasHistoryTable, boolean fromPart) {
    return new TableState(
        List.of(),
        false,
        List.of(),
        NEW.sources,
        RowLayouts.NONE,
        history && hasHistoryTable,
        hasHistoryTable,
        fromPart,
        replica,
        handedOver,
        PrunedMarks.NONE);
  }

  public TableState asMirror(boolean isMirror) {
    return withStructure(key, isMirror, shardColumns, sources, layouts);
  }

  TableState withKey(List<String> columns, List<String> shard) {
    return withStructure(columns, mirror, shard, sources, layouts);
  }

  public TableState withLayouts(RowLayouts other) {
    return withStructure(key, mirror, shardColumns, sources, other);
  }

  /** Replaces a source table, or adds the next one. */
  public TableState withSource(int number, SourceTable source) {
    List<SourceTable> all = new ArrayList<>(sources);
    if (number == all.size()) {
      all.add(source);
    } else {
      all.set(number, source);
    }
    return withStructure(key, mirror, shardColumns, all, layouts);
  }

  TableState renaming(String from, String to) {
    return withStructure(
        key.stream().map(column -> column.equals(from) ? to : column).toList(),
        mirror,
        shardColumns,
        sources.stream().map(source -> source.renaming(from, to)).toList(),
        layouts.renaming(from, to));
  }

  private TableState withStructure(
      List<String> keyColumns,
      boolean isMirror,
      List<String> shard,
      List<SourceTable> all,
      RowLayouts rowLayouts) {
    return new TableState(
        keyColumns,
        isMirror,
        shard,
        all,
        rowLayouts,
        history,
        historyKept,
        rebuiltFromPart,
        replica,
        handedOver,
        pruned);
  }

  public TableState withSettings(boolean keepsHistory, boolean hasHistoryTable, boolean asReplica) {
    return new TableState(
        key,
        mirror,
        shardColumns,
        sources,
        layouts,
        keepsHistory,
        historyKept && hasHistoryTable,
        rebuiltFromPart,
        asReplica,
        handedOver,
        pruned);
  }

  public TableState withPruned(PrunedMarks marks) {
    return new TableState(
        key,
        mirror,
        shardColumns,
        sources,
        layouts,
        history,
        historyKept,
        rebuiltFromPart,
        replica,
        handedOver,
        marks);
  }

  /** See {@link PrunedMarks.Mark#shard}. */
  public int shardOf(int source) {
    return shardColumns.isEmpty() ? 0 : source;
  }

  /** Whether the records have no key by which Kafka would keep a row to one partition. */
  public boolean scatters() {
    return lacksKey() || sources.stream().anyMatch(SourceTable::scatters);
  }

  public boolean lacksKey() {
    return key.contains(ROW_ID);
  }

  /** A source table, or a blank one for the next number. */
  public SourceTable source(int number) {
    return number < sources.size() ? sources.get(number) : SourceTable.NEW;
  }

  /** See {@link SourceTable#repaired}. Tables that share their rows are repaired together. */
  public @Nullable ReadPoint repairedAt(int number) {
    return source(grouping() == Grouping.MERGED ? 0 : number).repaired();
  }

  /** How the source tables share the target. */
  public Grouping grouping() {
    return sources.stream().map(SourceTable::grouping).max(Comparator.naturalOrder()).orElseThrow();
  }

  /**
   * The number of a change's source table, which is the next free one if it joins the others. A
   * feed that can only replace another, as after `pawl accept`, gets that one's number.
   */
  int numberOf(ChangeSource source) {
    Grouping shared = Collections.max(List.of(grouping(), source.grouping()));
    int namesake = shared == Grouping.ALONE ? 0 : sources.size();
    String name =
        shared == Grouping.SHARDED ? source.feed().path() : source.feed().dataCollection();
    for (int i = 0; i < sources.size(); i++) {
      Feed feed = sources.get(i).feed();
      if (feed == null || feed.matches(source.feed())) {
        return i;
      }
      if (shared == Grouping.SHARDED
          ? feed.hasPath(name)
          : name.endsWith(feed.table()) && feed.dataCollection().equals(name)) {
        namesake = i;
      }
    }
    return namesake;
  }

  /** Whether history should show a change. */
  public boolean logs(PlacedChange placed) {
    return history && !(historyKept && placed.replayStatus() == PlacedChange.ReplayStatus.REBUILD);
  }

  /** Each column that a record has named, with its name for readers. */
  public Map<String, String> aliasesByColumn() {
    Map<String, String> aliases = new HashMap<>();
    shardColumns.forEach(column -> aliases.put(column, column));
    List<FieldBinding> last = List.of();
    for (SourceTable source : sources) {
      for (RecordedShape shape : source.shapes()) {
        // Most shards have just what the one before them has.
        if (!shape.bindings().equals(last)) {
          shape.bindings().forEach(binding -> addAlias(binding, aliases));
        }
        last = shape.bindings();
      }
    }
    if (mirror) {
      aliases.keySet().removeAll(omittedColumns());
    }
    return aliases;
  }

  /** A source table that is still to rename a column must not bring its old name back. */
  private static void addAlias(FieldBinding binding, Map<String, String> aliases) {
    aliases.merge(
        binding.column(),
        binding.shownAs(),
        (earlier, later) ->
            Identifiers.column(earlier).equals(binding.column())
                    && !Identifiers.column(later).equals(binding.column())
                ? earlier
                : later);
  }

  /** Those that the field lists now leave out. In a mirror they are the user's again. */
  private Set<String> omittedColumns() {
    List<RecordedShape> newest =
        sources.stream().map(SourceTable::newest).filter(Objects::nonNull).toList();
    return newest.stream()
        .flatMap(shape -> shape.omitted().stream())
        .distinct()
        .map(this::columnOf)
        .filter(column -> newest.stream().allMatch(shape -> shape.bindingTo(column) == null))
        .collect(Collectors.toSet());
  }

  /** The column that last held a field. */
  public String columnOf(String field) {
    return sources.stream()
        .map(source -> source.binding(field))
        .filter(Objects::nonNull)
        .findFirst()
        .map(FieldBinding::column)
        .orElseGet(() -> Identifiers.column(field));
  }

  /** The fields that a column has held. */
  public Stream<String> fieldsOf(String column) {
    return sources.stream()
        .map(source -> source.fieldsByColumn().get(column))
        .filter(Objects::nonNull);
  }

  /** The latest shape of any source table that describes a record's. */
  Optional<RecordedShape> describing(Shape shape) {
    return IntStream.iterate(sources.size() - 1, i -> i >= 0, i -> i - 1)
        .mapToObj(sources::get)
        .filter(source -> !source.keyOnly())
        .flatMap(
            source ->
                source.shapes().stream()
                    .filter(known -> known.describes(shape))
                    .reduce((earlier, later) -> later)
                    .stream())
        .findFirst();
  }

  /**
   * What each column holds in a source table's rows from before it was added. Partitions gain a
   * column together, though some may never show it. Shards each gain it by themselves.
   */
  Map<String, String> fillsOf(int number) {
    Map<String, String> fills = new HashMap<>();
    SourceTable own = source(number);
    if (grouping() == Grouping.MERGED) {
      sources.forEach(other -> addFills(other, fills));
      fills.keySet().removeAll(own.fieldsByColumn().keySet());
    }
    addFills(own, fills);
    // A router's own value takes the place of this one.
    Optional.ofNullable(own.feed())
        .ifPresent(feed -> shardColumns.forEach(column -> fills.put(column, feed.path())));
    return fills;
  }

  private static void addFills(SourceTable source, Map<String, String> fills) {
    RecordedShape newest = source.newest();
    if (newest != null) {
      newest.bindings().stream()
          .filter(binding -> binding.fill() != null)
          .forEach(binding -> fills.put(binding.column(), requireNonNull(binding.fill())));
    }
  }
}
