package dev.pawl.postgres.ddl;

import static java.util.Objects.requireNonNull;

import dev.pawl.catalog.Identifiers;
import dev.pawl.model.TableName;
import dev.pawl.postgres.jdbc.Db;
import dev.pawl.postgres.table.Table;
import dev.pawl.schema.TableSchema;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Function;
import java.util.function.Predicate;
import java.util.stream.IntStream;

/** The tables as they were last read, for as long as nobody has changed them. */
final class TableCache {
  /** A table, with its schema as the planner is to see it. */
  record Cached(String fingerprint, Table table, TableSchema schema) {}

  /** Changes whenever Pawl's state or anyone's DDL does, for less than it costs to read them. */
  private static final String FINGERPRINTS =
      """
      SELECT concat_ws('/',
        (SELECT xmin::text || ctid::text FROM pawl.tables WHERE schema_name = t.schema AND table_name = t.name),
        (SELECT concat(sum(xmin::text::bigint), '/', count(*)) FROM pg_attribute WHERE attrelid = ANY (relations) AND attnum > 0),
        (SELECT sum(indexrelid::bigint) FROM pg_index WHERE indrelid = ANY (relations)),
        (SELECT sum(oid::bigint) FROM pg_trigger WHERE tgrelid = ANY (relations)),
        (SELECT concat(sum(xmin::text::bigint), '/', count(*)) FROM pg_policy WHERE polrelid = ANY (relations)),
        row_security_active(relations[1]), row_security_active(relations[2]), row_security_active(relations[3]))
      FROM unnest(?::text[], ?::text[], ?::text[], ?::text[], ?::text[], ?::text[], ?::text[]) AS t(schema, name, named, versions, history, pending, periods),
        LATERAL (SELECT ARRAY[to_regclass(named), to_regclass(versions), to_regclass(history), to_regclass(pending), to_regclass(periods)]::oid[] OFFSET 0) AS r(relations)
      """;

  private final Map<TableName, Cached> cache = new HashMap<>();

  /**
   * Returns tables that the caller has locked, in the order of their names here.
   *
   * @param isAligned tells the tables whose other relations follow their columns
   */
  List<Cached> get(Db db, List<TableName> names, Predicate<Table> isAligned) {
    List<String> fingerprints = fingerprints(db, names);
    int[] stale =
        IntStream.range(0, names.size())
            .filter(
                i -> {
                  Cached cached = cache.get(names.get(i));
                  return cached == null || !cached.fingerprint().equals(fingerprints.get(i));
                })
            .toArray();
    List<Table> loaded =
        stale.length == 0
            ? List.of()
            : Table.load(db, IntStream.of(stale).mapToObj(names::get).toList());
    for (int i = 0; i < stale.length; i++) {
      Table table = loaded.get(i).requireSound();
      cache.put(
          table.name,
          new Cached(
              fingerprints.get(stale[i]),
              table,
              isAligned.test(table) ? table.schema : table.schema.needingAlignment()));
    }
    return names.stream().map(name -> requireNonNull(cache.get(name))).toList();
  }

  /** Keeps tables that have just been made. If that is rolled back, their fingerprints show it. */
  void keep(Db db, List<Table> made) {
    List<String> fingerprints =
        made.isEmpty()
            ? List.of()
            : fingerprints(db, made.stream().map(table -> table.name).toList());
    for (int i = 0; i < made.size(); i++) {
      cache.put(made.get(i).name, new Cached(fingerprints.get(i), made.get(i), made.get(i).schema));
    }
  }

  private static List<String> fingerprints(Db db, List<TableName> names) {
    Function<Function<TableName, String>, String[]> each =
        part -> names.stream().map(part).toArray(String[]::new);
    return db.texts(
        FINGERPRINTS,
        each.apply(TableName::schema),
        each.apply(TableName::table),
        each.apply(name -> Identifiers.qualified(name, "")),
        each.apply(name -> Identifiers.qualified(name, Identifiers.VERSIONS)),
        each.apply(name -> Identifiers.qualified(name, Identifiers.HISTORY)),
        each.apply(name -> Identifiers.qualified(name, Identifiers.PENDING)),
        each.apply(name -> Identifiers.qualified(name, Identifiers.PERIODS)));
  }

  /** For a table that is being changed in a way that its fingerprint may not show. */
  void forget(TableName name) {
    cache.remove(name);
  }
}
