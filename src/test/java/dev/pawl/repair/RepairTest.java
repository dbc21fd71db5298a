package dev.pawl.repair;

import static org.assertj.core.api.Assertions.assertThat;

import dev.pawl.catalog.Identifiers;
import dev.pawl.compare.Pace;
import dev.pawl.compare.PairFinder;
import dev.pawl.compare.RowReader;
import dev.pawl.compare.SourceDatabase;
import dev.pawl.compare.TablePair;
import dev.pawl.model.TableName;
import dev.pawl.postgres.jdbc.Db;
import dev.pawl.postgres.table.Table;
import dev.pawl.source.ReadPoint;
import dev.pawl.stack.Events;
import java.math.BigDecimal;
import java.sql.Connection;
import java.sql.SQLException;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.Consumer;
import java.util.function.Function;
import java.util.function.UnaryOperator;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** Each kind of table is mended, and no change that is on its way is undone or applied twice. */
class RepairTest extends RepairedTest {
  @ParameterizedTest
  @ValueSource(booleans = {true, false})
  void everyKindOfEditIsMendedAndOnRecord(boolean mirror) {
    target.run(mirror ? "CREATE TABLE t (id int PRIMARY KEY, v text)" : "");
    task.with("history.enabled", "true");
    fill();
    target.run(
        "UPDATE %1$s SET v = 'edited' WHERE id = 1; DELETE FROM %1$s WHERE id = 2; INSERT INTO %1$s (id, v) VALUES (9, 'added')"
            .formatted(mirror ? "t" : "t__versions"));
    target.run(
        mirror
            ? "DELETE FROM t WHERE id = 3"
            : "UPDATE t__versions SET _pawl_deleted = true WHERE id = 3");
    assertThat(verify("t").differences())
        .map(Object::toString)
        .containsExactly(
            "key 1: differs in v",
            "key 2: missing in the target",
            "key 3: missing in the target",
            "key 9: not in the source");
    List<String> before = target.tuples();
    assertThat(repair("--dry-run").get(0)).startsWith("t DIFFERS: 2 added, 1 changed, 1 removed");
    assertThat(target.tuples()).isEqualTo(before);

    assertThat(repair()).containsExactly("t EQUAL: 2 added, 1 changed, 1 removed");
    assertEqualAndSound("t");
    assertThat(task.rows("t__as_of('infinity')")).isEqualTo(task.rows("t"));
    assertThat(
            target.rows(
                "SELECT h.id, _pawl_op, actor FROM t__history h JOIN pawl.batches b ON b.id = _pawl_batch WHERE kind = 'repair' ORDER BY 1"))
        .containsExactly("1|U|operator", "2|U|operator", "3|U|operator", "9|D|operator");
    before = target.tuples();
    assertThat(repair()).containsExactly("t EQUAL: 0 added, 0 changed, 0 removed");
    assertThat(target.tuples()).isEqualTo(before);
  }

  @Test
  void lagIsNoDamage() {
    fill();
    task.add(
        0,
        commit(
            "UPDATE t SET v = 'b' WHERE id = 1; DELETE FROM t WHERE id = 2",
            t.update(0, 1, "b"),
            t.delete(0, 2)));
    running = false;
    assertThat(repair().get(0))
        .startsWith("t REFUSED: 0 added, 0 changed, 0 removed")
        .contains("is not running", "--no-wait");
    assertThat(delays).contains("connector pipe to catch up");
    running = true;
    assertThat(repair()).containsExactly("t EQUAL: 0 added, 0 changed, 0 removed");
  }

  @Test
  void aChangeThatTheReadSawStepsNoRowBackAndOneThatWasOpenAcrossItApplies() throws SQLException {
    task.with("history.enabled", "true");
    fill();
    Events.Event[] older =
        commit(
            "UPDATE t SET v = 'b' WHERE id < 3; DELETE FROM t WHERE id = 3; INSERT INTO t VALUES (5, 'b')",
            t.update(0, 1, "b"),
            t.update(0, 2, "b"),
            t.delete(0, 3),
            t.create(0, 5, "b"));
    Events.Event[] newer =
        commit(
            "UPDATE t SET v = 'c' WHERE id < 3; INSERT INTO t VALUES (3, 'c'); DELETE FROM t WHERE id = 5",
            t.update(0, 1, "c"),
            t.update(0, 2, "c"),
            t.create(0, 3, "c"),
            t.delete(0, 5));
    try (Connection open = source.connect()) {
      long lsn = begin(open, "UPDATE t SET v = 'open' WHERE id = 2");
      running = false;
      assertThat(repair("--no-wait")).containsExactly("t EQUAL: 0 added, 3 changed, 0 removed");
      task.apply(older);
      assertThat(task.rows("t")).startsWith("1|c", "2|c", "3|c");
      task.apply(newer);
      task.apply(commit(open, lsn, t.update(0, 2, "open")));
    }
    assertThat(target.rows("SELECT v FROM t__history WHERE id = 2 ORDER BY _pawl_seq"))
        .containsExactly("a", "c", "open");
    assertEqualAndSound("t");
  }

