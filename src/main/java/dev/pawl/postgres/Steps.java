package dev.pawl.postgres;

import dev.pawl.core.Image;
import dev.pawl.core.Position;
import dev.pawl.core.Version;
import dev.pawl.postgres.Table.Column;
import java.util.ArrayList;
import java.util.List;
import java.util.Set;
import java.util.TreeSet;
import java.util.function.Function;
import java.util.function.Predicate;
import java.util.function.ToLongFunction;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;

/** Sends versions to PostgreSQL as one array per column, which needs no staging table. */
final class Steps {
  private record Item(BatchKey key, BatchKey.Step step, boolean last) {
    Version version() {
      return step.version();
    }

    @Nullable String value(Column column) {
      return key.value(version(), column);
    }
  }

  private final Table table;
  private final List<Item> items = new ArrayList<>();
  private final List<String> selected = new ArrayList<>();
  private final List<Object> arrays = new ArrayList<>();
  private final Set<Integer> kept = new TreeSet<>();

  Steps(Table table, List<BatchKey> keys, boolean everyStep) {
    this.table = table;
    for (BatchKey key : keys) {
      int count = key.steps.size();
      for (int i = everyStep ? 0 : count - 1; i < count; i++) {
        items.add(new Item(key, key.steps.get(i), i == count - 1));
      }
    }
  }

  @Nullable String[] values(Column column) {
    @Nullable String[] values = new String[items.size()];
    for (int i = 0; i < values.length; i++) {
      String value = items.get(i).value(column);
      if (Image.UNCHANGED.equals(value)) {
        kept.add(column.index());
      } else {
        values[i] = value;
      }
    }
    return values;
  }

  Rows asVersions(boolean history) {
    flags("deleted", item -> item.version().row() == null);
    texts("tuple", "tid", item -> item.key().tuple);
    texts("writer", "xid", item -> item.key().writer);
    positions("mark", Version::mark);
    positions("seen", Version::seen);
    numbers("tx", item -> item.version().txId());
    numbers("hash", item -> item.version().hash());
    numbers("time", item -> item.version().time());
    numbers("origin", item -> item.version().origin());
    numbers("offset", item -> item.version().offset());
    numbers("nulls", item -> item.version().loneNulls());
    texts(
        "displaced",
        "text",
        item -> StoredVersions.displacedJson(table, item.version().displaced()));
    if (history) {

      flags("is_last", Item::last);
      numbers("effect", item -> item.step().effect().code);
      numbers("step_time", item -> item.step().time());
    }
    return asValues(history ? table.columns : table.versionColumns());
  }

  Rows asValues(List<Column> columns) {
    columns.forEach(column -> add(column.staged(), "text", column.type().name(), values(column)));
    if (!kept.isEmpty()) {
      texts(
          "kept",
          "text",
          item ->
              table.columns.stream()
                  .map(column -> Image.UNCHANGED.equals(item.value(column)) ? "k" : "-")
                  .collect(Collectors.joining()));
    }
    return new Rows("SELECT " + String.join(", ", selected), arrays, kept, true);
  }

  private void flags(String name, Predicate<Item> value) {
    add(
        name,
        "integer",
        "boolean",
        items.stream().mapToInt(item -> value.test(item) ? 1 : 0).toArray());
  }

  private void numbers(String name, ToLongFunction<Item> value) {
    add(name, "bigint", "bigint", items.stream().mapToLong(value).toArray());
  }

  private void positions(String name, Function<Version, Position> value) {
    add(
        name,
        "bytea",
        "bytea",
        items.stream().map(item -> value.apply(item.version()).bytes()).toArray(byte[][]::new));
  }

  private void texts(String name, String type, Function<Item, @Nullable String> value) {
    add(name, "text", type, items.stream().map(value).toArray(String[]::new));
  }

  private void add(String name, String sentAs, String type, Object array) {
    selected.add("unnest(?::" + sentAs + "[])::" + type + " AS " + name);
    arrays.add(array);
  }
}
