package dev.pawl.repair;

import static org.assertj.core.api.Assertions.assertThat;

import dev.pawl.compare.Pace;
import dev.pawl.compare.SourceDatabase;
import dev.pawl.model.Clock;
import dev.pawl.model.TableName;
import dev.pawl.ops.Verification;
import dev.pawl.postgres.jdbc.Db;
import dev.pawl.postgres.meta.TableRegistry;
import dev.pawl.simulation.ScriptedTest;
import dev.pawl.stack.Database;
import dev.pawl.stack.Events;
import dev.pawl.stack.Postgres;
import dev.pawl.stack.Unchecked;
import java.sql.Connection;
import java.sql.SQLException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.function.Function;
import org.junit.jupiter.api.AfterEach;

/**
 * Gives each test a real source besides its task, and the records of that source as Debezium would
 * stamp them.
 */
abstract class RepairedTest extends ScriptedTest {
  final Database source = Postgres.shared().newDatabase();
  final Db db = Db.connect(target.address(), false, 60);
  final List<String> delays = new ArrayList<>();

  /** Whether the task runs while a repair waits. */
  boolean running = true;

  Runnable afterPause = () -> {};
  Db.Address sourceAddress = source.address();
  private long pausedMillis;

  final Clock clock =
      new Clock() {
        @Override
        public long millis() {
          return task.clock().millis();
        }

        @Override
        public long nanos() {
          return pausedMillis * 1_000_000;
        }
      };

  @AfterEach
  final void disconnect() {
    db.close();
  }

  final void pause() {
    pausedMillis += 1_100;
    if (running) {
      task.pass(1_100);
    }
    afterPause.run();
  }

  private Pace pace() {
    return new Pace(Duration.ofSeconds(1), false, clock, this::pause, progress -> {});
  }

  /**
   * Runs statements at the source as one transaction, and stamps its records, which are not sent
   * yet.
   */
  final Events.Event[] commit(String sql, Events.Event... events) {
    return Unchecked.get(
        () -> {
          try (Connection connection = source.connect()) {
            return commit(connection, begin(connection, sql), events);
          }
        });
  }

  /** Returns the position at which the statements wrote, with room for their records. */
  static long begin(Connection connection, String sql) throws SQLException {
    Database.run(
        connection,
        "BEGIN; " + sql + "; SELECT pg_logical_emit_message(true, 'room', repeat('x', 100))");
    return Long.parseLong(
        Database.table(connection, "SELECT pg_current_wal_insert_lsn() - '0/0' - 100")
            .get(0)
            .get(0));
  }

  final Events.Event[] commit(Connection connection, long lsn, Events.Event... events)
      throws SQLException {
    List<String> at =
        Database.table(
                connection,
                "SELECT txid_current(), (1000000 * extract(epoch FROM clock_timestamp()))::bigint")
            .get(0);
    Database.run(connection, "COMMIT");
    for (int i = 0; i < events.length; i++) {
      boolean read = events[i].value.get("op").equals("r");
      events[i]
          .source("db", source.name())
          .source("ts_us", Long.parseLong(at.get(1)))
          .source(
              "sequence",
              read ? "[null,\"" + lsn + "\"]" : "[\"" + lsn + "\",\"" + (lsn + i) + "\"]")
          .inTransaction(Long.parseLong(at.get(0)), i + 1);
    }
    return events;
  }

  /** The usual table, with the rows 1 to 4 on both sides. */
  final void fill() {
    task.apply(
        commit(
            "CREATE TABLE t (id int PRIMARY KEY, v text); INSERT INTO t SELECT k, 'a' FROM generate_series(1, 4) k",
            t.create(0, 1, "a"),
            t.create(0, 2, "a"),
            t.create(0, 3, "a"),
            t.create(0, 4, "a")));
  }

  private <T> T withSource(Function<SourceDatabase, T> work) {
    try (Db connection = Db.connect(sourceAddress, true, 60)) {
      return work.apply(new SourceDatabase(connection));
    }
  }

  /** Takes the command's flags, and returns how each table ended. */
  final List<String> repair(String... flags) {
    List<String> given = List.of(flags);
    Repairer.Options options =
        new Repairer.Options(
            "operator",
            given.contains("--allow-mass-delete"),
            given.contains("--dry-run"),
            !given.contains("--no-wait"),
            false);
    List<String> ended = new ArrayList<>();
    return withSource(
        from -> {
          new Repairer(db, from, options, pace(), delays::add)
              .repair(
                  db.inTransaction(() -> TableRegistry.built(db, "pipe")),
                  table ->
                      ended.add(
                          "%s %s: %s%s"
                              .formatted(
                                  table.name().table(),
                                  table.state(),
                                  Repairer.describe(table.repaired()),
                                  table.state() == TableRepair.State.EQUAL
                                      ? ""
                                      : "; " + table.problem())));
          return ended;
        });
  }

  final Verification.Report verify(String table) {
    return withSource(
        from ->
            new Verification(db, from, pace(), "operator")
                .verify(TableName.parse(table), null, true, line -> {}));
  }

  final List<Verification.Missing> missing() {
    return withSource(from -> new Verification(db, from, pace(), "operator").missing());
  }

  final Audit audit(Duration interval) {
    return new Audit(
        new Audit.Options("pipe", target.address(), sourceAddress, interval, Duration.ofSeconds(1)),
        clock,
        this::pause);
  }

  /** Lets an audit work for some seconds. */
  final void run(Audit audit, int seconds) {
    for (int second = 0; second < seconds; second++) {
      audit.step(db, () -> Db.connect(sourceAddress, true, 60));
      pause();
    }
  }

  final List<String> doubts() {
    return target.rows("SELECT table_name, reason FROM pawl.doubts ORDER BY 1, 2");
  }

  final void assertEqualAndSound(String... tables) {
    for (String table : tables) {
      String rows = "SELECT r::text FROM " + table + " r ORDER BY 1";
      assertThat(target.rows(rows)).isEqualTo(source.rows(rows));
      assertThat(task.faults(table)).isEmpty();
    }
    task.assertReplayChangesNothing();
  }
}
