package dev.pawl.source;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import dev.pawl.json.Json;
import dev.pawl.simulation.ScriptedTask;
import dev.pawl.simulation.ScriptedTest;
import dev.pawl.stack.Events;
import dev.pawl.stack.Events.Event;
import dev.pawl.stack.VendorRecords;
import io.debezium.relational.ValueConverterProvider;
import java.math.BigDecimal;
import java.sql.Timestamp;
import java.sql.Types;
import java.time.LocalDateTime;
import java.time.OffsetDateTime;
import java.time.ZoneOffset;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.function.BiFunction;
import java.util.function.Function;
import java.util.function.Supplier;
import java.util.function.UnaryOperator;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.connect.data.SchemaAndValue;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** SQL Server and Oracle, from records that their connectors' own classes have made. */
class VendorTest extends ScriptedTest {
  private static final long SECOND = 1_000_000;

  private static Event sqlServer(Event event, long commit, long own) {
    return event.under(VendorRecords.sqlServer("t", commit, own, commit * SECOND, null));
  }

  private Event sqlServerRead(long commit, String marker, long lookedUpAt, Object... values) {
    return t.read(1, marker, values)
        .under(VendorRecords.sqlServer("t", commit, 0, commit * SECOND, marker))
        .handledAt(lookedUpAt * SECOND);
  }

  private static Event oracle(Event event, long commit, long txId, Long number) {
    return event.under(
        VendorRecords.oracle("t", commit, commit - 1, txId, number, commit % 1000 * SECOND));
  }

  private Event oracleRead(long scn, String marker, Object... values) {
    return t.read(1, marker, values).under(VendorRecords.oracle("t", scn, scn * SECOND, marker));
  }

  private void assertEndsWith(String... rows) {
    task.drain();
    assertThat(task.rows("t")).containsExactly(rows);
    task.pass(11_000);
    task.pass(1_100);
    assertThat(task.faults("t")).isEmpty();
    task.assertReplayChangesNothing();
  }

  @Test
  void aRepeatFromSqlServerStepsNoRowBack() {
    Event[] published = {
      sqlServer(t.create(1, 1, "a"), 255, 1),
      sqlServer(t.create(1, 2, "b"), 255, 2),
      sqlServer(t.update(1, 1, "c"), 1 << 19, 3),
      sqlServer(t.delete(1, 2), 1 << 20, 4),
      sqlServer(t.update(1, 1, "d"), 1 << 21, 5)
    };
    task.apply(published);
    task.apply(Arrays.copyOf(published, 3));
    assertEndsWith("1|d");
  }

  @Test
  void withinASqlServerTransactionTheOffsetDecidesAndNotTheChangesOwnLsn() {
    task.apply(sqlServer(t.create(1, 1, "first"), 10, 2));
    task.applyEach(sqlServer(t.delete(1, 1), 20, 14), sqlServer(t.create(1, 1, "second"), 20, 13));
    assertEndsWith("1|second");
  }

  @Test
  void aRepeatOfAnEarlierTransactionIsNotSteppedThroughAndNoRepeatUpdatesADeletedRow() {
    Event[] first = {sqlServer(t.create(1, 1, "a"), 10, 1), sqlServer(t.update(1, 1, "b"), 10, 2)};
    Event update = sqlServer(t.update(1, 2, Events.TOAST), 30, 4);
    task.add(0, first)
        .apply(sqlServer(t.create(1, 2, "c"), 20, 3), update, sqlServer(t.delete(1, 2), 30, 5));
    task.apply(first[0], update);
    assertEndsWith("1|b");
  }

