package dev.pawl.rule;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import dev.pawl.simulation.ScriptedTask;
import dev.pawl.simulation.ScriptedTest;
import dev.pawl.stack.Events;
import java.util.List;
import java.util.Map;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.connect.data.Schema;
import org.apache.kafka.connect.data.Struct;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class OrderTest extends ScriptedTest {
  @Test
  void anOlderChangeNeitherOverwritesNorRevives() {
    task.applyEach(
        t.update(200, 1, "new"),
        t.delete(200, 2),
        t.update(100, 1, "old"),
        t.update(100, 2, "old"));
    assertThat(task.rows("t")).containsExactly("1|new");
  }

  @Test
  void aDeleteAndItsNullLeaveOneTombstone() {
    task.applyEach(t.create(1, 1, "a"), t.delete(2, 1), t.nullValue(1));
    assertThat(target.rows("SELECT id, v, _pawl_deleted FROM t__versions"))
        .containsExactly("1|null|t");
    assertThat(task.rows("t")).isEmpty();
  }

  @Test
  void aLoneNullDeletesAndARepeatOfTheInsertDoesNotRevive() {
    task.apply(t.create(1, 1, "a"), t.create(2, 2, "b"), t.delete(3, 2), t.nullValue(1));
    task.apply(t.create(1, 1, "a"));
    assertThat(task.rows("t")).isEmpty();
    task.apply(t.create(4, 1, "again"));
    assertThat(task.rows("t")).containsExactly("1|again");
    task.assertReplayChangesNothing();
  }

  @Test
  void aLoneNullThatIsPublishedAgainDoesNotLoseTheNewerRow() {
    task.applyEach(t.create(1, 1, "a"), t.nullValue(1), t.create(3, 1, "b"), t.update(4, 1, "c"));
    task.applyEach(t.nullValue(1), t.create(3, 1, "b"));
    task.assertReplayChangesNothing();
    task.apply(t.update(4, 1, "c"));
    assertThat(task.rows("t")).containsExactly("1|c");

    task.apply(t.nullValue(1), t.update(4, 1, "c"));
    task.add(1, t.create(3, 1, "b")).drain();
    assertThat(task.rows("t")).as("after a real delete").isEmpty();
    task.assertReplayChangesNothing();
  }

  @ParameterizedTest
  @ValueSource(booleans = {false, true})
  void aLoneNullCountsThoughItIsItsTablesFirstRecord(boolean afterATruncate) {
    if (afterATruncate) {
      task.apply(t.truncate(1));
    }
    task.applyEach(t.nullValue(1), t.create(3, 1, "b"), t.nullValue(1), t.create(3, 1, "b"));
    assertThat(task.rows("t")).containsExactly("1|b");
    task.assertReplayChangesNothing();
    assertThat(target.count("pawl.early_nulls")).isZero();
  }

  @Test
  void aLoneNullThatComesFirstDeletesAMirrorsRow() {
    target.run("CREATE TABLE t (id int PRIMARY KEY, v text); INSERT INTO t VALUES (1, 'before')");
    task.applyEach(t.nullValue(1), t.create(3, 2, "b"));
    assertThat(task.rows("t")).containsExactly("2|b");
  }

  @Test
  void aLoneNullCountsThoughATruncateOvertookIt() {
    task.apply(t.create(1, 1, "a"));
    task.add(1, t.truncate(3)).drain();
    task.applyEach(t.nullValue(1), t.create(4, 1, "b"), t.nullValue(1), t.create(4, 1, "b"));
    assertThat(task.rows("t")).containsExactly("1|b");
  }

  @Test
  void theNullAfterAStaleDeleteDeletesNothing() {
    task.applyEach(
        t.delete(2, 1), t.nullValue(1), t.create(3, 1, "back"), t.delete(2, 1), t.nullValue(1));
    assertThat(task.rows("t")).containsExactly("1|back");
  }

  @Test
  void aTruncateThatComesFirstStillDropsOlderRows() {
    task.applyEach(t.truncate(5), t.create(6, 2, "kept"));
    task.add(1, t.create(4, 1, "gone")).drain();
    assertThat(task.rows("t")).containsExactly("2|kept");
    assertThat(task.stopOn(t.create(3, 3, "restored").at(50)))
        .startsWith("source_position_regressed");
  }

  @Test
  void aTruncateRemovesARowThatADeferredKeyBroughtBack() {
    task.add(
            1,
            t.create(1, 1, "old"),
            t.create(6, 1, "new").source("txId", 5L),
            t.delete(7, 1, "new").source("txId", 5L))
        .drain();
    task.apply(t.truncate(5));
    assertThat(task.rows("t")).isEmpty();
  }

  @Test
  void aDeferredKeyComparesValuesAndNotSpellings() {
    Events docs =
        new Events("t", "id", Events.INT, "doc", Events.named(Schema.Type.STRING, "data.Json"));
    task.applyEach(
        docs.create(1, 1, "{\"a\":1}"),
        docs.create(2, 1, "{\"a\":2}"),
        docs.delete(3, 1, "{\"a\":1}").source("txId", 2L));
    assertThat(task.rows("t")).containsExactly("1|{\"a\": 2}");
  }

  @Test
  void recordsThatAreNoChangeEventsStop() {
    Map<String, Events.Event> bad =
        Map.of(
            "key column id is null", t.create(1, null, "a"),
            "no source position", t.create(1, 1, "a").source("lsn", null).source("sequence", null),
            "operation is none of", t.create(1, 1, "a").with("op", "x"),
            "a delete has an after-image", t.create(1, 1, "a").with("op", "d"),
            "has no row image", t.create(1, 1, "a").with("after", null));
    bad.forEach(
        (why, event) -> {
          try (ScriptedTask own = new ScriptedTask()) {
            assertThat(own.stopOn(event))
                .startsWith("invalid_delivery at topic t partition 0 offset 0: ")
                .contains(why);
          }
        });
  }

  @Test
  void heartbeatsSchemaChangesAndBoundariesArePassedOver() {
    for (String value :
        List.of(
            "{\"ts_ms\":1}",
            "{\"source\":{\"db\":\"x\"},\"ddl\":\"DROP TABLE y\"}",
            "{\"status\":\"BEGIN\",\"id\":\"1:2\",\"event_count\":null,\"data_collections\":null}")) {
      task.add(
          new ProducerRecord<>(
              "t", 0, "{\"serverName\":\"src\"}".getBytes(UTF_8), value.getBytes(UTF_8)));
    }
    task.apply(t.create(1, 1, "a"));
    assertThat(target.rows("SELECT next_offset FROM pawl.checkpoints")).containsExactly("4");
    assertThat(target.count("pawl.tables")).isOne();
  }

  @Test
  void aFlattenedRecordNeedsItsPositionInFieldsOrHeaders() {
    target.run("CREATE TABLE t (id int PRIMARY KEY, v text)");
    ProducerRecord<byte[], byte[]> flat =
        new ProducerRecord<>(
            "t", 0, "{\"id\":1}".getBytes(UTF_8), "{\"id\":1,\"v\":\"a\"}".getBytes(UTF_8));
    Map.of("__lsn", "7", "__table", "t", "__schema", "public")
        .forEach((name, value) -> flat.headers().add(name, value.getBytes(UTF_8)));
    task.add(flat);
    task.drain();
    assertThat(task.rows("t")).containsExactly("1|a");
    task.add(new ProducerRecord<>("t", 0, flat.key(), flat.value()));
    assertThat(task.stopOn()).startsWith("invalid_delivery").contains("add.fields=");
  }

  @Test
  void keyFieldsStandForAKeyAndFollowAChangeOfThem() {
    task.add(0, t.create(1, 1, "a").keyless());
    Struct before = t.create(1, 1, "a").value.getStruct("after");
    task.with("key.fields", "public.other:x,y; public.t:id")
        .apply(t.update(2, 2, "a").with("before", before).keyless(), t.nullValue(1).keyless());
    assertThat(target.rows("SELECT id, _pawl_deleted FROM t__versions ORDER BY 1"))
        .containsExactly("1|t", "2|f");
  }

  @Test
  void anUnknownKindOfSourceIsOrderedByOffset() {
    Stream.of(t.create(2, 1, "first"), t.delete(4, 1), t.create(3, 1, "second"))
        .forEach(event -> task.apply(event.source("connector", "db2").at(9)));
    assertThat(task.rows("t")).containsExactly("1|second");
    task.assertReplayChangesNothing();
  }

  @Test
  void aFilteredSnapshotAfterStreamingSweepsNothing() {
    task.apply(t.read(10, "first", 1, "a"), t.read(10, "last_in_data_collection", 2, "b"));
    task.applyEach(t.create(11, 3, "streamed"), t.read(20, "first", 2, "b"));
    task.apply(t.read(20, "last", 4, "d"), t.update(21, 3, "moved on"));
    assertThat(task.rows("t")).containsExactly("1|a", "2|b", "3|moved on", "4|d");
  }

  @Test
  void aRebuildAppliesTheLogAgainAndAddsNoHistory() {
    task.with("history.enabled", "true")
        .apply(
            t.create(1, 1, "a"),
            t.truncate(2),
            t.create(3, 2, "b"),
            t.create(4, 3, "c"),
            t.nullValue(3));
    List<String> history = task.rows("t__history");
    target.run("DROP TABLE t__versions CASCADE");
    assertThat(task.stopOn(t.create(5, 4, "d")))
        .startsWith("invalid_target_key_or_state")
        .contains("reset its offsets");
    task.replay();
    assertThat(task.rows("t")).containsExactly("2|b", "4|d");
    assertThat(task.rows("t__history")).containsAll(history).hasSize(history.size() + 1);
    assertThat(target.count("pawl.batches WHERE kind = 'rebuild'")).isOne();
    task.assertReplayChangesNothing();
  }

  @Test
  void aTamperedTargetStops() {
    task.apply(t.delete(1, 1));
    target.run("UPDATE t__versions SET v = 'x'");
    assertThat(task.stopOn(t.create(2, 1, "a")))
        .startsWith("invalid_target_key_or_state")
        .contains("payload");
    target.run(
        "UPDATE t__versions SET v = NULL; ALTER TABLE t__versions DROP CONSTRAINT t__versions_pkey");
    String remedy = task.stopOn().replaceAll(".*Remedy: run (.*)\\.", "$1");
    target.run(remedy);
    task.drain();
    assertThat(task.rows("t")).containsExactly("1|a");
  }

  @Test
  void alternatingDeletesAndInsertsTakeOneStatement() {
    task.apply(t.create(1, 0, "a"));
    target.run(
        """
        CREATE TABLE statements (op text);
        CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN INSERT INTO statements VALUES (TG_OP); RETURN NULL; END';
        CREATE TRIGGER note AFTER INSERT OR UPDATE OR DELETE ON t__versions EXECUTE FUNCTION note()
        """);
    task.apply(
        IntStream.range(2, 502)
            .mapToObj(i -> i % 2 == 0 ? t.delete(i, i / 2 % 7) : t.create(i, i / 2 % 7, "v" + i))
            .toArray(Events.Event[]::new));
    assertThat(task.rows("statements")).containsExactly("INSERT", "UPDATE");
    assertThat(target.count("t")).isEqualTo(7);
  }

  @Test
  void aNullValueIsNotAmbiguousForATableThatComesAfterIt() {
    task.apply(t.create(1, 1, "a"));
    task.apply(t.nullValue(1), new Events("other", "id", Events.INT).create(2, 1));
    assertThat(task.rows("t")).isEmpty();
    assertThat(task.rows("other")).containsExactly("1");
  }
}