  @Test
  void aKeyThatChangesBetweenTheReadAndTheWriteIsLeftAlone() {
    fill();
    target.run("UPDATE t__versions SET v = 'edited'");
    try (Db connection = Db.connect(source.address(), true, 60)) {
      TablePair pair =
          new PairFinder(
                  db,
                  new SourceDatabase(connection),
                  new Pace(Duration.ZERO, true, clock, () -> {}, text -> {}))
              .pairsOf(db.inTransaction(() -> Table.load(db, TableName.parse("t"))), null)
              .get(0);
      KeyRepairer mender =
          new KeyRepairer(
              pair.target(),
              new RowReader() {
                @Override
                public Read read(List<List<String>> keys) {
                  Read read = pair.source().read(keys);
                  task.apply(
                      commit("UPDATE t SET v = 'newer' WHERE id = 1", t.update(0, 1, "newer")));
                  task.apply(t.nullValue(2));
                  return read;
                }

                @Override
                public ReadPoint readAll(Consumer<Row> sink) {
                  return pair.source().readAll(sink);
                }
              },
              "operator");
      mender.repair(List.of(List.of("1"), List.of("2"), List.of("3")));
    }
    assertThat(task.rows("t")).containsExactly("1|newer", "3|a", "4|edited");
  }

  @Test
  void aTableWhoseSnapshotHasLeftKafkaIsFilledAndItsDoubtCleared() {
    source.run(
        "CREATE TABLE t (id int PRIMARY KEY, v text); INSERT INTO t SELECT k, repeat('v', CASE WHEN k < 30 THEN 500000 ELSE 1 END) FROM generate_series(1, 7000) k");
    task.apply(commit("UPDATE t SET v = 'b' WHERE id = 1", t.update(0, 1, "b")));
    assertThat(doubts()).containsExactly("t|unknown_key");
    assertThat(repair()).containsExactly("t EQUAL: 6999 added, 0 changed, 0 removed");
    assertEqualAndSound("t");
  }

  @Test
  void aSkippedRecordThatIsReplayedAfterARepairChangesNothing() {
    fill();
    task.add(
        0,
        commit(
            "INSERT INTO t VALUES (5, 'a'); UPDATE t SET v = 'b' WHERE id = 1",
            t.create(0, 5, "a"),
            t.update(0, 1, "b")));
    task.skip(0, 6);
    source.run("DELETE FROM t WHERE id = 5; UPDATE t SET v = 'a'");
    assertThat(doubts()).containsExactly("t|missed_changes");
    assertThat(verify("t").ok()).isTrue();
    assertEqualAndSound("t");
    task.apply(commit("UPDATE t SET id = 1 WHERE id = 1", t.update(0, 1, Events.TOAST)));
    assertEqualAndSound("t");
  }

  @Test
  void aConversionThatNoRecordHasShownWidensItsColumn() {
    Events prices = new Events("t", "id", Events.INT, "n", Events.INT);
    task.apply(
        commit(
            "CREATE TABLE t (id int PRIMARY KEY, n int); INSERT INTO t VALUES (1, 150)",
            prices.create(0, 1, 150)));
    source.run("ALTER TABLE t ALTER n TYPE numeric(12,2) USING n / 100.0");
    assertThat(verify("t").differences()).hasSize(1);
    assertThat(repair()).containsExactly("t EQUAL: 0 added, 1 changed, 0 removed");
    task.apply(
        commit(
            "INSERT INTO t VALUES (2, 2.5)",
            new Events("t", "id", Events.INT, "n", Events.decimal(12, 2))
                .create(0, 2, new BigDecimal("2.50"))));
    assertEqualAndSound("t");
  }