  @ParameterizedTest
  @ValueSource(ints = {0, 1})
  void aRepeatOnAnAddedPartitionIsFollowedToItsEnd(int first) {
    Event[] transaction = {
      sqlServer(t.update(1, 1, "b"), 20, 2), sqlServer(t.update(1, 1, "c"), 20, 3)
    };
    task.apply(sqlServer(t.create(1, 1, "a"), 10, 1));
    task.add(0, transaction);
    IntStream.range(2, 7).forEach(id -> task.add(1, sqlServer(t.create(1, id, "x"), 30, id)));
    task.add(1, transaction).drainOnly(first);
    task.drain();
    assertThat(task.rows("t")).hasSize(6).startsWith("1|c");
    task.assertReplayChangesNothing();
  }

  @Test
  void aSqlServerSnapshotMayHaveChangesThatComeAgain() {
    task.with("snapshot.reconcile", "true").apply(sqlServer(t.create(1, 9, "swept"), 10, 1));
    task.apply(
        sqlServerRead(10, "first", 20, 1, "inserted meanwhile"),
        sqlServerRead(10, "last", 30, 2, "b"));
    task.apply(
        sqlServer(t.create(1, 1, "inserted meanwhile"), 15, 1),
        sqlServer(t.update(1, 3, Events.TOAST), 16, 1),
        sqlServer(t.delete(1, 3), 17, 1));
    task.apply(sqlServer(t.update(1, 2, Events.TOAST), 40, 1));
    assertEndsWith("1|inserted meanwhile", "2|b");
  }

  @Test
  void withoutAKeySuchChangesAreADoubt() {
    task.apply(sqlServerRead(10, "last", 30, 1, "a").keyless());
    Event later = sqlServer(t.create(1, 1, "a"), 40, 1).keyless();
    task.applyEach(later, later);
    assertEndsWith("1|a", "1|a");
    task.with("snapshot.reconcile", "true")
        .apply(
            sqlServerRead(50, "last", 70, 1, "a").keyless(),
            sqlServer(t.create(1, 1, "a"), 60, 59).keyless());
    assertThat(task.faults("t")).anyMatch(fault -> fault.contains("overlapping_snapshot"));
  }

  @ParameterizedTest
  @ValueSource(ints = {0, 1})
  void whicheverPartitionIsAhead(int ahead) {
    task.add(0, sqlServerRead(10, "last", 30, 1, "a").keyless())
        .add(1, sqlServer(t.create(1, 1, "a"), 15, 14).keyless())
        .drainOnly(ahead);
    task.with("snapshot.reconcile", "true").drain();
    assertThat(task.faults("t")).anyMatch(fault -> fault.contains("overlapping_snapshot"));
  }

  @Test
  void withoutAKeySqlServersNewRowGivesTheOldOneItsLargeValues() {
    task.apply(
        sqlServer(t.create(1, 1, "large"), 10, 1).keyless(),
        sqlServer(t.create(1, 2, null), 10, 2).keyless());
    task.apply(
        sqlServer(t.update(1, 3, "large").from(1, Events.TOAST), 20, 3).keyless(),
        sqlServer(t.update(1, 4, Events.TOAST).from(2, Events.TOAST), 20, 4).keyless());
    assertEndsWith("3|large", "4|null");
  }

  @Test
  void aReadWithoutAnLsnIsTaken() {
    task.apply(
        sqlServerRead(1, "false", 1, 1, "a").source("commit_lsn", "00"),
        sqlServerRead(1, "false", 1, 2, "b").source("commit_lsn", "00"));
    task.apply(sqlServer(t.update(1, 1, "c"), 10, 1));
    assertEndsWith("1|c", "2|b");
  }

  @ParameterizedTest
  @ValueSource(strings = {"skipped alone", "skipped within a batch", "rejected"})
  void aRepeatOfAnUnappliedChangeThatBeganAfterTheNextIsNoRestore(String fate) {
    Event bad =
        t.update(1, 1, "bad\0").under(VendorRecords.sqlServer("t", 20, 1, 35 * SECOND, null));
    task.add(1, sqlServer(t.create(1, 2, "b"), 5, 1)).drain();
    task.add(0, sqlServer(t.create(1, 1, "a"), 10, 1));
    if (fate.equals("skipped alone")) {
      task.drain();
    }
    task.add(0, bad);
    if (!fate.equals("rejected")) {
      assertThat(task.stopAfter()).startsWith("unstorable_value");
      task.skip(0, 2);
    }
    task.with("errors.tolerance", "all").apply(sqlServer(t.update(1, 1, "c"), 30, 1), bad);
    assertThat(task.rows("t")).containsExactly("1|c", "2|b");
  }

