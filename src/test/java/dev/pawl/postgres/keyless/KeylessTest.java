package dev.pawl.postgres.keyless;

import static org.assertj.core.api.Assertions.assertThat;

import dev.pawl.simulation.ScriptedTest;
import dev.pawl.stack.Events;
import dev.pawl.stack.Events.Event;
import java.util.List;
import java.util.stream.LongStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** Tables whose records have no key. */
class KeylessTest extends ScriptedTest {
  private static final String MIRROR = "CREATE TABLE t (id int, v text)";

  private Event insert(long position, int id, String v) {
    return t.create(position, id, v).inTransaction(position, 1).keyless();
  }

  private Event delete(long position, int id, String v) {
    return t.delete(position, id, v).keyless();
  }

  private Event read(long position, String marker, int id, String v) {
    return t.read(position, marker, id, v).keyless();
  }

  private List<String> rows() {
    return target.rows("SELECT * FROM t ORDER BY t::text");
  }

  private List<String> doubts() {
    return target.rows("SELECT reason FROM pawl.doubts");
  }

  private void make(boolean mirror) {
    if (mirror) {
      target.run(MIRROR);
    }
    task.with("history.enabled", "true");
  }

  private void assertSound() {
    assertThat(task.faults("t")).isEmpty();
    assertThat(target.digest("t__as_of('infinity')")).isEqualTo(target.digest("t"));
    task.assertReplayChangesNothing();
  }

  @ParameterizedTest
  @ValueSource(booleans = {false, true})
  void equalRowsKeepTheirNumber(boolean mirror) {
    make(mirror);
    task.apply(
        read(1, "first", 1, "a"),
        read(1, "true", 1, "a"),
        read(1, "last", 2, null),
        insert(2, 1, "a"));
    task.apply(
        delete(3, 1, "a"), t.update(4, 2, "").from(2, null).keyless(), t.nullValue(1).keyless());
    assertThat(rows()).containsExactly("1|a", "1|a", "2|");
    assertThat(target.rows("SELECT * FROM t__as_of(to_timestamp(2)) ORDER BY 1"))
        .containsExactly("1|a", "1|a", "1|a", "2|null");
    assertSound();
  }

  @ParameterizedTest
  @ValueSource(booleans = {false, true})
  void aDeleteThatComesFirstCancelsTheNextEqualInsert(boolean mirror) {
    make(mirror);
    task.apply(delete(3, 1, "a"));
    task.add(1, insert(1, 1, "a"), insert(2, 1, "a")).drain();
    assertThat(rows()).containsExactly("1|a");
    assertSound();
  }

  @ParameterizedTest
  @ValueSource(booleans = {false, true})
  void aLateTruncateGivesADeleteItsRightRow(boolean mirror) {
    make(mirror);
    task.apply(insert(1, 1, "a"), insert(2, 2, "b"), delete(6, 1, "a"), insert(7, 3, "c"));
    task.add(1, delete(3, 3, "c"), t.truncate(4), insert(5, 1, "a")).drain();
    assertThat(rows()).containsExactly("3|c");
    assertThat(target.count("t__versions WHERE id = 2")).isZero();
    assertSound();
  }

  @Test
  void rowsOfOneCopyAreToldFromRepeatsByTheirNumbers() {
    Event[] copy =
        LongStream.rangeClosed(4, 6)
            .mapToObj(order -> insert(1, 1, "a").inTransaction(1, order).handledAt(order))
            .toArray(Event[]::new);
    task.apply(copy);
    task.add(1, copy).add(0, delete(2, 1, "a"), delete(2, 1, "a")).drain();
    assertThat(rows()).containsExactly("1|a", "1|a");
    assertThat(doubts()).isEmpty();
  }

  @Test
  void aSourceThatCountsFromOneAgainAddsNoRow() {
    task.apply(
        insert(1, 1, "a").inTransaction(1, 7).handledAt(1), insert(1, 1, "a").handledAt(9_000_000));
    assertThat(rows()).containsExactly("1|a");
    assertThat(doubts()).isEmpty();
  }

