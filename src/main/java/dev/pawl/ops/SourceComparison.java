package dev.pawl.ops;

import dev.pawl.catalog.Column;
import dev.pawl.catalog.Identifiers;
import dev.pawl.model.ColumnType;
import dev.pawl.model.InputException;
import dev.pawl.postgres.jdbc.Db;
import dev.pawl.postgres.table.LosslessCastCheck;
import dev.pawl.postgres.table.SourceScope;
import dev.pawl.postgres.table.Table;
import java.time.Duration;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.function.Consumer;
import java.util.function.Function;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/** Compares every key and value of a table with its source. The rows stay in the database. */
public final class SourceComparison {
  private static final int PAGE = 2_000;

  private final Db db;
  private final Table table;
  private final SourceTableReader source;
  private final StagingTable stage;
  private final List<Column> key;
  private final String keys;

  /** The condition that the target's row {@code d} is from this source table. */
  private final String ofSource;

  private final Map<Column, String> fields = new HashMap<>();

  SourceComparison(Db db, Table table, SourceTableReader source) {
    this.db = db;
    this.table = table;
    this.source = source;
    stage = new StagingTable(db, table, source.columns().keySet());
    key =
        table.key.stream()
            .filter(column -> !table.state.shardColumns().contains(column.name()))
            .toList();
    keys = Identifiers.join(key, Column::staged);
    ofSource = ofSource();
    for (String field : source.columns().keySet()) {
      Optional.ofNullable(table.schema.columnOf(field))
          .ifPresent(column -> fields.put(column, field));
    }
  }

  private String ofSource() {
    List<String> shardColumns = table.state.shardColumns();
    if (shardColumns.isEmpty()) {
      return "true";
    }
    String path = source.path();
    String shards =
        IntStream.range(0, table.state.sources().size())
            .filter(
                number ->
                    Optional.ofNullable(table.state.source(number).feed())
                        .filter(feed -> feed.path().equals(path))
                        .isPresent())
            .mapToObj(number -> new SourceScope(db, table, number).versions())
            .findFirst()
            .orElseThrow(
                () ->
                    new InputException(
                        table.name
                            + " has no shard from "
                            + path
                            + ". Name one with --source-url and --source-table"));
    return "(%1$s) IN (SELECT %1$s FROM %2$s v WHERE %3$s)"
        .formatted(
            Identifiers.join(shardColumns, Identifiers::quote),
            table.sql(Identifiers.VERSIONS),
            shards);
  }

  /** The source's columns that the target lacks. */
  public List<String> missingColumns() {
    return source.columns().keySet().stream()
        .filter(name -> !table.schema.stored().containsKey(table.state.columnOf(name)))
        .toList();
  }

  /**
   * Compares every row, and looks again at the keys that differ for as long as that may be lag.
   *
   * @param report takes a line for each key that never matched
   * @return how many there are
   */
  public long run(Duration patience, Consumer<String> report) {
    if (table.state.lacksKey()) {
      return countRows(patience, report);
    }
    stageSource(List.of());
    db.update(
        """
        CREATE TEMP TABLE pawl_differing ON COMMIT DROP AS SELECT row_number() OVER (ORDER BY %s) AS id, * FROM (%s) AS found;
        CREATE INDEX ON pawl_differing (id)
        """
            .formatted(keys, differing("true")));
    long deadline = System.nanoTime() + patience.toNanos();
    while (System.nanoTime() < deadline && nextAfter(0) > 0) {
      db.update("SELECT pg_sleep(0.25)");
      for (long from = nextAfter(0); from > 0; from = nextAfter(from + PAGE - 1)) {
        lookAgain("pawl_differing WHERE id BETWEEN " + from + " AND " + (from + PAGE - 1));
      }
    }
    db.stream(
        PAGE,
        "SELECT concat_ws(', ', " + keys + ") || ': ' || how FROM pawl_differing ORDER BY id",
        row -> report.accept("key " + row.getString(1)));
    return db.number("SELECT count(*) FROM pawl_differing");
  }

