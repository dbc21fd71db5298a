package dev.pawl.ops;

import static java.util.Objects.requireNonNull;

import dev.pawl.catalog.Identifiers;
import dev.pawl.model.ColumnType;
import dev.pawl.model.FullRowSource;
import dev.pawl.model.InputException;
import dev.pawl.model.TableName;
import dev.pawl.postgres.jdbc.Db;
import dev.pawl.postgres.table.Relation;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/** A table of another PostgreSQL database, read in one statement. That needs only SELECT. */
public final class SourceTableReader implements FullRowSource {
  private static final int FETCH_ROWS = 200;

  private final Db db;
  private final TableName name;
  private final Relation relation;
  private final Map<String, ColumnType> columns = new LinkedHashMap<>();
  private final List<String> key;

  /** Opens a table, whose key is {@code chosenKey} or else its own. */
  public SourceTableReader(Db db, TableName name, List<String> chosenKey) {
    this(db, name, chosenKey, true);
  }

  SourceTableReader(Db db, TableName name, List<String> chosenKey, boolean needsKey) {
    this.db = db;
    this.name = name;
    db.begin();
    // With row security on, a policy would hide rows and they would count as deleted.
    db.update("SET TRANSACTION READ ONLY; SET LOCAL row_security = off");
    Relation found = Relation.find(db, name);
    if (found == null) {
      throw new InputException("the source has no table " + name + ". Name it with --source-table");
    }
    relation = found;
    key =
        needsKey && chosenKey.isEmpty() && !relation.uniqueKeys().isEmpty()
            ? List.copyOf(relation.uniqueKeys().get(0))
            : chosenKey;
    if ((needsKey && key.isEmpty()) || !relation.columns().keySet().containsAll(key)) {
      throw new InputException(
          "the source's "
              + name
              + " has no "
              + (key.isEmpty() ? "primary key" : "columns " + key)
              + ". Name its key with --key");
    }
    // An enum or an extension's type may not exist in the target.
    Set<String> builtIn =
        Set.copyOf(
            db.texts(
                "SELECT format_type(oid, NULL) FROM pg_type WHERE typnamespace = 'pg_catalog'::regnamespace AND typtype IN ('b', 'r', 'm')"));
    relation
        .columns()
        .forEach(
            (column, attribute) -> {
              ColumnType type = attribute.type();
              columns.put(
                  column,
                  builtIn.contains(type.base()) || type.isInterval() ? type : type.like("text"));
            });
  }

  /** The value that `shard.column` has for this table's rows. */
  String path() {
    return db.texts("SELECT current_database()").get(0) + "." + name;
  }

  /** Whether a database has a table with a column of this name. */
  static boolean hasColumn(Db db, TableName table, String column) {
    return db.exists(
        "SELECT FROM pg_attribute WHERE attrelid = to_regclass(?) AND attname = ?",
        Identifiers.qualified(table, ""),
        column);
  }

  @Override
  public Map<String, ColumnType> columns() {
    return columns;
  }

  @Override
  public List<String> key() {
    return key;
  }

  @Override
  public boolean isTable() {
    return true;
  }

  @Override
  public void read(Sink sink) {
    read(Map.of(), List.of(), sink);
  }

  @Override
  public Origin origin() {
    return new Origin("table " + path(), null, null);
  }

  /**
   * Reads rows in the text forms of another table's types.
   *
   * @param onlyKeys one array of values for each key column, or none for all rows
   */
  void read(Map<String, ColumnType> targetTypes, List<String[]> onlyKeys, Sink sink) {
    String sql =
        "SELECT "
            + Identifiers.join(columns.keySet(), column -> text(column, targetTypes.get(column)))
            + " FROM "
            + Identifiers.qualified(name, "");
    if (!onlyKeys.isEmpty()) {
      sql +=
          " WHERE (%s) IN (SELECT %s)"
              .formatted(
                  Identifiers.join(key, Identifiers::quote),
                  Identifiers.join(
                      key,
                      column ->
                          "unnest(?::text[])::"
                              + requireNonNull(relation.typeOf(column)).unlimited()));
    }
    int[] keyPlaces = key.stream().mapToInt(List.copyOf(columns.keySet())::indexOf).toArray();
    long[] line = {0};
    db.stream(
        FETCH_ROWS,
        sql,
        row -> {
          @Nullable String[] values = new String[columns.size()];
          for (int i = 0; i < values.length; i++) {
            values[i] = row.getString(i + 1);
          }
          if (IntStream.of(keyPlaces).anyMatch(place -> values[place] == null)) {
            throw new InputException(
                "a row of the source's "
                    + name
                    + " has a null in its key "
                    + key
                    + ". Choose other columns with --key");
          }
          sink.accept(++line[0], values);
        },
        onlyKeys.toArray());
  }

  /**
   * Debezium changes the form of a few types on the way, and so must a read that is to match it.
   */
  private String text(String column, @Nullable ColumnType target) {
    String sql = Identifiers.quote(column);
    ColumnType type = requireNonNull(relation.typeOf(column));
    if (target == null) {
      return sql + "::text";
    }
    if (type.base().equals("money") && !target.base().equals("money")) {
      return sql + "::" + type.like("numeric") + "::text";
    }
    if (type.isExtension("hstore") && !type.array() && target.isJson()) {
      return sql + "::json::text";
    }
    if (type.base().equals("time with time zone") && !type.array()) {
      return "(" + sql + " AT TIME ZONE 'UTC')::text";
    }
    // A cast would take the padding off a char(n), and add a mask to an inet.
    String asOutput = "CASE WHEN num_nulls(" + sql + ") = 0 THEN format('%s', " + sql + ") END";
    if (target.name().equals("bytea") && !type.name().equals("bytea")) {
      return type.isSpatial()
          ? sql + "::bytea::text"
          : "convert_to(" + asOutput + ", 'UTF8')::text";
    }
    return asOutput;
  }
}
