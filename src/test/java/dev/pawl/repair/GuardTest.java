package dev.pawl.repair;

import static org.assertj.core.api.Assertions.assertThat;

import dev.pawl.postgres.jdbc.Db;
import dev.pawl.rule.Repair;
import dev.pawl.rule.Version;
import dev.pawl.source.Position;
import dev.pawl.source.ReadPoint;
import dev.pawl.stack.Database;
import dev.pawl.stack.Events;
import dev.pawl.stack.Postgres;
import java.time.Duration;
import java.util.List;
import java.util.Set;
import java.util.function.BiFunction;
import org.apache.kafka.connect.data.SchemaBuilder;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** What a repair must never read, write or remove. */
class GuardTest extends RepairedTest {
  private String refusal() {
    List<String> before = target.tuples();
    String ended = repair().get(0);
    assertThat(ended).startsWith("t REFUSED: 0 added, 0 changed, 0 removed");
    assertThat(target.tuples()).isEqualTo(before);
    return ended;
  }

  private String everythingInTheTarget() {
    return target.value(
        "SELECT string_agg(query_to_xml('TABLE ' || oid::regclass, true, false, '')::text, '') FROM pg_class WHERE relkind = 'r' AND relnamespace IN ('public'::regnamespace, 'pawl'::regnamespace)");
  }

  @ParameterizedTest
  @CsvSource({"masked,true", "masked,false", "truncateLength,true", "truncateLength,false"})
  void aMaskedOrExcludedValueIsNeitherComparedNorCopied(String mark, boolean keyless) {
    Events people =
        new Events(
            "t",
            "id",
            Events.INT,
            "v",
            Events.TEXT,
            "card",
            SchemaBuilder.string().optional().parameter(mark, "3").build());
    Events.Event first = people.create(0, 1, "a", "***");
    task.with("history.enabled", "true")
        .apply(
            commit(
                "CREATE TABLE t (id int PRIMARY KEY, v text, card text, ssn text); INSERT INTO t VALUES (1, 'a', 'secret', 'secret')",
                keyless ? first.keyless() : first));
    assertThat(verify("t").ok()).isTrue();
    assertThat(verify("t").notes())
        .containsExactly(
            "column card is not compared: Debezium masks or truncates it",
            "column ssn is not compared: the records do not carry it");
    source.run("UPDATE t SET v = 'b'; INSERT INTO t VALUES (2, 'c', 'secret', 'secret')");
    assertThat(repair().get(0)).startsWith("t EQUAL");
    assertThat(task.rows("t")).containsExactly(keyless ? "1|b|null" : "1|b|***", "2|c|null");
    assertThat(everythingInTheTarget()).doesNotContain("secret");
  }

  @Test
  void aColumnThatIsNoLongerCarriedIsNotReadAndOneThatWasNotReadFollowsItsRecords() {
    Events wide = new Events("t", "id", Events.INT, "v", Events.TEXT, "ssn", Events.TEXT);
    task.apply(
        commit(
            "CREATE TABLE t (id int PRIMARY KEY, v text, ssn text); INSERT INTO t VALUES (1, 'a', NULL), (2, 'a', 'secret')",
            wide.create(0, 1, "a", null),
            t.create(0, 2, "a")));
    Events.Event[] onItsWay =
        commit(
            "ALTER TABLE t ADD n int; UPDATE t SET v = 'b', n = 7 WHERE id = 2",
            new Events("t", "id", Events.INT, "v", Events.TEXT, "n", Events.INT)
                .update(0, 2, "b", 7));
    source.run("UPDATE t SET v = 'c' WHERE id = 2");
    assertThat(repair()).containsExactly("t EQUAL: 0 added, 1 changed, 0 removed");
    task.apply(onItsWay);
    assertThat(task.rows("t")).containsExactly("1|a|null|null", "2|c|null|7");
  }

  @ParameterizedTest
  @CsvSource({"***,REFUSED", "sec,REFUSED", "secret,EQUAL"})
  void withoutSchemasTheValuesMustShowThatAColumnIsNotMasked(String sent, String state) {
    target.run("CREATE TABLE t (id int PRIMARY KEY, v text)");
    task.apply(
        commit(
            "CREATE TABLE t (id int PRIMARY KEY, v text); INSERT INTO t VALUES (1, 'secret'), (2, 'no'), (3, 'secret too')",
            t.create(0, 1, sent).schemaless(),
            t.create(0, 2, sent.equals("***") ? sent : "no").schemaless()));
    assertThat(repair().get(0)).startsWith("t " + state);
    assertThat(target.count("t WHERE v LIKE 'secret%'")).isEqualTo(state.equals("EQUAL") ? 2 : 0);
  }

  @Test
  void aMaskedKeyIsRefused() {
    Events masked =
        new Events(
            "t", "id", SchemaBuilder.string().optional().parameter("masked", "true").build());
    task.apply(
        commit(
            "CREATE TABLE t (id text PRIMARY KEY); INSERT INTO t VALUES ('secret')",
            masked.create(0, "a1b2")));
    assertThat(refusal()).contains("masks or truncates");
  }

