package dev.pawl.rule;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import dev.pawl.simulation.ScriptedTest;
import dev.pawl.stack.Events;
import java.math.BigDecimal;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.UUID;
import java.util.function.Function;
import java.util.function.UnaryOperator;
import java.util.stream.Stream;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.connect.data.Schema;
import org.apache.kafka.connect.data.SchemaBuilder;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.Arguments;
import org.junit.jupiter.params.provider.MethodSource;
import org.junit.jupiter.params.provider.ValueSource;

/** What puts a table in doubt, what does not, and what clears one. */
class DoubtTest extends ScriptedTest {
  private static final Schema NOW =
      SchemaBuilder.int64()
          .name("io.debezium.time.MicroTimestamp")
          .optional()
          .defaultValue(0L)
          .build();

  private List<String> doubts() {
    task.pass(11_000);
    task.pass(1_100);
    return target.rows("SELECT table_name, reason FROM pawl.doubts ORDER BY 1, 2");
  }

  private static Events with(String name, Schema column) {
    return new Events("t", "id", Events.INT, "v", Events.TEXT, name, column);
  }

  @ParameterizedTest
  @ValueSource(booleans = {true, false})
  void aChangeOfAnUnknownKeyIsADoubtByTheTimeThatItsOffsetIsCommitted(boolean deletes) {
    task.apply(deletes ? t.delete(1, 7) : t.update(1, 7, "a"));
    assertThat(task.faults("t"))
        .singleElement()
        .asString()
        .contains("unknown_key", "renamed", "pawl repair");
    assertThat(task.status().tables().get(0).doubts()).hasSize(1);
    task.pass(1_100);
    assertThat(task.metric("tables-in-doubt")).isOne();
    task.assertReplayChangesNothing();
  }

  @Test
  void anInsertOrADeleteOnAnotherPartitionExplainsWhatOvertookIt() {
    task.add(0, t.create(1, 2, "a"))
        .add(1, t.update(4, 1, "b"))
        .add(0, t.create(2, 1, "a"))
        .drainOnly(1);
    task.drain();
    task.add(0, t.delete(5, 2)).add(1, t.create(6, 2, "b")).drainOnly(1);
    task.drain();
    assertThat(doubts()).isEmpty();
  }

  @Test
  void anInsertOntoALiveRowIsADoubtUnlessItsTransactionOrATruncateExplainsIt() {
    task.apply(t.create(1, 1, "a"), t.create(2, 2, "a"));
    task.applyEach(
        t.create(3, 1, "b").inTransaction(3, 1), t.delete(4, 1, "a").inTransaction(3, 2));
    task.add(1, t.truncate(5)).add(0, t.create(6, 2, "b")).drainOnly(0);
    task.apply(t.create(6, 2, "b"));
    assertThat(doubts()).isEmpty();
    task.applyEach(t.create(7, 2, "c"), t.update(8, 2, "d"));
    assertThat(doubts()).containsExactly("t|reinserted_key");
    task.apply(t.truncate(9));
    assertThat(doubts()).isEmpty();
  }

  @ParameterizedTest
  @ValueSource(strings = {"mysql", "sqlserver"})
  void everyKindOfSourceRaisesThemAndNoRepeatDoes(String source) {
    UnaryOperator<Events.Event> from = event -> event.fromMySql().source("connector", source);
    task.apply(from.apply(t.create(1, 1, "a")), from.apply(t.create(1, 1, "a")));
    assertThat(doubts()).isEmpty();
    task.apply(
        from.apply(t.create(5, 1, "b")),
        from.apply(t.update(6, 2, "b")),
        from.apply(with("at", NOW).create(7, 3, "c", 5L)));
    assertThat(doubts()).containsExactly("t|reinserted_key", "t|unfilled_column", "t|unknown_key");
  }

  @Test
  void aDeleteThatFindsNoEqualRowIsADoubtWithoutAKeyToo() {
    task.add(0, t.create(1, 1, "a").keyless()).add(1, t.delete(2, 1, "a").keyless()).drainOnly(1);
    task.drain();
    assertThat(doubts()).isEmpty();
    task.apply(t.delete(3, 1, "a").keyless());
    assertThat(doubts()).containsExactly("t|unknown_key");
  }

  static Stream<Arguments> newColumns() {
    return Stream.of(
        Arguments.of(NOW, 5L, true),
        Arguments.of(
            SchemaBuilder.string()
                .name("io.debezium.data.Uuid")
                .optional()
                .defaultValue(new UUID(0, 0).toString())
                .build(),
            new UUID(1, 1).toString(),
            true),
        Arguments.of(Schema.INT32_SCHEMA, 3, true),
        Arguments.of(
            Events.propagated(SchemaBuilder.int32().defaultValue(0), "type", "SERIAL"), 3, true),
        Arguments.of(Events.array(Events.TEXT), List.of(), true),
        Arguments.of(Events.array(Events.TEXT), null, false),
        Arguments.of(SchemaBuilder.int32().defaultValue(0).build(), 3, false),
        Arguments.of(Events.TEXT, "x", false));
  }

