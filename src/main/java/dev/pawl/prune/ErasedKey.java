package dev.pawl.prune;

import dev.pawl.catalog.Column;
import dev.pawl.catalog.Identifiers;
import dev.pawl.model.InputException;
import dev.pawl.postgres.jdbc.Db;
import dev.pawl.postgres.table.Table;
import java.util.Comparator;
import java.util.List;
import java.util.function.Function;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/**
 * The key that `pawl erase` was given. Statements start with {@link #with}, and bind {@link
 * #values}.
 */
record ErasedKey(Db db, Table table, List<Column> columns, List<String> texts) {
  /** Takes a value for each column, in the order of the source's key. No message repeats one. */
  static ErasedKey of(Db db, Table table, List<String> texts) {
    List<Column> columns =
        table.key.stream()
            .sorted(Comparator.comparingInt(column -> table.state.key().indexOf(column.name())))
            .toList();
    if (texts.size() != columns.size()) {
      throw new InputException(
          "%s is keyed by %s. Give --key one value for each, in that order"
              .formatted(table.name, Identifiers.join(columns, Column::alias)));
    }
    for (int i = 0; i < texts.size(); i++) {
      if (!db.exists(
          "SELECT WHERE pg_input_is_valid(?, ?)",
          texts.get(i),
          columns.get(i).type().unlimited().name())) {
        throw new InputException(
            "the value for %s is no %s".formatted(columns.get(i).alias(), columns.get(i).type()));
      }
    }
    return new ErasedKey(db, table, columns, texts);
  }

  Object[] values() {
    return texts.toArray();
  }

  /** The condition that a row has the key. It binds {@link #values} itself. */
  String isOf(String alias) {
    return columns.stream()
        .map(column -> alias + "." + column.sql() + " = ?::" + column.type().unlimited())
        .collect(Collectors.joining(" AND "));
  }

  String with() {
    return "WITH k AS (SELECT "
        + Identifiers.join(
            columns, column -> "?::" + column.type().unlimited() + " AS " + column.staged())
        + ") ";
  }

  /**
   * The condition that, for each column, one of some texts is the key's value, or that value as a
   * JSON string.
   */
  String isAmong(Function<Column, Stream<String>> candidates) {
    return columns.stream()
        .map(
            column ->
                """
            EXISTS (SELECT FROM k, unnest(ARRAY[%1$s]) AS x
              WHERE x = to_json(k.%2$s::text)::text OR CASE WHEN pg_input_is_valid(x, %3$s) THEN x::%4$s = k.%2$s%5$s END)
            """
                    .formatted(
                        candidates.apply(column).collect(Collectors.joining(", ")),
                        column.staged(),
                        db.literal(column.type().unlimited().name()),
                        column.type().unlimited(),
                        column.attribute().collation() == null
                            ? ""
                            : " COLLATE " + column.attribute().collation()))
        .collect(Collectors.joining(" AND "));
  }

  /** The SQL for a column's value in a JSON object, under any name that it has had. */
  Stream<String> in(String object, Column column) {
    return Stream.concat(table.state.fieldsOf(column.name()), Stream.of(column.name()))
        .distinct()
        .map(name -> object + " ->> " + db.literal(name));
  }
}
