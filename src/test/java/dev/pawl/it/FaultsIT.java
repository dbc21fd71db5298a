package dev.pawl.it;

import static org.assertj.core.api.Assertions.assertThat;

import dev.pawl.stack.Broker;
import dev.pawl.stack.Connector;
import dev.pawl.stack.Database;
import dev.pawl.stack.Postgres;
import dev.pawl.stack.Relay;
import dev.pawl.stack.Wait;
import dev.pawl.stack.Worker;
import java.io.IOException;
import java.sql.Connection;
import java.sql.SQLException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Collections;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Random;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.Predicate;
import java.util.stream.Stream;
import org.apache.kafka.common.TopicPartition;
import org.awaitility.core.ConditionTimeoutException;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Assumptions;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.DynamicTest;
import org.junit.jupiter.api.MethodOrderer;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.TestFactory;
import org.junit.jupiter.api.TestMethodOrder;
import org.junit.jupiter.api.parallel.Isolated;

/**
 * Live transfers through Debezium to two workers, under a seeded schedule of faults.
 *
 * <p>`pawl.faults` sets how many faults are added to the one of each kind, and `pawl.seed` their
 * order.
 */
@Tag("long")
@Isolated
@TestMethodOrder(MethodOrderer.MethodName.class)
class FaultsIT {
  private static final int ACCOUNTS = 40;

  private enum Fault {
    FREEZE_WORKER,
    REPLAY,
    KILL_WORKER,
    RESTART_WORKER,
    CHANGE_TASKS,
    CRASH_POSTGRES,
    LOSE_ACKNOWLEDGEMENT,
    RESTART_SOURCE,
    KILL_SOURCE,
    RESTART_BROKER
  }

  private static Broker broker;
  private static Postgres postgres;
  private static List<Worker> workers;

  private final String prefix = Connector.newPrefix();
  private final Database source = Postgres.shared().newDatabase();
  private final Database target = postgres.newDatabase();
  private final Relay relay = new Relay(target);
  private final Connector debezium = Connector.source(workers.get(0), prefix, source);
  private final Connector sink = Connector.sink(workers.get(0), prefix, target);
  private final List<String> violations = new CopyOnWriteArrayList<>();
  private final AtomicInteger reads = new AtomicInteger();
  private volatile boolean writing = true;
  private volatile boolean watching = true;
  private final ExecutorService background = Executors.newCachedThreadPool();

  /** It shares the source and the faults of the run in batches. */
  private AuditedSink audited;

  private boolean whole;
  private boolean broken;

  @BeforeAll
  static void startCluster() {
    broker = Broker.start("faults-broker", Worker.QUICK_START);
    postgres = Postgres.start(Map.of());
    workers =
        Stream.of("faults-a", "faults-b")
            .map(
                name ->
                    new Worker(
                            broker,
                            Worker.Spec.of(name, "-Xmx384m")
                                .inGroup("faults")
                                .committingEvery(2000))
                        .start())
            .toList();
  }

  @AfterAll
  static void stopCluster() {
    workers.forEach(worker -> worker.process().kill());
    broker.stop();
    postgres.stop();
  }

  @TestFactory
  Stream<DynamicTest> inBatches() {
    audited = new AuditedSink(workers.get(0), prefix, source, postgres.newDatabase());
    return schedule(List.of(Fault.values()));
  }

  @TestFactory
  Stream<DynamicTest> inWholeTransactions() {
    whole = true;
    return schedule(
        List.of(
            Fault.FREEZE_WORKER,
            Fault.KILL_WORKER,
            Fault.REPLAY,
            Fault.CRASH_POSTGRES,
            Fault.LOSE_ACKNOWLEDGEMENT,
            Fault.RESTART_SOURCE));
  }

