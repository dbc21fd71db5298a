package dev.pawl.postgres;

import static java.util.Objects.requireNonNull;

import dev.pawl.core.Arrival;
import dev.pawl.core.Change;
import dev.pawl.core.Change.Op;
import dev.pawl.core.Checkpoint;
import dev.pawl.core.Code;
import dev.pawl.core.Image;
import dev.pawl.core.Position;
import dev.pawl.core.Rule;
import dev.pawl.core.Stop;
import dev.pawl.core.Toast;
import dev.pawl.core.Version;
import dev.pawl.postgres.Table.Column;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.IdentityHashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeSet;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/** One table's share of a batch: reads its keys, runs the rule on them, and writes the outcome. */
final class TableBatch implements Rule.Context {
  private static final int[] NONE = {};

  /** COPY stores new keys at half the cost of an INSERT, for two more round trips. */
  private static final int WORTH_A_COPY = 200;

  private record Item(Arrival arrival, Key key, @Nullable Mapping mapping) {}

  final Table table;
  private final Db db;
  private final List<Arrival> arrivals;
  private final StoredVersions stored;
  private final KeyChanges keyChanges;
  private final Toast toast;
  private final Map<List<@Nullable String>, Key> keys;
  private final Set<Mapping> mappings = Collections.newSetFromMap(new IdentityHashMap<>());
  private final Set<Integer> doubtful = new TreeSet<>();
  private @Nullable Map<Long, List<Position>> rejected;
  private List<Key> changed = List.of();
  private int applied;

  TableBatch(Db db, Table table, List<Arrival> arrivals, Toast.DoubtfulNull doubtfulNull) {
    this.db = db;
    this.table = table;
    this.arrivals = arrivals;
    keys = new LinkedHashMap<>(2 * arrivals.size());
    stored = new StoredVersions(db, table);
    keyChanges = new KeyChanges(db, table, arrivals);
    toast =
        new Toast(
            table.name,
            table.columns.stream().map(Column::name).toList(),
            table.columns.stream().map(Column::type).toList(),
            doubtfulNull);
  }

  /** Returns how many changes have an effect. */
  int decide() {
    List<Item> items = new ArrayList<>(arrivals.size());
    for (Arrival arrival : arrivals) {
      try {
        items.add(place(arrival));
      } catch (Stop stop) {
        throw stop.at(arrival.entry().site());
      }
    }
    List<Key> all = List.copyOf(keys.values());
    stored.readPositions(all, doubtful);
    for (Item item : items) {
      Arrival arrival = item.arrival();
      boolean movesRow =
          arrival.op() == Op.DELETE
              ? arrival.change().keyChange()
              : arrival.op() == Op.CREATE && arrival.change().stamp().txId() != 0;
      item.key().needsValues |= movesRow && arrival.standing() != Arrival.Standing.REPLAY;
    }
    stored.readValues(
        all.stream().filter(key -> key.needsValues && key.version.row() != null).toList());
    Rule rule = new Rule(table.state.floor, this);
    for (Item item : items) {
      try {
        apply(rule, item);
      } catch (Stop stop) {
        throw stop.at(item.arrival().entry().site());
      }
    }
    changed = all.stream().filter(key -> !key.steps.isEmpty()).toList();
    return applied;
  }

  private Item place(Arrival arrival) {
    Change change = arrival.change();
    Image image = Tables.rowOf(change);
    Mapping mapping = image == null ? null : table.mappings.find(image.shape(), arrival);
    if (image != null && mapping == null) {
      throw new Conflict("two shapes of " + table.name + " share a position");
    }
    Mapping ofKey = table.mappings.key(change.key().shape(), mapping);
    @Nullable String[] row = ofKey.row(change.key());
    Key key =
        keys.computeIfAbsent(
            Arrays.asList(
                table.key.size() == 1 ? new String[] {row[table.key.get(0).index()]} : row),
            values -> new Key(row));
    mappings.add(ofKey);
    if (mapping != null && change.after() != null) {
      mappings.add(mapping);
      if (mapping.hidingToast().length > 0) {
        for (int place : doubtful(arrival, mapping, mapping.row(change.after()))) {
          key.hasDoubtfulNull = true;
          doubtful.add(place);
        }
      }
    }
    return new Item(arrival, key, mapping);
  }

  private void apply(Rule rule, Item item) {
    Arrival arrival = item.arrival();
    Change change = arrival.change();
    Key key = item.key();
    requireNotAhead(key.stored, arrival);
    Mapping mapping = item.mapping();
    Image after = change.after();
    Image before = change.before();
    boolean usesBefore = before != null && !key.version.displaced().isEmpty();
    Version next =
        rule.apply(
            key.version,
            arrival,
            () -> mapping == null || after == null ? null : mapping.row(after),
            before != null
                    && usesBefore
                    && mapping != null
                    && before.shape().equals(mapping.shape())
                ? mapping.row(before)
                : null);
    if (next != null) {
      Effect effect =
          table.state.logs(arrival)
              ? Effect.of(key.version.row(), next.row(), key.steps.isEmpty())
              : Effect.NONE;
      key.steps.add(new Key.Step(next, arrival.time(), effect));
      key.version = next;
      applied++;
    }
  }

