package dev.pawl.postgres.keyless;

import dev.pawl.catalog.Column;
import dev.pawl.postgres.jdbc.Db;
import dev.pawl.schema.TableState;
import java.util.Comparator;
import java.util.List;
import java.util.function.IntFunction;
import java.util.stream.IntStream;

/** Cancels open deletes against open rows with equal values, the oldest rows first. */
record EntryMatcher(Ledger ledger) {

  /** Matches among the entries that have one of some digests. */
  void match(List<Long> among) {
    if (among.isEmpty()) {
      return;
    }
    Long[] digests = among.toArray(Long[]::new);
    Db db = ledger.db();
    if (matchesLoosely()) {
      db.update(
          "UPDATE %s SET _pawl_standing = 'open', _pawl_due = _pawl_time WHERE _pawl_digest = ANY (?) AND _pawl_standing = 'loose'"
              .formatted(ledger.sql()),
          (Object) digests);
    }
    pair(digests, "matched", ledger.table().columns, "true", "true");
    if (!matchesLoosely()) {
      return;
    }
    // The old rows' value of a column that was added is not always on the wire, and a dropped one
    // is not any more.
    for (int ofDelete :
        db.list(
            "SELECT DISTINCT _pawl_layout FROM %s v WHERE %s AND _pawl_digest = ANY (?)"
                .formatted(ledger.sql(), Ledger.IS_OPEN_DELETE),
            row -> row.getInt(1),
            (Object) digests)) {
      IntFunction<List<Column>> shared =
          ofRow ->
              ledger.columnsOf(ofDelete).stream()
                  .filter(ledger.columnsOf(ofRow)::contains)
                  .toList();
      IntStream.range(0, ledger.table().state.layouts().all().size())
          .boxed()
          .sorted(Comparator.comparingInt(ofRow -> -shared.apply(ofRow).size()))
          .forEach(
              ofRow ->
                  pair(
                      digests,
                      "loose",
                      shared.apply(ofRow),
                      "v._pawl_layout = " + ofDelete,
                      "v._pawl_layout = " + ofRow));
    }
  }

  /** Whether the table's records have had more than one set of columns. */
  boolean matchesLoosely() {
    return ledger.table().state.layouts().all().size() != 1;
  }

  void matchAll() {
    match(
        ledger
            .db()
            .list(
                "SELECT DISTINCT _pawl_digest FROM %s v WHERE %s"
                    .formatted(ledger.sql(), Ledger.IS_OPEN_DELETE),
                row -> row.getLong(1)));
  }

  /**
   * A view without history has nothing else to learn of a match, so its row goes in the same write.
   */
  private String showing(String due) {
    TableState state = ledger.table().state;
    return state.mirror() || state.history()
        ? "_pawl_due = " + due
        : "_pawl_due = NULL, _pawl_deleted = true, _pawl_synced_at = DEFAULT";
  }

  private void pair(
      Long[] digests,
      String standing,
      List<Column> compared,
      String whichDeletes,
      String whichRows) {
    String deletes =
        "(SELECT * FROM %s v WHERE _pawl_digest = ANY (?) AND %s)"
            .formatted(ledger.sql(), whichDeletes);
    String sql =
        "WITH %s UPDATE %s v SET _pawl_standing = '%s', %s FROM pairs WHERE v._pawl_row = pairs.gone"
            .formatted(
                cancellingRows(deletes, standing, compared, whichRows),
                ledger.sql(),
                standing,
                showing("NULL"));
    ledger.db().withKeyPlanner(() -> ledger.db().update(sql, (Object) digests));
  }

  /**
   * As {@link #cancellingRows}, for deletes that are not stored yet, and rows that equal them
   * wholly.
   */
  String cancellingRowsOf(String deletes) {
    return cancellingRows(deletes, "matched", ledger.table().columns, "true");
  }

  /**
   * Part of a WITH clause, which gives the rows of a relation's open deletes their new standing,
   * and leaves the ids of those deletes in {@code pairs.gone}. A thousand equal rows are one group,
   * whose deletes are laid beside as many of its rows.
   */
  private String cancellingRows(
      String deletes, String standing, List<Column> compared, String whichRows) {
    return """
        deletes AS (
          SELECT _pawl_digest AS digest, %2$s COLLATE "C" AS content, array_agg(_pawl_row ORDER BY _pawl_seen) AS ids, array_agg(_pawl_time ORDER BY _pawl_seen) AS times
          FROM %4$s v WHERE %3$s GROUP BY 1, 2),
        pairs AS (
          SELECT pair.* FROM deletes d, unnest(d.ids, d.times, ARRAY(
            SELECT ctid FROM %1$s v WHERE _pawl_digest = d.digest AND %5$s AND %2$s = d.content AND %6$s ORDER BY _pawl_seen LIMIT cardinality(d.ids))) AS pair(gone, at, came)
          WHERE came IS NOT NULL),
        cancelled AS (UPDATE %1$s v SET _pawl_standing = '%7$s', %8$s FROM pairs WHERE v.ctid = pairs.came)
        """
        .formatted(
            ledger.sql(),
            Ledger.text("v", compared),
            Ledger.IS_OPEN_DELETE,
            deletes,
            Ledger.IS_LIVE,
            whichRows,
            standing,
            showing("pairs.at"));
  }

  /**
   * Merges new reads with those that the same snapshot made under another name. Equal rows cannot
   * be in two partitions, so they are one row that was read under its partition and under a parent.
   */
  void mergeTwins(byte[][] reads, int source) {
    ledger
        .db()
        .update(
            """
        WITH fresh AS (SELECT _pawl_digest AS digest, _pawl_seen AS seen, _pawl_standing = 'void' AS truncated, array_agg(_pawl_row) AS ids FROM %1$s WHERE _pawl_row = ANY (?) GROUP BY 1, 2, 3),
        pairs AS (
          SELECT pair.*, truncated FROM fresh f, unnest(f.ids, ARRAY(
            SELECT _pawl_row FROM %1$s v WHERE _pawl_digest = f.digest AND _pawl_seen = f.seen AND %2$s AND %3$s <> ALL (coalesce(_pawl_sources, '{0}')) LIMIT cardinality(f.ids))) AS pair(twin, kept)
          WHERE kept IS NOT NULL),
        dropped AS (DELETE FROM %1$s v USING pairs WHERE v._pawl_row = pairs.twin)
        UPDATE %1$s v SET _pawl_sources = coalesce(_pawl_sources, '{0}') || %3$s, _pawl_due = CASE WHEN pairs.truncated THEN -1 ELSE _pawl_due END FROM pairs WHERE v._pawl_row = pairs.kept
        """
                .formatted(ledger.sql(), Ledger.IS_READ, source),
            (Object) reads);
  }
}