  @Test
  void mirrorsWithForeignKeysAreMendedInAnOrderThatTheyAllow() {
    String ddl =
        "CREATE TABLE parent (id int PRIMARY KEY, v text UNIQUE); CREATE TABLE child (id int PRIMARY KEY, parent int REFERENCES parent ON DELETE CASCADE);";
    target.run(ddl);
    Events parent = new Events("parent", "id", Events.INT, "v", Events.TEXT);
    Events child = new Events("child", "id", Events.INT, "parent", Events.INT);
    task.apply(
        commit(
            ddl
                + "INSERT INTO parent VALUES (1, 'a'), (2, 'b'), (3, 'c'); INSERT INTO child VALUES (1, 1), (2, 2), (3, 3)",
            child.create(0, 1, 1),
            child.create(0, 2, 2),
            child.create(0, 3, 3),
            parent.create(0, 1, "a"),
            parent.create(0, 2, "b"),
            parent.create(0, 3, "c")));
    target.run(
        "DELETE FROM parent WHERE id = 1; INSERT INTO parent VALUES (8, 'x'), (9, 'a'); UPDATE child SET parent = 8 WHERE id = 2");
    assertThat(repair())
        .containsExactlyInAnyOrder(
            "parent EQUAL: 1 added, 0 changed, 2 removed",
            "child EQUAL: 1 added, 1 changed, 0 removed");
    assertEqualAndSound("parent", "child");
  }

  @Test
  void aRowThatTheMirrorRefusesKeepsNoOtherOutAndLeavesADoubt() {
    target.run("CREATE TABLE t (id int PRIMARY KEY, v varchar(3))");
    fill();
    source.run("UPDATE t SET v = CASE id WHEN 1 THEN 'too long' ELSE 'b' END");
    assertThat(repair().get(0))
        .startsWith("t DIFFERS: 0 added, 3 changed")
        .contains("does not fit")
        .doesNotContain("too long");
    assertThat(doubts()).containsExactly("t|differs_from_source");
  }

  @ParameterizedTest
  @ValueSource(booleans = {true, false})
  void aMendedRowBelongsToItsPartitionEvenIfThatHasHadNoRecord(boolean keyless) {
    UnaryOperator<Events.Event> keyed = event -> keyless ? event.keyless() : event;
    Function<String, Events> part = name -> new Events(name, "id", Events.INT, "v", Events.TEXT);
    task.with("table.name.map", "public\\.t_.*:t")
        .apply(
            commit(
                """
        CREATE TABLE t (id int, v text) PARTITION BY RANGE (id);
        CREATE TABLE t_a PARTITION OF t FOR VALUES FROM (0) TO (10); CREATE TABLE t_b PARTITION OF t FOR VALUES FROM (10) TO (20);
        CREATE TABLE t_c PARTITION OF t DEFAULT; INSERT INTO t VALUES (1, 'a'), (2, 'a'), (11, 'a'), (12, 'a'), (21, 'a')
        """,
                keyed.apply(part.apply("t_a").create(0, 1, "a")),
                keyed.apply(part.apply("t_b").create(0, 11, "a"))));
    assertThat(missing()).isEmpty();
    assertThat(repair()).containsExactly("t EQUAL: 3 added, 0 changed, 0 removed");
    task.apply(
        commit("TRUNCATE t_b, t_c", part.apply("t_b").truncate(0), part.apply("t_c").truncate(0)));
    assertEqualAndSound("t");
  }

  @ParameterizedTest
  @ValueSource(booleans = {true, false})
  void eachShardIsMendedFromItsOwnTableAndThoseOfOtherDatabasesStay(boolean keyless) {
    UnaryOperator<Events.Event> keyed = event -> keyless ? event.keyless() : event;
    task.with("shard.column", "shard")
        .with("table.name.format", "t")
        .apply(
            commit(
                "CREATE TABLE t (id int, v text); CREATE SCHEMA b; CREATE TABLE b.t (LIKE t); INSERT INTO t VALUES (1, 'a'), (2, 'a'); INSERT INTO b.t VALUES (1, 'b'), (3, 'b')",
                keyed.apply(t.create(0, 1, "a")),
                keyed.apply(t.create(0, 1, "b").source("schema", "b"))));
    task.add("other", keyed.apply(t.create(1, 1, "c").source("name", "other"))).drain();
    assertThat(repair()).containsExactly("t EQUAL: 2 added, 0 changed, 0 removed");
    task.apply(commit("TRUNCATE t", t.truncate(0)));
    assertThat(target.rows("SELECT id, v, shard FROM t ORDER BY 2, 1"))
        .containsExactly(
            "1|b|" + source.name() + ".b.t", "3|b|" + source.name() + ".b.t", "1|c|shop.public.t");
    assertThat(doubts()).isEmpty();
  }

