package dev.pawl.benchmark;

import static org.assertj.core.api.Assertions.assertThat;

import dev.pawl.stack.Broker;
import dev.pawl.stack.Cli;
import dev.pawl.stack.Connector;
import dev.pawl.stack.Database;
import dev.pawl.stack.Postgres;
import dev.pawl.stack.Wait;
import dev.pawl.stack.Worker;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Objects;
import java.util.function.BiConsumer;
import java.util.function.BiFunction;
import java.util.function.Function;
import java.util.function.Supplier;
import java.util.stream.Stream;

/**
 * `mvn -q -Pbenchmark`, or some parts of it with `-Donly=rivals,latency`. docs/performance.md has
 * the method.
 */
public final class Benchmark {
  static final int ROUNDS = Integer.getInteger("rounds", 3);
  private static final int CHANGES = 600_000;

  private static final int BULK_CHANGES = 571_000;
  private static Benchmark started;

  private final Broker broker = Broker.start("benchmark-broker", List.of("-XX:+UseParallelGC"));
  private final Worker worker = worker("benchmark", "-Xms256m", "-Xmx2g");
  private Backlog mixed;
  private Backlog bulk;

  private Benchmark() {}

  private static Benchmark started() {
    if (started == null) {
      started = new Benchmark();
    }
    return started;
  }

  public static void main(String[] arguments) {
    int exit = 1;
    try {
      Postgres.shareDurable();
      Map<String, Runnable> parts = new LinkedHashMap<>();
      // First, so that no idle broker or worker shares its cores.
      parts.put("sync", SyncRace::run);
      parts.put("rivals", () -> started().rivals());
      parts.put("options", () -> started().options());
      parts.put("size", () -> started().size());
      parts.put("bad", () -> BadRecordRace.run(started().worker));
      parts.put("tables", () -> TableCountRace.run(started().worker, started()::smallWorker));
      parts.put("scale", () -> ScaleRace.run(started().broker));
      parts.put("growth", () -> started().growth());
      parts.put("shapes", () -> started().shapes());
      parts.put("keys", () -> started().keys());
      parts.put("audit", () -> AuditRace.run(started().worker, started().mixed()));
      parts.put("prune", () -> PruneRace.run(started().worker));
      parts.put("latency", () -> Latency.run(started().worker));
      parts.put("memory", () -> started().memory());
      for (String part :
          arguments[0].equals("all") ? parts.keySet() : List.of(arguments[0].split(",", -1))) {
        Objects.requireNonNull(parts.get(part), () -> "the parts are " + parts.keySet()).run();
      }
      exit = 0;
    } catch (RuntimeException | AssertionError e) {
      System.out.println("The benchmark failed: " + e);
    } finally {
      System.exit(exit);
    }
  }

  /** The peer commits offsets only on the worker's timer, and those commits stop the clock. */
  private Worker worker(String name, String... heap) {
    return new Worker(
            broker,
            new Worker.Spec(
                name,
                name,
                "kafka",
                List.of("debezium-postgres", "debezium-jdbc"),
                List.of(heap),
                250))
        .start();
  }

  private Backlog mixed() {
    if (mixed == null) {
      mixed = Backlog.mixed(worker, CHANGES);
    }
    return mixed;
  }

  private Worker smallWorker() {
    return worker(Connector.newPrefix() + "-small", "-Xmx256m", "-XX:+ExitOnOutOfMemoryError");
  }

  private Backlog bulk() {
    if (bulk == null) {
      bulk = Backlog.bulk(worker, Backlog.ORDERS, BULK_CHANGES);
    }
    return bulk;
  }

