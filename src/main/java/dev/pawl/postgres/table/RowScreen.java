package dev.pawl.postgres.table;

import static java.util.Objects.requireNonNull;

import dev.pawl.catalog.Column;
import dev.pawl.checkpoint.PlacedChange;
import dev.pawl.model.ColumnType;
import dev.pawl.model.DecodedRecord;
import dev.pawl.model.RowImage;
import dev.pawl.model.Stop;
import dev.pawl.model.StopCode;
import dev.pawl.model.TableName;
import dev.pawl.plan.KeyPlan;
import dev.pawl.plan.RefusalPolicy;
import dev.pawl.plan.TableWrite;
import dev.pawl.postgres.jdbc.ArrayRows;
import dev.pawl.postgres.jdbc.Db;
import dev.pawl.rule.UnchangedValueResolver;
import dev.pawl.rule.Version;
import dev.pawl.schema.RowMapping;
import java.util.ArrayList;
import java.util.IdentityHashMap;
import java.util.List;
import java.util.Set;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * Asks PostgreSQL which rows of a write it would refuse for their own values: by a column's type,
 * or by a mirror's CHECK and NOT NULL constraints. A write itself fails at the first, and does not
 * name it.
 */
public final class RowScreen {
  /**
   * The driver would take a question mark for a parameter. PostgreSQL 18 has constraints that are
   * not enforced.
   */
  private static final String CONSTRAINTS =
      """
      SELECT format('SQLSTATE 23502, table %s, column %s', relname, attname), format('%I IS NOT NULL', attname), ARRAY[attname::text]
      FROM pg_class c JOIN pg_attribute ON attrelid = c.oid WHERE c.oid = ?::oid AND attnotnull AND attnum > 0
      UNION ALL
      SELECT format('SQLSTATE 23514, constraint %s, table %s', conname, relname), pg_get_expr(conbin, conrelid),
        ARRAY(SELECT coalesce(attname::text, '') FROM unnest(conkey) AS part(number) LEFT JOIN pg_attribute ON (attrelid, attnum) = (conrelid, number))
      FROM pg_class c JOIN pg_constraint k ON conrelid = c.oid
      WHERE c.oid = ?::oid AND contype = 'c' AND strpos(pg_get_expr(conbin, conrelid), chr(63)) = 0
        AND to_jsonb(k)->>'conenforced' IS DISTINCT FROM 'false'
      """;

  /** Tells the record that a version came from, by its partition's origin and its offset. */
  record Provenance(int origin, long offset) {
    static Provenance of(Version version) {
      return new Provenance(version.origin(), version.offset());
    }

    static Provenance of(PlacedChange placed) {
      return new Provenance(placed.origin(), placed.record().offset());
    }
  }

  private record Constraint(String description, String condition, List<String> columns) {}

  /**
   * A row as its record has it, with {@link RowImage#UNCHANGED} wherever it may keep a stored
   * value.
   */
  private record Sent(DecodedRecord record, @Nullable String[] row) {
    @Nullable String value(Column column) {
      return RowImage.UNCHANGED.equals(row[column.index()]) ? null : row[column.index()];
    }
  }

  private final Db db;
  private final Table table;
  private final TableWrite write;
  private final IdentityHashMap<DecodedRecord, Stop> refusals = new IdentityHashMap<>();
  private List<Sent> rows;

  public RowScreen(Db db, Table table, TableWrite write) {
    this.db = db;
    this.table = table;
    this.write = write;
    rows = table.state.lacksKey() ? ofEntries() : ofKeys();
  }

  /** A refusal that is {@code betweenRows} may yet be lifted by a record of another partition. */
  public static Stop refusedRow(TableName table, String why, boolean betweenRows) {
    String problem = table + " refused the row (" + why + ")";
    if (betweenRows) {
      return new Stop(
              StopCode.UNSTORABLE_VALUE,
              problem + ", and no other partition has brought a change that lets it in",
              "set transaction.topic, so that related rows are written together; or fix the target's rows, drop the constraint, or set errors.tolerance=all")
          .awaitingOtherPartitions();
    }
    return new Stop(
        StopCode.UNSTORABLE_VALUE,
        problem,
        "relax the constraint and restart the task, or fix the row at the source and skip this record or set errors.tolerance=all");
  }

