package dev.pawl.debezium;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.pawl.json.Json;
import dev.pawl.model.TableName;
import dev.pawl.postgres.PostgresSnapshotStore;
import dev.pawl.postgres.jdbc.Db;
import dev.pawl.simulation.ScriptedTest;
import java.util.HashMap;
import java.util.Map;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** MongoDB's records. {@code OtherSourcesIT} has a live server. */
class DocumentTest extends ScriptedTest {
  private long seconds = 1_000;

  private void send(String op, String id, String document) {
    send(op, id, document, ++seconds, seconds);
  }

  private void send(String op, String id, String document, long happenedAt, long handledAt) {
    Map<String, Object> value = new HashMap<>();
    value.put("op", op);
    value.put("after", document);
    value.put("ts_ms", 1000 * handledAt);
    value.put(
        "source",
        Map.of(
            "connector",
            "mongodb",
            "name",
            "src",
            "db",
            "public",
            "collection",
            "t",
            "ord",
            1,
            "ts_ms",
            1000 * happenedAt));
    task.add(new ProducerRecord<>("t", 0, key(id), Json.write(value).getBytes(UTF_8)));
  }

  private static byte[] key(String id) {
    return Json.write(Map.of("id", id)).getBytes(UTF_8);
  }

  private void assertEndsWith(String... rows) {
    task.drain();
    task.pass(11_000);
    task.pass(1_100);
    assertThat(task.rows("t")).containsExactlyInAnyOrder(rows);
    assertThat(task.faults("t")).isEmpty();
    task.assertReplayChangesNothing();
  }

  @Test
  void idsOfTwoTypesStayApartAndOddDoublesKeepTheirValues() {
    send("c", "7", "{\"_id\": 7, \"x\": [NaN, -Infinity, -0.0, -0.05], \"NaN\": \"\\\" NaN $1\"}");
    send("c", "\"7\"", "{\"_id\": \"7\"}");
    assertEndsWith(
        "7|{\"x\": [{\"$numberDouble\": \"NaN\"}, {\"$numberDouble\": \"-Infinity\"}, {\"$numberDouble\": \"-0.0\"}, -0.05], \"NaN\": \"\\\" NaN $1\", \"_id\": 7}",
        "\"7\"|{\"_id\": \"7\"}");
  }

  @Test
  void aRepeatMayHaveANewerDocument() {
    send("c", "1", "{\"v\": 1}", 10, 10);
    send("u", "1", "{\"v\": 2}", 20, 20);
    task.drain();
    send("c", "1", "{\"v\": 1}", 10, 90);
    send("u", "1", "{\"v\": 3}", 20, 90);
    assertEndsWith("1|{\"v\": 3}");
  }

  @Test
  void anUpdateWhoseDocumentHasGoneWaitsForItsDeleteAsLongAsTheSourceIsBehind() {
    send("c", "1", "{}", 10, 10);
    send("u", "1", null, 20, 320);
    task.drain();
    task.pass(200_000);
    task.pass(1_100);
    assertThat(task.rows("t")).containsExactly("1|{}");
    send("d", "1", null, 300, 520);
    task.pass(600_000);
    assertEndsWith();
  }

  @Test
  void aCaptureModeWithoutDocumentsIsRefusedWithTheSettingToUse() {
    send("c", "1", "{}");
    send("u", "1", null);
    task.drain();
    assertThatThrownBy(
            () -> {
              task.pass(11_000);
              task.pass(1_100);
            })
        .hasMessageStartingWith("unsupported_by_source")
        .hasMessageContaining("capture.mode=change_streams_update_full");
    assertThat(task.faults("t")).singleElement().asString().contains("missing_document");
  }

  @Test
  void changesDuringTheSnapshotRaiseNoDoubt() {
    send("r", "1", "{}", 10, 60);
    send("c", "1", "{}", 30, 61);
    send("u", "2", null, 40, 61);
    send("d", "2", null, 41, 61);
    assertEndsWith("1|{}");
  }

  @Test
  void aNullValueThatCompactionHasLeftAloneDeletesItsDocument() {
    send("c", "1", "{}");
    send("c", "2", "{}");
    task.drain();
    task.with("batch.size", "9").add(new ProducerRecord<>("t", 0, key("1"), null));
    assertEndsWith("2|{}");
  }

  @Test
  void theFieldListsReachIntoTheDocument() {
    task.with("field.exclude.list", "ssn, id, public.t:home.zip").with("errors.tolerance", "all");
    send(
        "c",
        "1",
        "{\"ssn\": \"secret\", \"id\": \"secret\", \"n\": 0.10, \"home\": {\"zip\": \"secret\"}, \"kids\": [{\"SSN\": \"secret\", \"zip\": 1}]}");
    send("c", "2", "{\"ssn\": \"secret\", \"bad\": \"\\u0000\"}");
    task.drain();
    assertThat(task.rows("t"))
        .containsExactly("1|{\"n\": 0.10, \"home\": {}, \"kids\": [{\"zip\": 1}]}");
    assertThat(target.count("pawl.rejected")).isOne();
    assertThat(target.everything()).doesNotContain("secret");
  }

  @Test
  void anIncludedPathKeepsOnlyItselfAndAnIdCannotLoseAField() {
    task.with("field.include.list", "public.t:home.zip").with("field.exclude.list", "ssn");
    send("c", "1", "{\"_id\": 1, \"home\": [{\"zip\": {\"a\": 1}, \"street\": 2}, 3], \"zip\": 4}");
    task.drain();
    assertThat(task.rows("t")).containsExactly("1|{\"_id\": 1, \"home\": [{\"zip\": {\"a\": 1}}]}");
    send("c", "{\"ssn\": \"secret\"}", "{}");
    assertThat(task.stopOn()).startsWith("excluded_column").doesNotContain("secret");
  }

  @ParameterizedTest
  @CsvSource({"snapshot.reconcile, true", "transaction.topic, src.transaction"})
  void whatItCannotDoIsRefusedAtTheFirstRecord(String setting, String value) {
    task.with(setting, value).with("errors.tolerance", "all");
    send("c", "1", "{}");
    assertThatThrownBy(() -> task.pass(100))
        .hasMessageStartingWith("unsupported_by_source")
        .hasMessageContaining("remove " + setting);
  }

  @Test
  void soIsASweepByHand() {
    send("r", "1", "{}");
    task.drain();
    try (Db db = Db.connect(target.address(), false, 60)) {
      db.begin();
      assertThatThrownBy(
              () -> PostgresSnapshotStore.reconcile(db, TableName.parse("t"), "operator"))
          .hasMessageContaining("ordered by Kafka offset");
    }
  }
}
