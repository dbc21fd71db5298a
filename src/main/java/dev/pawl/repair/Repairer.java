package dev.pawl.repair;

import static java.util.Objects.requireNonNull;

import dev.pawl.compare.DifferingKey;
import dev.pawl.compare.KeyedComparison;
import dev.pawl.compare.Pace;
import dev.pawl.compare.PairFinder;
import dev.pawl.compare.SourceDatabase;
import dev.pawl.compare.SourceGuard;
import dev.pawl.compare.TablePair;
import dev.pawl.compare.UnfedTables;
import dev.pawl.model.ColumnType;
import dev.pawl.model.Doubt;
import dev.pawl.model.FieldLists;
import dev.pawl.model.InputException;
import dev.pawl.model.TableName;
import dev.pawl.postgres.ddl.PlaceholderView;
import dev.pawl.postgres.jdbc.Db;
import dev.pawl.postgres.meta.AuditLog;
import dev.pawl.postgres.meta.DoubtTable;
import dev.pawl.postgres.meta.HistoryCounts;
import dev.pawl.postgres.meta.QueuedKeyTable;
import dev.pawl.postgres.meta.Subscription;
import dev.pawl.postgres.meta.TableRegistry;
import dev.pawl.postgres.mirror.MirrorOrder;
import dev.pawl.postgres.table.Relation;
import dev.pawl.postgres.table.Table;
import dev.pawl.schema.ColumnPolicy;
import dev.pawl.schema.SourceTable;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.Set;
import java.util.function.Consumer;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;

/** Repairs some tables together, since the rows of one may wait for those of another. */
public final class Repairer {
  /**
   * A row can be left for being busy, or for needing another to go first, so mending is tried more
   * than once.
   */
  private static final int ROUNDS = 4;

  /**
   * How a repair goes about it.
   *
   * @param waits whether the connector must have caught up before a difference counts
   * @param isAudit whether nobody watches, so that a difference must be left as a doubt even if it
   *     cannot be mended
   */
  public record Options(
      String actor, boolean allowsMassDelete, boolean dryRun, boolean waits, boolean isAudit) {}

  /**
   * What the parts of a repair share. {@code delayed} is told what it waits for, again and again.
   */
  record Context(
      Db db,
      SourceDatabase source,
      Options options,
      Pace pace,
      PairFinder finder,
      Consumer<String> delayed) {
    /** Refuses a table that must not be mended from this source. */
    List<TablePair> ownPairs(TableName name) {
      Table table = db.inTransaction(() -> Table.load(db, name).requireSound());
      if (!table.isBuilt()) {
        throw new InputException(
            "it has had no record with a row, which would show the columns that may be read. Change one of its rows at the source");
      }
      if (table.state.handedOver()) {
        throw new InputException(
            "`pawl cutover` has handed it over, and a repair would undo what the application wrote");
      }
      if (table.state.sources().stream().anyMatch(SourceTable::keyOnly)) {
        throw new InputException(
            "its records have shown only its key, and not the columns that may be read. Change one of its rows at the source");
      }
      List<TablePair> pairs = finder.pairsOf(table, null);
      pairs.stream()
          .map(TablePair::whyNotOwn)
          .filter(Objects::nonNull)
          .findFirst()
          .ifPresent(
              why -> {
                throw new InputException(why);
              });
      return pairs;
    }

    CatchUp catchUp(Table table) {
      return new CatchUp(db, requireNonNull(table.connector), pace, delayed);
    }

    SourceGuard guard(Table table) {
      return new SourceGuard(db, source, requireNonNull(table.connector));
    }
  }

  private final Context context;

  /** Takes a connection to the target that is in no transaction, and what to tell of a delay. */
  public Repairer(
      Db db, SourceDatabase source, Options options, Pace pace, Consumer<String> delayed) {
    context = new Context(db, source, options, pace, new PairFinder(db, source, pace), delayed);
  }

  /** Hands over each table's repair as it ends, parents first. */
  public void repair(List<TableName> names, Consumer<TableRepair> ended) {
    Db db = context.db();
    List<TableRepair> open =
        new ArrayList<>(
            db
                .inTransaction(
                    () ->
                        MirrorOrder.parentsFirst(
                            names.stream().map(name -> Table.load(db, name)).toList()))
                .stream()
                .map(table -> new TableRepair(context, table.name))
                .toList());
    int rounds = context.options().dryRun() ? 1 : ROUNDS;
    for (int round = 1; round <= rounds; round++) {
      for (TableRepair table : List.copyOf(open)) {
        table.round(round < ROUNDS);
        if (table.state() != TableRepair.State.DIFFERS || round == rounds) {
          open.remove(table);
          ended.accept(table);
        }
      }
    }
  }

  /**
   * Gives a view to each table of a connector that has had no record because it is empty at the
   * source.
   *
   * @return the others that have had none, whose rows cannot be copied: nothing shows which of
   *     their columns Debezium leaves out or masks
   */
  public List<UnfedTables.Unfed> viewEmptyTables(String connector, Consumer<TableName> made) {
    Db db = context.db();
    List<UnfedTables.Unfed> withRows = new ArrayList<>();
    for (UnfedTables.Unfed unfed :
        context.finder().unfed(connector).stream().filter(table -> !table.isPartition()).toList()) {
      Relation relation = context.source().find(unfed.name());
      if (relation != null && context.source().mayHaveRows(unfed.name())) {
        withRows.add(unfed);
      } else if (relation != null
          && db.inTransaction(
              () ->
                  Table.load(db, unfed.target()).named == null
                      && addView(connector, unfed, relation))) {
        made.accept(unfed.target());
      }
    }
    return withRows;
  }

