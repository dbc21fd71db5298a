package dev.pawl.postgres.ddl;

import dev.pawl.postgres.jdbc.Db;
import dev.pawl.postgres.table.Relation;
import java.util.List;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * Views, functions and policies that must be dropped for a change of columns, with the statements
 * that bring them back as they were: definition, options, owner, comments, triggers and exact
 * grants.
 *
 * @param drops outermost first
 * @param creates innermost first
 */
record SavedObjects(List<String> drops, List<String> creates) {
  /** The views that depend on an object, or on one column of it, outermost first. */
  private static final String DEPENDENTS =
      """
      WITH RECURSIVE dependent(class, oid, attribute, depth) AS (
        SELECT ?::regclass::oid, ?::oid, (SELECT attnum::int FROM pg_attribute WHERE attrelid = ?::oid AND attname = ?), 0
        UNION
        SELECT 'pg_class'::regclass::oid, ev_class, NULL, depth + 1
        FROM dependent JOIN pg_depend ON refclassid = class AND refobjid = dependent.oid AND refobjsubid = coalesce(attribute, refobjsubid)
        JOIN pg_rewrite r ON classid = 'pg_rewrite'::regclass AND r.oid = objid
        WHERE ev_type = '1' AND ev_class <> dependent.oid AND depth < 1000)
      SELECT oid::bigint FROM dependent JOIN pg_class USING (oid) WHERE depth > 0 AND relkind IN ('v', 'm') GROUP BY oid ORDER BY max(depth) DESC, oid
      """;

  private static final String VIEW =
      """
      SELECT format('%I.%I', nspname, relname), coalesce(' WITH (' || array_to_string(reloptions, ', ') || ')', ''), rtrim(pg_get_viewdef(c.oid), ';'),
        relkind = 'm', relispopulated, coalesce((SELECT ' TABLESPACE ' || quote_ident(spcname) FROM pg_tablespace WHERE oid = reltablespace), '')
      FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace WHERE c.oid = ?::oid
      """;

  /**
   * Default privileges would give a new object grants that its predecessor had lost, so they are
   * revoked. A grant is made again by its own grantor where this role can be that one.
   */
  private static final String OWNER_AND_GRANTS =
      """
      named(role, name) AS (SELECT oid, oid::regrole::text FROM pg_roles UNION ALL SELECT 0, 'PUBLIC'),
      statements(step, statement) AS (
        SELECT 1, format('ALTER %s %s OWNER TO %s', kind, name, owner::regrole) FROM object
        UNION ALL
        SELECT 2, format('REVOKE ALL ON %s %s FROM %s', granted_as, object.name, string_agg(named.name, ', ')) FROM object, named
        WHERE role IN (0, owner) OR role IN (SELECT grantee FROM pg_default_acl, aclexplode(defaclacl)) GROUP BY granted_as, object.name
        UNION ALL
        SELECT 2 + row_number() OVER (ORDER BY columns, place), format(
          CASE WHEN grantor <> owner AND pg_has_role(grantor, 'SET') THEN 'SET LOCAL ROLE %7$s; ' ELSE '' END || 'GRANT %1$s%2$s ON %3$s %4$s TO %5$s%6$s'
            || CASE WHEN grantor <> owner AND pg_has_role(grantor, 'SET') THEN '; SET LOCAL ROLE %8$I' ELSE '' END,
          privilege, columns, granted_as, object.name, named.name, CASE WHEN is_grantable THEN ' WITH GRANT OPTION' END, grantor::regrole, current_user)
        FROM object, granted, aclexplode(acl) WITH ORDINALITY AS item(grantor, role, privilege, is_grantable, place) JOIN named USING (role))
      """;

  private static final String VIEW_PROPERTIES =
      """
      WITH object AS (SELECT c.oid, CASE relkind WHEN 'm' THEN 'MATERIALIZED VIEW' ELSE 'VIEW' END AS kind, 'TABLE' AS granted_as, format('%I.%I', nspname, relname) AS name, relowner AS owner, relacl
        FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace WHERE c.oid = ?::oid),
      kept AS (SELECT a.* FROM pg_attribute a, object WHERE attrelid = object.oid AND attname = ANY (coalesce(?::text[], ARRAY[attname::text]))),
      granted(columns, acl) AS (SELECT '', coalesce(relacl, acldefault('r', owner)) FROM object UNION ALL SELECT format(' (%I)', attname), attacl FROM kept),
      """
          + OWNER_AND_GRANTS
          + """
          SELECT statement FROM (TABLE statements
            UNION ALL SELECT 0, format('COMMENT ON %s %s IS %L', kind, name, comment) FROM object, obj_description(oid, 'pg_class') AS comment WHERE comment IS NOT NULL
            UNION ALL SELECT 0, format('COMMENT ON COLUMN %s.%I IS %L', name, attname, comment) FROM object, kept, col_description(attrelid, attnum) AS comment WHERE comment IS NOT NULL
            UNION ALL SELECT 0, format('ALTER VIEW %s ALTER COLUMN %I SET DEFAULT %s', name, attname, pg_get_expr(adbin, adrelid)) FROM object, kept JOIN pg_attrdef ON (adrelid, adnum) = (attrelid, attnum)
            UNION ALL SELECT 0, pg_get_indexdef(indexrelid) FROM object JOIN pg_index ON indrelid = object.oid
            UNION ALL SELECT 0, pg_get_triggerdef(t.oid) FROM object JOIN pg_trigger t ON tgrelid = object.oid
            UNION ALL SELECT 0, rtrim(pg_get_ruledef(r.oid), ';') FROM object JOIN pg_rewrite r ON ev_class = object.oid AND ev_type <> '1'
            UNION ALL SELECT 0, format('SECURITY LABEL FOR %I ON %s %s IS %L', provider, kind, name, label) FROM object JOIN pg_seclabel ON (classoid, objoid, objsubid) = ('pg_class'::regclass, oid, 0)
          ) AS everything ORDER BY step
          """;

