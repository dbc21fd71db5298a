package dev.pawl.it;

import static org.assertj.core.api.Assertions.assertThat;

import dev.pawl.stack.Child;
import dev.pawl.stack.Connector;
import dev.pawl.stack.Database;
import dev.pawl.stack.Parts;
import dev.pawl.stack.Postgres;
import dev.pawl.stack.Relay;
import dev.pawl.stack.Unchecked;
import dev.pawl.stack.Wait;
import dev.pawl.stack.Worker;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.List;
import java.util.Map;
import java.util.concurrent.Callable;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.Assumptions;
import org.junit.jupiter.api.Test;

/** The task waits, and goes on by itself. */
class OutageIT extends SinkIT {
  private final Database admin = Postgres.shared().admin();

  private void awaitLogged(Connector connector, String cause) {
    Wait.until(
        "the log names the cause",
        () ->
            Worker.shared()
                .process()
                .output()
                .lines()
                .anyMatch(
                    line ->
                        line.contains("pawl-writer-" + connector.name + "]")
                            && line.contains(cause)));
    connector.requireHealthy();
  }

  private void disconnectPawl() {
    admin.run(
        "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE application_name = 'pawl' AND datname = '"
            + target.name()
            + "'");
  }

  @Test
  void postgresCrashesAndStaysDownPastThePollIntervalAndATaskStart() {
    Postgres own = Postgres.start(Map.of());
    Database db = own.newDatabase();
    broker.createTopic(topic, 1);
    try (Connector connector =
        Connector.sink(Worker.shared(), prefix, db)
            .with("consumer.override.max.poll.interval.ms", "3000")
            .deploy()) {
      send(0, t.create(1, 1, "a"));
      connector.awaitCaughtUp();
      Callable<String> member =
          () ->
              broker
                  .admin()
                  .describeConsumerGroups(List.of(connector.group()))
                  .all()
                  .get()
                  .get(connector.group())
                  .members()
                  .iterator()
                  .next()
                  .consumerId();
      String before = Unchecked.get(member);
      own.crash();
      send(0, t.create(2, 2, "b"));
      awaitLogged(connector, "will keep trying");
      Wait.millis(Long.getLong("pawl.outage.ms", 5000));
      assertThat(Unchecked.get(member)).as("the task stays in its group").isEqualTo(before);
      assertThat(broker.committed(connector.group()).values()).containsExactly(1L);

      Worker.shared().call("POST", "/connectors/" + connector.name + "/tasks/0/restart", null);
      Wait.millis(1000);
      own.restart();
      connector.awaitCaughtUp();
      assertThat(db.rows("SELECT * FROM t ORDER BY 1")).containsExactly("1|a", "2|b");
    } finally {
      own.stop();
    }
  }

  @Test
  void theTargetIsReadOnly() {
    start(t.create(1, 1, "a"));
    admin.run("ALTER DATABASE " + target.name() + " SET default_transaction_read_only = on");
    disconnectPawl();
    send(0, t.create(2, 2, "b"));
    awaitLogged(sink, "will keep trying");
    Wait.millis(1000);
    assertThat(rows()).hasSize(1);
    awaitWaitFor("read-only");
    admin.run("ALTER DATABASE " + target.name() + " RESET default_transaction_read_only");
    awaitRows("1|a", "2|b");
  }

  @Test
  void theTargetIsOutOfConnections() {
    String role = "role_" + prefix;
    target.run(
        "CREATE ROLE %1$s LOGIN PASSWORD '%3$s'; GRANT CREATE ON DATABASE %2$s TO %1$s; GRANT CREATE ON SCHEMA public TO %1$s"
            .formatted(role, target.name(), Postgres.PASSWORD));
    sink.with("connection.user", role, "history.enabled", "true");
    start(t.create(1, 1, "a"));
    admin.run("ALTER ROLE " + role + " CONNECTION LIMIT 0");
    disconnectPawl();
    send(0, t.create(2, 2, "b"));
    Wait.millis(1500);
    assertThat(rows()).hasSize(1);
    admin.run("ALTER ROLE " + role + " CONNECTION LIMIT -1");
    awaitRows("1|a", "2|b");
  }

  @Test
  void aConnectionGoesSilentWhileItHoldsTheLocks() throws IOException {
    try (Relay relay = new Relay(target)) {
      sink.with("connection.url", relay.url() + "&socketTimeout=2");
      start(t.create(1, 1, "a"));
      relay.goSilentAfter("into the void");
      send(0, t.create(2, 2, "into the void"));
      awaitRows("1|a", "2|into the void");
      assertThat(relay.hasGoneSilent()).isTrue();
    }
  }

  @Test
  void aDeadLinkIsNoticedInABulkStatementAndAsSoonEveryTime() throws IOException {
    try (Relay relay = new Relay(target)) {
      sink.with("connection.url", relay.url() + "&socketTimeout=2&prepareThreshold=0");
      start(t.create(1, 1, "a"));
      for (int i = 1; i <= 3; i++) {
        relay.goSilentAfter("WITH gone AS");
        send(0, t.truncate(10L * i), t.create(10L * i + 1, 2, "after " + i));
        awaitRows("2|after " + i);
      }
      assertThat(
              Worker.shared()
                  .process()
                  .output()
                  .lines()
                  .filter(
                      line ->
                          line.contains("pawl-writer-" + sink.name + "]")
                              && line.contains("silent for 2 s")))
          .hasSize(3);
    }
  }