  /**
   * Without a key, rows differ in how often they are there. A row is forgotten once any look has
   * found that equal.
   */
  private long countRows(Duration patience, Consumer<String> report) {
    Function<Function<Column, String>, String> text =
        value ->
            "ROW("
                + Identifiers.join(
                    stage.columns, column -> value.apply(column) + "::" + column.type().unlimited())
                + ")::text";
    String differing =
        "SELECT content, sum(here) AS here, sum(there) AS there FROM (SELECT %s, 1, 0 FROM %s d WHERE %s AND %s UNION ALL SELECT %s, 0, 1 FROM %s) AS sides(content, here, there) GROUP BY 1 HAVING sum(here) <> sum(there)"
            .formatted(
                text.apply(column -> "d." + column.sql()),
                table.storage.sql(),
                table.storage.live("d"),
                ofSource,
                text.apply(Column::staged),
                stage.exact());
    stageSource(List.of());
    db.update("CREATE TEMP TABLE pawl_differing ON COMMIT DROP AS " + differing);
    long deadline = System.nanoTime() + patience.toNanos();
    while (System.nanoTime() < deadline && db.exists("TABLE pawl_differing")) {
      db.update("SELECT pg_sleep(0.25)");
      stageSource(List.of());
      db.update(
          "DELETE FROM pawl_differing was WHERE NOT EXISTS (SELECT FROM (%s) AS still WHERE still.content = was.content)"
              .formatted(differing));
    }
    db.stream(
        PAGE,
        "SELECT format('%s: %s in the target, %s in the source', content, here, there) FROM pawl_differing ORDER BY 1",
        row -> report.accept("row " + row.getString(1)));
    return db.number("SELECT count(*) FROM pawl_differing");
  }

  private long nextAfter(long id) {
    return db.number("SELECT min(id) FROM pawl_differing WHERE id > ?", id);
  }

  /** Forgets those keys of a page that match now. */
  private void lookAgain(String page) {
    stageSource(
        key.stream()
            .map(
                column ->
                    db.texts(
                        "SELECT %s::text FROM %s ORDER BY id".formatted(column.staged(), page)))
            .map(values -> values.toArray(String[]::new))
            .toList());
    String inPage =
        "(%s) IN (SELECT %s FROM %s)"
            .formatted(Identifiers.join(key, column -> "d." + column.sql()), keys, page);
    db.update(
        "DELETE FROM %1$s AND (%2$s) NOT IN (SELECT %2$s FROM (%3$s) AS still)"
            .formatted(page, keys, differing(inPage)));
  }

  private void stageSource(List<String[]> onlyKeys) {
    Map<String, ColumnType> types = new HashMap<>();
    fields.forEach((column, field) -> types.put(field, column.type()));
    stage.fill(sink -> source.read(types, onlyKeys, sink));
  }

  /** The keys at which the stage and the live rows that meet a condition differ, and how. */
  private String differing(String among) {
    String changed =
        stage.columns.stream()
            .filter(column -> !column.key())
            .map(this::nameIfDifferent)
            .collect(Collectors.joining(", ", "array_to_string(ARRAY[", "]::text[], ', ')"));
    return """
        SELECT %s, CASE WHEN d._pawl_live IS NULL THEN 'missing in the target' WHEN s.line IS NULL THEN 'not in the source' ELSE 'differs in ' || %s END AS how
        FROM %s FULL JOIN (SELECT true AS _pawl_live, * FROM %s d WHERE %s AND %s) d ON %s
        WHERE d._pawl_live IS NULL OR s.line IS NULL OR %2$s <> ''
        """
        .formatted(
            Identifiers.join(
                key,
                column ->
                    "coalesce(s.%1$s, d.%2$s) AS %1$s".formatted(column.staged(), column.sql())),
            changed,
            stage.exact(),
            table.storage.sql(),
            table.storage.live("d"),
            among + " AND " + ofSource,
            key.stream()
                .map(column -> "d." + column.sql() + " = s." + column.staged())
                .collect(Collectors.joining(" AND ")));
  }

  /** A source's value that the column cannot hold differs, whatever it would be rounded to. */
  private String nameIfDifferent(Column column) {
    String sent = "s." + column.staged();
    ColumnType sourceType = source.columns().get(fields.get(column));
    String unfit = "";
    if (!column.type().equals(sourceType)) {
      unfit =
          Stream.concat(
                  Stream.of(LosslessCastCheck.validity(db, column)),
                  LosslessCastCheck.of(column, sourceType).stream())
              .map(
                  fit ->
                      "WHEN (SELECT %s FROM (SELECT %s) AS sent(x)) THEN true"
                          .formatted(fit.loses(), sent))
              .collect(Collectors.joining(" "));
    }
    // The wire drops an unconstrained numeric's trailing zeros.
    String as = column.type().base().equals("numeric") ? "" : "::text";
    return "CASE WHEN CASE %1$s WHEN %2$s::%3$s%4$s IS DISTINCT FROM d.%5$s::%3$s%4$s THEN true END THEN %6$s END"
        .formatted(unfit, sent, column.type(), as, column.sql(), db.literal(column.alias()));
  }
}
