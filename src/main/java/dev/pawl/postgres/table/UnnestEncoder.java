package dev.pawl.postgres.table;

import dev.pawl.model.RowImage;
import dev.pawl.plan.KeyPlan;
import dev.pawl.schema.Column;
import java.util.ArrayList;
import java.util.List;
import java.util.Set;
import java.util.TreeSet;
import java.util.function.Function;
import java.util.function.IntFunction;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;

/** Sends versions to PostgreSQL as one array per column, which needs no staging table. */
public final class UnnestEncoder {
  private record Item(KeyPlan key, KeyPlan.Step step, boolean last) {

    @Nullable String value(Column column) {
      return key.value(step.version(), column);
    }
  }

  private final Table table;
  private final List<Item> items = new ArrayList<>();
  private final List<String> selected = new ArrayList<>();
  private final List<Object> arrays = new ArrayList<>();
  private final Set<Integer> kept = new TreeSet<>();

  public UnnestEncoder(Table table, List<KeyPlan> keys, boolean everyStep) {
    this.table = table;
    for (KeyPlan key : keys) {
      int count = key.steps().size();
      for (int i = everyStep ? 0 : count - 1; i < count; i++) {
        items.add(new Item(key, key.steps().get(i), i == count - 1));
      }
    }
  }

  public @Nullable String[] values(Column column) {
    @Nullable String[] values = new String[items.size()];
    for (int i = 0; i < values.length; i++) {
      String value = items.get(i).value(column);
      if (RowImage.UNCHANGED.equals(value)) {
        kept.add(column.index());
      } else {
        values[i] = value;
      }
    }
    return values;
  }

  public RowSource asVersions(boolean history) {
    texts("tuple", "tid", item -> item.key().tuple() == null ? null : item.key().tuple().place());
    texts("writer", "xid", item -> item.key().tuple() == null ? null : item.key().tuple().writer());
    for (VersionColumn column : VersionColumn.SUPPLIED) {
      typed(column.staged(), column.type(), item -> column.encode(table.schema, item.step()));
    }
    if (history) {
      typed("is_last", "boolean", Item::last);
      typed("effect", "integer", item -> item.step().effect().code);
      typed("step_time", "bigint", item -> item.step().time());
    }
    return asValues(history ? table.columns : table.storage.columnsInVersions());
  }

  public RowSource asValues(List<Column> columns) {
    columns.forEach(column -> add(column.staged(), "text", column.type().name(), values(column)));
    if (!kept.isEmpty()) {
      texts(
          "kept",
          "text",
          item ->
              table.columns.stream()
                  .map(column -> RowImage.UNCHANGED.equals(item.value(column)) ? "k" : "-")
                  .collect(Collectors.joining()));
    }
    return new RowSource("SELECT " + String.join(", ", selected), arrays, kept, true);
  }

  /** The driver sends an array in binary only if its Java type says what the elements are. */
  private void typed(String name, String type, Function<Item, @Nullable Object> value) {
    IntFunction<Object[]> array =
        switch (type) {
          case "bigint" -> Long[]::new;
          case "integer", "smallint" -> Integer[]::new;
          case "boolean" -> Boolean[]::new;
          case "bytea" -> byte[][]::new;
          default -> String[]::new;
        };
    add(
        name,
        type.equals("smallint") ? "integer" : type,
        type,
        items.stream().map(value).toArray(array));
  }

  private void texts(String name, String type, Function<Item, @Nullable String> value) {
    add(name, "text", type, items.stream().map(value).toArray(String[]::new));
  }

  private void add(String name, String sentAs, String type, Object array) {
    selected.add("unnest(?::" + sentAs + "[])::" + type + " AS " + name);
    arrays.add(array);
  }
}
