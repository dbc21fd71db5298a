package dev.pawl.benchmark;

import static org.assertj.core.api.Assertions.assertThat;

import dev.pawl.stack.Apicurio;
import dev.pawl.stack.Broker;
import dev.pawl.stack.Connector;
import dev.pawl.stack.Database;
import dev.pawl.stack.Mongo;
import dev.pawl.stack.Parts;
import dev.pawl.stack.Postgres;
import dev.pawl.stack.Wait;
import dev.pawl.stack.Worker;
import java.nio.file.Path;
import java.time.Duration;
import java.time.Instant;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.function.UnaryOperator;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import org.bson.Document;

/**
 * Each feature at a usual size and at ten times that, on another table than the other parts use.
 */
final class ScaleRace {
  private static final int USUAL_ROWS = 30_000;
  private static final int ROWS_PER_SHARD = 1_000;
  private static final int ROWS_PER_PLANNED_TABLE = 300;

  private static final String VISITS =
      "CREATE TABLE %s (id uuid PRIMARY KEY, path text, seen timestamp, scores int[], weight float8, day date)";
  private static final String VISIT =
      "md5(k::text)::uuid, repeat('/p' || k % 89, 1 + k % 9), '2025-01-01'::timestamp + k * interval '7 s', ARRAY[k % 5, k % 11], k / 7.0, '2025-01-01'::date + k % 400";

  private final Worker worker;
  private final Map<String, List<Double>> seconds = new LinkedHashMap<>();

  private ScaleRace(Worker worker) {
    this.worker = worker;
  }

  static void run(Broker broker) {
    Worker worker =
        new Worker(
                broker,
                new Worker.Spec(
                    "scale",
                    "scale",
                    "kafka",
                    List.of("debezium-postgres", "debezium-mongodb", Apicurio.plugin()),
                    List.of("-Xmx2g"),
                    250))
            .start();
    ScaleRace race = new ScaleRace(worker);
    System.out.printf(
        "%nAt a usual size and at ten times that%n| Feature | Seconds | At ten times | Growth |%n");
    int[] sizes = {USUAL_ROWS, 10 * USUAL_ROWS};
    try (Apicurio registry = new Apicurio()) {
      IntStream.of(sizes).forEach(rows -> race.avroAndCommands(registry, rows));
    }
    if (!System.getProperty("pawl.mongodb.home", "").isEmpty()) {
      IntStream.of(sizes).forEach(race::documents);
    }
    IntStream.of(sizes).forEach(race::shards);
    IntStream.of(sizes).forEach(race::plan);
    worker.process().kill();
  }

  private void note(String feature, double taken) {
    List<Double> both = seconds.computeIfAbsent(feature, none -> new ArrayList<>());
    both.add(taken);
    if (both.size() == 2) {
      System.out.printf(
          Locale.ROOT,
          "| %s | %.1f | %.1f | %.1f |%n",
          feature,
          both.get(0),
          taken,
          taken / both.get(0));
    }
  }

  private void time(String feature, Runnable work) {
    long began = System.nanoTime();
    work.run();
    note(feature, (System.nanoTime() - began) / 1e9);
  }

  /** Times the second of two loads, so that the worker is warm, and returns its target. */
  private Database load(String feature, Backlog backlog, UnaryOperator<Connector> settings) {
    Database first = Contender.PAWL.newTarget(backlog);
    Contender.drain(
        settings.apply(Contender.PAWL.connector(worker, backlog, first)), backlog, first);
    Postgres.shared().admin().run("DROP DATABASE " + first.name() + " WITH (FORCE)");
    Database target = Contender.PAWL.newTarget(backlog);
    note(
        feature,
        backlog.changes()
            / Contender.drain(
                settings.apply(Contender.PAWL.connector(worker, backlog, target)),
                backlog,
                target));
    return target;
  }