  private static void requireNotAhead(Version stored, Arrival arrival) {
    Checkpoint checkpoint = arrival.checkpoint();
    if (stored.origin() == checkpoint.origin()
        && stored.offset() >= Math.max(checkpoint.next(), arrival.entry().offset())
        && stored.seen().epoch() >= arrival.position().epoch()) {
      throw new Stop(
          Code.TARGET_AHEAD_OF_CHECKPOINT,
          "a stored version came from offset "
              + stored.offset()
              + ", and the checkpoint is at "
              + checkpoint.next(),
          "restore the tables and schema pawl from one backup, or rebuild the table, or run `pawl accept` to apply everything from the checkpoint again");
    }
  }

  /** The nulls that may stand for unchanged values. With a before-image, every value is sent. */
  private static int[] doubtful(Arrival arrival, Mapping mapping, @Nullable String[] after) {
    boolean continues =
        arrival.op() == Op.UPDATE
            ? arrival.change().before() == null
            : arrival.change().keyChange();
    return continues && mapping.hidingToast().length > 0
        ? IntStream.of(mapping.hidingToast()).filter(place -> after[place] == null).toArray()
        : NONE;
  }

  @Override
  public @Nullable String[] complete(Arrival arrival, @Nullable String[] after, Version version) {
    Change change = arrival.change();
    int[] doubts =
        doubtful.isEmpty()
            ? NONE
            : doubtful(
                arrival,
                requireNonNull(
                    table.mappings.find(requireNonNull(change.after()).shape(), arrival)),
                after);
    boolean hasPlaceholder = Image.hasUnchanged(after);
    if (change.keyChange()) {
      if ((hasPlaceholder || doubts.length > 0)
          && !keyChanges.hasOtherHalf(arrival)
          && !arrival.settled()) {
        throw Toast.awaited();
      }
      @Nullable String[] old = keyChanges.create(arrival);
      // A snapshot taken after the change knows the row under its new key only.
      return toast.fill(
          after, doubts, old == null && version.time() > arrival.time() ? version.row() : old);
    }
    if (!hasPlaceholder && doubts.length == 0) {
      return after;
    }
    if (hasPlaceholder && followsRejected(arrival, version)) {
      throw toast.missing(after, "an earlier record of its key was rejected");
    }
    if (hasPlaceholder && hasMoved(arrival, version) && !arrival.settled()) {
      throw Toast.awaited();
    }
    return toast.fill(after, doubts, arrival.op() == Op.CREATE ? null : version.row());
  }

  @Override
  public void handOver(Arrival arrival, Version version) {
    if ((version.row() == null || hasMoved(arrival, version))
        && !keyChanges.hasOtherHalf(arrival)
        && !arrival.settled()) {
      throw Toast.awaited();
    }
    keyChanges.delete(arrival, followsRejected(arrival, version) ? null : version.row());
  }

  /** After partitions were added, the key's old partition may still hold a later value. */
  private static boolean hasMoved(Arrival arrival, Version version) {
    return version.origin() != 0 && version.origin() != arrival.checkpoint().origin();
  }

  private boolean followsRejected(Arrival arrival, Version version) {
    if (rejected == null) {
      rejected = Rejected.positions(db, table.name, arrivals);
    }
    return !rejected.isEmpty()
        && rejected.getOrDefault(arrival.change().key().hash(), List.of()).stream()
            .anyMatch(
                position ->
                    version.seen().isBelow(position) && position.isBelow(arrival.position()));
  }

  @Override
  public boolean sameRow(@Nullable String[] a, @Nullable String[] b) {
    return stored.sameRow(a, b);
  }

  /** Writes the versions, and history if there is a batch. A mirror's own rows come afterwards. */
  Counts writeVersions(@Nullable Long batch) {
    if (changed.isEmpty()) {
      return Counts.NONE;
    }
    keyChanges.write();
    Steps steps = new Steps(table, changed, batch != null);
    mappings.stream()
        .flatMap(mapping -> mapping.checks().stream())
        .distinct()
        .forEach(fit -> fit.check(db, table, steps.values(fit.column())));
    if (batch != null || changed.size() < WORTH_A_COPY) {
      return Writes.versions(db, table, steps.asVersions(batch != null), batch);
    }
    Map<Boolean, List<Key>> byNovelty =
        changed.stream().collect(Collectors.partitioningBy(key -> key.tuple == null));
    Writes.newVersions(db, table, requireNonNull(byNovelty.get(true)));
    return Writes.versions(
        db,
        table,
        new Steps(table, requireNonNull(byNovelty.get(false)), false).asVersions(false),
        null);
  }

  void writeMirrorUpserts() {
    List<Key> live = changed.stream().filter(key -> key.version.row() != null).toList();
    if (!live.isEmpty()) {
      Mirror.upsert(db, table, new Steps(table, live, false).asValues(table.columns));
    }
  }

  void writeMirrorDeletes() {
    List<Key> gone =
        changed.stream()
            .filter(key -> key.version.row() == null && key.stored.row() != null)
            .toList();
    if (!gone.isEmpty()) {
      Rows rows = new Steps(table, gone, false).asValues(table.key);
      Cascades.beforeDeletes(db, table, rows, arrivals);
      Mirror.delete(db, table, rows);
    }
  }

  /** After a failed cast, throws a stop that names the column, if one can be found. */
  void blameColumn() {
    for (Column column : table.columns) {
      @Nullable String[] values =
          column.key()
              ? keys.values().stream().map(key -> key.row[column.index()]).toArray(String[]::new)
              : new Steps(table, changed, true).values(column);
      Fit.validity(db, column).check(db, table, values);
    }
  }
}
