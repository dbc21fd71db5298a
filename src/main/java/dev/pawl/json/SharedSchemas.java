package dev.pawl.json;

import dev.pawl.model.LruCache;
import org.apache.kafka.connect.data.ConnectSchema;
import org.apache.kafka.connect.data.Field;
import org.apache.kafka.connect.data.Schema;

/**
 * Keeps one copy of the parts that schemas have in common. Thousands of tables repeat the same
 * {@code source} block and the same few column types, and each has its row twice.
 */
final class SharedSchemas {
  private static final int MAX_FIELDS = 20_000;

  private final LruCache<Schema, Schema> known =
      new LruCache<>(
          MAX_FIELDS, (schema, same) -> isStruct(schema) ? schema.fields().size() + 1 : 1);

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

  private static boolean isStruct(Schema schema) {
    return schema.type() == Schema.Type.STRUCT;
  }
}
