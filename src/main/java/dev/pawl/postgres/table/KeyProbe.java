package dev.pawl.postgres.table;

import dev.pawl.catalog.Column;
import dev.pawl.catalog.Identifiers;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * The parts of a query that looks up some keys of a table. The keys are the rows of {@code s},
 * numbered from 1 in {@code s.n}.
 */
record KeyProbe(Table table) {
  String keys() {
    return "unnest(%s) WITH ORDINALITY AS s(%s, n)"
        .formatted(
            Identifiers.join(table.key, column -> "?::text[]"),
            Identifiers.join(table.key, Column::staged));
  }

  String join(String relation, String alias) {
    return join("*", relation, alias);
  }

  /** The cast has no length, or a key that is too long would be cut and find another's row. */
  String join(String columns, String relation, String alias) {
    return "LEFT JOIN LATERAL (SELECT %4$s FROM %1$s %2$s WHERE %3$s OFFSET 0) %2$s ON true"
        .formatted(
            relation,
            alias,
            table.keyEquals(
                alias, column -> "s." + column.staged() + "::" + column.type().unlimited()),
            columns);
  }

  List<Object> parameters(List<@Nullable String[]> keys) {
    return table.key.stream()
        .<Object>map(column -> keys.stream().map(key -> key[column.index()]).toArray(String[]::new))
        .toList();
  }
}
