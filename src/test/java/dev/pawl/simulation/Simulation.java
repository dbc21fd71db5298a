package dev.pawl.simulation;

import static org.assertj.core.api.Assertions.assertThat;

import dev.pawl.compare.Pace;
import dev.pawl.model.InputException;
import dev.pawl.model.Partition;
import dev.pawl.model.Stop;
import dev.pawl.model.StopCode;
import dev.pawl.model.StopException;
import dev.pawl.postgres.EpochStarter;
import dev.pawl.postgres.MetadataSchema;
import dev.pawl.postgres.PostgresSnapshotStore;
import dev.pawl.postgres.jdbc.Db;
import dev.pawl.postgres.jdbc.SqlFailure;
import dev.pawl.postgres.meta.TableRegistry;
import dev.pawl.prune.Pruner;
import dev.pawl.stack.Database;
import dev.pawl.stack.Postgres;
import dev.pawl.sweep.SweepPolicy;
import java.time.Duration;
import java.time.Instant;
import java.util.ArrayList;
import java.util.Collections;
import java.util.EnumSet;
import java.util.HashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Random;
import java.util.Set;
import java.util.SplittableRandom;
import java.util.TreeSet;
import java.util.function.BooleanSupplier;
import java.util.function.Predicate;
import java.util.stream.Stream;

/**
 * One history, all of which follows from its seed: a source, Kafka, real tasks on a real
 * PostgreSQL, and an operator who does what the runbook says.
 */
final class Simulation implements AutoCloseable {
  private static final String CONNECTOR = "simulated";
  private static final int STEPS = 120;

  private final Random random;
  private final Set<Feature> features = EnumSet.noneOf(Feature.class);
  private final Map<String, String> settings = new HashMap<>();
  private final VirtualClock clock =
      new VirtualClock(Instant.parse("2026-01-01T00:00:00Z").toEpochMilli());
  private final SimulatedKafka kafka = new SimulatedKafka(clock);
  private final Db db;
  private final Database target;
  private final SourceModel model;
  private final SimulatedDebezium debezium;
  private final Workload workload;
  private final GuaranteeChecker checker;
  private final SimulatedCluster cluster;

  /** What was committed and what the operator did, which is the same in every run of a seed. */
  private final List<String> trace = new ArrayList<>();

  private boolean lostRecords;
  private boolean wasRepaired;
  private long blockedSince = Long.MAX_VALUE;

  /** Takes a database that it may empty, and a connection to it. */
  Simulation(long seed, Set<Feature> with, Set<Feature> without, Database target, Db db) {
    this.db = db;
    random = new Random(new SplittableRandom(seed).nextLong());
    // Histories with few features reach the end without losses, and are then checked most strictly.
    int inTen = 3 + random.nextInt(5);
    Stream.of(Feature.values())
        .filter(feature -> random.nextInt(10) < inTen)
        .forEach(features::add);
    features.removeAll(Feature.SOURCES);
    if (Collections.disjoint(with, Feature.SOURCES) && random.nextInt(7) < 4) {
      features.add(
          List.of(Feature.MYSQL, Feature.MYSQL, Feature.SQL_SERVER, Feature.ORACLE)
              .get(random.nextInt(4)));
    }
    features.addAll(with);
    features.removeAll(without);
    if (has(Feature.SQL_SERVER)) {
      features.remove(Feature.TRUNCATES);
    }
    if (has(Feature.SQL_SERVER) || has(Feature.ORACLE)) {
      features.remove(Feature.PARTITIONED);
    }
    if (!has(Feature.MYSQL)) {
      features.remove(Feature.FAILOVER);
    }
    if (has(Feature.FOREIGN_KEY)) {
      features.add(Feature.MIRRORS);
    }
    this.target = target;
    model = new SourceModel(has(Feature.PARTITIONED));
    debezium = new SimulatedDebezium(kafka, clock, model, features, 1 + random.nextInt(3));
    workload = new Workload(random, features, clock, model, debezium);
    checker = new GuaranteeChecker(db, model, debezium, kafka);
    cluster = new SimulatedCluster(random, features, settings, kafka, clock, this::afterCommit);
    configure();
  }

