package dev.pawl.repair;

import static java.util.Objects.requireNonNull;

import dev.pawl.compare.Pace;
import dev.pawl.compare.SourceDatabase;
import dev.pawl.compare.UnfedTables;
import dev.pawl.model.Clock;
import dev.pawl.model.Doubt;
import dev.pawl.model.InputException;
import dev.pawl.model.StopException;
import dev.pawl.model.TableName;
import dev.pawl.postgres.MetadataSchema;
import dev.pawl.postgres.jdbc.Db;
import dev.pawl.postgres.jdbc.SqlFailure;
import dev.pawl.postgres.meta.CheckpointTable;
import dev.pawl.postgres.meta.DoubtTable;
import dev.pawl.postgres.meta.HistoryCounts;
import dev.pawl.postgres.meta.TableRegistry;
import dev.pawl.postgres.table.Table;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.function.Supplier;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * A connector's own repairs: of a table in doubt at once, and of every table in its turn. One table
 * is read at a time.
 */
public final class Audit {
  private static final Logger LOG = LoggerFactory.getLogger(Audit.class);

  /** Comparing takes at most a part in four of the time. */
  private static final int REST_PER_WORK = 3;

  private static final long FIRST_RETRY_MILLIS = 5_000;
  private static final long LAST_RETRY_MILLIS = 3_600_000;
  private static final long SURVEY_MILLIS = 60_000;

  /**
   * What an audit needs of the connector's settings.
   *
   * @param interval zero if only tables in doubt are compared
   * @param patience how long the source may take to publish a change
   */
  public record Options(
      String connector,
      Db.Address target,
      Db.Address source,
      Duration interval,
      Duration patience) {}

  /** When a table may be tried next, unless its doubts are others by then. */
  private record Retry(long at, long delay, List<Doubt> doubts) {}

  private final Options options;
  private final Clock clock;
  private final AuditWaits waits;
  private final Pace pace;
  private final Map<TableName, Retry> retries = new HashMap<>();
  private Set<TableName> neverSent = Set.of();
  private long restUntil = Long.MIN_VALUE;
  private long surveyAt = Long.MIN_VALUE;
  private long pausedMillis;

  public Audit(Options options, Clock clock, Runnable pause) {
    this.options = options;
    this.clock = clock;
    waits = new AuditWaits(options.connector(), clock);
    pace =
        new Pace(
            options.patience(),
            true,
            clock,
            () -> {
              long began = clock.elapsedMillis();
              pause.run();
              pausedMillis += clock.elapsedMillis() - began;
            },
            progress -> {});
  }

  /**
   * Does the next piece of work, and returns whether there was any.
   *
   * @param connect connects to the source, and is called only if there is work for it
   */
  public boolean step(Db db, Supplier<Db> connect) {
    if (!db.inTransaction(
        () ->
            MetadataSchema.isCurrent(db)
                && !TableRegistry.built(db, options.connector()).isEmpty())) {
      return false;
    }
    waits.publish(db);
    Optional<TableName> table = db.inTransaction(() -> nextTable(db));
    boolean surveys = clock.elapsedMillis() >= surveyAt;
    if (table.isEmpty() && !surveys) {
      return false;
    }
    try (Db sourceDb = connect.get()) {
      Repairer repairer =
          new Repairer(
              db,
              new SourceDatabase(sourceDb),
              new Repairer.Options(options.connector(), false, false, true, true),
              pace,
              what -> delayed(db, what));
      waits.end("source");
      if (surveys) {
        surveyAt =
            clock.elapsedMillis()
                + (options.interval().isZero()
                    ? SURVEY_MILLIS
                    : Math.min(
                        SURVEY_MILLIS,
                        Math.max(FIRST_RETRY_MILLIS, options.interval().toMillis())));
        survey(db, repairer);
      } else {
        audit(db, repairer, table.get());
      }
      return true;
    } catch (SqlFailure | InputException | StopException e) {
      waits.begin("source", "the source, before the audit can go on: " + e.getMessage());
      waits.publish(db);
      return false;
    } finally {
      waits.end("lag");
    }
  }

