package dev.pawl.value;

import static org.assertj.core.api.Assertions.assertThat;

import dev.pawl.simulation.ScriptedTest;
import dev.pawl.stack.Events;
import java.util.List;
import java.util.stream.Stream;
import org.apache.kafka.connect.data.Schema;
import org.apache.kafka.connect.data.Struct;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.Arguments;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.MethodSource;

/** A value without a schema is stored exactly, or not at all. */
class SchemalessTest extends ScriptedTest {
  private Events.Event row(String type, Schema schema, Object value) {
    target.run("CREATE TABLE t (id int PRIMARY KEY, v " + type + ")");
    return new Events("t", "id", Events.INT, "v", schema).create(1, 1, value).schemaless();
  }

  @ParameterizedTest
  @CsvSource({
    "timestamp, 1710037800123456000, postgresql, nanoseconds, 2024-03-10 02:30:00.123456",
    "timestamp, 1710037800123, postgresql, connect, 2024-03-10 02:30:00.123",
    "timestamp(3), 1710037800123000, postgresql, microseconds, 2024-03-10 02:30:00.123",
    "timestamp, 253402214400000000, postgresql, adaptive, 9999-12-31 00:00:00",
    "time(0), 60000000, mysql, adaptive_time_microseconds, 00:01:00",
    "time, 60000000, postgresql, connect, 16:40:00",
    "interval, 60000000, mysql, adaptive_time_microseconds, 00:01:00"
  })
  void aCountWhoseUnitIsOpenStopsUntilTheSettingGivesIt(
      String type, long count, String source, String mode, String stored) {
    Events.Event event = row(type, Events.LONG, count);
    assertThat(task.stopOn(source.equals("mysql") ? event.fromMySql() : event))
        .startsWith("unstorable_value")
        .contains("time.precision.mode");
    task.with("time.precision.mode", mode).drain();
    assertThat(target.value("SELECT v FROM t")).isEqualTo(stored);
  }

  @Test
  void aClearCountOfMySqlsTimeNeedsNoSetting() {
    task.apply(row("time(0)", Events.LONG, 3_600_000_000L).fromMySql());
    assertThat(target.value("SELECT v FROM t")).isEqualTo("01:00:00");
  }

  static Stream<Arguments> valuesThatWouldBeAltered() {
    Schema pair = Events.struct("a", Events.INT);
    return Stream.of(
        Arguments.of("real", Schema.OPTIONAL_FLOAT64_SCHEMA, 0.123456789012),
        Arguments.of(
            "real[]", Events.array(Schema.OPTIONAL_FLOAT64_SCHEMA), List.of(0.123456789012)),
        Arguments.of("float8", Events.LONG, (1L << 60) + 1),
        Arguments.of("money", Events.TEXT, "1.255"),
        Arguments.of("date", Schema.OPTIONAL_FLOAT64_SCHEMA, 19792.5),
        Arguments.of("date", Events.TEXT, "2024-03-10T02:30:00"),
        Arguments.of("time", Events.TEXT, "2024-03-10 02:30:00"),
        Arguments.of("bytea", pair, new Struct(pair).put("a", 1)),
        Arguments.of("text", pair, new Struct(pair).put("a", 1)),
        Arguments.of("bytea", Events.INT, 12));
  }

  @ParameterizedTest
  @MethodSource("valuesThatWouldBeAltered")
  void nothingIsRoundedOrMisread(String type, Schema schema, Object value) {
    assertThat(task.stopOn(row(type, schema, value)))
        .startsWith("unstorable_value")
        .contains("column v");
  }

  @Test
  void aFloatThatFitsAndAGeometryAreStored() {
    target.run("CREATE TABLE t (id int PRIMARY KEY, f real, shape bytea)");
    Schema geometry = Events.struct("wkb", Schema.BYTES_SCHEMA, "srid", Events.INT);
    Struct shape =
        new Struct(geometry).put("wkb", new byte[] {1, 7, 0, 0, 0, 0, 0, 0, 0}).put("srid", 4326);
    task.apply(
        new Events("t", "id", Events.INT, "f", Schema.OPTIONAL_FLOAT32_SCHEMA, "shape", geometry)
            .create(1, 1, 0.1f, shape)
            .schemaless());
    assertThat(target.rows("SELECT f::text, shape::text FROM t"))
        .containsExactly("0.1|\\x0107000020e610000000000000");
  }
}