  private boolean has(Feature feature) {
    return features.contains(feature);
  }

  private void configure() {
    settings.putAll(
        Map.of(
            "name",
            CONNECTOR,
            "connection.url",
            target.url(),
            "connection.user",
            "postgres",
            "connection.password",
            Postgres.PASSWORD,
            "kafka.bootstrap.servers",
            "unused:1",
            "topics.regex",
            "src\\.public\\..*",
            "batch.size",
            List.of("3", "10", "10000").get(random.nextInt(3)),
            "history.enabled",
            Boolean.toString(has(Feature.HISTORY)),
            "snapshot.reconcile",
            Boolean.toString(has(Feature.RECONCILE)),
            "errors.tolerance",
            has(Feature.TOLERANCE) ? "all" : "none"));
    settings.put("mirror.role", has(Feature.REPLICA) ? "replica" : "origin");
    settings.put("table.failure.handling", has(Feature.TABLE_PAUSES) ? "pause" : "stop");
    if (has(Feature.PARTITIONED) && (!has(Feature.MIRRORS) || random.nextBoolean())) {
      settings.put("table.name.map", "public\\.account_.*:account");
    }
    if (has(Feature.WHOLE_TRANSACTIONS)) {
      settings.put("transaction.topic", SimulatedDebezium.TRANSACTION_TOPIC);
    }
    db.execute(
        "SET LOCAL lock_timeout = 0; DROP SCHEMA IF EXISTS pawl, public CASCADE; CREATE SCHEMA public");
    if (has(Feature.MIRRORS)) {
      String columns =
          "id int PRIMARY KEY, label text, revision bigint NOT NULL, big text NOT NULL, account int";
      db.execute(
          "CREATE TABLE account (%1$s) %3$s; CREATE TABLE payment (%1$s %2$s); CREATE TABLE visit (door int)"
              .formatted(
                  columns,
                  has(Feature.FOREIGN_KEY)
                      ? "REFERENCES account" + (random.nextBoolean() ? " DEFERRABLE" : "")
                      : "",
                  has(Feature.PARTITIONED)
                      ? "PARTITION BY RANGE (id); CREATE TABLE account_low PARTITION OF account FOR VALUES FROM (MINVALUE) TO ("
                          + SourceModel.FIRST_HIGH_ID
                          + "); CREATE TABLE account_high PARTITION OF account DEFAULT"
                      : ""));
    }
    db.commit();
  }

  void run() {
    workload.start();
    for (int step = 0; step < STEPS; step++) {
      int luck = random.nextInt(100);
      if (luck < 25) {
        workload.act();
      } else if (luck < 30) {
        clock.advance(random.nextInt(25_000));
      } else if (has(Feature.IDLE_ACCEPTS) && luck < (isInFirstSnapshot() ? 60 : 33)) {
        accept();
      } else if (luck == 33 && has(Feature.REPLAYS)) {
        cluster.close();
        kafka.committed.replaceAll(
            (partition, offset) -> random.nextBoolean() ? 0 : random.nextLong(offset + 1));
      } else if (luck >= 88 && luck < 94 && has(Feature.PRUNES)) {
        prune();
      } else if (luck >= 94
          && has(Feature.REPAIRS)
          && Collections.disjoint(features, Feature.SOURCES)
          && !workload.wasRestored) {
        repair();
      } else {
        letTasksAct();
      }
    }
    finish();
  }

  private void letTasksAct() {
    clock.advance(random.nextInt(100));
    attending(
        () -> {
          cluster.act();
          return true;
        });
  }

  /** Nothing waits for the tasks, so a repair meets changes that are anywhere on their way. */
  private void repair() {
    wasRepaired = true;
    String table =
        List.of(SourceModel.ACCOUNT, SourceModel.PAYMENT, KeylessModel.TABLE)
            .get(random.nextInt(has(Feature.KEYLESS) ? 3 : 2));
    Runnable race =
        () -> {
          for (int turns = random.nextInt(3) == 0 ? random.nextInt(8) : 0; turns > 0; turns--) {
            if (random.nextInt(3) == 0) {
              workload.act();
            } else {
              letTasksAct();
            }
          }
        };
    if (SimulatedRepair.run(target, table, model, debezium, random, race)) {
      trace.add("repair " + table);
      afterCommit();
    }
  }