  private void delayed(Db db, String what) {
    waits.begin("lag", what + ", before the audit can go on");
    waits.publish(db);
  }

  private Optional<TableName> nextTable(Db db) {
    long now = clock.elapsedMillis();
    List<TableName> inDoubt = AuditTable.inDoubt(db, options.connector());
    List<TableName> due =
        options.interval().isZero()
            ? List.of()
            : AuditTable.due(db, options.connector(), options.interval());
    for (TableName name : List.copyOf(retries.keySet())) {
      if (!inDoubt.contains(name) && !due.contains(name)) {
        retries.remove(name);
        waits.end(name.toString());
      }
    }
    return Stream.concat(inDoubt.stream(), now < restUntil ? Stream.empty() : due.stream())
        .filter(
            name ->
                Optional.ofNullable(retries.get(name))
                    .map(
                        retry ->
                            now >= retry.at() || !retry.doubts().containsAll(doubtsOf(db, name)))
                    .orElse(true))
        .min(
            Comparator.comparingLong(
                name ->
                    retries.containsKey(name)
                        ? requireNonNull(retries.get(name)).at()
                        : Long.MIN_VALUE));
  }

  private static List<Doubt> doubtsOf(Db db, TableName name) {
    return DoubtTable.note(db, name).stream().map(DoubtTable.Noted::doubt).toList();
  }

  private void audit(Db db, Repairer repairer, TableName name) {
    // Comparing a table that is far behind would find nothing but lag, and slow the connector down.
    new CatchUp(db, options.connector(), pace, what -> delayed(db, what)).await();
    waits.end("lag");
    long began = clock.elapsedMillis() - pausedMillis;
    String problem = repair(db, repairer, name);
    long now = clock.elapsedMillis();
    long rest = REST_PER_WORK * (now - pausedMillis - began);
    restUntil = now + rest;
    List<Doubt> left = db.inTransaction(() -> doubtsOf(db, name));
    // A doubt that an equal table keeps must not have it compared without end.
    boolean backsOff =
        problem != null || (!left.isEmpty() && !left.equals(List.of(Doubt.HIDDEN_VALUE)));
    Retry last = retries.get(name);
    long delay =
        !backsOff
            ? 0
            : Math.min(
                LAST_RETRY_MILLIS,
                Math.max(FIRST_RETRY_MILLIS, last == null ? 0 : 2 * last.delay()));
    retries.put(name, new Retry(now + Math.max(rest, delay), delay, left));
    if (problem == null) {
      waits.end(name.toString());
    } else {
      waits.begin(name.toString(), "a repair of " + name + " to succeed: " + problem);
    }
  }

  /** Returns null unless the table is left unequal. */
  private @Nullable String repair(Db db, Repairer repairer, TableName name) {
    Table table = db.inTransaction(() -> Table.load(db, name));
    List<Doubt> doubts = db.inTransaction(() -> doubtsOf(db, name));
    if (doubts.contains(Doubt.HIDDEN_VALUE)) {
      try {
        logRepaired(name, repairer.queuedKeys().repair(name));
      } catch (InputException | StopException | RepairTransaction.TableChanged e) {
        return String.valueOf(e.getMessage());
      }
      if (doubts.size() == 1
          && (options.interval().isZero()
              || !db.inTransaction(
                      () -> AuditTable.due(db, options.connector(), options.interval()))
                  .contains(name))) {
        return null;
      }
    }
    List<TableRepair> ended = repairWithRelatives(db, repairer, table);
    // Its repaired rows may now wait for those of another table.
    if (table.pending != null
        && ended.size() == 1
        && ended.get(0).state() == TableRepair.State.DIFFERS) {
      ended = repairWithRelatives(db, repairer, table);
    }
    TableRepair own =
        ended.stream().filter(repair -> repair.name().equals(name)).findFirst().orElseThrow();
    if (own.state() != TableRepair.State.EQUAL) {
      return own.problem();
    }
    db.transact(() -> AuditTable.noteAudited(db, table.id, table.state));
    return null;
  }