  /** One test for each fault, on one running pipeline, and a last one for where it ends. */
  private Stream<DynamicTest> schedule(List<Fault> eachOnce) {
    int more = Integer.getInteger("pawl.faults", 0);
    long seed = Long.getLong("pawl.seed", more == 0 ? 1 : System.currentTimeMillis());
    Random random = new Random(seed);
    List<Fault> faults = new ArrayList<>(eachOnce);
    random.ints(more, 0, Fault.values().length).forEach(index -> faults.add(Fault.values()[index]));
    Collections.shuffle(faults, random);
    System.out.println("Faults with -Dpawl.seed=" + seed + ": " + faults);

    start();
    Optional.ofNullable(audited).ifPresent(second -> second.start(seed));
    Future<?> transfers = background.submit(() -> transfer(new Random(seed)));
    Future<?> watcher = background.submit(this::watch);
    Wait.until("transfers arrive", () -> target.has("transfers"));
    Stream<DynamicTest> injections =
        faults.stream()
            .map(fault -> DynamicTest.dynamicTest(fault.name(), () -> survives(fault, random)));
    return Stream.concat(
        injections,
        Stream.of(DynamicTest.dynamicTest("ends equal", () -> endsEqual(transfers, watcher))));
  }

  private void survives(Fault fault, Random random) throws SQLException {
    Assumptions.assumeFalse(broken, "an earlier fault broke the pipeline");
    broken = true;
    Optional.ofNullable(audited).ifPresent(AuditedSink::migrateNext);
    Wait.millis(random.nextInt(500));
    inject(fault, workers.get(random.nextInt(2)), random);
    awaitProgress(fault);
    assertThat(violations).as("violations after " + fault).isEmpty();
    broken = false;
  }

  private void endsEqual(Future<?> transfers, Future<?> watcher) throws Exception {
    Assumptions.assumeFalse(broken, "an earlier fault broke the pipeline");
    writing = false;
    transfers.get();
    Wait.until(
        "the target equals the source",
        () ->
            isHealthy()
                && Stream.of("accounts", "transfers")
                    .allMatch(table -> source.digest(table).equals(target.digest(table))));
    sink.awaitCaughtUp();
    Optional.ofNullable(audited).ifPresent(AuditedSink::endsEqual);
    watching = false;
    watcher.get();
    assertThat(violations).isEmpty();
    assertThat(reads.get()).isGreaterThan(50);
    String history =
        "(SELECT 'a' || id || '/' || version FROM accounts__history WHERE version > 0 UNION ALL SELECT 't' || id || _pawl_op FROM transfers__history)";
    assertThat(target.digest(history))
        .as("each change once in history")
        .isEqualTo(source.digest("(SELECT change FROM audit.changes)"));
    System.out.println(source.count("audit.changes") + " changes, " + reads + " reads");
  }

  @AfterEach
  void stopPipeline() throws IOException {
    writing = false;
    watching = false;
    background.shutdown();
    sink.close();
    Optional.ofNullable(audited).ifPresent(AuditedSink::close);
    debezium.close();
    relay.close();
  }

  private void start() {
    source.run(
        """
        CREATE TABLE accounts (id int PRIMARY KEY, balance int, version int, padding text);
        ALTER TABLE accounts ALTER padding SET STORAGE EXTERNAL;
        CREATE TABLE transfers (id int PRIMARY KEY, amount int);
        INSERT INTO accounts SELECT i, 0, 0, repeat(md5(i::text), 80) FROM generate_series(1, %d) i;
        CREATE SCHEMA audit;
        CREATE TABLE audit.changes (change text)
        """
            .formatted(ACCOUNTS));
    debezium.with("schema.include.list", "public," + AuditedSink.SCHEMA).deploy();
    // Connect fails a task that starts between a lowered tasks.max and its new task configs.
    sink.with("tasks.max.enforce", "false");
    sink.with(
        "topics.regex",
        prefix + "\\.public\\..*",
        "connection.url",
        relay.url(),
        "history.enabled",
        "true",
        "batch.size",
        "50");
    sink.with(
            "tasks.max",
            whole ? "1" : "4",
            "transaction.topic",
            whole ? prefix + ".transaction" : null)
        .deploy();
    Wait.until(
        "the snapshot is in", () -> target.has("accounts") && target.count("accounts") == ACCOUNTS);
  }

