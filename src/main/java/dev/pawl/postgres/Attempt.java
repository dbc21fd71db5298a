package dev.pawl.postgres;

import static java.util.Objects.requireNonNull;

import dev.pawl.core.Arrival;
import dev.pawl.core.Change.Op;
import dev.pawl.core.Code;
import dev.pawl.core.Floor;
import dev.pawl.core.Position;
import dev.pawl.core.Rule;
import dev.pawl.core.Source;
import dev.pawl.core.Stop;
import dev.pawl.core.TableName;
import java.util.ArrayList;
import java.util.Collection;
import java.util.Comparator;
import java.util.HashMap;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Writes a run of changes to their tables, wholly or not at all, within an open transaction. */
final class Attempt {
  private static final Logger LOG = LoggerFactory.getLogger(Attempt.class);

  /** What an attempt did: how many changes had an effect, and what history made of them. */
  record Outcome(int applied, Counts counts) {}

  private final Db db;
  private final Tables tables;
  private final Commit.Options options;
  private final @Nullable Long batch;
  private final List<TableBatch> batches = new ArrayList<>();

  /** Prepares an attempt whose history rows, if any, belong to {@code batch}. */
  Attempt(Db db, Tables tables, Commit.Options options, @Nullable Long batch) {
    this.db = db;
    this.tables = tables;
    this.options = options;
    this.batch = batch;
  }

  /**
   * Writes changes to keys, or a single truncate.
   *
   * @param checkDeferred whether deferrable constraints must hold by the end of the attempt
   */
  Outcome run(List<Arrival> arrivals, boolean checkDeferred) {
    if (arrivals.isEmpty()) {
      return new Outcome(0, Counts.NONE);
    }
    db.update("SAVEPOINT attempt");
    try {
      Outcome outcome;
      try {
        outcome = write(arrivals, arrivals.get(0).op() == Op.TRUNCATE, checkDeferred);
      } catch (Tables.NeedsExclusive e) {
        // Going back gives up the shared locks; two tasks that kept theirs would deadlock.
        db.update("ROLLBACK TO attempt");
        outcome = write(arrivals, true, checkDeferred);
      }
      db.update("RELEASE attempt");
      return outcome;
    } catch (Stop | Conflict e) {
      db.update("ROLLBACK TO attempt; RELEASE attempt");
      throw e;
    } catch (SqlFailure e) {
      if (e.isPassing()) {
        throw e;
      }
      db.update("ROLLBACK TO attempt; RELEASE attempt");
      throw explain(e, arrivals);
    }
  }

  private Outcome write(List<Arrival> arrivals, boolean exclusively, boolean checkDeferred) {
    Map<TableName, List<Arrival>> byTable = byTable(arrivals);
    Map<TableName, Table> open = tables.open(db, byTable, exclusively);
    boolean mirrors = open.values().stream().anyMatch(table -> table.state.mirror);
    if (mirrors) {
      db.update("SET CONSTRAINTS ALL DEFERRED");
    }
    Outcome outcome =
        arrivals.get(0).op() == Op.TRUNCATE
            ? truncate(open.values().iterator().next(), arrivals.get(0))
            : changeKeys(byTable, open);
    if (mirrors && checkDeferred) {
      db.update("SET CONSTRAINTS ALL IMMEDIATE");
    }
    return outcome;
  }

  private Outcome changeKeys(Map<TableName, List<Arrival>> byTable, Map<TableName, Table> open) {
    int applied = 0;
    Counts counts = Counts.NONE;
    for (Table table : parentsFirst(open.values())) {
      if (table.isBuilt()) {
        List<Arrival> arrivals = requireNonNull(byTable.get(table.name));
        TableBatch part = new TableBatch(db, table, arrivals, options.doubtfulNull());
        batches.add(part);
        applied += part.decide();
        counts = counts.plus(part.writeVersions(batch));
        Snapshots.noteReads(db, table, arrivals);
      }
    }
    // A row that nothing refers to goes first, which frees its unique values.
    List<TableBatch> mirrors = batches.stream().filter(part -> part.table.state.mirror).toList();
    mirrors.stream().filter(part -> !isReferenced(part)).forEach(TableBatch::writeMirrorDeletes);
    mirrors.forEach(TableBatch::writeMirrorUpserts);
    for (int i = mirrors.size() - 1; i >= 0; i--) {
      if (isReferenced(mirrors.get(i))) {
        mirrors.get(i).writeMirrorDeletes();
      }
    }
    return new Outcome(applied, counts);
  }

  private static boolean isReferenced(TableBatch part) {
    return requireNonNull(part.table.named).referenced();
  }

