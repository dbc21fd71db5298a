package dev.pawl.schema;

import static dev.pawl.stack.Events.INT;
import static dev.pawl.stack.Events.LONG;
import static dev.pawl.stack.Events.TEXT;
import static dev.pawl.stack.Events.decimal;
import static org.assertj.core.api.Assertions.assertThat;

import dev.pawl.simulation.ScriptedTest;
import dev.pawl.stack.Database;
import dev.pawl.stack.Events;
import java.math.BigDecimal;
import java.sql.Connection;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.FutureTask;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.apache.kafka.connect.data.Schema;
import org.apache.kafka.connect.data.SchemaBuilder;
import org.apache.kafka.connect.data.Struct;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.Arguments;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.MethodSource;

class SchemaChangeTest extends ScriptedTest {
  private final Events priced = new Events("t", "id", INT, "price", INT, "note", TEXT);

  @BeforeEach
  void keepHistory() {
    task.with("history.enabled", "true");
  }

  @AfterEach
  void historyHasFollowed() {
    if (target.has("t__history") && target.has("t")) {
      assertThat(task.rows("t__as_of('infinity')")).isEqualTo(task.rows("t"));
    }
  }

  @Test
  void anAddedColumnFillsOldRowsAndOlderRecordsButNoTombstone() {
    Schema now =
        SchemaBuilder.string()
            .name("io.debezium.time.ZonedTimestamp")
            .defaultValue("1970-01-01T00:00:00.000000Z")
            .optional()
            .build();
    Events wider =
        new Events(
            "t",
            "id",
            INT,
            "v",
            TEXT,
            "n",
            Schema.INT32_SCHEMA,
            "s",
            SchemaBuilder.string().optional().defaultValue("it's \\ ?").build(),
            "at",
            now);
    task.apply(t.create(1, 1, "a"), t.delete(2, 9));
    target.run("CREATE VIEW mine AS SELECT v FROM t");
    task.apply(wider.create(10, 2, "b", 5, null, null));
    task.add(1, t.create(3, 3, "late")).drain();
    assertThat(task.rows("t"))
        .containsExactly(
            "1|a|null|it's \\ ?|null", "2|b|5|null|null", "3|late|null|it's \\ ?|null");
    assertThat(target.value("SELECT s FROM t__versions WHERE id = 9")).isNull();
    task.assertReplayChangesNothing();
  }

  @Test
  void aDroppedColumnStaysAndIsNullInNewVersions() {
    task.apply(priced.create(1, 1, 5, "x"), priced.create(2, 2, 6, "y"));
    task.apply(new Events("t", "id", INT, "price", INT).update(3, 1, 7));
    assertThat(task.rows("t")).containsExactly("1|7|null", "2|6|y");
    runRemedy(task.stopOn(priced.create(4, 3, 1, "added again")), "as in (.*), then");
    assertThat(target.rows("SELECT id, note FROM t ORDER BY 1"))
        .containsExactly("1|null", "2|null", "3|added again");
  }

  @Test
  void aRenameIsFollowedWhicheverShapeComesFirst() {
    Events renamed = new Events("t", "id", INT, "cost", INT, "note", TEXT);
    task.add(1, renamed.create(10, 2, 6, "new")).drain();
    task.apply(priced.create(1, 1, 5, "old"));
    task.apply(
        new Events("t", "pk", INT, "cost", INT, "note", TEXT).update(11, 2, 7, "key renamed"));
    task.apply(priced.delete(2, 1), priced.create(3, 3, 8, "old"));
    assertThat(target.rows("SELECT pk, cost FROM t ORDER BY 1")).containsExactly("2|7", "3|8");
    task.assertReplayChangesNothing();
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '#',
      value = {
        "for a rename, run (.*?);#1|5|x,2|6|y,3|7|z",
        "an add, run (.*?);#1|5|x|null,2|6|null|y,3|7|z|null"
      })
  void bothRemediesForALastColumnWork(String remedy, String rows) {
    task.apply(priced.create(1, 1, 5, "x"));
    runRemedy(
        task.stopOn(new Events("t", "id", INT, "price", INT, "remark", TEXT).create(10, 2, 6, "y")),
        remedy);
    task.add(1, priced.create(2, 3, 7, "z")).drain();
    assertThat(task.rows("t")).containsExactly(rows.split(",", -1));
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '#',
      value = {"for a rename, run (.*?);#x", "an add, run (.*?);#"})
  void bothRemediesWorkWhenTheOlderShapeComesLater(String remedy, String remark) {
    task.add(1, new Events("t", "id", INT, "price", INT, "remark", TEXT).create(10, 2, 6, "y"))
        .drain();
    runRemedy(task.stopOn(priced.create(1, 1, 5, "x")), remedy);
    assertThat(target.value("SELECT remark FROM t WHERE id = 1")).isEqualTo(remark);
  }