  @ParameterizedTest
  @ValueSource(booleans = {true, false})
  void withoutAKeyEachChangeCountsOnceWhereverItIs(boolean mirror) throws SQLException {
    target.run(mirror ? "CREATE TABLE t (id int, v text)" : "");
    task.with("history.enabled", "true")
        .apply(
            commit(
                "CREATE TABLE t (id int, v text); INSERT INTO t VALUES (1, 'a'), (1, 'a'), (2, 'a'), (3, 'a'), (4, 'lost'), (4, 'lost')",
                t.create(0, 1, "a").keyless(),
                t.create(0, 1, "a").keyless(),
                t.create(0, 2, "a").keyless(),
                t.create(0, 3, "a").keyless()));
    target.run(
        "UPDATE %1$s SET v = 'edited' WHERE id = 2; DELETE FROM %1$s WHERE id = 3"
            .formatted(mirror ? "t" : "t__versions"));
    assertThat(verify("t").differences())
        .map(Object::toString)
        .contains(
            "row (4,lost): 0 in the target, 2 in the source",
            "row (2,edited): 1 in the target, 0 in the source");
    Events.Event[] seen =
        commit(
            "INSERT INTO t VALUES (1, 'a'); DELETE FROM t WHERE ctid = (SELECT min(ctid) FROM t WHERE id = 4)",
            t.create(0, 1, "a").keyless(),
            t.delete(0, 4, "lost").keyless());
    try (Connection open = source.connect()) {
      long lsn = begin(open, "INSERT INTO t VALUES (1, 'a'); DELETE FROM t WHERE id = 2");
      running = false;
      assertThat(repair("--no-wait").get(0)).startsWith("t EQUAL");
      task.apply(seen);
      task.apply(commit(open, lsn, t.create(0, 1, "a").keyless(), t.delete(0, 2, "a").keyless()));
    }
    assertEqualAndSound("t");
    assertThat(task.rows("t__as_of('infinity')")).isEqualTo(task.rows("t"));
  }

  @Test
  void aBusyRowIsEqualThoughItNeverMatchesUnlessAColumnThatRestsDiffers() {
    Events busy = new Events("t", "id", Events.INT, "n", Events.INT, "v", Events.TEXT);
    task.apply(
        commit(
            "CREATE TABLE t (id int PRIMARY KEY, n int, v text); INSERT INTO t VALUES (1, 0, 'a')",
            busy.create(0, 1, 0, "a")));
    AtomicInteger n = new AtomicInteger();
    afterPause =
        () ->
            task.add(
                0,
                commit(
                    "UPDATE t SET n = n + 1",
                    busy.update(0, 1, n.incrementAndGet(), Events.TOAST)));
    afterPause.run();
    assertThat(verify("t").ok()).isTrue();
    target.run("UPDATE t__versions SET v = 'edited'");
    assertThat(verify("t").differences())
        .map(Object::toString)
        .containsExactly("key 1: differs in v");
    assertThat(repair()).containsExactly("t EQUAL: 0 added, 1 changed, 0 removed");
    task.drain();
    assertEqualAndSound("t");
  }

  @ParameterizedTest
  @CsvSource({"true,true", "true,false", "false,true", "false,false"})
  void noNameOfAColumnIsTakenForOneOfPawlsOwn(boolean keyless, boolean mirror) {
    List<String> names =
        List.of(
            "k", "h", "n", "x", "s", "v", "key", "weight", "content", "lacking", "id", "part",
            "tuple", "here", "c0", "100%s ?");
    String ddl =
        "CREATE TABLE t ("
            + names.stream()
                .map(
                    name ->
                        Identifiers.quote(name)
                            + " text"
                            + (name.equals("k") && !keyless ? " PRIMARY KEY" : ""))
                .collect(Collectors.joining(", "))
            + ");";
    target.run(mirror ? ddl : "");
    Events.Event first =
        new Events("t", names.stream().flatMap(name -> Stream.of(name, Events.TEXT)).toArray())
            .create(0, "1");
    task.with("history.enabled", "true")
        .apply(
            commit(
                ddl + "INSERT INTO t VALUES ('1', 'changed'), ('2', 'added')",
                keyless ? first.keyless() : first));
    assertThat(repair().get(0)).startsWith("t EQUAL");
    assertEqualAndSound("t");
  }
}