  private void rivals() {
    List<Racer> racers =
        List.of(
            Contender.PEER,
            Contender.PEER_WITH_PAWLS_CONVERTER,
            Rival.LOGICAL_REPLICATION,
            Rival.CONNECT_ALONE,
            Contender.PAWL);
    Backlog warmUp = Backlog.bulk(worker, Backlog.ORDERS, 100_000);
    Stream.concat(racers.stream(), Stream.of(Contender.PAWL))
        .forEach(racer -> racer.drain(worker, warmUp));
    warmUp.delete(broker);
    race("571,000 changes in transactions of 1,000", bulk(), ROUNDS, racers);
    Map<String, Supplier<Backlog>> loads = new LinkedHashMap<>();
    loads.put("A snapshot of 500,000 rows", () -> Backlog.snapshot(worker, 500_000));
    loads.put("200,000 changes over 500 tables", () -> Backlog.manyTables(worker, 500, 200_000));
    loads.put("4,000 values of 100 kB", () -> Backlog.large(worker, 4_000, 100_000));
    raceEach(loads, ROUNDS, racers);
  }

  private void raceEach(Map<String, Supplier<Backlog>> loads, int rounds, List<Racer> racers) {
    loads.forEach(
        (title, make) -> {
          Backlog backlog = make.get();
          race(title, backlog, rounds, racers);
          backlog.delete(broker);
        });
  }

  /** What each option leaves of the plain rate. */
  private void options() {
    List<Contender> contenders =
        List.of(
            Contender.PAWL,
            Contender.pawl("With history", "history.enabled", "true"),
            Contender.mirror("Into a mirror", ""),
            Contender.pawl("Whole transactions", "transaction.topic", "PREFIX.transaction"),
            Contender.STOCK_CONVERTER,
            Contender.pawl("Two tasks", "tasks.max", "2"));
    Backlog warmUp = Backlog.bulk(worker, Backlog.ORDERS, 60_000);
    contenders.forEach(contender -> contender.drain(worker, warmUp));
    warmUp.delete(broker);
    Backlog keyless = Backlog.bulk(worker, Backlog.KEYLESS_ORDERS, BULK_CHANGES);
    race(
        "The options, on 571,000 changes",
        bulk(),
        ROUNDS,
        Stream.<Racer>concat(
                contenders.stream(),
                Stream.of(new OwnBacklog(Contender.pawl("Without a key"), keyless)))
            .toList());
    keyless.delete(broker);
  }

  /** A sink that drains other topics than the rest of its race. */
  private record OwnBacklog(Contender contender, Backlog own) implements Racer {
    @Override
    public String title() {
      return contender.title();
    }

    @Override
    public double drain(Worker worker, Backlog unused) {
      return contender.drain(worker, own);
    }
  }

  /** The source's table has had the same changes, and a copy of it has had none. */
  private void size() {
    Database target = Contender.PAWL.newTarget(bulk());
    Contender.drain(Contender.PAWL.connector(worker, bulk(), target), bulk(), target);
    target.run(
        Backlog.ORDERS.formatted("fresh") + "; INSERT INTO fresh SELECT * FROM orders ORDER BY id");
    BiFunction<Database, String, Double> bytes =
        (database, table) ->
            Double.valueOf(database.value("SELECT pg_total_relation_size('" + table + "')"));
    double versions = bytes.apply(target, "orders__versions");
    System.out.printf(
        Locale.ROOT,
        "%nThe versions of the 571,000 changes take %.0f MB: %.2f times the source's table, and %.2f times a fresh copy of it. %s%% of updates were HOT%n",
        versions / 1e6,
        versions / bytes.apply(bulk().source(), "orders"),
        versions / bytes.apply(target, "fresh"),
        percentHot(target));
    Postgres.shared().admin().run("DROP DATABASE " + target.name() + " WITH (FORCE)");
  }

  /** The statistics follow a moment after the task has stopped. */
  private static String percentHot(Database target) {
    Wait.millis(1500);
    return target.value(
        "SELECT 100 * n_tup_hot_upd / n_tup_upd FROM pg_stat_user_tables WHERE relname = 'orders__versions'");
  }

