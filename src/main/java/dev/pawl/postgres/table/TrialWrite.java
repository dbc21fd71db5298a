package dev.pawl.postgres.table;

import dev.pawl.catalog.Identifiers;
import dev.pawl.postgres.jdbc.Db;
import dev.pawl.postgres.jdbc.SqlFailure;
import java.util.List;
import java.util.function.BiConsumer;

/**
 * Writes a mirror's changes one at a time within the server, and undoes them. That shows every
 * record that is refused where a trigger has a say, which no query could.
 */
record TrialWrite(Db db, MirrorStorage mirror) {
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

  /**
   * Whether a trial would go as the records do when each is written by itself. With a foreign key a
   * row may wait instead, and a partition that it lacks is made for it.
   */
  static boolean suits(Table table) {
    return table.foreignKeys.isEmpty() && table.named != null && !table.named.isPartitioned();
  }

  /**
   * Takes the steps in the order of their records, and tells the place of each refused one, and
   * why.
   */
  void run(List<UnnestEncoder.Item> steps, BiConsumer<Integer, String> refused) {
    RowSource rows = new UnnestEncoder(mirror.table(), steps).asChanges();
    String values =
        Identifiers.join(
            mirror.table().columns, column -> "_pawl_step.%1$s AS %1$s".formatted(column.staged()));
    RowSource one =
        new RowSource(
            "SELECT " + values + (rows.kept().isEmpty() ? "" : ", _pawl_step.kept AS kept"),
            List.of(),
            rows.kept(),
            true);
    db.withDefaultPlanner(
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
                          refused.accept(
                              row.getInt(1),
                              SqlFailure.describe(
                                  row.getBoolean(2),
                                  row.getString(3),
                                  row.getString(4),
                                  row.getString(5),
                                  row.getString(6))));
                  db.backToSavepoint();
                  return true;
                }));
  }
}
