package dev.pawl.postgres.meta;

import dev.pawl.json.Json;
import dev.pawl.plan.KeyPlan;
import dev.pawl.postgres.jdbc.Db;
import dev.pawl.schema.TableSchema;
import java.util.Collection;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/** `pawl.queued_keys`: the keys whose rows the audit is to read again. */
public final class QueuedKeyTable {
  /** Some of them, each as a row that has the key's values and nothing else. */
  public record Page(long[] ids, List<@Nullable String[]> keys) {}

  private QueuedKeyTable() {}

  public static void add(Db db, TableSchema table, Collection<KeyPlan> keys) {
    if (!keys.isEmpty()) {
      db.update(
          "INSERT INTO pawl.queued_keys (table_id, key) SELECT ?, unnest(?::text[])",
          table.registration().id(),
          keys.stream()
              .map(
                  key ->
                      Json.write(
                          table.key().stream()
                              .map(column -> key.keyRow()[column.index()])
                              .toList()))
              .toArray(String[]::new));
    }
  }

  public static Page read(Db db, TableSchema table, int limit) {
    Map<Long, @Nullable String[]> keys = new LinkedHashMap<>();
    db.each(
        "SELECT id, key FROM pawl.queued_keys WHERE table_id = ? ORDER BY id LIMIT ?",
        row -> {
          String[] values = Json.read(row.getString(2), String[].class);
          @Nullable String[] key = new String[table.columns().size()];
          IntStream.range(0, values.length)
              .forEach(i -> key[table.key().get(i).index()] = values[i]);
          keys.put(row.getLong(1), key);
        },
        table.registration().id(),
        limit);
    return new Page(
        keys.keySet().stream().mapToLong(Long::longValue).toArray(), List.copyOf(keys.values()));
  }

  public static void remove(Db db, int tableId, Page page) {
    db.update(
        "DELETE FROM pawl.queued_keys WHERE table_id = ? AND id = ANY (?)", tableId, page.ids());
  }
}
