package dev.pawl.ops;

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

  private final Map<String, ColumnType> columns = new LinkedHashMap<>();
  private final List<String> key;

  /** Opens a table, whose key is {@code chosenKey} or else its own. */
  public SourceTableReader(Db db, TableName name, List<String> chosenKey, List<String> excluded) {
    this.db = db;
    this.name = name;
    db.begin();
    // With row security on, a policy would hide rows and they would count as deleted.
    db.update("SET TRANSACTION READ ONLY; SET LOCAL row_security = off");
    Relation relation = Relation.find(db, name);
    if (relation == null) {
      throw new InputException("the source has no table " + name + ". Name it with --source-table");
    }

    key =
        chosenKey.isEmpty() && !relation.uniqueKeys().isEmpty()
            ? List.copyOf(relation.uniqueKeys().get(0))
            : chosenKey;
    if (key.isEmpty() || !relation.columns().keySet().containsAll(key)) {
      throw new InputException(
          "the source's "
              + name
              + " has no "
              + (key.isEmpty() ? "primary key" : "column " + String.join(" or no ", key))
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
    for (String column : Set.copyOf(excluded)) {
      if (key.contains(column) || columns.remove(column) == null) {
        throw new InputException(
            "--exclude names "
                + column
                + ", which is not a column of the source's "
                + name
                + " outside its key");
      }
    }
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
  public Origin origin() {
    return new Origin(
        "table " + db.texts("SELECT current_database()").get(0) + "." + name, null, null);
  }

  @Override
  public void read(Sink sink) {
    String sql =
        "SELECT "
            + Identifiers.join(columns.keySet(), column -> Identifiers.quote(column) + "::text")
            + " FROM "
            + Identifiers.qualified(name, "");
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
                    + Identifiers.listed(key)
                    + ". Choose other columns with --key");
          }
          sink.accept(++line[0], values);
        });
  }
}
