package dev.pawl.setup;

import dev.pawl.catalog.Identifiers;
import dev.pawl.postgres.jdbc.Db;
import java.util.ArrayList;
import java.util.List;

/** What the source's server and login lack. */
record SourceCheck(Db source, String slot) {
  /** What `prepare.sql` cannot fix, each with its remedy. */
  List<String> obstacles() {
    return source.texts(
        """
        SELECT problem FROM (VALUES
          (current_setting('server_version_num')::int < 130000, 'The source is older than PostgreSQL 13, which cannot publish partitioned tables. Upgrade it.'),
          (pg_is_in_recovery(), 'The source is a standby, which cannot take signals or heartbeats. Give --source-url its primary.'),
          (current_setting('wal_level') <> 'logical', format('wal_level is %s at the source. Run ALTER SYSTEM SET wal_level = logical, and restart it.', current_setting('wal_level'))),
          ((SELECT count(*) FROM pg_replication_slots WHERE slot_name <> me.slot) >= current_setting('max_replication_slots')::int,
            'The source has no free replication slot. Drop an unused one, or raise max_replication_slots and restart it.'),
          ((SELECT count(*) FROM pg_stat_replication WHERE pid NOT IN (SELECT active_pid FROM pg_replication_slots WHERE slot_name = me.slot AND active)) >= current_setting('max_wal_senders')::int,
            'The source has no free WAL sender. Raise max_wal_senders, and restart it.'),
          (EXISTS (SELECT FROM pg_replication_slots WHERE slot_name = me.slot AND (database IS DISTINCT FROM current_database() OR NOT EXISTS (SELECT FROM pg_namespace WHERE nspname = me.slot))),
            format('The source has a slot %1$s already, which is not this plan''s. Choose another --name, or run SELECT pg_drop_replication_slot(%1$L).', me.slot)),
          (EXISTS (SELECT FROM pg_publication WHERE pubname = me.slot) AND NOT EXISTS (SELECT FROM pg_namespace WHERE nspname = me.slot),
            format('The source has a publication %s already, which is not this plan''s. Choose another --name.', me.slot))
        ) AS checks(fails, problem) WHERE fails
        """
            .replace("me.slot", source.literal(slot)));
  }

  /** The statements that give the login the rights that Debezium needs. */
  List<String> grants(String role, List<CatalogTable> tables) {
    String to = Identifiers.quote(role);
    List<String> grants = new ArrayList<>();
    if (!source.exists(
        "SELECT FROM pg_roles WHERE rolname = ? AND (rolsuper OR rolreplication) UNION ALL SELECT FROM pg_roles WHERE rolname = 'rds_replication' AND pg_has_role(oid, 'USAGE')",
        role)) {
      grants.add("ALTER ROLE " + to + " REPLICATION");
    }
    if (tables.stream().anyMatch(CatalogTable::hidesRows)) {
      grants.add("ALTER ROLE " + to + " BYPASSRLS");
    }
    List<CatalogTable> unreadable = tables.stream().filter(table -> !table.readable()).toList();
    unreadable.stream()
        .map(table -> table.name().schema())
        .distinct()
        .forEach(
            schema ->
                grants.add("GRANT USAGE ON SCHEMA " + Identifiers.quote(schema) + " TO " + to));
    unreadable.forEach(table -> grants.add("GRANT SELECT ON " + table.sql() + " TO " + to));
    return grants;
  }

  boolean keepsLogWithoutLimit() {
    return source.exists("SELECT WHERE current_setting('max_slot_wal_keep_size', true) = '-1'");
  }

  /** The extensions whose types Pawl can keep, and that the source has. */
  static List<String> extensions(Db db) {
    return db.texts(
        "SELECT extname FROM pg_extension WHERE extname IN ('vector', 'postgis', 'citext', 'ltree', 'hstore') ORDER BY 1");
  }
}
