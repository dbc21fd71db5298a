package dev.pawl.postgres;

import dev.pawl.core.ColumnType;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/**
 * A table or view as PostgreSQL's catalog shows it.
 *
 * @param kind `pg_class.relkind`
 * @param parents the oids of the other tables that its foreign keys refer to
 * @param referenced whether any foreign key refers to it
 */
record Relation(
    long oid,
    String kind,
    Map<String, Attribute> columns,
    List<Set<String>> uniqueKeys,
    List<Long> parents,
    boolean referenced) {

  /** A column. The type of a domain's column is the domain's base type. */
  record Attribute(String name, ColumnType type, boolean generated, @Nullable String comment) {}

  static @Nullable Relation find(Db db, String qualifiedName) {
    List<Relation> found =
        db.list(
            """
            SELECT oid::bigint, relkind::text,
              ARRAY(SELECT confrelid::bigint FROM pg_constraint WHERE conrelid = c.oid AND contype = 'f' AND confrelid <> c.oid),
              EXISTS (SELECT FROM pg_constraint WHERE confrelid = c.oid)
            FROM pg_class c WHERE oid = to_regclass(?)
            """,
            row ->
                new Relation(
                    row.getLong(1),
                    row.getString(2),
                    new LinkedHashMap<>(),
                    new ArrayList<>(),
                    List.of((Long[]) row.getArray(3).getArray()),
                    row.getBoolean(4)),
            qualifiedName);
    if (found.isEmpty()) {
      return null;
    }
    Relation relation = found.get(0);
    db.each(
        """
        SELECT attname, CASE typtype WHEN 'd' THEN format_type(typbasetype, typtypmod) ELSE format_type(atttypid, atttypmod) END,
          attgenerated <> '', col_description(attrelid, attnum)
        FROM pg_attribute JOIN pg_type t ON t.oid = atttypid
        WHERE attrelid = ?::oid AND attnum > 0 AND NOT attisdropped ORDER BY attnum
        """,
        row ->
            relation.columns.put(
                row.getString(1),
                new Attribute(
                    row.getString(1),
                    ColumnType.of(row.getString(2)),
                    row.getBoolean(3),
                    row.getString(4))),
        relation.oid);
    db.each(
        """
        SELECT ARRAY(SELECT attname::text FROM pg_attribute WHERE attrelid = indrelid AND attnum = ANY (indkey[0:indnkeyatts - 1]))
        FROM pg_index WHERE indrelid = ?::oid AND indisunique AND indisvalid AND indpred IS NULL AND indexprs IS NULL
        ORDER BY indisprimary DESC
        """,
        row ->
            relation.uniqueKeys.add(
                new LinkedHashSet<>(List.of((String[]) row.getArray(1).getArray()))),
        relation.oid);
    return relation;
  }

  boolean isTable() {
    return kind.equals("r") || kind.equals("p");
  }

  @Nullable ColumnType typeOf(String column) {
    Attribute attribute = columns.get(column);
    return attribute == null ? null : attribute.type();
  }
}
