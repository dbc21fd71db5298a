package dev.pawl.postgres;

import dev.pawl.core.Image;
import dev.pawl.core.Json;
import dev.pawl.core.Position;
import dev.pawl.core.Version;
import dev.pawl.postgres.Table.Column;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Reads what the target holds for the keys of a batch. */
final class StoredVersions {
  private record DisplacedJson(Map<String, @Nullable String> row, Position seen) {}

  private final Db db;
  private final Table table;

  StoredVersions(Db db, Table table) {
    this.db = db;
    this.table = table;
  }

  /** Reads positions. Values stay in the database, and stand as {@link Image#UNCHANGED}. */
  void readPositions(List<BatchKey> keys, Set<Integer> doubtful) {
    String[] unfetched = new String[table.columns.size()];
    Arrays.fill(unfetched, Image.UNCHANGED);
    boolean mirror = table.state.mirror;
    String data = mirror ? "m" : "v";
    String hasPayload =
        mirror || table.payload.isEmpty() ? "false" : Table.anySet("v", table.payload);
    String hasDoubtful =
        doubtful.isEmpty()
            ? "false"
            : Table.anySet(data, doubtful.stream().map(table.columns::get).toList());
    db.each(
        """
        SELECT s.n::int, v.ctid::text, v.xmin::text, %s, v._pawl_deleted AND %s, %s, _pawl_mark, _pawl_seen,
          _pawl_tx, _pawl_hash, _pawl_time, _pawl_origin, _pawl_offset, _pawl_nulls, _pawl_displaced
        FROM %s %s %s WHERE %s
        """
            .formatted(
                mirror ? "m.ctid IS NOT NULL" : "NOT v._pawl_deleted",
                hasPayload,
                hasDoubtful,
                keys(),
                probe(table.sql(Names.VERSIONS), "v"),
                mirror ? probe(table.dataSql(), "m") : "",
                mirror ? "v.ctid IS NOT NULL OR m.ctid IS NOT NULL" : "v.ctid IS NOT NULL"),
        row -> {
          BatchKey key = keys.get(row.getInt(1) - 1);
          if (row.getBoolean(5)) {
            throw Table.unsound(
                "a tombstone in " + table.sql(Names.VERSIONS) + " has a payload",
                "set the other columns of its deleted rows to NULL");
          }
          key.tuple = row.getString(2);
          key.writer = row.getString(3);
          key.version =
              new Version(
                  Position.of(row.getBytes(7)),
                  row.getLong(9),
                  row.getLong(10),
                  Position.of(row.getBytes(8)),
                  row.getLong(11),
                  row.getLong(12),
                  row.getLong(13),
                  row.getInt(14),
                  row.getBoolean(4) ? unfetched : null,
                  displaced(row.getString(15)));
          key.stored = key.version;
          key.needsValues |=
              !key.version.displaced().isEmpty() || (key.hasDoubtfulNull && row.getBoolean(6));
        },
        keyArrays(keys));
  }

  /** Replaces the stand-ins of live keys with their values. */
  void readValues(List<BatchKey> keys) {
    if (keys.isEmpty()) {
      return;
    }
    FetchLimit limit = new FetchLimit(keys.size());
    db.stream(
        FetchLimit.ROWS_AT_A_TIME,
        "SELECT s.n, %s FROM %s %s WHERE d.ctid IS NOT NULL"
            .formatted(
                Names.join(table.columns, column -> "d." + column.sql() + "::text"),
                keys(),
                probe(table.dataSql(), "d")),
        row -> {
          @Nullable String[] values = new String[table.columns.size()];
          for (int i = 0; i < values.length; i++) {
            values[i] = row.getString(i + 2);
            limit.count(values[i]);
          }

          BatchKey key = keys.get(row.getInt(1) - 1);
          key.version = key.version.withRows(values, key.version.displaced());
        },
        keyArrays(keys));
  }

  /** PostgreSQL spells a stored value its own way, so only it can compare one with a record's. */
  boolean sameRow(@Nullable String[] a, @Nullable String[] b) {
    List<String> conditions = new ArrayList<>();
    List<Object> parameters = new ArrayList<>();
    for (Column column : table.payload) {
      String left = a[column.index()];
      String right = b[column.index()];
      if (!Objects.equals(left, right)) {
        if (left == null
            || right == null
            || left.equals(Image.UNCHANGED)
            || right.equals(Image.UNCHANGED)) {
          return false;
        }
        conditions.add("?::text::%1$s::text = ?::text::%1$s::text".formatted(column.type()));
        parameters.addAll(List.of(left, right));
      }
    }
    return conditions.isEmpty()
        || db.exists("SELECT WHERE " + String.join(" AND ", conditions), parameters.toArray());
  }

  static @Nullable String displacedJson(Table table, List<Version.Displaced> rows) {
    return rows.isEmpty()
        ? null
        : Json.write(
            rows.stream()
                .map(row -> new DisplacedJson(table.byName(row.row()), row.seen()))
                .toList());
  }

  private List<Version.Displaced> displaced(@Nullable String json) {
    return json == null
        ? List.of()
        : Stream.of(Json.read(json, DisplacedJson[].class))
            .map(row -> new Version.Displaced(table.byPlace(row.row()), row.seen()))
            .toList();
  }

  private String keys() {
    return "unnest(%s) WITH ORDINALITY AS s(%s, n)"
        .formatted(
            Names.join(table.key, column -> "?::text[]"), Names.join(table.key, Column::staged));
  }

  /** The cast has no length, or a key that is too long would be cut and find another's row. */
  private String probe(String relation, String alias) {
    return "LEFT JOIN LATERAL (SELECT ctid, xmin, * FROM %1$s %2$s WHERE %3$s OFFSET 0) %2$s ON true"
        .formatted(
            relation,
            alias,
            table.keyEquals(
                alias, column -> "s." + column.staged() + "::" + column.type().unlimited()));
  }

  private Object[] keyArrays(List<BatchKey> keys) {
    return table.key.stream()
        .map(column -> keys.stream().map(key -> key.row[column.index()]).toArray(String[]::new))
        .toArray();
  }
}
