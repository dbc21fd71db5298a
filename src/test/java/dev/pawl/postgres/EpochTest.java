package dev.pawl.postgres;

import static org.assertj.core.api.Assertions.assertThat;

import dev.pawl.simulation.ScriptedTest;
import dev.pawl.stack.Events;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** `pawl accept` reorders a log only where it went back, and then on every partition alike. */
class EpochTest extends ScriptedTest {
  private void assertStepsBack(Events.Event... events) {
    assertThat(task.stopOn(events)).startsWith("source_position_regressed");
  }

  private void assertEndsWith(String... rows) {
    task.drain();
    assertThat(task.rows("t")).containsExactly(rows);
    task.assertReplayChangesNothing();
  }

  @ParameterizedTest
  @ValueSource(booleans = {false, true})
  void anAcceptDuringASnapshotSweepsNoneOfIt(boolean reconcile) {
    task.with("snapshot.reconcile", Boolean.toString(reconcile))
        .apply(t.read(5, "first", 1, "a").fromMySql(), t.read(5, "true", 2, "b").fromMySql());
    task.accept();
    task.apply(t.read(5, "true", 3, "c").fromMySql(), t.read(5, "last", 4, "d").fromMySql());
    assertEndsWith("1|a", "2|b", "3|c", "4|d");
  }

  @ParameterizedTest
  @ValueSource(ints = {0, 1})
  void anAcceptAroundATruncateKeepsItsOrder(int ahead) {
    task.add(0, t.create(1, 1, "a"), t.create(3, 2, "b")).add(1, t.truncate(2));
    task.drainOnly(ahead);
    task.accept();
    assertEndsWith("2|b");
  }

  @Test
  void aTruncateAfterAFailoverIsApplied() {
    task.apply(t.create(500, 1, "old").inBinlog(3).at(100));
    assertStepsBack(
        t.truncate(100).inBinlog(1).at(110), t.create(200, 2, "new").inBinlog(1).at(111));
    task.accept();
    assertEndsWith("2|new");
  }

  @Test
  void aChangeWithinTheSecondOfTheLastIsApplied() {
    task.apply(t.create(500, 1, "old").inBinlog(3).at(100));
    task.add(
        1,
        t.create(600, 2, "old").inBinlog(3).at(100),
        t.update(150, 2, "new").inBinlog(1).at(100));
    task.add(0, t.update(100, 1, "new").inBinlog(1).at(100));
    assertStepsBack();
    task.accept();
    assertEndsWith("1|new", "2|new");
  }

  @Test
  void aNewServerShowsAFailoverThoughItsClockIsBehind() {
    task.apply(t.create(500, 1, "old").inBinlog(3).at(100).source("server_id", 1L));
    assertStepsBack(t.update(100, 1, "new").inBinlog(1).at(90).source("server_id", 2L));
    task.accept();
    assertEndsWith("1|new");
  }

  @ParameterizedTest
  @ValueSource(booleans = {false, true})
  void aQuietPartitionsFirstChangesFromTheNewLogCanBeReplayed(boolean rejected) {
    target.run("CREATE TABLE t (id int PRIMARY KEY, v varchar(3))");
    Events other = new Events("u", "id", Events.INT);
    task.with("errors.tolerance", "all").add("u", other.create(500, 1).at(100)).drain();
    task.apply(t.truncate(100).at(200), t.create(110, 2, rejected ? "long" : "new").at(210));
    task.add("u", other.create(120, 2).at(220));
    assertStepsBack();
    task.accept();
    task.drain();
    target.run("ALTER TABLE t ALTER v TYPE text");
    task.replay();
    assertEndsWith(rejected ? "2|long" : "2|new");
  }

  @Test
  void aTruncateOnAQuietPartitionIsNotLost() {
    task.add(0, t.create(500, 1, "old").inBinlog(3).at(100))
        .add(1, t.truncate(100).inBinlog(1).at(110));
    assertThat(task.drainOnly(1)).as("held").isTrue();
    task.drainOnly(0);
    assertStepsBack();
    task.accept();
    assertEndsWith();
  }

  @Test
  void aRowThatAQuietPartitionTookBeforeTheStopOutlivesAnEarlierTruncate() {
    task.apply(t.create(500, 1, "old").inBinlog(3).at(100));
    task.add(1, t.create(200, 2, "new").inBinlog(1).at(110)).drain();
    assertStepsBack(t.truncate(100).inBinlog(1).at(110));
    task.accept();
    assertEndsWith("2|new");
  }

  @Test
  void aTruncateThatAQuietPartitionTookBeforeTheStopRemovesTheOldLogsRows() {
    task.with("history.enabled", "true")
        .add(1, t.create(10, 9, "long ago").inBinlog(1).at(1), t.truncate(100).inBinlog(1).at(110))
        .drain();
    task.apply(t.create(500, 1, "old").inBinlog(3).at(100));
    assertStepsBack(t.create(200, 2, "new").inBinlog(1).at(120));
    task.accept();
    assertEndsWith("2|new");
    assertThat(task.rows("t__as_of('infinity')")).containsExactly("2|new");
  }

  @Test
  void repeatsWithinOneSecondAreNoStep() {
    Events.Event[] published = {
      t.create(100, 1, "a").inBinlog(1).at(7),
      t.truncate(200).inBinlog(1).at(7),
      t.create(10, 1, "b").inBinlog(2).at(7),
      t.update(20, 1, "c").inBinlog(2).at(7)
    };
    task.add(1, t.create(300, 2, "other").inBinlog(1).at(7));
    task.applyEach(published);
    task.add(1, published[1]).applyEach(published);
    assertEndsWith("1|c", "2|other");
  }

