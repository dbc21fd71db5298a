package dev.pawl.schema;

import static dev.pawl.stack.Events.INT;
import static dev.pawl.stack.Events.TEXT;
import static org.assertj.core.api.Assertions.assertThat;

import dev.pawl.model.TableName;
import dev.pawl.postgres.jdbc.Db;
import dev.pawl.postgres.table.SourceScope;
import dev.pawl.postgres.table.Table;
import dev.pawl.simulation.ScriptedTest;
import dev.pawl.stack.Events;
import dev.pawl.stack.Events.Event;
import java.util.List;
import java.util.function.IntFunction;
import java.util.stream.IntStream;
import org.apache.kafka.connect.data.SchemaBuilder;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** Partitions, renamed tables and shards that meet in one target. */
class ManyIntoOneTest extends ScriptedTest {
  private static final String PARTITIONED =
      "CREATE TABLE t (id int PRIMARY KEY, v text) PARTITION BY RANGE (id);"
          + " CREATE TABLE t_low PARTITION OF t FOR VALUES FROM (0) TO (10); CREATE TABLE t_high PARTITION OF t FOR VALUES FROM (10) TO (20)";

  private final Events low = new Events("t_low", "id", INT, "v", TEXT);
  private final Events high = new Events("t_high", "id", INT, "v", TEXT);

  private static Event of(String database, Event event) {
    return event.source("db", database).source("name", database);
  }

  @ParameterizedTest
  @CsvSource({"false,0", "false,1", "true,0", "true,1"})
  void aParentsSnapshotRevivesNoRowInAnyOrder(boolean mirror, int first) {
    if (mirror) {
      target.run(PARTITIONED);
    } else {
      task.with("table.name.map", "public\\.t_.*:public.t");
    }
    task.with("history.enabled", "true");
    // The parent's turn came last, so its reads are later than the changes that they lack.
    task.add(
        0,
        t.read(1, "first", 1, "a").at(9),
        t.read(1, "true", 2, "b").at(9),
        t.read(1, "true", 3, "c").at(9),
        t.read(1, "last", 11, "x").at(9));
    task.add(
        1,
        low.read(1, "first", 1, "a"),
        low.read(1, "true", 2, "b"),
        low.read(1, "last_in_data_collection", 3, "c"),
        high.read(1, "last_in_data_collection", 11, "x"));
    task.add(1, low.delete(2, 1), low.update(3, 2, "B"), high.truncate(4), high.create(5, 12, "y"))
        .drainOnly(first);
    task.drain();
    assertThat(task.rows("t")).containsExactly("2|B", "3|c", "12|y");
    task.assertReplayChangesNothing();
    task.apply(low.truncate(10));
    assertThat(task.rows("t")).containsExactly("12|y").isEqualTo(task.rows("t__as_of('infinity')"));
    assertThat(target.rows("SELECT table_name FROM pawl.tables")).containsExactly("t");
  }

  @Test
  void aRowThatOnlyItsParentReadsAgainStaysInItsPartition() {
    task.with("table.name.map", "public\\.t_.*:t")
        .apply(low.create(1, 1, "a"), t.read(2, "first", 1, "a"), low.truncate(3));
    assertThat(task.rows("t")).isEmpty();
  }

  @Test
  void aParentThatHadARowBeforeDoesNotReadItBackAfterItsPartitionsTruncate() {
    // In a binlog the reads of one snapshot are ordered by their offsets.
    task.with("table.name.map", "public\\.t_.*:t").apply(t.read(1, "first", 1, "a").inBinlog(1));
    task.apply(low.read(2, "first", 1, "a").inBinlog(1), low.truncate(3).inBinlog(1));
    task.apply(t.read(2, "true", 1, "a").inBinlog(1));
    assertThat(task.rows("t")).isEmpty();
    task.assertReplayChangesNothing();
  }

