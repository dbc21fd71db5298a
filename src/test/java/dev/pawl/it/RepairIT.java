package dev.pawl.it;

import static org.assertj.core.api.Assertions.assertThat;

import com.fasterxml.jackson.databind.JsonNode;
import dev.pawl.stack.Cli;
import dev.pawl.stack.Connector;
import dev.pawl.stack.Database;
import dev.pawl.stack.Postgres;
import dev.pawl.stack.Wait;
import dev.pawl.stack.Worker;
import java.io.IOException;
import java.sql.Connection;
import java.util.List;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;

/** Doubts, `pawl verify` and `pawl repair`, with real Debezium and the example settings. */
class RepairIT extends SinkIT {
  private final Database source = Postgres.shared().newDatabase();

  private Cli run(String command, String... options) {
    return Cli.run(
        target,
        command,
        Stream.concat(Stream.of("--source-url", source.url(), "--wait", "1"), Stream.of(options))
            .toArray(String[]::new));
  }

  private void awaitRows(String table, int rows) {
    Wait.until(
        table + " has its rows",
        () -> {
          sink.requireHealthy();
          return target.has(table) && target.count(table) == rows;
        });
  }

  @Test
  void eachMigrationPutsItsTableInDoubtAndARepairMendsIt() throws IOException {
    source.run(
        Migrations.tablesIn("public")
            + "CREATE TABLE empty (id int PRIMARY KEY); CREATE TABLE people (id int PRIMARY KEY, name text, card text, note text, ssn text); INSERT INTO people VALUES (1, 'a', 'secret', 'a secret', 'secret'), (2, 'b', 'secret', 'a secret', 'secret')");
    try (Connector debezium = Connector.source(Worker.shared(), prefix, source)) {
      debezium
          .with(
              "column.exclude.list",
              "public.people.ssn",
              "column.mask.with.3.chars",
              "public.people.card",
              "column.truncate.to.1.chars",
              "public.people.note")
          .deploy();
      sink.with("history.enabled", "true", "tasks.max", "2").deploy();
      Migrations.BEFORE.forEach(table -> awaitRows(table, Migrations.ROWS));
      awaitRows("people", 2);
      assertThat(run("verify").succeeded())
          .contains(
              "public.prices is equal to its source",
              "public.empty is missing",
              "column card is not compared");

      Migrations.ALL.forEach(step -> Migrations.run(source, "public", step));
      Wait.until(
          "six tables are in doubt", () -> target.count("pawl.doubts") == Migrations.ALL.size());
      assertThat(target.rows("SELECT table_name, reason FROM pawl.doubts"))
          .containsExactlyInAnyOrderElementsOf(
              Migrations.ALL.stream().map(step -> step.table() + "|" + step.doubt()).toList());
      assertThat(Cli.run(target, "status").succeeded())
          .contains("IN DOUBT public.prices: converted_column");
      target.run("DELETE FROM people__versions WHERE id = 2");
      Cli differs = run("verify", "--json", "--table", "renamed", "--table", "people");
      assertThat(differs.exit()).isOne();
      JsonNode report = Worker.JSON.readTree(differs.out());
      assertThat(report.findValuesAsText("differing")).containsExactly("19", "1");
      assertThat(report.at("/tables/1/differences/0/how").asText())
          .isEqualTo("missing in the target");

      Cli repaired = run("repair");
      assertThat(repaired.refused()).contains("public.original was not repaired", "20 of 20 rows");
      assertThat(repaired.out())
          .contains(
              "public.renamed: 19 added",
              "public.remade: 0 added, 0 changed, 6 removed",
              "public.prices: 0 added, 19 changed",
              "public.empty: an empty view");
      Migrations.ALL.forEach(
          step ->
              assertThat(
                      target.digest(
                          "(SELECT to_jsonb(t) - 'n', trim_scale(n) FROM " + step.table() + " t)"))
                  .isEqualTo(
                      source.digest(
                          "(SELECT to_jsonb(t) - 'n', trim_scale(n) FROM "
                              + step.table()
                              + " t)")));
      assertThat(target.rows("SELECT * FROM people ORDER BY 1"))
          .containsExactly("1|a|***|a", "2|b|null|null");
      run("repair", "--table", "original", "--allow-mass-delete").succeeded();
      assertThat(run("verify").succeeded()).doesNotContain("missing", "doubt");

      List<String> before = target.tuples();
      sink.replay();
      sink.awaitCaughtUp();
      assertThat(target.tuples()).isEqualTo(before);
    }
  }

  @Test
  void aRepairThatIsKilledLeavesADoubtAndGoesOnWhenItIsRunAgain() throws Exception {
    source.run(
        "CREATE TABLE t (id int PRIMARY KEY, v text); INSERT INTO t SELECT k, md5(k::text) FROM generate_series(1, 30000) k");
    start(t.create(1, 1, "a").source("db", source.name()));
    sink.stop();
    ProcessBuilder builder =
        new ProcessBuilder(
            Cli.command(
                target,
                "repair",
                "--source-url",
                source.url() + "?user=postgres",
                "--user",
                "postgres",
                "--no-wait"));
    builder.environment().put("PGPASSWORD", Postgres.PASSWORD);
    Process repair = builder.start();
    try (Connection blocker = target.connect()) {
      // A later write waits for this lock, so the kill falls in the middle.
      Wait.until("some rows are mended", () -> target.count("t") > 1);
      Database.run(blocker, "BEGIN; LOCK t__versions IN SHARE MODE");
      repair.destroyForcibly().waitFor();
    }
    assertThat(target.count("t")).isLessThan(30_000);
    assertThat(Cli.run(target, "verify").out()).contains("differs_from_source");
    assertThat(run("repair", "--no-wait").succeeded()).endsWith("is equal to its source");
    assertThat(target.digest("t")).isEqualTo(source.digest("t"));
    assertThat(Cli.run(target, "verify").succeeded()).isEqualTo("public.t is sound");
  }

  @Test
  void anOperatorCanClearADoubtAndAWrongSourceIsRefused() {
    start(t.update(1, 1, "a"));
    assertThat(run("repair").refused()).contains("the records come from shop");
    assertThat(
            Cli.run(target, "accept", "--table", "t", "--reason", "known", "--dry-run").succeeded())
        .contains("unknown_key");
    assertThat(Cli.run(target, "verify").exit()).isOne();
    Cli.run(target, "accept", "--table", "t", "--reason", "known").succeeded();
    assertThat(Cli.run(target, "verify").succeeded()).endsWith("is sound");
    assertThat(target.value("SELECT note FROM pawl.batches")).startsWith("known");
    assertThat(Cli.run(target, "accept", "--table", "t", "--reason", "again").refused())
        .contains("is not in doubt");
  }
}
