package dev.pawl.repair;

import static org.assertj.core.api.Assertions.assertThat;

import dev.pawl.postgres.jdbc.Db;
import dev.pawl.stack.Events;
import dev.pawl.stack.Postgres;
import java.time.Duration;
import java.util.Collections;
import java.util.List;
import org.apache.kafka.connect.data.Schema;
import org.apache.kafka.connect.data.SchemaBuilder;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;

/** What a connector with `source.url` does by itself. */
class AuditTest extends RepairedTest {
  @BeforeEach
  void giveTheSource() {
    task.with("source.url", source.url());
  }

  @Test
  void aTableInDoubtIsMendedAtOnceAndAnEditedOneInItsTurn() {
    task.apply(
        commit(
            "CREATE TABLE t (id int PRIMARY KEY, v text); INSERT INTO t VALUES (1, 'a'), (2, 'a')",
            t.read(0, "last", 1, "a")));
    Audit daily = audit(Duration.ofDays(1));
    run(daily, 3);
    assertThat(task.rows("t")).hasSize(1);
    task.apply(commit("INSERT INTO t VALUES (3, 'a')", t.update(0, 3, "a")));
    run(daily, 2);
    assertEqualAndSound("t");

    target.run("UPDATE t__versions SET v = 'edited'");
    run(daily, 2);
    run(audit(Duration.ZERO), 2);
    assertThat(target.count("t WHERE v = 'edited'")).isEqualTo(3);
    target.run("UPDATE pawl.audits SET audited_at = now() - interval '1 day'");
    run(daily, 2);
    assertEqualAndSound("t");
  }

  @Test
  void aChangeOfColumnsMakesATablesTurnCome() {
    fill();
    Audit daily = audit(Duration.ofDays(1));
    run(daily, 3);
    Events tokens =
        new Events(
            "t",
            "id",
            Events.INT,
            "v",
            Events.TEXT,
            "token",
            SchemaBuilder.string().defaultValue("").build());
    task.apply(
        commit(
            "ALTER TABLE t ADD token text NOT NULL DEFAULT lower('AB'); UPDATE t SET v = 'b' WHERE id = 1",
            tokens.update(0, 1, "b", "ab")));
    assertThat(doubts()).isEmpty();
    run(daily, 2);
    assertEqualAndSound("t");
  }

  @Test
  void anEmptyTableGetsAViewThatItsFirstRecordReplacesAndNoOtherTableIsMade() {
    task.with("topics.regex", "t|src\\.public\\..*");
    fill();
    source.run(
        "CREATE TABLE empty (id int PRIMARY KEY, v varchar(9), ssn text); CREATE TABLE filled AS SELECT 'secret' AS v; CREATE SCHEMA unread; CREATE TABLE unread.empty (id int); CREATE PUBLICATION p FOR TABLE t, empty, filled, unread.empty");
    assertThat(missing())
        .map(table -> table.sourceTable() + " " + table.hasRows())
        .containsExactly("public.empty false", "public.filled true");
    Audit audit = audit(Duration.ofSeconds(1));
    run(audit, 9);
    assertThat(target.count("empty")).isZero();
    assertThat(target.has("filled") || target.has("unread.empty")).isFalse();
    assertThat(doubts()).containsExactly("filled|never_sent");

    target.run("CREATE VIEW mine AS SELECT v FROM empty; GRANT SELECT ON empty TO PUBLIC");
    task.apply(
        commit(
            "INSERT INTO empty VALUES (1, 'a', 'secret'); DROP TABLE filled",
            new Events("empty", "id", Events.INT, "v", Events.TEXT).create(0, 1, "a")));
    run(audit, 7);
    assertThat(task.rows("empty")).containsExactly("1|a");
    assertThat(task.rows("mine")).containsExactly("a");
    assertThat(target.value("SELECT has_table_privilege('public', 'empty', 'SELECT')"))
        .isEqualTo("t");
    assertThat(doubts()).isEmpty();
  }