  /** The mirror has the older names, and meets a record with newer ones first. */
  private void fillOlderMirrorFrom(Events newer) {
    task.with("history.enabled", "false");
    target.run("CREATE TABLE t (id int PRIMARY KEY, price int, note text)");
    task.add(1, newer.create(10, 2, 6, "y")).drain();
    task.apply(priced.create(1, 1, 5, "x"));
  }

  @Test
  void anOlderNameFindsItsRenamedColumnThoughTheMirrorHasBoth() {
    fillOlderMirrorFrom(new Events("t", "id", INT, "cost", INT, "note", TEXT));
    assertThat(target.rows("SELECT id, cost FROM t ORDER BY 1")).containsExactly("1|5", "2|6");
    task.assertReplayChangesNothing();
  }

  @Test
  void whereThatMayBeADropTheNewColumnIsInDoubt() {
    fillOlderMirrorFrom(new Events("t", "id", INT, "price", INT, "remark", TEXT));
    assertThat(task.faults("t"))
        .singleElement()
        .asString()
        .contains("unfilled_column: column remark");
  }

  @Test
  void mySqlCanAddAnywhereSoNoRenameIsGuessed() {
    task.apply(priced.create(1, 1, 5, "x").fromMySql());
    assertThat(
            task.stopOn(
                new Events("t", "id", INT, "cost", INT, "note", TEXT)
                    .create(2, 2, 6, "y")
                    .fromMySql()))
        .startsWith("ambiguous_column_change");
  }

  @Test
  void wideningKeepsGrantsKeysAndOlderRecords() {
    Events narrow =
        new Events("t", "id", decimal(5, 1), "n", INT, "f", Schema.OPTIONAL_FLOAT32_SCHEMA);
    Events wide =
        new Events("t", "id", decimal(12, 4), "n", LONG, "f", Schema.OPTIONAL_FLOAT64_SCHEMA);
    task.apply(narrow.create(1, new BigDecimal("1.5"), 1, 0.5f));
    target.run(
        "GRANT SELECT ON t TO pg_monitor WITH GRANT OPTION; GRANT SELECT (n) ON t TO PUBLIC");
    task.apply(
        narrow.update(2, new BigDecimal("1.5"), 2, 0.5f),
        wide.update(10, new BigDecimal("1.5000"), 1L << 40, 0.25));
    task.add(1, narrow.create(3, new BigDecimal("2.5"), 3, 0.1f)).drain();
    assertThat(task.rows("t"))
        .containsExactly("1.5000|1099511627776|0.25", "2.5000|3|0.10000000149011612");
    assertThat(
            target.rows(
                "SELECT has_table_privilege('pg_monitor', 't', 'SELECT WITH GRANT OPTION'), has_column_privilege('public', 't', 'n', 'SELECT')"))
        .containsExactly("t|t");
  }

  @Test
  void aRenameReachesARowThatAKeyChangeHasParked() {
    task.applyEach(priced.create(1, 1, 5, "large"), priced.delete(2, 1).ofKeyChange());
    target.run("ALTER TABLE t__versions RENAME note TO remark");
    task.apply(
        new Events("t", "id", INT, "price", INT, "remark", TEXT).create(10, 9, 0, "renamed"));
    task.add(1, priced.create(2, 2, 5, Events.TOAST).ofKeyChange()).drain();
    assertThat(task.rows("t")).containsExactly("2|5|large", "9|0|renamed");
  }

