package dev.pawl.postgres;

import dev.pawl.core.ColumnType;
import dev.pawl.core.Listing;
import dev.pawl.core.Refusal;
import dev.pawl.postgres.Table.Column;
import java.util.List;
import java.util.Objects;
import java.util.function.Function;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** A temporary table of text that a listing is copied into, to be compared in bounded memory. */
final class Stage {
  static final String NAME = "pg_temp.pawl_stage";

  final List<Column> columns;
  private final Db db;
  private final Table table;
  private final List<@Nullable Column> byPlace;
  private long rows;

  /** Creates the stage for rows whose values belong to these columns, or to none where null. */
  Stage(Db db, Table table, List<@Nullable Column> byPlace) {
    this.db = db;
    this.table = table;
    this.byPlace = byPlace;
    columns = byPlace.stream().filter(Objects::nonNull).toList();
    db.update(
        "CREATE TEMP TABLE pawl_stage (line bigint, %s) ON COMMIT DROP"
            .formatted(Names.join(columns, column -> column.staged() + " text")));
  }

  <T> T fill(Function<Listing.Sink, T> reader) {
    return db.copy(NAME, copy -> reader.apply((line, values) -> add(copy, line, values)));
  }

  private void add(Copy copy, long line, @Nullable String[] values) {
    rows++;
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
            Names.join(
                columns,
                column -> column.staged() + "::" + column.type() + " AS " + column.staged()),
            NAME);
  }

  /** Refuses the first value that a column would not hold exactly. */
  void requireFit(Column column, ColumnType sent) {
    if (!column.type().equals(sent)) {
      for (Fit fit :
          Stream.concat(Stream.of(Fit.validity(db, column)), Fit.of(column, sent).stream())
              .toList()) {
        long line =
            db.number(
                "SELECT min(line) FROM (SELECT line, %s AS x FROM %s) AS staged WHERE %s"
                    .formatted(column.staged(), NAME, fit.loses()));
        if (line > 0) {
          throw new Refusal(
              line,
              "the value of "
                  + column.alias()
                  + " does not fit its type "
                  + column.type()
                  + ". Mend the value, or widen the column");
        }
      }
    }
  }

  /** Drops exact repeats, and refuses a key that has two different rows. */
  void collapseRepeats() {
    String keys = Names.join(table.key, column -> "s." + column.staged());
    db.update("ANALYZE " + NAME + " (" + Names.join(table.key, Column::staged) + ")");
    if (!db.exists("SELECT FROM " + typed() + " GROUP BY " + keys + " HAVING count(*) > 1")) {
      return;
    }
    String numbered =
        "(SELECT line, first_value(line) OVER same AS first, payload <> first_value(payload) OVER same AS differs FROM (SELECT *, ROW(%s)::text AS payload FROM %s) s WINDOW same AS (PARTITION BY %s ORDER BY line)) AS numbered"
            .formatted(Names.join(columns, Column::staged), typed(), keys);
    for (long[] lines :
        db.list(
            "SELECT line, first FROM " + numbered + " WHERE differs ORDER BY line LIMIT 1",
            row -> new long[] {row.getLong(1), row.getLong(2)})) {
      throw new Refusal(
          lines[0],
          "this key is also on line " + lines[1] + ", with other values. Keep one of the two rows");
    }
    rows -=
        db.update(
            "DELETE FROM "
                + NAME
                + " WHERE line IN (SELECT line FROM "
                + numbered
                + " WHERE line <> first)");
  }
}
