package dev.pawl.it;

import static org.assertj.core.api.Assertions.assertThat;

import dev.pawl.stack.Cli;
import dev.pawl.stack.Database;
import dev.pawl.stack.Events;
import dev.pawl.stack.PgBouncer;
import dev.pawl.stack.Postgres;
import dev.pawl.stack.Wait;
import dev.pawl.stack.Worker;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.List;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.condition.EnabledIfSystemProperty;

/** A task never waits without a word, and never for what cannot come. */
class WaitsIT extends SinkIT {
  private String role() {
    String role = "role_" + prefix;
    target.run(
        "CREATE ROLE %1$s LOGIN PASSWORD '%3$s'; GRANT CREATE ON DATABASE %2$s TO %1$s; GRANT ALL ON SCHEMA public TO %1$s; GRANT ALL ON ALL TABLES IN SCHEMA public TO %1$s"
            .formatted(role, target.name(), Postgres.PASSWORD));
    sink.with("connection.user", role);
    return role;
  }

  private void createMirrorWithTrigger(String body) {
    target.run(
        """
        CREATE TABLE t (id int PRIMARY KEY, v text);
        CREATE FUNCTION work() RETURNS trigger LANGUAGE plpgsql AS $$BEGIN %s; RETURN NEW; END$$;
        CREATE TRIGGER work BEFORE INSERT ON t FOR EACH ROW EXECUTE FUNCTION work()
        """
            .formatted(body));
  }

  @Test
  void aTriggerThatNamesAMissingTableStopsTheTask() {
    createMirrorWithTrigger("INSERT INTO absent VALUES (1)");
    broker.createTopic(topic, 1);
    send(0, t.create(1, 1, "a"));
    assertThat(sink.deploy().awaitStop())
        .startsWith("invalid_target_key_or_state")
        .contains("absent", "42P01");
    assertThat(Cli.run(target, "status").succeeded())
        .contains("STOPPED invalid_target_key_or_state")
        .doesNotContain("WAITING");
  }

  @Test
  void aBatchThatIsTooSlowIsMadeSmallerAndOneRecordThatIsStops() {
    createMirrorWithTrigger("PERFORM pg_sleep(CASE NEW.v WHEN 'endless' THEN 60 ELSE 0.02 END)");
    target.run("ALTER ROLE " + role() + " SET statement_timeout = '1s'");
    start(
        IntStream.rangeClosed(1, 150)
            .mapToObj(i -> t.create(i, i, "v"))
            .toArray(Events.Event[]::new));
    assertThat(rows()).hasSize(150);
    send(0, t.create(200, 200, "endless"));
    assertThat(sink.awaitStop()).contains("57014", "raise that limit");
  }

  @Test
  void anOutageShowsWithItsStateAndThenGoes() {
    createMirrorWithTrigger("RAISE 'secret' USING errcode = 'disk_full'");
    broker.createTopic(topic, 1);
    send(0, t.create(1, 1, "a"));
    sink.deploy();
    assertThat(awaitWaitFor("53100")).doesNotContain("secret");
    target.run("DROP TRIGGER work ON t");
    awaitRows("1|a");
    awaitNoWait();
  }

  @Test
  void rowSecurityThatCouldHideARowStopsUntilAPolicyLetsPawlThrough() {
    target.run(
        """
        CREATE TABLE t (id int PRIMARY KEY, v text); INSERT INTO t VALUES (1, 'a'); ALTER TABLE t ENABLE ROW LEVEL SECURITY;
        CREATE POLICY reads ON t FOR SELECT USING (true); CREATE POLICY adds ON t FOR INSERT WITH CHECK (true); CREATE POLICY changes ON t FOR UPDATE USING (true)
        """);
    String role = role();
    broker.createTopic(topic, 1);
    send(0, t.delete(1, 1), t.create(2, 2, "b"));
    String stop = sink.deploy().awaitStop();
    assertThat(stop).startsWith("invalid_target_key_or_state").contains("row security");
    target.run(stop.replaceAll(".*run (.*), and exempt.*", "$1").replace("<Pawl's role>", role));
    sink.restart();
    awaitRows("2|b");
    target.run("CREATE POLICY narrow ON t AS RESTRICTIVE FOR UPDATE USING (id > 5)");
    send(0, t.update(3, 2, "c"));
    assertThat(sink.awaitStop()).contains("row security");
  }

