package dev.pawl.it;

import static org.assertj.core.api.Assertions.assertThat;

import dev.pawl.stack.Database;
import dev.pawl.stack.Events;
import dev.pawl.stack.Unchecked;
import dev.pawl.stack.Wait;
import dev.pawl.stack.Worker;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.List;
import java.util.Map;
import java.util.stream.IntStream;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Whole source transactions, from records that the test orders. {@link FaultsIT} has live ones. */
class TransactionsIT extends SinkIT {
  private final String boundaries = prefix + ".transaction";
  private final String otherTopic = prefix + ".public.u";
  private final Events u = new Events("u", "id", Events.INT, "parent", Events.INT);

  @BeforeEach
  void createTopics() {
    broker.createTopic(topic, 2);
    broker.createTopic(otherTopic, 1);
    broker.createTopic(boundaries, 1);
    sink.with("topics.regex", prefix + "\\.public\\.[tu]", "transaction.topic", boundaries);
  }

  private void sendToU(Events.Event event) {
    broker.send(List.of(event.to(otherTopic, 0)));
  }

  private void boundary(String status, long id, Map<String, Integer> counts) {
    boundary(status, id, id, counts);
  }

  private void boundary(String status, long id, long millis, Map<String, Integer> counts) {
    Map<String, Object> value =
        Map.of(
            "status",
            status,
            "id",
            id + ":" + status.length(),
            "ts_ms",
            millis,
            "data_collections",
            counts.keySet().stream()
                .map(
                    table ->
                        Map.of(
                            "data_collection", "public." + table, "event_count", counts.get(table)))
                .toList());
    broker.send(
        List.of(
            new ProducerRecord<>(
                boundaries, Unchecked.get(() -> Worker.JSON.writeValueAsBytes(value)))));
  }

  private void end(long id, Map<String, Integer> counts) {
    boundary("BEGIN", id, Map.of());
    boundary("END", id, counts);
  }

  private void assertStays(String... expected) {
    Wait.millis(2500);
    assertThat(rows()).containsExactly(expected);
  }

  @Test
  void nothingShowsUntilATransactionIsWholeAndRepeatsDoNotCount() {
    send(0, t.read(1, "last", 1, "snapshot"));
    sink.deploy();
    awaitRows("1|snapshot");

    end(5, Map.of("unread", 7));
    send(
        0,
        t.update(10, 1, "first").inTransaction(10, 1),
        t.update(10, 1, "first").inTransaction(10, 1),
        t.create(20, 3, "second").inTransaction(20, 1));
    end(10, Map.of("t", 2, "unread", 1));
    end(20, Map.of("t", 1));
    assertStays("1|snapshot");
    assertThat(checkpoint()).isOne();

    sink.restart();
    send(1, t.create(11, 2, "first").inTransaction(10, 3));
    awaitRows("1|first", "2|first", "3|second");

    sink.restart();
    send(
        1,
        t.create(11, 2, "first").inTransaction(10, 3),
        t.delete(30, 2).inTransaction(30, 1),
        t.nullValue(2));
    end(10, Map.of("t", 2, "unread", 1));
    end(30, Map.of("t", 1));
    sink.awaitCaughtUp();
    assertThat(rows()).containsExactly("1|first", "3|second");
    List<String> tuples = target.tuples();
    sink.replay();
    sink.awaitCaughtUp();
    assertThat(target.tuples()).isEqualTo(tuples);
  }

  @Test
  void aSourceThatRestartedMidwayMayCountAgainFromOne() {
    target.run("CREATE TABLE t (id int PRIMARY KEY, v text)");
    send(0, t.create(1, 9, "before").inTransaction(1, 1));
    end(1, Map.of("t", 1));
    sink.deploy().awaitCaughtUp();
    boundary("BEGIN", 10, Map.of());
    send(0, t.create(10, 1, "a").inTransaction(10, 1));
    end(10, Map.of("t", 1));
    send(1, t.create(11, 2, "b").inTransaction(10, 1));
    awaitRows("1|a", "2|b", "9|before");
    assertThat(
            target.value(
                "SELECT count(DISTINCT pg_xact_commit_timestamp(xmin)) FROM t WHERE id < 9"))
        .isEqualTo("1");
  }

  @Test
  void aTransactionThatCannotCompleteStopsUntilItIsAccepted() {
    send(
        0,
        t.create(10, 1, "part").inTransaction(10, 1),
        t.create(20, 2, "next").inTransaction(20, 1));
    end(10, Map.of("t", 1, "u", 1));
    end(20, Map.of("t", 1));
    sink.with("transaction.timeout.ms", "2000").deploy();
    assertThat(sink.awaitStop())
        .startsWith("incomplete_transaction")
        .contains("source transaction 10 has 0 of its 1 changes to public.u");
    assertThat(target.has("t")).isFalse();
    sink.with("transaction.timeout.ms", null);
    accept(sink);
    awaitRows("1|part", "2|next");
  }

  @Test
  void aTransactionStaysWholeWhenOneOfItsCheckpointsMustBeClaimedAgain() throws SQLException {
    send(0, t.create(1, 9, "before").inTransaction(1, 1));
    end(1, Map.of("t", 1));
    sink.deploy().awaitCaughtUp();
    try (Connection restore = target.connect()) {
      Database.run(
          restore, "BEGIN; UPDATE pawl.checkpoints SET owner = owner - 1 WHERE partition = 1");
      send(0, t.create(10, 1, "a").inTransaction(10, 1));
      send(1, t.create(11, 2, "b").inTransaction(10, 2));
      end(10, Map.of("t", 2));
      Wait.until(
          "Pawl waits for the checkpoint",
          () ->
              target.count(
                      "pg_stat_activity WHERE datname = current_database() AND wait_event = 'transactionid'")
                  > 0);
      Database.run(restore, "COMMIT");
    }
    awaitRows("1|a", "2|b", "9|before");
    assertThat(
            target.value(
                "SELECT count(DISTINCT pg_xact_commit_timestamp(xmin)) FROM t__versions WHERE id < 9"))
        .isEqualTo("1");
  }