  @Test
  void aRenameReachesADisplacedRow() {
    task.applyEach(priced.create(1, 1, 5, "first"), priced.create(2, 1, 6, "second"));
    task.add(1, new Events("t", "id", INT, "cost", INT, "note", TEXT).create(10, 9, 0, "renamed"))
        .drain();
    task.apply(priced.delete(3, 1, 6, "second").source("txId", 2L));
    assertThat(task.rows("t")).containsExactly("1|5|first", "9|0|renamed");
  }

  static Stream<Arguments> wireForms() {
    Schema json = Events.named(Schema.Type.STRING, "data.Json");
    Schema string =
        Events.propagated(SchemaBuilder.string(), "type", "NUMERIC", "length", "8", "scale", "2");
    Schema free =
        Events.propagated(SchemaBuilder.string(), "type", "NUMERIC", "length", "0", "scale", "0");
    return Stream.of(
        Arguments.of(
            json,
            "{\"a\":1}",
            Events.propagated(SchemaBuilder.string().name(json.name()), "type", "JSON"),
            "{\"a\":1}",
            "{\"a\": 1}"),
        Arguments.of(decimal(8, 2), new BigDecimal("1.50"), string, "1.50", "1.50"),
        Arguments.of(decimal(8, 2), new BigDecimal("1.50"), TEXT, "1.50", "1.50"),
        Arguments.of(TEXT, "1.50", string, "1.50", "1.50"),
        Arguments.of(
            Schema.OPTIONAL_FLOAT64_SCHEMA,
            0.5,
            free,
            "0.50000000000000000001",
            "0.50000000000000000001"),
        Arguments.of(
            Events.array(TEXT),
            List.of("1.5"),
            Events.propagated(SchemaBuilder.array(TEXT), "type", "_NUMERIC"),
            List.of("1.5"),
            "{1.5}"),
        Arguments.of(
            TEXT,
            "10.0.0.1",
            Events.propagated(SchemaBuilder.string(), "type", "INET"),
            "10.0.0.1",
            "10.0.0.1"),
        Arguments.of(
            TEXT,
            "ab  ",
            Events.propagated(SchemaBuilder.string(), "type", "BPCHAR", "length", "4"),
            "ab  ",
            "ab  "),
        Arguments.of(
            Events.named(Schema.Type.INT64, "time.MicroDuration"),
            2_629_800_000_000L,
            Events.named(Schema.Type.STRING, "time.Interval"),
            "P0Y1M0DT0H0M0S",
            "1 mon"));
  }

  /** A source restarts to take its new settings, and publishes its last changes again. */
  @ParameterizedTest
  @MethodSource("wireForms")
  void aChangeOfWireFormAloneNeverStops(
      Schema was, Object old, Schema now, Object fresh, String stored) {
    Events before = new Events("t", "id", INT, "v", was);
    Events after = new Events("t", "id", INT, "v", now);
    task.apply(before.create(1, 1, old), before.create(2, 2, old), before.create(3, 3, old));
    target.run("CREATE VIEW mine AS SELECT id, v FROM t");
    task.applyEach(after.create(2, 2, fresh), after.create(3, 3, fresh), after.create(4, 4, fresh));
    assertThat(target.rows("SELECT v FROM mine WHERE id = 4")).containsExactly(stored);
    assertThat(target.count("t")).isEqualTo(4);
    task.assertReplayChangesNothing();
  }

  @Test
  void aRealChangeIsStillToldFromOneOfForm() {
    task.apply(
        new Events("t", "id", INT, "v", Events.propagated(SchemaBuilder.string(), "type", "TEXT"))
            .create(1, 1, "1"));
    assertThat(
            task.stopOn(
                new Events(
                        "t",
                        "id",
                        INT,
                        "v",
                        Events.propagated(SchemaBuilder.string(), "type", "NUMERIC"))
                    .create(2, 2, "2")))
        .startsWith("incompatible_column_type");
  }