  /**
   * Each transfer keeps the sum at zero and raises two versions. Every third removes an old one.
   */
  private boolean transfer(Random random) throws SQLException {
    try (Connection connection = source.connect()) {
      for (int id = 1; writing; id++) {
        int from = random.nextInt(ACCOUNTS);
        Database.run(
            connection,
            """
            WITH moved AS (UPDATE accounts SET balance = balance + CASE id WHEN %2$s THEN -%4$s ELSE %4$s END, version = version + 1 WHERE id IN (%2$s, %3$s) RETURNING *),
            added AS (INSERT INTO transfers VALUES (%1$s, %4$s) RETURNING id),
            removed AS (DELETE FROM transfers WHERE id = %1$s - 50 AND id %% 3 = 0 RETURNING id)
            INSERT INTO audit.changes SELECT 'a' || id || '/' || version FROM moved UNION ALL SELECT 't' || id || 'U' FROM added UNION ALL SELECT 't' || id || 'D' FROM removed
            """
                .formatted(
                    id,
                    from + 1,
                    (from + 1 + random.nextInt(ACCOUNTS - 1)) % ACCOUNTS + 1,
                    1 + random.nextInt(99)));
        Wait.millis(10);
      }
    }
    return true;
  }

  /** Every number that the query gives must never go down: versions, tombstones and checkpoints. */
  private void watch() {
    Map<String, Long> highest = new HashMap<>();
    while (watching) {
      Wait.millis(50);
      try (Connection connection = target.connect()) {
        for (; watching; Wait.millis(20)) {
          List<List<String>> seen =
              Database.table(
                  connection,
                  """
                  SELECT 'account ' || id, version FROM accounts UNION ALL SELECT 'transfer ' || id, _pawl_deleted::int FROM transfers__versions WHERE id % 3 = 0
                  UNION ALL SELECT topic || partition, next_offset FROM pawl.checkpoints UNION ALL SELECT 'sum', sum(balance) FROM accounts
                  UNION ALL SELECT 'minus the stops', -count(*) FROM pawl.stops
                  """);
          for (List<String> row : seen) {
            long now = Long.parseLong(row.get(1));
            if (row.get(0).equals("sum")
                ? whole && now != 0
                : now < highest.merge(row.get(0), now, Math::max)) {
              violations.add(row.get(0) + " is " + now + " after " + highest.get(row.get(0)));
            }
          }
          reads.incrementAndGet();
        }
      } catch (SQLException downOrNoTableYet) {
        Wait.millis(100);
      }
    }
  }

  private void inject(Fault fault, Worker worker, Random random) throws SQLException {
    Worker other = workers.get(1 - workers.indexOf(worker));
    sink.via(other);
    debezium.via(other);
    switch (fault) {
      case FREEZE_WORKER -> freeze();
      case REPLAY -> sink.replay();
      case KILL_WORKER -> {
        worker.process().kill();
        worker.start();
      }
      case RESTART_WORKER -> {
        worker.process().stop();
        worker.start();
      }
      case CHANGE_TASKS ->
          sink.with(
                  "tasks.max",
                  whole ? "1" : Integer.toString(2 + random.nextInt(4)),
                  "batch.size",
                  Integer.toString(20 + random.nextInt(99)))
              .deploy();
      case CRASH_POSTGRES -> {
        postgres.crash();
        postgres.restart();
      }
      case LOSE_ACKNOWLEDGEMENT -> {
        int lost = relay.lostAcknowledgements();
        relay.loseAcknowledgementOf(prefix + ".public.accounts");
        Wait.until("an acknowledgement is lost", () -> relay.lostAcknowledgements() > lost);
      }
      case RESTART_SOURCE -> debezium.restart();
      case KILL_SOURCE -> killSource();
      case RESTART_BROKER -> {
        broker.stop();
        broker.restart();
      }
    }
  }

