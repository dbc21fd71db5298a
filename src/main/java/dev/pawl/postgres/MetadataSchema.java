package dev.pawl.postgres;

import dev.pawl.model.Doubt;
import dev.pawl.model.Stop;
import dev.pawl.model.StopCode;
import dev.pawl.model.StopException;
import dev.pawl.model.TableName;
import dev.pawl.postgres.ddl.TableAlterer;
import dev.pawl.postgres.ddl.TableDdl;
import dev.pawl.postgres.jdbc.Db;
import dev.pawl.postgres.jdbc.Resources;
import dev.pawl.postgres.jdbc.SqlFailure;
import dev.pawl.postgres.meta.DoubtTable;
import dev.pawl.postgres.meta.TableRegistry;
import dev.pawl.postgres.table.Table;
import java.util.Collection;
import java.util.Optional;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** The `pawl` schema, and what Pawl needs of the server. */
public final class MetadataSchema {
  private static final Logger LOG = LoggerFactory.getLogger(MetadataSchema.class);
  private static final int VERSION = 2;

  private MetadataSchema() {}

  /** Creates the schema, or brings it to this release's format, within the open transaction. */
  public static void install(Db db) {
    if (stored(db) == VERSION) {
      return;
    }
    db.lock("pawl");
    TableAlterer.createSchema(db, "pawl");
    for (long format = stored(db) + 1; format <= VERSION; format++) {
      db.execute(Resources.text(MetadataSchema.class, "format-" + format + ".sql"));
    }
    TableRegistry.all(db).forEach(name -> migrate(db, name));
    db.list(
            "SELECT DISTINCT schema_name, table_name FROM pawl.rejected WHERE table_name IS NOT NULL",
            TableRegistry::name)
        .forEach(
            name ->
                DoubtTable.raise(
                    db, name, Doubt.REJECTED_RECORD.seen().sentBefore(db.clock() / 1000)));
  }

  /**
   * A table that a reader keeps locked, or that another role owns, must not hold up all the others.
   * It is migrated with its next record instead.
   */
  private static void migrate(Db db, TableName name) {
    try {
      db.inSavepoint(
          () -> {
            new TableDdl(db, Table.take(db, name)).migrate();
            return name;
          });
    } catch (StopException | SqlFailure e) {
      if (e instanceof SqlFailure failure && !failure.isLasting()) {
        throw e;
      }
      LOG.info("{} will be migrated with its next record: {}", name, e.getMessage());
    }
  }

  /**
   * Drops the schema. Without CASCADE, anything of the user's that depends on it is an error and is
   * not lost.
   */
  public static void uninstall(Db db) {
    db.update(
        "DROP TABLE "
            + String.join(
                ", ",
                db.texts(
                    "SELECT oid::regclass::text FROM pg_class WHERE relnamespace = 'pawl'::regnamespace AND relkind = 'r'")));
    db.update(
        "DROP SEQUENCE pawl.epochs, pawl.pending_seq; DROP FUNCTION pawl.sortable, pawl.sortable_part, pawl.synced_at, pawl.begin_write, pawl.take_slot, pawl.watermark; DROP SCHEMA pawl");
  }

  /** Whether Pawl has written to this database. It stops if that was a newer Pawl. */
  public static boolean isInstalled(Db db) {
    return stored(db) > 0;
  }

  /** Whether the schema has this release's format. A command that only reads migrates nothing. */
  public static boolean isCurrent(Db db) {
    return stored(db) == VERSION;
  }

  /** The format that the schema has, or 0 if there is none. */
  private static long stored(Db db) {
    if (db.number("SELECT current_setting('server_version_num')::int") < 160_000) {
      throw new StopException(
          new Stop(
              StopCode.INVALID_TARGET_KEY_OR_STATE,
              "the target is older than PostgreSQL 16",
              "use PostgreSQL 16 or later"));
    }
    if (!db.exists("SELECT FROM pg_tables WHERE schemaname = 'pawl' AND tablename = 'format'")) {
      return 0;
    }
    long stored = db.number("SELECT coalesce(max(version), 0) FROM pawl.format");
    if (stored == 0 || stored > VERSION) {
      throw new StopException(
          new Stop(
              StopCode.INVALID_TARGET_KEY_OR_STATE,
              "schema pawl has format " + stored + ", and this release knows format " + VERSION,
              "install the newer release of Pawl that wrote it, or finish the restore"));
    }
    return stored;
  }

  /**
   * Returns a grant that the role lacks, if there is one.
   *
   * @param schemas those in which Pawl will have tables, besides its own
   */
  public static Optional<String> missingGrant(Db db, Collection<String> schemas) {
    return db
        .texts(
            """
            SELECT CASE WHEN n.oid IS NULL THEN format('GRANT CREATE ON DATABASE %I TO %I', current_database(), current_user)
              WHEN NOT has_schema_privilege(n.oid, 'USAGE') OR c.oid IS NULL THEN format('GRANT USAGE, CREATE ON SCHEMA %I TO %I', name, current_user)
              ELSE format('GRANT %I TO %I', pg_get_userbyid(c.relowner), current_user) END
            FROM unnest('pawl'::text || ?::text[]) AS name LEFT JOIN pg_namespace n ON nspname = name
            LEFT JOIN pg_class c ON name = 'pawl' AND c.relnamespace = n.oid AND c.relname = 'checkpoints'
            WHERE NOT CASE WHEN n.oid IS NULL THEN has_database_privilege(current_database(), 'CREATE')
              ELSE has_schema_privilege(n.oid, 'USAGE') AND coalesce(has_table_privilege(c.oid, 'UPDATE'), has_schema_privilege(n.oid, 'CREATE')) END
            """,
            (Object) schemas.toArray(String[]::new))
        .stream()
        .findFirst();
  }

  /** Returns the grant that `mirror.role=replica` needs, if the role lacks it. */
  public static Optional<String> missingReplicaGrant(Db db) {
    return db
        .texts(
            "SELECT format('GRANT SET ON PARAMETER session_replication_role TO %I', current_user) WHERE NOT has_parameter_privilege('session_replication_role', 'SET')")
        .stream()
        .findFirst();
  }
}