  private boolean addView(String connector, UnfedTables.Unfed unfed, Relation atSource) {
    TableName name = unfed.target();
    Db db = context.db();
    Table table = Table.take(db, name);
    if (table.named != null
        || table.isBuilt()
        || (table.id != 0 && !connector.equals(table.connector))) {
      return false;
    }
    ColumnPolicy naming = Subscription.columnsOf(db, connector);
    FieldLists.Filter filter =
        naming
            .lists()
            .filterFor(unfed.feed(), UnfedTables.topicOf(unfed.feed()), name)
            .withKey(atSource.uniqueKeys().stream().findFirst().orElse(Set.of()));
    Map<String, ColumnType> columns = new LinkedHashMap<>();
    atSource
        .columns()
        .forEach(
            (column, attribute) ->
                columns.put(
                    naming.lowerCase() ? column.toLowerCase(Locale.ROOT) : column,
                    !attribute.type().isText()
                            && !attribute.type().base().contains(".")
                            && db.exists(
                                "SELECT WHERE to_regtype(?) IS NOT NULL", attribute.type().name())
                        ? attribute.type()
                        : attribute.type().like("text")));
    columns.keySet().removeIf(column -> !filter.keeps(column));
    Optional.ofNullable(naming.shardColumn())
        .ifPresent(column -> columns.put(column, ColumnType.TEXT));
    if (!context.options().dryRun()) {
      PlaceholderView.create(db, table, connector, columns);
      AuditLog.recordAction(
          db, context.options().actor(), "repair", null, "an empty view for " + name);
    }
    return true;
  }

  /**
   * Notes the source's server as the feed's, if nothing speaks against that, so that another one is
   * refused later.
   */
  void rememberSource(String connector) {
    Db db = context.db();
    if (db.inTransaction(
        () -> !db.exists("SELECT FROM pawl.source_servers WHERE connector = ?", connector))) {
      for (TablePair pair :
          context.ownPairs(db.inTransaction(() -> TableRegistry.built(db, connector)).get(0))) {
        db.transact(() -> context.guard(pair.table()).remember(requireNonNull(pair.feed())));
      }
    }
  }

  /** Reads again the rows whose large values arrived as null, and clears that doubt. */
  HistoryCounts readQueuedKeys(TableName name) {
    Db db = context.db();
    List<DoubtTable.Noted> noted =
        db.inTransaction(() -> DoubtTable.note(db, name)).stream()
            .filter(doubt -> doubt.doubt() == Doubt.HIDDEN_VALUE)
            .toList();
    List<TablePair> pairs = context.ownPairs(name);
    Table table = pairs.get(0).table();
    HistoryCounts mended = HistoryCounts.NONE;
    QueuedKeyTable.Page page;
    do {
      QueuedKeyTable.Page queued =
          db.inTransaction(() -> QueuedKeyTable.read(db, table.schema, KeyedComparison.PAGE));
      for (TablePair pair : pairs) {
        mended = mended.plus(readAgain(pair, queued.keys()));
      }
      db.transact(() -> QueuedKeyTable.remove(db, table.id, queued));
      page = queued;
    } while (page.keys().size() == KeyedComparison.PAGE);
    db.transact(() -> DoubtTable.proveNoted(db, table.schema, noted, TablePair.sourcesOf(pairs)));
    return mended;
  }

  private HistoryCounts readAgain(TablePair pair, List<@Nullable String[]> queued) {
    Set<List<String>> keys =
        queued.stream()
            .filter(
                row ->
                    pair.target().shard().entrySet().stream()
                        .allMatch(part -> part.getValue().equals(row[part.getKey().index()])))
            .map(
                row ->
                    pair.target().key().stream()
                        .map(column -> requireNonNull(row[column.column().index()]))
                        .toList())
            .collect(Collectors.toSet());
    KeyMender mender = new KeyMender(pair.target(), pair.source(), context.options().actor());
    try (KeyedComparison comparison = KeyedComparison.ofKeys(pair, keys)) {
      for (int round = 0; round < ROUNDS && comparison.mayDiffer(); round++) {
        context.catchUp(pair.table()).await();
        comparison.lookAgain();
        if (comparison.mayDiffer()) {
          MaskProbe.requireNoMask(pair);
          comparison
              .differing()
              .forEachPage(
                  KeyedComparison.PAGE,
                  page ->
                      mender.mend(
                          page.stream()
                              .filter(DifferingKey::isSteady)
                              .map(DifferingKey::key)
                              .toList()));
          comparison.lookAgain();
        }
      }
      if (comparison.mayDiffer()) {
        throw new InputException(
            "some rows whose large values arrived as null still differ"
                + mender.refusals().stream().findFirst().map(why -> ": " + why).orElse(""));
      }
    }
    return mender.mended();
  }

  public static String describe(HistoryCounts rows) {
    return rows.activated()
        + " added, "
        + rows.changed()
        + " changed, "
        + rows.deactivated()
        + " removed";
  }
}