  private List<TableRepair> repairWithRelatives(Db db, Repairer repairer, Table table) {
    List<TableRepair> ended = new ArrayList<>();
    repairer.repair(db.inTransaction(() -> withTablesItWaitsFor(db, table)), ended::add);
    ended.forEach(repair -> logRepaired(repair.name(), repair.repaired()));
    return ended;
  }

  /** The table, and every table whose rows its waiting rows may need. */
  private List<TableName> withTablesItWaitsFor(Db db, Table table) {
    List<TableName> waiting = TableRegistry.withPendingRows(db, options.connector());
    List<TableName> built = TableRegistry.built(db, options.connector());
    List<TableName> names = new ArrayList<>(List.of(table.name));
    for (int i = 0; i < names.size(); i++) {
      if (waiting.contains(names.get(i))) {
        Table.load(db, names.get(i)).foreignKeys.stream()
            .flatMap(key -> Stream.of(key.parent(), key.child()))
            .distinct()
            .filter(other -> built.contains(other) && !names.contains(other))
            .toList()
            .forEach(names::add);
      }
    }
    return names;
  }

  private static void logRepaired(TableName name, HistoryCounts rows) {
    if (!rows.isNothing()) {
      LOG.warn("Repaired {} from the source: {}", name, Repairer.describe(rows));
    }
  }

  /**
   * Looks for the tables that have had no record. One with rows is in doubt if it still has had
   * none the next time.
   */
  private void survey(Db db, Repairer repairer) {
    String connector = options.connector();
    repairer.rememberSource(connector);
    List<UnfedTables.Unfed> withRows =
        repairer
            .emptyViews()
            .create(
                connector,
                name ->
                    LOG.info("Made an empty view for {}, which has no rows at the source", name));
    // With all tables published, Debezium's own list may well leave this one out.
    Set<TableName> now =
        db.inTransaction(
            () ->
                withRows.stream()
                    .filter(
                        unfed ->
                            unfed.isChosen()
                                || CheckpointTable.read(db, connector).keySet().stream()
                                    .anyMatch(
                                        partition ->
                                            partition
                                                .topic()
                                                .equals(UnfedTables.topicOf(unfed.feed()))))
                    .map(UnfedTables.Unfed::target)
                    .collect(Collectors.toSet()));
    Set<TableName> before = neverSent;
    db.transact(
        () -> {
          for (TableName name : DoubtTable.tablesInDoubt(db, connector)) {
            if (!now.contains(name) && !Table.load(db, name).isBuilt()) {
              DoubtTable.clear(db, name, List.of(Doubt.NEVER_SENT));
            }
          }
          now.stream().filter(before::contains).forEach(name -> raiseNeverSent(db, name));
        });
    CatchUp catchUp = new CatchUp(db, connector, pace, what -> delayed(db, what));
    if (!now.equals(before) && !now.isEmpty()) {
      catchUp.await();
    }
    neverSent = db.inTransaction(catchUp::isSnapshotUnderWay) ? Set.of() : now;
  }

  private void raiseNeverSent(Db db, TableName name) {
    if (doubtsOf(db, name).contains(Doubt.NEVER_SENT)) {
      return;
    }
    Table table = Table.take(db, name);
    if (table.id == 0) {
      TableRegistry.requireFreeName(db, name);
      TableRegistry.save(db, name, options.connector(), table.topics, table.state);
    }
    if (!table.isBuilt()) {
      DoubtTable.raise(db, name, Doubt.NEVER_SENT.seen());
    }
  }
}
