package dev.pawl.postgres.table;

import dev.pawl.catalog.Attribute;
import dev.pawl.catalog.Column;
import dev.pawl.catalog.Identifiers;
import dev.pawl.model.Stop;
import dev.pawl.model.StopException;
import dev.pawl.postgres.jdbc.Db;
import java.util.List;
import java.util.function.UnaryOperator;
import org.jspecify.annotations.Nullable;

/**
 * The values are in a table of the user's, which has the live rows only. The versions have the key,
 * or every column where there is none.
 */
public record MirrorStorage(Table table) implements Storage {
  @Override
  public @Nullable Relation relation() {
    return table.named;
  }

  @Override
  public String suffix() {
    return "";
  }

  @Override
  public List<Column> columnsInVersions() {
    return table.state.lacksKey() ? table.columns : table.key;
  }

  @Override
  public String latestSql() {
    if (table.state.lacksKey()) {
      return table.sql(Identifiers.VERSIONS);
    }
    if (table.pending == null) {
      return "(SELECT ctid, * FROM " + ownRowsSql() + ")";
    }
    return "(SELECT ctid, %1$s FROM %2$s WHERE NOT _pawl_deleted UNION ALL SELECT ctid, %1$s FROM %3$s m WHERE NOT EXISTS (SELECT FROM %2$s p WHERE %4$s))"
        .formatted(
            Identifiers.join(
                table.columns,
                column -> column.sql() + "::" + column.type() + " AS " + column.sql()),
            table.sql(Identifiers.PENDING),
            ownRowsSql(),
            table.sameKey("p", "m"));
  }

  /** The mirror without the tables that inherit from it, whose rows come under their own names. */
  public String ownRowsSql() {
    return table.named != null && table.named.isPartitioned() ? sql() : "ONLY " + sql();
  }

  @Override
  public String alias() {
    return "m";
  }

  @Override
  public String joinValues(UnaryOperator<String> join) {
    return join.apply(latestSql());
  }

  @Override
  public String live(String alias) {
    return alias + ".ctid IS NOT NULL";
  }

  @Override
  public String isReplaced(String alias) {
    return table.stagedKey(alias);
  }

  @Override
  public String isTombstoneWithValues() {
    return "false";
  }

  @Override
  public String alsoRemove(String gone) {
    String removal = ", %s AS (DELETE FROM %s m USING " + gone + " WHERE %s)";
    return removal.formatted("mirrored", sql(), table.sameKey("m", gone))
        + (table.pending == null
            ? ""
            : removal.formatted(
                "waiting", table.sql(Identifiers.PENDING), table.sameKey("m", gone)));
  }

  @Override
  public void clear(Db db, SourceScope source) {
    db.update("DELETE FROM " + sql() + " m WHERE " + source.mirrorRows());
  }

  @Override
  public void requireIntact() {
    if (table.named == null || !table.named.isTable()) {
      throw new StopException(
          Stop.invalidTarget(
              "the mirror " + table.name + " is gone",
              "restore it, or create it again and " + Stop.REPAIR_OR_SNAPSHOT));
    }
  }

  @Override
  public Invariant invariant() {
    if (table.state.lacksKey()) {
      return new Invariant(
          "rows more or fewer than its versions have are",
          "generate_series(1, abs((SELECT count(*) FROM %s WHERE NOT _pawl_deleted) - (SELECT count(*) FROM %s) - %s))"
              .formatted(
                  table.sql(Identifiers.VERSIONS),
                  sql(),
                  table.pending == null
                      ? "0"
                      : "(SELECT count(*) FROM " + table.sql(Identifiers.PENDING) + ")"));
    }
    return new Invariant(
        "keys are live in only one of the mirror and its versions",
        "%s v WHERE _pawl_deleted = EXISTS (SELECT FROM %s m WHERE %s)"
            .formatted(table.sql(Identifiers.VERSIONS), latestSql(), table.sameKey("m", "v")));
  }

  /** Whether a foreign key refers to it. */
  public boolean isReferenced() {
    return !table.referrers().isEmpty();
  }