  @Test
  void anotherDatabaseRemovesNothingAndClearsNoDoubt() {
    fill();
    task.apply(commit("INSERT INTO t VALUES (5, 'a')", t.update(0, 5, "a")));
    Database other = Postgres.shared().newDatabase();
    other.run("CREATE TABLE t AS SELECT k AS id, 'a' AS v FROM generate_series(1, 5) k");
    sourceAddress = other.address();
    assertThat(verify("t").equal()).isTrue();
    assertThat(doubts()).containsExactly("t|unknown_key");
    other.run("DELETE FROM t WHERE id = 5");
    assertThat(refusal()).contains("come from database " + source.name());
  }

  @Test
  void anotherServerWithTheSameDatabaseIsRefusedByItsLogAndByItsIdentifier() {
    // Nothing else writes to this server, so its log stays behind.
    Postgres server = Postgres.start(Postgres.DISPOSABLE);
    try {
      Database twin = server.newDatabase(source.name());
      twin.run("CREATE TABLE t AS SELECT k AS id, 'a' AS v FROM generate_series(1, 3) k");
      source.run("SELECT pg_switch_wal(); CREATE TABLE a (); SELECT pg_switch_wal()");
      fill();
      sourceAddress = twin.address();
      assertThat(refusal()).contains("has not come as far");
      sourceAddress = source.address();
      repair();
      sourceAddress = twin.address();
      assertThat(refusal()).contains("system identifier");
    } finally {
      server.stop();
    }
  }

  @Test
  void rowsThatRowSecurityHidesAreAnError() {
    fill();
    String role = "reader_" + source.name();
    source.run(
        "CREATE ROLE %1$s LOGIN PASSWORD 'x'; GRANT SELECT ON t TO %1$s; ALTER ROLE %1$s SET default_transaction_read_only = on"
            .formatted(role));
    sourceAddress = new Db.Address(source.url(), role, "x");
    target.run("DELETE FROM t__versions WHERE id = 1");
    assertThat(repair()).containsExactly("t EQUAL: 1 added, 0 changed, 0 removed");
    source.run("ALTER TABLE t ENABLE ROW LEVEL SECURITY; CREATE POLICY most ON t USING (id > 1)");
    assertThat(refusal()).contains("row-level security", "BYPASSRLS");
  }

  @ParameterizedTest
  @ValueSource(strings = {"DELETE FROM t WHERE id > 1", "DROP TABLE t"})
  void removingOverHalfOfATableNeedsTheFlagAndTheAuditNeverDoesIt(String loss) {
    fill();
    source.run(loss);
    assertThat(refusal()).contains("of 4 rows", "--allow-mass-delete");
    run(audit(Duration.ofMillis(1)), 4);
    assertThat(task.rows("t")).hasSize(4);
    assertThat(doubts()).containsExactly("t|differs_from_source");
    assertThat(task.status().waits()).singleElement().asString().contains("--allow-mass-delete");
    assertThat(repair("--allow-mass-delete").get(0)).startsWith("t EQUAL");
    assertThat(task.rows("t")).hasSizeLessThan(2);
    assertThat(doubts()).isEmpty();
  }

  @Test
  void soItDoesWithoutAKey() {
    task.apply(commit("CREATE TABLE t (id int, v text)", t.create(0, 1, "a").keyless()));
    assertThat(refusal()).contains("1 of 1 rows");
  }

  @Test
  void aTableThatWasHandedOverOrThatHasAnotherKindOfSourceIsRefused() {
    fill();
    source.run("DELETE FROM t WHERE id = 1");
    target.run("UPDATE pawl.tables SET state = state || '{\"handedOver\": true}'");
    assertThat(refusal()).contains("cutover");
    task.add(
            "u",
            commit(
                "CREATE TABLE u (id int)",
                new Events("u", "id", Events.INT).create(1, 1).fromMySql().source("schema", null)))
        .drain();
    assertThat(repair().get(1))
        .startsWith("u REFUSED")
        .contains("do not name a PostgreSQL database");
  }

  @Test
  void aStandbyMendsOnlyTheKeysWhoseChangesItHasReplayed() {
    Version written =
        new Version(
            Position.of(0, 90, 90, 2),
            700,
            1,
            Position.of(0, 90, 90, 2),
            5_000_000_000L,
            1,
            1,
            List.of(0),
            0,
            0,
            0,
            null,
            List.of());
    BiFunction<Long, String, Boolean> isNewer =
        (lsn, snapshot) ->
            new Repair(1, ReadPoint.onStandby(0, lsn, 5_000_000_000L, snapshot), Set.of())
                .isNewerThan(written);
    assertThat(isNewer.apply(80L, "701:701:")).isFalse();
    // A standby lists no open transaction, though this one may be.
    assertThat(isNewer.apply(100L, "700:705:")).isFalse();
    assertThat(isNewer.apply(100L, "701:705:")).isTrue();
    assertThat(
            ReadPoint.onPrimary(0, 100, 1, "4294967290:4294967300:4294967291")
                .sawChange(Position.of(0, 90, 90, 2), 1, -6))
        .as("across a wrap of the ids")
        .isTrue();
  }
}
