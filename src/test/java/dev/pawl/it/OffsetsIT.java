package dev.pawl.it;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.pawl.stack.Child;
import dev.pawl.stack.Cli;
import dev.pawl.stack.Events;
import dev.pawl.stack.Parts;
import dev.pawl.stack.Wait;
import dev.pawl.stack.Worker;
import java.util.List;
import java.util.Map;
import java.util.stream.IntStream;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.connect.data.SchemaBuilder;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class OffsetsIT extends SinkIT {
  private void moveWithKafkasTool(long offset) {
    Child.java(
            "group-tool",
            Parts.fetch("kafka"),
            Worker.QUICK_START,
            Map.of(),
            "org.apache.kafka.tools.consumer.group.ConsumerGroupCommand",
            "--bootstrap-server",
            broker.address(),
            "--group",
            sink.group(),
            "--topic",
            topic,
            "--reset-offsets",
            "--to-offset",
            Long.toString(offset),
            "--execute")
        .succeed();
  }

  @ParameterizedTest
  @ValueSource(booleans = {true, false})
  void aMoveBackIsAReplay(boolean overRest) {
    start(t.create(1, 1, "a"), t.delete(2, 1), t.nullValue(1), t.create(3, 1, "b"));
    List<String> tuples = target.tuples();
    for (long offset : new long[] {2, 0}) {
      sink.stop();
      if (overRest) {
        sink.moveOffset(topic, 0, offset);
      } else {
        moveWithKafkasTool(offset);
      }
      sink.resume();
      sink.awaitCaughtUp();
    }
    assertThat(target.tuples()).isEqualTo(tuples);
  }

  @Test
  void aMoveForwardOverRestIsARecordedSkipThatAReplayMayApply() {
    start(t.create(1, 1, "a"));
    sink.stop();
    send(0, t.create(2, 2, "skipped"), t.create(3, 3, "c"));
    assertThatThrownBy(() -> sink.moveOffset(topic, 0, 99))
        .hasMessageContaining("ends at offset 3");
    sink.moveOffset(topic, 0, 2);
    sink.resume();
    sink.awaitCaughtUp();
    assertThat(rows()).containsExactly("1|a", "3|c");
    assertThat(target.rows("SELECT kind, offsets->0->>'from', offsets->0->>'to' FROM pawl.batches"))
        .containsExactly("skip|1|2");
    sink.replay();
    awaitRows("1|a", "2|skipped", "3|c");
  }

  private void skip(Events.Event skipped) {
    sink.stop();
    send(0, skipped);
    sink.moveOffset(topic, 0, broker.size(topic::equals));
    sink.resume();
  }

  @Test
  void aSkippedReadKeepsASweepFromRunningUntilItIsReplayed() {
    sink.with("snapshot.reconcile", "true");
    start(
        t.create(1, 1, "a"),
        t.create(2, 2, "b"),
        t.create(3, 9, "gone"),
        t.read(5, "first", 1, "a"));
    skip(t.read(5, "true", 2, "b"));
    send(0, t.read(5, "last", 3, "c"));
    sink.awaitCaughtUp();
    assertThat(Cli.run(target, "reconcile", "--table", "t").refused()).contains("skipped");
    assertThat(rows()).containsExactly("1|a", "2|b", "3|c", "9|gone");
    sink.replay();
    awaitRows("1|a", "2|b", "3|c");
  }

  @Test
  void aPlaceholderAfterASkippedUpdateOfItsKeyStops() {
    start(t.create(1, 1, "old"), t.create(2, 2, "kept"));
    skip(t.update(3, 1, "new"));
    send(0, t.update(4, 2, Events.TOAST));
    sink.awaitCaughtUp();
    send(0, t.update(5, 1, Events.TOAST));
    assertThat(sink.awaitStop()).startsWith("missing_toast_value").contains("offset 4", "skipped");
    sink.replay();
    sink.awaitCaughtUp();
    assertThat(rows()).containsExactly("1|new", "2|kept");
  }

  @Test
  void aRecordThatTheConverterCannotReadIsNamedAndCanBeTolerated() {
    start(t.create(1, 1, "a"));
    broker.send(List.of(new ProducerRecord<>(topic, 0, null, "[".repeat(300).getBytes(UTF_8))));
    send(0, t.create(2, 2, "b"));
    assertThat(sink.awaitStop())
        .startsWith("invalid_delivery at topic " + topic + " partition 0 offset 1")
        .contains("nested over 200");
    sink.with("errors.tolerance", "all").restart();
    awaitRows("1|a", "2|b");
    assertThat(target.rows("SELECT kafka_offset FROM pawl.rejected")).containsExactly("1");
  }

  @Test
  void aPayloadWithoutASchemaNamesTheTransformThatUnwrapsIt() {
    target.run("CREATE TABLE t (id int PRIMARY KEY, v text)");
    broker.createTopic(topic, 1);
    ProducerRecord<byte[], byte[]> bare = t.create(1, 1, "a").schemaless().to(topic, 0);
    broker.send(
        List.of(
            new ProducerRecord<>(
                topic,
                0,
                bare.key(),
                ("{\"payload\":" + new String(bare.value(), UTF_8) + "}").getBytes(UTF_8))));
    assertThat(sink.deploy().awaitStop())
        .startsWith("invalid_delivery at topic")
        .contains("ExtractField$Value");
    sink.with(
            "transforms",
            "unwrap",
            "transforms.unwrap.type",
            "org.apache.kafka.connect.transforms.ExtractField$Value",
            "transforms.unwrap.field",
            "payload")
        .restart();
    awaitRows("1|a");
  }

  @Test
  void manyLettersGoToASlowQueueTogetherAndOnceAndARefusedOneFailsNothing() {
    String queue = "dead-" + prefix;
    broker.createTopic(queue, Map.of("max.message.bytes", "900000"));
    // One at a time, these letters would take ten minutes.
    sink.with(
            "errors.tolerance",
            "all",
            "errors.deadletterqueue.topic.name",
            queue,
            "errors.deadletterqueue.context.headers.enable",
            "true")
        .with(
            "producer.override.linger.ms", "1000", "producer.override.max.request.size", "4000000");
    start(
        IntStream.rangeClosed(1, 601)
            .mapToObj(
                i ->
                    t.create(i, i, "\0")
                        .with("op", "z")
                        .source("name", i == 300 ? "x".repeat(1_000_000) : "src"))
            .toArray(Events.Event[]::new));
    send(0, t.create(700, 700, "good"));
    sink.awaitCaughtUp();
    sink.requireHealthy();
    assertThat(target.count("pawl.rejected")).isEqualTo(601);
    assertThat(broker.read(queue))
        .extracting(
            letter ->
                new String(letter.headers().lastHeader("__connect.errors.offset").value(), UTF_8))
        .hasSize(600)
        .doesNotHaveDuplicates()
        .doesNotContain("299");
  }

  @Test
  void anyOtherMoveForwardIsUndone() {
    start(t.create(1, 1, "a"));
    sink.stop();
    send(0, t.create(2, 2, "b"), t.create(3, 3, "c"));
    moveWithKafkasTool(3);
    sink.resume();
    awaitRows("1|a", "2|b", "3|c");
  }

  @Test
  void withNoCheckpointItStartsAtTheLogsStart() {
    broker.createTopic(topic, 1);
    send(0, t.create(1, 1, "a"));
    sink.with("consumer.override.auto.offset.reset", "latest").deploy();
    awaitRows("1|a");
  }

  @Test
  void theCheckpointMovesOverRecordsThatATransformDrops() {
    sink.with(
            "transforms",
            "drop,route",
            "transforms.drop.type",
            "org.apache.kafka.connect.transforms.Filter",
            "transforms.drop.predicate",
            "nulls")
        .with(
            "predicates",
            "nulls",
            "predicates.nulls.type",
            "org.apache.kafka.connect.transforms.predicates.RecordIsTombstone")
        .with(
            "transforms.route.type",
            "org.apache.kafka.connect.transforms.RegexRouter",
            "transforms.route.regex",
            ".*",
            "transforms.route.replacement",
            "t",
            "table.name.format",
            "${topic}");
    start(t.create(1, 1, "a"), t.nullValue(1), t.create(2, 2, "b"), t.nullValue(2));
    assertThat(target.rows("SELECT topic, next_offset FROM pawl.checkpoints"))
        .containsExactly(topic + "|4");
    assertThat(rows()).containsExactly("1|a", "2|b");
  }

  @Test
  void toleratedRecordsReachTheDeadLetterQueueAsTheyWereSent() {
    String queue = "dead-" + prefix;
    sink.with(
        "errors.tolerance",
        "all",
        "errors.deadletterqueue.topic.name",
        queue,
        "errors.deadletterqueue.topic.replication.factor",
        "1");
    start(
        t.create(1, 1, "a"),
        t.create(2, 2, "\0"),
        t.update(3, 4, Events.TOAST),
        t.create(4, 3, "c"));
    sink.replay();
    sink.awaitCaughtUp();
    assertThat(rows()).containsExactly("1|a", "3|c");
    assertThat(target.rows("SELECT kafka_offset, code FROM pawl.rejected ORDER BY 1"))
        .containsExactly("1|unstorable_value", "2|missing_toast_value");
    assertThat(broker.read(queue))
        .extracting(ConsumerRecord::value)
        .containsExactly(
            t.create(2, 2, "\0").to(topic, 0).value(),
            t.update(3, 4, Events.TOAST).to(topic, 0).value());
  }

  @Test
  void aChildOnAnotherTaskWaitsForItsParentAndAnOrphanStops() {
    target.run("CREATE TABLE t (id int PRIMARY KEY, parent int REFERENCES t)");
    Events family = new Events("t", "id", Events.INT, "parent", Events.INT);
    broker.createTopic(topic, 2);
    send(0, family.create(2, 2, 1), family.create(4, 4, 3));
    sink.with("tasks.max", "2", "hold.grace.ms", "60000").deploy();
    awaitWaitFor("the rows that a foreign key needs", "public.t");
    assertThat(target.rows("SELECT id FROM t__pending ORDER BY 1")).containsExactly("2", "4");
    send(1, family.create(1, 1, null), family.create(3, 3, 2));
    awaitRows("1|null", "2|1", "3|2", "4|3");

    send(1, family.create(5, 5, 99));
    sink.with("hold.grace.ms", "0").restart();
    assertThat(sink.awaitStop())
        .startsWith("unstorable_value at topic " + topic + " partition 1 offset 2")
        .contains("SQLSTATE 23503", "mirror.role=replica");
  }

  @Test
  void historyStartsWhenItIsTurnedOnAndNotWithTheNextChange() {
    start(t.create(1, 1, "a"));
    sink.with("history.enabled", "true").restart();
    Wait.until("history is there", () -> target.has("t__history"));
    assertThat(target.rows("SELECT * FROM t__as_of(now())")).containsExactly("1|a");
  }

  @Test
  void theStockConverterWorksOnceItIsMadeSafe() {
    sink.with(
        "key.converter",
        "org.apache.kafka.connect.json.JsonConverter",
        "value.converter",
        "org.apache.kafka.connect.json.JsonConverter");
    assertThatThrownBy(sink::deploy).hasMessageContaining("replace.null.with.default=false");
    sink.with("value.converter.replace.null.with.default", "false");
    start(
        new Events(
                "t",
                "id",
                Events.INT,
                "v",
                SchemaBuilder.int32().optional().defaultValue(5).build())
            .create(1, 1, null));
    assertThat(rows()).containsExactly("1|null");
  }
}