  @ParameterizedTest
  @MethodSource("newColumns")
  void aNewColumnIsADoubtIfTheOldRowsMayHaveAValueThatIsNotSent(
      Schema column, Object value, boolean doubted) {
    task.applyEach(t.create(1, 1, "a"), with("n", column).create(2, 2, "b", value));
    assertThat(doubts()).isEqualTo(doubted ? List.of("t|unfilled_column") : List.of());
  }

  @Test
  void soIsAnOlderRowThatComesAfterTheColumn() {
    task.add(0, with("at", NOW).create(2, 2, "b", 5L)).drain();
    assertThat(doubts()).isEmpty();
    task.add(1, t.create(1, 1, "a")).drain();
    assertThat(doubts()).containsExactly("t|unfilled_column");
  }

  @Test
  void aTypeThatLeavesItsFamilyIsADoubtUntilASnapshotHasSentEveryRow() {
    task.applyEach(
        with("n", Events.INT).create(1, 1, "a", 150),
        with("n", Events.LONG).create(2, 2, "a", 250L));
    assertThat(doubts()).isEmpty();
    Events cents = with("n", Events.decimal(30, 2));
    task.apply(cents.create(3, 3, "a", new BigDecimal("3.50")));
    assertThat(task.faults("t"))
        .singleElement()
        .asString()
        .contains("column n changed from bigint to numeric(30,2)");
    task.apply(cents.read(4, "last", 1, "a", new BigDecimal("1.50")));
    assertThat(doubts()).containsExactly("t|converted_column");
    task.with("snapshot.reconcile", "true")
        .apply(
            cents.read(5, "first", 1, "a", new BigDecimal("1.50")),
            cents.read(5, "last", 2, "a", new BigDecimal("2.50")));
    assertThat(doubts()).isEmpty();
  }

  @Test
  void aSnapshotThatIsTheSumOfOthersIsADoubtAndEqualTenantsAreNone() {
    Function<String, Events> table = name -> new Events(name, "id", Events.INT, "v", Events.TEXT);
    Map<String, List<Integer>> rows =
        new TreeMap<>(
            Map.of(
                "all",
                List.of(1, 2, 3),
                "east",
                List.of(1),
                "west",
                List.of(2, 3),
                "other",
                List.of(9),
                "tenant1",
                List.of(7),
                "tenant2",
                List.of(7)));
    rows.forEach(
        (name, ids) ->
            ids.forEach(
                id ->
                    task.add(
                        name,
                        table
                            .apply(name)
                            .read(
                                1,
                                id.equals(ids.get(ids.size() - 1))
                                    ? "last_in_data_collection"
                                    : "true",
                                id,
                                "v"))));
    task.drain();
    assertThat(doubts()).containsExactly("all|partitioned_parent");
    assertThat(task.faults("all").get(0)).contains("public.east, public.west", "table.name.map");
  }

  @Test
  void aRejectedRecordIsADoubtUntilItIsReplayedAndASkippedOneUntilASnapshot() {
    target.run(
        "CREATE TABLE t (id int PRIMARY KEY, v text CONSTRAINT short CHECK (length(v) < 3))");
    task.with("errors.tolerance", "all").apply(t.create(1, 1, "a"), t.create(2, 2, "long"));
    assertThat(doubts()).containsExactly("t|rejected_record");
    target.run("ALTER TABLE t DROP CONSTRAINT short");
    task.replay();
    assertThat(doubts()).isEmpty();
    task.with("errors.tolerance", "none").stopAfter(t.create(3, 3, "\0"));
    task.skip(0, 3);
    assertThat(doubts()).containsExactly("t|missed_changes");
    task.apply(t.read(4, "first", 1, "a"), t.read(4, "true", 2, "long"), t.read(4, "last", 3, "c"));
    assertThat(doubts()).isEmpty();
  }

  @Test
  void aMirrorsOwnRowsAndRecordsWithoutTheirOperationRaiseNone() {
    target.run(
        "CREATE TABLE t (id int PRIMARY KEY, v text); INSERT INTO t VALUES (1, 'a'), (2, 'a')");
    task.apply(t.create(1, 1, "a"), t.update(2, 2, "b"));
    task.add(
        new ProducerRecord<>(
            "t",
            0,
            "{\"id\": 3}".getBytes(UTF_8),
            "{\"id\": 3, \"v\": \"c\", \"__lsn\": 3, \"__schema\": \"public\", \"__table\": \"t\"}"
                .getBytes(UTF_8)));
    task.drain();
    assertThat(task.rows("t")).hasSize(3);
    assertThat(doubts()).isEmpty();
  }
}