  @Test
  void withoutNumbersEqualRowsAtOnePlaceAreADoubt() {
    task.apply(
        t.create(1, 1, "a").keyless().handledAt(10), t.create(1, 2, "b").keyless().handledAt(20));
    assertThat(doubts()).isEmpty();
    task.apply(
        t.create(1, 1, "a").keyless().handledAt(30),
        t.create(1, 2, "b").keyless().handledAt(9_000_000));
    assertThat(rows()).containsExactly("1|a", "1|a", "2|b");
    assertThat(task.faults("t"))
        .singleElement()
        .asString()
        .contains("ambiguous_repeat", "provide.transaction.metadata");
    task.with("snapshot.reconcile", "true").apply(read(5, "last", 1, "a"));
    assertThat(doubts()).isEmpty();
  }

  @ParameterizedTest
  @CsvSource({"false,false", "true,true"})
  void aLaterSnapshotReplacesTheRowsOnceItIsComplete(boolean mirror, boolean reconcile) {
    make(mirror);
    task.with("snapshot.reconcile", Boolean.toString(reconcile))
        .apply(read(1, "first", 1, "a"), read(1, "last", 2, "b"), insert(2, 1, "a"));
    task.apply(read(5, "first", 1, "a"), read(5, "true", 3, "c"), read(5, "true", 1, "a"));
    assertThat(rows()).containsExactly("1|a", "1|a", "2|b");
    long history = target.count("t__history");
    task.add(1, read(5, "last", 3, "c")).apply(delete(6, 3, "c"));
    assertThat(rows()).containsExactly("1|a", "1|a", "3|c");
    assertThat(target.count("t__history") - history).as("one row went and one came").isEqualTo(2);
    assertThat(doubts()).isEqualTo(reconcile ? List.of() : List.of("filtered_snapshot"));
    task.assertReplayChangesNothing();
  }

  @ParameterizedTest
  @ValueSource(longs = {1, 2})
  void aSnapshotThatDiedLeavesNoRowAndNoDoubt(long retryPosition) {
    task.apply(read(1, "first", 1, "a"), read(1, "true", 2, "b"));
    task.apply(
        read(retryPosition, "first", 1, "a").at(2),
        read(retryPosition, "true", 2, "b").at(2),
        read(retryPosition, "last", 3, "c").at(2));
    assertThat(rows()).containsExactly("1|a", "2|b", "3|c");
    assertThat(doubts()).isEmpty();
  }

  @Test
  void aTransactionThatWasOpenAcrossTheFirstSnapshotCounts() {
    task.apply(read(5, "last", 1, "a"));
    task.apply(insert(4, 2, "b").source("sequence", "[null,\"4\"]"));
    assertThat(rows()).containsExactly("1|a", "2|b");
  }

  @Test
  void anIncrementalSnapshotAddsNothingAndIsADoubt() {
    task.apply(insert(1, 1, "a"), read(2, "incremental", 1, "a"));
    assertThat(rows()).containsExactly("1|a");
    assertThat(doubts()).containsExactly("unplaced_snapshot");
  }

  @ParameterizedTest
  @ValueSource(booleans = {false, true})
  void aDeleteFindsItsRowAcrossChangesOfColumns(boolean mirror) {
    make(mirror);
    Events added = new Events("t", "id", Events.INT, "v", Events.TEXT, "n", Events.INT);
    Events dropped = new Events("t", "id", Events.LONG, "n", Events.INT);
    task.apply(insert(1, 1, "a"), insert(2, 2, "b"));
    // The old rows' value of the new column is not on the wire, so the delete first takes the wrong
    // row.
    task.apply(added.delete(4, 1, "a", 7).keyless());
    task.add(1, added.create(3, 1, "a", 7).keyless()).drain();
    assertThat(rows()).containsExactly("1|a|null", "2|b|null");
    task.apply(added.delete(5, 1, "a", 9).keyless(), added.create(6, 3, "c", 1).keyless());
    task.apply(dropped.delete(7, 3L, 1).keyless());
    assertThat(rows()).containsExactly("2|b|null");
    assertSound();
  }

  @Test
  void valuesThatHaveNoEqualityMatchByTheirText() {
    target.run("CREATE TABLE t (doc json, at point, n numeric)");
    Events odd = new Events("t", "doc", Events.TEXT, "at", Events.TEXT, "n", Events.TEXT);
    task.applyEach(
        odd.create(1, "{}", "(1,2)", "1.50").keyless(),
        odd.create(2, "[]", null, null).keyless(),
        odd.delete(3, "{}", "(1.0,2)", "1.5").keyless());
    assertThat(rows()).containsExactly("[]|null|null");
  }