  /** The tasks go on whenever it waits. */
  private void prune() {
    Pace pace =
        new Pace(
            Duration.ofSeconds(3),
            false,
            clock,
            () -> {
              clock.advance(1_100);
              letTasksAct();
            },
            progress -> {});
    try (Db own = Db.connect(target.address(), false, 60)) {
      if (!own.inTransaction(() -> MetadataSchema.isInstalled(own))) {
        return;
      }
      String cut = Instant.ofEpochMilli(clock.millis() - random.nextInt(20_000)).toString();
      new Pruner(own, new Pruner.Options("operator", cut, true, null, false), pace)
          .prune(own.inTransaction(() -> TableRegistry.all(own)), this::traceUnlessOfNotes);
    } catch (InputException keptLocked) {
      trace.add(keptLocked.getMessage());
    } catch (SqlFailure e) {
      if (!e.isTransient()) {
        throw e;
      }
    }
    afterCommit();
  }

  /** How many audit rows go depends on the server's own watermark, which no seed repeats. */
  private void traceUnlessOfNotes(String line) {
    if (!line.startsWith("schema pawl:")) {
      trace.add(line);
    }
  }

  /**
   * A change that a pruned table cannot place leaves a doubt, but only one that may be on another
   * partition than before.
   */
  private Predicate<String> explainedDoubts() {
    boolean mayBeUnplaced =
        has(Feature.PRUNES)
            && (lostRecords
                || (has(Feature.REPEATS)
                    && (workload.hasGrown || has(Feature.KEYLESS) || has(Feature.PARTITIONED))));
    return fault ->
        (workload.hadLaterSnapshot && fault.contains("_snapshot: "))
            || (workload.hasFailedOver && fault.contains("failover: "))
            || (workload.hasFailedOver && has(Feature.PRUNES) && fault.contains("unknown_key: "))
            || (mayBeUnplaced && fault.contains("pruned_key: "));
  }

  /** It is soon over, so an accept must be likely to fall within it. */
  private boolean isInFirstSnapshot() {
    return !checker.state().isEmpty()
        && checker.state().size() < workload.firstSnapshot.size()
        && workload.firstSnapshot.containsAll(checker.state());
  }

  private void finish() {
    catchUp();
    boolean lostChanges =
        checkRejections() || lostRecords || workload.sentBadRecord || workload.wasRestored;
    if (!lostChanges && !workload.lostSlot) {
      checker.checkEqualOrInDoubt();
    }
    if (lostChanges
        || (workload.hasFailedOver && has(Feature.KEYLESS))
        || (workload.changedUnseen && !has(Feature.RECONCILE))) {
      workload.touchEverything();
      catchUp();
      cluster.close();
      settings.put("snapshot.reconcile", "true");
      workload.mendingSnapshot();
      catchUp();
      trace.add("mended");
    }
    checker.checkEqualToSource(explainedDoubts());
    if (lostRecords) {
      // Skipped and rejected records may apply now, and must leave the target as right as it was.
      replay();
      checker.checkEqualToSource(explainedDoubts());
    }
    if (has(Feature.PRUNES)) {
      prune();
      debezium.repeat(has(Feature.REPEATS) && !lostRecords ? Integer.MAX_VALUE : 0);
      catchUp();
      checker.checkEqualToSource(explainedDoubts());
    }
    List<String> before = checker.tuples();
    replay();
    assertThat(checker.tuples()).as("4: a replay changes nothing").isEqualTo(before);
  }

  private void replay() {
    cluster.close();
    kafka.committed.clear();
    catchUp();
  }