  private Outcome truncate(Table table, Arrival arrival) {
    if (!Rule.raises(table.state.floor, arrival)) {
      return new Outcome(0, Counts.NONE);
    }
    Position floor = arrival.position().withOrdinal(0);

    boolean logged = table.state.logs(arrival);
    Counts counts =
        db.inBulk(
            () ->
                Tombstones.truncate(
                    db,
                    table,
                    batch != null && logged ? new Tombstones.Logged(batch, arrival.time()) : null,
                    floor));
    table.state.floor = new Floor(floor, Math.max(arrival.time(), table.state.floor.time()));
    table.save(db, options.connector());
    return new Outcome(1, counts);
  }

  private Map<TableName, List<Arrival>> byTable(List<Arrival> arrivals) {
    Map<TableName, List<Arrival>> byTable = new LinkedHashMap<>();
    Map<String, Set<TableName>> byTopic = new HashMap<>();
    for (Arrival arrival : arrivals) {
      Source source = arrival.change().source();
      TableName name =
          source != null
              ? source.target()
              : tableOfNull(
                  arrival,
                  byTopic.computeIfAbsent(
                      arrival.entry().partition().topic(), topic -> tablesOf(topic, arrivals)));
      if (name != null) {
        byTable.computeIfAbsent(name, absent -> new ArrayList<>()).add(arrival);
      }
    }
    return byTable;
  }

  private Set<TableName> tablesOf(String topic, List<Arrival> arrivals) {
    Set<TableName> names = new HashSet<>(tables.fedBy(db, topic));
    arrivals.stream()
        .filter(arrival -> arrival.entry().partition().topic().equals(topic))
        .map(arrival -> arrival.entry().site().table())
        .filter(Objects::nonNull)
        .forEach(names::add);
    return names;
  }

  /** A null-valued record does not name its table, so its topic has to. */
  private static @Nullable TableName tableOfNull(Arrival arrival, Set<TableName> ofTopic) {
    if (ofTopic.size() > 1 && arrival.standing() != Arrival.Standing.REPLAY) {
      throw new Stop(
              Code.INVALID_DELIVERY,
              "a null-valued record came without its delete event, on a topic of several tables",
              "keep the delete events, or give each table its own topic")
          .at(arrival.entry().site());
    }
    if (ofTopic.isEmpty()) {
      LOG.info(
          "The null-valued record at {} offset {} precedes every row of its topic, so it has nothing to delete",
          arrival.entry().partition(),
          arrival.entry().offset());
    }
    return ofTopic.size() == 1 ? ofTopic.iterator().next() : null;
  }

  /**
   * In a cycle of foreign keys any order will do: it takes a deferrable key, or steps, to fill one.
   */
  private static List<Table> parentsFirst(Collection<Table> tables) {
    List<Table> left = new ArrayList<>(tables);
    left.sort(Comparator.comparing(table -> table.name.toString()));
    List<Table> ordered = new ArrayList<>();
    while (!left.isEmpty()) {
      Table next =
          left.stream().filter(child -> !hasParentIn(child, left)).findFirst().orElse(left.get(0));
      left.remove(next);
      ordered.add(next);
    }
    return ordered;
  }

  private static boolean hasParentIn(Table child, List<Table> tables) {
    Relation mirror = child.named;
    return mirror != null
        && !mirror.parents().isEmpty()
        && tables.stream()
            .anyMatch(table -> table.named != null && mirror.parents().contains(table.named.oid()));
  }

  private Stop explain(SqlFailure failure, List<Arrival> arrivals) {
    if (failure.state().equals("2BP01") || (failure.state().equals("0A000") && batches.isEmpty())) {
      return new Stop(
          Code.INCOMPATIBLE_COLUMN_TYPE,
          "a view of yours blocks a change of columns: " + failure.getMessage(),
          "drop that view, restart the task, and create the view again");
    }
    if (!failure.isAboutValue() || batches.isEmpty()) {
      return failure.isAboutValue() && arrivals.get(0).op() == Op.TRUNCATE
          ? blockedTruncate(failure)
          : failure.asStop();
    }
    if (arrivals.size() <= 2) {
      batches.forEach(TableBatch::blameColumn);
    }
    String problem = batches.get(0).table.name + " refused the row (" + failure.getMessage() + ")";
    if (failure.isBetweenRows()) {
      return new Stop(
              Code.UNSTORABLE_VALUE,
              problem + ", and no other partition brought a change that lets it in",
              "set transaction.topic, so that related rows are written together; or mend the target's rows, drop the constraint, or set errors.tolerance=all")
          .unlessResolved();
    }
    return new Stop(
        Code.UNSTORABLE_VALUE,
        problem,
        "relax the constraint and restart the task, or mend the row at the source and skip this record or set errors.tolerance=all");
  }

  private static Stop blockedTruncate(SqlFailure failure) {
    return Table.unsound(
            "a truncate would remove rows that others refer to (" + failure.getMessage() + ")",
            "set transaction.topic, or remove the rows that refer to them")
        .unlessResolved();
  }
}
