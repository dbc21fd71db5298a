package dev.pawl.json;

import com.fasterxml.jackson.core.JsonParser;
import com.fasterxml.jackson.core.JsonToken;
import com.fasterxml.jackson.core.io.SerializedString;
import java.io.IOException;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.VarHandle;
import java.util.function.Function;
import java.util.stream.Stream;
import org.apache.kafka.connect.data.Field;
import org.apache.kafka.connect.data.Schema;
import org.apache.kafka.connect.data.Struct;
import org.apache.kafka.connect.errors.DataException;
import org.jspecify.annotations.Nullable;

/** Reads a struct. It is fastest when the fields come in the schema's order, as they always do. */
final class StructReader implements PayloadReader {
  /**
   * {@link Struct#put} checks each value again, and a nested struct once more for each level, which
   * takes a sixth of a task's time. The readers have checked them already.
   */
  private static final VarHandle VALUES = values();

  private final Schema schema;
  private final Field[] fields;
  private final SerializedString[] names;
  private final PayloadReader[] readers;

  StructReader(Schema schema, Function<Schema, PayloadReader> parts) {
    if (schema.fields().size() > JsonReader.MAX_FIELDS) {
      throw new DataException("A struct has more than " + JsonReader.MAX_FIELDS + " fields");
    }
    this.schema = schema;
    boolean isSource = String.valueOf(schema.name()).endsWith(".Source");
    fields = schema.fields().toArray(Field[]::new);
    names =
        Stream.of(fields)
            .map(field -> new SerializedString(field.name()))
            .toArray(SerializedString[]::new);
    readers =
        Stream.of(fields)
            .map(
                field ->
                    isSource && field.schema().type() == Schema.Type.STRING
                        ? new RepeatedTextReader(parts.apply(field.schema()))
                        : parts.apply(field.schema()))
            .toArray(PayloadReader[]::new);
  }

  private static VarHandle values() {
    try {
      return MethodHandles.privateLookupIn(Struct.class, MethodHandles.lookup())
          .findVarHandle(Struct.class, "values", Object[].class);
    } catch (ReflectiveOperationException e) {
      throw new IllegalStateException(
          "This version of Kafka Connect is too new for PawlJsonConverter", e);
    }
  }

  @Override
  public Struct read(JsonParser in) throws IOException {
    PayloadReader.expect(in, JsonToken.START_OBJECT, "an object");
    Struct struct = new Struct(schema);
    @Nullable Object[] values = (Object[]) VALUES.get(struct);
    int next = 0;
    while (next < fields.length && in.nextFieldName(names[next])) {
      in.nextToken();
      values[next] = readers[next].read(in);
      next++;
    }
    if (next == fields.length) {
      in.nextToken();
    }
    for (; !in.hasToken(JsonToken.END_OBJECT); in.nextToken()) {
      Field field = schema.field(in.currentName());
      in.nextToken();
      if (field == null) {
        in.skipChildren();
      } else {
        values[field.index()] = readers[field.index()].read(in);
      }
    }
    for (; next < fields.length; next++) {
      if (!fields[next].schema().isOptional() && values[next] == null) {
        throw new DataException("The record lacks its required field " + fields[next].name());
      }
    }
    return struct;
  }
}
