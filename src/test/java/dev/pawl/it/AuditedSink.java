package dev.pawl.it;

import static org.assertj.core.api.Assertions.assertThat;

import dev.pawl.stack.Cli;
import dev.pawl.stack.Connector;
import dev.pawl.stack.Database;
import dev.pawl.stack.Wait;
import dev.pawl.stack.Worker;
import java.sql.Connection;
import java.sql.SQLException;
import java.time.Duration;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.List;
import java.util.Optional;
import java.util.Random;
import java.util.concurrent.CompletableFuture;
import java.util.function.Function;
import java.util.stream.Stream;
import org.awaitility.core.ConditionTimeoutException;

/**
 * A sink with `source.url`, whose tables are written, migrated and edited until it is told to end
 * equal.
 */
final class AuditedSink implements AutoCloseable {
  static final String SCHEMA = "audited";
  private static final List<String> OTHERS = List.of("mirrored", "keyless");

  final Connector sink;
  private final Database source;
  private final Database target;
  private final Deque<Migrations.Step> migrations = new ArrayDeque<>(Migrations.ALL);
  private volatile boolean disturbing = true;
  private CompletableFuture<Void> disturbance = CompletableFuture.completedFuture(null);
  private int edits;

  /** Makes the source's tables. */
  AuditedSink(Worker worker, String prefix, Database source, Database target) {
    this.source = source;
    this.target = target;
    String mirrored =
        "CREATE SCHEMA audited; CREATE TABLE audited.mirrored (id int PRIMARY KEY, n int);";
    target.run(mirrored);
    source.run(
        mirrored
            + Migrations.tablesIn(SCHEMA)
            + "CREATE TABLE audited.keyless (id int, n int); ALTER TABLE audited.keyless REPLICA IDENTITY FULL;"
            + "INSERT INTO audited.mirrored TABLE audited.dated; INSERT INTO audited.keyless SELECT id % 5, 0 FROM audited.dated");
    sink =
        Connector.sink(worker, prefix, target)
            .with(
                "topics.regex",
                prefix + "\\.audited\\..*",
                "tasks.max",
                "2",
                "history.enabled",
                "true",
                "hold.grace.ms",
                "1000")
            .with(
                "source.url",
                source.url(),
                "source.user",
                "postgres",
                "source.password",
                "${env:SOURCE_PASSWORD}",
                "audit.interval.ms",
                "10000");
  }

  void start(long seed) {
    sink.deploy();
    Wait.until(
        "the audited tables are in",
        () ->
            Stream.concat(Migrations.BEFORE.stream(), OTHERS.stream())
                .map(table -> SCHEMA + "." + table)
                .allMatch(table -> target.has(table) && target.count(table) == Migrations.ROWS));
    disturbance =
        CompletableFuture.runAsync(
            () -> disturb(new Random(seed)), work -> new Thread(work).start());
  }

  void migrateNext() {
    Optional.ofNullable(migrations.poll()).ifPresent(step -> Migrations.run(source, SCHEMA, step));
  }

  private void disturb(Random random) {
    List<String> tables = List.of("dated", "tokens", "tagged", "prices", "mirrored", "keyless");
    for (int turn = 0; disturbing; turn++) {
      String table = SCHEMA + "." + tables.get(random.nextInt(tables.size()));
      source.run("UPDATE %s SET n = n + 1 WHERE id = %s".formatted(table, 1 + random.nextInt(4)));
      if (turn % 10 == 0) {
        edit(table.endsWith("mirrored") ? table : table + "__versions", random);
      }
      Wait.millis(150);
    }
  }

  private void edit(String relation, Random random) {
    String live = relation.endsWith("__versions") ? "NOT _pawl_deleted" : "true";
    String one =
        "ctid = (SELECT ctid FROM %s WHERE %s ORDER BY id OFFSET %s LIMIT 1)"
            .formatted(relation, live, random.nextInt(12));
    try (Connection connection = target.connect()) {
      Database.run(
          connection,
          (random.nextBoolean() ? "UPDATE %s SET n = -1 WHERE %s" : "DELETE FROM %s WHERE %s")
              .formatted(relation, one));
      edits++;
    } catch (SQLException downOrInTheWay) {
      Wait.millis(100);
    }
  }

  void endsEqual() {
    while (!migrations.isEmpty()) {
      migrateNext();
    }
    disturbing = false;
    disturbance.join();
    assertThat(edits).isGreaterThan(5);
    List<String> tables =
        Stream.concat(Migrations.ALL.stream().map(Migrations.Step::table), OTHERS.stream())
            .map(table -> SCHEMA + "." + table)
            .toList();
    Function<String, String> rows =
        table -> "(SELECT to_jsonb(t) - 'n', trim_scale(n) FROM " + table + " t)";
    try {
      Wait.until(
          "the audit has mended every table",
          Duration.ofMinutes(2),
          () -> {
            sink.requireHealthy();
            Wait.millis(500);
            return tables.stream()
                    .allMatch(
                        table ->
                            target.has(table)
                                && target
                                    .digest(rows.apply(table))
                                    .equals(source.digest(rows.apply(table))))
                && target.count("pawl.doubts WHERE table_name <> 'original'") == 0;
          });
    } catch (ConditionTimeoutException e) {
      throw new AssertionError(
          Cli.run(target, "status").out()
              + Cli.run(target, "verify", "--source-url", source.url(), "--wait", "0").out(),
          e);
    }
    assertThat(target.count("audited.original"))
        .as("the rows under a table's old name")
        .isEqualTo(Migrations.ROWS);
  }

  @Override
  public void close() {
    disturbing = false;
    sink.close();
  }
}
