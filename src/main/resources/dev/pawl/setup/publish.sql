-- Keeps new and altered tables fit to be published. A new partition does not inherit a replica
-- identity, and without one the application's updates of it would fail.
CREATE OR REPLACE FUNCTION ${schema}.follow() RETURNS event_trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $follow$
DECLARE
  t record;
  has_rows boolean;
BEGIN
  IF current_setting('pawl.following', true) = 'on' OR NOT EXISTS (SELECT FROM pg_publication WHERE pubname = ${publication_name}) THEN
    RETURN;
  END IF;
  PERFORM set_config('pawl.following', 'on', true);
  FOR t IN
    SELECT DISTINCT c.oid::regclass AS name, nspname, c.relkind, c.relispartition, c.relreplident::text AS identity, ${identity} AS needed,
      root.oid::regclass AS root, nspname || '.' || c.relname AS plain_name,
      EXISTS (SELECT FROM pg_publication_rel r JOIN pg_publication p ON p.oid = prpubid WHERE pubname = ${publication_name} AND prrelid = root.oid) AS published,
      c.oid NOT IN (SELECT relation FROM ${schema}.followed) AS is_new
    FROM pg_event_trigger_ddl_commands() AS command
    CROSS JOIN LATERAL (SELECT command.objid UNION SELECT relid FROM pg_partition_tree(command.objid)) AS tree(oid)
    JOIN pg_class c ON c.oid = tree.oid JOIN pg_namespace n ON n.oid = c.relnamespace
    JOIN pg_class root ON root.oid = coalesce(pg_partition_root(c.oid), c.oid)
    WHERE command.classid = 'pg_class'::regclass AND NOT command.in_extension AND c.relkind IN ('r', 'p') AND c.relpersistence = 'p'
    ORDER BY c.relispartition
  LOOP
    IF NOT t.published THEN
      CONTINUE WHEN t.relispartition OR NOT t.is_new OR t.nspname <> ALL (${whole_schemas});
      IF t.needed IS NULL OR (NOT ${via_root} AND (t.relkind = 'p' OR t.plain_name ~ ${partition_names})) THEN
        RAISE NOTICE 'Pawl does not follow %. Unless it becomes a partition, run pawl plan again.', t.name;
        CONTINUE;
      END IF;
      EXECUTE format('ALTER PUBLICATION %I ADD TABLE ONLY %s', ${publication_name}, t.name);
    ELSIF t.needed IS NULL THEN
      EXECUTE format('ALTER PUBLICATION %I DROP TABLE ONLY %s', ${publication_name}, t.root);
      RAISE WARNING 'Pawl no longer follows %, which has a virtual column and no primary key.', t.root;
      CONTINUE;
    END IF;
    IF t.needed <> t.identity THEN
      EXECUTE format('ALTER TABLE %s REPLICA IDENTITY %s', t.name, CASE t.needed WHEN 'f' THEN 'FULL' ELSE 'DEFAULT' END);
    END IF;
    CONTINUE WHEN NOT t.is_new;
    INSERT INTO ${schema}.followed VALUES (t.name);
    EXECUTE format('GRANT SELECT ON %s TO %I', t.name, ${role_name});
    CONTINUE WHEN t.relkind = 'p';
    IF t.relispartition AND NOT ${via_root} AND t.plain_name !~ ${partition_names} THEN
      RAISE WARNING 'Pawl does not know % for a partition of %. Run pawl plan again, and update both connectors before it gets rows.', t.name, t.root;
    END IF;
    -- The rows that it was made or attached with are in no change.
    EXECUTE format('SELECT EXISTS (SELECT FROM %s)', t.name) INTO has_rows;
    IF has_rows THEN
      INSERT INTO ${schema}.signal
      SELECT md5(random()::text), 'execute-snapshot', json_build_object('type', 'blocking', 'data-collections', ARRAY[regexp_replace(nspname || '.' || relname, '(\W)', '\\\1', 'g')])
      FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace WHERE c.oid = CASE WHEN ${via_root} THEN t.root ELSE t.name END;
    END IF;
  END LOOP;
  PERFORM set_config('pawl.following', 'off', true);
EXCEPTION WHEN OTHERS THEN
  RAISE WARNING 'Pawl could not follow this change: %. Run pawl plan again.', SQLERRM;
END
$follow$;

-- This step is whole or nothing, so that no table is published without a replica identity.
DO $publish$
DECLARE
  unfit regclass;
BEGIN
  BEGIN
    DROP EVENT TRIGGER IF EXISTS ${schema};
    CREATE EVENT TRIGGER ${schema} ON ddl_command_end WHEN TAG IN ('CREATE TABLE', 'CREATE TABLE AS', 'SELECT INTO', 'ALTER TABLE') EXECUTE FUNCTION ${schema}.follow();
  EXCEPTION WHEN insufficient_privilege THEN
    IF ${needs_trigger} THEN
      RAISE 'A partitioned table has no key, so its new partitions need an event trigger. Run this as a superuser, or leave that table out.';
    END IF;
    RAISE WARNING 'Only a superuser can make the event trigger. Run pawl plan again after adding a table, and before dropping a primary key.';
  END;
  IF NOT EXISTS (SELECT FROM pg_publication WHERE pubname = ${publication_name}) THEN
    CREATE PUBLICATION ${publication};
  END IF;
  ALTER PUBLICATION ${publication} SET (${options});
  ALTER PUBLICATION ${publication} SET TABLE
    ${tables};
  INSERT INTO ${schema}.followed
  SELECT coalesce(relid, prrelid) FROM pg_publication_rel JOIN pg_publication p ON p.oid = prpubid LEFT JOIN pg_partition_tree(prrelid) ON true
  WHERE pubname = ${publication_name} ON CONFLICT DO NOTHING;
  SELECT c.oid INTO unfit FROM ${schema}.followed JOIN pg_class c ON c.oid = relation
  WHERE relkind = 'r' AND relreplident::text IS DISTINCT FROM ${identity}
    AND coalesce(pg_partition_root(c.oid), c.oid) IN (SELECT prrelid FROM pg_publication_rel JOIN pg_publication p ON p.oid = prpubid WHERE pubname = ${publication_name});
  IF FOUND THEN
    RAISE '% lacks the replica identity that it needs, so nothing was published. Run pawl plan again.', unfit;
  END IF;
END
$publish$;