  /**
   * Freezes a worker in the middle of a transaction, until the other has taken over and gone on.
   */
  private void freeze() throws SQLException {
    String sourceAt = debezium.status().at("/tasks/0/worker_id").asText();
    List<String> sinksAt = sink.status().get("tasks").findValuesAsText("worker_id");
    Worker victim =
        workers.stream()
            .filter(worker -> sinksAt.stream().anyMatch(worker.url()::endsWith))
            .min(Comparator.comparing(worker -> worker.url().endsWith(sourceAt)))
            .orElseThrow();
    sink.via(workers.get(1 - workers.indexOf(victim)));
    Map<TopicPartition, Long> backlog;
    try (Connection blocker = target.connect()) {
      Database.run(blocker, "BEGIN; LOCK accounts__versions, transfers__versions IN SHARE MODE");
      Wait.millis(1500);
      // A Debezium that is frozen along with the sink keeps its slot, and nothing more may come.
      backlog = awaitWholeBacklog();
      victim.freeze();
    }
    try {
      Wait.until(
          "the other worker has written the backlog",
          () ->
              backlog.entrySet().stream()
                  .allMatch(end -> hasWritten(end.getKey(), end.getValue())));
    } catch (ConditionTimeoutException e) {
      throw new AssertionError(backlog + "\n" + whoWaits(), e);
    } finally {
      victim.thaw();
    }
    Wait.millis(2000);
  }

  /** The ends of the sink's partitions, once the transactions before them are whole in Kafka. */
  private Map<TopicPartition, Long> awaitWholeBacklog() {
    Predicate<String> topics =
        topic -> topic.startsWith(prefix + ".public.") || topic.equals(prefix + ".transaction");
    Map<TopicPartition, Long> ends = broker.ends(topics);
    Wait.until(
        "more comes on every partition",
        () -> {
          Map<TopicPartition, Long> later = broker.ends(topics);
          return isHealthy()
              && ends.entrySet().stream()
                  .allMatch(end -> later.get(end.getKey()) > end.getValue() + 10);
        });
    ends.keySet().removeIf(partition -> !sink.reads(partition.topic()));
    return ends;
  }

  private boolean hasWritten(TopicPartition partition, long end) {
    return target.count(
            "pawl.checkpoints WHERE topic = '%s' AND partition = %s AND next_offset >= %s"
                .formatted(partition.topic(), partition.partition(), end))
        == 1;
  }

  private List<String> whoWaits() {
    return target.rows(
        """
        SELECT concat_ws(' ', topic, partition, next_offset, xmax) FROM pawl.checkpoints UNION ALL
        SELECT concat_ws(' ', pid, state, now() - state_change, backend_xid, pg_blocking_pids(pid), left(query, 80))
        FROM pg_stat_activity WHERE datname = current_database()
        """);
  }

  /**
   * Kills Debezium's worker before it has saved its offsets, so that changes are published again.
   */
  private void killSource() {
    String sourceAt = debezium.status().at("/tasks/0/worker_id").asText();
    Worker victim =
        workers.stream()
            .filter(worker -> worker.url().endsWith(sourceAt))
            .findFirst()
            .orElseThrow();
    String saved = debezium.offsets();
    Wait.until("Debezium has saved its offsets", () -> !debezium.offsets().equals(saved));
    Wait.millis(1000);
    victim.process().kill();
    victim.start();
  }

  private void awaitProgress(Fault fault) {
    String written = source.value("SELECT max(id) FROM transfers");
    Wait.until(
        "the target moves on after " + fault,
        Duration.ofMinutes(2),
        () ->
            !violations.isEmpty()
                || (isHealthy() && target.count("transfers WHERE id >= " + written) > 0));
  }

  /** Pawl must never fail. Debezium may, when its slot or broker is briefly not to be had. */
  private boolean isHealthy() {
    sink.requireHealthy();
    debezium.failure().ifPresent(trace -> debezium.restart());
    return true;
  }
}