  @Test
  void aNullThatMayHideALargeValueKeepsItAndHasItsRowReadAgain() {
    Events series =
        new Events("t", "id", Events.INT, "points", Events.array(Schema.OPTIONAL_FLOAT64_SCHEMA));
    List<Double> points = Collections.nCopies(500, 1.5);
    task.apply(
        commit(
            "CREATE TABLE t (id int PRIMARY KEY, points float8[]); INSERT INTO t SELECT k, array_fill(1.5, '{500}') FROM generate_series(1, 2) k",
            series.create(0, 1, points),
            series.create(0, 2, points)));
    task.apply(
        commit(
            "UPDATE t SET points = NULL WHERE id = 2",
            series.update(0, 1, null),
            series.update(0, 2, null)));
    assertThat(target.count("t WHERE points IS NOT NULL")).isEqualTo(2);
    assertThat(doubts()).containsExactly("t|hidden_value");
    run(audit(Duration.ZERO), 2);
    assertThat(target.count("pawl.queued_keys")).isZero();
    assertEqualAndSound("t");
  }

  @Test
  void whatAnEditHasTakenFromARecordStopsNoTask() {
    String ddl =
        "CREATE TABLE t (id int PRIMARY KEY, v text UNIQUE); CREATE TABLE child (id int PRIMARY KEY, parent int REFERENCES t);";
    target.run(ddl);
    task.apply(
        commit(
            ddl + "INSERT INTO t VALUES (1, 'a'), (2, 'b'), (3, 'c'), (4, 'd')",
            t.create(0, 1, "a"),
            t.create(0, 2, "b"),
            t.create(0, 3, "c"),
            t.create(0, 4, "d")));
    target.run("DELETE FROM t WHERE id < 3; INSERT INTO t VALUES (9, 'e')");
    task.apply(
        commit(
            "INSERT INTO child VALUES (1, 2)",
            new Events("child", "id", Events.INT, "parent", Events.INT).create(0, 1, 2)));
    run(audit(Duration.ZERO), 2);
    assertEqualAndSound("t", "child");
    target.run("DELETE FROM t WHERE id = 1; INSERT INTO t VALUES (9, 'e')");
    task.apply(
        commit("INSERT INTO t VALUES (5, 'e')", t.update(0, 1, Events.TOAST), t.create(0, 5, "e")));
    assertThat(doubts()).containsExactly("t|rejected_record");
    run(audit(Duration.ZERO), 2);
    task.apply(commit("SELECT", t.update(0, 1, Events.TOAST)));
    assertEqualAndSound("t", "child");
  }

  @Test
  void aReplayThatMeetsAnEditLeavesItToTheAudit() {
    fill();
    target.run("DELETE FROM t__versions WHERE id = 2");
    task.replay();
    assertThat(doubts()).containsExactly("t|missed_changes");
    assertThat(task.rows("t")).hasSize(3);
    run(audit(Duration.ZERO), 2);
    assertEqualAndSound("t");
  }

  @Test
  void aColumnThatWasJustExcludedIsNotReadAtTheSource() {
    fill();
    source.run("UPDATE t SET v = 'secret'; INSERT INTO t VALUES (5, 'secret')");
    task.with("field.exclude.list", "public.t:v").drain();
    assertThat(repair()).containsExactly("t EQUAL: 1 added, 0 changed, 0 removed");
    assertThat(target.everything()).doesNotContain("secret");
  }

  @Test
  void aSourceThatIsDownDelaysTheAuditAndShowsInStatus() {
    fill();
    task.apply(commit("INSERT INTO t VALUES (5, 'a'), (6, 'a')", t.update(0, 5, "a")));
    sourceAddress = new Db.Address(source.url() + "_absent", "postgres", Postgres.PASSWORD);
    Audit audit = audit(Duration.ZERO);
    run(audit, 2);
    assertThat(task.status().waits())
        .singleElement()
        .asString()
        .contains("the source")
        .doesNotContain(Postgres.PASSWORD);
    sourceAddress = source.address();
    run(audit, 4);
    assertThat(task.status().waits()).isEmpty();
    assertEqualAndSound("t");
  }
}
