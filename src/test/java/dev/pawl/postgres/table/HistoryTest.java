package dev.pawl.postgres.table;

import static org.assertj.core.api.Assertions.assertThat;

import dev.pawl.simulation.ScriptedTest;
import dev.pawl.stack.Events;
import java.util.List;
import java.util.stream.IntStream;
import org.apache.kafka.connect.data.Schema;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class HistoryTest extends ScriptedTest {
  private List<String> history() {
    return target.rows(
        "SELECT id, v, _pawl_op, extract(epoch FROM _pawl_source_time)::int FROM t__history ORDER BY id, _pawl_seq");
  }

  @ParameterizedTest
  @ValueSource(booleans = {false, true})
  void everyRealChangeAndNothingElse(boolean mirror) {
    if (mirror) {
      target.run("CREATE TABLE t (id int PRIMARY KEY, v text)");
    }
    task.with("history.enabled", "true");
    task.apply(
        t.create(1, 1, "a"),
        t.update(2, 1, ""),
        t.update(2, 1, ""),
        t.update(3, 1, ""),
        t.update(4, 1, null),
        t.delete(5, 1),
        t.create(6, 1, "back"),
        t.delete(7, 9));
    task.apply(t.update(8, 1, Events.TOAST), t.read(9, "incremental", 1, "back"));
    task.apply(t.create(10, 2, "b"), t.truncate(11));
    assertThat(history())
        .containsExactly(
            "1|a|U|1",
            "1||U|2",
            "1|null|U|4",
            "1|null|D|5",
            "1|back|U|6",
            "1|null|D|11",
            "2|b|U|10",
            "2|null|D|11");
    assertThat(
            target.rows(
                "SELECT actor, activated, changed, deactivated, offsets->0->>'from', offsets->0->>'to' FROM pawl.batches WHERE id IN (SELECT _pawl_batch FROM t__history) ORDER BY id"))
        .containsExactly("pipe|2|2|1|0|8", "pipe|1|0|2|10|12");
    assertThat(target.count("pawl.batches")).isEqualTo(2);
    assertThat(task.rows("t__as_of(to_timestamp(3))")).containsExactly("1|");
    assertThat(task.rows("t__as_of(to_timestamp(5))")).isEmpty();
    assertThat(task.rows("t__as_of(to_timestamp(10))")).containsExactly("1|back", "2|b");
    task.assertReplayChangesNothing();
  }

  @Test
  void anotherSpellingOfOneValueIsNoChangeEvenWithinABatch() {
    Events docs =
        new Events("t", "id", Events.INT, "v", Events.named(Schema.Type.STRING, "data.Json"));
    task.with("history.enabled", "true")
        .apply(docs.create(1, 1, "[1, 2]"), docs.update(2, 1, "[1,2]"));
    task.apply(
        docs.update(3, 1, Events.TOAST),
        docs.read(4, "incremental", 1, "[1, 2]"),
        docs.update(5, 1, "[\"a b\"]"),
        docs.update(6, 1, "[\"ab\"]"));
    assertThat(history()).containsExactly("1|[1, 2]|U|1", "1|[\"a b\"]|U|5", "1|[\"ab\"]|U|6");
  }

  @Test
  void periodsShowEachValueWithItsTimesAndFollowTheColumns() {
    task.with("history.enabled", "true")
        .apply(
            t.create(1, 1, "a"),
            t.update(2, 1, "b"),
            t.delete(3, 1),
            t.create(5, 1, "back"),
            t.create(6, 2, "c"),
            t.delete(7, 2));
    target.run(
        "CREATE VIEW mine AS SELECT id FROM t__periods; GRANT SELECT ON t__periods TO PUBLIC");
    task.apply(
        new Events("t", "id", Events.LONG, "v", Events.TEXT, "n", Events.INT)
            .update(8, 1L, "d", 9));
    task.apply(
        new Events("t", "id", Events.LONG, "w", Events.TEXT, "n", Events.INT)
            .update(9, 1L, "d", 9));
    assertThat(
            target.rows(
                "SELECT id, w, n, extract(epoch FROM _pawl_valid_from)::int, extract(epoch FROM _pawl_valid_to)::int, _pawl_deleted FROM t__periods ORDER BY 1, 4"))
        .containsExactly(
            "1|a|null|1|2|f",
            "1|b|null|2|3|t",
            "1|back|null|5|8|f",
            "1|d|9|8|null|f",
            "2|c|null|6|7|t");
    assertThat(target.count("mine")).isEqualTo(5);
    assertThat(target.value("SELECT has_table_privilege('public', 't__periods', 'SELECT')"))
        .isEqualTo("t");
  }

  @Test
  void periodsAgreeWithAsOfWhereSourceTimesGoBack() {
    task.with("history.enabled", "true")
        .applyEach(
            t.create(1, 1, "a"),
            t.read(9, "incremental", 1, "b"),
            t.update(5, 1, "c"),
            t.update(12, 1, "d"));
    assertThat(
            target.rows(
                "SELECT at, v FROM generate_series(0, 13) at, t__periods WHERE tstzrange(_pawl_valid_from, _pawl_valid_to) @> to_timestamp(at) ORDER BY 1"))
        .hasSize(13)
        .isEqualTo(
            target.rows(
                "SELECT at, v FROM generate_series(0, 13) at, t__as_of(to_timestamp(at)) ORDER BY 1"));
  }

  @Test
  void aRelationOfTheUsersKeepsTheNameOfThePeriods() {
    target.run("CREATE VIEW t__periods AS SELECT 'mine' AS v");
    task.with("history.enabled", "true").applyEach(t.create(1, 1, "a"), t.update(2, 1, "b"));
    assertThat(task.rows("t__periods")).containsExactly("mine");
  }

  @Test
  void toastValuesAreFilledIn() {
    Events docs = new Events("t", "id", Events.INT, "v", Events.TEXT, "n", Events.INT);
    task.with("history.enabled", "true").apply(docs.create(1, 1, "big", 0));
    task.apply(
        docs.update(2, 1, Events.TOAST, 1),
        docs.update(3, 1, Events.TOAST, 2),
        docs.update(4, 1, "new", 2),
        docs.update(5, 1, Events.TOAST, 3));
    assertThat(history())
        .containsExactly("1|big|U|1", "1|big|U|2", "1|big|U|3", "1|new|U|4", "1|new|U|5");
  }

  @Test
  void startsFromTheCurrentRowsEachTimeItIsTurnedOn() {
    task.apply(t.create(1, 1, "a"), t.create(2, 2, "b"), t.delete(3, 2));
    task.with("history.enabled", "true").apply(t.create(4, 3, "c"));
    task.with("history.enabled", "false").apply(t.delete(5, 1), t.update(6, 3, "unseen"));
    task.with("history.enabled", "true").apply(t.update(7, 3, "seen"));
    assertThat(history())
        .containsExactly("1|a|U|1", "1|null|D|5", "3|c|U|4", "3|unseen|U|6", "3|seen|U|7");
    assertThat(target.count("t__history WHERE _pawl_batch NOT IN (SELECT id FROM pawl.batches)"))
        .isZero();
  }

  @Test
  void aSweepLeavesADelete() {
    task.with("history.enabled", "true")
        .with("snapshot.reconcile", "true")
        .applyEach(t.create(1, 1, "a"), t.read(5, "last", 2, "b"));
    assertThat(history()).containsExactly("1|a|U|1", "1|null|D|5", "2|b|U|5");
  }

  @Test
  void oneKeyIsFoundByTheIndexBeforeAndAfterItsTypeChanges() {
    Events texts = new Events("t", "id", Events.TEXT, "v", Events.TEXT);
    task.with("history.enabled", "true")
        .apply(
            IntStream.range(1, 3000)
                .mapToObj(i -> texts.create(i, "" + i, "v"))
                .toArray(Events.Event[]::new));
    assertFoundByTheIndex();

    target.run("DROP VIEW t; ALTER TABLE t__versions ALTER id TYPE integer USING id::integer");
    task.apply(t.update(3000, 7, "as a number"));
    assertThat(task.rows("t__as_of(now()) WHERE id = 7")).containsExactly("7|as a number");
    assertFoundByTheIndex();
  }

  private void assertFoundByTheIndex() {
    target.run("ANALYZE");
    for (String relation : List.of("t__as_of(now())", "t__periods")) {
      assertThat(
              String.join(
                  "\n", target.rows("EXPLAIN SELECT * FROM " + relation + " WHERE id = '7'")))
          .contains("Index Cond")
          .doesNotContain("Seq Scan", "Function Scan");
    }
  }
}