  private void avroAndCommands(Apicurio registry, int rows) {
    Backlog backlog = Backlog.create(VISITS, List.of("visits"), rows);
    Database source = backlog.source();
    source.run(
        "INSERT INTO visits SELECT " + VISIT + " FROM generate_series(1, " + rows + ") k; ANALYZE");
    try (Connector debezium =
        registry
            .converting(backlog.debeziumSettings(worker, 4))
            .with(
                "key.converter.apicurio.registry.auto-register",
                "true",
                "value.converter.apicurio.registry.auto-register",
                "true")
            .deploy()) {
      backlog.awaitPublished(worker, debezium, rows);
    }
    backlog.dropSlot();
    Database target =
        load(
            "Avro with history, 30,000 rows",
            backlog,
            sink -> registry.converting(sink).with("history.enabled", "true"));
    target.run("VACUUM ANALYZE");
    time(
        "pawl verify, 30,000 rows",
        () ->
            AuditRace.pawl(target, "verify", "--source-url", source.url(), "--wait", "0")
                .succeeded());
    source.run("UPDATE visits SET weight = -1 WHERE scores[1] = 0");
    time(
        "pawl repair, a fifth of them",
        () ->
            assertThat(
                    AuditRace.pawl(target, "repair", "--source-url", source.url(), "--no-wait")
                        .succeeded())
                .contains(rows / 5 + " changed"));
    String now = Instant.now().toString();
    time(
        "pawl prune, their history",
        () -> AuditRace.pawl(target, "prune", "--history-before", now).succeeded());
    assertThat(target.count("visits__history")).isEqualTo(rows);
    Contender.PAWL.requireEqual(backlog, target);
    backlog.delete(worker.broker());
  }

  private void documents(int count) {
    Backlog backlog = Backlog.create("", List.of(), count);
    try (Mongo mongo = new Mongo()) {
      mongo
          .collection("visits")
          .insertMany(
              IntStream.range(0, count)
                  .mapToObj(
                      i ->
                          new Document("path", "/p" + i % 89)
                              .append("scores", List.of(i % 5, i % 11))
                              .append("client", new Document("weight", i / 7.0)))
                  .toList());
      try (Connector debezium =
          backlog
              .debeziumSettings(worker, 4)
              .reading(mongo)
              .with("poll.interval.ms", null)
              .deploy()) {
        Wait.until(
            "the documents are published",
            Duration.ofMinutes(10),
            () -> {
              debezium.requireHealthy();
              return worker.broker().size((backlog.prefix() + ".shop.visits")::equals) >= count;
            });
      }
    }
    Database target =
        load(
            "MongoDB, 30,000 documents",
            backlog,
            sink -> sink.with("topics.regex", backlog.prefix() + "\\.shop\\..*"));
    assertThat(target.count("shop.visits")).isEqualTo(count);
    backlog.delete(worker.broker());
  }

  private void shards(int rows) {
    List<String> tables =
        IntStream.range(0, rows / ROWS_PER_SHARD).mapToObj(i -> "visits" + i).toList();
    Backlog backlog =
        Backlog.create(VISITS, tables, rows)
            .published(
                worker,
                tables.stream()
                    .map(
                        table ->
                            "INSERT INTO "
                                + table
                                + " SELECT "
                                + VISIT
                                + " FROM generate_series(1, "
                                + ROWS_PER_SHARD
                                + ") k")
                    .collect(Collectors.joining(";")));
    Database target =
        load(
            "30 shards of 1,000 rows into one table",
            backlog,
            sink ->
                sink.with(
                    "table.name.map",
                    "public\\.visits\\d+:public.visits",
                    "shard.column",
                    "shard"));
    assertThat(target.count("visits")).isEqualTo(rows);
    backlog.delete(worker.broker());
  }

  private void plan(int rows) {
    Backlog backlog =
        Backlog.create(
            VISITS,
            IntStream.range(0, rows / ROWS_PER_PLANNED_TABLE).mapToObj(i -> "visits" + i).toList(),
            0);
    Database target = Postgres.shared().newDatabase();
    Path out = Parts.scratch("plan");
    time(
        "pawl plan, 100 tables",
        () ->
            AuditRace.pawl(
                    target,
                    "plan",
                    "--source-url",
                    backlog.source().url(),
                    "--bootstrap-servers",
                    worker.broker().address(),
                    "--name",
                    "shop",
                    "--out",
                    out.toString())
                .succeeded());
    assertThat(out.resolve("sink.json")).exists();
    backlog.delete(worker.broker());
  }
}
