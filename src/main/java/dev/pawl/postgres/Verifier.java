package dev.pawl.postgres;

import dev.pawl.core.Code;
import dev.pawl.core.ColumnType;
import dev.pawl.core.Refusal;
import dev.pawl.core.Stop;
import dev.pawl.core.TableName;
import dev.pawl.postgres.Table.Column;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.function.BiConsumer;
import java.util.function.Consumer;
import java.util.stream.Collectors;

/** Checks one table against its own invariants, and against its source. */
public final class Verifier {
  private static final int PAGE = 2_000;

  private final Db db;
  private final Table table;

  public Verifier(Db db, TableName name) {
    this.db = db;
    Table found = Format.isInstalled(db) ? Table.load(db, name) : null;
    if (found == null || !found.isBuilt()) {
      throw new Refusal("Pawl keeps no table " + name + " here. `pawl status` lists those it does");
    }
    table = found;
  }

  /** The key's columns, as the source names them. */
  public List<String> key() {
    return table.key.stream().map(Column::alias).toList();
  }

  /** Each broken invariant, starting with its code. */
  public List<String> faults() {
    try {
      table.requireSound();
    } catch (Stop stop) {
      return List.of(stop.getMessage());
    }
    List<String> faults = new ArrayList<>();
    String versions = table.sql(Names.VERSIONS) + " v";
    count(
        faults,
        Code.TARGET_AHEAD_OF_CHECKPOINT,
        "versions came from offsets that their checkpoints have not reached",
        versions
            + " JOIN pawl.checkpoints c ON c.origin = _pawl_origin AND c.connector = "
            + db.literal(Objects.toString(table.connector, ""))
            + " WHERE _pawl_offset >= next_offset");
    if (table.state.mirror) {
      count(
          faults,
          Code.INVALID_TARGET_KEY_OR_STATE,
          "keys are live in only one of the mirror and its versions",
          versions
              + " WHERE _pawl_deleted = EXISTS (SELECT FROM "
              + table.dataSql()
              + " m WHERE "
              + table.sameKey("m", "v")
              + ")");
    } else if (!table.payload.isEmpty()) {
      count(
          faults,
          Code.INVALID_TARGET_KEY_OR_STATE,
          "tombstones have a payload",
          versions + " WHERE _pawl_deleted AND " + StoredVersions.anySet("v", table.payload));
    }
    if (table.state.history && table.history != null) {
      count(
          faults,
          Code.INVALID_TARGET_KEY_OR_STATE,
          "keys differ from their last history row",
          History.outOfStep(table));
    }
    return faults;
  }

  private void count(List<String> faults, Code code, String what, String from) {
    long count = db.number("SELECT count(*) FROM " + from);
    if (count > 0) {
      faults.add(code + ": " + count + " " + what + " in " + table.name);
    }
  }

  /** Whether the relation that holds the values is there at all. */
  public boolean isComparable() {
    return !table.key.isEmpty();
  }

  /** The source's columns that the target lacks. */
  public List<String> missingColumns(SourceTable source) {
    return source.columns().keySet().stream()
        .filter(name -> !table.stored().containsKey(Names.column(name)))
        .toList();
  }

  /**
   * Compares every row, and looks again at the keys that differ for as long as that may be lag.
   *
   * @param report takes a line for each key that never matched
   * @return how many there are
   */
  public long compare(SourceTable source, Duration patience, Consumer<String> report) {
    Map<String, ColumnType> types =
        table.columns.stream().collect(Collectors.toMap(Column::alias, Column::type));
    Stage stage =
        new Stage(
            db,
            table,
            source.columns().keySet().stream()
                .map(name -> table.column(Names.column(name)))
                .toList());
    BiConsumer<List<String[]>, Stage> read =
        (keys, into) ->
            into.fill(
                sink -> {
                  source.read(types, keys, sink);
                  return true;
                });
    read.accept(List.of(), stage);
    String keys = Names.join(table.key, Column::staged);
    db.update(
        "ANALYZE "
            + Stage.NAME
            + "; CREATE TEMP TABLE pawl_differing ON COMMIT DROP AS SELECT row_number() OVER (ORDER BY "
            + keys
            + ") AS id, * FROM ("
            + differing(stage, "true")
            + ") AS found; CREATE INDEX ON pawl_differing (id)");
    long deadline = System.nanoTime() + patience.toNanos();
    while (System.nanoTime() < deadline && db.exists("SELECT FROM pawl_differing")) {
      db.update("SELECT pg_sleep(0.25)");
      for (long from = nextAfter(0); from > 0; from = nextAfter(from + PAGE - 1)) {
        String page = "pawl_differing WHERE id BETWEEN " + from + " AND " + (from + PAGE - 1);
        db.update("DELETE FROM " + Stage.NAME);
        read.accept(
            table.key.stream()
                .map(
                    column ->
                        db.texts(
                                "SELECT "
                                    + column.staged()
                                    + "::text FROM "
                                    + page
                                    + " ORDER BY id")
                            .toArray(String[]::new))
                .toList(),
            stage);
        String inPage =
            "("
                + Names.join(table.key, column -> "d." + column.sql())
                + ") IN (SELECT "
                + keys
                + " FROM "
                + page
                + ")";
        db.update(
            "DELETE FROM "
                + page
                + " AND ("
                + keys
                + ") NOT IN (SELECT "
                + keys
                + " FROM ("
                + differing(stage, inPage)
                + ") AS still)");
      }
    }
    db.each(
        PAGE,
        "SELECT concat_ws(', ', " + keys + ") || ': ' || how FROM pawl_differing ORDER BY id",
        row -> report.accept(row.getString(1)));
    return db.number("SELECT count(*) FROM pawl_differing");
  }

  private long nextAfter(long id) {
    return db.number("SELECT min(id) FROM pawl_differing WHERE id > ?", id);
  }

  /** The keys at which the stage and the live rows that meet a condition differ, and how. */
  private String differing(Stage stage, String among) {
    String changed =
        stage.columns.stream()
            .filter(column -> !column.key())
            .map(
                column -> {
                  // The wire drops an unconstrained numeric's trailing zeros.
                  String as = column.type().base().equals("numeric") ? "" : "::text";
                  return "CASE WHEN s.%s%s IS DISTINCT FROM d.%s%s THEN %s END"
                      .formatted(column.staged(), as, column.sql(), as, db.literal(column.alias()));
                })
            .collect(Collectors.joining(", ", "array_to_string(ARRAY[", "]::text[], ', ')"));
    return """
        SELECT %s, CASE WHEN d._pawl_live IS NULL THEN 'missing in the target' WHEN s.line IS NULL THEN 'not in the source' ELSE 'differs in ' || %s END AS how
        FROM %s FULL JOIN (SELECT true AS _pawl_live, * FROM %s d WHERE %s AND %s) d ON %s
        WHERE d._pawl_live IS NULL OR s.line IS NULL OR %2$s <> ''
        """
        .formatted(
            Names.join(
                table.key,
                column ->
                    "coalesce(s.%1$s, d.%2$s) AS %1$s".formatted(column.staged(), column.sql())),
            changed,
            stage.typed(),
            table.dataSql(),
            table.live("d"),
            among,
            table.stagedKey("d"));
  }
}