  @Test
  void aPauseIsNoIncompleteTransaction() {
    send(0, t.create(1, 1, "a").inTransaction(1, 1));
    end(1, Map.of("t", 1));
    sink.with("transaction.timeout.ms", "2000").deploy().awaitCaughtUp();
    sink.pause();
    send(0, t.create(10, 2, "b").inTransaction(10, 1));
    end(10, Map.of("t", 1));
    Wait.millis(5000);
    sink.resume();
    awaitRows("1|a", "2|b");
  }

  @Test
  void aRestoredSourcesTransactionIsWholeThoughItsIdWasUsedBefore() {
    send(0, t.create(100, 1, "old").inTransaction(7, 1));
    boundary("BEGIN", 7, 100_000, Map.of());
    boundary("END", 7, 100_000, Map.of("t", 1));
    sink.deploy().awaitCaughtUp();
    send(1, t.create(50, 2, "restored").inTransaction(7, 1).at(200));
    assertStays("1|old");
    boundary("BEGIN", 7, 200_000, Map.of());
    boundary("END", 7, 200_000, Map.of("t", 2));
    awaitWaitFor("source transaction 7 has 1 of its 2 changes");
    assertThat(rows()).containsExactly("1|old");
    send(1, t.create(51, 3, "restored").inTransaction(7, 2).at(200));
    awaitRows("1|old", "2|restored", "3|restored");
  }

  @Test
  void aRejectedRecordCountsAsSeen() {
    send(
        0,
        t.create(10, 1, "a").inTransaction(10, 1),
        t.create(11, 2, "\0").inTransaction(10, 2),
        t.create(12, 3, "c").with("op", "z").inTransaction(10, 3));
    end(10, Map.of("t", 3));
    sink.with("errors.tolerance", "all").deploy().awaitCaughtUp();
    assertThat(rows()).containsExactly("1|a");
    assertThat(target.count("pawl.rejected")).isEqualTo(2);
  }

  @ParameterizedTest
  @ValueSource(strings = {"", "DEFERRABLE"})
  void foreignKeysHoldAtEveryCommit(String deferrable) {
    target.run(
        "CREATE TABLE t (id int PRIMARY KEY, v text UNIQUE); CREATE TABLE u (id int PRIMARY KEY, parent int REFERENCES t "
            + deferrable
            + ")");
    send(0, t.create(10, 1, "x").inTransaction(10, 1));
    sendToU(u.create(11, 1, 1).inTransaction(10, 2));
    end(10, Map.of("t", 1, "u", 1));
    sink.deploy().awaitCaughtUp();

    sendToU(u.update(20, 1, null).inTransaction(20, 1));
    send(0, t.delete(21, 1).inTransaction(20, 2));
    send(1, t.create(22, 2, "x").inTransaction(20, 3));
    sendToU(u.update(23, 1, 2).inTransaction(20, 4));
    end(20, Map.of("t", 2, "u", 2));
    awaitRows("2|x");

    send(0, t.truncate(30).inTransaction(30, 1));
    sendToU(u.truncate(30).inTransaction(30, 2));
    end(30, Map.of("t", 1, "u", 1));
    awaitRows();
  }

  @Test
  void aTransactionLargerThanTheBufferAppearsAtOnceEvenAfterALostConnection() {
    target.run("CREATE TABLE t (id int PRIMARY KEY, v text)");
    broker.send(
        IntStream.rangeClosed(1, 5000)
            .mapToObj(i -> t.create(i, i, "v").inTransaction(7, i).to(topic, i < 4000 ? 0 : i % 2))
            .toList());
    end(7, Map.of("t", 5001));
    sink.with("batch.size", "100", "consumer.override.max.poll.records", "100").deploy();
    String writing =
        "pg_stat_activity a JOIN pg_locks USING (pid) WHERE datname = current_database() AND relation = 't'::regclass AND mode = 'RowExclusiveLock'";
    Wait.until("the transaction is under way", () -> target.count(writing) > 0);
    target.run("SELECT pg_terminate_backend(pid) FROM " + writing);
    assertStays();
    send(1, t.create(5001, 5001, "last").inTransaction(7, 5001));
    sink.awaitCaughtUp();
    assertThat(
            target.rows("SELECT count(*), count(DISTINCT pg_xact_commit_timestamp(xmin)) FROM t"))
        .containsExactly("5001|1");
  }

  @Test
  void theModeCanBeTurnedOnInTheMiddleOfATransactionAndOffAgain() {
    send(0, t.create(10, 1, "a").inTransaction(10, 1), t.create(20, 2, "b").inTransaction(20, 1));
    end(10, Map.of("t", 1));
    sink.with("transaction.topic", null).deploy().awaitCaughtUp();
    sink.stop();
    send(1, t.create(21, 3, "b").inTransaction(20, 2), t.create(30, 4, "c").inTransaction(30, 1));
    end(20, Map.of("t", 2));
    end(30, Map.of("t", 2));

    sink.with("transaction.topic", boundaries).restart();
    awaitRows("1|a", "2|b", "3|b");
    assertStays("1|a", "2|b", "3|b");
    sink.with("transaction.topic", null).restart();
    awaitRows("1|a", "2|b", "3|b", "4|c");
  }
}
