package dev.pawl.plan;

import static org.assertj.core.api.Assertions.assertThat;

import dev.pawl.simulation.ScriptedTask;
import dev.pawl.simulation.ScriptedTest;
import dev.pawl.stack.Events;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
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

class BadRecordTest extends ScriptedTest {
  @Test
  void aBadRecordStopsByDefaultAndIsSetAsideWhenTolerated() {
    target.run("CREATE TABLE t (id int PRIMARY KEY, v varchar(5))");
    assertThat(task.stopOn(t.create(1, 1, "a"), t.create(2, 2, "too long"), t.create(3, 3, "c")))
        .startsWith("unstorable_value at topic t partition 0 offset 1");
    assertThat(task.rows("t")).isEmpty();

    task.with("errors.tolerance", "all").drain();
    assertThat(task.rows("t")).containsExactly("1|a", "3|c");
    assertThat(
            target.rows(
                "SELECT kafka_offset, code, record::json #>> '{value,after,v}' FROM pawl.rejected"))
        .containsExactly("1|unstorable_value|too long");
    task.assertReplayChangesNothing();
    assertThat(task.rejections()).as("a replay rejects nothing again").isOne();

    target.run("ALTER TABLE t ALTER v TYPE text");
    task.replay();
    assertThat(task.rows("t")).containsExactly("1|a", "2|too long", "3|c");
    assertThat(target.count("pawl.rejected")).isZero();
    task.assertReplayChangesNothing();
  }

  /** Every tenth row is bad, each in one of several ways. */
  @ParameterizedTest
  @ValueSource(strings = {"false", "true"})
  void manyBadRecordsAreFoundTogetherAndNamedAsIfAlone(String history) {
    String ddl =
        "CREATE TABLE t (id int PRIMARY KEY, v varchar(5) CONSTRAINT no_x CHECK (v <> 'x'), n numeric(4,1) NOT NULL, doc jsonb CHECK (NOT doc ? 'secret'))";
    Events rows =
        new Events("t", "id", Events.INT, "v", Events.TEXT, "n", Events.TEXT, "doc", Events.TEXT);
    List<List<String>> flaws =
        List.of(
            List.of("too long", "1", "{}"),
            List.of("x", "1", "{}"),
            List.of("a", "1.25", "{}"),
            Arrays.asList("a", null, "{}"),
            List.of("a", "1", "{"),
            List.of("a", "1", "{\"secret\": 1}"));
    Events.Event[] events =
        IntStream.range(0, 120)
            .mapToObj(
                i -> {
                  List<String> row =
                      i % 10 == 0 ? flaws.get(i / 10 % flaws.size()) : List.of("a", "1.5", "[]");
                  return rows.create(i + 1, i, row.get(0), row.get(1), row.get(2));
                })
            .toArray(Events.Event[]::new);
    target.run(ddl);
    task.with("errors.tolerance", "all").with("history.enabled", history).apply(events);

    try (ScriptedTask alone = new ScriptedTask()) {
      alone.target().run(ddl);
      alone.with("errors.tolerance", "all").with("batch.size", "1").apply(events);
      String rejections = "SELECT kafka_offset, message FROM pawl.rejected ORDER BY 1";
      assertThat(target.rows(rejections)).hasSize(12).isEqualTo(alone.target().rows(rejections));
      assertThat(task.rows("t")).hasSize(108).isEqualTo(alone.rows("t"));
    }
    task.assertReplayChangesNothing();
  }

