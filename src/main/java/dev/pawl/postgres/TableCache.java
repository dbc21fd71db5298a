package dev.pawl.postgres;

import dev.pawl.core.TableName;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Function;

/** The tables as they were last read, for as long as nobody has changed them. */
final class TableCache {
  /** {@code aligned} is whether the table's other relations follow its columns. */
  record Cached(String fingerprint, Table table, boolean aligned) {}

  private static final int MAX_SHAPES_PER_TABLE = 100;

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
      FROM unnest(?::text[], ?::text[], ?::text[], ?::text[], ?::text[]) AS t(schema, name, named, versions, history),
        LATERAL (SELECT ARRAY[to_regclass(named), to_regclass(versions), to_regclass(history)]::oid[] OFFSET 0) AS r(relations)
      """;

  private final Map<TableName, Cached> cache = new HashMap<>();

  /**
   * Returns tables that the caller has locked, in the order of their names here.
   *
   * @param toChange whether the caller may alter them, so that they must not be kept
   */
  List<Cached> get(Db db, List<TableName> names, boolean toChange) {
    Function<Function<TableName, String>, String[]> each =
        part -> names.stream().map(part).toArray(String[]::new);
    List<String> fingerprints =
        db.texts(
            FINGERPRINTS,
            each.apply(TableName::schema),
            each.apply(TableName::table),
            each.apply(name -> Names.qualified(name, "")),
            each.apply(name -> Names.qualified(name, Names.VERSIONS)),
            each.apply(name -> Names.qualified(name, Names.HISTORY)));
    List<Cached> tables = new ArrayList<>();
    for (int i = 0; i < names.size(); i++) {
      Cached cached = cache.remove(names.get(i));
      if (cached == null
          || !cached.fingerprint().equals(fingerprints.get(i))
          || cached.table().mappings.size() > MAX_SHAPES_PER_TABLE) {
        Table table = Table.load(db, names.get(i)).requireSound();
        cached =
            new Cached(
                fingerprints.get(i), table, !table.isBuilt() || new Ddl(db, table).isAligned());
      }
      if (!toChange) {
        cache.put(names.get(i), cached);
      }
      tables.add(cached);
    }
    return tables;
  }
}
