package dev.pawl.json;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.fasterxml.jackson.core.JsonFactory;
import com.fasterxml.jackson.core.JsonParser;
import com.fasterxml.jackson.core.JsonToken;
import com.fasterxml.jackson.core.StreamReadConstraints;
import com.fasterxml.jackson.core.StreamReadFeature;
import com.fasterxml.jackson.core.exc.StreamConstraintsException;
import dev.pawl.model.LruCache;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.util.Arrays;
import java.util.HashMap;
import java.util.Map;
import org.apache.kafka.connect.data.Schema;
import org.apache.kafka.connect.data.SchemaAndValue;
import org.apache.kafka.connect.errors.DataException;
import org.apache.kafka.connect.json.JsonConverter;
import org.apache.kafka.connect.storage.Converter;
import org.jspecify.annotations.Nullable;

/**
 * Reads {@code JsonConverter}'s format. Most of a record is its schema, so a schema is parsed once
 * and afterwards only recognised by its bytes. Not thread-safe, like any converter.
 */
public final class JsonReader {
  static final int MAX_FIELDS = 10_000;
  private static final int MAX_DEPTH = 200;
  private static final int MAX_DIGITS = 150_000;
  private static final long CACHE_BYTES = 8 << 20;

  private static final JsonFactory JSON =
      JsonFactory.builder()
          .streamReadConstraints(
              StreamReadConstraints.builder()
                  .maxNestingDepth(MAX_DEPTH)
                  .maxNumberLength(MAX_DIGITS)
                  .maxStringLength(Integer.MAX_VALUE)
                  .build())
          .enable(StreamReadFeature.USE_FAST_BIG_NUMBER_PARSER)
          .build();

  /** A schema, with the bytes that precede the payload in the records that carry it. */
  private record Known(byte[] prefix, @Nullable Schema schema, PayloadReader reader) {}

  private final Converter stock = new JsonConverter();
  private final SharedSchemas shared = new SharedSchemas();
  private final LruCache<ByteBuffer, Known> bySchemaText =
      new LruCache<>(CACHE_BYTES / 2, (text, known) -> text.remaining());
  private final LruCache<String, Known> lastOfTopic =
      new LruCache<>(CACHE_BYTES, (topic, known) -> known.prefix().length);

  public JsonReader() {
    stock.configure(Map.of("schemas.cache.size", 1, "replace.null.with.default", false), false);
  }

  /**
   * Reads a record; with {@code schemas}, an object of just a schema and a payload is unwrapped.
   */
  public SchemaAndValue read(String topic, byte[] bytes, boolean schemas) {
    try {
      Known last = lastOfTopic.get(topic);
      SchemaAndValue value = last == null ? null : readAfterPrefix(last, bytes);
      if (value == null && schemas) {
        value = readEnvelope(topic, bytes);
      }
      return value != null ? value : readPlain(bytes);
    } catch (StreamConstraintsException e) {
      throw new DataException(
          "The record is nested over "
              + MAX_DEPTH
              + " deep, or has a number of over "
              + MAX_DIGITS
              + " digits");
    } catch (IOException | NumberFormatException e) {
      // The cause would quote the record.
      throw new DataException(
          "The record is not JSON that fits its schema ("
              + e.getClass().getSimpleName()
              + "). Check that the source writes with JsonConverter");
    }
  }

  private static @Nullable SchemaAndValue readAfterPrefix(Known known, byte[] bytes)
      throws IOException {
    int start = known.prefix().length;
    if (start == 0
        || bytes.length <= start + 1
        || !Arrays.equals(known.prefix(), 0, start, bytes, 0, start)
        || bytes[start] != '{') {
      return null;
    }
    try (JsonParser in = JSON.createParser(bytes, start, bytes.length - start)) {
      in.nextToken();
      Object value = known.reader().read(in);
      boolean endsHere =
          start + in.currentLocation().getByteOffset() == bytes.length - 1
              && bytes[bytes.length - 1] == '}';
      return endsHere ? new SchemaAndValue(known.schema(), value) : null;
    }
  }

  private @Nullable SchemaAndValue readEnvelope(String topic, byte[] bytes) throws IOException {
    Map<String, int[]> spans = new HashMap<>();
    try (JsonParser in = JSON.createParser(bytes)) {
      if (in.nextToken() != JsonToken.START_OBJECT) {
        return null;
      }
      for (String name = in.nextFieldName(); name != null; name = in.nextFieldName()) {
        JsonToken first = in.nextToken();
        boolean isSchema =
            name.equals("schema")
                && (first == JsonToken.START_OBJECT || first == JsonToken.VALUE_NULL);
        if (!isSchema && !name.equals("payload")) {
          return null;
        }
        int start = (int) in.currentTokenLocation().getByteOffset();
        in.skipChildren().finishToken();
        spans.put(name, new int[] {start, (int) in.currentLocation().getByteOffset()});
      }
      requireEnd(in);
    }
    int[] schema = spans.get("schema");
    int[] payload = spans.get("payload");
    if (schema == null || payload == null || payload[0] < 0) {
      return null;
    }
    Known known = known(Arrays.copyOfRange(bytes, schema[0], schema[1]));
    if (schema[0] < payload[0] && payload[0] < schema[1] - schema[0] + 64) {
      lastOfTopic.put(
          topic, new Known(Arrays.copyOf(bytes, payload[0]), known.schema(), known.reader()));
    }
    try (JsonParser in = JSON.createParser(bytes, payload[0], payload[1] - payload[0])) {
      in.nextToken();
      return new SchemaAndValue(known.schema(), known.reader().read(in));
    }
  }

  private Known known(byte[] text) {
    return bySchemaText.computeIfAbsent(
        ByteBuffer.wrap(text),
        absent ->
            text[0] == 'n' ? new Known(new byte[0], null, PayloadReader::schemaless) : parse(text));
  }

  /** The stock converter offers a schema only together with a value; an empty array fits any. */
  private Known parse(byte[] text) {
    String wrapped =
        "{\"schema\":{\"type\":\"array\",\"items\":"
            + new String(text, UTF_8)
            + "},\"payload\":[]}";
    try {
      Schema schema =
          shared.share(stock.toConnectData("", wrapped.getBytes(UTF_8)).schema().valueSchema());
      return new Known(new byte[0], schema, shared.readerOf(schema));
    } catch (RuntimeException e) {
      throw new DataException("The record's schema is not valid: " + e.getMessage(), e);
    }
  }

  private static SchemaAndValue readPlain(byte[] bytes) throws IOException {
    try (JsonParser in = JSON.createParser(bytes)) {
      Object value = in.nextToken() == null ? null : PayloadReader.schemaless(in);
      requireEnd(in);
      return new SchemaAndValue(null, value);
    }
  }

  private static void requireEnd(JsonParser in) throws IOException {
    if (in.nextToken() != null) {
      throw new DataException("The record has more text after its JSON value");
    }
  }
}