  /** The trigger's verdict depends on the row's earlier values and on the other rows. */
  @ParameterizedTest
  @ValueSource(ints = {1, 2, 3})
  void aTriggerRefusesTheSameRecordsTogetherAsAlone(int seed) {
    String ddl =
        """
        CREATE TABLE t (id int PRIMARY KEY, found int CONSTRAINT no_13 CHECK (found <> 13), "it's$$" varchar(5) NOT NULL);
        CREATE TABLE log (id int);
        CREATE FUNCTION judge() RETURNS trigger LANGUAGE plpgsql AS $f$BEGIN
          IF NEW.found = 7 AND NOT EXISTS (SELECT FROM t WHERE id = NEW.id - 1) THEN RAISE 'secret' USING errcode = '22000'; END IF;
          IF NEW.found = OLD.found + 1 OR TG_OP = 'DELETE' AND OLD.found = 3 THEN RAISE check_violation; END IF;
          INSERT INTO log VALUES (100 / (NEW.found - 5));
          RETURN coalesce(NEW, OLD);
        END$f$;
        CREATE TRIGGER judge BEFORE INSERT OR UPDATE OR DELETE ON t FOR EACH ROW EXECUTE FUNCTION judge()
        """;
    Events rows = new Events("t", "id", Events.INT, "found", Events.INT, "it's$$", Events.TEXT);
    Random random = new Random(seed);
    List<Events.Event> events = new ArrayList<>();
    IntStream.range(0, 40)
        .forEach(
            id ->
                events.add(
                    rows.create(id + 1, id, random.nextInt(20), id % 9 == 0 ? "too long" : "a")));
    List<Integer> shuffled =
        IntStream.range(0, 40).boxed().collect(Collectors.toCollection(ArrayList::new));
    Collections.shuffle(shuffled, random);
    List<Events.Event> changes =
        IntStream.range(0, 40)
            .mapToObj(
                i ->
                    i % 4 == 0
                        ? rows.delete(100 + i, shuffled.get(i))
                        : rows.update(
                            100 + i,
                            shuffled.get(i),
                            random.nextInt(20),
                            i % 3 == 0 ? Events.TOAST : "b"))
            .toList();
    try (ScriptedTask alone = new ScriptedTask().with("batch.size", "1")) {
      for (ScriptedTask one : List.of(task, alone)) {
        one.target().run(ddl);
        one.with("errors.tolerance", "all").apply(events.toArray(Events.Event[]::new));
        one.apply(changes.toArray(Events.Event[]::new));
      }
      String rejections = "SELECT kafka_offset, message FROM pawl.rejected ORDER BY 1";
      assertThat(target.rows(rejections))
          .hasSizeGreaterThan(10)
          .isEqualTo(alone.target().rows(rejections));
      assertThat(task.rows("t")).isEqualTo(alone.rows("t"));
      assertThat(task.rows("log")).isEqualTo(alone.rows("log"));
    }
  }

  /** Rows 0 to 4 keep their values, and the others hand theirs on from partition to partition. */
  @ParameterizedTest
  @ValueSource(ints = {1, 2, 3, 4})
  void aUniqueIndexRefusesOnlyTheValuesThatAreNeverGivenUp(int partitions) {
    target.run("CREATE TABLE t (id int PRIMARY KEY, v text UNIQUE)");
    task.with("errors.tolerance", "all");
    Random random = new Random(partitions);
    List<String> values =
        IntStream.range(0, 150)
            .mapToObj(id -> "v" + id)
            .collect(Collectors.toCollection(ArrayList::new));
    IntStream.range(0, 150)
        .forEach(id -> task.add(id % partitions, t.create(id + 1, id, values.get(id))));
    task.drain();
    List<Integer> ids =
        IntStream.range(5, 150).boxed().collect(Collectors.toCollection(ArrayList::new));
    Collections.shuffle(ids, random);
    String spare = "spare";
    long lsn = 1000;
    int bad = 0;
    for (int id : ids) {
      boolean isBad = random.nextInt(8) == 0;
      task.add(id % partitions, t.update(lsn++, id, isBad ? "v" + random.nextInt(5) : spare));
      spare = isBad ? spare : values.set(id, spare);
      bad += isBad ? 1 : 0;
    }

    task.drain(random);

    assertThat(target.rows("SELECT v FROM t ORDER BY id")).isEqualTo(values);
    assertThat(
            target.rows(
                "SELECT count(*), count(DISTINCT regexp_replace(message, ' at topic[^:]*', '')) FROM pawl.rejected"))
        .containsExactly(bad + "|1");
  }

