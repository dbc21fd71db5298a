package dev.pawl.value;

import static org.assertj.core.api.Assertions.assertThat;

import dev.pawl.simulation.ScriptedTest;
import dev.pawl.stack.Events;
import java.util.List;
import org.apache.kafka.connect.data.Schema;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** Times that are finer than PostgreSQL's. */
class NanosecondTest extends ScriptedTest {
  private static final Schema NANOS = Events.named(Schema.Type.INT64, "time.NanoTimestamp");
  private final Events readings = new Events("t", "at", NANOS, "v", Events.TEXT);

  @Test
  void theStopNamesTheSettingAndThatCutsWithoutRounding() {
    Events table = new Events("t", "id", Events.INT, "at", NANOS, "all", Events.array(NANOS));
    assertThat(task.stopOn(table.create(1, 1, 999_999_900L, List.of(1_000L, 1_900L))))
        .startsWith("unstorable_value")
        .contains("nanosecond.handling=cut");
    task.with("nanosecond.handling", "cut").drain();
    assertThat(task.rows("t"))
        .containsExactly(
            "1|1970-01-01 00:00:00.999999|{\"1970-01-01 00:00:00.000001\",\"1970-01-01 00:00:00.000001\"}");
  }

  @Test
  void aKeyIsCutWhileItStaysTheOnlyOne() {
    task.with("nanosecond.handling", "cut")
        .apply(readings.create(1, 1_000_100L, "a"), readings.create(2, 2_000_100L, "b"));
    task.apply(
        readings.update(3, 1_000_100L, "c"),
        readings.delete(4, 2_000_100L),
        readings.nullValue(2_000_100L));
    task.apply(readings.create(5, 2_000_200L, "takes over"), readings.nullValue(2_000_100L));
    assertThat(task.rows("t"))
        .containsExactly("1970-01-01 00:00:00.001|c", "1970-01-01 00:00:00.002|takes over");
    task.assertReplayChangesNothing();
  }

  /** The second key may have no such digit, be in the same batch, or be the older of the two. */
  @ParameterizedTest
  @CsvSource({"1000200, 5, true", "1000000, 5, true", "1000200, 1, false", "1000000, 5, false"})
  void twoKeysThatWouldMergeAreAStop(long key, long position, boolean together) {
    task.with("nanosecond.handling", "cut")
        .with("errors.tolerance", "all")
        .add(0, readings.create(2, 1_000_100L, "first"));
    if (!together) {
      task.drain();
    }
    task.add(together ? 0 : 1, readings.create(position, key, "second"));
    assertThat(task.stopAfter()).startsWith("duplicate_key").contains("nanosecond.handling");
    assertThat(target.rows("SELECT v FROM t")).containsExactly("first");
  }

  @Test
  void soAreTwoReadsOfOneSnapshot() {
    assertThat(
            task.with("nanosecond.handling", "cut")
                .stopAfter(
                    readings.read(1, "first", 100L, "a"), readings.read(1, "last", 200L, "b")))
        .startsWith("duplicate_key");
  }

  @Test
  void withoutASchemaOnlyWhatIsNoKeyIsCut() {
    target.run(
        "CREATE TABLE t (id int PRIMARY KEY, at timestamp); CREATE TABLE u (at timestamp PRIMARY KEY, v text)");
    task.with("nanosecond.handling", "cut").with("time.precision.mode", "nanoseconds");
    task.apply(new Events("t", "id", Events.INT, "at", NANOS).create(1, 1, 1_900L).schemaless());
    assertThat(task.rows("t")).containsExactly("1|1970-01-01 00:00:00.000001");
    assertThat(task.stopAfter(readings.create(2, 1_900L, "a").source("table", "u").schemaless()))
        .startsWith("unstorable_value");
  }
}
