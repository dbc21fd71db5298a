package dev.pawl.postgres.table;

import static java.util.Objects.requireNonNull;

import dev.pawl.catalog.Identifiers;
import dev.pawl.checkpoint.PlacedChange;
import dev.pawl.model.DecodedRecord;
import dev.pawl.model.Stop;
import dev.pawl.plan.KeyPlan;
import dev.pawl.plan.TableWrite;
import dev.pawl.postgres.jdbc.Db;
import dev.pawl.postgres.jdbc.SqlFailure;
import dev.pawl.postgres.table.RowScreen.Provenance;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.HashSet;
import java.util.IdentityHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.SortedMap;
import java.util.TreeMap;
import java.util.stream.Collectors;
import java.util.stream.IntStream;

/**
 * Writes a mirror's changes one at a time within the server, and undoes them. That shows every
 * record that is refused where a trigger has a say, which no query could.
 *
 * @param refusals the records that are known to be refused, which are left out
 */
record TrialWrite(Db db, MirrorStorage mirror, IdentityHashMap<DecodedRecord, Stop> refusals) {
  /**
   * The trial ends at a row that another stands in the way of, since the later rows may depend on
   * what becomes of that one.
   */
  private static final String LOOP =
      """
      DECLARE
        _pawl_steps refcursor := 'pawl_steps'; _pawl_step record; _pawl_refused text[] := '{}';
        _pawl_context text; _pawl_constraint text; _pawl_table text; _pawl_column text;
      BEGIN
        LOOP
          FETCH _pawl_steps INTO _pawl_step;
          EXIT WHEN NOT FOUND;
          BEGIN
            IF _pawl_step.deleted THEN %s; ELSE %s; END IF;
          EXCEPTION
            WHEN unique_violation OR exclusion_violation OR foreign_key_violation OR restrict_violation THEN EXIT;
            WHEN data_exception OR integrity_constraint_violation THEN
              GET STACKED DIAGNOSTICS _pawl_context = PG_EXCEPTION_CONTEXT, _pawl_constraint = CONSTRAINT_NAME, _pawl_table = TABLE_NAME, _pawl_column = COLUMN_NAME;
              _pawl_refused := _pawl_refused || json_build_array(_pawl_step.place, split_part(_pawl_context, chr(10), 1) LIKE '%%RAISE%%',
                SQLSTATE, nullif(_pawl_constraint, ''), nullif(_pawl_table, ''), nullif(_pawl_column, ''))::text;

          END;
        END LOOP;
        PERFORM set_config('pawl.refused', _pawl_refused::text, true);
      END
      """;

  private static final String REFUSED =
      "SELECT (r->>0)::int, (r->>1)::boolean, r->>2, r->>3, r->>4, r->>5 FROM unnest(current_setting('pawl.refused')::json[]) AS r";

  private record Step(DecodedRecord record, UnnestEncoder.Item item) {}

  /**
   * Adds to the refusals, as far as it is certain that each record by itself would meet the same.
   */
  void run(TableWrite write) {
    List<Step> steps = isFaithful() ? inOrder(write) : List.of();
    if (steps.isEmpty()) {
      return;
    }
    int certain = steps.size();
    for (Map.Entry<Integer, String> refused : tryOut(steps).entrySet()) {
      int place = refused.getKey();
      if (place < certain) {
        refusals.putIfAbsent(
            steps.get(place).record(),
            RowScreen.refusedRow(mirror.table().name, refused.getValue()));
        certain = Math.min(certain, firstInDoubt(steps, place));
      }
    }
  }

  /**
   * With a foreign key a row may wait instead, a partition that it lacks is made for it, and a
   * deferred constraint judges several rows together.
   */
  private boolean isFaithful() {
    Relation relation = requireNonNull(mirror.relation());
    return mirror.table().foreignKeys.isEmpty()
        && !relation.isPartitioned()
        && !db.exists(
            "SELECT FROM pg_constraint WHERE conrelid = ?::oid AND condeferrable", relation.oid());
  }

  /**
   * The steps in the order of their records, up to one that may have values of a refused record.
   * Returns none if some version does not tell its record.
   */
  private List<Step> inOrder(TableWrite write) {
    Map<Provenance, List<UnnestEncoder.Item>> byRecord =
        UnnestEncoder.itemsOf(write.keys(), true).stream()
            .collect(Collectors.groupingBy(item -> Provenance.of(item.step().version())));
    List<Step> steps = new ArrayList<>();
    for (PlacedChange placed : write.changes()) {
      List<UnnestEncoder.Item> own =
          Objects.requireNonNullElse(byRecord.remove(Provenance.of(placed)), List.of());
      if (own.stream().map(UnnestEncoder.Item::key).distinct().count() < own.size()) {
        return List.of();
      }
      // A record that changes a key removes the old row first.
      own.stream()
          .sorted(Comparator.comparing(item -> item.step().version().isLive()))
          .forEach(item -> steps.add(new Step(placed.record(), item)));
    }
    Set<KeyPlan> spoiled = new HashSet<>();
    List<Step> sound = new ArrayList<>();
    for (Step step : byRecord.isEmpty() ? steps : List.<Step>of()) {
      if (refusals.containsKey(step.record())) {
        spoiled.add(step.item().key());
      } else if (spoiled.contains(step.item().key())) {
        break;
      } else {
        sound.add(step);
      }
    }
    return sound;
  }

  /**
   * The first place at which the trial may have gone astray, since it planned on a step that was
   * refused.
   */
  private static int firstInDoubt(List<Step> steps, int refused) {
    Step step = steps.get(refused);
    boolean isHalf =
        IntStream.of(refused - 1, refused + 1)
            .anyMatch(
                other ->
                    other >= 0
                        && other < steps.size()
                        && steps.get(other).record().isSameAs(step.record()));
    if (isHalf) {
      return refused + 1;
    }
    return step.item().last()
        ? steps.size()
        : IntStream.range(refused + 1, steps.size())
            .filter(later -> steps.get(later).item().key().equals(step.item().key()))
            .findFirst()
            .orElse(steps.size());
  }

  /** Returns why each step was refused that was, by its place. */
  private SortedMap<Integer, String> tryOut(List<Step> steps) {
    RowSource rows =
        new UnnestEncoder(mirror.table(), steps.stream().map(Step::item).toList()).asChanges();
    String values =
        Identifiers.join(
            mirror.table().columns, column -> "_pawl_step.%1$s AS %1$s".formatted(column.staged()));
    RowSource one =
        new RowSource(
            "SELECT " + values + (rows.kept().isEmpty() ? "" : ", _pawl_step.kept AS kept"),
            List.of(),
            rows.kept(),
            true);
    SortedMap<Integer, String> refused = new TreeMap<>();
    return db.withDefaultPlanner(
        () ->
            db.inSavepoint(
                () -> {
                  db.queue("SET CONSTRAINTS ALL DEFERRED");
                  db.queue(
                      "DECLARE pawl_steps NO SCROLL CURSOR FOR SELECT *, row_number() OVER () - 1 AS place FROM ("
                          + rows.sql()
                          + ") s",
                      rows.parameters().toArray());
                  db.execute(
                      "DO "
                          + db.literal(
                              LOOP.formatted(mirror.deleteSql(one), mirror.upsertSql(one))));
                  db.each(
                      REFUSED,
                      row ->
                          refused.put(
                              row.getInt(1),
                              SqlFailure.describe(
                                  row.getBoolean(2),
                                  row.getString(3),
                                  row.getString(4),
                                  row.getString(5),
                                  row.getString(6))));
                  db.backToSavepoint();
                  return refused;
                }));
  }
}