  /**
   * Each check sees only the rows that have passed those before it, so that its casts are safe.
   *
   * @param isAlone whether no other table is written, whose new rows a trigger might look at
   * @param expectsConflicts whether rows are likely to stand in each other's way
   */
  public IdentityHashMap<DecodedRecord, Stop> refusals(
      RefusalPolicy policy, boolean isAlone, boolean expectsConflicts) {
    Stream.concat(
            table.columns.stream()
                .filter(column -> !column.type().equals(ColumnType.TEXT))
                .map(column -> LosslessCastCheck.validity(db, column)),
            LosslessCastCheck.ofAll(write.casts()).stream())
        .forEach(this::check);
    Relation mirror = table.named;
    if (!(table.storage instanceof MirrorStorage storage)
        || table.state.lacksKey()
        || mirror == null) {
      return refusals;
    }
    // A trigger can fix a row before its constraints see it.
    if (!mirror.hasTriggers()) {
      db.list(
              CONSTRAINTS,
              row -> new Constraint(row.getString(1), row.getString(2), Db.strings(row, 3)),
              mirror.oid(),
              mirror.oid())
          .forEach(this::check);
    }
    if (isAlone && (expectsConflicts || mirror.hasTriggers())) {
      new TrialWrite(db, storage, policy, refusals).run(write, expectsConflicts);
    }
    return refusals;
  }

  private void check(LosslessCastCheck check) {
    refuse(
        rows,
        check.refusal(table),
        check.failing(),
        List.of((Object) values(rows, check.column())));
  }

  private void check(Constraint constraint) {
    List<Column> columns =
        table.columns.stream()
            .filter(column -> constraint.columns().contains(column.name()))
            .toList();
    if (columns.size() < constraint.columns().size()) {
      return;
    }
    List<Sent> complete =
        rows.stream()
            .filter(
                sent ->
                    columns.stream()
                        .noneMatch(column -> RowImage.UNCHANGED.equals(sent.row()[column.index()])))
            .toList();
    ArrayRows<Integer> typed =
        new ArrayRows<>(IntStream.range(0, complete.size()).boxed().toList())
            .add("_pawl_place", "integer", place -> place);
    columns.forEach(
        column ->
            typed.addTexts(
                column.sql(), column.attribute().definition(), values(complete, column)));
    refuse(
        complete,
        refusedRow(table.name, constraint.description(), false),
        "SELECT _pawl_place FROM (%s) m WHERE NOT (%s)"
            .formatted(typed.sql(), constraint.condition()),
        typed.parameters());
  }

  private static @Nullable String[] values(List<Sent> among, Column column) {
    return among.stream().map(sent -> sent.value(column)).toArray(String[]::new);
  }

  private void refuse(List<Sent> among, Stop why, String placesQuery, List<Object> parameters) {
    int before = refusals.size();
    db.each(
        placesQuery,
        place -> refusals.putIfAbsent(among.get(place.getInt(1)).record(), why),
        parameters.toArray());
    if (refusals.size() > before) {
      rows = rows.stream().filter(sent -> !refusals.containsKey(sent.record())).toList();
    }
  }

  private List<Sent> ofEntries() {
    return write.entries().stream()
        .filter(entry -> !entry.truncated())
        .map(entry -> new Sent(entry.placed().record(), entry.row()))
        .toList();
  }

  /** Only a change that applies can be a bad one. */
  private List<Sent> ofKeys() {
    Set<Provenance> written =
        write.keys().stream()
            .flatMap(key -> key.steps().stream())
            .map(KeyPlan.Step::version)
            .filter(version -> version.isLive() && version.repair() == 0)
            .map(Provenance::of)
            .collect(Collectors.toSet());
    List<Sent> sent = new ArrayList<>();
    for (PlacedChange placed : write.changes()) {
      RowImage after = placed.change().after();
      if (after != null && written.contains(Provenance.of(placed))) {
        RowMapping mapping =
            table
                .schema
                .mapperOf(requireNonNull(placed.change().source()))
                .find(after.shape(), placed)
                .value();
        @Nullable String[] row = mapping.row(after).value();
        for (int place :
            mapping.hidesToast() && UnchangedValueResolver.mayHideToast(placed)
                ? mapping.doubtfulPlaces(row)
                : new int[0]) {
          row[place] = RowImage.UNCHANGED;
        }
        sent.add(new Sent(placed.record(), row));
      }
    }
    return sent;
  }
}
