package dev.pawl.prune;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.pawl.model.InputException;
import dev.pawl.stack.Events;
import dev.pawl.stack.VendorRecords;
import java.util.HashSet;
import java.util.List;
import java.util.Random;
import java.util.Set;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

class PruneTest extends PrunedTest {
  @ParameterizedTest
  @CsvSource({"false,false", "true,false", "false,true"})
  void noRepeatAndNoReplayBringsARowBack(boolean mirror, boolean mysql) {
    if (mirror) {
      target.run("CREATE TABLE t (id int PRIMARY KEY, v text)");
    }
    Events.Event[] stream = {
      t.read(1, "last", 1, "a"),
      t.create(2, 2, "b"),
      t.create(3, 3, "c"),
      t.update(4, 2, Events.TOAST),
      t.delete(5, 1),
      t.delete(6, 2)
    };
    Stream.of(stream).filter(event -> mysql).forEach(Events.Event::fromMySql);
    task.with("history.enabled", "true").apply(stream);
    running = false;
    assertThat(prune(new Pruner.Options("operator", null, true, null, true)))
        .contains("2 tombstones dropped");
    assertThat(target.count("t__versions")).isEqualTo(3);
    assertThat(pruneTombstones()).contains("2 tombstones dropped");
    assertThat(target.rows("SELECT actor FROM pawl.batches WHERE kind = 'prune'"))
        .containsExactly("operator");

    for (Events.Event event : stream) {
      task.apply(event);
      assertThat(target.rows("SELECT id FROM t__versions")).containsExactly("3");
    }
    task.assertReplayChangesNothing();
    task.apply(mysql ? t.create(7, 2, "again").fromMySql() : t.create(7, 2, "again"));
    assertThat(task.rows("t")).containsExactly("2|again", "3|c");
    assertThat(task.faults("t")).isEmpty();
  }

  @Test
  void aLateFirstDeliveryOnAnotherPartitionApplies() {
    task.add(1, t.create(1, 1, "a")).apply(t.create(3, 2, "b"), t.delete(9, 2));
    assertThat(pruneTombstones()).contains("1 tombstones dropped");
    task.pass(1_000);
    task.add(1, t.create(5, 3, "unsent")).drain();
    assertThat(task.rows("t")).containsExactly("1|a", "3|unsent");
    assertThat(doubts()).isEmpty();
  }

  @Test
  void aRepeatOnAnAddedPartitionIsPassedOverAndLeavesADoubt() {
    task.apply(t.create(1, 1, "a"), t.delete(2, 1));
    pruneTombstones();
    task.pass(1_000);
    task.add(1, t.create(1, 1, "a"), t.create(3, 2, "new")).drain();
    assertThat(task.rows("t")).containsExactly("2|new");
    assertThat(doubts()).containsExactly("pruned_key");
    task.assertReplayChangesNothing();
  }

  @Test
  void aKeyThatCanComeThroughAnotherTopicWaitsForThatToCatchUp() {
    Events old = new Events("old", "id", Events.INT, "v", Events.TEXT);
    task.with("table.name.map", "public\\.(old|t):t")
        .add("old", old.create(1, 1, "a"))
        .add("t", t.delete(9, 1))
        .drain();
    task.add("old", old.update(2, 1, "late"));
    running = false;
    assertThat(pruneTombstones())
        .contains("0 tombstones dropped", "1 tombstones kept, because older changes");
    running = true;
    assertThat(pruneTombstones()).contains("1 tombstones dropped");
    assertThat(task.rows("t")).isEmpty();
    task.assertReplayChangesNothing();
  }

  @Test
  void aRejectedRecordKeepsTheTombstonesUntilItIsReplayed() {
    target.run("CREATE TABLE t (id int PRIMARY KEY, v varchar(1))");
    task.with("errors.tolerance", "all")
        .apply(t.create(1, 1, "long"), t.create(2, 2, "long"), t.update(3, 2, "b"), t.delete(4, 2));
    assertThat(pruneTombstones()).contains("1 tombstones kept, because it is in doubt");
    target.run("ALTER TABLE t ALTER v TYPE text");
    task.replay();
    target.run("DELETE FROM pawl.doubts WHERE reason = 'unknown_key'");
    assertThat(pruneTombstones()).contains("1 tombstones dropped");
    assertThat(task.rows("t")).containsExactly("1|long");
    task.assertReplayChangesNothing();
  }

  @Test
  void someTombstonesStay() {
    task.apply(t.create(1, 1, "a"), t.nullValue(1), t.create(2, 2, "b"), t.delete(3, 2));
    Events other = new Events("other", "id", Events.INT);
    task.add(
            "other",
            other.create(1, 1).source("connector", "db2"),
            other.delete(2, 1).source("connector", "db2"))
        .drain();
    assertThat(prune(new Pruner.Options("operator", null, true, time("1 day"), false)))
        .contains(
            "public.other: 1 tombstones kept, because they are ordered by Kafka offset",
            "public.t: 1 tombstones kept, because they were deleted by a null value",
            "public.t: 1 tombstones kept, because they were written since");
  }