  @Test
  void aRowThatMovedIntoATruncatedPartitionIsGone() {
    task.with("table.name.map", "public\\.(t)_.*:$1")
        .apply(high.create(1, 2, "b"), high.truncate(4));
    task.add(1, high.create(3, 1, "moved")).drain();
    task.add(2, low.create(2, 1, "a")).drain();
    assertThat(task.rows("t")).isEmpty();
  }

  @Test
  void aPartitionsTruncateAndSweepTakeOnlyItsOwnEarlierRows() {
    target.run(PARTITIONED + "; INSERT INTO t VALUES (1, 'a'), (11, 'x'), (12, 'y')");
    task.apply(low.truncate(1), low.create(2, 2, "b"));
    assertThat(task.rows("t")).containsExactly("2|b", "11|x", "12|y");
    task.with("snapshot.reconcile", "true").apply(high.read(3, "last", 11, "x"));
    assertThat(task.rows("t")).containsExactly("2|b", "11|x");
    target.run("DROP TABLE t_low");
    task.assertReplayChangesNothing();
  }

  @Test
  void aMirrorsKeyMayHaveItsPartitionColumnAndLackAPartition() {
    target.run(
        "CREATE TABLE t (id int, v text, PRIMARY KEY (v, id)) PARTITION BY LIST (v); CREATE TABLE t_a PARTITION OF t FOR VALUES IN ('a')");
    task.applyEach(t.create(1, 1, "a"), t.create(2, 2, "a"), t.update(3, 1, "b"), t.delete(4, 2));
    assertThat(target.rows("SELECT tableoid::regclass, * FROM t"))
        .containsExactly("t__default|1|b");
  }

  @Test
  void partitionsMayOrderTheirColumnsDifferentlyAndLagBehindAChange() {
    task.with("table.name.map", "public\\.t_.*:t");
    Events turned = new Events("t_turned", "id", INT, "w", TEXT, "v", TEXT);
    Events before = new Events("t_low", "id", INT, "v", TEXT, "w", TEXT);
    Object[] renamed = {
      "id",
      INT,
      "name",
      TEXT,
      "w",
      TEXT,
      "n",
      SchemaBuilder.int32().optional().defaultValue(7).build()
    };
    task.apply(
        before.create(1, 1, "v", "w"),
        turned.create(2, 2, "w", "v"),
        new Events("t_low", renamed).create(5, 3, "v", "w", 1));
    task.add(
            1,
            turned.create(3, 4, "w", "v"),
            before.create(4, 5, "v", "w").source("table", "t_late"),
            new Events("t_late", renamed).create(6, 6, "v", "w", 2))
        .drain();
    assertThat(target.rows("SELECT id, name, w, n FROM t ORDER BY 1"))
        .containsExactly("1|v|w|7", "2|v|w|7", "3|v|w|1", "4|v|w|7", "5|v|w|7", "6|v|w|2");
  }

  @Test
  void aRenamedTableGoesOnWithItsKeysAndLargeValues() {
    task.apply(t.create(1, 1, "large"), t.create(2, 2, "b"));
    task.with("table.name.map", "public\\.t_high:public.t")
        .apply(high.update(3, 1, Events.TOAST), high.delete(4, 2));
    assertThat(task.rows("t")).containsExactly("1|large");
  }

  @Test
  void tablesOfTwoLogsNeverShareAKeySpace() {
    task.with("table.name.map", ".*:t").apply(low.create(9, 1, "a"));
    assertThat(task.stopOn(of("other", high.create(1, 1, "b"))))
        .startsWith("invalid_receipt")
        .contains("shard.column");
  }