  @Test
  void aSkipOfANewLogsFirstRecordDoesNotHideTheRestore() {
    BiFunction<Event, Long, Event> restored =
        (event, commit) -> event.under(VendorRecords.sqlServer("t", commit, 1, 900 * SECOND, null));
    task.apply(sqlServer(t.create(1, 1, "a"), 500, 1));
    task.add(0, restored.apply(t.create(1, 2, "b"), 100L)).skip(0, 2);
    assertThat(task.stopAfter(restored.apply(t.update(1, 1, "c"), 110L)))
        .startsWith("source_position_regressed");
  }

  @Test
  void aRestoredSqlServerStops() {
    task.apply(sqlServer(t.create(1, 1, "a"), 500, 1));
    assertThat(
            task.stopOn(
                t.create(1, 2, "b")
                    .under(VendorRecords.sqlServer("t", 100, 1, 900 * SECOND, null))))
        .startsWith("source_position_regressed");
    task.accept();
    task.drain();
    assertThat(task.rows("t")).containsExactly("1|a", "2|b");
  }

  @Test
  void aRepeatFromOracleStepsNoRowBackEvenWithinItsTransaction() {
    long scn = 9_000_000_000_000_000_000L;
    Event[] published = {
      oracle(t.create(1, 1, "a"), scn + 1, 7, 1L),
      oracle(t.update(1, 1, "b"), scn + 2, 8, 1L),
      oracle(t.update(1, 1, "c"), scn + 2, 8, 2L)
    };
    task.apply(published);
    task.applyEach(published[0], published[1]);
    assertEndsWith("1|c");
  }

  @ParameterizedTest
  @CsvSource({"7, 8", "8, 7"})
  void twoOracleTransactionsThatShareACommitGoByTheirOffsets(long first, long second) {
    task.applyEach(
        oracle(t.create(1, 1, "a"), 10, first, 5L), oracle(t.update(1, 1, "b"), 10, second, 1L));
    assertEndsWith("1|b");
  }

  @Test
  void anOracleClusterMayPublishALowerCommitLater() {
    task.applyEach(
        oracle(t.create(1, 1, "a"), 20, 1, null),
        oracle(t.create(1, 2, "b"), 10, 2, null),
        oracle(t.update(1, 2, "c"), 10, 2, null));
    assertEndsWith("1|a", "2|c");
  }

  @Test
  void xStreamsPositionsOrderATransaction() {
    Event first =
        oracle(t.create(1, 1, "a"), 10, 1, null).source("lcr_position", "00".repeat(31) + "7f01");
    task.applyEach(
        first,
        oracle(t.update(1, 1, "b"), 10, 1, null).source("lcr_position", "00".repeat(31) + "8000"),
        first);
    assertEndsWith("1|b");
  }

  @Test
  void anOracleSnapshotHasJustTheCommitsUpToItsScn() {
    task.with("snapshot.reconcile", "true").apply(oracle(t.create(1, 9, "swept"), 10, 1, 900L));
    task.add(1, oracle(t.create(1, 3, "committed after it"), 11, 2, 1L)).drain();
    task.apply(oracleRead(10, "first", 1, "a"), oracleRead(10, "last", 2, "b"));
    assertEndsWith("1|a", "2|b", "3|committed after it");
  }

