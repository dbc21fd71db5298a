package dev.pawl.rule;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import dev.pawl.simulation.ScriptedTest;
import dev.pawl.stack.Events;
import java.math.BigDecimal;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.apache.kafka.connect.data.Schema;
import org.apache.kafka.connect.data.SchemaBuilder;
import org.apache.kafka.connect.data.Struct;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.Arguments;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.MethodSource;
import org.junit.jupiter.params.provider.ValueSource;

class ToastTest extends ScriptedTest {
  private static final String BIG = "{\"k\": \"" + "x".repeat(100_000) + "\"}";

  private final Events docs =
      new Events(
          "t",
          "id",
          Events.INT,
          "n",
          Events.INT,
          "doc",
          Events.named(Schema.Type.STRING, "data.Json"));
  private final Events vectors =
      new Events(
          "t",
          "id",
          Events.INT,
          "n",
          Events.INT,
          "e",
          Events.array(Schema.OPTIONAL_FLOAT64_SCHEMA));

  @Test
  void theValueStaysWithinABatchAndAcrossBatches() {
    task.apply(docs.create(1, 1, 0, BIG), docs.update(2, 1, 1, Events.TOAST));
    task.apply(docs.update(3, 1, 2, Events.TOAST));
    assertThat(task.rows("t")).containsExactly("1|2|" + BIG);
  }

  @Test
  void aPlaceholderWithNothingToKeepStops() {
    assertThat(task.stopOn(docs.update(2, 1, 1, Events.TOAST)))
        .startsWith("missing_toast_value")
        .contains("column doc of public.t");
  }

  @Test
  void aKeyChangeWaitsForItsDeleteAndLeavesNothingParked() {
    task.apply(docs.create(1, 1, 0, BIG), docs.create(2, 5, 0, "1"));
    task.add(0, docs.delete(3, 1).ofKeyChange(), docs.delete(4, 5).ofKeyChange());
    task.add(1, docs.create(3, 2, 0, Events.TOAST).ofKeyChange())
        .add(2, docs.create(4, 6, 0, "1").ofKeyChange());
    assertThat(task.drainOnly(1)).as("held").isTrue();
    assertThat(task.drainOnly(2)).as("held").isFalse();
    task.drain();
    assertThat(task.rows("t")).containsExactly("2|0|" + BIG, "6|0|1");
    assertThat(target.count("pawl.parked")).isZero();
  }

  @Test
  void aKeyThatMovedPartitionWaitsForTheValueLeftBehind() {
    task.apply(docs.create(1, 1, 0, "1"));
    task.add(0, docs.update(2, 1, 0, "2")).add(1, docs.update(3, 1, 9, Events.TOAST));
    assertThat(task.drainOnly(1)).as("held").isTrue();
    task.drain();
    assertThat(task.rows("t")).containsExactly("1|9|2");
  }

  @ParameterizedTest
  @CsvSource({"keep,400", "clear,"})
  void aNullThatMayHideAValueStopsUntilTheUserChooses(String choice, String length) {
    task.apply(
        vectors.create(1, 1, 0, Collections.nCopies(400, 0.0)),
        vectors.create(2, 2, 0, List.of(1.0)));
    task.apply(vectors.update(3, 2, 1, null));
    assertThat(task.stopOn(vectors.update(4, 1, 1, null)))
        .startsWith("missing_toast_value")
        .contains("REPLICA IDENTITY FULL", "toast.null.handling");
    task.with("toast.null.handling", choice).drain();
    assertThat(target.rows("SELECT n, cardinality(e) FROM t ORDER BY id"))
        .containsExactly("1|" + length, "1|null");
  }

  static Stream<Arguments> typesWithNoKnownPlaceholder() {
    Schema geometry =
        SchemaBuilder.struct()
            .name("io.debezium.data.geometry.Geometry")
            .field("wkb", Schema.BYTES_SCHEMA)
            .field("srid", Events.INT)
            .optional()
            .build();
    Schema unknown = Events.struct("text", Events.TEXT);
    return Stream.of(
        Arguments.of(geometry, new Struct(geometry).put("wkb", new byte[4000])),
        Arguments.of(unknown, new Struct(unknown).put("text", "x".repeat(4000))),
        Arguments.of(Events.named(Schema.Type.STRING, "data.NotYetInvented"), "x".repeat(4000)));
  }

  @ParameterizedTest
  @MethodSource("typesWithNoKnownPlaceholder")
  void aNullNeverErasesALargeValueOfATypeThatIsNotKnownToBeSafe(Schema schema, Object large) {
    Events shapes = new Events("t", "id", Events.INT, "n", Events.INT, "shape", schema);
    task.apply(shapes.create(1, 1, 0, large));
    assertThat(task.stopOn(shapes.update(2, 1, 1, null))).startsWith("missing_toast_value");
    task.with("toast.null.handling", "keep").drain();
    assertThat(target.count("t WHERE n = 1 AND shape IS NOT NULL")).isOne();
  }

