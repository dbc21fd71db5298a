package dev.pawl.postgres;

import static java.util.Objects.requireNonNull;

import dev.pawl.catalog.Identifiers;
import dev.pawl.model.TableName;
import dev.pawl.postgres.jdbc.Db;
import dev.pawl.postgres.meta.Subscription;
import dev.pawl.postgres.meta.TableRegistry;
import dev.pawl.target.TableStore;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.UnaryOperator;
import java.util.stream.Stream;

/** Finds the table that a requested name stands for. The answer lasts as long as the connection. */
public final class DestinationFinder {
  /**
   * Each name with a table that Pawl has, or else with a table of the user's or that one's root.
   */
  private static final String EXISTING =
      """
      SELECT t.schema_name, t.table_name, coalesce(own.schema_name, nspname::text), coalesce(own.table_name, root.relname::text), own.id IS NULL AND c.relispartition
      FROM unnest(?::text[], ?::text[], ?::text[]) AS t(schema_name, table_name, qualified)
      LEFT JOIN pg_class c ON c.oid = to_regclass(qualified) AND relkind IN ('r', 'p') AND (relispartition OR relname::text = t.table_name)
      LEFT JOIN pawl.tables own ON (own.schema_name, own.table_name) = (t.schema_name, t.table_name) AND (state->'key' <> '[]' OR c.relispartition IS NOT true)
      LEFT JOIN pg_class root ON root.oid = coalesce(pg_partition_root(c.oid), c.oid) LEFT JOIN pg_namespace n ON n.oid = root.relnamespace
      WHERE own.id IS NOT NULL OR c.oid IS NOT NULL
      """;

  /**
   * Each name with the table that it has gone to before, as that of a partition which is gone now.
   */
  private static final String EARLIER =
      """
      SELECT requested->>'schema', requested->>'table', schema_name, table_name, false
      FROM pawl.tables, jsonb_path_query(state, '$.sources[*].requested') AS requested WHERE connector = ? AND requested <> 'null'
      """;

  private final Db db;
  private final String connector;
  private final boolean lowerCase;
  private final Map<TableName, TableStore.Destination> known = new HashMap<>();

  public DestinationFinder(Db db, String connector, Subscription.Naming naming) {
    this.db = db;
    this.connector = connector;
    lowerCase = naming.columns().lowerCase();
  }

  /** Leaves out the names that are their own destinations. */
  public Map<TableName, TableStore.Destination> of(Set<TableName> requested) {
    List<TableName> unknown = requested.stream().filter(name -> !known.containsKey(name)).toList();
    if (!unknown.isEmpty()) {
      resolve(unknown);
    }
    Map<TableName, TableStore.Destination> found = new HashMap<>();
    requested.forEach(name -> found.put(name, requireNonNull(known.get(name))));
    found.entrySet().removeIf(entry -> entry.getValue().table().equals(entry.getKey()));
    return found;
  }

  private void resolve(List<TableName> names) {
    UnaryOperator<TableName> made = name -> lowerCase ? name.inLowerCase() : name;
    List<TableName> both =
        names.stream().flatMap(name -> Stream.of(name, made.apply(name))).distinct().toList();
    Map<TableName, TableStore.Destination> found =
        find(
            EXISTING,
            both.stream().map(TableName::schema).toArray(String[]::new),
            both.stream().map(TableName::table).toArray(String[]::new),
            both.stream().map(name -> Identifiers.qualified(name, "")).toArray(String[]::new));
    found.putAll(find(EARLIER, connector));
    names.forEach(
        name ->
            known.put(
                name,
                found.getOrDefault(
                    name,
                    found.getOrDefault(
                        made.apply(name), new TableStore.Destination(made.apply(name), false)))));
  }

  private Map<TableName, TableStore.Destination> find(String sql, Object... parameters) {
    Map<TableName, TableStore.Destination> found = new HashMap<>();
    db.each(
        sql,
        row ->
            found.put(
                TableRegistry.name(row),
                new TableStore.Destination(
                    new TableName(row.getString(3), row.getString(4)), row.getBoolean(5))),
        parameters);
    return found;
  }
}