  @Test
  void aSweepTakesOracleRowsThatAreNewerAndBelowItForARestore() {
    task.with("snapshot.reconcile", "true")
        .apply(
            oracleRead(50, "last", 1, "a"),
            t.create(1, 2, "of the new log")
                .under(VendorRecords.oracle("t", 20, 19, 1, 1L, 200 * SECOND)));
    assertThat(task.rows("t")).containsExactly("1|a", "2|of the new log");
    assertThat(task.faults("t")).singleElement().asString().contains("changed_log");
  }

  @Test
  void anOracleTruncateHoldsOnEveryPartition() {
    task.add(1, oracle(t.create(1, 2, "after"), 30, 3, 1L)).drain();
    task.apply(oracle(t.create(1, 1, "before"), 10, 1, 1L), oracle(t.truncate(1), 20, 2, 1L));
    task.add(1, oracle(t.create(1, 3, "late"), 11, 4, 1L));
    assertEndsWith("2|after");
  }

  @Test
  void anOracleKeyChangeCarriesItsLargeValue() {
    task.apply(oracle(t.create(1, 1, "one"), 10, 1, 1L), oracle(t.create(1, 2, "two"), 10, 1, 2L));
    Event[] deletes = {
      oracle(t.delete(1, 1).ofKeyChange(), 20, 2, 1L),
      oracle(t.delete(1, 2).ofKeyChange(), 20, 2, 2L)
    };
    Event[] creates = {
      oracle(t.create(1, 3, Events.TOAST).ofKeyChange(), 20, 2, 1L),
      oracle(t.create(1, 4, Events.TOAST).ofKeyChange(), 20, 2, 2L)
    };
    task.add(1, creates).add(0, deletes).drain();
    task.add(1, creates).add(0, deletes);
    assertEndsWith("3|one", "4|two");
  }

  @Test
  void changesWithoutACommitAreOrderedByOffset() {
    task.apply(oracleRead(50, "last", 1, "read"));
    task.applyEach(
        t.update(1, 1, "a").under(VendorRecords.oracle("t", 70, 70 * SECOND, null)),
        t.update(1, 1, "b").under(VendorRecords.oracle("t", 60, 70 * SECOND, null)));
    assertEndsWith("1|b");
  }

  /** Pawl 0.1.0 stored these sources' records as it stores those of one that it does not know. */
  @ParameterizedTest
  @ValueSource(booleans = {true, false})
  void aTableThatWasOrderedByOffsetCarriesOn(boolean isOracle) {
    BiFunction<Event, Long, Event> at =
        (event, commit) ->
            isOracle ? oracle(event, commit, commit, 1L) : sqlServer(event, commit, 1);
    Events wider = new Events("t", "id", Events.INT, "v", Events.TEXT, "n", Events.INT);
    Supplier<Event[]> stored =
        () ->
            new Event[] {
              isOracle ? oracleRead(5, "last", 3, "read") : sqlServerRead(5, "last", 5, 3, "read"),
              at.apply(t.create(1, 1, "a"), 10L),
              at.apply(t.create(1, 2, "b"), 11L),
              at.apply(t.update(1, 1, "c"), 12L),
              at.apply(t.delete(1, 2), 13L)
            };
    task.apply(
        Stream.of(stored.get())
            .map(event -> event.source("connector", "unknown"))
            .toArray(Event[]::new));
    try (ScriptedTask upgraded = new ScriptedTask(target)) {
      List<String> before = target.tuples();
      upgraded.apply(stored.get());
      assertThat(target.tuples()).isEqualTo(before);
      Event first = at.apply(wider.update(1, 1, "d", 4), 20L);
      upgraded.applyEach(first, at.apply(wider.update(1, 1, "e", 5), 21L), first);
      assertThat(upgraded.rows("t")).containsExactly("1|e|5", "3|read|null");
      upgraded.assertReplayChangesNothing();
    }
  }