  /** The duplicate at the end fails the batch, which has its first half tried row by row. */
  @ParameterizedTest
  @ValueSource(booleans = {true, false})
  void aValueThatIsTakenOnlyBrieflyIsNoReasonToReject(boolean isOverwritten) {
    target.run("CREATE TABLE t (id int PRIMARY KEY, v text UNIQUE)");
    task.with("errors.tolerance", "all").apply(t.create(1, 1, "x"), t.create(2, 2, "kept"));

    task.add(0, t.create(3, 3, "x"), isOverwritten ? t.update(4, 3, "y") : t.delete(4, 1));
    IntStream.range(10, 20).forEach(id -> task.add(0, t.create(id, id, "v" + id)));
    task.apply(t.create(20, 20, "kept"));

    assertThat(target.rows("SELECT kafka_offset FROM pawl.rejected")).containsExactly("14");
    assertThat(target.value("SELECT v FROM t WHERE id = 3")).isEqualTo(isOverwritten ? "y" : "x");
  }

  @Test
  void aRecordIsNotRefusedForAValueThatOnlyARefusedOneWouldHaveLeft() {
    target.run(
        """
        CREATE TABLE t (id int PRIMARY KEY, n int, v text);
        CREATE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RAISE check_violation; END';
        CREATE TRIGGER refuse BEFORE INSERT OR UPDATE ON t FOR EACH ROW WHEN (NEW.v = 'bad') EXECUTE FUNCTION refuse()
        """);
    Events rows = new Events("t", "id", Events.INT, "n", Events.INT, "v", Events.TEXT);
    task.with("errors.tolerance", "all");
    IntStream.range(0, 20)
        .forEach(
            id ->
                task.add(
                    0,
                    rows.create(10 * id + 1, id, 1, "good"),
                    rows.update(10 * id + 2, id, 2, "bad"),
                    rows.update(10 * id + 3, id, 3, Events.TOAST)));
    task.drain();
    assertThat(
            target.rows(
                "SELECT kafka_offset % 3, code, count(*) FROM pawl.rejected GROUP BY 1, 2 ORDER BY 1"))
        .containsExactly("1|unstorable_value|20", "2|missing_toast_value|20");
  }

  @Test
  void neitherAStaleRecordNorAKeptValueNorARowThatATriggerMendsIsTakenForBad() {
    target.run(
        """
      CREATE TABLE t (id int PRIMARY KEY, v varchar(5) NOT NULL);
      CREATE TABLE mended (id int PRIMARY KEY, v varchar(5) NOT NULL);
      CREATE FUNCTION mend() RETURNS trigger LANGUAGE plpgsql AS $$BEGIN NEW.v = 'fixed'; RETURN NEW; END$$;
      CREATE TRIGGER mend BEFORE INSERT ON mended FOR EACH ROW EXECUTE FUNCTION mend()
      """);
    Events mended = new Events("mended", "id", Events.INT, "v", Events.TEXT);
    Events.Event stale = t.read(1, "incremental", 1, "too long");
    task.with("errors.tolerance", "all").apply(t.create(2, 1, "a"), t.create(3, 2, "kept"));
    for (int i = 10; i < 50; i++) {
      task.add(
          0,
          t.create(10L * i, i, i % 10 == 0 ? "too long" : "b"),
          stale,
          t.update(10 * i + 1, 2, Events.TOAST),
          mended.create(10 * i + 2, i, i % 10 == 0 ? "too long" : null));
    }
    task.drain();

    assertThat(target.rows("SELECT table_name, count(*) FROM pawl.rejected GROUP BY 1 ORDER BY 1"))
        .containsExactly("mended|4", "t|4");
    assertThat(task.rows("t")).hasSize(38).startsWith("1|a", "2|kept");
    assertThat(target.count("mended WHERE v = 'fixed'")).isEqualTo(36);
  }

