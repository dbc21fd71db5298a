package dev.pawl.json;

import dev.pawl.model.LruCache;
import org.apache.kafka.connect.data.ConnectSchema;
import org.apache.kafka.connect.data.Field;
import org.apache.kafka.connect.data.Schema;

/**
 * Keeps one copy of the parts that schemas have in common, and of their readers. Thousands of
 * tables repeat the same {@code source} block and the same few column types, and each has its row
 * twice.
 */
final class SharedSchemas {
  private static final int MAX_FIELDS = 20_000;

  private final LruCache<Schema, Schema> known =
      new LruCache<>(MAX_FIELDS, (schema, same) -> weight(schema));

  private final LruCache<Schema, PayloadReader> readers =
      new LruCache<>(MAX_FIELDS, (schema, reader) -> weight(schema));

  PayloadReader readerOf(Schema schema) {
    return readers.computeIfAbsent(schema, absent -> PayloadReader.of(schema, this::readerOf));
  }

  /** Returns an equal schema. */
  Schema share(Schema schema) {
    return known.computeIfAbsent(
        isStruct(schema) ? withSharedFields(schema) : schema, first -> first);
  }

  private Schema withSharedFields(Schema struct) {
    return new ConnectSchema(
        Schema.Type.STRUCT,
        struct.isOptional(),
        struct.defaultValue(),
        struct.name(),
        struct.version(),
        struct.doc(),
        struct.parameters(),
        struct.fields().stream()
            .map(field -> new Field(field.name().intern(), field.index(), share(field.schema())))
            .toList(),
        null,
        null);
  }

  private static int weight(Schema schema) {
    return isStruct(schema) ? schema.fields().size() + 1 : 1;
  }

  private static boolean isStruct(Schema schema) {
    return schema.type() == Schema.Type.STRUCT;
  }
}