  @Test
  void withoutASchemaTheColumnSaysWhetherANullIsInDoubt() {
    target.run("CREATE TABLE t (id int PRIMARY KEY, n int, e float8[])");
    task.apply(vectors.create(1, 1, 0, Collections.nCopies(400, 0.5)).schemaless());
    assertThat(task.stopOn(vectors.update(2, 1, 1, null).schemaless()))
        .startsWith("missing_toast_value");
  }

  @ParameterizedTest
  @ValueSource(booleans = {false, true})
  void anArrayOfDecimalsOrBooleansCanBeThePlaceholdersBytes(boolean unscaled) {
    Events arrays =
        new Events(
            "t",
            "id",
            Events.INT,
            "amounts",
            Events.array(Events.decimal(12, 2)),
            "flags",
            Events.array(Schema.OPTIONAL_BOOLEAN_SCHEMA));
    List<BigDecimal> amounts =
        Events.TOAST
            .chars()
            .mapToObj(c -> unscaled ? BigDecimal.valueOf(c, 2) : BigDecimal.valueOf(c).setScale(2))
            .toList();
    List<Boolean> flags = Collections.nCopies(amounts.size(), true);
    task.apply(
        arrays.create(
            1,
            1,
            Collections.nCopies(900, new BigDecimal("1.25")),
            Collections.nCopies(3000, false)),
        arrays.create(2, 2, null, List.of(false)));
    task.apply(arrays.update(3, 1, amounts, flags), arrays.update(4, 2, null, flags));
    // A small value is never left out, so the second row's flags are real.
    assertThat(target.rows("SELECT cardinality(amounts), cardinality(flags) FROM t ORDER BY id"))
        .containsExactly("900|3000", "null|28");
  }

  @Test
  void aNullWithABeforeImageIsANull() {
    Events.Event create = vectors.create(1, 1, 0, Collections.nCopies(400, 0.0));
    task.applyEach(create, vectors.update(2, 1, 1, null).with("before", create.value.get("after")));
    assertThat(task.rows("t")).containsExactly("1|1|null");
  }

  @Test
  void theDoubtFollowsAKeyChange() {
    task.apply(vectors.create(1, 1, 0, Collections.nCopies(400, 0.0)));
    assertThat(
            task.stopOn(
                vectors.delete(2, 1).ofKeyChange(), vectors.create(2, 2, 0, null).ofKeyChange()))
        .startsWith("missing_toast_value");
  }

  @Test
  void everyFormOfThePlaceholderIsKnown() {
    byte[] bytes = Events.TOAST.getBytes(UTF_8);
    Events wide =
        new Events(
            "t",
            "id",
            Events.INT,
            "blobs",
            Events.array(Schema.OPTIONAL_BYTES_SCHEMA),
            "longs",
            Events.array(Events.LONG),
            "days",
            Events.array(Events.named(Schema.Type.INT32, "time.Date")),
            "tags",
            SchemaBuilder.map(Schema.STRING_SCHEMA, Events.TEXT).optional().build(),
            "page",
            Events.named(Schema.Type.STRING, "data.Xml"));
    task.apply(
        wide.create(
            1, 1, List.of(new byte[] {1}), List.of(2L), List.of(3), Map.of("a", "b"), "<a/>"));
    List<String> before = task.rows("t");
    List<Integer> numbers = IntStream.range(0, bytes.length).mapToObj(i -> (int) bytes[i]).toList();
    task.apply(
        wide.update(
            2,
            1,
            List.of(bytes),
            numbers.stream().map(Long::valueOf).toList(),
            numbers,
            Map.of(Events.TOAST, Events.TOAST),
            Events.TOAST));
    assertThat(task.rows("t")).isEqualTo(before);
  }

  @Test
  void aRejectedChangeBelowAnOlderReadStillGuardsItsKey() {
    task.with("errors.tolerance", "all")
        .applyEach(
            t.read(30, "last", 1, "old"),
            t.update(24, 1, "newer").at(35),
            t.update(25, 1, "newest \0").at(35),
            t.update(40, 1, Events.TOAST));
    assertThat(target.rows("SELECT code FROM pawl.rejected ORDER BY kafka_offset"))
        .containsExactly("unstorable_value", "missing_toast_value");
  }

  @Test
  void aChangeThatWasSkippedOnAKeysOldPartitionGuardsIt() {
    task.add(1, t.create(1, 1, "old")).drain();
    task.add(1, t.update(2, 1, "skipped")).skip(1, 2);
    assertThat(task.stopOn(t.update(3, 1, Events.TOAST))).startsWith("missing_toast_value");
  }
}
