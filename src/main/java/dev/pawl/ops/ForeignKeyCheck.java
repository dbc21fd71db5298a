package dev.pawl.ops;

import dev.pawl.postgres.jdbc.Db;
import java.util.ArrayList;
import java.util.List;

/** Checks foreign keys that may have rested while their rows were written. */
final class ForeignKeyCheck {
  /** Each key on or to some tables, with a FROM clause of the rows that break it. */
  private static final String KEYS =
      """
      WITH member(oid) AS (SELECT coalesce(relid, root) FROM unnest(?::oid[]) AS root LEFT JOIN pg_partition_tree(root) ON true)
      SELECT format('%I of %s', conname, conrelid::regclass), format('%s %s c WHERE num_nulls(%s) %s AND NOT EXISTS (SELECT FROM %s %s p WHERE %s)',
        CASE child.relkind WHEN 'r' THEN 'ONLY' END, conrelid::regclass, pairs.columns, CASE confmatchtype WHEN 'f' THEN '< ' || cardinality(conkey) ELSE '= 0' END,
        CASE parent.relkind WHEN 'r' THEN 'ONLY' END, confrelid::regclass, pairs.equal)
      FROM pg_constraint k JOIN pg_class child ON child.oid = conrelid JOIN pg_class parent ON parent.oid = confrelid, LATERAL (
        SELECT string_agg(format('c.%I', c.attname), ', ') AS columns, string_agg(format('p.%I = c.%I', p.attname, c.attname), ' AND ') AS equal
        FROM unnest(conkey, confkey) AS pair(child, parent)
        JOIN pg_attribute c ON (c.attrelid, c.attnum) = (conrelid, pair.child) JOIN pg_attribute p ON (p.attrelid, p.attnum) = (confrelid, pair.parent)) AS pairs
      WHERE contype = 'f' AND conparentid = 0 AND convalidated AND (conrelid IN (TABLE member) OR confrelid IN (TABLE member)) ORDER BY 1
      """;

  private ForeignKeyCheck() {}

  /**
   * A key that is marked NOT VALID promises nothing of the rows that are there, and is left out.
   */
  static List<String> breaches(Db db, long[] tables) {
    List<String> breaches = new ArrayList<>();
    for (List<String> key :
        db.list(KEYS, row -> List.of(row.getString(1), row.getString(2)), tables)) {
      long rows = db.number("SELECT count(*) FROM " + key.get(1));
      if (rows > 0) {
        breaches.add(
            rows
                + " rows break the foreign key "
                + key.get(0)
                + "; find them with SELECT * FROM "
                + key.get(1).strip());
      }
    }
    return breaches;
  }
}
