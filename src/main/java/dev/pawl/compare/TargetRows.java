package dev.pawl.compare;

import dev.pawl.catalog.Column;
import dev.pawl.catalog.Identifiers;
import dev.pawl.model.ColumnType;
import dev.pawl.model.InputException;
import dev.pawl.postgres.jdbc.ArrayRows;
import dev.pawl.postgres.jdbc.Db;
import dev.pawl.postgres.keyless.LedgerRepair;
import dev.pawl.postgres.table.Table;
import dev.pawl.source.ReadPoint;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * The target's side of a {@link TablePair}. Its methods work in the open transaction, and
 * statements call a row {@code v}.
 *
 * @param shard the value of each shard column in the rows that are compared
 */
public record TargetRows(
    Db db, Table table, List<ComparedColumn> columns, Map<Column, String> shard) {
  /**
   * What a look at one key found. The arrays have an element for each compared column; a hash is 0
   * where the row is absent.
   */
  public record Look(
      boolean inSource,
      boolean inTarget,
      boolean[] differs,
      int[] sourceHashes,
      int[] targetHashes) {
    public boolean matches() {
      return IntStream.range(0, differs.length).noneMatch(i -> differs[i]);
    }
  }

  /** A key that is too long must not be cut to another's, nor one that is too large be an error. */
  static ColumnType widest(ColumnType type) {
    return type.isInteger() ? type.like("bigint") : type.unlimited();
  }

  static void limitWorkers(Db db, Pace pace) {
    if (pace.inBackground()) {
      db.update("SET LOCAL max_parallel_workers_per_gather = 0");
    }
  }

  public List<ComparedColumn> key() {
    return columns.stream().filter(compared -> compared.column().key()).toList();
  }

  /** The columns that a row which is written from the source has values for. */
  public List<Column> written() {
    return Stream.concat(columns.stream().map(ComparedColumn::column), shard.keySet().stream())
        .toList();
  }

  public Set<String> writtenNames() {
    return written().stream().map(Column::name).collect(Collectors.toSet());
  }

  /** The condition that a row belongs to the shard. */
  public String among() {
    return Stream.concat(
            Stream.of("true"),
            shard.entrySet().stream()
                .map(part -> "v." + part.getKey().sql() + " = " + db.literal(part.getValue())))
        .collect(Collectors.joining(" AND "));
  }

  /** The text by which rows without a key are compared. */
  public String content(String alias) {
    return "(ROW("
        + Identifiers.join(
            columns, column -> column.comparableStored(alias + "." + column.column().sql()))
        + ")::text COLLATE \"C\")";
  }

  private String live() {
    return table.storage.latestSql() + " v WHERE " + table.storage.live("v") + " AND " + among();
  }

  int buckets() {
    // A table that was never analysed has no count, but it has a size.
    return Fingerprints.bucketsFor(
        db.number(
            "SELECT sum(greatest(reltuples, pg_relation_size(oid) / 200))::bigint FROM pg_class WHERE oid = ?::regclass OR oid IN (SELECT relid FROM pg_partition_tree(?::regclass))",
            table.storage.sql(),
            table.storage.sql()));
  }

  /** The point matters only without a key; see {@link LedgerRepair#rowsAt}. */
  private Fingerprints fingerprints(@Nullable ReadPoint point) {
    String hashes =
        Fingerprints.columns(
            columns, column -> column.hashedInTarget("v." + column.column().sql()));
    return new Fingerprints(
        db,
        table.state.lacksKey()
            ? "(SELECT %s, _pawl_weight AS weight FROM %s v WHERE %s)"
                .formatted(hashes, LedgerRepair.rowsAt(table, point), among())
            : "(SELECT %s, 1 AS weight, ARRAY[%s] AS key FROM %s)"
                .formatted(
                    hashes,
                    Identifiers.join(
                        key(), column -> "v." + column.column().sql() + "::text COLLATE \"C\""),
                    live()));
  }

  Fingerprints.Sums sums(int buckets, @Nullable ReadPoint point, Pace pace) {
    limitWorkers(db, pace);
    return db.list(
            fingerprints(point).sumsSql(buckets, !table.state.lacksKey()),
            row -> Fingerprints.readSums(row.getBytes(1), buckets))
        .get(0);
  }

  Spool<Fingerprints.Row> list(int[] chosen, int buckets) {
    return fingerprints(null).list(chosen, buckets, "target");
  }

  /** The condition that a row without a key is in some buckets. */
  String isInBuckets(int[] chosen, int buckets) {
    return Fingerprints.isAmong(
        Fingerprints.hashOf(
            columns.stream()
                .map(column -> column.hashedInTarget("v." + column.column().sql()))
                .toList()),
        chosen,
        buckets);
  }

  /** Compares the values of some keys with those that the source has for them. */
  public List<Look> look(List<List<String>> keys, List<RowReader.@Nullable Row> rows) {
    ArrayRows<Integer> sent =
        new ArrayRows<>(IntStream.range(0, keys.size()).boxed().toList())
            .add("n", "integer", place -> place);
    List<String> match = new ArrayList<>();
    for (ComparedColumn column : key()) {
      int part = match.size();
      sent.add("k" + part, "text", place -> keys.get(place).get(part));
      match.add(
          "v." + column.column().sql() + " = s.k" + part + "::" + widest(column.column().type()));
    }
    for (int i = 0; i < columns.size(); i++) {
      int at = i;
      sent.addTexts(
          columns.get(i).column().staged(),
          "text",
          rows.stream().map(row -> row == null ? null : row.values()[at]).toArray(String[]::new));
    }
    String sql =
        "SELECT s.n, v._pawl_found, ARRAY[%s], ARRAY[%s] FROM (%s) s LEFT JOIN LATERAL (SELECT true AS _pawl_found, * FROM %s AND %s OFFSET 0) v ON true ORDER BY 1"
            .formatted(
                Identifiers.join(
                    columns,
                    column ->
                        column.comparableSent(db, "s." + column.column().staged())
                            + " IS DISTINCT FROM "
                            + column.comparableStored("v." + column.column().sql())),
                Identifiers.join(
                    columns,
                    column ->
                        "coalesce(hashtext(v."
                            + column.column().sql()
                            + "::text COLLATE \"C\"), 0) | 1"),
                sent.sql(),
                live(),
                String.join(" AND ", match));
    List<Look> looks =
        db.list(
            sql,
            row ->
                look(
                    rows.get(row.getInt(1)),
                    row.getBoolean(2),
                    (Boolean[]) row.getArray(3).getArray(),
                    (Integer[]) row.getArray(4).getArray()),
            sent.parameters().toArray());
    if (looks.size() > keys.size()) {
      throw new InputException("two rows of " + table.name + " have one key. Delete one of them");
    }
    return looks;
  }

  private static Look look(
      RowReader.@Nullable Row sent, boolean inTarget, Boolean[] differing, Integer[] hashes) {
    Look look =
        new Look(
            sent != null,
            inTarget,
            new boolean[hashes.length],
            new int[hashes.length],
            new int[hashes.length]);
    for (int i = 0; i < hashes.length; i++) {
      look.differs[i] = differing[i] || inTarget != (sent != null);
      look.sourceHashes[i] = sent == null ? 0 : 2 * Objects.hashCode(sent.values()[i]) + 1;
      look.targetHashes[i] = inTarget ? hashes[i] : 0;
    }
    return look;
  }
}
