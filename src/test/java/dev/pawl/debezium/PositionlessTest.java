package dev.pawl.debezium;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import dev.pawl.PawlJsonConverter;
import dev.pawl.simulation.ScriptedTest;
import dev.pawl.stack.Events;
import dev.pawl.stack.Events.Event;
import java.util.Map;
import java.util.function.UnaryOperator;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.connect.data.Struct;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Records that do not say where in a log they are. */
class PositionlessTest extends ScriptedTest {
  private static final String TOPIC = "src.public.t";

  private void sendFlat(int partition, Event event) {
    Struct row = event.value == null ? null : event.value.getStruct("after");
    PawlJsonConverter converter = new PawlJsonConverter();
    converter.configure(Map.of(), false);
    task.add(
        new ProducerRecord<>(
            TOPIC,
            partition,
            event.to(TOPIC, partition).key(),
            row == null ? null : converter.fromConnectData(TOPIC, row.schema(), row)));
  }

  @Test
  void theStopNamesTheModeWhichThenGoesByOffset() {
    sendFlat(0, t.create(1, 1, "a"));
    sendFlat(0, t.create(1, 2, "b"));
    assertThat(task.stopOn()).startsWith("invalid_delivery").contains("position.mode=offset");
    task.with("position.mode", "offset").with("history.enabled", "true").drain();
    sendFlat(0, t.nullValue(2));
    sendFlat(
        0,
        new Events("t", "id", Events.INT, "v", Events.TEXT, "n", Events.INT)
            .update(1, 1, Events.TOAST, 5));
    task.drain();
    assertThat(task.rows("t")).containsExactly("1|a|5");
    assertThat(task.faults("t")).isEmpty();
    task.assertReplayChangesNothing();
  }

  @Test
  void theFieldListsKnowTheTableByItsTopic() {
    task.with("position.mode", "offset")
        .with("table.name.format", "other")
        .with("field.exclude.list", "public.t:v");
    sendFlat(0, t.create(1, 1, "secret"));
    task.drain();
    assertThat(task.rows("other")).containsExactly("1");
  }

  @Test
  void aKeyFollowsItsRecordsToAnAddedPartitionWhoseOffsetsAreLower() {
    task.with("position.mode", "offset");
    sendFlat(0, t.create(1, 2, "other"));
    sendFlat(0, t.create(1, 1, "old"));
    task.drain();
    sendFlat(1, t.update(1, 1, "new"));
    task.drain();
    assertThat(task.rows("t")).containsExactly("1|new", "2|other");
    task.assertReplayChangesNothing();
  }

  @Test
  void recordsThatHaveAPositionKeepItAndTheTwoKindsCanFollowEachOther() {
    task.with("position.mode", "offset")
        .add(TOPIC, t.create(1, 1, "a"), t.update(2, 1, "b"), t.create(1, 1, "a"))
        .drain();
    assertThat(task.rows("t")).containsExactly("1|b");
    sendFlat(0, t.update(1, 1, "flat"));
    task.drain();
    assertThat(task.rows("t")).containsExactly("1|flat");
    task.add(TOPIC, t.update(3, 1, "whole").at(task.clock().millis() / 1000)).drain();
    assertThat(task.rows("t")).containsExactly("1|whole");
    task.assertReplayChangesNothing();
  }

  @Test
  void aReadWithAnEmptyBinlogNameIsTaken() {
    UnaryOperator<Event> embedded = event -> event.fromMySql().source("file", "").source("pos", 0L);
    task.apply(
        embedded.apply(t.read(1, "false", 1, "a")), embedded.apply(t.read(1, "true", 2, "b")));
    task.apply(t.update(10, 1, "c").fromMySql());
    assertThat(task.rows("t")).containsExactly("1|c", "2|b");
    task.apply(t.truncate(20).fromMySql());
    task.apply(embedded.apply(t.read(30, "false", 3, "read again")));
    assertThat(task.rows("t")).containsExactly("3|read again");
    task.assertReplayChangesNothing();
    assertThat(task.stopOn(embedded.apply(t.update(40, 3, "a change needs its place"))))
        .startsWith("invalid_delivery");
  }

  @ParameterizedTest
  @ValueSource(strings = {"source", "offset"})
  void cloudEventsAreRefusedByName(String mode) {
    String event =
        "{\"id\": \"name:src;lsn:1\", \"source\": \"/debezium/postgresql/src\", \"specversion\": \"1.0\", \"type\": \"io.debezium.connector.postgresql.DataChangeEvent\", \"data\": {}}";
    task.with("position.mode", mode)
        .with("errors.tolerance", "all")
        .add(new ProducerRecord<>(TOPIC, 0, "{\"id\": 1}".getBytes(UTF_8), event.getBytes(UTF_8)));
    assertThat(task.stopOn()).startsWith("unsupported_by_source").contains("CloudEvents");
  }
}