  @Test
  void truncatedAndSweptKeysGoToo() {
    task.with("snapshot.reconcile", "true")
        .applyEach(
            t.create(1, 1, "a"),
            t.truncate(2),
            t.read(3, "last", 2, "b"),
            t.read(5, "last", 3, "c"));
    assertThat(pruneTombstones()).contains("2 tombstones dropped", "1 snapshot notes");
    task.apply(t.create(1, 1, "a"), t.read(3, "last", 2, "b"));
    assertThat(target.rows("SELECT id FROM t__versions")).containsExactly("3");
    task.assertReplayChangesNothing();
  }

  @Test
  void aRebuildClearsTheMarks() {
    task.apply(t.create(1, 1, "a"), t.create(2, 2, "b"), t.delete(3, 2));
    pruneTombstones();
    target.run("DROP TABLE t__versions CASCADE");
    task.replay();
    assertThat(task.rows("t")).containsExactly("1|a");
  }

  @Test
  void rowsWithoutAKeyGoWithTheirDeletes() {
    Events.Event[] stream = {
      t.create(1, 1, "a").keyless(),
      t.create(2, 1, "a").keyless(),
      t.create(3, 2, "b").keyless(),
      t.delete(4, 1, "a").keyless(),
      t.update(5, 2, "c").from(2, "b").keyless()
    };
    IntStream.range(0, stream.length).forEach(i -> stream[i].inTransaction(i + 1, 1));
    task.apply(stream);
    assertThat(pruneTombstones()).contains("4 tombstones dropped");
    task.apply(stream);
    assertThat(task.rows("t")).containsExactly("1|a", "2|c");
    assertThat(target.count("t__versions")).isEqualTo(2);
    assertThat(task.faults("t")).isEmpty();
    task.assertReplayChangesNothing();
  }

  @Test
  void aRepeatOfTheLastPrunedTransactionAddsNoRowWithoutAKey() {
    Events.Event[] transaction = {
      t.create(1, 1, "a").keyless(), t.create(2, 2, "b").keyless(), t.delete(3, 1, "a").keyless()
    };
    for (int i = 0; i < transaction.length; i++) {
      transaction[i] =
          transaction[i].under(VendorRecords.sqlServer("t", 100, i + 1, 1_000_000, null));
    }
    task.apply(transaction);
    assertThat(pruneTombstones()).contains("2 tombstones dropped");

    task.apply(transaction);
    assertThat(task.rows("t")).containsExactly("2|b");
    assertThat(task.faults("t")).singleElement().asString().contains("pruned_key");
    task.assertReplayChangesNothing();
  }

  @Test
  void asOfStaysRightFromTheCutOnAndRefusesEarlierTimes() {
    Random random = new Random(1);
    task.with("history.enabled", "true").with("batch.size", "5");
    Set<Integer> live = new HashSet<>();
    for (int second = 1; second <= 100; second++) {
      int id = random.nextInt(8);
      task.add(
          0,
          live.add(id)
              ? t.create(second, id, "v" + second)
              : random.nextBoolean() && live.remove(id)
                  ? t.delete(second, id)
                  : t.update(second, id, "v" + second));
    }
    task.drain();
    target.run(
        "CREATE VIEW mine AS SELECT * FROM t__as_of(now()); CREATE ROLE %1$s; GRANT SELECT ON t__history TO %1$s"
            .formatted(target.name()));
    String states =
        "SELECT at, s.* FROM generate_series(60, 101) at, t__as_of(to_timestamp(at)) s ORDER BY 1, 2";
    List<String> before = target.rows(states);

    assertThat(pruneHistory(60))
        .containsPattern("5\\d history rows from before 1970-01-01T00:01:00");
    pruneHistory(30);
    assertThat(target.rows(states)).isEqualTo(before);
    assertThat(target.count("t__history WHERE _pawl_source_time <= to_timestamp(60)"))
        .isEqualTo(target.count("t__as_of(to_timestamp(60))"));
    assertThat(target.rows("SELECT id FROM pawl.batches WHERE kind = 'changes' ORDER BY 1"))
        .isEqualTo(target.rows("SELECT DISTINCT _pawl_batch FROM t__history ORDER BY 1"))
        .hasSizeLessThan(15);
    task.apply(
        new Events("t", "id", Events.INT, "v", Events.TEXT, "n", Events.INT)
            .create(200, 9, "wider", 1));
    assertThatThrownBy(
            () ->
                target.run(
                    "SET ROLE "
                        + target.name()
                        + "; SELECT FROM t__as_of(to_timestamp(59)) WHERE id = 99"))
        .hasMessageContaining("has been pruned");
    assertThat(target.count("mine")).isEqualTo(target.count("t"));
    assertThat(task.faults("t")).isEmpty();
  }

  @Test
  void aParkedRowGoesOnceEveryPartitionHasPassedIt() {
    task.add(1, t.create(1, 9, "z"))
        .apply(t.create(2, 1, "a"), t.delete(3, 1).ofKeyChange(), t.create(4, 2, "b"));
    assertThat(pruneTombstones()).contains("0 parked rows");
    task.add(1, t.update(5, 9, "y")).drain();
    assertThat(pruneTombstones()).contains("1 parked rows");
    assertThat(target.count("pawl.parked")).isZero();
  }

  @ParameterizedTest
  @ValueSource(strings = {"01/02/2026", "2026-13-45", "soon", "9999-01-01", "-3 days"})
  void aTimeThatIsUnclearOrToComeIsRefused(String text) {
    assertThatThrownBy(() -> time(text))
        .isInstanceOf(InputException.class)
        .hasMessageContaining("--history-before");
  }
}