  @ParameterizedTest
  @ValueSource(booleans = {true, false})
  void wholeTransactionsAreCountedUnderTheirThreePartNames(boolean isOracle) {
    String id = isOracle ? "0000000000000007" : VendorRecords.lsn(10).toString();
    BiFunction<Event, Long, Event> of =
        (event, order) ->
            (isOracle ? oracle(event, 10, 7, order) : sqlServer(event, 10, order))
                .inTransaction(id, order);
    task.with("transaction.topic", "src.transaction")
        .with("topics.regex", "t|src\\.(shop\\.)?public\\.t");
    Stream.of("BEGIN", "END")
        .map(
            status ->
                Json.write(
                    Map.of(
                        "status",
                        status,
                        "id",
                        id,
                        "ts_ms",
                        10_000,
                        "data_collections",
                        List.of(Map.of("data_collection", "shop.public.t", "event_count", 2)))))
        .forEach(
            json ->
                task.add(new ProducerRecord<>("src.transaction", 0, null, json.getBytes(UTF_8))));
    task.add(0, of.apply(t.create(1, 1, "a"), 1L));
    task.pass(2_000);
    task.pass(2_000);
    assertThat(target.has("t")).isFalse();
    task.add(0, of.apply(t.create(1, 2, "b"), 2L));
    assertEndsWith("1|a", "2|b");
  }

  /** Stores one row of these columns, and returns each as its type and value. */
  private List<String> stored(UnaryOperator<Event> from, SchemaAndValue... columns) {
    List<Object> fields = new ArrayList<>(List.of("id", Events.INT));
    IntStream.range(0, columns.length)
        .forEach(i -> fields.addAll(List.of("c" + i, columns[i].schema())));
    task.apply(
        from.apply(
            new Events("t", fields.toArray())
                .create(
                    1,
                    Stream.concat(Stream.of(1), Stream.of(columns).map(SchemaAndValue::value))
                        .toArray())));
    return target
        .table(
            "SELECT "
                + IntStream.range(0, columns.length)
                    .mapToObj(i -> "pg_typeof(c%1$s) || ' ' || c%1$s".formatted(i))
                    .collect(Collectors.joining(", "))
                + " FROM t")
        .get(0);
  }

  @ParameterizedTest
  @ValueSource(strings = {"adaptive", "isostring"})
  void sqlServersTypesKeepTheirValues(String timeMode) {
    ValueConverterProvider types =
        VendorRecords.sqlServerTypes(
            "decimal.handling.mode", "string", "time.precision.mode", timeMode);
    LocalDateTime fine = LocalDateTime.parse("1969-12-31T23:59:59.1234567");
    task.with("nanosecond.handling", "cut");
    assertThat(
            stored(
                event -> sqlServer(event, 10, 1),
                VendorRecords.sent(
                    types, "datetime2", Types.TIMESTAMP, 27, 7, Timestamp.valueOf(fine)),
                VendorRecords.sent(
                    types,
                    "datetime",
                    Types.TIMESTAMP,
                    23,
                    3,
                    Timestamp.valueOf("2024-02-29 10:00:00.997")),
                VendorRecords.sent(
                    types, "time", Types.TIME, 16, 7, Timestamp.valueOf(fine.withYear(1970))),
                VendorRecords.sent(
                    types,
                    "datetimeoffset",
                    microsoft.sql.Types.DATETIMEOFFSET,
                    34,
                    7,
                    microsoft.sql.DateTimeOffset.valueOf(
                        Timestamp.from(fine.withYear(2024).toInstant(ZoneOffset.UTC)), 330)),
                VendorRecords.sent(types, "tinyint", Types.TINYINT, 3, 0, (short) 255),
                VendorRecords.sent(
                    types,
                    "smallmoney",
                    microsoft.sql.Types.SMALLMONEY,
                    10,
                    4,
                    new BigDecimal("-214748.3648")),
                VendorRecords.sent(
                    types,
                    "uniqueidentifier",
                    Types.CHAR,
                    36,
                    null,
                    "6F9619FF-8B86-D011-B42D-00C04FC964FF"),
                VendorRecords.sent(types, "bit", Types.BIT, 1, 0, true),
                VendorRecords.sent(
                    types, "varbinary", Types.VARBINARY, 8, null, new byte[] {0, -1})))
        .containsExactly(
            "timestamp without time zone 1969-12-31 23:59:59.123456",
            "timestamp without time zone 2024-02-29 10:00:00.997",
            "time without time zone 23:59:59.123456",
            "timestamp with time zone 2024-12-31 23:59:59.123456+00",
            "smallint 255",
            "numeric -214748.3648",
            "uuid 6f9619ff-8b86-d011-b42d-00c04fc964ff",
            "boolean true",
            "bytea \\x00ff");
  }