  @Test
  void aChangeThatCouldLoseDataStopsUntilTheUserConverts() {
    task.apply(t.create(1, 1, "5"));
    String stop = task.stopOn(new Events("t", "id", INT, "v", INT).create(2, 2, 6));
    assertThat(stop).startsWith("incompatible_column_type").contains("column v of public.t");
    runRemedy(stop.replace("USING ...", "USING v::int"), "source did: (.*); then");
    assertThat(target.value("SELECT sum(v) FROM t")).isEqualTo("11");
  }

  @Test
  void readersOfTheViewNeverDeadlockWithAChange() throws Exception {
    task.apply(t.create(1, 1, "a"));
    AtomicBoolean changing = new AtomicBoolean(true);
    FutureTask<Integer> reader =
        new FutureTask<>(
            () -> {
              try (Connection connection = target.connect()) {
                int reads = 0;
                for (; changing.get(); reads++) {
                  Database.table(connection, "SELECT id FROM t");
                }
                return reads;
              }
            });
    new Thread(reader).start();
    List<Object> columns = new ArrayList<>(List.of("id", INT, "v", TEXT));
    try {
      for (int i = 2; i < 22; i++) {
        columns.addAll(List.of("c" + i, INT));
        task.apply(new Events("t", columns.toArray()).create(i, i));
      }
    } finally {
      changing.set(false);
    }
    assertThat(reader.get()).isPositive();
  }

  @Test
  void aSmallerScaleStops() {
    task.apply(
        new Events("t", "id", INT, "n", decimal(8, 4)).create(1, 1, new BigDecimal("1.2345")));
    assertThat(
            task.stopOn(
                new Events("t", "id", INT, "n", decimal(8, 2))
                    .create(2, 2, new BigDecimal("1.00"))))
        .startsWith("incompatible_column_type");
  }

  @Test
  void aTableCanStartFromADeleteThatHasOnlyAKey() {
    task.applyEach(t.delete(1, 1).with("before", null), t.create(2, 2, "b"));
    assertThat(task.rows("t")).containsExactly("2|b");
  }

  @Test
  void aNewKeyStopsUntilTheTableGetsANewTarget() {
    task.apply(t.create(1, 1, "a"));
    Events.Event rekeyed = t.create(2, 2, "b");
    rekeyed.key = new Struct(Events.struct("v", TEXT)).put("v", "b");
    assertThat(task.stopOn(rekeyed)).startsWith("key_changed");
    task.with("table.name.format", "t2").drain();
    assertThat(task.rows("t2")).containsExactly("2|b");
  }

  @Test
  void columnsMayHaveTheNamesThatPawlsStatementsUse() {
    List<Object> columns = new ArrayList<>(List.of("key", INT));
    Stream.of(
            "value",
            "entry",
            "place",
            "new",
            "epoch",
            "since",
            "origin",
            "missing",
            "relation",
            "tuple",
            "r",
            "d",
            "s",
            "v")
        .forEach(name -> columns.addAll(List.of(name, INT)));
    Events awkward = new Events("t", columns.toArray());
    task.with("snapshot.reconcile", "true")
        .applyEach(
            awkward.create(1, 1), awkward.create(2, 1), awkward.truncate(3), awkward.create(4, 2));
    columns.set(2, "renamed");
    Events renamed = new Events("t", columns.toArray());
    task.apply(renamed.read(50, "last", 3, 7), renamed.create(60, 4));
    task.stopOn(renamed.create(5, 5).at(70));
    task.accept();
    task.drain();
    assertThat(target.rows("SELECT key, renamed FROM t ORDER BY 1"))
        .containsExactly("3|7", "4|null", "5|null");
  }

  private void runRemedy(String stop, String pattern) {
    Matcher sql = Pattern.compile(pattern).matcher(stop);
    assertThat(sql.find()).as(stop).isTrue();
    target.run(sql.group(1));
    task.with("history.enabled", "true").drain();
  }
}
