package dev.pawl.postgres.table;

import static java.util.Objects.requireNonNull;

import dev.pawl.catalog.Attribute;
import dev.pawl.catalog.Identifiers;
import dev.pawl.json.Json;
import dev.pawl.model.ColumnType;
import dev.pawl.model.TableName;
import dev.pawl.postgres.jdbc.Db;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * A table or view as PostgreSQL's catalog shows it.
 *
 * @param kind `pg_class.relkind`
 * @param indexed the columns and expressions that some index starts with
 * @param partitionColumns those that it is partitioned by, at any level
 * @param hasTriggers whether it, or a partition of it, has a trigger of the user's
 * @param rowsHidden whether row security may keep this role from reading or writing any row
 */
public record Relation(
    long oid,
    String kind,
    Map<String, Attribute> columns,
    List<Set<String>> uniqueKeys,
    List<String> indexed,
    List<String> partitionColumns,
    boolean hasTriggers,
    boolean rowsHidden) {
  /** Row security is safe only if each command has a policy that lets every row through. */
  private static final String RELATION =
      """
      SELECT c.oid::bigint, relkind::text,
        ARRAY(SELECT coalesce(attname::text, pg_get_indexdef(indexrelid, 1, true)) FROM pg_index LEFT JOIN pg_attribute ON (attrelid, attnum) = (indrelid, indkey[0]) WHERE indrelid = c.oid AND indisvalid AND indpred IS NULL),
        ARRAY(SELECT attname::text FROM pg_partition_tree(c.oid) JOIN pg_partitioned_table ON partrelid = relid JOIN pg_attribute ON attrelid = relid AND attnum = ANY (partattrs)),
        EXISTS (SELECT FROM pg_trigger WHERE NOT tgisinternal AND tgrelid = ANY (c.oid || ARRAY(SELECT relid::oid FROM pg_partition_tree(c.oid)))),
        row_security_active(c.oid) AND EXISTS (SELECT FROM unnest('{r,a,w,d}'::"char"[]) AS command WHERE NOT coalesce((
          SELECT bool_or(polpermissive AND is_open) AND bool_and(polpermissive OR is_open) FROM pg_policy,
            LATERAL (SELECT num_nonnulls(polqual, polwithcheck) > 0 AND coalesce(pg_get_expr(polqual, polrelid), 'true') = 'true'
              AND (command = 'a' OR polqual IS NOT NULL)
              AND (command IN ('r', 'd') OR coalesce(pg_get_expr(polwithcheck, polrelid), 'true') = 'true')) AS policy(is_open)
          WHERE polrelid = c.oid AND polcmd IN ('*', command)
            AND EXISTS (SELECT FROM unnest(polroles) AS role WHERE CASE role WHEN 0 THEN true ELSE pg_has_role(role, 'USAGE') END)), false)), n::int - 1,
        to_json(ARRAY(SELECT to_json(ARRAY(SELECT attname FROM pg_attribute WHERE attrelid = indrelid AND attnum = ANY (indkey[0:indnkeyatts - 1])))
          FROM pg_index WHERE indrelid = c.oid AND indisunique AND indisvalid AND indpred IS NULL AND indexprs IS NULL ORDER BY indisprimary DESC))
      FROM unnest(?::text[]) WITH ORDINALITY AS t(name, n), LATERAL (SELECT * FROM pg_class WHERE oid = to_regclass(name) OFFSET 0) c
      """;

  /** A type whose id is below 10000 is built in, and has no domain to look beneath. */
  private static final String ATTRIBUTES =
      """
      SELECT attname, type, attgenerated <> '', attidentity = 'a',
        (SELECT oid::regcollation::text FROM pg_collation WHERE oid = attcollation AND NOT collisdeterministic),
        rounds_fields, (SELECT description FROM pg_description WHERE (objoid, classoid, objsubid) = (attrelid, 'pg_class'::regclass, attnum)), attrelid::bigint
      FROM pg_attribute, LATERAL (SELECT format_type(atttypid, atttypmod) AS type, false AS rounds_fields WHERE atttypid < 10000
        UNION ALL (WITH RECURSIVE layer(oid, typmod, is_array, depth) AS (
          SELECT atttypid, atttypmod, false, 0
          UNION ALL
          SELECT coalesce(element.oid, t.typbasetype), CASE t.typtype WHEN 'd' THEN t.typtypmod ELSE typmod END, is_array OR t.typtype <> 'd', depth + 1
          FROM layer JOIN pg_type t USING (oid) LEFT JOIN pg_type element ON element.oid = t.typelem AND element.typarray = t.oid
          WHERE t.typtype = 'd' OR element.oid IS NOT NULL)
        SELECT CASE WHEN typtype = 'b' OR nspname = 'pg_catalog' THEN format_type(t.oid, typmod)
            ELSE format('%I."%s"', nspname, replace(typname, '"', '""')) END || CASE WHEN is_array THEN '[]' ELSE '' END AS type,
          EXISTS (SELECT FROM pg_attribute field JOIN pg_type f ON f.oid = field.atttypid
            WHERE field.attrelid = t.typrelid AND f.typcategory IN ('N', 'D', 'T') AND greatest(field.atttypmod, f.typtypmod) >= 0) AS rounds_fields
        FROM layer JOIN pg_type t USING (oid) JOIN pg_namespace n ON n.oid = typnamespace WHERE atttypid >= 10000 ORDER BY depth DESC LIMIT 1)) AS base
      WHERE attrelid = ANY (?::oid[]) AND attnum > 0 AND NOT attisdropped ORDER BY attrelid, attnum
      """;

  /** For each table, those of its relations that exist, by the suffixes of their names. */
  static List<Map<String, Relation>> findAll(Db db, List<TableName> tables, List<String> suffixes) {
    List<Map<String, Relation>> found =
        Stream.<Map<String, Relation>>generate(HashMap::new).limit(tables.size()).toList();
    Map<Long, Relation> byOid = new HashMap<>();
    db.each(
        RELATION,
        row -> {
          Relation relation =
              new Relation(
                  row.getLong(1),
                  row.getString(2),
                  new LinkedHashMap<>(),
                  Stream.of(Json.read(row.getString(8), String[][].class))
                      .<Set<String>>map(key -> new LinkedHashSet<>(List.of(key)))
                      .toList(),
                  Db.strings(row, 3),
                  Db.strings(row, 4),
                  row.getBoolean(5),
                  row.getBoolean(6));
          int place = row.getInt(7);
          found
              .get(place / suffixes.size())
              .put(
                  suffixes.get(place % suffixes.size()),
                  byOid.computeIfAbsent(relation.oid, absent -> relation));
        },
        (Object)
            tables.stream()
                .flatMap(
                    table -> suffixes.stream().map(suffix -> Identifiers.qualified(table, suffix)))
                .toArray(String[]::new));
    if (!byOid.isEmpty()) {
      long[] oids = byOid.keySet().stream().mapToLong(Long::longValue).toArray();
      db.each(
          ATTRIBUTES,
          row -> {
            Attribute attribute = attribute(row);
            requireNonNull(byOid.get(row.getLong(8))).columns.put(attribute.name(), attribute);
          },
          oids);
    }
    return found;
  }

  public static Map<String, Relation> findAll(Db db, TableName table, List<String> suffixes) {
    return findAll(db, List.of(table), suffixes).get(0);
  }

  public static @Nullable Relation find(Db db, TableName table) {
    return findAll(db, table, List.of("")).get("");
  }

  private static Attribute attribute(ResultSet row) throws SQLException {
    return new Attribute(
        row.getString(1).intern(),
        ColumnType.of(row.getString(2)),
        row.getBoolean(3),
        row.getBoolean(4),
        row.getString(5),
        row.getBoolean(6),
        row.getString(7));
  }

  public boolean isPartitioned() {
    return kind.equals("p");
  }

  /**
   * A partitioned table's unique keys must have its partition columns too, so those do not count.
   */
  boolean isUniqueOn(List<String> key) {
    return uniqueKeys.stream()
        .anyMatch(
            unique ->
                unique.containsAll(key)
                    && unique.stream()
                        .allMatch(
                            column -> key.contains(column) || partitionColumns.contains(column)));
  }

  public boolean isTable() {
    return kind.equals("r") || kind.equals("p");
  }

  public @Nullable ColumnType typeOf(String column) {
    Attribute attribute = columns.get(column);
    return attribute == null ? null : attribute.type();
  }
}
