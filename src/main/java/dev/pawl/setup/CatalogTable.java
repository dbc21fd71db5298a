package dev.pawl.setup;

import dev.pawl.catalog.Identifiers;
import dev.pawl.model.TableName;
import dev.pawl.postgres.jdbc.Db;
import dev.pawl.postgres.meta.TableRegistry;
import dev.pawl.postgres.table.ForeignKey;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * A table or partition of the source.
 *
 * @param root the table that it is a partition of at the top, or itself
 * @param kind `pg_class.relkind`
 * @param identity `pg_class.relreplident`
 * @param neededIdentity what that must be for it to be published, or null if none will do
 * @param uniqueKey without a primary key, the columns of a unique index that could be one
 * @param hasUniqueIndex whether Debezium finds something that it takes for a key
 * @param inherited whether other tables inherit from it
 * @param hidesRows whether row security applies to the login
 */
record CatalogTable(
    TableName name,
    TableName root,
    String kind,
    boolean logged,
    String identity,
    @Nullable String neededIdentity,
    boolean hasPrimaryKey,
    List<String> uniqueKey,
    boolean hasUniqueIndex,
    boolean inherited,
    boolean readable,
    boolean hidesRows) {
  /**
   * The replica identity that table {@code c} needs. It is FULL without a key that can be one, and
   * with a column whose unchanged large values Debezium sends as null. A virtual column rules FULL
   * out.
   */
  static final String NEEDED_IDENTITY =
      """
      (SELECT CASE WHEN is_virtual THEN CASE WHEN keyed THEN 'd' END WHEN keyed AND NOT hides_toast AND c.relreplident = 'd' THEN 'd' ELSE 'f' END FROM (
          SELECT EXISTS (SELECT FROM pg_index WHERE indrelid = coalesce(pg_partition_root(c.oid), c.oid) AND indisprimary AND indimmediate) AS keyed,
            coalesce(bool_or(attgenerated = 'v'), false) AS is_virtual,
            coalesce(bool_or(base.typstorage <> 'p' AND base.typtype <> 'r' AND base.typname <> ALL ('{text,varchar,bpchar,citext,json,jsonb,xml,bytea,hstore,ltree,tsvector,numeric,inet,cidr,_text,_varchar,_json,_jsonb,_bytea,_int4,_int8,_date,_uuid}')), false) AS hides_toast
          FROM pg_attribute JOIN pg_type declared ON declared.oid = atttypid JOIN pg_type base ON base.oid = coalesce(nullif(declared.typbasetype, 0), declared.oid)
          WHERE attrelid = c.oid AND attnum > 0 AND NOT attisdropped) AS facts)""";

  /** The comment on the schema that `prepare.sql` makes, which is no part of any replication. */
  static final String HELPER_COMMENT = "Signals and heartbeats for Pawl";

  private static final String ALL =
      """
      SELECT n.nspname, c.relname, rn.nspname, root.relname, c.relkind::text, c.relpersistence = 'p', c.relreplident::text, %s,
        EXISTS (SELECT FROM pg_index WHERE indrelid = c.oid AND indisprimary),
        coalesce((SELECT %s FROM pg_index WHERE indrelid = c.oid AND indisunique AND indisvalid AND indpred IS NULL AND indexprs IS NULL
          AND NOT EXISTS (SELECT FROM pg_attribute WHERE attrelid = c.oid AND attnum = ANY (indkey[0:indnkeyatts - 1]) AND (NOT attnotnull OR attgenerated <> ''))
          ORDER BY indnkeyatts, indexrelid LIMIT 1), '{}'),
        EXISTS (SELECT FROM pg_index WHERE indrelid = c.oid AND indisunique),
        c.relkind = 'r' AND EXISTS (SELECT FROM pg_inherits WHERE inhparent = c.oid),
        has_schema_privilege(n.oid, 'USAGE') AND has_table_privilege(c.oid, 'SELECT'), row_security_active(c.oid)
      FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
      JOIN pg_class root ON root.oid = coalesce(pg_partition_root(c.oid), c.oid) JOIN pg_namespace rn ON rn.oid = root.relnamespace
      WHERE c.relkind IN ('r', 'p', 'f') AND n.nspname = ANY (?::text[]) ORDER BY 1, 2
      """
          .formatted(NEEDED_IDENTITY, ForeignKey.names("c.oid", "indkey[0:indnkeyatts - 1]"));

  /** The schemas that hold the application's tables. */
  static List<String> schemas(Db source) {
    return source.texts(
        "SELECT nspname FROM pg_namespace WHERE nspname !~ '^pg_' AND nspname NOT IN ('information_schema', 'pawl') AND obj_description(oid, 'pg_namespace') IS DISTINCT FROM ? ORDER BY 1",
        HELPER_COMMENT);
  }

  static List<CatalogTable> all(Db source) {
    return source.list(
        ALL,
        row ->
            new CatalogTable(
                TableRegistry.name(row),
                new TableName(row.getString(3), row.getString(4)),
                row.getString(5),
                row.getBoolean(6),
                row.getString(7),
                row.getString(8),
                row.getBoolean(9),
                Db.strings(row, 10),
                row.getBoolean(11),
                row.getBoolean(12),
                row.getBoolean(13),
                row.getBoolean(14)),
        (Object) schemas(source).toArray(String[]::new));
  }

  /** The tables that extensions bring, which the target's own extensions have too. */
  static List<TableName> ofExtensions(Db source) {
    return source.list(
        "SELECT nspname, relname FROM pg_depend JOIN pg_class c ON classid = 'pg_class'::regclass AND c.oid = objid JOIN pg_namespace n ON n.oid = relnamespace WHERE deptype = 'e'",
        TableRegistry::name);
  }

  boolean isRoot() {
    return name.equals(root);
  }

  boolean isPartitioned() {
    return kind.equals("p");
  }

  boolean hasKey() {
    return hasPrimaryKey || !uniqueKey.isEmpty();
  }

  /** Returns null if it can be published. */
  @Nullable String whyUnpublishable() {
    if (kind.equals("f")) {
      return "a foreign table's changes are not in the source's log";
    }
    if (!logged) {
      return "an unlogged table's changes are not in the source's log";
    }
    return neededIdentity == null
        ? "with a virtual column and no primary key, publishing it would make its updates fail"
        : null;
  }

  String sql() {
    return Identifiers.qualified(name, "");
  }
}