  private static final String FUNCTION_PROPERTIES =
      """
      WITH object AS (SELECT *, 'FUNCTION' AS kind, 'FUNCTION' AS granted_as, oid::regprocedure::text AS name, proowner AS owner FROM pg_proc WHERE oid = ?::oid),
      granted(columns, acl) AS (SELECT '', coalesce(proacl, acldefault('f', owner)) FROM object),
      """
          + OWNER_AND_GRANTS
          + """
          SELECT statement FROM (TABLE statements
            UNION ALL SELECT 0, format('COMMENT ON FUNCTION %s IS %L', name, comment) FROM object, obj_description(oid, 'pg_proc') AS comment WHERE comment IS NOT NULL
            UNION ALL SELECT 0, format('ALTER FUNCTION %s SECURITY DEFINER', name) FROM object WHERE prosecdef
            UNION ALL SELECT 0, format('ALTER FUNCTION %s SET %s', name, setting) FROM object, unnest(proconfig) AS setting
          ) AS everything ORDER BY step
          """;

  private static final String POLICIES =
      """
      SELECT format('DROP POLICY %I ON %s', polname, polrelid::regclass),
        format('CREATE POLICY %I ON %s AS %s FOR %s TO %s%s%s', polname, polrelid::regclass, permissive, cmd,
          (SELECT string_agg(quote_ident(role), ', ') FROM unnest(roles) AS role), ' USING (' || qual || ')', ' WITH CHECK (' || with_check || ')')
      FROM pg_policy p JOIN pg_class c ON c.oid = polrelid JOIN pg_namespace n ON n.oid = relnamespace
      JOIN pg_policies ON (schemaname, tablename, policyname) = (nspname, relname, polname)
      WHERE p.oid IN (SELECT objid FROM pg_depend JOIN pg_attribute ON (attrelid, attnum) = (refobjid, refobjsubid)
        WHERE classid = 'pg_policy'::regclass AND refclassid = 'pg_class'::regclass AND attrelid = ?::oid AND attname = ?)
      """;

  /** A view's name, its WITH clause and its query. */
  record ViewDefinition(
      String name, String options, String query, boolean materialized, boolean populated) {
    static ViewDefinition read(Db db, long oid) {
      return db.list(
              VIEW,
              row ->
                  new ViewDefinition(
                      row.getString(1),
                      row.getString(2) + row.getString(6),
                      row.getString(3),
                      row.getBoolean(4),
                      row.getBoolean(5)),
              oid)
          .get(0);
    }

    String create(String newQuery) {
      return materialized
          ? "CREATE MATERIALIZED VIEW " + name + options + " AS " + newQuery + " WITH NO DATA"
          : "CREATE OR REPLACE VIEW " + name + options + " AS " + newQuery;
    }

    /** A refresh runs as the view's owner, and so shows no row that its owner may not see. */
    List<String> filling() {
      return materialized && populated ? List.of("REFRESH MATERIALIZED VIEW " + name) : List.of();
    }

    String drop() {
      return "DROP " + (materialized ? "MATERIALIZED VIEW " : "VIEW ") + name;
    }
  }

  /** The policies and views that use a column, and the views that use those. */
  static SavedObjects usingColumn(Db db, Relation table, String column) {
    SavedObjects saved = dependents(db, "pg_class", table.oid(), column);
    for (List<String> policy :
        db.list(
            POLICIES, row -> List.of(row.getString(1), row.getString(2)), table.oid(), column)) {
      saved = saved.around(policy.get(0), policy.get(1), List.of());
    }
    return saved;
  }

  /** A view that is to come back with another query and these columns, and the views on it. */
  static SavedObjects view(Db db, long oid, String newQuery, List<String> columns) {
    ViewDefinition view = ViewDefinition.read(db, oid);
    return dependents(db, "pg_class", oid, null)
        .around(
            view.drop(),
            view.create(newQuery),
            db.texts(VIEW_PROPERTIES, oid, columns.toArray(String[]::new)));
  }

  /** A function that is to come back with another definition, and the views on it. */
  static SavedObjects function(Db db, long oid, String signature, String create) {
    return dependents(db, "pg_proc", oid, null)
        .around("DROP FUNCTION " + signature, create, db.texts(FUNCTION_PROPERTIES, oid));
  }

  private static SavedObjects dependents(Db db, String catalog, long oid, @Nullable String column) {
    SavedObjects saved = new SavedObjects(List.of(), List.of());
    for (long dependent : db.list(DEPENDENTS, row -> row.getLong(1), catalog, oid, oid, column)) {
      ViewDefinition view = ViewDefinition.read(db, dependent);
      saved =
          saved.around(
              view.drop(),
              view.create(view.query()),
              Stream.concat(
                      db.texts(VIEW_PROPERTIES, dependent, null).stream(), view.filling().stream())
                  .toList());
    }
    return saved;
  }

  /** Adds an object that all those so far may depend on. */
  private SavedObjects around(String drop, String create, List<String> properties) {
    return new SavedObjects(
        Stream.concat(drops.stream(), Stream.of(drop)).toList(),
        Stream.of(List.of(create), properties, creates).flatMap(List::stream).toList());
  }

  /** The statements that make some changes while the objects are out of the way. */
  List<String> surrounding(String... changes) {
    return Stream.of(drops, List.of(changes), creates).flatMap(List::stream).toList();
  }
}
