package dev.pawl;

import static org.assertj.core.api.Assertions.assertThat;

import dev.pawl.stack.Events;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** `pawl accept` reorders a log only where it went back, and then on every partition alike. */
class EpochTest extends PipeTest {
  private void assertStepsBack(Events.Event... events) {
    assertThat(pipe.stopOn(events)).startsWith("source_position_regressed");
  }

  private void assertEndsWith(String... rows) {
    pipe.drain();
    assertThat(pipe.rows("t")).containsExactly(rows);
    pipe.assertReplayChangesNothing();
  }

  @ParameterizedTest
  @ValueSource(booleans = {false, true})
  void anAcceptDuringASnapshotSweepsNoneOfIt(boolean reconcile) {
    pipe.with("snapshot.reconcile", Boolean.toString(reconcile))
        .apply(t.read(5, "first", 1, "a").fromMySql(), t.read(5, "true", 2, "b").fromMySql());
    pipe.accept();
    pipe.apply(t.read(5, "true", 3, "c").fromMySql(), t.read(5, "last", 4, "d").fromMySql());
    assertEndsWith("1|a", "2|b", "3|c", "4|d");
  }

  @ParameterizedTest
  @ValueSource(ints = {0, 1})
  void anAcceptAroundATruncateKeepsItsOrder(int ahead) {
    pipe.add(0, t.create(1, 1, "a"), t.create(3, 2, "b")).add(1, t.truncate(2));
    pipe.drainOnly(ahead);
    pipe.accept();
    assertEndsWith("2|b");
  }

  @Test
  void aTruncateAfterAFailoverIsApplied() {
    pipe.apply(t.create(500, 1, "old").inBinlog(3).at(100));
    assertStepsBack(
        t.truncate(100).inBinlog(1).at(110), t.create(200, 2, "new").inBinlog(1).at(111));
    pipe.accept();
    assertEndsWith("2|new");
  }

  @Test
  void aChangeWithinTheSecondOfTheLastIsApplied() {
    pipe.apply(t.create(500, 1, "old").inBinlog(3).at(100));
    pipe.add(
        1,
        t.create(600, 2, "old").inBinlog(3).at(100),
        t.update(150, 2, "new").inBinlog(1).at(100));
    pipe.add(0, t.update(100, 1, "new").inBinlog(1).at(100));
    assertStepsBack();
    pipe.accept();
    assertEndsWith("1|new", "2|new");
  }

  @Test
  void aNewServerShowsAFailoverThoughItsClockIsBehind() {
    pipe.apply(t.create(500, 1, "old").inBinlog(3).at(100).source("server_id", 1L));
    assertStepsBack(t.update(100, 1, "new").inBinlog(1).at(90).source("server_id", 2L));
    pipe.accept();
    assertEndsWith("1|new");
  }

  @Test
  void aTruncateOnAQuietPartitionIsNotLost() {
    pipe.add(0, t.create(500, 1, "old").inBinlog(3).at(100))
        .add(1, t.truncate(100).inBinlog(1).at(110));
    assertThat(pipe.drainOnly(1)).as("held").isTrue();
    pipe.drainOnly(0);
    assertStepsBack();
    pipe.accept();
    assertEndsWith();
  }

  @Test
  void aRowThatAQuietPartitionTookBeforeTheStopOutlivesAnEarlierTruncate() {
    pipe.apply(t.create(500, 1, "old").inBinlog(3).at(100));
    pipe.add(1, t.create(200, 2, "new").inBinlog(1).at(110)).drain();
    assertStepsBack(t.truncate(100).inBinlog(1).at(110));
    pipe.accept();
    assertEndsWith("2|new");
  }

  @Test
  void aTruncateThatAQuietPartitionTookBeforeTheStopRemovesTheOldLogsRows() {
    pipe.with("history.enabled", "true")
        .add(1, t.create(10, 9, "long ago").inBinlog(1).at(1), t.truncate(100).inBinlog(1).at(110))
        .drain();
    pipe.apply(t.create(500, 1, "old").inBinlog(3).at(100));
    assertStepsBack(t.create(200, 2, "new").inBinlog(1).at(120));
    pipe.accept();
    assertEndsWith("2|new");
    assertThat(pipe.rows("t__as_of('infinity')")).containsExactly("2|new");
  }

  @Test
  void repeatsWithinOneSecondAreNoStep() {
    Events.Event[] published = {
      t.create(100, 1, "a").inBinlog(1).at(7),
      t.truncate(200).inBinlog(1).at(7),
      t.create(10, 1, "b").inBinlog(2).at(7),
      t.update(20, 1, "c").inBinlog(2).at(7)
    };
    pipe.add(1, t.create(300, 2, "other").inBinlog(1).at(7));
    pipe.applyEach(published);
    pipe.add(1, published[1]).applyEach(published);
    assertEndsWith("1|c", "2|other");
  }

  @Test
  void aSnapshotThatSpansTheStopLosesNoRow() {
    pipe.with("snapshot.reconcile", "true")
        .apply(
            t.create(500, 1, "old").inBinlog(3).at(100),
            t.create(600, 3, "gone").inBinlog(3).at(101));
    pipe.apply(t.read(100, "first", 1, "read").inBinlog(1).at(110));
    assertStepsBack(t.create(200, 4, "new").inBinlog(1).at(120));
    pipe.accept();
    pipe.add(1, t.read(100, "last", 2, "read").inBinlog(1).at(110));
    assertEndsWith("1|read", "2|read", "4|new");
  }

  @ParameterizedTest
  @ValueSource(ints = {0, 1})
  void aBlockingSnapshotWithTheSlotsFirstPositionOutlivesAnEarlierTruncate(int ahead) {
    pipe.apply(t.read(1, "last", 9, "truncated"));
    pipe.add(0, t.truncate(10))
        .add(1, t.read(1, "first", 1, "a").at(20), t.read(1, "last", 2, "b").at(20));
    pipe.drainOnly(ahead);
    assertEndsWith("1|a", "2|b");
    pipe.apply(t.truncate(30));
    assertEndsWith();
  }
}
