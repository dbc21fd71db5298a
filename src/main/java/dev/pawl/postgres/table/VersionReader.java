package dev.pawl.postgres.table;

import dev.pawl.catalog.Column;
import dev.pawl.catalog.Identifiers;
import dev.pawl.model.RowImage;
import dev.pawl.model.Stop;
import dev.pawl.model.StopException;
import dev.pawl.plan.ValueRead;
import dev.pawl.plan.VersionRead;
import dev.pawl.postgres.jdbc.Db;
import dev.pawl.postgres.jdbc.FetchLimit;
import dev.pawl.postgres.meta.CheckpointTable;
import dev.pawl.postgres.meta.ParkedTable;
import dev.pawl.postgres.meta.RejectedTable;
import dev.pawl.postgres.meta.RepairTable;
import dev.pawl.postgres.meta.UnappliedTable;
import dev.pawl.rule.Spellings;
import dev.pawl.target.WriteConflictException;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * Reads what the target holds for the keys of a batch.
 *
 * @param expectsEdits whether a repair sees to edited rows, so that they are no reason to stop
 */
public record VersionReader(Db db, Table table, boolean expectsEdits) {
  private static final String VERSION_COLUMNS =
      Identifiers.join(VersionColumn.SUPPLIED, column -> "v." + column.sql());

  public VersionRead.Result read(VersionRead read) {
    boolean guarded = !read.incomplete().isEmpty();
    VersionRead.@Nullable Found[] versions = versions(read);
    return new VersionRead.Result(
        versions,
        ParkedTable.read(db, table.schema, read.keyChanges()),
        guarded ? RejectedTable.among(db, table.name, read.incomplete()) : List.of(),
        guarded
            ? UnappliedTable.among(db, table.schema.registration(), read.incomplete())
            : List.of(),
        RepairTable.read(
            db,
            Stream.of(versions)
                .filter(Objects::nonNull)
                .mapToLong(found -> found.version().repair())
                .filter(batch -> batch != 0)
                .distinct()
                .toArray()),
        List.of(),
        read.belowPruned() && CheckpointTable.haveGrown(db, table.connector, table.topics));
  }

  /** Values stay in the database, and stand as {@link RowImage#UNCHANGED}. */
  private VersionRead.@Nullable Found[] versions(VersionRead read) {
    String[] unfetched = new String[table.columns.size()];
    Arrays.fill(unfetched, RowImage.UNCHANGED);
    Storage storage = table.storage;
    VersionRead.@Nullable Found[] found = new VersionRead.Found[read.keys().size()];
    db.each(
        "SELECT s.n::int, v.ctid::text, v.xmin::text, %1$s, %2$s, %3$s, %4$s FROM %5$s %6$s %7$s WHERE v.ctid IS NOT NULL OR %1$s"
            .formatted(
                storage.live(storage.alias()),
                expectsEdits ? "false" : storage.isTombstoneWithValues(),
                Table.anySet(
                    storage.alias(),
                    read.doubtfulColumns().stream().map(table.columns::get).toList()),
                VERSION_COLUMNS,
                keys(),
                probe("(SELECT ctid, xmin, * FROM " + table.sql(Identifiers.VERSIONS) + ")", "v"),
                storage.joinValues(relation -> probe(relation, storage.alias()))),
        row -> {
          if (row.getBoolean(5)) {
            throw new StopException(
                Stop.invalidTarget(
                    "a tombstone in " + table.sql(Identifiers.VERSIONS) + " has a payload",
                    "run `pawl repair --no-wait`, or set the other columns of its deleted rows to NULL"));
          }
          String place = row.getString(2);
          found[row.getInt(1) - 1] =
              new VersionRead.Found(
                  VersionColumn.decode(row, 7, table.schema, row.getBoolean(4) ? unfetched : null),
                  place == null ? null : new VersionRead.Tuple(place, row.getString(3)),
                  row.getBoolean(6));
        },
        keyArrays(read.keys()));
    return found;
  }

  public ValueRead.Result read(ValueRead read) {
    return new ValueRead.Result(rows(read.keys()), spellings(read.spellings()));
  }

  private List<@Nullable String[]> rows(List<@Nullable String[]> keys) {
    List<@Nullable String[]> rows = new ArrayList<>();
    if (keys.isEmpty()) {
      return rows;
    }
    FetchLimit limit = new FetchLimit(keys.size());
    db.stream(
        FetchLimit.ROWS_AT_A_TIME,
        "SELECT %s, %s FROM %s %s ORDER BY s.n"
            .formatted(
                table.storage.live("d"),
                Identifiers.join(table.columns, column -> "d." + column.sql() + "::text"),
                keys(),
                probe(table.storage.latestSql(), "d")),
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
        keyArrays(keys));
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

  private String keys() {
    return "unnest(%s) WITH ORDINALITY AS s(%s, n)"
        .formatted(
            Identifiers.join(table.key, column -> "?::text[]"),
            Identifiers.join(table.key, Column::staged));
  }

  /** The cast has no length, or a key that is too long would be cut and find another's row. */
  private String probe(String relation, String alias) {
    return "LEFT JOIN LATERAL (SELECT * FROM %1$s %2$s WHERE %3$s OFFSET 0) %2$s ON true"
        .formatted(
            relation,
            alias,
            table.keyEquals(
                alias, column -> "s." + column.staged() + "::" + column.type().unlimited()));
  }

  private Object[] keyArrays(List<@Nullable String[]> keys) {
    return table.key.stream()
        .map(column -> keys.stream().map(key -> key[column.index()]).toArray(String[]::new))
        .toArray();
  }
}
