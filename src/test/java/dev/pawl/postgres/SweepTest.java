package dev.pawl.postgres;

import static org.assertj.core.api.Assertions.assertThat;

import dev.pawl.model.TableName;
import dev.pawl.postgres.jdbc.Db;
import dev.pawl.postgres.meta.HistoryCounts;
import dev.pawl.prune.Pruner;
import dev.pawl.simulation.ScriptedTest;
import dev.pawl.stack.Events.Event;
import java.util.List;
import java.util.Optional;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Snapshots that follow one another, where MySQL's records do not say what kind each is. */
class SweepTest extends ScriptedTest {
  private static final String END_OF_TABLE = "last_in_data_collection";

  private Event read(long position, String marker, int id) {
    return t.read(position, marker, id, "v").fromMySql();
  }

  private List<String> doubts() {
    return target.rows("SELECT reason FROM pawl.doubts");
  }

  private Optional<Long> reconcile() {
    try (Db db = Db.connect(target.address(), false, 60)) {
      return db.inTransaction(
              () -> PostgresSnapshotStore.reconcile(db, TableName.parse("t"), "operator"))
          .map(HistoryCounts::deactivated);
    }
  }

  @ParameterizedTest
  @ValueSource(booleans = {false, true})
  void aRowThatOnlyADeadAttemptReadIsADoubtUntilAReconcile(boolean mirror) {
    if (mirror) {
      target.run("CREATE TABLE t (id int PRIMARY KEY, v text)");
    }
    task.apply(read(5, "first", 1), read(5, "true", 2), read(5, END_OF_TABLE, 3));
    task.apply(read(9, "first", 1), read(9, END_OF_TABLE, 3));
    assertThat(task.rows("t")).containsExactly("1|v", "2|v", "3|v");
    assertThat(doubts()).containsExactly("restarted_snapshot");

    assertThat(reconcile()).contains(1L);
    task.assertReplayChangesNothing();
    assertThat(task.rows("t")).containsExactly("1|v", "3|v");
    assertThat(doubts()).isEmpty();
  }

  @Test
  void aReconcileEndsThatDoubtAmongShards() {
    task.with("table.name.map", ".*:t").with("shard.column", "shard");
    task.apply(
        read(5, "first", 1),
        read(5, END_OF_TABLE, 2),
        read(5, END_OF_TABLE, 1).source("table", "u"));
    task.apply(read(9, END_OF_TABLE, 1), read(9, END_OF_TABLE, 1).source("table", "u"));
    assertThat(doubts()).containsExactly("restarted_snapshot");

    assertThat(reconcile()).contains(1L);
    assertThat(task.rows("t")).hasSize(2);
    assertThat(doubts()).isEmpty();
  }

  @ParameterizedTest
  @ValueSource(strings = {"true", END_OF_TABLE})
  void aSnapshotOfAReplacementIsNoSecondAttempt(String marker) {
    task.apply(read(5, "first", 1), read(5, marker, 2));
    task.stopOn(read(9, "last", 1).source("name", "other"));
    task.accept();
    task.drain();
    assertThat(task.rows("t")).containsExactly("1|v", "2|v");
    assertThat(reconcile()).contains(1L);
  }

  @Test
  void aConnectorThatReconcilesNeedsNoDoubt() {
    task.with("snapshot.reconcile", "true").apply(read(5, "first", 1), read(5, END_OF_TABLE, 2));
    task.apply(read(9, END_OF_TABLE, 1));
    assertThat(task.rows("t")).containsExactly("1|v");
    assertThat(doubts()).isEmpty();
  }

  @Test
  void aSecondAttemptThatHasEveryRowIsNoDoubtThoughOneComesLate() {
    task.add(1, read(5, "first", 1)).apply(read(5, END_OF_TABLE, 2));
    task.add(0, read(9, END_OF_TABLE, 2)).pass(5_000);
    task.add(1, read(9, "first", 1)).drain();
    assertThat(task.rows("t")).containsExactly("1|v", "2|v");
    assertThat(doubts()).isEmpty();
  }

  @ParameterizedTest
  @ValueSource(booleans = {false, true})
  void aSnapshotThatEndedOrWasFollowedByChangesMayHaveAFilteredOneAfterIt(boolean ended) {
    task.apply(read(5, "first", 1), read(5, ended ? "last" : END_OF_TABLE, 2));
    if (!ended) {
      task.apply(t.update(7, 1, "new").fromMySql());
    }
    task.apply(read(9, "last", 1));
    assertThat(task.rows("t")).containsExactly("1|v", "2|v");
    assertThat(doubts()).isEmpty();
  }

  @ParameterizedTest
  @ValueSource(booleans = {false, true})
  void aSnapshotFromBeforeARestoreSweepsNoneOfTheNextOnesRows(boolean byConnector) {
    task.with("snapshot.reconcile", Boolean.toString(byConnector))
        .apply(
            read(500, "first", 1).at(100),
            read(500, "last", 2).at(100),
            read(9, "first", 1).at(200),
            read(9, "last", 3).at(200));
    if (!byConnector) {
      assertThat(reconcile()).contains(1L);
    }
    assertThat(task.rows("t")).containsExactly("1|v", "3|v");
    assertThat(doubts()).isEmpty();
  }

  @Test
  void suchASnapshotRaisesNoDoubtWhenItsTurnComesLast() {
    task.apply(
        read(500, "last", 1).at(100), read(9, "first", 1).at(200), read(9, "last", 3).at(200));
    assertThat(reconcile()).contains(0L);
    task.with("snapshot.reconcile", "true").drain();
    assertThat(task.rows("t")).containsExactly("1|v", "3|v");
    assertThat(doubts()).isEmpty();
  }

  @Test
  void aPruneKeepsTheNoteOfTheSnapshotAfterTheRestore() {
    task.apply(read(500, "last", 1).at(100), read(9, "last", 1).at(200));
    try (Db db = Db.connect(target.address(), false, 60)) {
      new Pruner(db, new Pruner.Options("operator", null, true, null, false), task.pace(true))
          .prune(List.of(TableName.parse("t")), line -> {});
    }
    assertThat(target.rows("SELECT began / 1000000 FROM pawl.snapshots")).containsExactly("200");
  }

  @Test
  void aReconcileWaitsForASnapshotThatIsArriving() {
    task.apply(read(5, "first", 1), read(5, "true", 2), read(5, "last", 3));
    task.apply(read(9, "first", 1));
    assertThat(reconcile()).isEmpty();

    task.apply(read(9, "last", 3));
    assertThat(reconcile()).contains(1L);
    assertThat(task.rows("t")).containsExactly("1|v", "3|v");
  }

  @ParameterizedTest
  @ValueSource(booleans = {false, true})
  void aReconcileDoesNotWaitForASnapshotThatWasGivenUp(boolean wasTakenAgain) {
    task.apply(read(5, "first", 1), read(5, "last", 2), read(9, "first", 1));
    task.apply(wasTakenAgain ? read(11, "last", 1) : t.delete(11, 2).fromMySql());
    assertThat(reconcile()).contains(wasTakenAgain ? 1L : 0L);
    assertThat(task.rows("t")).containsExactly("1|v");
  }
}
