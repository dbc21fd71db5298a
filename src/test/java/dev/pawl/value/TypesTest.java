package dev.pawl.value;

import static dev.pawl.stack.Events.named;
import static org.assertj.core.api.Assertions.assertThat;

import dev.pawl.simulation.ScriptedTest;
import dev.pawl.stack.Events;
import java.nio.ByteBuffer;
import java.util.Arrays;
import java.util.HexFormat;
import java.util.List;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.apache.kafka.connect.data.Schema;
import org.apache.kafka.connect.data.SchemaBuilder;
import org.apache.kafka.connect.data.Struct;
import org.apache.kafka.connect.data.Timestamp;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.Arguments;
import org.junit.jupiter.params.provider.MethodSource;

/**
 * Values that the captured streams lack. They go in as structs, as any converter would give them.
 */
class TypesTest extends ScriptedTest {
  static Stream<Arguments> values() {
    Schema geometry =
        SchemaBuilder.struct()
            .name("io.debezium.data.geometry.Geometry")
            .field("wkb", Schema.BYTES_SCHEMA)
            .field("srid", Events.INT)
            .optional()
            .build();
    Schema pair = Events.struct("a", Events.INT, "b", Events.TEXT);
    return Stream.of(
        Arguments.of(
            named(Schema.Type.STRING, "time.ZonedTimestamp"),
            "2024-03-10T02:30:00.123456+05:30",
            "timestamp with time zone|2024-03-09 21:00:00.123456+00"),
        Arguments.of(named(Schema.Type.INT32, "time.Date"), 19792, "date|2024-03-10"),
        Arguments.of(named(Schema.Type.INT32, "time.Date"), -719_163, "date|0001-12-31 BC"),
        Arguments.of(
            named(Schema.Type.INT64, "time.MicroTimestamp"),
            1710037800123456L,
            "timestamp without time zone|2024-03-10 02:30:00.123456"),
        Arguments.of(
            named(Schema.Type.INT64, "time.MicroDuration"),
            -90_000_000_001L,
            "interval|-25:00:00.000001"),
        Arguments.of(
            named(Schema.Type.INT64, "time.NanoDuration"), 1_000L, "interval|00:00:00.000001"),
        Arguments.of(
            Timestamp.builder().optional().build(),
            new java.sql.Timestamp(9223372036825200000L),
            "timestamp without time zone|infinity"),
        Arguments.of(
            Schema.OPTIONAL_BYTES_SCHEMA,
            ByteBuffer.wrap(new byte[] {9, 0, -1}, 1, 2),
            "bytea|\\x00ff"),
        Arguments.of(Schema.OPTIONAL_INT8_SCHEMA, (byte) -1, "smallint|-1"),
        Arguments.of(
            SchemaBuilder.int32().optional().defaultValue(5).build(), null, "integer|null"),
        Arguments.of(
            propagated(Schema.Type.INT64, "BIGINT UNSIGNED"), -1L, "numeric|18446744073709551615"),
        Arguments.of(Events.LONG, -1L, "bigint|-1"),
        Arguments.of(
            propagated(Schema.Type.STRING, "NUMERIC"), "NEGATIVE_INFINITY", "numeric|-Infinity"),
        Arguments.of(propagated(Schema.Type.STRING, "INET"), "10.0.0.0/8", "inet|10.0.0.0/8"),
        Arguments.of(
            Events.array(Events.array(Events.INT)),
            List.of(List.of(1), List.of(2, 3)),
            "jsonb|[[1], [2, 3]]"),
        Arguments.of(pair, new Struct(pair).put("a", 1), "jsonb|{\"a\": 1, \"b\": null}"),
        Arguments.of(
            geometry,
            new Struct(geometry)
                .put("wkb", new byte[] {1, 7, 0, 0, 0, 0, 0, 0, 0})
                .put("srid", 4326),
            "bytea|\\x0107000020e610000000000000"));
  }

  @Test
  void aPropagatedCharComparesAsAtTheSource() {
    Schema padded = Events.propagated(SchemaBuilder.string(), "type", "BPCHAR", "length", "25");
    task.apply(
        new Events("t", "id", Events.INT, "name", padded).create(1, 1, "%-25s".formatted("CHINA")));
    assertThat(
            target.rows("SELECT pg_typeof(name), octet_length(name) FROM t WHERE name = 'CHINA'"))
        .containsExactly("character|25");
  }

  private static Schema propagated(Schema.Type type, String sourceType) {
    return Events.propagated(SchemaBuilder.type(type), "type", sourceType);
  }

  @Test
  void aLargeBatchStoresWhatASmallOneDoes() {
    List<String> awkward = Arrays.asList("\\N", "\\.", "a\tb\r\n", "", null, "\\\\ é 😀");
    task.apply(
        IntStream.range(0, 600)
            .mapToObj(
                i -> i % 7 == 6 ? t.delete(i + 1L, i) : t.create(i + 1L, i, awkward.get(i % 7)))
            .toArray(Events.Event[]::new));
    assertThat(
            target.table("SELECT DISTINCT id % 7, v FROM t ORDER BY 1").stream()
                .map(row -> row.get(1)))
        .isEqualTo(awkward);
    task.assertReplayChangesNothing();
    Events.Event[] oneBad =
        IntStream.range(600, 1200)
            .mapToObj(i -> t.create(i + 1L, i, i == 900 ? "refused" : "v"))
            .toArray(Events.Event[]::new);
    target.run("ALTER TABLE t__versions ADD CHECK (v <> 'refused')");
    assertThat(task.stopOn(oneBad))
        .startsWith("unstorable_value at topic t partition 0 offset 900");
  }

  @ParameterizedTest
  @MethodSource("values")
  void readsBackAsSent(Schema schema, Object value, String stored) {
    Events.Event event = new Events("t", "id", Events.INT, "v", schema).create(1, 1, value);
    task.addUnconverted(event);
    task.drain();
    assertThat(target.rows("SELECT pg_typeof(v), v::text FROM t")).containsExactly(stored);
  }

  @Test
  void sixteenBytesGoIntoAUuidColumn() {
    target.run("CREATE TABLE t (id uuid PRIMARY KEY, v uuid)");
    byte[] id = HexFormat.of().parseHex("00ff0000000000000000000000000001");
    Events binary =
        new Events("t", "id", Schema.OPTIONAL_BYTES_SCHEMA, "v", Schema.OPTIONAL_BYTES_SCHEMA);
    task.applyEach(binary.create(1, id, null), binary.update(2, id, id).schemaless());
    assertThat(task.rows("t"))
        .containsExactly(
            "00ff0000-0000-0000-0000-000000000001|00ff0000-0000-0000-0000-000000000001");
    assertThat(task.stopOn(binary.update(3, id, new byte[] {1, 2}))).startsWith("unstorable_value");
  }
}
