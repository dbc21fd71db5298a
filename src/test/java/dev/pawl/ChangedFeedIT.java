package dev.pawl;

import static org.assertj.core.api.Assertions.assertThat;

import dev.pawl.stack.Cli;
import dev.pawl.stack.Connector;
import dev.pawl.stack.Events;
import dev.pawl.stack.Wait;
import dev.pawl.stack.Worker;
import java.util.List;
import java.util.Map;
import org.apache.kafka.clients.admin.NewTopic;
import org.apache.kafka.clients.admin.RecordsToDelete;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.ByteArraySerializer;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Each change of feed stops the task before anything is lost, and `pawl accept` is the way on. */
class ChangedFeedIT extends SinkIT {
  private void expireBefore(long offset) {
    Wait.unchecked(
        () ->
            broker
                .admin()
                .deleteRecords(
                    Map.of(new TopicPartition(topic, 0), RecordsToDelete.beforeOffset(offset)))
                .all()
                .get());
  }

  @ParameterizedTest
  @ValueSource(booleans = {false, true})
  void retentionPassedTheCheckpoint(boolean whileRunning) {
    start(t.create(1, 1, "a"), t.create(2, 2, "b"));
    if (whileRunning) {
      Worker.shared().call("PUT", "/connectors/" + sink.name + "/pause", null);
      Wait.until(
          "the task is paused",
          () -> sink.status().get("tasks").findValuesAsText("state").contains("PAUSED"));
      Wait.millis(500);
    } else {
      sink.stop();
    }
    send(0, t.delete(3, 1), t.update(4, 2, "lost"), t.create(5, 3, "c"));
    expireBefore(4);
    sink.resume();
    assertThat(sink.awaitStop()).startsWith("invalid_receipt").contains("offsets 2 to 3");
    assertThat(rows()).containsExactly("1|a", "2|b");

    assertThat(accept(sink)).contains("offsets 2 to 3", "may be missing");
    send(0, t.read(6, "first", 2, "lost"), t.read(6, "last", 3, "c"));
    sink.awaitCaughtUp();
    assertThat(Cli.run(target, "reconcile", "--table", "t", "--dry-run").succeeded())
        .startsWith("1 deactivated");
    assertThat(rows()).hasSize(3);
    assertThat(Cli.run(target, "reconcile", "--table", "t").succeeded()).isEqualTo("1 deactivated");
    assertThat(rows()).containsExactly("2|lost", "3|c");
    assertThat(target.rows("SELECT kind FROM pawl.batches ORDER BY id"))
        .containsExactly("accept", "skip", "reconcile");
  }

  @ParameterizedTest
  @ValueSource(booleans = {false, true})
  void theTopicWasMadeAgain(boolean whileRunning) {
    start(t.create(10, 1, "a"), t.create(11, 2, "b"));
    if (!whileRunning) {
      sink.stop();
    }
    Wait.unchecked(() -> broker.admin().deleteTopics(List.of(topic)).all().get());
    broker.createTopic(topic, 1);
    send(
        0,
        t.update(1, 1, "new topic").at(20),
        t.update(2, 2, "new topic").at(21),
        t.create(3, 3, "c").at(22));
    sink.resume();
    assertThat(sink.awaitStop()).startsWith("invalid_receipt").contains("made again");
    assertThat(rows()).containsExactly("1|a", "2|b");
    accept(sink);
    awaitRows("1|new topic", "2|new topic", "3|c");
    sink.replay();
    sink.awaitCaughtUp();
  }

  @Test
  void aSecondConnectorStopsUntilItTakesOver() {
    sink.with("history.enabled", "true");
    start(t.create(1, 1, "a"), t.update(2, 1, "b"));
    try (Connector renamed =
        Connector.sink(Worker.shared(), prefix, target).with("history.enabled", "true").deploy()) {
      assertThat(renamed.awaitStop())
          .startsWith("invalid_receipt")
          .contains("belongs to connector " + sink.name);
      sink.close();
      assertThat(accept(renamed)).contains("taken over from connector " + sink.name);
      send(0, t.update(3, 1, "c"));
      renamed.awaitCaughtUp();
      assertThat(target.rows("SELECT v FROM t__history ORDER BY _pawl_seq"))
          .containsExactly("a", "b", "c");
    }
  }

  @Test
  void anotherSourceStopsUntilItIsAccepted() {
    start(t.create(10, 1, "a"));
    send(0, t.update(1, 1, "other").source("name", "other").at(20));
    assertThat(sink.awaitStop()).startsWith("invalid_receipt").contains("other");
    accept(sink);
    awaitRows("1|other");
    sink.replay();
    sink.awaitCaughtUp();
  }

  @Test
  void aRestoredSourceStopsAndOneAcceptServesEveryPartition() {
    broker.createTopic(topic, 2);
    send(0, t.create(100, 1, "old"), t.update(50, 1, "restored").at(210));
    send(
        1,
        t.create(101, 2, "old"),
        t.update(150, 2, "old too"),
        t.update(40, 2, "restored").at(200),
        t.update(60, 2, "after").at(220));
    assertThat(sink.deploy().awaitStop()).startsWith("source_position_regressed");
    accept(sink);
    sink.awaitCaughtUp();
    assertThat(rows()).containsExactly("1|restored", "2|after");
    List<String> tuples = target.tuples();
    sink.replay();
    sink.awaitCaughtUp();
    assertThat(target.tuples()).isEqualTo(tuples);
    assertThat(target.rows("SELECT actor FROM pawl.batches WHERE note LIKE '%a test%'"))
        .containsExactly("operator");
  }

  @Test
  void transactionMarkersAreNoGapEvenWhenRetentionTakesThem() {
    broker.createTopic(topic, 1);
    sink.with("consumer.override.isolation.level", "read_committed", "snapshot.reconcile", "true")
        .deploy();
    try (KafkaProducer<byte[], byte[]> producer =
        new KafkaProducer<>(
            Map.of("bootstrap.servers", broker.address(), "transactional.id", prefix),
            new ByteArraySerializer(),
            new ByteArraySerializer())) {
      producer.initTransactions();
      for (Events.Event event :
          List.of(t.create(1, 1, "swept"), t.create(2, 2, "aborted"), t.read(3, "last", 3, "c"))) {
        producer.beginTransaction();
        long offset = Wait.unchecked(producer.send(event.to(topic, 0))::get).offset();
        if (offset == 2) {
          producer.abortTransaction();
        } else {
          producer.commitTransaction();
        }
      }
    }
    awaitRows("3|c");
    assertThat(checkpoint()).isEqualTo(6);
    expireBefore(6);
    sink.restart();
    send(0, t.create(4, 4, "d"));
    awaitRows("3|c", "4|d");
  }

  @Test
  void compactionIsNoGap() throws Exception {
    broker
        .admin()
        .createTopics(
            List.of(
                new NewTopic(topic, 1, (short) 1)
                    .configs(
                        Map.of(
                            "cleanup.policy",
                            "compact",
                            "segment.ms",
                            "100",
                            "min.cleanable.dirty.ratio",
                            "0.01"))))
        .all()
        .get();
    Wait.until("the topic is there", () -> !broker.ends(topic::equals).isEmpty());
    send(0, t.create(1, 1, "a"));
    sink.deploy().awaitCaughtUp();
    sink.stop();
    send(0, t.update(2, 1, "b"), t.delete(3, 1), t.nullValue(1));
    Wait.millis(200);
    send(0, t.create(4, 2, "rolls the segment"));
    Wait.until("the log is compacted", () -> broker.read(topic).size() == 2);
    sink.resume();
    awaitRows("2|rolls the segment");
  }
}
