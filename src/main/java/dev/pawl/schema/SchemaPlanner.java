package dev.pawl.schema;

import static java.util.Objects.requireNonNull;

import dev.pawl.catalog.Identifiers;
import dev.pawl.checkpoint.PlacedChange;
import dev.pawl.model.ChangeSource;
import dev.pawl.model.ChangeSource.Grouping;
import dev.pawl.model.OrStop;
import dev.pawl.model.RowImage;
import dev.pawl.model.Stop;
import dev.pawl.model.StopCode;
import dev.pawl.source.Feed;
import dev.pawl.source.Operation;
import dev.pawl.source.StepBack;
import java.util.Collections;
import java.util.Comparator;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeSet;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;

/** Decides whether a table can take a connector's change as it is, and what it needs if not. */
public record SchemaPlanner(String connector, ColumnPolicy naming) {
  /** Whether a change needs no plan. This runs for every change, so it is quick. */
  public boolean isReady(TableSchema table, PlacedChange placed) {
    ChangeSource source = placed.change().source();
    if (!connector.equals(table.registration().connector())
        || table.needsAlignment()
        || table.state().handedOver()) {
      return false;
    }
    if (source == null) {
      return true;
    }
    ShapeMapper mapper = table.mapperOf(source);
    return mapper.knows(placed, source)
        && hasShardColumnAsSet(table)
        && !needsNewShape(table, mapper, placed);
  }

  public OrStop<SchemaPlan> plan(TableSchema before, PlacedChange placed) {
    Stop foreign = foreignStop(before, placed);
    if (foreign != null) {
      return OrStop.stopped(foreign);
    }
    Set<String> topics = new TreeSet<>(before.registration().topics());
    topics.add(placed.record().partition().topic());
    TableState state = before.state();
    ChangeSource source = placed.change().source();
    if (source == null) {
      return OrStop.of(new SchemaPlan(before.name(), List.of(), topics, state));
    }
    int number = state.numberOf(source);
    state = state.withSource(number, state.source(number).showing(placed));
    SchemaPlan asItIs =
        new SchemaPlan(
            before.name(), List.of(), topics, withInheritedShapes(state, number, placed));
    TableSchema table = before.after(asItIs);
    return needsNewShape(table, table.mapperOf(source), placed)
        ? unlessForbidden(table, ColumnPlanner.plan(table, NewShape.of(number, placed), naming))
        : OrStop.of(asItIs);
  }

  private OrStop<SchemaPlan> unlessForbidden(TableSchema table, OrStop<SchemaPlan> plan) {
    if (naming.altersMirrors() || !table.belongsToUser() || plan.isStopped()) {
      return plan;
    }
    Map<String, String> statements = new LinkedHashMap<>();
    for (SchemaChange change : plan.value().changes()) {
      if (change instanceof SchemaChange.AddColumn add && !table.stored().containsKey(add.name())) {
        statements.put(
            add.name(), "ADD COLUMN " + Identifiers.quote(add.name()) + " " + add.type());
      } else if (change instanceof SchemaChange.RenameColumn rename
          && !table.stored().containsKey(rename.to())) {
        statements.put(
            rename.to(),
            "RENAME COLUMN "
                + Identifiers.quote(rename.from())
                + " TO "
                + Identifiers.quote(rename.to()));
      }
    }
    return statements.isEmpty()
        ? plan
        : OrStop.stopped(
            new Stop(
                StopCode.MISSING_COLUMN,
                "%s has no column %s, and schema.evolution=none keeps Pawl from altering it"
                    .formatted(table.name(), String.join(", ", statements.keySet())),
                "run %s and restart the task; or leave it out with field.exclude.list"
                    .formatted(
                        statements.values().stream()
                            .map(statement -> "ALTER TABLE " + table.valuesSql() + " " + statement)
                            .collect(Collectors.joining("; ")))));
  }

