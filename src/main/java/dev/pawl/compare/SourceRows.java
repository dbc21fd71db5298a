package dev.pawl.compare;

import dev.pawl.catalog.Identifiers;
import dev.pawl.model.InputException;
import dev.pawl.postgres.jdbc.FetchLimit;
import dev.pawl.rule.Version;
import dev.pawl.source.ReadPoint;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.function.BiConsumer;
import java.util.function.Consumer;
import java.util.function.Supplier;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * The source's side of a {@link TablePair}. Statements call a row {@code s}.
 *
 * @param relations the SQL for each table to read; none if the source has dropped them all
 * @param sourcesByTable the numbers of the source tables that have the rows of each table or
 *     partition
 */
public record SourceRows(
    SourceDatabase source,
    List<ComparedColumn> columns,
    List<String> relations,
    Map<Long, List<Integer>> sourcesByTable,
    int epoch)
    implements RowReader {
  private static final int FETCH_ROWS = 32;

  /** The sums of the source's rows, and the point at which they were made. */
  record SumsAt(Fingerprints.Sums sums, ReadPoint point) {}

  private static String value(ComparedColumn column) {
    return "s." + Identifiers.quote(column.sourceName());
  }

  private List<ComparedColumn> key() {
    return columns.stream().filter(compared -> compared.column().key()).toList();
  }

  /** Takes the select list, and what follows each table's name. */
  private String fromEach(String selected, String rest) {
    List<String> tables =
        !relations.isEmpty()
            ? relations
            : List.of(
                "(SELECT 0::oid AS tableoid, "
                    + Identifiers.join(
                        columns,
                        column ->
                            "NULL::"
                                + column.sourceType()
                                + " AS "
                                + Identifiers.quote(column.sourceName()))
                    + " WHERE false)");
    return tables.stream()
        .map(table -> "SELECT " + selected + " FROM " + table + " s" + rest)
        .collect(Collectors.joining(" UNION ALL "));
  }

  private Fingerprints fingerprints() {
    return new Fingerprints(
        source.db,
        "("
            + fromEach(
                Fingerprints.columns(columns, column -> column.hashedAtSource(value(column)))
                    + ", 1 AS weight, ARRAY["
                    + Identifiers.join(key(), column -> column.text(value(column)))
                    + "]::text[] AS key",
                "")
            + ")");
  }

  /**
   * A truncate that a read had to wait for would show in its rows and not in its point, so the lock
   * comes first.
   */
  private <T> T locked(Supplier<T> work) {
    return source.read(
        () -> {
          source.db.update(fromEach("", "") + " LIMIT 0");
          return work.get();
        });
  }

  SumsAt sums(int buckets, Pace pace) {
    return locked(
        () -> {
          TargetRows.limitWorkers(source.db, pace);
          return source
              .db
              .list(
                  fingerprints().sumsSql(buckets, !key().isEmpty(), SourceDatabase.POINT),
                  row ->
                      new SumsAt(
                          Fingerprints.readSums(row.getBytes(1), buckets),
                          SourceDatabase.point(row.getString(2), epoch)))
              .get(0);
        });
  }

  Spool<Fingerprints.Row> list(int[] chosen, int buckets) {
    return source.read(() -> fingerprints().list(chosen, buckets, "source"));
  }

  @Override
  public Read read(List<List<String>> keys) {
    List<ComparedColumn> key = key();
    String wanted =
        "WITH k AS (SELECT * FROM unnest(%s) WITH ORDINALITY AS k(%s, n)) "
            .formatted(
                Identifiers.join(key, column -> "?::text[]"),
                Identifiers.join(key, column -> column.column().staged()));
    String match =
        key.stream()
            .map(
                column ->
                    value(column)
                        + " = k."
                        + column.column().staged()
                        + "::"
                        + TargetRows.widest(column.sourceType()))
            .collect(Collectors.joining(" AND "));
    @Nullable Row[] rows = new Row[keys.size()];
    FetchLimit limit = new FetchLimit(keys.size());
    ReadPoint point =
        stream(
            wanted,
            "k.n",
            " JOIN k ON " + match,
            (place, row) -> {
              if (rows[place - 1] != null) {
                throw new InputException(
                    "two rows of the source have one key. If key.fields or table.name.map made it the key, change that; otherwise remove one of them");
              }
              Stream.of(row.values()).forEach(limit::count);
              rows[place - 1] = row;
            },
            IntStream.range(0, key.size())
                .mapToObj(
                    part -> keys.stream().map(values -> values.get(part)).toArray(String[]::new))
                .toArray());
    return new Read(point, Arrays.asList(rows));
  }

  @Override
  public ReadPoint readAll(Consumer<Row> sink) {
    return stream("", "1", "", (place, row) -> sink.accept(row));
  }

  /** Reads the rows of a table without a key that are in some buckets. */
  ReadPoint readBuckets(int[] chosen, int buckets, Consumer<Row> sink) {
    String hash =
        Fingerprints.hashOf(
            columns.stream().map(column -> column.hashedAtSource(value(column))).toList());
    return stream(
        "",
        "1",
        " WHERE " + Fingerprints.isAmong(hash, chosen, buckets),
        (place, row) -> sink.accept(row));
  }

  /** The point is a row of the same statement, with the number 0. */
  private ReadPoint stream(
      String with,
      String number,
      String rest,
      BiConsumer<Integer, Row> sink,
      Object... parameters) {
    String sql =
        with
            + "SELECT 0::bigint, "
            + SourceDatabase.POINT
            + ", "
            + Identifiers.join(columns, column -> "NULL::text")
            + " UNION ALL "
            + fromEach(
                number
                    + ", s.tableoid::text, "
                    + Identifiers.join(
                        columns, column -> column.text(value(column)) + " COLLATE \"C\""),
                rest);
    List<ReadPoint> point = new ArrayList<>();
    return locked(
        () -> {
          source.db.stream(
              FETCH_ROWS,
              sql,
              row -> {
                if (row.getInt(1) == 0) {
                  point.add(SourceDatabase.point(row.getString(2), epoch));
                  return;
                }
                @Nullable String[] values = new String[columns.size()];
                for (int i = 0; i < values.length; i++) {
                  values[i] = row.getString(i + 3);
                }
                sink.accept(row.getInt(1), new Row(values, sourcesOf(row.getLong(2))));
              },
              parameters);
          return point.get(0);
        });
  }

  /** A partition that was added a moment ago counts as its root's. */
  private List<Integer> sourcesOf(long table) {
    return sourcesByTable.getOrDefault(
        table, sourcesByTable.getOrDefault(0L, Version.FIRST_SOURCE));
  }

  /**
   * Whether some row has in a column one of some values, and whether some row has more after one
   * that none has.
   */
  public record Likeness(boolean hasAnyValue, boolean hasOneOfThem, boolean hasOneUncut) {}

  public Likeness likeness(ComparedColumn column, List<String> values) {
    String all =
        "WITH here AS NOT MATERIALIZED ("
            + fromEach(column.text(value(column)) + " COLLATE \"C\" AS x", "")
            + "), given(x) AS (SELECT unnest(?::text[]) COLLATE \"C\") ";
    return source.read(
        () ->
            source
                .db
                .list(
                    all
                        + """
        SELECT EXISTS (SELECT FROM here WHERE x IS NOT NULL), EXISTS (SELECT FROM here JOIN given USING (x)),
          EXISTS (SELECT FROM here WHERE left(x, ?) IN (TABLE given EXCEPT TABLE here))
        """,
                    row -> new Likeness(row.getBoolean(1), row.getBoolean(2), row.getBoolean(3)),
                    values.toArray(String[]::new),
                    values.stream()
                        .mapToInt(value -> value.codePointCount(0, value.length()))
                        .max()
                        .orElse(0))
                .get(0));
  }
}
