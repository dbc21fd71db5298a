package dev.pawl.postgres;

import dev.pawl.catalog.Identifiers;
import dev.pawl.json.Json;
import dev.pawl.model.TableName;
import dev.pawl.postgres.jdbc.Db;
import dev.pawl.postgres.meta.TableRegistry;
import dev.pawl.target.TableStore;
import java.util.HashMap;
import java.util.Map;
import java.util.Optional;
import java.util.Set;

/** Finds the table that a requested name stands for. The answer lasts as long as the connection. */
final class DestinationFinder {
  /**
   * In this order: a table that Pawl has, the one that the name has gone to before, and a table of
   * the user's with its root.
   */
  private static final String FIND =
      """
      SELECT schema_name, table_name, is_root FROM (
        SELECT 1, schema_name, table_name, false FROM pawl.tables WHERE schema_name = ? AND table_name = ?
          AND (state->'key' <> '[]' OR NOT EXISTS (SELECT FROM pg_class WHERE oid = to_regclass(?) AND relispartition))
        UNION ALL
        SELECT 2, schema_name, table_name, false FROM pawl.tables WHERE connector = ? AND state->'sources' @> jsonb_build_array(jsonb_build_object('requested', ?::jsonb))
        UNION ALL
        SELECT 3, nspname::text, root.relname::text, c.relispartition FROM pg_class c JOIN pg_class root ON root.oid = coalesce(pg_partition_root(c.oid), c.oid)
        JOIN pg_namespace n ON n.oid = root.relnamespace WHERE c.oid = to_regclass(?) AND c.relkind IN ('r', 'p') AND (c.relispartition OR c.relname::text = ?)
      ) AS found(rank, schema_name, table_name, is_root) ORDER BY rank LIMIT 1
      """;

  private final Db db;
  private final PostgresTarget target;
  private final Map<TableName, TableStore.Destination> known = new HashMap<>();

  DestinationFinder(Db db, PostgresTarget target) {
    this.db = db;
    this.target = target;
  }

  Map<TableName, TableStore.Destination> of(Set<TableName> requested) {
    Map<TableName, TableStore.Destination> found = new HashMap<>();
    for (TableName name : requested) {
      TableStore.Destination destination = known.computeIfAbsent(name, this::resolve);
      if (!destination.table().equals(name)) {
        found.put(name, destination);
      }
    }
    return found;
  }

  private TableStore.Destination resolve(TableName name) {
    TableName made = target.lowerCase() ? name.inLowerCase() : name;
    return find(name)
        .or(() -> made.equals(name) ? Optional.empty() : find(made))
        .orElse(new TableStore.Destination(made, false));
  }

  private Optional<TableStore.Destination> find(TableName name) {
    return db
        .list(
            FIND,
            row -> new TableStore.Destination(TableRegistry.name(row), row.getBoolean(3)),
            name.schema(),
            name.table(),
            Identifiers.qualified(name, ""),
            target.connector(),
            Json.write(name),
            Identifiers.qualified(name, ""),
            name.table())
        .stream()
        .findFirst();
  }
}
