package dev.pawl.compare;

import dev.pawl.catalog.Identifiers;
import dev.pawl.model.InputException;
import dev.pawl.model.TableName;
import dev.pawl.postgres.jdbc.Db;
import dev.pawl.postgres.jdbc.SqlFailure;
import dev.pawl.postgres.table.Relation;
import dev.pawl.source.ReadPoint;
import dev.pawl.target.WriteConflictException;
import java.util.List;
import java.util.Optional;
import java.util.OptionalLong;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/** A PostgreSQL source, which is only ever read. */
public final class SourceDatabase {
  /** The text of a {@link ReadPoint}. It is the point of the statement that it is part of. */
  static final String POINT =
      """
      concat_ws(' ', pg_is_in_recovery()::int, CASE WHEN pg_is_in_recovery() THEN pg_last_wal_replay_lsn() ELSE pg_current_wal_insert_lsn() END - '0/0',
        (1000000 * extract(epoch FROM CASE WHEN pg_is_in_recovery() THEN coalesce(pg_last_xact_replay_timestamp(), 'epoch') ELSE clock_timestamp() END))::bigint,
        pg_current_snapshot())""";

  final Db db;
  private final String name;
  private final boolean isStandby;
  private final OptionalLong systemId;

  public SourceDatabase(Db db) {
    this.db = db;
    requireRecent(db);
    name = read(() -> db.texts("SELECT current_database()").get(0));
    isStandby = read(() -> db.exists("SELECT WHERE pg_is_in_recovery()"));
    systemId =
        read(
            () ->
                db.exists("SELECT WHERE has_function_privilege('pg_control_system()', 'EXECUTE')")
                    ? OptionalLong.of(
                        db.number("SELECT system_identifier FROM pg_control_system()"))
                    : OptionalLong.empty());
  }

  public static void requireRecent(Db db) {
    if (db.inTransaction(() -> db.number("SELECT current_setting('server_version_num')::int"))
        < 130_000) {
      throw new InputException(
          "the source is older than PostgreSQL 13, which cannot tell Pawl what a read has seen. Upgrade it, or take a snapshot (see docs/guides/snapshot.md)");
    }
  }

  public String name() {
    return name;
  }

  boolean isStandby() {
    return isStandby;
  }

  /** It is empty where the role may not read it. */
  OptionalLong systemId() {
    return systemId;
  }

  /**
   * Runs work in a read-only transaction, in which row security is an error. Rows that it hid would
   * count as deleted.
   */
  public <T> T read(Supplier<T> work) {
    try {
      db.begin();
      db.update("SET TRANSACTION READ ONLY; SET LOCAL row_security = off");
      T result = work.get();
      db.rollback();
      return result;
    } catch (SqlFailure e) {
      if (e.isTransient()) {
        throw e;
      }
      db.rollback();
      throw new InputException(
          "the source refused a read: "
              + e.getMessage()
              + (e.state().equals("42501")
                  ? ". Its role needs SELECT on the table, and BYPASSRLS if that has row security"
                  : ""));
    } catch (InputException | WriteConflictException e) {
      db.rollback();
      throw e;
    }
  }

  /** Where the source stands now. */
  ReadPoint point(int epoch) {
    return point(read(() -> db.texts("SELECT " + POINT).get(0)), epoch);
  }

  static ReadPoint point(String text, int epoch) {
    String[] parts = text.split(" ", -1);
    long lsn = Long.parseLong(parts[1]);
    long time = Long.parseLong(parts[2]);
    return parts[0].equals("1")
        ? ReadPoint.onStandby(epoch, lsn, time, parts[3])
        : ReadPoint.onPrimary(epoch, lsn, time, parts[3]);
  }

  /** Returns null if it has no such table. */
  public @Nullable Relation find(TableName table) {
    return read(() -> Optional.ofNullable(Relation.find(db, table))).orElse(null);
  }

  /** A table's oid, and those of all its partitions. */
  List<Long> treeOf(Relation table) {
    return !table.isPartitioned()
        ? List.of(table.oid())
        : read(
            () ->
                db.list(
                    "SELECT relid::oid::bigint FROM pg_partition_tree(?::oid)",
                    row -> row.getLong(1),
                    table.oid()));
  }

  /** A table that the role cannot read whole may have any. */
  public boolean mayHaveRows(TableName table) {
    try {
      return read(() -> db.exists("SELECT FROM " + Identifiers.qualified(table, "")));
    } catch (InputException unreadable) {
      return true;
    }
  }
}
