package dev.pawl.value;

import java.util.List;
import java.util.Map;
import org.apache.kafka.connect.data.Field;
import org.apache.kafka.connect.data.Struct;
import org.jspecify.annotations.Nullable;

/** Reads a named field the same way from a struct and from the map of a record without a schema. */
public final class FieldAccess {
  private FieldAccess() {}

  public static boolean isRow(@Nullable Object value) {
    return value instanceof Struct || value instanceof Map;
  }

  public static boolean has(@Nullable Object row, String name) {
    return row instanceof Struct struct
        ? struct.schema().field(name) != null
        : row instanceof Map<?, ?> map && map.containsKey(name);
  }

  /** The names of a row's fields, or none for anything else. */
  public static List<String> names(@Nullable Object row) {
    if (row instanceof Struct struct) {
      return struct.schema().fields().stream().map(Field::name).toList();
    }
    return row instanceof Map<?, ?> map
        ? map.keySet().stream().map(String::valueOf).toList()
        : List.of();
  }

  /** How many fields a row has, or -1 for anything else. */
  public static int size(@Nullable Object row) {
    if (row instanceof Struct struct) {
      return struct.schema().fields().size();
    }
    return row instanceof Map<?, ?> map ? map.size() : -1;
  }

  /** Unlike {@link Struct#get}, this never swaps a null for the field's default. */
  public static @Nullable Object get(@Nullable Object row, String name) {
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

  public static String text(@Nullable Object value) {
    return value == null ? "" : value.toString();
  }
}
