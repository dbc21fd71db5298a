package dev.pawl.benchmark;

import static org.assertj.core.api.Assertions.assertThat;

import dev.pawl.stack.Cli;
import dev.pawl.stack.Database;
import dev.pawl.stack.Parts;
import dev.pawl.stack.Postgres;
import dev.pawl.stack.Unchecked;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.sql.Connection;
import java.sql.PreparedStatement;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.concurrent.Callable;
import java.util.function.BiConsumer;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/** `pawl sync` against one statement of CTEs, for a list that overlaps the last by 60%. */
final class SyncRace {
  private static final String BASELINE =
      """
      WITH listed AS (SELECT unnest(?::text[]) AS email),
      gone AS (UPDATE emails SET active = false WHERE active AND email NOT IN (SELECT email FROM listed) RETURNING email),
      came AS (INSERT INTO emails SELECT email, true FROM listed ON CONFLICT (email) DO UPDATE SET active = true WHERE NOT emails.active RETURNING email)
      INSERT INTO history SELECT email, false, now() FROM gone UNION ALL SELECT email, true, now() FROM came
      """;

  private static final int ROUNDS = 15;

  private SyncRace() {}

  static void run() {
    List<Double> baseline = new ArrayList<>();
    List<Double> small = new ArrayList<>();
    List<Double> large = new ArrayList<>();
    for (int round = 0; round < ROUNDS; round++) {
      baseline.add(Unchecked.get(() -> baseline(100_000)));
      small.add(Unchecked.get(() -> pawl(100_000)));
      if (round % 5 == 0) {
        large.add(Unchecked.get(() -> pawl(1_000_000)));
      }
    }
    System.out.printf(
        "%nA list that overlaps the last by 60%%%n| Way | Rounds | Seconds | Fastest | Slowest |%n");
    BiConsumer<String, List<Double>> report =
        (way, times) ->
            System.out.printf(
                Locale.ROOT,
                "| %s | %d | %.2f | %.2f | %.2f |%n",
                way,
                times.size(),
                Benchmark.median(times),
                Collections.min(times),
                Collections.max(times));
    report.accept("One statement, 100,000", baseline);
    report.accept("pawl sync, 100,000", small);
    report.accept("pawl sync, 1,000,000", large);
    List<Double> ratios =
        IntStream.range(0, ROUNDS).mapToObj(i -> small.get(i) / baseline.get(i)).toList();
    report.accept("pawl sync over one statement, round by round", ratios);
    System.out.printf(
        "pawl sync was faster in %d rounds%n", ratios.stream().filter(ratio -> ratio < 1).count());
  }

  private static List<String> list(int size, int day) {
    return IntStream.range(0, size)
        .mapToObj(i -> Integer.toHexString((i + day * size * 2 / 5) * 0x9e3779b1) + "@example.com")
        .toList();
  }

  /** History has the index that finding one address's past needs, as Pawl's has. */
  private static double baseline(int size) throws SQLException {
    Database target = Postgres.shared().newDatabase();
    target.run(
        "CREATE TABLE emails (email text PRIMARY KEY, active boolean); CREATE TABLE history (email text, active boolean, at timestamptz); CREATE INDEX ON history (email, at)");
    double seconds = 0;
    for (int day = 0; day < 2; day++) {
      try (Connection connection = target.connect();
          PreparedStatement statement = connection.prepareStatement(BASELINE)) {
        // As much as Pawl gives itself.
        Database.run(connection, "SET work_mem = '64MB'");
        statement.setObject(1, list(size, day).toArray(String[]::new));
        seconds = time(target, statement::execute);
      }
    }
    finish(target, "history", size);
    return seconds;
  }

  private static double pawl(int size) throws IOException {
    Database target = Postgres.shared().newDatabase();
    Map<String, String> environment = Map.of("JAVA_OPTS", "-Xmx64m", "PGUSER", "postgres");
    Path file = Parts.scratch("list").resolve("emails.csv");
    List<String> command =
        Cli.command(target, "sync", "--table", "emails", "--key", "email", file.toString());
    double seconds = 0;
    for (int day = 0; day < 2; day++) {
      Files.write(file, Stream.concat(Stream.of("email"), list(size, day).stream()).toList());
      seconds = time(target, () -> Cli.run(environment, "", command).succeeded());
    }
    finish(target, "emails__history", size);
    return seconds;
  }

  /** Both ways start from a vacuumed table and a checkpoint, as a daily job would. */
  private static double time(Database target, Callable<?> work) {
    target.run("VACUUM ANALYZE");
    target.run("CHECKPOINT");
    long began = System.nanoTime();
    Unchecked.get(work);
    return (System.nanoTime() - began) / 1e9;
  }

  private static void finish(Database target, String history, int size) {
    assertThat(target.count(history)).isEqualTo(size * 18L / 10);
    Postgres.shared().admin().run("DROP DATABASE " + target.name() + " WITH (FORCE)");
  }
}
