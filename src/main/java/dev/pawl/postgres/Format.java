package dev.pawl.postgres;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.Objects.requireNonNull;

import dev.pawl.core.Code;
import dev.pawl.core.Json;
import dev.pawl.core.Stop;
import java.io.IOException;
import java.io.InputStream;
import java.io.UncheckedIOException;
import java.util.Collection;
import java.util.Optional;

/** The `pawl` schema, and what Pawl needs of the server. */
public final class Format {
  static final int VERSION = 2;

  private Format() {}

  /**
   * Loads the classes that reading a table's state needs, which is a good part of a short command.
   */
  public static void warmUp() {
    Json.read("{}", TableState.class);
  }

  /** Creates the schema, or brings it to this release's format, within the open transaction. */
  public static void install(Db db) {
    if (stored(db) == VERSION) {
      return;
    }
    lock(db, "pawl");
    createSchema(db, "pawl");
    for (long format = stored(db) + 1; format <= VERSION; format++) {
      try (InputStream script =
          requireNonNull(Format.class.getResourceAsStream("format-" + format + ".sql"))) {
        db.execute(new String(script.readAllBytes(), UTF_8));
      } catch (IOException e) {
        throw new UncheckedIOException(e);
      }
    }
  }

  /** Whether Pawl has written to this database. It stops if that was a newer Pawl. */
  public static boolean isInstalled(Db db) {
    return stored(db) > 0;
  }

  /** Whether the schema has this release's format. A command that only reads migrates nothing. */
  public static boolean isCurrent(Db db) {
    return stored(db) == VERSION;
  }

  private static long stored(Db db) {
    if (db.number("SELECT current_setting('server_version_num')::int") < 160_000) {
      throw new Stop(
          Code.INVALID_TARGET_KEY_OR_STATE,
          "the target is older than PostgreSQL 16",
          "use PostgreSQL 16 or later");
    }
    if (!db.exists("SELECT FROM pg_tables WHERE schemaname = 'pawl' AND tablename = 'format'")) {
      return 0;
    }
    long stored = db.number("SELECT coalesce(max(version), 0) FROM pawl.format");
    if (stored == 0 || stored > VERSION) {
      throw new Stop(
          Code.INVALID_TARGET_KEY_OR_STATE,
          "schema pawl has format " + stored + ", and this release knows format " + VERSION,
          "install the newer release of Pawl that wrote it, or finish the restore");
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

  /** Unlike IF NOT EXISTS, this needs no right to create a schema that is there. */
  static void createSchema(Db db, String name) {
    String exists = "SELECT FROM pg_namespace WHERE nspname = ?";
    if (!db.exists(exists, name)) {
      lock(db, "schema " + name);
      if (!db.exists(exists, name)) {
        db.update("CREATE SCHEMA " + Names.quote(name));
      }
    }
  }

  /** Takes turns with everyone else who names the same thing, until the transaction ends. */
  static void lock(Db db, String what) {
    db.update("SELECT pg_advisory_xact_lock(hashtextextended(?, 7))", what);
  }
}
