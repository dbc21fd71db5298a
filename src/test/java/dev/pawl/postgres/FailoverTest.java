package dev.pawl.postgres;

import static org.assertj.core.api.Assertions.assertThat;

import dev.pawl.simulation.ScriptedTest;
import dev.pawl.stack.Events;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** A source with global transaction ids moves to another server. */
class FailoverTest extends ScriptedTest {

  private static final long FIRST_COMMIT = 100_000_123;

  private void startOnServerOne() {
    task.add(0, t.create(500, 1, "a").inBinlog(3).withGtid(1, 5).source("ts_us", FIRST_COMMIT))
        .add(1, t.create(600, 2, "b").inBinlog(3).withGtid(1, 6).at(101))
        .drain();
  }

  private List<String> doubts() {
    return target.rows("SELECT table_name, reason FROM pawl.doubts");
  }

  private void assertEndsWith(String... rows) {
    task.drain();
    assertThat(task.rows("t")).containsExactly(rows);
    assertThat(doubts()).isEmpty();
    assertThat(target.rows("SELECT note FROM pawl.batches WHERE kind = 'failover'"))
        .containsExactly("source src is now written on server 2, and was on server 1");
    task.assertReplayChangesNothing();
  }

  @ParameterizedTest
  @CsvSource({
    "binlog.000001, 110, stop",
    "binlog.000001, 90, pause",
    "binlog.000007, 110, stop",
    "other-host.000001, 110, stop",
    "other-host.000001, 110, pause"
  })
  void theNewLogMayBeLowerOrHigherOrHaveAnotherNameOrClock(
      String file, long time, String failures) {
    task.with("table.failure.handling", failures);
    startOnServerOne();
    task.add(0, t.update(100, 1, "c").fromMySql().source("file", file).withGtid(2, 1).at(time))
        .add(1, t.delete(200, 2).fromMySql().source("file", file).withGtid(2, 2).at(time + 1));
    assertEndsWith("1|c");
  }

  @Test
  void theOldServersLastChangesMayComeFromTheNewLogWithinTheSameSecond() {
    startOnServerOne();
    task.add(1, t.update(700, 2, "old, read from new").inBinlog(2).withGtid(1, 7).at(101)).drain();
    assertThat(task.rows("t")).containsExactly("1|a", "2|old, read from new");
    assertThat(doubts()).containsExactly("t|failover");
    task.apply(t.update(800, 1, "new").inBinlog(2).withGtid(2, 1).at(105));
    assertEndsWith("1|new", "2|old, read from new");
  }

  @ParameterizedTest
  @ValueSource(ints = {1, 7})
  void aRepeatFromTheNewLogStepsNoRowBack(int binlog) {
    startOnServerOne();
    task.apply(t.update(700, 1, "c").inBinlog(3).withGtid(1, 7).at(102));
    task.apply(t.create(50, 1, "a").inBinlog(binlog).withGtid(1, 5).source("ts_us", FIRST_COMMIT));
    assertThat(task.rows("t")).containsExactly("1|c", "2|b");
    task.apply(
        t.update(70, 1, "c").inBinlog(binlog).withGtid(1, 7).at(102),
        t.update(80, 1, "d").inBinlog(binlog).withGtid(2, 1).at(110));
    assertEndsWith("1|d", "2|b");
  }

  @Test
  void aRepeatOfTheOldServersLastTransactionIsNoSecondFailover() {
    startOnServerOne();
    Events.Event last = t.update(50, 1, "c").inBinlog(1).withGtid(1, 7).at(102);
    task.applyEach(last, t.update(80, 1, "d").inBinlog(1).withGtid(2, 1).at(110), last);
    assertEndsWith("1|d", "2|b");
    assertThat(target.count("pawl.batches WHERE kind = 'epoch'")).isOne();
  }

  @Test
  void theRestOfATransactionMayComeFromTheNewLog() {
    startOnServerOne();
    task.apply(t.update(700, 1, "c").inBinlog(3).withGtid(1, 7).at(102));
    task.apply(
        t.update(60, 1, "d").inBinlog(1).withGtid(1, 7).at(102),
        t.create(80, 3, "e").inBinlog(1).withGtid(2, 1).at(110));
    assertEndsWith("1|d", "2|b", "3|e");
  }

  @Test
  void aTransactionThatIsOlderThanAReadOfItsKeyAppliesWhole() {
    task.apply(t.read(100, "last", 1, "read").inBinlog(3).at(200));
    task.applyEach(
        t.update(200, 1, "a").inBinlog(3).withGtid(1, 7).source("ts_us", FIRST_COMMIT),
        t.update(300, 1, "b").inBinlog(3).withGtid(1, 7).source("ts_us", FIRST_COMMIT));
    assertThat(task.rows("t")).containsExactly("1|b");
  }

  @Test
  void aRestoredSourceStillStopsThoughOnlyAnotherPartitionShowsIt() {
    startOnServerOne();
    task.add(0, t.update(100, 1, "restored").inBinlog(1).withGtid(1, 7).at(900));
    task.add(1, t.update(700, 2, "lost").inBinlog(3).withGtid(1, 7).at(102));
    assertThat(task.drainOnly(0)).as("held for the other partition").isTrue();
    assertThat(task.stopAfter()).startsWith("source_position_regressed");
    task.accept();
    task.drain();
    assertThat(doubts()).containsExactly("t|changed_log");
  }

  @Test
  void soDoesANewServerThatNeededASnapshot() {
    startOnServerOne();
    task.apply(t.read(10, "last", 1, "a").inBinlog(1).at(900));
    assertThat(task.stopAfter(t.update(100, 1, "c").inBinlog(1).withGtid(2, 1).at(910)))
        .startsWith("source_position_regressed");
  }

  @ParameterizedTest
  @ValueSource(booleans = {true, false})
  void mariaDbsNumbersGoOnUnlessTheNewServerWasBehind(boolean wasBehind) {
    task.apply(
        t.create(500, 1, "a")
            .inBinlog(3)
            .source("connector", "mariadb")
            .source("server_id", 1L)
            .source("gtid", "0-1-50")
            .at(100));
    task.add(
        0,
        t.update(100, 1, "b")
            .inBinlog(1)
            .source("connector", "mariadb")
            .source("server_id", 2L)
            .source("gtid", wasBehind ? "0-2-49" : "0-2-51")
            .at(110));
    if (wasBehind) {
      assertThat(task.stopAfter()).startsWith("source_position_regressed");
    } else {
      assertEndsWith("1|b");
    }
  }

  @Test
  void aTableWithoutAKeyIsInDoubt() {
    startOnServerOne();
    task.add(
            "log",
            new Events("log", "n", Events.INT)
                .create(650, 1)
                .inBinlog(3)
                .withGtid(1, 7)
                .at(102)
                .keyless())
        .drain();
    task.apply(t.update(100, 1, "c").inBinlog(7).withGtid(2, 1).at(110));
    assertThat(doubts()).containsExactly("log|failover");
  }
}