  @Test
  void aNewColumnWaitsForAnOpenTransactionWhileReadersAndOtherTablesGoOn() throws SQLException {
    String otherTopic = prefix + ".public.u";
    broker.createTopic(otherTopic, 1);
    start(t.create(1, 1, "a"));
    try (Connection analyst = target.connect();
        Connection reader = target.connect()) {
      Database.run(analyst, "BEGIN; SELECT * FROM t");
      String process = Database.table(analyst, "SELECT pg_backend_pid()").get(0).get(0);
      send(
          0,
          new Events("t", "id", Events.INT, "v", Events.TEXT, "more", Events.INT)
              .create(2, 2, "b", 7));
      awaitWaitFor("public.t", "process " + process, "55P03");

      broker.send(List.of(new Events("u", "id", Events.INT).create(3, 1).to(otherTopic, 0)));
      Wait.until("the other table is written", () -> target.has("u"));
      // The server itself ends a read that queues for long. The margin is for a busy machine.
      Database.run(reader, "SET lock_timeout = '1s'");
      for (int i = 0; i < 60; i++) {
        assertThat(Database.table(reader, "SELECT id FROM t")).hasSize(1);
        Wait.millis(50);
      }
    }
    awaitRows("1|a|null", "2|b|7");
    awaitNoWait();
  }

  @Test
  void aSweepWaitsForAPartitionWhoseReadsAreLate() {
    broker.createTopic(topic, 2);
    send(0, t.create(1, 1, "a"), t.create(2, 9, "gone"));
    send(1, t.create(3, 2, "b"), t.create(4, 3, "c"));
    sink.with("snapshot.reconcile", "true", "history.enabled", "true").deploy().awaitCaughtUp();
    send(0, t.read(5, "last", 1, "a"));
    awaitWaitFor("late reads", "partition 1", "sweep of public.t");
    Wait.millis(25_000);
    assertThat(rows()).hasSize(4);
    send(1, t.read(5, "first", 2, "b"), t.read(5, "true", 3, "c"), t.update(6, 3, "moved on"));
    awaitRows("1|a", "2|b", "3|moved on");
    assertThat(target.rows("SELECT id FROM t__history WHERE _pawl_op = 'D'")).containsExactly("9");
    awaitNoWait();
  }

  @Test
  void aSweepThatAForeignKeyBlocksShowsAndGoesOnOnceItIsFree() {
    target.run(
        "CREATE TABLE t (id int PRIMARY KEY, v text); CREATE TABLE mine (id int REFERENCES t)");
    sink.with("snapshot.reconcile", "true");
    start(t.create(1, 1, "a"), t.create(2, 2, "b"));
    target.run("INSERT INTO mine VALUES (2)");
    send(0, t.read(5, "last", 1, "a"));
    awaitWaitFor("foreign key", "mine_id_fkey");
    target.run("DELETE FROM mine");
    awaitRows("1|a");
  }

  @Test
  void aStatementMayOutlastTheLimitOnSilence() {
    createMirrorWithTrigger("PERFORM nextval('runs'), pg_sleep(6)");
    target.run("CREATE SEQUENCE runs");
    sink.with("connection.url", target.url() + "?socketTimeout=2");
    start(t.create(1, 1, "a"));
    assertThat(target.value("SELECT last_value FROM runs")).isEqualTo("1");
  }

  @Test
  @EnabledIfSystemProperty(named = "pawl.pgbouncer", matches = ".+")
  void aPoolerThatKnowsNoPreparedStatementsWorks() {
    try (PgBouncer pooler = new PgBouncer(target)) {
      broker.createTopic(topic, 2);
      sink.with("connection.url", pooler.url(), "tasks.max", "2", "history.enabled", "true")
          .deploy();
      for (int i = 1; i <= 12; i++) {
        // A key change has the old row fetched through a cursor.
        send(
            i % 2,
            t.create(10L * i, i, "v"),
            t.delete(10L * i + 1, i).ofKeyChange(),
            t.create(10L * i + 1, 100 + i, Events.TOAST).ofKeyChange());
        sink.awaitCaughtUp();
      }
      assertThat(target.rows("SELECT count(*), min(id), min(v) FROM t"))
          .containsExactly("12|101|v");
      assertThat(
              Worker.shared()
                  .process()
                  .output()
                  .lines()
                  .filter(
                      line ->
                          line.contains("pawl-writer-" + sink.name + "]")
                              && line.contains("prepared")))
          .isEmpty();
    }
  }
}
