package dev.pawl.postgres.table;

import dev.pawl.catalog.Identifiers;
import dev.pawl.plan.ValueRead;
import dev.pawl.postgres.jdbc.Db;
import dev.pawl.postgres.jdbc.FetchLimit;
import dev.pawl.rule.Spellings;
import dev.pawl.target.WriteConflictException;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;

/** Reads the stored values that the rule has asked for. */
public record ValueReader(Db db, Table table) {
  public ValueRead.Result read(ValueRead read) {
    return new ValueRead.Result(rows(read.keys()), spellings(read.spellings()));
  }

  private List<@Nullable String[]> rows(List<@Nullable String[]> keys) {
    List<@Nullable String[]> rows = new ArrayList<>();
    if (keys.isEmpty()) {
      return rows;
    }
    KeyProbe probe = new KeyProbe(table);
    FetchLimit limit = new FetchLimit(keys.size());
    db.stream(
        FetchLimit.ROWS_AT_A_TIME,
        "SELECT %s, %s FROM %s %s ORDER BY s.n"
            .formatted(
                table.storage.live("d"),
                Identifiers.join(table.columns, column -> "d." + column.sql() + "::text"),
                probe.keys(),
                probe.join(table.storage.latestSql(), "d")),
        row -> {
          if (!row.getBoolean(1)) {
            throw new WriteConflictException(
                "another task deleted a key of " + table.name + " at the same time");
          }
          @Nullable String[] values = new String[table.columns.size()];
          for (int i = 0; i < values.length; i++) {
            values[i] = row.getString(i + 2);
            limit.count(values[i]);
          }
          rows.add(values);
        },
        probe.parameters(keys).toArray());
    return rows;
  }

  private Map<Spellings.Value, String> spellings(List<Spellings.Value> values) {
    Map<Spellings.Value, String> spellings = new HashMap<>();
    values.stream()
        .collect(
            Collectors.groupingBy(
                Spellings.Value::column,
                Collectors.mapping(Spellings.Value::text, Collectors.toList())))
        .forEach(
            (column, texts) ->
                db.each(
                    "SELECT n::int, x::%s::text FROM unnest(?::text[]) WITH ORDINALITY AS t(x, n)"
                        .formatted(table.columns.get(column).type()),
                    row ->
                        spellings.put(
                            new Spellings.Value(column, texts.get(row.getInt(1) - 1)),
                            row.getString(2)),
                    (Object) texts.toArray(String[]::new)));
    return spellings;
  }
}
