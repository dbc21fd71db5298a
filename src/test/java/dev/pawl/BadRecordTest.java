package dev.pawl;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.pawl.stack.Events;
import java.util.Collections;
import java.util.Random;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.apache.kafka.connect.data.Schema;
import org.apache.kafka.connect.data.SchemaBuilder;
import org.apache.kafka.connect.data.Struct;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class BadRecordTest extends PipeTest {
  @Test
  void aBadRecordStopsByDefaultAndIsSetAsideWhenTolerated() {
    target.run("CREATE TABLE t (id int PRIMARY KEY, v varchar(5))");
    assertThat(pipe.stopOn(t.create(1, 1, "a"), t.create(2, 2, "too long"), t.create(3, 3, "c")))
        .startsWith("unstorable_value at topic t partition 0 offset 1");
    assertThat(pipe.rows("t")).isEmpty();

    pipe.with("errors.tolerance", "all").drain();
    assertThat(pipe.rows("t")).containsExactly("1|a", "3|c");
    assertThat(
            target.rows(
                "SELECT kafka_offset, code, record::json #>> '{value,after,v}' FROM pawl.rejected"))
        .containsExactly("1|unstorable_value|too long");
    pipe.assertReplayChangesNothing();
    assertThat(pipe.rejections).hasSize(1);

    target.run("ALTER TABLE t ALTER v TYPE text");
    pipe.replay();
    assertThat(pipe.rows("t")).containsExactly("1|a", "2|too long", "3|c");
    assertThat(target.count("pawl.rejected")).isZero();
    pipe.assertReplayChangesNothing();
  }

  @Test
  void aMendedRecordYieldsToALaterChangeOrRead() {
    target.run("CREATE TABLE t (id int PRIMARY KEY, v varchar(5))");
    pipe.with("errors.tolerance", "all")
        .applyEach(
            t.create(1, 1, "too long"),
            t.create(2, 2, "too long"),
            t.update(3, 1, "later"),
            t.read(4, "incremental", 2, "read"));
    target.run("ALTER TABLE t ALTER v TYPE text");
    pipe.replay();
    assertThat(pipe.rows("t")).containsExactly("1|later", "2|read");
    pipe.assertReplayChangesNothing();
  }

  @Test
  void aNulCharacterIsNamedAndCanStillBeRejected() {
    assertThat(pipe.stopOn(t.create(1, 1, "a\0b")))
        .startsWith("unstorable_value")
        .contains("column v", "public.t");
    pipe.with("errors.tolerance", "all").drain();
    assertThat(target.value("SELECT record FROM pawl.rejected")).contains("a\\u0000b");
  }

  @Test
  void placeholdersAfterARejectedRecordAreRejectedToo() {
    target.run(
        "CREATE TABLE t (id int PRIMARY KEY, n int CONSTRAINT small CHECK (n < 10), big text)");
    Events docs = new Events("t", "id", Events.INT, "n", Events.INT, "big", Events.TEXT);
    pipe.with("errors.tolerance", "all")
        .applyEach(
            docs.create(1, 1, 1, "old"),
            docs.update(2, 1, 99, "new"),
            docs.update(3, 1, 3, Events.TOAST));
    assertThat(pipe.rows("t")).containsExactly("1|1|old");
    target.run("ALTER TABLE t DROP CONSTRAINT small");
    pipe.replay();
    assertThat(pipe.rows("t")).containsExactly("1|3|new");
  }

  @Test
  void aKeyTooLargeForItsIndexIsABadRecord() {
    String key =
        new Random(1)
            .ints(5000, 'a', 'z')
            .mapToObj(Character::toString)
            .collect(Collectors.joining());
    assertThat(pipe.stopOn(new Events("t", "id", Events.TEXT).create(1, key)))
        .startsWith("unstorable_value at topic t partition 0 offset 0")
        .contains("shorten the key")
        .doesNotContain(key.substring(0, 20));
    assertToleranceGetsPastIt();
  }

  @Test
  void aRowTooWideForAPageIsABadRecord() {
    Object[] columns =
        IntStream.range(0, 1200).boxed().flatMap(i -> Stream.of("c" + i, Events.LONG)).toArray();
    assertThat(
            pipe.stopOn(
                new Events("t", columns).create(1, Collections.nCopies(1200, 1L).toArray())))
        .startsWith("unstorable_value at topic t partition 0 offset 0")
        .contains("column.exclude.list");
    assertToleranceGetsPastIt();
  }

  @Test
  void aGeometryWithoutItsBytesIsABadRecord() {
    Schema geometry =
        SchemaBuilder.struct()
            .name("io.debezium.data.geometry.Geometry")
            .field("wkb", Schema.OPTIONAL_BYTES_SCHEMA)
            .field("srid", Events.INT)
            .optional()
            .build();
    assertThat(
            pipe.stopOn(
                new Events("t", "id", Events.INT, "shape", geometry)
                    .create(1, 1, new Struct(geometry))))
        .startsWith("unstorable_value at topic t partition 0 offset 0")
        .contains("column shape", "wkb");
    assertToleranceGetsPastIt();
  }

  private void assertToleranceGetsPastIt() {
    pipe.with("errors.tolerance", "all").drain();
    assertThat(target.rows("SELECT code, next_offset FROM pawl.rejected, pawl.checkpoints"))
        .containsExactly("unstorable_value|1");
  }

  @Test
  void aRecordThatCouldNotBeDecodedGuardsItsKeyAndItsSnapshot() {
    pipe.with("errors.tolerance", "all")
        .with("snapshot.reconcile", "true")
        .apply(t.create(1, 1, "old"), t.create(2, 2, "old"));
    pipe.applyEach(
        t.update(3, 1, "new").with("op", "z"),
        t.update(4, 1, Events.TOAST),
        t.update(5, 2, Events.TOAST));
    assertThat(target.rows("SELECT kafka_offset, code FROM pawl.rejected ORDER BY 1"))
        .containsExactly("2|invalid_delivery", "3|missing_toast_value");
    pipe.apply(
        t.read(9, "first", 1, "new"),
        t.read(9, "true", 2, "old").with("after", null),
        t.read(9, "last", 3, "c"));
    assertThat(pipe.rows("t")).containsExactly("1|new", "2|old", "3|c");
  }

  @Test
  void aRejectedReadKeepsASweepFromRunning() {
    pipe.with("errors.tolerance", "all")
        .with("snapshot.reconcile", "true")
        .apply(t.create(1, 1, "a"));
    pipe.apply(t.read(5, "first", 1, "a\0"), t.read(5, "last", 2, "b"));
    assertThat(pipe.rows("t")).containsExactly("1|a", "2|b");
  }

  @Test
  void anErrorOfAnUnknownKindIsNotQuoted() {
    target.run(
        """
        CREATE TABLE t (id int PRIMARY KEY, v text);
        CREATE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql AS $$BEGIN ASSERT false, NEW.v; END$$;
        CREATE TRIGGER refuse BEFORE INSERT ON t FOR EACH ROW EXECUTE FUNCTION refuse()
        """);
    assertThat(pipe.stopOn(t.create(1, 1, "secret")))
        .contains("SQLSTATE P0004")
        .doesNotContain("secret");
  }

  @ParameterizedTest
  @ValueSource(strings = {"disk_full", "raise_exception", "insufficient_privilege"})
  void aFaultOfTheTargetRejectsNothing(String condition) {
    target.run(
        """
        CREATE TABLE t (id int PRIMARY KEY, v text);
        CREATE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql AS $$BEGIN RAISE 'row %%', NEW.v USING errcode = '%s'; END$$;
        CREATE TRIGGER refuse BEFORE INSERT ON t FOR EACH ROW EXECUTE FUNCTION refuse()
        """
            .formatted(condition));
    assertThatThrownBy(() -> pipe.with("errors.tolerance", "all").apply(t.create(1, 1, "secret")))
        .hasMessageNotContaining("secret");
    target.run("DROP TRIGGER refuse ON t");
    pipe.drain();
    assertThat(pipe.rows("t")).containsExactly("1|secret");
    assertThat(target.count("pawl.rejected")).isZero();
  }
}