  @ParameterizedTest
  @ValueSource(strings = {"precise", "string"})
  void oraclesTypesKeepTheirValues(String decimalMode) {
    ValueConverterProvider types = VendorRecords.oracleTypes("decimal.handling.mode", decimalMode);
    task.with("nanosecond.handling", "cut");
    assertThat(
            stored(
                event -> oracle(event, 10, 1, 1L),
                VendorRecords.sent(
                    types,
                    "NUMBER",
                    Types.NUMERIC,
                    0,
                    null,
                    new BigDecimal("12345678901234567890.0123456789")),
                VendorRecords.sent(
                    types, "NUMBER", Types.NUMERIC, 38, 0, new BigDecimal("9".repeat(38))),
                VendorRecords.sent(types, "NUMBER", Types.NUMERIC, 8, 2, new BigDecimal("1.50")),
                VendorRecords.sent(types, "FLOAT", Types.FLOAT, 126, null, new BigDecimal("0.1")),
                VendorRecords.sent(
                    types, "BINARY_DOUBLE", oracle.jdbc.OracleTypes.BINARY_DOUBLE, 8, null, 0.1),
                VendorRecords.sent(
                    types,
                    "DATE",
                    Types.TIMESTAMP,
                    0,
                    null,
                    Timestamp.valueOf("2024-02-29 10:11:12")),
                VendorRecords.sent(
                    types,
                    "TIMESTAMP(9)",
                    Types.TIMESTAMP,
                    9,
                    null,
                    Timestamp.valueOf("2024-02-29 10:11:12.123456789")),
                VendorRecords.sent(
                    types,
                    "TIMESTAMP(6) WITH TIME ZONE",
                    oracle.jdbc.OracleTypes.TIMESTAMPTZ,
                    6,
                    null,
                    OffsetDateTime.parse("2024-02-29T10:11:12.5-05:00")),
                VendorRecords.sent(
                    types,
                    "INTERVAL DAY(2) TO SECOND(6)",
                    oracle.jdbc.OracleTypes.INTERVALDS,
                    2,
                    6,
                    new oracle.sql.INTERVALDS("-1 2:3:4.0"))))
        .containsExactly(
            "numeric 12345678901234567890.0123456789",
            "numeric " + "9".repeat(38),
            "numeric 1.50",
            "numeric 0.1",
            "double precision 0.1",
            "timestamp without time zone 2024-02-29 10:11:12",
            "timestamp without time zone 2024-02-29 10:11:12.123456",
            "timestamp with time zone 2024-02-29 15:11:12.5+00",
            "interval -26:03:04");
  }

  @Test
  void oneAndOnePointZeroAreOneKey() {
    ValueConverterProvider types = VendorRecords.oracleTypes();
    Function<String, SchemaAndValue> number =
        text -> VendorRecords.sent(types, "NUMBER", Types.NUMERIC, 0, null, new BigDecimal(text));
    Events table = new Events("t", "id", number.apply("1").schema(), "v", Events.TEXT);
    task.add(0, oracle(table.create(1, number.apply("1").value(), "a"), 10, 1, 1L))
        .add(1, oracle(table.update(1, number.apply("1.0").value(), "b"), 11, 2, 1L))
        .drain();
    assertThat(target.rows("SELECT id::int, v FROM t")).containsExactly("1|b");
  }
}