  private void shapes() {
    Map<String, Supplier<Backlog>> shapes = new LinkedHashMap<>();

    shapes.put("100,000 changes to one key", () -> Backlog.hotKey(worker, 100_000));
    shapes.put("40,000 rows of 100 columns", () -> Backlog.wide(worker, 40_000));
    raceEach(shapes, 2, List.of(Contender.PEER, Contender.PAWL));
  }

  /** What foreign keys cost a mirror. */
  private void keys() {
    String toItself = "ALTER TABLE tree ADD FOREIGN KEY (parent) REFERENCES tree";
    String toPurchase = "ALTER TABLE line ADD FOREIGN KEY (parent) REFERENCES purchase";
    Contender plain = Contender.mirror("A mirror without foreign keys", "");
    BiConsumer<Backlog, String> compare =
        (backlog, key) -> {
          plain.drain(worker, backlog);
          race(
              String.format(Locale.ROOT, "%,d changes to %s", backlog.changes(), backlog.tables()),
              backlog,
              ROUNDS,
              List.of(
                  plain,
                  Contender.mirror("With one in force", key),
                  Contender.mirror("With mirror.role=replica", key, "mirror.role", "replica")));
          backlog.delete(broker);
        };
    compare.accept(Backlog.family(worker, 300_000), toPurchase);
    compare.accept(Backlog.tree(worker, 20_000), toItself);
    compare.accept(Backlog.tree(worker, 200_000), toItself);
  }

  /** Runs the contenders in turn, round after round. Ratios are to the first one's median. */
  private void race(String title, Backlog backlog, int rounds, List<? extends Racer> contenders) {
    race(worker, title, backlog, rounds, contenders);
  }

  static void race(
      Worker worker, String title, Backlog backlog, int rounds, List<? extends Racer> contenders) {
    Map<Racer, List<Double>> rates = new LinkedHashMap<>();
    for (int round = 0; round < rounds; round++) {
      contenders.forEach(
          contender ->
              rates
                  .computeIfAbsent(contender, none -> new ArrayList<>())
                  .add(contender.drain(worker, backlog)));
    }
    System.out.printf(
        "%n%s, %d rounds%n| Sink | Changes/s | Slowest | Fastest | Ratio |%n", title, rounds);
    rates.forEach(
        (contender, all) ->
            System.out.printf(
                Locale.ROOT,
                "| %s | %,.0f | %,.0f | %,.0f | %.2f |%n",
                contender.title(),
                median(all),
                Collections.min(all),
                Collections.max(all),
                median(all) / median(rates.get(contenders.get(0)))));
  }

  static double median(List<Double> values) {
    List<Double> sorted = values.stream().sorted().toList();
    return (sorted.get(sorted.size() / 2) + sorted.get((sorted.size() - 1) / 2)) / 2;
  }

  /** Drains the backlog among other rows, whose keys lie between its own. */
  private void growth() {
    Backlog backlog = mixed();
    System.out.printf(
        "%nThe same backlog into a table that is not empty%n| Rows before | Changes/s | HOT updates |%n");
    for (int perGap : new int[] {1, 10}) {
      Database target = Contender.PAWL.newTarget(backlog);
      Contender.drain(Contender.PAWL.connector(worker, backlog, target), backlog, target);
      Connector sink = Contender.PAWL.connector(worker, backlog, target);
      target.run(
          "TRUNCATE orders__versions; UPDATE pawl.tables SET connector = '" + sink.name + "'");
      target.run(
          "INSERT INTO orders__versions SELECT %s FROM generate_series(1, 3600000) k WHERE k %% 10 <> 0 AND (%d > 1 OR k %% 100 < 10)"
              .formatted(
                  Backlog.ORDER
                      + ", now(), 1, 1, NULL, 1, 1, 1, NULL, NULL, false, decode(repeat('80', 13), 'hex')",
                  perGap));
      target.run("VACUUM ANALYZE");
      Wait.millis(1500);
      target.run("SELECT pg_stat_reset()");
      long before = target.count("orders");
      double rate = Contender.drain(sink, backlog, target);
      String hot = percentHot(target);
      assertThat(target.digest("(SELECT * FROM orders WHERE id % 10 = 0)"))
          .isEqualTo(backlog.source().digest("orders"));
      System.out.printf(Locale.ROOT, "| %,d | %,.0f | %s%% |%n", before, rate, hot);
      Postgres.shared().admin().run("DROP DATABASE " + target.name() + " WITH (FORCE)");
    }
  }