  private void afterCommit() {
    if (!checker.check()) {
      return;
    }
    Set<Integer> state = checker.state();
    trace.add("commit " + new TreeSet<>(state));
    if (!workload.wasRestored && !workload.hasFailedOver) {
      checker.checkTruncates();
    }
    boolean wholeSoFar =
        !wasRepaired
            && !debezium.hasSteppedThroughAgain()
            && !workload.hadLaterSnapshot
            && !workload.sentBadRecord
            && !workload.wasRestored
            && !workload.hasGrown;
    if (has(Feature.WHOLE_TRANSACTIONS)
        && wholeSoFar
        && !workload.firstSnapshot.containsAll(state)) {
      assertThat(workload.states.get(state))
          .as("readers see only whole transactions")
          .contains(checker.keyless);
      assertThat(checker.anyPending).as("a row of a whole transaction waits").isFalse();
    }
  }

  /** Lets the tasks work, and time pass, until every offset is committed and no sweep is left. */
  private void catchUp() {
    long wait = 100;
    for (int turns = 0; turns < 2_000 && trace.size() < 1_500 && wait < 100_000_000; turns++) {
      Map<Partition, Long> before = Map.copyOf(kafka.committed);
      if (attending(cluster::work)) {
        wait = before.equals(kafka.committed) ? wait : 100;
        continue;
      }
      if (attendToPause()) {
        wait = 100;
        continue;
      }
      if (isCaughtUp()) {
        return;
      }
      clock.advance(wait);
      wait *= 4;
    }
    throw new AssertionError(
        "The tasks do not catch up: "
            + query("SELECT cause FROM pawl.waits UNION ALL SELECT message FROM pawl.stops")
            + cluster.partitions().stream()
                .filter(
                    partition ->
                        Math.min(
                                checker.checkpointOf(partition),
                                kafka.committed.getOrDefault(partition, 0L))
                            < kafka.end(partition))
                .map(
                    partition ->
                        "%s is at %s, and for Connect at %s"
                            .formatted(
                                partition,
                                checker.checkpointOf(partition),
                                kafka.committed.get(partition)))
                .toList());
  }

  /** A sweep that a foreign key blocks waits for good, where the children's deletes were lost. */
  private boolean isCaughtUp() {
    checker.check();
    if (!cluster.partitions().stream()
        .allMatch(
            partition ->
                kafka.committed.getOrDefault(partition, 0L) == kafka.end(partition)
                    && checker.checkpointOf(partition) == kafka.end(partition))) {
      return false;
    }
    SweepPolicy sweeps =
        new SweepPolicy(
            new PostgresSnapshotStore(db, CONNECTOR).read(),
            Boolean.parseBoolean(settings.get("snapshot.reconcile")));
    db.rollback();
    if (!query("SELECT reason FROM pawl.suspicions").isEmpty()) {
      return false;
    }
    // A parent's sweep is also blocked for as long as its children's sweep waits for late reads.
    List<String> waits = query("SELECT cause FROM pawl.waits WHERE cause LIKE '%before a sweep%'");
    boolean onlyBlocked =
        !waits.isEmpty() && waits.stream().allMatch(cause -> cause.startsWith("a foreign key"));
    blockedSince = onlyBlocked ? Math.min(blockedSince, clock.millis()) : Long.MAX_VALUE;
    return sweeps.waiting().isEmpty()
        || (mayBreakForeignKey() && clock.millis() - blockedSince > 20_000);
  }

  /** Runs the cluster, and attends to a task that stops. */
  private boolean attending(BooleanSupplier work) {
    try {
      return work.getAsBoolean();
    } catch (StopException stopped) {
      attend(stopped.stop().code(), stopped.stop().message(), stopped.stop().site());
      return true;
    }
  }

  /** Returns whether `pawl status` showed a paused table. */
  private boolean attendToPause() {
    List<Runnable> pauses =
        db.list(
            "SELECT upper(code), message, topic, partition, substring(message FROM 'offset (\\d+)')::bigint FROM pawl.stops WHERE pause IN ('FAULT', 'REFUSAL') ORDER BY topic, partition",
            row -> {
              StopCode code = StopCode.valueOf(row.getString(1));
              String message = row.getString(2);
              Stop.RecordSite site =
                  new Stop.RecordSite(
                      new Partition(row.getString(3), row.getInt(4)), row.getLong(5), null);
              return () -> attend(code, message, site);
            });
    db.rollback();
    pauses.stream().findFirst().ifPresent(Runnable::run);
    return !pauses.isEmpty();
  }

