package dev.pawl.benchmark;

import static org.assertj.core.api.Assertions.assertThat;

import dev.pawl.stack.Cli;
import dev.pawl.stack.Connector;
import dev.pawl.stack.Database;
import dev.pawl.stack.Postgres;
import dev.pawl.stack.Worker;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.stream.Stream;

/**
 * What comparing and mending a table take, and what a running audit costs another connector's
 * backlog.
 */
final class AuditRace {
  private static final int ROWS = 1_000_000;
  private static final int ROUNDS = 5;

  private final Database source;
  private final Database target;
  private final Map<String, List<Double>> seconds = new LinkedHashMap<>();

  private AuditRace(Database source, Database target) {
    this.source = source;
    this.target = target;
  }

  static void run(Worker worker, Backlog mixed) {
    Backlog table = Backlog.snapshot(worker, ROWS);
    Database target = Contender.PAWL.newTarget(table);
    try (Connector sink = Contender.PAWL.connector(worker, table, target)) {
      sink.deploy().awaitCaughtUp(Duration.ofMinutes(5));
      table.source().run("VACUUM ANALYZE");
      target.run("VACUUM ANALYZE");
      AuditRace race = new AuditRace(table.source(), target);
      race.commands();
      race.besideABacklog(worker, sink, mixed);
    }
    table.delete(worker.broker());
  }

  private void commands() {
    for (int round = 0; round < ROUNDS; round++) {
      time(
          "Hashing one side, in one process",
          () ->
              source.run(
                  "SET max_parallel_workers_per_gather = 0; SELECT sum(hashtextextended(t::text, 0)) FROM orders t"));
      time(
          "Hashing one side, in parallel",
          () -> source.run("SELECT sum(hashtextextended(t::text, 0)) FROM orders t"));
      time("pawl verify, all equal", () -> pawl("verify", "--wait", "0").succeeded());
      target.run("UPDATE orders__versions SET status = 'edited' WHERE id % 100000 = 7");
      time(
          "pawl verify, ten keys differ",
          () -> assertThat(pawl("verify", "--wait", "0").out()).contains("in 10 keys"));
      time(
          "pawl repair, ten keys",
          () -> assertThat(pawl("repair", "--no-wait").succeeded()).contains("10 changed"));
    }
    target.run("DELETE FROM orders__versions WHERE id > 1");
    time(
        "pawl repair, every row missing",
        () -> assertThat(pawl("repair", "--no-wait").succeeded()).contains(ROWS - 1 + " added"));
    System.out.printf("%nA table of 1,000,000 rows%n| Way | Seconds | Fastest | Slowest |%n");
    seconds.forEach(
        (way, all) ->
            System.out.printf(
                Locale.ROOT,
                "| %s | %.2f | %.2f | %.2f |%n",
                way,
                Benchmark.median(all),
                Collections.min(all),
                Collections.max(all)));
  }

  private Cli pawl(String command, String... options) {
    return pawl(
        target,
        command,
        Stream.concat(Stream.of("--source-url", source.url()), Stream.of(options))
            .toArray(String[]::new));
  }

  /** Runs a command in a heap of 64 MB. */
  static Cli pawl(Database target, String command, String... options) {
    return Cli.run(
        Map.of("JAVA_OPTS", "-Xmx64m", "PGUSER", "postgres", "PGPASSWORD", Postgres.PASSWORD),
        "",
        Cli.command(target, command, options));
  }

  private void time(String way, Runnable work) {
    long began = System.nanoTime();
    work.run();
    seconds.computeIfAbsent(way, none -> new ArrayList<>()).add((System.nanoTime() - began) / 1e9);
  }

  /**
   * A connector's own audit waits until its backlog is gone, so this one belongs to another, and
   * never pauses for long.
   */
  private void besideABacklog(Worker worker, Connector auditor, Backlog mixed) {
    target.run("VACUUM ANALYZE");
    Contender.PAWL.drain(worker, mixed);
    List<Double> ratios = new ArrayList<>();
    for (int round = 0; round < ROUNDS; round++) {
      auditor.with("source.url", null).restart();
      double alone = Contender.PAWL.drain(worker, mixed);
      auditor
          .with(
              "source.url",
              source.url(),
              "source.user",
              "postgres",
              "source.password",
              Postgres.PASSWORD,
              "audit.interval.ms",
              "1")
          .restart();
      String began = target.value("SELECT now()");
      ratios.add(Contender.PAWL.drain(worker, mixed) / alone);
      assertThat(target.count("pawl.audits WHERE audited_at > '" + began + "'"))
          .as("an audit ran meanwhile")
          .isOne();
    }
    System.out.printf(
        Locale.ROOT,
        "%nThe backlog's rate beside an audit, over its rate alone: %.2f (%.2f to %.2f)%n",
        Benchmark.median(ratios),
        Collections.min(ratios),
        Collections.max(ratios));
  }
}