  @Test
  void aMendedRecordYieldsToALaterChangeOrRead() {
    target.run("CREATE TABLE t (id int PRIMARY KEY, v varchar(5))");
    task.with("errors.tolerance", "all")
        .applyEach(
            t.create(1, 1, "too long"),
            t.create(2, 2, "too long"),
            t.update(3, 1, "later"),
            t.read(4, "incremental", 2, "read"));
    target.run("ALTER TABLE t ALTER v TYPE text");
    task.replay();
    assertThat(task.rows("t")).containsExactly("1|later", "2|read");
    task.assertReplayChangesNothing();
  }

  @Test
  void aNulCharacterIsNamedAndCanStillBeRejected() {
    assertThat(task.stopOn(t.create(1, 1, "a\0b")))
        .startsWith("unstorable_value")
        .contains("column v", "public.t");
    task.with("errors.tolerance", "all").drain();
    assertThat(target.value("SELECT record FROM pawl.rejected")).contains("a\\u0000b");
  }

  @Test
  void placeholdersAfterARejectedRecordAreRejectedToo() {
    target.run(
        "CREATE TABLE t (id int PRIMARY KEY, n int CONSTRAINT small CHECK (n < 10), big text)");
    Events docs = new Events("t", "id", Events.INT, "n", Events.INT, "big", Events.TEXT);
    task.with("errors.tolerance", "all")
        .applyEach(
            docs.create(1, 1, 1, "old"),
            docs.update(2, 1, 99, "new"),
            docs.update(3, 1, 3, Events.TOAST));
    assertThat(task.rows("t")).containsExactly("1|1|old");
    target.run("ALTER TABLE t DROP CONSTRAINT small");
    task.replay();
    assertThat(task.rows("t")).containsExactly("1|3|new");
  }

  @Test
  void aKeyTooLargeForItsIndexIsABadRecord() {
    String key =
        new Random(1)
            .ints(5000, 'a', 'z')
            .mapToObj(Character::toString)
            .collect(Collectors.joining());
    assertThat(task.stopOn(new Events("t", "id", Events.TEXT).create(1, key)))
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
            task.stopOn(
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
            task.stopOn(
                new Events("t", "id", Events.INT, "shape", geometry)
                    .create(1, 1, new Struct(geometry))))
        .startsWith("unstorable_value at topic t partition 0 offset 0")
        .contains("column shape", "wkb");
    assertToleranceGetsPastIt();
  }

  private void assertToleranceGetsPastIt() {
    task.with("errors.tolerance", "all").drain();
    assertThat(target.rows("SELECT code, next_offset FROM pawl.rejected, pawl.checkpoints"))
        .containsExactly("unstorable_value|1");
  }

  @Test
  void aRecordThatCouldNotBeDecodedGuardsItsKeyAndItsSnapshot() {
    task.with("errors.tolerance", "all")
        .with("snapshot.reconcile", "true")
        .apply(t.create(1, 1, "old"), t.create(2, 2, "old"));
    task.applyEach(
        t.update(3, 1, "new").with("op", "z"),
        t.update(4, 1, Events.TOAST),
        t.update(5, 2, Events.TOAST));
    assertThat(target.rows("SELECT kafka_offset, code FROM pawl.rejected ORDER BY 1"))
        .containsExactly("2|invalid_delivery", "3|missing_toast_value");
    task.apply(
        t.read(9, "first", 1, "new"),
        t.read(9, "true", 2, "old").with("after", null),
        t.read(9, "last", 3, "c"));
    assertThat(task.rows("t")).containsExactly("1|new", "2|old", "3|c");
  }