  @ParameterizedTest
  @ValueSource(booleans = {false, true})
  void shardsKeepTheirOwnKeysTruncatesAndSweeps(boolean mirror) {
    if (mirror) {
      target.run("CREATE TABLE t (id int, v text, shard text, PRIMARY KEY (shard, id))");
    }
    task.with("shard.column", "shard")
        .with("snapshot.reconcile", "true")
        .with("history.enabled", "true");
    task.add(
        "a",
        of("a", t.create(100, 1, "a")),
        of("a", t.create(101, 2, "a")),
        of("a", t.create(102, 3, "a")),
        t.nullValue(3));
    task.add("b", of("b", t.create(1, 1, "b")), of("b", t.create(2, 2, "b")))
        .add("c", of("c", t.create(1, 1, "c")))
        .drain();
    task.add("c", of("c", t.truncate(200))).add("b", of("b", t.read(300, "last", 2, "b"))).drain();
    assertThat(target.rows("SELECT shard, id, v FROM t ORDER BY 1, 2"))
        .containsExactly("a.public.t|1|a", "a.public.t|2|a", "b.public.t|2|b");
    assertThat(task.faults("t")).isEmpty();
    task.assertReplayChangesNothing();
  }

  @ParameterizedTest
  @ValueSource(booleans = {false, true})
  void anIndexFindsTheRowsOfOneAmongManyShards(boolean mirror) {
    if (mirror) {
      target.run(
          "CREATE TABLE t (id int, v text, shard text, PRIMARY KEY (id, shard)); INSERT INTO t VALUES (9, 'old', 's3.public.t'), (9, 'old', 's4.public.t')");
    }
    task.with("shard.column", "shard").with("snapshot.reconcile", "true");
    for (int i = 0; i < 12; i++) {
      task.add("s" + i, of("s" + i, t.create(1, 1, "a")), of("s" + i, t.create(2, 2, "b")));
    }
    task.drain();
    task.add("s0", of("s0", t.read(5, "last", 2, "b")))
        .add("s3", of("s3", t.read(5, "last", 1, "a")))
        .add("s5", of("s5", t.truncate(5)))
        .drain();
    assertThat(
            target.rows(
                "SELECT split_part(shard, '.', 1), array_agg(id ORDER BY id) FROM t GROUP BY 1 HAVING count(*) <> 2 ORDER BY 1"))
        .isEqualTo(
            mirror ? List.of("s0|{2}", "s3|{1}", "s4|{1,2,9}") : List.of("s0|{2}", "s3|{1}"));
    assertThat(target.count("t WHERE shard LIKE 's5%'")).isZero();
    try (Db db = Db.connect(target.address(), false, 60)) {
      db.beginBatch();
      String scope = new SourceScope(db, Table.load(db, TableName.parse("t")), 7).versions();
      assertThat(db.texts("EXPLAIN SELECT * FROM t__versions v WHERE " + scope))
          .anyMatch(line -> line.contains("Index Cond"));
    }
  }

  @Test
  void shardsJoinThoughTheirIndexCannotBeMade() {
    target.run(
        """
        CREATE FUNCTION cancel() RETURNS event_trigger LANGUAGE plpgsql AS 'BEGIN IF current_query() LIKE ''%USING gin%'' THEN RAISE query_canceled; END IF; END';
        CREATE EVENT TRIGGER cancel ON ddl_command_start EXECUTE FUNCTION cancel()
        """);
    task.with("shard.column", "shard");
    IntStream.range(0, 12).forEach(i -> task.add("s" + i, of("s" + i, t.create(1, 1, "a"))));
    task.drain();
    assertThat(
            List.of(target.count("t"), target.count("pg_indexes WHERE tablename = 't__versions'")))
        .containsExactly(12L, 1L);
  }

  @ParameterizedTest
  @ValueSource(strings = {"t_low", "t_high"})
  void aShardWaitsForItsLateReadsThoughAnotherHasNothingToLose(String exposed) {
    task.with("table.name.map", ".*:t")
        .with("shard.column", "shard")
        .with("snapshot.reconcile", "true");
    task.apply(low.create(1, 1, "a"), high.create(2, 1, "a"));
    task.add(1, low.create(3, 2, "b").source("table", exposed)).drain();
    task.add(0, low.read(9, "last_in_data_collection", 1, "a"), high.read(9, "last", 1, "a"));
    task.pass(1_100);
    task.pass(1_100);
    assertThat(target.count("t")).isEqualTo(3);
    task.drain();
    assertThat(target.count("t")).isEqualTo(2);
  }

