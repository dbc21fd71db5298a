package dev.pawl.simulation;

import static org.assertj.core.api.Assertions.assertThat;

import dev.pawl.postgres.jdbc.Db;
import dev.pawl.stack.Database;
import dev.pawl.stack.Parts;
import dev.pawl.stack.Postgres;
import dev.pawl.stack.Unchecked;
import java.nio.file.Files;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Queue;
import java.util.Set;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import java.util.stream.LongStream;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.parallel.Execution;
import org.junit.jupiter.api.parallel.ExecutionMode;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;

/**
 * Runs {@link Simulation}s. `-Dpawl.seeds=1000-2999` or `-Dpawl.seeds=17,40` chooses others than
 * the build's, and `-Dpawl.without=TRUNCATES,MYSQL` leaves features out, as `-Dpawl.with` puts them
 * in.
 */
@Execution(ExecutionMode.CONCURRENT)
class SimulationTest {
  private record Bench(Database database, Db db) {}

  /** Databases are used again, since making one takes longer than most of a history. */
  private static final Queue<Bench> IDLE = new ConcurrentLinkedQueue<>();

  private static Postgres server;

  /**
   * One thread runs all the tasks, so a lock that one of them waits for is never released
   * meanwhile.
   */
  @BeforeAll
  static void startServer() {
    server =
        Postgres.start(
            Map.of(
                "fsync",
                "off",
                "full_page_writes",
                "off",
                "wal_level",
                "replica",
                "autovacuum",
                "off",
                "lock_timeout",
                "250ms"));
  }

  @AfterAll
  static void stopServer() {
    IDLE.forEach(bench -> bench.db().close());
    server.stop();
  }

  static LongStream seeds() {
    return Pattern.compile(",")
        .splitAsStream(System.getProperty("pawl.seeds", "0-11"))
        .map(range -> range.split("-", -1))
        .flatMapToLong(
            range ->
                LongStream.rangeClosed(
                    Long.parseLong(range[0]), Long.parseLong(range[range.length - 1])));
  }

  @ParameterizedTest
  @MethodSource("seeds")
  void theGuaranteesHoldAfterEveryCommit(long seed) {
    assertThat(run(seed)).anyMatch(line -> line.startsWith("commit"));
  }

  @Test
  void aSeedRepeats() {
    assertThat(run(3)).isEqualTo(run(3)).isNotEqualTo(run(4));
  }

  private static List<String> run(long seed) {
    Bench bench = Objects.requireNonNullElseGet(IDLE.poll(), SimulationTest::newBench);
    Simulation simulation =
        new Simulation(
            seed, features("pawl.with"), features("pawl.without"), bench.database(), bench.db());
    try (simulation) {
      simulation.run();
    } catch (AssertionError | RuntimeException e) {
      List<String> trace = simulation.trace();
      Unchecked.get(() -> Files.writeString(Parts.log("seed-" + seed), simulation.story()));

      throw new AssertionError(
          "Seed %s failed; -Dpawl.seeds=%1$s repeats it. It has %s.\n%s\nIt ended with:\n%s"
              .formatted(
                  seed,
                  simulation.features(),
                  e.toString().strip(),
                  String.join("\n", trace.subList(Math.max(0, trace.size() - 4), trace.size()))),
          e);
    } finally {
      IDLE.add(bench);
    }
    return simulation.trace();
  }

  private static Set<Feature> features(String property) {
    return Pattern.compile(",")
        .splitAsStream(System.getProperty(property, ""))
        .filter(name -> !name.isEmpty())
        .map(Feature::valueOf)
        .collect(Collectors.toSet());
  }

  private static Bench newBench() {
    Database database = server.newDatabase();
    return new Bench(database, Db.connect(database.address(), false, 60));
  }
}