  /**
   * A partition, or a table under its new name, that first shows with other columns than the rest
   * has been through a change of the table that they all are.
   */
  private static TableState withInheritedShapes(TableState state, int number, PlacedChange placed) {
    RowImage row = placed.change().row();
    if (row == null
        || !state.source(number).shapes().isEmpty()
        || state.grouping() != Grouping.MERGED
        || state.describing(row.shape()).isPresent()) {
      return state;
    }
    return state.sources().stream()
        .filter(other -> other.newest() != null && !other.keyOnly())
        .max(Comparator.comparing(other -> requireNonNull(other.newest()).since()))
        .filter(
            latest ->
                !Set.copyOf(requireNonNull(latest.newest()).fields())
                    .equals(Set.copyOf(row.shape().names())))
        .map(
            latest ->
                state.withSource(number, state.source(number).withShapes(latest.shapes(), false)))
        .orElse(state);
  }

  private static boolean needsNewShape(TableSchema table, ShapeMapper mapper, PlacedChange placed) {
    RowImage row = placed.change().row();
    return row == null
        ? !table.isBuilt() && placed.op() == Operation.DELETE
        : mapper.isNew(row.shape(), placed);
  }

  private boolean hasShardColumnAsSet(TableSchema table) {
    List<String> columns = table.state().shardColumns();
    return !table.isBuilt()
        || (naming.shardColumn() == null
            ? columns.isEmpty() || !table.state().lacksKey()
            : columns.contains(naming.shardColumn()));
  }

  /** Returns null unless the table belongs to someone else, or to other feeds of this epoch. */
  private @Nullable Stop foreignStop(TableSchema table, PlacedChange placed) {
    String owner = table.registration().connector();
    SourceTable rival = rivalOf(table.state(), placed);
    Stop stop = null;
    if (table.state().handedOver()) {
      stop =
          new Stop(
              StopCode.INVALID_RECEIPT,
              "the table was handed over: "
                  + table.name()
                  + " was given to the application by `pawl cutover`",
              "delete the connector; or, to take the table back and overwrite what the application wrote, run `pawl accept` for it and restart the task");
    } else if (table.registration().id() != 0 && !connector.equals(owner)) {
      stop =
          new Stop(
              StopCode.INVALID_RECEIPT,
              "two writers want one table: "
                  + table.name()
                  + " belongs to "
                  + (owner == null ? "pawl sync" : "connector " + owner),
              "give this connector other tables with table.name.format; or, if it takes over, run `pawl accept` for it and restart the task");
    } else if (!hasShardColumnAsSet(table)) {
      return new Stop(
          StopCode.KEY_CHANGED,
          "shard.column has changed since " + table.name() + " was made",
          "set it back; or rebuild the table, by dropping its versions and history and resetting the connector's offsets");
    } else if (rival != null && placed.position().epoch() == rival.feedEpoch()) {
      stop =
          new Stop(
              StopCode.INVALID_RECEIPT,
              "two source tables collide: %s is fed by %s, and this record is from %s"
                  .formatted(table.name(), rival.feed(), placed.feed()),
              "keep them apart with table.name.format or name.case; join tables of one database with table.name.map, and any others with shard.column; or, if the new feed replaces the old, run `pawl accept` for this connector and restart the task");
    }
    return stop != null && rival != null ? stop.showing(stepFrom(rival, placed)) : stop;
  }

  /** Servers often name their logs after their hosts, so a failover can change that name. */
  private static StepBack stepFrom(SourceTable rival, PlacedChange placed) {
    Feed former = rival.feed();
    boolean mayBeFailover =
        former != null
            && former.isSameTableAs(placed.feed())
            && placed.position().epoch() == rival.feedEpoch();
    return StepBack.toFeed(
        placed.feed(),
        placed.time(),
        mayBeFailover ? placed.change().stamp().gtid() : null,
        placed.position().epoch());
  }

  /**
   * The source table whose place a change's would take, or whose keys it would share from another
   * log.
   */
  private static @Nullable SourceTable rivalOf(TableState state, PlacedChange placed) {
    ChangeSource source = placed.change().source();
    if (source == null) {
      return null;
    }
    Feed known = state.source(state.numberOf(source)).feed();
    if (known != null) {
      return known.matches(source.feed()) ? null : state.source(state.numberOf(source));
    }
    boolean joins =
        state.grouping() == Grouping.SHARDED
            || (source.grouping() == Grouping.SHARDED && state.key().isEmpty())
            || state.sources().stream()
                .anyMatch(
                    other -> other.feed() == null || other.feed().sharesLogWith(source.feed()));
    return joins
        ? null
        : Collections.max(state.sources(), Comparator.comparingInt(SourceTable::feedEpoch));
  }
}