  @Test
  void shardsChangeTheirColumnsOneAfterAnother() {
    Events old = new Events("t", "id", INT, "v", TEXT, "z", INT);
    IntFunction<Events> migrated =
        fill ->
            new Events(
                "t",
                "id",
                INT,
                "name",
                TEXT,
                "z",
                Events.LONG,
                "n",
                SchemaBuilder.int32().optional().defaultValue(fill).build());
    String shown = "SELECT left(shard, 1), id, name, n FROM t ORDER BY 1, 2";
    task.with("shard.column", "shard")
        .apply(of("a", old.create(1, 1, "x", 0)), of("b", old.create(1, 1, "x", 0)));
    task.apply(
        of("a", migrated.apply(5).create(2, 2, "y", 0L, 1)),
        of("b", old.create(2, 2, "y", 0)),
        of("c", old.create(1, 1, "x", 0)));
    assertThat(target.rows(shown))
        .containsExactly("a|1|x|5", "a|2|y|1", "b|1|x|null", "b|2|y|null", "c|1|x|null");
    task.apply(of("b", migrated.apply(6).create(3, 3, "z", 0L, 2)));
    assertThat(target.rows(shown))
        .containsExactly("a|1|x|5", "a|2|y|1", "b|1|x|6", "b|2|y|6", "b|3|z|2", "c|1|x|null");
  }

  @Test
  void keyChangesOfTwoShardsAtOnePlaceKeepTheirOwnValues() {
    task.with("shard.column", "shard")
        .apply(of("a", t.create(1, 1, "a")), of("b", t.create(1, 1, "b")));
    task.apply(
        of("a", t.delete(2, 1).ofKeyChange()),
        of("b", t.delete(2, 1).ofKeyChange()),
        of("a", t.create(2, 2, Events.TOAST).ofKeyChange()),
        of("b", t.create(2, 2, Events.TOAST).ofKeyChange()));
    assertThat(target.rows("SELECT id, v FROM t ORDER BY shard")).containsExactly("2|a", "2|b");
  }

  @Test
  void oneShardsRestoreLeavesTheOthersAlone() {
    task.with("shard.column", "shard")
        .add("a", of("a", t.create(100, 1, "a")))
        .add("b", of("b", t.create(100, 1, "b")))
        .drain();
    task.add("a", of("a", t.update(5, 1, "restored").at(200)));
    assertThat(task.stopAfter()).startsWith("source_position_regressed");
    task.accept();
    task.add("b", of("b", t.update(101, 1, "B"))).drain();
    assertThat(target.rows("SELECT v FROM t ORDER BY shard")).containsExactly("restored", "B");
  }

  @ParameterizedTest
  @ValueSource(strings = {"__dbz__physicalTableIdentifier", "tenant"})
  void theRoutersFieldIsAShardColumn(String field) {
    task.with("table.name.format", "${topic}");
    task.apply(
        low.create(1, 1, "a").routed(field, "low"),
        high.create(2, 1, "b").routed(field, "high"),
        high.create(3, 2, "c").routed(field, "high"));
    task.apply(
        low.truncate(4),
        high.delete(5, 2).routed(field, "high"),
        high.nullValue(2).routed(field, "high"));
    assertThat(task.rows("t")).containsExactly("1|b|high");
  }

  @Test
  void aShardColumnCannotBeAddedToATableThatHasRows() {
    task.apply(t.create(1, 1, "a"));
    assertThat(task.with("shard.column", "shard").stopOn(t.create(2, 2, "b")))
        .startsWith("key_changed")
        .contains("shard.column");
  }
}