  private void memory() {
    Worker small = smallWorker();
    System.out.printf("%nA worker with a heap of 256 MB%n| Load | Changes/s |%n");
    BiConsumer<String, Double> report =
        (load, rate) -> System.out.printf(Locale.ROOT, "| %s | %,.0f |%n", load, rate);
    report.accept("600,000 mixed changes", Contender.PAWL.drain(small, mixed()));

    Contender slow = new Contender("Pawl", false, true, List.of());
    Database target = slow.newTarget(mixed());
    target.run(
        "CREATE FUNCTION slow() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN PERFORM pg_sleep(0.5); RETURN NULL; END'; CREATE TRIGGER slow AFTER INSERT ON orders EXECUTE FUNCTION slow()");
    report.accept(
        "The same, with half a second added to each batch",
        Contender.drain(slow.connector(small, mixed(), target), mixed(), target));
    slow.requireEqual(mixed(), target);

    BiConsumer<Backlog, Contender> run =
        (backlog, contender) -> {
          report.accept(contender.name(), contender.drain(small, backlog));
          backlog.delete(broker);
        };
    run.accept(Backlog.large(worker, 600, 1_000_000), Contender.pawl("600 values of 1 MB"));
    run.accept(
        Backlog.oneTransaction(worker, 1_000_000),
        Contender.pawl(
            "One source transaction of 1,000,000 rows", "transaction.topic", "PREFIX.transaction"));
    oneRecordBatches(small);
    small.process().kill();
  }

  private void oneRecordBatches(Worker small) {
    Backlog backlog = Backlog.manyTables(worker, 5, 100_000);
    Database target = Contender.PAWL.newTarget(backlog);
    try (Connector sink =
        Contender.PAWL
            .with("", "batch.size", "1", "consumer.override.max.poll.records", "100")
            .connector(small, backlog, target)
            .deploy()) {
      for (int batches : new int[] {10_000, 50_000, 100_000}) {
        Wait.until(
            batches + " batches are done",
            Duration.ofMinutes(20),
            () -> {
              Wait.millis(1000);
              sink.requireHealthy();
              return target.has("pawl.checkpoints")
                  && target.count(
                          "(SELECT FROM pawl.checkpoints HAVING sum(next_offset) >= "
                              + batches
                              + ")")
                      == 1;
            });
        String jcmd = Path.of(System.getProperty("java.home"), "bin", "jcmd").toString();
        List<String> histogram =
            Cli.run(
                    Map.of(),
                    "",
                    List.of(jcmd, Long.toString(small.process().pid()), "GC.class_histogram"))
                .out()
                .lines()
                .toList();
        Function<String, Long> live =
            line ->
                histogram.stream()
                    .filter(row -> row.startsWith(line) || row.endsWith(line))
                    .mapToLong(
                        row ->
                            Long.parseLong(
                                row.strip().split(" +", -1)[line.equals("Total") ? 2 : 1]))
                    .sum();
        System.out.printf(
            Locale.ROOT,
            "After %,d one-record batches: %d MB of live heap, %d cached statements%n",
            batches,
            live.apply("Total") >> 20,
            live.apply("org.postgresql.core.CachedQuery"));
      }
      // Each delete has a null value behind it, so there are more records than changes.
      sink.awaitCaughtUp(Duration.ofMinutes(5));
    }
    Contender.PAWL.requireEqual(backlog, target);
  }
}