  @Test
  void aMirrorsEarlierRowsAreNotDoubledByASnapshotOrARebuild() {
    target.run(MIRROR + "; INSERT INTO t VALUES (1, 'a'), (9, 'stale')");
    task.with("snapshot.reconcile", "true").apply(read(1, "last", 1, "a"), insert(2, 2, "b"));
    assertThat(rows()).containsExactly("1|a", "2|b");
    target.run("DROP TABLE t__versions");
    task.replay();
    assertThat(rows()).containsExactly("1|a", "2|b");
  }

  @ParameterizedTest
  @ValueSource(ints = {0, 1})
  void aRowThatIsReadUnderItsParentTooIsOneRow(int first) {
    task.with("table.name.map", "public\\.t_.*:t");
    task.add(
        0,
        read(1, "first", 1, "a"),
        read(1, "true", 1, "a"),
        read(1, "last_in_data_collection", 2, "b"));
    task.add(
        1,
        read(1, "first_in_data_collection", 1, "a").source("table", "t_1"),
        read(1, "last_in_data_collection", 1, "a").source("table", "t_1"),
        read(1, "last", 2, "b").source("table", "t_2"));
    task.add(1, t.truncate(2).source("table", "t_2")).drainOnly(first);
    task.drain();
    assertThat(rows()).containsExactly("1|a", "1|a");
    task.apply(t.truncate(3).source("table", "t_1"));
    assertThat(rows()).isEmpty();
  }

  @Test
  void equalRowsOfTwoShardsStayApart() {
    task.with("shard.column", "shard")
        .apply(
            insert(1, 1, "a"),
            insert(1, 1, "a").source("db", "other").source("name", "src2"),
            delete(2, 1, "a"));
    assertThat(rows()).containsExactly("1|a|other.public.t");
  }

  @Test
  void theReadsOfAnUnknownSourceAreInserts() {
    task.apply(
        read(1, "true", 1, "a").source("connector", "other"),
        read(1, "last", 1, "a").source("connector", "other"));
    assertThat(rows()).containsExactly("1|a", "1|a");
  }

  @Test
  void aRepeatedInsertFromABinlogIsNoSecondRow() {
    task.with("key.fields", "id")
        .applyEach(insert(1, 1, "a").fromMySql(), insert(1, 1, "a").fromMySql());
    assertThat(rows()).containsExactly("1|a");
  }

  @Test
  void aChangeWithoutItsOldRowNamesTheRemedy() {
    assertThat(task.stopOn(t.update(1, 1, "a").keyless()))
        .startsWith("missing_key")
        .contains("REPLICA IDENTITY FULL");
  }

  @Test
  void aValueThatDoesNotFitIsOneBadRecord() {
    target.run("CREATE TABLE t (id int, v varchar(1))");
    task.with("errors.tolerance", "all")
        .apply(insert(1, 1, "a"), insert(2, 2, "long"), insert(3, 3, "c"));
    assertThat(rows()).containsExactly("1|a", "3|c");
    assertThat(target.value("SELECT message FROM pawl.rejected")).contains("column v");
  }

  @Test
  void twoLiveRowsWithOneDeclaredKeyStopUntilItIsUnset() {
    task.with("key.fields", "id").apply(insert(1, 1, "a"));
    task.add(1, insert(3, 1, "b")).drainOnly(1);
    task.apply(delete(2, 1, "a"));
    assertThat(rows()).containsExactly("1|b");
    assertThat(task.stopOn(insert(4, 1, "c")))
        .startsWith("duplicate_key")
        .contains("unset key.fields");
    target.run("DROP TABLE t__versions CASCADE");
    task.with("key.fields", "").replay();
    assertThat(rows()).containsExactly("1|b", "1|c");
  }

  @Test
  void twoReadsWithOneDeclaredKeyStop() {
    task.with("key.fields", "id");
    assertThat(task.stopOn(read(1, "first", 1, "a"), read(1, "last", 1, "b")))
        .startsWith("duplicate_key");
  }
}
