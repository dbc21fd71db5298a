package dev.pawl;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import com.fasterxml.jackson.databind.JsonNode;
import dev.pawl.stack.Unchecked;
import dev.pawl.stack.Worker;
import java.math.BigDecimal;
import java.math.BigInteger;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Random;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.apache.kafka.connect.data.Decimal;
import org.apache.kafka.connect.data.Schema;
import org.apache.kafka.connect.data.SchemaAndValue;
import org.apache.kafka.connect.data.SchemaBuilder;
import org.apache.kafka.connect.data.Struct;
import org.apache.kafka.connect.data.Timestamp;
import org.apache.kafka.connect.errors.DataException;
import org.apache.kafka.connect.json.JsonConverter;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;

class ConverterTest {
  private final PawlJsonConverter pawl = new PawlJsonConverter();
  private final JsonConverter stock = new JsonConverter();

  @BeforeEach
  void configure() {
    pawl.configure(Map.of(), false);
    stock.configure(Map.of("replace.null.with.default", false), false);
  }

  private Object read(String json) {
    return pawl.toConnectData("t", json.getBytes(UTF_8)).value();
  }

  @Test
  void agreesWithTheStockConverterOnRandomAndDamagedRecords() {
    Random random = new Random(20_26);
    int agreedOnDamaged = 0;
    int refused = 0;
    for (int round = 0; round < 1500; round++) {
      Schema schema = schema(random, 3);
      for (int record = 0; record < 4; record++) {
        Object value = value(random, schema);
        byte[] bytes = stock.fromConnectData("t", schema, value);
        assertThat(pawl.fromConnectData("t", schema, value)).isEqualTo(bytes);
        assertThat(written(pawl.toConnectData("t", bytes)))
            .isEqualTo(written(stock.toConnectData("t", bytes)));

        byte[] damaged = damage(random, bytes);
        SchemaAndValue ours;
        try {
          ours = pawl.toConnectData("t", damaged);
        } catch (DataException expected) {
          refused++;
          continue;
        }
        // What is no longer an envelope is read as plain JSON, which the stock converter refuses.
        if (ours.schema() != null) {
          assertThat(written(ours))
              .as(new String(damaged, UTF_8))
              .isEqualTo(written(stock.toConnectData("t", damaged)));
          agreedOnDamaged++;
        }
      }
    }
    assertThat(agreedOnDamaged).isGreaterThan(200);
    assertThat(refused).isGreaterThan(2000);
  }

  /** Structs that hold bytes are never equal, so values are compared as they would be written. */
  private JsonNode written(SchemaAndValue read) {
    return Unchecked.get(
        () ->
            Worker.JSON.readTree(
                Objects.requireNonNullElse(
                    stock.fromConnectData("t", read.schema(), read.value()), new byte[0])));
  }

  private static byte[] damage(Random random, byte[] bytes) {
    int at =
        random.nextBoolean()
            ? random.nextInt(bytes.length)
            : bytes.length - 1 - random.nextInt(Math.min(30, bytes.length));
    if (random.nextInt(8) == 0) {
      return Arrays.copyOf(bytes, at);
    }
    byte[] damaged = bytes.clone();
    String marks = "{}[]\",:\\-.e0123456789 ntf";
    damaged[at] =
        random.nextInt(8) == 0
            ? (byte) random.nextInt()
            : (byte) marks.charAt(random.nextInt(marks.length()));
    return damaged;
  }

  private static Schema schema(Random random, int depth) {
    Schema.Type[] types = Schema.Type.values();
    Schema.Type type =
        depth == 3
            ? Schema.Type.STRUCT
            : types[random.nextInt(depth == 0 ? types.length - 3 : types.length)];
    SchemaBuilder builder =
        switch (type) {
          case ARRAY -> SchemaBuilder.array(schema(random, depth - 1));
          case MAP ->
              SchemaBuilder.map(
                  random.nextBoolean() ? Schema.STRING_SCHEMA : Schema.INT32_SCHEMA,
                  schema(random, depth - 1));
          case BYTES -> random.nextBoolean() ? Decimal.builder(2) : SchemaBuilder.bytes();
          case INT64 -> random.nextBoolean() ? Timestamp.builder() : SchemaBuilder.int64();
          case STRING ->
              random.nextBoolean()
                  ? SchemaBuilder.string().defaultValue("default")
                  : SchemaBuilder.string();
          default -> SchemaBuilder.type(type);
        };
    for (int i = type == Schema.Type.STRUCT ? random.nextInt(5) : 0; i > 0; i--) {
      builder.field("f\"é" + i, schema(random, depth - 1));
    }
    return (random.nextBoolean() ? builder.optional() : builder).build();
  }