  @Test
  void aRejectedReadKeepsASweepFromRunning() {
    task.with("errors.tolerance", "all")
        .with("snapshot.reconcile", "true")
        .apply(t.create(1, 1, "a"));
    task.apply(t.read(5, "first", 1, "a\0"), t.read(5, "last", 2, "b"));
    assertThat(task.rows("t")).containsExactly("1|a", "2|b");
  }

  @Test
  void anErrorOfAnUnknownKindIsNotQuoted() {
    target.run(
        """
        CREATE TABLE t (id int PRIMARY KEY, v text);
        CREATE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql AS $$BEGIN ASSERT false, NEW.v; END$$;
        CREATE TRIGGER refuse BEFORE INSERT ON t FOR EACH ROW EXECUTE FUNCTION refuse()
        """);
    assertThat(task.stopOn(t.create(1, 1, "secret")))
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
    Throwable failure =
        org.assertj.core.api.Assertions.catchThrowable(
            () -> task.with("errors.tolerance", "all").apply(t.create(1, 1, "secret")));
    // A full disk is waited out, and the others stop the task.
    String shown =
        condition.equals("disk_full")
            ? target.value("SELECT cause FROM pawl.waits")
            : failure.getMessage();
    assertThat(shown).contains("SQLSTATE").doesNotContain("secret");
    target.run("DROP TRIGGER refuse ON t");
    task.drain();
    assertThat(task.rows("t")).containsExactly("1|secret");
    assertThat(target.count("pawl.rejected")).isZero();
  }

  @Test
  void aRejectedRecordChangesNoTable() {
    Events wider = new Events("t", "id", Events.INT, "v", Events.TEXT, "w", Events.TEXT);
    Events other = new Events("other", "id", Events.INT, "v", Events.TEXT);
    task.with("errors.tolerance", "all")
        .apply(
            t.create(1, 1, "a"),
            wider.create(2, 2, "b", "\0"),
            other.create(3, 1, "\0"),
            t.create(4, 3, "c"));
    assertThat(task.rows("t")).containsExactly("1|a", "3|c");
    assertThat(target.has("other")).isFalse();
    assertThat(target.count("pawl.rejected")).isEqualTo(2);
  }

  @Test
  void anUnreadableRecordBehindStreamedChangesIsNoReadOfTheirSnapshot() {
    task.with("errors.tolerance", "all").with("snapshot.reconcile", "true");
    task.apply(
        t.create(1, 9, "gone"),
        t.read(5, "last", 1, "a"),
        t.create(6, 2, "b"),
        t.create(7, 3, "c").with("op", "x"));
    assertThat(task.rows("t")).containsExactly("1|a", "2|b");
  }

  @Test
  void aSkippedRecordDoesNotBringBackAKeyThatWasSweptSince() {
    task.with("snapshot.reconcile", "true").apply(t.create(1, 1, "a"), t.create(2, 2, "b"));
    task.add(0, t.update(3, 2, "skipped"), t.create(4, 3, "skipped")).skip(0, 4);
    task.apply(t.read(9, "last", 1, "a"));
    task.assertReplayChangesNothing();
    assertThat(task.rows("t")).containsExactly("1|a");
  }

  @Test
  void skippingABadRecordKeepsTheGoodOnesOfItsBatch() {
    task.apply(t.create(1, 1, "a"));
    assertThat(task.stopOn(t.create(2, 2, "b"), t.create(3, 3, "\0"), t.create(4, 4, "d")))
        .contains("offset 2");
    task.skip(0, 3);
    task.skip(0, 3);
    task.drain();
    assertThat(task.rows("t")).containsExactly("1|a", "2|b", "4|d");
    assertThat(
            target.rows(
                "SELECT offsets->0->'from', offsets->0->'to' FROM pawl.batches WHERE kind = 'skip'"))
        .containsExactly("2|3");
    task.assertReplayChangesNothing();
  }
}
