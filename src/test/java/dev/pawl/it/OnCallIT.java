package dev.pawl.it;

import static org.assertj.core.api.Assertions.assertThat;

import dev.pawl.json.Json;
import dev.pawl.stack.Cli;
import dev.pawl.stack.Database;
import dev.pawl.stack.Docs;
import dev.pawl.stack.Events;
import dev.pawl.stack.Parts;
import dev.pawl.stack.Wait;
import dev.pawl.stack.Worker;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.DoublePredicate;
import java.util.regex.MatchResult;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.condition.EnabledIfSystemProperty;

/** The metrics, the alerts, the dashboard and the commands, as someone on call meets them. */
class OnCallIT extends SinkIT {
  private static final Pattern SERIES = Pattern.compile("\\b(pawl|kafka_connect)_[a-z_]+");

  private List<String> scrape() {
    return Worker.scrape()
        .lines()
        .filter(line -> line.contains("connector=\"" + sink.name + "\""))
        .toList();
  }

  private void awaitSeries(String name, DoublePredicate wanted) {
    Wait.until(
        name + " is as wanted",
        () -> {
          Wait.millis(500);
          return scrape().stream()
              .anyMatch(
                  line ->
                      line.startsWith(name + "{")
                          && wanted.test(
                              Double.parseDouble(line.substring(line.lastIndexOf(' ')))));
        });
  }

  private static List<String> dashboardQueries() throws IOException {
    return Worker.JSON
        .readTree(Path.of("monitoring", "dashboard.json").toFile())
        .findValuesAsText("expr");
  }

  @Test
  void everySeriesExistsAndAStallShowsInLagAndInStatus() throws IOException, SQLException {
    start(t.create(1, 1, "a"));
    awaitSeries("pawl_table_changes_applied_total", count -> count == 1);
    Set<String> named =
        Stream.concat(
                dashboardQueries().stream(),
                Stream.of(Docs.text("monitoring/alerts.yml"), Docs.text("docs/monitoring.md")))
            .flatMap(text -> SERIES.matcher(text).results())
            .map(MatchResult::group)
            .collect(Collectors.toSet());
    assertThat(
            scrape().stream()
                .map(line -> line.substring(0, line.indexOf('{')))
                .collect(Collectors.toSet()))
        .isEqualTo(named);
    assertThat(scrape())
        .contains(
            "pawl_table_lag_seconds{connector=\"%s\",table=\"public.t\",task=\"0\"} 0.0"
                .formatted(sink.name));
    assertThat(Cli.run(target, "status", "--check").succeeded())
        .isEqualTo("OK: nothing is stopped, paused, waiting or in doubt.");

    try (Connection blocker = target.connect()) {
      Database.run(blocker, "BEGIN; LOCK t__versions IN SHARE MODE");
      send(0, t.create(2, 2, "b").source("ts_us", 1000 * System.currentTimeMillis()));
      awaitSeries("pawl_source_lag_seconds", lag -> lag > 3 && lag < 100);
      awaitWaitFor("lock");
    }
    awaitSeries("pawl_source_lag_seconds", lag -> lag == 0);

    sink.pause();
    send(0, t.update(3, 3, "unknown").source("ts_us", 1000 * System.currentTimeMillis()));
    awaitSeries("pawl_table_lag_seconds", lag -> lag > 1);
    sink.resume();
    awaitSeries("pawl_tables_in_doubt", count -> count == 1);
    awaitNoWait();
    Cli check = Cli.run(target, "status", "--check");
    assertThat(check.exit()).isOne();
    assertThat(check.out())
        .startsWith("NEEDS ATTENTION: 1 in doubt")
        .contains("IN DOUBT public.t: unknown_key");
    assertThat(Cli.run(target, "status", "--bootstrap-servers", broker.address()).succeeded())
        .containsPattern("public.t +view +off +in doubt +0 ")
        .doesNotContain("PARTITION");
    assertThat(Cli.run(target, "status", "--partitions").succeeded())
        .containsPattern(topic + " +0 +3 ");

    send(0, t.create(4, 4, "\0"));
    Wait.until(
        "the task shows as failed",
        () -> scrape().stream().anyMatch(line -> line.contains("status=\"failed\"")));
  }

  @Test
  void aConnectorThatNoLongerRunsFailsTheCheck() {
    start(t.create(1, 1, "a"));
    sink.stop();
    target.run("UPDATE pawl.connectors SET seen_at = seen_at - interval '1 minute'");
    Cli check = Cli.run(target, "status", "--check", "--json");
    assertThat(check.exit()).isOne();
    assertThat(check.out())
        .startsWith("{\"ok\":false")
        .contains("\"silentSince\":\"20", "\"partitions\":[{");
    assertThat(Cli.run(target, "status", "--check", "--connector", "misspelt").refused())
        .contains("no connector misspelt");
  }

  @Test
  void theManualsPruneAndEraseWorkBesideARunningConnector() {
    Events customers = new Events("customers", "id", Events.INT, "email", Events.TEXT);
    sink.with("history.enabled", "true");
    start(
        customers.create(1, 7, "ann@example.com"),
        customers.create(2, 8, "bob@example.com"),
        customers.create(3, 9, "eve@example.com"),
        customers.delete(4, 7),
        customers.delete(5, 8));
    List<String> blocks = Docs.blocks("docs/guides/prune.md", "sh");
    assertThat(Cli.script(target, blocks.get(1)).succeeded())
        .contains("Erased 1 tombstone, 2 history rows", "Kafka has its own copy");
    assertThat(Cli.script(target, blocks.get(0)).succeeded())
        .contains("1 tombstones dropped", "2 history rows");
    assertThat(Cli.run(target, "erase", "--table", "customers", "--key", "9").refused())
        .contains("is live");
    sink.replay();
    sink.awaitCaughtUp();
    assertThat(target.everything()).contains("eve@").doesNotContain("ann@", "bob@");
  }

  @Test
  @EnabledIfSystemProperty(named = "pawl.prometheus.home", matches = ".+")
  void prometheusTakesTheAlertsAndTheDashboardsQueries() throws IOException {
    String promtool =
        Path.of(System.getProperty("pawl.prometheus.home"), "bin", "promtool").toString();
    List<Map<String, String>> rules = new ArrayList<>();
    dashboardQueries()
        .forEach(
            query ->
                rules.add(
                    Map.of(
                        "record",
                        "panel" + rules.size(),
                        "expr",
                        query.replace("$__rate_interval", "5m"))));
    Path panels =
        Files.writeString(
            Parts.scratch("rules").resolve("panels.yml"),
            Json.write(Map.of("groups", List.of(Map.of("name", "panels", "rules", rules)))));
    assertThat(
            Cli.run(Map.of(), "", List.of(promtool, "check", "rules", panels.toString()))
                .succeeded())
        .contains(rules.size() + " rules found");
    assertThat(
            Cli.run(
                    Map.of(),
                    "",
                    List.of(
                        promtool,
                        "test",
                        "rules",
                        Path.of("src", "test", "resources", "alerts-test.yml")
                            .toAbsolutePath()
                            .toString()))
                .succeeded())
        .contains("SUCCESS");
  }
}
