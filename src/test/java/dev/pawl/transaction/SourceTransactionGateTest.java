package dev.pawl.transaction;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import dev.pawl.json.Json;
import dev.pawl.simulation.ScriptedTest;
import dev.pawl.stack.Events;
import java.util.List;
import java.util.Map;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.connect.data.Struct;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;

/** Whole transactions where they meet other features. TransactionsIT has them on a real broker. */
class SourceTransactionGateTest extends ScriptedTest {
  private static final String TOPIC = "src.transaction";
  private static final String FAMILY =
      "CREATE TABLE parent (id int PRIMARY KEY); CREATE TABLE child (id int PRIMARY KEY, parent int REFERENCES parent DEFERRABLE)";

  private final Events parent = new Events("parent", "id", Events.INT);
  private final Events child = new Events("child", "id", Events.INT, "parent", Events.INT);

  @BeforeEach
  void keepTransactionsWhole() {
    task.with("transaction.topic", TOPIC).with("topics.regex", "t");
  }

  /** Publishes a transaction of one table, which commits at the source time of its last change. */
  private void publish(long id, int partition, Events.Event... events) {
    for (int i = 0; i < events.length; i++) {
      task.add(partition, events[i].inTransaction(id, i + 1L));
    }
    publishBoundaries(id, events);
  }

  private void publishBoundaries(long id, Events.Event... events) {
    Struct source = events[events.length - 1].value.getStruct("source");
    boundary(Map.of("status", "BEGIN", "id", id + ":0"));
    boundary(
        Map.of(
            "status",
            "END",
            "id",
            id + ":9",
            "ts_ms",
            source.getInt64("ts_us") / 1000,
            "data_collections",
            List.of(
                Map.of(
                    "data_collection",
                    "public." + source.get("table"),
                    "event_count",
                    events.length))));
  }

  private void boundary(Map<String, Object> fields) {
    task.add(new ProducerRecord<>(TOPIC, 0, null, Json.write(fields).getBytes(UTF_8)));
  }

  @Test
  void aRepeatOnAnotherPartitionDoesNotStandInForAChangeThatIsLate() {
    task.with("topics.regex", "t|src\\.public\\.t");
    publish(1, 1, t.create(1, 1, "a").keyless());
    task.drain();
    Events.Event first = t.create(2, 2, "b").keyless().inTransaction(2, 1);
    Events.Event late = t.create(3, 3, "c").keyless().inTransaction(2, 2);
    publishBoundaries(2, first, late);
    task.add(0, first).add(1, first).pass(3_000);
    assertThat(task.rows("t")).containsExactly("1|a");
    task.add(1, late).drain();
    assertThat(task.rows("t")).containsExactly("1|a", "2|b", "3|c");
  }

  @Test
  void aSkipIsForgivenBehindAWholeTransaction() {
    publish(1, 0, t.create(1, 1, "a"));
    task.drain();
    publish(2, 1, t.create(2, 2, "b"));
    publish(3, 0, t.create(3, 3, "\0"));
    publish(4, 1, t.create(4, 4, "d"));
    assertThat(task.stopOn()).startsWith("unstorable_value");
    task.skip(0, 2);
    task.drain();
    assertThat(task.rows("t")).containsExactly("1|a", "2|b", "4|d");
  }

  @Test
  void aColumnIsAddedToAMirrorThatHasDeferredChecksPending() {
    target.run(FAMILY + "; INSERT INTO parent VALUES (1)");
    publish(1, 0, child.create(1, 1, 1));
    task.drain();
    publish(2, 0, child.create(2, 2, 1));
    publish(
        3,
        0,
        new Events("child", "id", Events.INT, "parent", Events.INT, "n", Events.INT)
            .create(3, 3, 1, 7));
    task.drain();
    assertThat(task.rows("child")).containsExactly("1|1|null", "2|1|null", "3|1|7");
  }

  @Test
  void aHeldReadLetsTheTransactionBeforeItsParentThrough() {
    target.run(FAMILY);
    publish(1, 0, parent.create(1, 1));
    task.add(0, parent.read(5, "first", 1), parent.read(5, "last_in_data_collection", 2));
    task.add(1, child.read(5, "last", 1, 2)).drain();
    assertThat(task.rows("child")).containsExactly("1|2");
  }

  @Test
  void aReadWithNoParentIsNotHeldForEverByATransactionBehindIt() {
    target.run(FAMILY);
    task.with("errors.tolerance", "all").add(1, child.read(5, "last", 1, 2));
    publish(6, 1, parent.create(6, 1));
    publish(7, 0, parent.create(7, 3));
    task.drain();
    assertThat(task.rows("parent")).containsExactly("1", "3");
    assertThat(target.count("pawl.rejected")).isOne();
  }

  @Test
  void aRestoredSourceMayUseSeveralWaitingIdsAgain() {
    publish(1, 0, t.create(100, 1, "a"));
    task.add(1, t.read(100, "incremental", 1, "a")).drain();
    task.accept();
    publish(5, 0, t.create(101, 5, "old"));
    publish(6, 0, t.create(102, 6, "old"));
    publish(5, 0, t.create(11, 7, "new").at(200));
    publish(6, 1, t.create(12, 8, "new").at(201));
    task.drain();
    assertThat(task.rows("t")).containsExactly("1|a", "5|old", "6|old", "7|new", "8|new");
  }
}
