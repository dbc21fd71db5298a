package dev.pawl.postgres.table;

import static java.util.Objects.requireNonNull;

import dev.pawl.catalog.Identifiers;
import dev.pawl.checkpoint.PlacedChange;
import dev.pawl.model.DecodedRecord;
import dev.pawl.model.Stop;
import dev.pawl.plan.Decision;
import dev.pawl.plan.KeyPlan;
import dev.pawl.plan.RefusalPolicy;
import dev.pawl.plan.TableWrite;
import dev.pawl.postgres.jdbc.Db;
import dev.pawl.postgres.jdbc.SqlFailure;
import dev.pawl.postgres.table.RowScreen.Provenance;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.HashSet;
import java.util.IdentityHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.stream.Collectors;

/**
 * Writes a mirror's changes one at a time within the server, and undoes them. That shows every
 * record that is refused where a trigger or another row has a say, which no query could.
 *
 * @param refusals the records that are known to be refused, which are left out
 */
record TrialWrite(
    Db db,
    MirrorStorage mirror,
    RefusalPolicy policy,
    IdentityHashMap<DecodedRecord, Stop> refusals) {
  /** A record that must wait for another row holds back the rest of its partition. */
  private static final String LOOP =
      """
      DECLARE
        _pawl_steps refcursor := 'pawl_steps'; _pawl_step record; _pawl_refused text[] := '{}'; _pawl_held integer[] := '{}';
        _pawl_context text; _pawl_constraint text; _pawl_table text; _pawl_column text;
      BEGIN
        LOOP
          FETCH _pawl_steps INTO _pawl_step;
          EXIT WHEN NOT FOUND;
          CONTINUE WHEN _pawl_step.origin = ANY (_pawl_held);
          BEGIN
            IF _pawl_step.deleted THEN %s; ELSE %s; END IF;
          EXCEPTION WHEN data_exception OR integrity_constraint_violation THEN
            GET STACKED DIAGNOSTICS _pawl_context = PG_EXCEPTION_CONTEXT, _pawl_constraint = CONSTRAINT_NAME, _pawl_table = TABLE_NAME, _pawl_column = COLUMN_NAME;
            _pawl_refused := _pawl_refused || json_build_array(_pawl_step.place, split_part(_pawl_context, chr(10), 1) LIKE '%%RAISE%%',
              SQLSTATE, nullif(_pawl_constraint, ''), nullif(_pawl_table, ''), nullif(_pawl_column, ''))::text;
            IF _pawl_step.would_wait AND SQLSTATE = ANY ('{%s}') THEN _pawl_held := _pawl_held || _pawl_step.origin; END IF;
          END;
        END LOOP;
        CLOSE _pawl_steps;
        PERFORM set_config('pawl.refused', _pawl_refused::text, true);
      END
      """;

  private static final String REFUSED =
      "SELECT (r->>0)::int, (r->>1)::boolean, r->>2, r->>3, r->>4, r->>5 FROM unnest(current_setting('pawl.refused')::json[]) AS r";

  /**
   * One version of one key.
   *
   * @param isHalf whether its record changes a key, and so has another step
   */
  private record Step(PlacedChange placed, UnnestEncoder.Item item, boolean isHalf) {
    DecodedRecord record() {
      return placed.record();
    }
  }

  /**
   * What a trial came to.
   *
   * @param refusedAgain the conflicts that were still there after all other steps
   */
  private record Outcome(IdentityHashMap<Step, Stop> refused, Set<Step> refusedAgain) {
    /** A batch writes only each key's last version, and so gets past a conflict that is brief. */
    boolean isLasting(Step conflict) {
      return conflict.item().last() && refusedAgain.contains(conflict);
    }
  }

  /**
   * Adds to the refusals, as far as it is certain that each record by itself would meet the same.
   */
  void run(TableWrite write, boolean expectsConflicts) {
    List<Step> steps = isFaithful() ? inOrder(write) : List.of();
    if (steps.isEmpty()) {
      return;
    }
    Outcome outcome =
        tryOut(steps.stream().filter(step -> !refusals.containsKey(step.record())).toList());
    Set<KeyPlan> spoiled = new HashSet<>();
    Set<Integer> held = new HashSet<>();
    for (Step step : steps) {
      if (held.contains(step.placed().origin())) {
        spoiled.add(step.item().key());
        continue;
      }
      Stop known = refusals.get(step.record());
      if (known == null && spoiled.contains(step.item().key())) {
        // This step was planned on one that did not happen.
        return;
      }
      Stop refusal = known != null ? known : outcome.refused().get(step);
      if (refusal == null) {
        continue;
      }
      if (isConflict(refusal) && !(expectsConflicts && outcome.isLasting(step))) {
        return;
      }
      refusals.put(step.record(), refusal);
      spoiled.add(step.item().key());
      if (step.isHalf() && known == null) {
        return;
      }
      if (isConflict(refusal) && wouldWait(step)) {
        held.add(step.placed().origin());
      } else if (!(policy.decide(step.record(), refusal) instanceof Decision.Reject)) {
        // The trial went on where the batch will not.
        return;
      }
    }
  }

  private static boolean isConflict(Stop refusal) {
    return refusal.awaits() == Stop.Awaits.ANOTHER_PARTITION;
  }

  private boolean wouldWait(Step step) {
    return !policy.isSettled(step.record());
  }

  /**
   * With a foreign key a row may wait instead, a partition that it lacks is made for it, and a
   * deferred constraint judges several rows together. A new identity takes a statement of its own.
   */
  private boolean isFaithful() {
    Relation relation = requireNonNull(mirror.relation());
    return mirror.table().foreignKeys.isEmpty()
        && !relation.isPartitioned()
        && mirror.assignable().equals(mirror.table().updatable(mirror.table().columns))
        && !db.exists(
            "SELECT FROM pg_constraint WHERE conrelid = ?::oid AND condeferrable", relation.oid());
  }

  /** The steps in the order of their records, or none if some version does not tell its record. */
  private static List<Step> inOrder(TableWrite write) {
    Map<Provenance, List<UnnestEncoder.Item>> byRecord =
        UnnestEncoder.itemsOf(write.keys(), true).stream()
            .collect(Collectors.groupingBy(item -> Provenance.of(item.step().version())));
    List<Step> steps = new ArrayList<>();
    for (PlacedChange placed : write.changes()) {
      List<UnnestEncoder.Item> own =
          Objects.requireNonNullElse(byRecord.remove(Provenance.of(placed)), List.of());
      if (own.size() > 1
          && own.stream().map(UnnestEncoder.Item::key).distinct().count() < own.size()) {
        return List.of();
      }
      // A record that changes a key removes the old row first.
      own.stream()
          .sorted(Comparator.comparing(item -> item.step().version().isLive()))
          .forEach(item -> steps.add(new Step(placed, item, own.size() > 1)));
    }
    return byRecord.isEmpty() ? steps : List.of();
  }

  private Outcome tryOut(List<Step> steps) {
    return db.withDefaultPlanner(
        () ->
            db.inSavepoint(
                () -> {
                  db.queue("SET CONSTRAINTS ALL DEFERRED");
                  IdentityHashMap<Step, Stop> refused = write(steps);
                  List<Step> conflicts =
                      steps.stream()
                          .filter(
                              step -> refused.containsKey(step) && isConflict(refused.get(step)))
                          .toList();
                  Outcome outcome =
                      new Outcome(
                          refused, conflicts.isEmpty() ? Set.of() : write(conflicts).keySet());
                  db.backToSavepoint();
                  return outcome;
                }));
  }

  /** Returns why each step was refused that was. */
  private IdentityHashMap<Step, Stop> write(List<Step> steps) {
    RowSource rows =
        new UnnestEncoder(mirror.table(), steps.stream().map(Step::item).toList())
            .with(
                "deleted",
                "boolean",
                steps.stream().map(step -> !step.item().step().version().isLive()))
            .with("origin", "integer", steps.stream().map(step -> step.placed().origin()))
            .with("would_wait", "boolean", steps.stream().map(this::wouldWait))
            .asValues(mirror.table().columns);
    String values =
        Identifiers.join(
            mirror.table().columns, column -> "_pawl_step.%1$s AS %1$s".formatted(column.staged()));
    RowSource one =
        new RowSource(
            "SELECT " + values + (rows.kept().isEmpty() ? "" : ", _pawl_step.kept AS kept"),
            List.of(),
            rows.kept(),
            true);
    String loop =
        LOOP.formatted(
            mirror.deleteSql(one),
            mirror.upsertSql(one),
            String.join(",", SqlFailure.BETWEEN_ROWS));
    db.queue(
        "DECLARE pawl_steps NO SCROLL CURSOR FOR SELECT *, row_number() OVER () - 1 AS place FROM ("
            + rows.sql()
            + ") s",
        rows.parameters().toArray());
    db.execute("DO " + db.literal(loop));
    IdentityHashMap<Step, Stop> refused = new IdentityHashMap<>();
    db.each(REFUSED, row -> refused.put(steps.get(row.getInt(1)), refusal(row)));
    return refused;
  }

  private Stop refusal(ResultSet row) throws SQLException {
    String state = row.getString(3);
    return RowScreen.refusedRow(
        mirror.table().name,
        SqlFailure.describe(
            row.getBoolean(2), state, row.getString(4), row.getString(5), row.getString(6)),
        SqlFailure.BETWEEN_ROWS.contains(state));
  }
}
