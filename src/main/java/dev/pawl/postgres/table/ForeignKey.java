package dev.pawl.postgres.table;

import dev.pawl.catalog.Identifiers;
import dev.pawl.model.TableName;
import dev.pawl.postgres.jdbc.Db;
import java.util.List;
import java.util.function.UnaryOperator;
import java.util.stream.Collectors;
import java.util.stream.IntStream;

/**
 * A foreign key between two tables. One that is on a partition counts as its root's.
 *
 * @param actsOnDelete whether deleting a parent changes its children, in place of being refused
 * @param readable whether Pawl's role can read both tables
 */
public record ForeignKey(
    TableName child,
    List<String> childColumns,
    TableName parent,
    List<String> parentColumns,
    boolean actsOnDelete,
    boolean actsOnUpdate,
    boolean deferrable,
    boolean readable) {
  private static final String OF_TABLE =
      """
      SELECT DISTINCT cn.nspname::text, c.relname::text, %s, pn.nspname::text, p.relname::text, %s,
        confdeltype NOT IN ('a', 'r'), confupdtype NOT IN ('a', 'r'), condeferrable,
        has_table_privilege(c.oid, 'SELECT') AND has_table_privilege(p.oid, 'SELECT') AND has_schema_privilege(cn.oid, 'USAGE') AND has_schema_privilege(pn.oid, 'USAGE')
      FROM (SELECT ?::oid || ARRAY(SELECT relid::oid FROM pg_partition_tree(?::oid)) OFFSET 0) AS tree(oids)
      JOIN pg_constraint k ON contype = 'f' AND conparentid = 0 AND (conrelid = ANY (oids) OR confrelid = ANY (oids))
      JOIN pg_class c ON c.oid = coalesce(pg_partition_root(conrelid), conrelid) JOIN pg_namespace cn ON cn.oid = c.relnamespace
      JOIN pg_class p ON p.oid = coalesce(pg_partition_root(confrelid), confrelid) JOIN pg_namespace pn ON pn.oid = p.relnamespace
      ORDER BY 1, 2, 3, 4, 5
      """
          .formatted(names("conrelid", "conkey"), names("confrelid", "confkey"));

  /** The SQL for the names of some columns of a relation, in the order of their numbers. */
  public static String names(String relation, String numbers) {
    return "ARRAY(SELECT attname::text FROM unnest(%s) WITH ORDINALITY AS part(attnum, place) JOIN pg_attribute USING (attnum) WHERE attrelid = %s ORDER BY place)"
        .formatted(numbers, relation);
  }

  /** Those that a table has, and those that refer to it. */
  public static List<ForeignKey> touching(Db db, long oid) {
    return db.list(
        OF_TABLE,
        row ->
            new ForeignKey(
                new TableName(row.getString(1), row.getString(2)),
                Db.strings(row, 3),
                new TableName(row.getString(4), row.getString(5)),
                Db.strings(row, 6),
                row.getBoolean(7),
                row.getBoolean(8),
                row.getBoolean(9),
                row.getBoolean(10)),
        oid,
        oid);
  }

  /**
   * The condition that a child's row refers to a parent's, given the SQL for each column of the
   * child.
   */
  public String refers(UnaryOperator<String> childColumn, String parentAlias) {
    return IntStream.range(0, childColumns.size())
        .mapToObj(
            i ->
                parentAlias
                    + "."
                    + Identifiers.quote(parentColumns.get(i))
                    + " = "
                    + childColumn.apply(childColumns.get(i)))
        .collect(Collectors.joining(" AND "));
  }

  public String refers(String childAlias, String parentAlias) {
    return refers(column -> childAlias + "." + Identifiers.quote(column), parentAlias);
  }
}
