package dev.pawl.postgres;

import static java.util.Objects.requireNonNull;

import dev.pawl.core.Arrival;
import dev.pawl.core.Change;
import dev.pawl.core.Change.Op;
import dev.pawl.core.Checkpoint;
import dev.pawl.core.Code;
import dev.pawl.core.Image;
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
import org.jspecify.annotations.Nullable;

/** One table's share of a batch: reads its keys, runs the rule on them, and writes the outcome. */
final class TableBatch {

  /** COPY stores new keys at half the cost of an INSERT, for two more round trips. */
  private static final int WORTH_A_COPY = 200;

  private record Item(Arrival arrival, BatchKey key, @Nullable Mapping mapping) {}

  final Table table;
  private final Db db;
  private final List<Arrival> arrivals;
  private final StoredVersions stored;
  private final KeyChanges keyChanges;
  private final Rule rule;
  private final Map<List<@Nullable String>, BatchKey> keys;
  private final Set<Mapping> mappings = Collections.newSetFromMap(new IdentityHashMap<>());
  private final Set<Integer> doubtful = new TreeSet<>();

  private List<BatchKey> changed = List.of();
  private int applied;

  TableBatch(Db db, Table table, List<Arrival> arrivals, Toast.DoubtfulNull doubtfulNull) {
    this.db = db;
    this.table = table;
    this.arrivals = arrivals;
    keys = new LinkedHashMap<>(2 * arrivals.size());
    stored = new StoredVersions(db, table);
    keyChanges = new KeyChanges(db, table, arrivals);
    rule =
        new Rule(table.state.floor, new Completion(db, table, arrivals, keyChanges, doubtfulNull));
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
    List<BatchKey> all = List.copyOf(keys.values());
    stored.readPositions(all, doubtful);
    stored.readValues(
        all.stream().filter(key -> key.needsValues && key.version.row() != null).toList());

    for (Item item : items) {
      try {
        apply(item);
      } catch (Stop stop) {
        throw stop.at(item.arrival().entry().site());
      }
    }
    changed = all.stream().filter(key -> !key.steps.isEmpty()).toList();
    return applied;
  }

  private Item place(Arrival arrival) {
    Change change = arrival.change();
    Image image = change.row();
    Mapping mapping = image == null ? null : table.mappings.find(image.shape(), arrival);
    if (image != null && mapping == null) {
      throw new Conflict("two shapes of " + table.name + " share a position");
    }
    Mapping ofKey = table.mappings.key(change.key().shape(), mapping);
    @Nullable String[] row = ofKey.row(change.key());
    BatchKey key =
        keys.computeIfAbsent(
            Arrays.asList(
                table.key.size() == 1 ? new String[] {row[table.key.get(0).index()]} : row),
            values -> new BatchKey(row));
    key.needsValues |= movesRow(arrival);
    mappings.add(ofKey);
    if (mapping != null && change.after() != null) {
      mappings.add(mapping);
      if (mapping.hidesToast()) {
        for (int place : Completion.doubtful(arrival, mapping, mapping.row(change.after()))) {
          key.hasDoubtfulNull = true;
          doubtful.add(place);
        }
      }
    }
    return new Item(arrival, key, mapping);
  }

  /** Whether the stored row may go on under another key, or behind the one that is inserted. */
  private static boolean movesRow(Arrival arrival) {
    return !arrival.isReplay()
        && (arrival.op() == Op.DELETE
            ? arrival.change().keyChange()
            : arrival.op() == Op.CREATE && arrival.change().stamp().txId() != 0);
  }

  private void apply(Item item) {
    Arrival arrival = item.arrival();
    Change change = arrival.change();
    BatchKey key = item.key();
    requireNotAhead(key.stored, arrival);
    Mapping mapping = item.mapping();
    Image after = change.after();
    Image before = change.before();
    boolean usesBefore =
        !key.version.displaced().isEmpty()
            && before != null
            && mapping != null
            && before.shape().equals(mapping.shape());
    Version next =
        rule.apply(
            key.version,
            arrival,
            () -> mapping == null || after == null ? null : mapping.row(after),
            usesBefore ? requireNonNull(mapping).row(requireNonNull(before)) : null);
    if (next != null) {
      Effect effect =
          table.state.logs(arrival)
              ? Effect.of(key.version.row(), next.row(), key.steps.isEmpty())
              : Effect.NONE;
      key.steps.add(new BatchKey.Step(next, arrival.time(), effect));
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
          "restore the tables and schema pawl from one backup, or run `pawl accept` to read everything from the checkpoint again");
    }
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
    Map<Boolean, List<BatchKey>> byNovelty =
        changed.stream().collect(Collectors.partitioningBy(key -> key.tuple == null));
    Writes.newVersions(db, table, requireNonNull(byNovelty.get(true)));
    return Writes.versions(
        db,
        table,
        new Steps(table, requireNonNull(byNovelty.get(false)), false).asVersions(false),
        null);
  }

  void writeMirrorUpserts() {
    List<BatchKey> live = changed.stream().filter(key -> key.version.row() != null).toList();
    if (!live.isEmpty()) {
      Mirror.upsert(db, table, new Steps(table, live, false).asValues(table.columns));
    }
  }

  void writeMirrorDeletes() {
    List<BatchKey> gone =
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
