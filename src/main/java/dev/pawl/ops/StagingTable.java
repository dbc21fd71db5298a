package dev.pawl.ops;

import dev.pawl.catalog.Column;
import dev.pawl.catalog.Identifiers;
import dev.pawl.model.ColumnType;
import dev.pawl.model.FullRowSource;
import dev.pawl.model.InputException;
import dev.pawl.postgres.jdbc.CopyWriter;
import dev.pawl.postgres.jdbc.Db;
import dev.pawl.postgres.table.LosslessCastCheck;
import dev.pawl.postgres.table.Table;
import java.util.Collection;
import java.util.List;
import java.util.Objects;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/** A temporary table of text that a listing is copied into, to be compared in bounded memory. */
final class StagingTable {
  private static final String NAME = "pg_temp.pawl_stage";

  final List<Column> columns;
  private final Db db;
  private final Table table;
  private final List<@Nullable Column> byPlace;
  private long rows;

  /** Creates the stage for rows with these fields. Those that the table lacks are left out. */
  StagingTable(Db db, Table table, Collection<String> fields) {
    this.db = db;
    this.table = table;
    byPlace = fields.stream().map(table.schema::columnOf).toList();
    columns = byPlace.stream().filter(Objects::nonNull).toList();
    db.update(
        "CREATE TEMP TABLE pawl_stage (line bigint, %s) ON COMMIT DROP"
            .formatted(Identifiers.join(columns, column -> column.staged() + " text")));
  }

  /** Stages the rows that a reader gives. */
  void fill(Consumer<FullRowSource.Sink> reader) {
    rows = db.copy(NAME, copy -> reader.accept((line, values) -> add(copy, line, values)));
    // The smallest sample shows the planner that the keys are distinct.
    db.update(
        "SET LOCAL default_statistics_target = 1; ANALYZE %s (%s)"
            .formatted(
                NAME,
                Identifiers.join(columns.stream().filter(Column::key).toList(), Column::staged)));
  }

  private void add(CopyWriter copy, long line, @Nullable String[] values) {
    copy.add(line);
    for (int i = 0; i < values.length; i++) {
      if (byPlace.get(i) != null) {
        copy.add(values[i]);
      }
    }
    copy.endRow();
  }

  long rows() {
    return rows;
  }

  /** The staged rows in the table's own types, as {@code s}. */
  String typed() {
    return "(SELECT line, %s FROM %s) s"
        .formatted(
            Identifiers.join(
                columns,
                column -> column.staged() + "::" + column.type() + " AS " + column.staged()),
            NAME);
  }

  /** Refuses the first value of a field that its column would not hold exactly. */
  void requireFit(String field, ColumnType sent) {
    Column column = table.schema.columnOf(field);
    if (column != null && !column.type().equals(sent)) {
      requireFit(LosslessCastCheck.validity(db, column));
      LosslessCastCheck.of(column, sent).ifPresent(this::requireFit);
    }
  }

  private void requireFit(LosslessCastCheck fit) {
    Column column = fit.column();
    long line =
        db.number(
            "SELECT min(line) FROM (SELECT line, %s AS x FROM %s) AS staged WHERE %s"
                .formatted(column.staged(), NAME, fit.loses()));
    if (line > 0) {
      throw new InputException(
          line,
          "the value of %s does not fit its type %s. Fix the value, or widen the column"
              .formatted(column.alias(), column.type()));
    }
  }

  /** Counts the distinct keys, and refuses one that has two different rows. */
  long countKeys() {
    String sql =
        """
        SELECT count(*) FILTER (WHERE line = first), min(ARRAY[line, first]) FILTER (WHERE differs) FROM (
          SELECT line, first_value(line) OVER same AS first, payload <> first_value(payload) OVER same AS differs
          FROM (SELECT *, ROW(%s)::text AS payload FROM %s) s WINDOW same AS (PARTITION BY %s ORDER BY line)) AS numbered
        """
            .formatted(
                Identifiers.join(columns, Column::staged),
                typed(),
                table.keyOrder("s", Column::staged));
    Db.Row<Long> count =
        row -> {
          if (row.getArray(2) != null) {
            Long[] lines = (Long[]) row.getArray(2).getArray();
            throw new InputException(
                lines[0],
                "this key is also on line "
                    + lines[1]
                    + ", with other values. Keep one of the two rows");
          }
          return row.getLong(1);
        };
    return db.list(sql, count).get(0);
  }
}
