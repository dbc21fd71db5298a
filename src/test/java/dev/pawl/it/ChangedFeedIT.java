package dev.pawl.it;

import static org.assertj.core.api.Assertions.assertThat;

import dev.pawl.stack.Cli;
import dev.pawl.stack.Connector;
import dev.pawl.stack.Database;
import dev.pawl.stack.Events;
import dev.pawl.stack.Postgres;
import dev.pawl.stack.Unchecked;
import dev.pawl.stack.Wait;
import dev.pawl.stack.Worker;
import java.util.List;
import java.util.Map;
import java.util.concurrent.atomic.AtomicInteger;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.common.serialization.ByteArraySerializer;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Each change of feed stops the task before anything is lost, and `pawl accept` is the way on. */
class ChangedFeedIT extends SinkIT {
  private void expireBefore(long offset) {
    broker.expireBefore(topic, 0, offset);
  }

  @ParameterizedTest
  @ValueSource(booleans = {false, true})
  void retentionPassedTheCheckpoint(boolean whileRunning) {
    start(t.create(1, 1, "a"), t.create(2, 2, "b"));
    if (whileRunning) {
      sink.pause();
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
    Unchecked.get(() -> broker.admin().deleteTopics(List.of(topic)).all().get());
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
  void anAcceptStraightAfterARestoreCoversTheStepWhenItComes() {
    start(t.create(100, 1, "old"));
    assertThat(accept(sink)).contains("on trust");
    send(0, t.update(50, 1, "restored").at(200));
    awaitRows("1|restored");
    send(0, t.update(20, 1, "restored again").at(300));
    assertThat(sink.awaitStop()).startsWith("source_position_regressed");
  }

  @Test
  void aRenamedConnectorKeepsTheOrderAroundATruncate() {
    broker.createTopic(topic, 2);
    send(0, t.create(1, 1, "a"), t.create(3, 2, "b"));
    sink.deploy().awaitCaughtUp();
    sink.close();
    send(1, t.truncate(2));
    try (Connector renamed = Connector.sink(Worker.shared(), prefix, target).deploy()) {
      assertThat(renamed.awaitStop()).startsWith("invalid_receipt");
      accept(renamed);
      renamed.awaitCaughtUp();
      assertThat(rows()).containsExactly("2|b");
    }
  }

  @Test
  void aRebuildFromATopicThatLostItsStartWaitsForAnAccept() {
    target.run(
        "CREATE TABLE t (id int PRIMARY KEY, v text); CREATE TABLE child (id int REFERENCES t); CREATE VIEW mine AS TABLE t");
    start(t.read(1, "first", 1, "a"), t.read(1, "last", 2, "b"), t.create(2, 3, "c"));
    target.run("INSERT INTO child VALUES (1)");
    expireBefore(2);
    sink.stop();
    target.run("ALTER TABLE t__versions RENAME TO set_aside");
    sink.resetOffsets();
    sink.resume();
    assertThat(sink.awaitStop()).startsWith("invalid_receipt").contains("nothing has been cleared");

    // The first remedy: the versions come back.
    target.run("ALTER TABLE set_aside RENAME TO t__versions");
    sink.restart();
    sink.awaitCaughtUp();
    assertThat(Cli.run(target, "verify", "--table", "t").succeeded()).endsWith("is sound");

    target.run("DROP TABLE t__versions");
    sink.replay();
    assertThat(sink.awaitStop()).startsWith("invalid_receipt");
    accept(sink);
    sink.awaitCaughtUp();
    assertThat(Cli.run(target, "verify", "--table", "t").out())
        .contains("rebuilt from topics that had lost records");
    send(0, t.read(5, "first", 1, "a"), t.read(5, "last", 3, "c"));
    sink.awaitCaughtUp();
    assertThat(Cli.run(target, "reconcile", "--table", "t").succeeded()).isEqualTo("1 deactivated");
    assertThat(Cli.run(target, "verify", "--table", "t").succeeded()).endsWith("is sound");
    assertThat(target.rows("SELECT * FROM mine ORDER BY 1")).containsExactly("1|a", "3|c");
  }

  @Test
  void aSnapshotWhoseStartHasExpiredSweepsNothing() {
    target.run("CREATE TABLE t (id int PRIMARY KEY, v text); INSERT INTO t VALUES (1, 'a')");
    broker.createTopic(topic, 1);
    send(0, t.read(1, "first", 1, "a"), t.read(1, "last", 2, "b"));
    expireBefore(1);
    sink.with("snapshot.reconcile", "true").deploy().awaitCaughtUp();
    assertThat(Cli.run(target, "reconcile", "--table", "t").refused())
        .contains("take a new snapshot");
    assertThat(rows()).containsExactly("1|a", "2|b");
  }

  @Test
  void abortedRecordsAtTheEndDoNotHoldASweepWhenTheWorkerSkipsThem() {
    Worker worker =
        new Worker(
                broker,
                Worker.Spec.of("committed-worker", "-Xmx384m").running("kafka"),
                "consumer.isolation.level=read_committed")
            .start();
    broker.createTopic(topic, 1);
    try (Connector connector =
            Connector.sink(worker, prefix, target).with("snapshot.reconcile", "true");
        KafkaProducer<byte[], byte[]> producer =
            new KafkaProducer<>(
                Map.of("bootstrap.servers", broker.address(), "transactional.id", prefix),
                new ByteArraySerializer(),
                new ByteArraySerializer())) {
      send(0, t.create(1, 1, "swept"), t.read(3, "last", 3, "c"));
      producer.initTransactions();
      producer.beginTransaction();
      Unchecked.get(producer.send(t.create(4, 4, "aborted").to(topic, 0))::get);
      producer.abortTransaction();
      connector.deploy();
      Wait.until("the sweep has run", () -> target.has("t") && rows().equals(List.of("3|c")));
    } finally {
      worker.process().kill();
    }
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
        long offset = Unchecked.get(producer.send(event.to(topic, 0))::get).offset();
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

  private void createCompactedTopic(long deleteRetention) {
    broker.createTopic(
        topic,
        Map.of(
            "cleanup.policy",
            "compact",
            "segment.ms",
            "100",
            "min.cleanable.dirty.ratio",
            "0.01",
            "delete.retention.ms",
            Long.toString(deleteRetention)));
  }

  @Test
  void aDeleteThatCompactionRemovedWhileTheSinkWasStoppedIsAGap() {
    createCompactedTopic(100);
    send(0, t.create(1, 1, "a"));
    sink.deploy().awaitCaughtUp();
    sink.stop();
    send(0, t.delete(2, 1), t.nullValue(1));
    AtomicInteger position = new AtomicInteger(2);
    Wait.until(
        "the delete has expired",
        () -> {
          Wait.millis(300);
          send(0, t.update(position.incrementAndGet(), 2, "rolls the segment"));
          return broker.read(topic).get(0).offset() > 2;
        });
    sink.resume();
    assertThat(sink.awaitStop()).startsWith("invalid_receipt").contains("delete.retention.ms");
    accept(sink);
    send(0, t.read(1000, "last", 2, "b"));
    sink.awaitCaughtUp();
    Cli.run(target, "reconcile", "--table", "t").succeeded();
    assertThat(rows()).containsExactly("2|b");

    // A new sink has no row that a lost delete was for.
    Database fresh = Postgres.shared().newDatabase();
    try (Connector second = Connector.sink(Worker.shared(), prefix, fresh).deploy()) {
      second.awaitCaughtUp();
      assertThat(fresh.rows("SELECT * FROM t")).containsExactly("2|b");
    }
  }

  @Test
  void compactionIsNoGapWhileDeletesAreKept() {
    createCompactedTopic(86_400_000);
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