  /**
   * MERGE, because ON CONFLICT cannot use a deferrable key, nor keep a NOT NULL value it was not
   * sent.
   */
  String upsertSql(RowSource rows) {
    List<Column> assigned = assignable();
    String assignments =
        Identifiers.join(assigned, column -> column.sql() + " = " + rows.value(column, "m"));
    return "MERGE INTO %s m USING (%s) s ON %s WHEN MATCHED THEN %s WHEN NOT MATCHED THEN INSERT (%s) OVERRIDING SYSTEM VALUE VALUES (%s)"
        .formatted(
            sql(),
            rows.sql(),
            table.stagedKey("m"),
            assigned.isEmpty() ? "DO NOTHING" : "UPDATE SET " + assignments,
            Identifiers.join(table.columns, Column::sql),
            Identifiers.join(table.columns, column -> "s." + column.staged()));
  }

  public void upsert(Db db, RowSource rows) {
    setIdentities(db, rows);
    db.queue(upsertSql(rows), rows.parameters().toArray());
  }

  /** The columns that an UPDATE sets. */
  public List<Column> assignable() {
    return table.updatable(table.columns).stream()
        .filter(column -> !column.attribute().identity())
        .toList();
  }

  /** Gives the stored rows the values of the other columns. */
  public void setIdentities(Db db, RowSource rows) {
    table.updatable(table.columns).stream()
        .filter(column -> column.attribute().identity())
        .forEach(column -> setIdentity(db, rows, column));
  }

  /** Only an INSERT can set an identity column, so a row whose value differs is inserted again. */
  private void setIdentity(Db db, RowSource rows, Column identity) {
    String differs =
        "%s AND m.%s <> s.%s".formatted(table.stagedKey("m"), identity.sql(), identity.staged());
    Object[] parameters = rows.parameters().toArray();
    if (isReferenced()) {
      if (db.exists(
          "SELECT FROM %s m, (%s) s WHERE %s".formatted(sql(), rows.sql(), differs), parameters)) {
        throw new StopException(
            Stop.invalidTarget(
                "identity column %s of %s must take another value, and inserting the row again would disturb the rows that refer to it"
                    .formatted(identity.name(), table.name),
                "run ALTER TABLE %s ALTER COLUMN %s SET GENERATED BY DEFAULT"
                    .formatted(sql(), identity.sql())));
      }
      return;
    }
    List<String> columns =
        table.schema.stored().values().stream()
            .filter(attribute -> !attribute.generated())
            .map(Attribute::name)
            .toList();
    db.update(
        "WITH gone AS (DELETE FROM %1$s m USING (%2$s) s WHERE %3$s RETURNING %4$s) INSERT INTO %1$s (%5$s) OVERRIDING SYSTEM VALUE TABLE gone"
            .formatted(
                sql(),
                rows.sql(),
                differs,
                Identifiers.join(
                    columns,
                    name ->
                        name.equals(identity.name())
                            ? "s." + identity.staged()
                            : "m." + Identifiers.quote(name)),
                Identifiers.join(columns, Identifiers::quote)),
        parameters);
  }

  public void delete(Db db, RowSource keys) {
    db.queue(deleteSql(keys), keys.parameters().toArray());
  }

  String deleteSql(RowSource keys) {
    return "DELETE FROM %s m USING (%s) s WHERE %s"
        .formatted(sql(), keys.sql(), table.stagedKey("m"));
  }

  public boolean refersToItself(Db db) {
    return db.exists(
        "SELECT FROM pg_constraint WHERE conrelid = confrelid AND conrelid = ?::regclass", sql());
  }

  @Override
  public boolean hasRowsWithoutVersions(Db db) {
    return !table.state.lacksKey()
        && db.exists(
            "SELECT FROM %s m WHERE NOT EXISTS (SELECT FROM %s v WHERE %s)"
                .formatted(sql(), table.sql(Identifiers.VERSIONS), table.sameKey("v", "m")));
  }

  @Override
  public void adoptRows(Db db) {
    // A table without a key adopts them with its first entry.
    if (table.state.lacksKey()) {
      return;
    }
    String keys = Identifiers.join(table.key, Column::sql);
    db.update(
        "INSERT INTO %1$s (%2$s, _pawl_seen, _pawl_time) SELECT %2$s, '', 0 FROM %3$s m WHERE ROW(%2$s) IS NOT NULL AND NOT EXISTS (SELECT FROM %1$s v WHERE %4$s)"
            .formatted(table.sql(Identifiers.VERSIONS), keys, sql(), table.sameKey("v", "m")));
  }
}