  private void attend(StopCode code, String message, Stop.RecordSite site) {
    trace.add(message);
    assertThat(isExplained(code, message))
        .as("7: nothing that happened explains " + message)
        .isTrue();
    if (code == StopCode.SOURCE_POSITION_REGRESSED || code == StopCode.INCOMPLETE_TRANSACTION) {
      accept();
    } else if (code == StopCode.INVALID_TARGET_KEY_OR_STATE || message.contains("23503")) {
      dropForeignKey();
    } else if (code.isBadRecord()) {
      skip(site);
    }
  }

  private boolean isExplained(StopCode code, String problem) {
    return switch (code) {
      // A snapshot before a partition's first change from the new log is the sign of a restore.
      case SOURCE_POSITION_REGRESSED -> workload.wasRestored || workload.snapshotFollowedFailover;
      case INVALID_TARGET_KEY_OR_STATE ->
          mayBreakForeignKey()
              && (problem.contains("a truncate would remove rows")
                  || (problem.contains("23503") && has(Feature.WHOLE_TRANSACTIONS)));
      // A restored source gives its transactions the ids of those that it has lost.
      case INCOMPLETE_TRANSACTION -> workload.wasRestored;
      case FENCED -> cluster.hadZombies;
      case UNSTORABLE_VALUE ->
          problem.contains("no other partition has brought")
              ? mayBreakForeignKey()
              : workload.sentBadRecord;
      // After partitions are added a key change can lose its values, which is a stated limit.
      case MISSING_TOAST_VALUE ->
          lostRecords
              || workload.sentBadRecord
              || workload.wasRestored
              || (workload.hasGrown && has(Feature.KEY_CHANGES));
      default -> false;
    };
  }

  /** A row lacks its parent for good only where a change of either was lost. */
  private boolean mayBreakForeignKey() {
    return has(Feature.FOREIGN_KEY)
        && !has(Feature.REPLICA)
        && (lostRecords
            || workload.changedUnseen
            || workload.sentBadRecord
            || workload.wasRestored);
  }

  /** Returns whether there are any. */
  private boolean checkRejections() {
    List<String> messages = query("SELECT message FROM pawl.rejected ORDER BY rejected_at");
    for (String message : messages) {
      assertThat(
              isExplained(
                  StopCode.valueOf(
                      message.substring(0, message.indexOf(' ')).toUpperCase(Locale.ROOT)),
                  message))
          .as("7: nothing that happened explains the rejection " + message)
          .isTrue();
      lostRecords = true;
    }
    return !messages.isEmpty();
  }

  private List<String> query(String sql) {
    List<String> rows = db.texts(sql);
    db.rollback();
    return rows;
  }

  /**
   * It gives up if a task's open transaction is in the way, as an operator would who is in a hurry.
   */
  private void accept() {
    try {
      db.begin();
      if (MetadataSchema.isInstalled(db) && db.exists("SELECT FROM pawl.checkpoints")) {
        trace.addAll(EpochStarter.accept(db, CONNECTOR, "operator", "simulated"));
        db.commit();
      }
    } catch (SqlFailure e) {
      if (!e.isTransient()) {
        throw e;
      }
    } finally {
      db.rollback();
    }
  }

  /** Stops the connector and moves the offset past a record. */
  private void skip(Stop.RecordSite site) {
    cluster.close();
    lostRecords = true;
    kafka.skip(db, settings, site.partition(), site.offset() + 1);
  }

  private void dropForeignKey() {
    cluster.close();
    db.execute(
        "SET LOCAL lock_timeout = 0; ALTER TABLE payment DROP CONSTRAINT IF EXISTS payment_account_fkey");
    db.commit();
  }

  Set<Feature> features() {
    return features;
  }

  String story() {
    return String.join("\n", trace) + kafka.describe() + "\n";
  }

  List<String> trace() {
    return trace;
  }

  @Override
  public void close() {
    cluster.close();
    db.rollback();
  }
}
