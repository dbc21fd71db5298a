package dev.pawl.debezium;

import java.util.Map;
import org.apache.kafka.connect.data.Field;
import org.apache.kafka.connect.data.Struct;
import org.jspecify.annotations.Nullable;

/** Reads a named field the same way from a struct and from the map of a record without a schema. */
final class Fields {
  private Fields() {}

  static boolean isRow(@Nullable Object value) {
    return value instanceof Struct || value instanceof Map;
  }

  static boolean has(@Nullable Object row, String name) {
    return row instanceof Struct struct
        ? struct.schema().field(name) != null
        : row instanceof Map<?, ?> map && map.containsKey(name);
  }

  /** Unlike {@link Struct#get}, this never swaps a null for the field's default. */
  static @Nullable Object get(@Nullable Object row, String name) {
    if (row instanceof Struct struct) {
      Field field = struct.schema().field(name);
      if (field == null) {
        return null;
      }
      return field.schema().defaultValue() == null
          ? struct.get(field)
          : struct.getWithoutDefault(name);
    }
    return row instanceof Map<?, ?> map ? map.get(name) : null;
  }

  static String text(@Nullable Object value) {
    return value == null ? "" : value.toString();
  }

  /** A count that may have travelled as text, or -1 if there is none. */
  static long count(@Nullable Object value) {
    if (value instanceof Number number) {
      return number.longValue();
    }
    return value instanceof String text && text.matches("\\d{1,18}") ? Long.parseLong(text) : -1;
  }
}