  private static Object value(Random random, Schema schema) {
    if (schema.isOptional() && random.nextInt(4) == 0) {
      return null;
    }
    return switch (schema.type()) {
      case INT8 -> (byte) random.nextInt();
      case INT16 -> (short) random.nextInt();
      case INT32 -> random.nextInt();
      case INT64 ->
          schema.name() == null
              ? (Object) random.nextLong()
              : Timestamp.toLogical(schema, random.nextLong());
      case FLOAT32 -> random.nextFloat() * 1e10f;
      case FLOAT64 -> random.nextGaussian() * 1e-20;
      case BOOLEAN -> random.nextBoolean();
      case STRING ->
          random
              .ints(random.nextInt(6), 0, 0x300)
              .mapToObj(Character::toString)
              .collect(Collectors.joining());
      case BYTES ->
          schema.name() == null
              ? new BigInteger(40, random).toByteArray()
              : BigDecimal.valueOf(random.nextLong(), 2);
      case ARRAY ->
          Stream.generate(() -> value(random, schema.valueSchema()))
              .limit(random.nextInt(3))
              .toList();
      case MAP ->
          Collections.singletonMap(
              value(random, schema.keySchema()), value(random, schema.valueSchema()));
      case STRUCT -> {
        Struct struct = new Struct(schema);
        schema.fields().forEach(field -> struct.put(field, value(random, field.schema())));
        yield struct;
      }
    };
  }

  @Test
  void keepsWhatTheStockConverterLoses() {
    assertThat(
            read(
                "{\"schema\":{\"type\":\"array\",\"items\":{\"type\":\"double\"}},\"payload\":[\"NaN\",\"-Infinity\",-0.0]}"))
        .isEqualTo(List.of(Double.NaN, Double.NEGATIVE_INFINITY, -0.0));
    assertThat(
            read(
                "{\"schema\":{\"type\":\"int32\",\"optional\":true,\"default\":5},\"payload\":null}"))
        .isNull();
    assertThat(read("[12345678901234567890.123456789, 0.1, 7]"))
        .isEqualTo(List.of(new BigDecimal("12345678901234567890.123456789"), 0.1, 7L));
  }

  @Test
  void readsAnyOrderAndSpacing() {
    String schema =
        "{\"type\":\"struct\",\"fields\":[{\"field\":\"a\",\"type\":\"int32\"},{\"field\":\"b\",\"type\":\"string\",\"optional\":true}]}";
    for (String json :
        List.of(
            "{\"schema\":%s,\"payload\":{\"a\":1}}",
            "{\"schema\":%s,\"payload\":{\"x\":[{}],\"b\":null,\"a\":1} }\n",
            " { \"payload\" : {\"a\":1}, \"schema\" : %s }")) {
      assertThat(read(json.formatted(schema))).hasToString("Struct{a=1}");
    }
  }

  @Test
  void refusesWhatItWouldHaveToAlterAndWhatIsPastItsLimits() {
    String manyFields =
        IntStream.rangeClosed(0, 10_000)
            .mapToObj(i -> "{\"field\":\"f" + i + "\",\"type\":\"int8\",\"optional\":true}")
            .collect(Collectors.joining(","));
    for (String json :
        List.of(
            "{\"schema\":{\"type\":\"int8\"},\"payload\":200}",
            "{\"schema\":{\"type\":\"int32\"},\"payload\":1.5}",
            "{\"schema\":{\"type\":\"int32\"},\"payload\":\"secret\"}",
            "{\"a\":secret}",
            "[".repeat(201) + "]".repeat(201),
            "9".repeat(150_001),
            "{\"schema\":{\"type\":\"struct\",\"fields\":[" + manyFields + "]},\"payload\":{}}")) {
      assertThatThrownBy(() -> read(json))
          .isInstanceOf(DataException.class)
          .hasMessageNotContaining("secret");
    }
  }
}