  @Test
  void aCommitsAcknowledgementIsLost() throws IOException {
    try (Relay relay = new Relay(target)) {
      sink.with("connection.url", relay.url(), "history.enabled", "true");
      start(t.create(1, 1, "a"));
      relay.loseAcknowledgementOf("unheard");
      send(0, t.update(2, 1, "unheard"), t.update(3, 1, "c"));
      sink.awaitCaughtUp();
      assertThat(relay.lostAcknowledgements()).isOne();
      assertThat(target.rows("SELECT v FROM t__history ORDER BY _pawl_seq"))
          .containsExactly("a", "unheard", "c");
    }
  }

  @Test
  void aUsersTransactionDeadlocksWithThreeTasks() throws SQLException {
    target.run("CREATE TABLE t (id int PRIMARY KEY, v text)");
    broker.createTopic(topic, 3);
    send(0, t.create(1, 1, "a"), t.create(2, 2, "b"));
    sink.with("tasks.max", "3", "errors.tolerance", "all").deploy().awaitCaughtUp();
    sink.stop();
    send(0, t.update(3, 1, "A"), t.update(4, 2, "B"));
    send(1, t.create(5, 3, "c"));
    send(2, t.create(6, 4, "d"));
    try (Connection user = target.connect()) {
      Database.run(
          user, "SET deadlock_timeout = '1h'; BEGIN; SELECT FROM t WHERE id = 2 FOR UPDATE");
      sink.resume();
      Wait.until(
          "Pawl waits for the row",
          () ->
              target.count(
                      "pg_stat_activity WHERE datname = current_database() AND wait_event = 'transactionid'")
                  > 0);
      Database.run(user, "SELECT FROM t WHERE id = 1 FOR UPDATE; COMMIT");
    }
    awaitRows("1|A", "2|B", "3|c", "4|d");
    awaitLogged(sink, "will keep trying");
    assertThat(target.count("pawl.rejected")).isZero();
  }

  @Test
  void aClaimThatIsOvertakenByARebalanceFencesNobody() throws SQLException {
    broker.createTopic(topic, 4);
    sink.deploy();
    Wait.until(
        "the partitions are claimed",
        () -> target.has("pawl.checkpoints") && target.count("pawl.checkpoints") == 4);
    sink.stop();
    try (Connection blocker = target.connect()) {
      Database.run(blocker, "BEGIN; LOCK pawl.checkpoints");
      sink.with("tasks.max", "4").restart();
      Wait.millis(3000);
    }
    IntStream.range(0, 4).forEach(partition -> send(partition, t.create(1, partition, "a")));
    awaitRows("0|a", "1|a", "2|a", "3|a");
  }

  @Test
  void aFencedTaskWritesNothingAndDoesNotTakeItsPartitionBack() {
    start(t.create(1, 1, "a"));
    target.run("UPDATE pawl.checkpoints SET owner = owner + 1");
    String owner = target.value("SELECT owner FROM pawl.checkpoints");
    send(0, t.create(2, 2, "b"));
    awaitLogged(sink, "Another task owns");
    assertThat(sink.awaitStop()).startsWith("fenced");
    assertThat(rows()).containsExactly("1|a");
    assertThat(target.value("SELECT owner FROM pawl.checkpoints")).isEqualTo(owner);
    sink.restart();
    awaitRows("1|a", "2|b");
  }

  @Test
  void aDumpTakenDuringALoadIsCaughtUpAfterARestore() throws Exception {
    Path bin = Path.of(System.getProperty("pawl.postgres.tools", ""), "bin");
    Assumptions.assumeTrue(
        Files.exists(bin.resolve("pg_dump")),
        "pawl.postgres.tools names no folder with bin/pg_dump");
    sink.with("history.enabled", "true", "batch.size", "5", "tasks.max", "2");
    broker.createTopic(topic, 2);
    broker.send(
        IntStream.range(1, 2001)
            .mapToObj(i -> t.update(i, i % 50, "v" + i).to(topic, i % 2))
            .toList());
    sink.deploy();
    Wait.until("the load has begun", () -> target.has("t__history"));
    String dump = Parts.scratch("dump").resolve("dump").toString();
    List<String> server =
        List.of(
            "-h",
            target.host(),
            "-p",
            Integer.toString(target.port()),
            "-U",
            "postgres",
            "-d",
            target.name());
    Map<String, String> password = Map.of("PGPASSWORD", Postgres.PASSWORD);
    Child.start(
            "dump",
            password,
            Stream.concat(
                    Stream.of(bin.resolve("pg_dump").toString(), "-Fc", "-f", dump),
                    server.stream())
                .toList())
        .succeed();
    broker.send(
        IntStream.range(2001, 2101)
            .mapToObj(i -> t.update(i, i % 50, "v" + i).to(topic, i % 2))
            .toList());
    sink.awaitCaughtUp();
    List<String> expected = rows();

    sink.stop();
    Child.start(
            "dump",
            password,
            Stream.concat(
                    Stream.of(bin.resolve("pg_restore").toString(), "--clean", dump),
                    server.stream())
                .toList())
        .succeed();
    assertThat(checkpoint()).isLessThan(2100);
    sink.resume();
    Wait.until("the checkpoints are back", () -> checkpoint() == 2100);
    assertThat(rows()).isEqualTo(expected);
    assertThat(target.rows("SELECT count(*), count(DISTINCT v) FROM t__history"))
        .containsExactly("2100|2100");
  }
}