  @Test
  void aChangeThatMovedToAnotherPartitionCanRepeatThere() {
    Events.Event moved = t.create(200, 1, "a").inBinlog(1).at(7);
    task.add(1, moved).drain();
    task.applyEach(
        t.create(100, 2, "b").inBinlog(1).at(6), t.update(300, 2, "B").inBinlog(1).at(7));
    task.applyEach(moved, t.update(400, 1, "A").inBinlog(1).at(7), moved);
    assertEndsWith("1|A", "2|B");
  }

  @Test
  void aSnapshotOfARestoredSourceBringsItsNewColumn() {
    task.apply(t.create(500, 1, "old").at(100));
    task.pass(60_000);
    task.apply(
        new Events("t", "id", Events.INT, "v", Events.TEXT, "n", Events.INT)
            .read(100, "last", 1, "read", 7)
            .at(160));
    assertEndsWith("1|read|7");
  }

  @Test
  void aTruncateShowsARestoreThatOnlyASnapshotCameBefore() {
    task.apply(t.read(500, "last", 1, "read").source("sequence", "[null,\"500\"]").at(100));
    assertStepsBack(t.truncate(100).at(200), t.create(200, 2, "new").at(201));
    task.accept();
    assertEndsWith("2|new");
  }

  @Test
  void aSkippedChangeCanBeginASecondAndComeAgain() {
    Events.Event bad = t.create(200, 2, "\0").inBinlog(1).at(7);
    task.add(0, t.create(100, 1, "a").inBinlog(1).at(6), bad);
    assertThat(task.stopOn()).startsWith("unstorable_value");
    task.skip(0, 2);
    task.add(0, t.update(300, 2, "b").inBinlog(1).at(7), bad).drain();
    assertThat(task.rows("t")).containsExactly("1|a", "2|b");
  }

  @Test
  void aSnapshotThatSpansTheStopLosesNoRow() {
    task.with("snapshot.reconcile", "true")
        .apply(
            t.create(500, 1, "old").inBinlog(3).at(100),
            t.create(600, 3, "gone").inBinlog(3).at(101));
    task.apply(t.read(100, "first", 1, "read").inBinlog(1).at(110));
    assertStepsBack(t.create(200, 4, "new").inBinlog(1).at(120));
    task.accept();
    task.add(1, t.read(100, "last", 2, "read").inBinlog(1).at(110));
    assertEndsWith("1|read", "2|read", "4|new");
  }

  @ParameterizedTest
  @ValueSource(ints = {0, 1})
  void aBlockingSnapshotWithTheSlotsFirstPositionOutlivesAnEarlierTruncate(int ahead) {
    task.apply(t.read(1, "last", 9, "truncated"));
    task.add(0, t.truncate(10))
        .add(1, t.read(1, "first", 1, "a").at(20), t.read(1, "last", 2, "b").at(20));
    task.drainOnly(ahead);
    assertEndsWith("1|a", "2|b");
    task.apply(t.truncate(30));
    assertEndsWith();
  }

  @Test
  void aSkippedChangeOfTheNewLogIsReplayedInTheNewEpoch() {
    task.applyEach(t.create(100, 1, "old"), t.truncate(110));
    assertThat(task.stopOn(t.create(10, 2, "\0").at(200))).startsWith("source_position_regressed");
    task.accept();
    assertThat(task.stopOn()).startsWith("unstorable_value");
    task.skip(0, 3);
    task.apply(t.update(11, 2, "mended").at(201));
    task.assertReplayChangesNothing();
    assertThat(task.rows("t")).containsExactly("2|mended");
  }

  @Test
  void aRepeatOfASkippedBinlogChangeIsNoStepBack() {
    task.apply(t.create(1, 1, "a").fromMySql());
    task.add(0, t.create(20, 2, "skipped").fromMySql().at(9)).skip(0, 2);
    task.applyEach(
        t.create(21, 3, "c").fromMySql().at(9), t.create(20, 2, "skipped").fromMySql().at(9));
    assertThat(task.rows("t")).containsExactly("1|a", "2|skipped", "3|c");
  }

  @Test
  void aTruncateOfTheNewLogKeepsALaterRowWhoseKeyTheOldLogHadRead() {
    Events other = new Events("other", "id", Events.INT);
    task.add(0, t.read(100, "first", 1, "old"), t.read(100, "last", 2, "old"))
        .add(1, other.create(101, 1))
        .drain();
    task.applyEach(t.truncate(10).at(150), t.create(11, 1, "new").at(152));
    assertThat(task.add(1, other.create(12, 2).at(153)).stopOn())
        .startsWith("source_position_regressed");
    task.accept();
    task.drain();
    assertThat(task.rows("t")).containsExactly("1|new");
  }

  @Test
  void aSnapshotAfterARestoreSweepsWhatOnlyASnapshotBeforeItHad() {
    task.with("snapshot.reconcile", "true")
        .apply(t.read(100, "first", 1, "old"), t.read(100, "last", 2, "lost"));
    task.apply(t.read(10, "last", 1, "new").at(200));
    assertThat(task.rows("t")).containsExactly("1|new");
  }

  @Test
  void aKeyThatOnlyTheNewLogsSnapshotHasReadKeepsItsOldPositionsInTheOldEpoch() {
    task.apply(
        t.create(500, 1, "old").inBinlog(3).at(100), t.create(600, 2, "old").inBinlog(3).at(100));
    task.apply(
        t.read(100, "first", 1, "read").inBinlog(1).at(110),
        t.read(100, "last", 2, "read").inBinlog(1).at(110));
    task.add(
        1,
        t.update(200, 1, "new").inBinlog(1).at(115),
        t.update(300, 2, "new").inBinlog(1).at(120));
    assertStepsBack();
    task.accept();
    assertEndsWith("1|new", "2|new");
  }
}
