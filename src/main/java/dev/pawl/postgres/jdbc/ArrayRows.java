package dev.pawl.postgres.jdbc;

import java.util.ArrayList;
import java.util.List;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;

/** Sends rows to PostgreSQL as one array per column, which needs no staging table. */
public final class ArrayRows<T> {
  private final List<T> rows;
  private final List<String> names = new ArrayList<>();
  private final List<String> selected = new ArrayList<>();
  private final List<Object> arrays = new ArrayList<>();

  public ArrayRows(List<T> rows) {
    this.rows = rows;
  }

  /**
   * Adds a column. The driver sends an array in binary only if its Java type says what the elements
   * are.
   */
  public ArrayRows<T> add(String name, String type, Function<T, @Nullable Object> value) {
    String sentAs =
        switch (type) {
          case "bigint", "boolean", "bytea" -> type;
          case "integer", "smallint" -> "integer";
          default -> "text";
        };
    @Nullable Object[] array =
        switch (sentAs) {
          case "bigint" -> new Long[rows.size()];
          case "integer" -> new Integer[rows.size()];
          case "boolean" -> new Boolean[rows.size()];
          case "bytea" -> new byte[rows.size()][];
          default -> new String[rows.size()];
        };
    for (int i = 0; i < array.length; i++) {
      array[i] = value.apply(rows.get(i));
    }
    return add(name, sentAs, type, array);
  }

  /** As {@link #add}, for a column that is mostly null throughout. It must not be the only one. */
  public ArrayRows<T> addSparse(String name, String type, Function<T, @Nullable Object> value) {
    if (rows.stream().anyMatch(row -> value.apply(row) != null)) {
      return add(name, type, value);
    }
    names.add(name);
    selected.add("NULL::" + type + " AS " + name);
    return this;
  }

  /** Adds a column whose values are in their text form. */
  public ArrayRows<T> addTexts(String name, String type, @Nullable String[] texts) {
    return add(name, "text", type, texts);
  }

  private ArrayRows<T> add(String name, String sentAs, String type, Object array) {
    names.add(name);
    selected.add("unnest(?::" + sentAs + "[])::" + type + " AS " + name);
    arrays.add(array);
    return this;
  }

  public String sql() {
    return "SELECT " + String.join(", ", selected);
  }

  /** The statement that adds the rows to a table which has columns of these names. */
  public String insertInto(String table) {
    return "INSERT INTO " + table + " (" + String.join(", ", names) + ") " + sql();
  }

  public List<Object> parameters() {
    return arrays;
  }
}
