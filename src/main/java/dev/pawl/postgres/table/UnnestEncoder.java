package dev.pawl.postgres.table;

import dev.pawl.catalog.Column;
import dev.pawl.model.RowImage;
import dev.pawl.plan.KeyPlan;
import dev.pawl.postgres.jdbc.ArrayRows;
import java.util.ArrayList;
import java.util.List;
import java.util.Set;
import java.util.TreeSet;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Makes a {@link RowSource} of the versions that some keys get. */
public final class UnnestEncoder {
  /** One version of a key. */
  record Item(KeyPlan key, KeyPlan.Step step, boolean last) {

    @Nullable String value(Column column) {
      return key.value(step.version(), column);
    }
  }

  private final Table table;
  private final List<Item> items;
  private final ArrayRows<Item> rows;
  private final Set<Integer> kept = new TreeSet<>();

  public UnnestEncoder(Table table, List<KeyPlan> keys, boolean everyStep) {
    this(table, itemsOf(keys, everyStep));
  }

  UnnestEncoder(Table table, List<Item> items) {
    this.table = table;
    this.items = items;
    rows = new ArrayRows<>(items);
  }

  static List<Item> itemsOf(List<KeyPlan> keys, boolean everyStep) {
    List<Item> items = new ArrayList<>();
    for (KeyPlan key : keys) {
      int count = key.steps().size();
      for (int i = everyStep ? 0 : count - 1; i < count; i++) {
        items.add(new Item(key, key.steps().get(i), i == count - 1));
      }
    }
    return items;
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
    rows.add(
        "tuple", "tid", item -> item.key().tuple() == null ? null : item.key().tuple().place());
    rows.add(
        "writer", "xid", item -> item.key().tuple() == null ? null : item.key().tuple().writer());
    for (VersionColumn column : VersionColumn.SUPPLIED) {
      rows.addSparse(
          column.staged(), column.type(), item -> column.encode(table.schema, item.step()));
    }
    if (history) {
      rows.add("is_last", "boolean", Item::last);
      rows.add("effect", "integer", item -> item.step().effect().code);
      rows.add("step_time", "bigint", item -> item.step().time());
    }
    return asValues(history ? table.columns : table.storage.columnsInVersions());
  }

  /** Adds a column of the caller's own, with a value for each item. */
  UnnestEncoder with(String name, String type, Stream<?> values) {
    rows.addTexts(name, type, values.map(Object::toString).toArray(String[]::new));
    return this;
  }

  public RowSource asValues(List<Column> columns) {
    columns.forEach(column -> rows.addTexts(column.staged(), column.type().name(), values(column)));
    if (!kept.isEmpty()) {
      rows.add(
          "kept",
          "text",
          item ->
              table.columns.stream()
                  .map(column -> RowImage.UNCHANGED.equals(item.value(column)) ? "k" : "-")
                  .collect(Collectors.joining()));
    }
    return new RowSource(rows.sql(), rows.parameters(), kept, true);
  }
}
