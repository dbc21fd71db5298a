package dev.pawl.postgres.mirror;

import dev.pawl.catalog.Column;
import dev.pawl.catalog.Identifiers;
import dev.pawl.model.TableName;
import dev.pawl.postgres.jdbc.Db;
import dev.pawl.postgres.table.ForeignKey;
import dev.pawl.postgres.table.MirrorStorage;
import dev.pawl.postgres.table.RowSource;
import dev.pawl.postgres.table.Table;
import dev.pawl.postgres.table.VersionColumn;
import dev.pawl.source.Position;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.function.Function;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/**
 * The statements that move waiting rows into their mirrors. Each is about all the tables at once,
 * and PostgreSQL checks foreign keys at its end, so a tree or a cycle goes in whole.
 *
 * <p>A row is blocked if it lacks a parent that is neither in its mirror nor among the rows, or if
 * that parent is blocked. A delete is blocked in the same way by its children.
 */
final class Drain {
  /** Some of the waiting rows, by their numbers and how they have fared. */
  record Range(long first, long last, Trouble least, Trouble most) {
    static Range upTo(Trouble most) {
      return new Range(0, Long.MAX_VALUE, Trouble.NONE, most);
    }

    Range between(long from, long to) {
      return new Range(from, to, least, most);
    }
  }

  private static final String BOUNDS =
      "WITH RECURSIVE _pawl_range(low, high, mildest, worst) AS (SELECT ?::bigint, ?::bigint, ?::integer, ?::integer)";

  private final Db db;
  private final Range range;
  private final List<PendingTable> upserts = new ArrayList<>();
  private final List<PendingTable> deletes = new ArrayList<>();
  private long first = Long.MAX_VALUE;
  private long last;

  /** Looks at which tables have rows in a range. */
  Drain(Db db, List<PendingTable> tables, Range range) {
    this.db = db;
    this.range = range;
    db.each(
        BOUNDS
            + union(
                tables,
                table ->
                    " SELECT %s, bool_or(NOT _pawl_deleted), bool_or(_pawl_deleted), min(_pawl_seq), max(_pawl_seq) FROM %s s WHERE %s HAVING count(*) > 0"
                        .formatted(tables.indexOf(table), table.sql(), inRange("s"))),
        row -> {
          if (row.getBoolean(2)) {
            upserts.add(tables.get(row.getInt(1)));
          }
          if (row.getBoolean(3)) {
            deletes.add(tables.get(row.getInt(1)));
          }
          first = Math.min(first, row.getLong(4));
          last = Math.max(last, row.getLong(5));
        },
        bounds());
  }

  boolean isEmpty() {
    return first > last;
  }

  /** The range, cut down to the rows that it has. */
  Range extent() {
    return range.between(first, last);
  }

  /** A delete frees unique values, and an update frees a parent for its delete. */
  void run() {
    if (!upserts.isEmpty()) {
      delete();
      upsert();
    }
    delete();
  }

  /** Overdue rows are left to PostgreSQL to refuse. */
  private boolean isForced() {
    return range.least() == Trouble.OVERDUE;
  }

  private void upsert() {
    String ready =
        ready(
            upserts,
            "NOT s._pawl_deleted",
            table -> table.lacksParent(Drain::ofS, key -> hasWaitingParent(key, alsoInRange("w"))),
            table ->
                table.references().stream()
                    .flatMap(
                        key ->
                            waitingParent(key)
                                .map(
                                    parent ->
                                        "SELECT %s, s._pawl_seq FROM %s, %s WHERE NOT s._pawl_deleted AND %s AND %s"
                                            .formatted(
                                                id(table),
                                                blockedRow(parent),
                                                lookUp(table.sql(), "s", key.refers("s", "w")),
                                                alsoInRange("s"),
                                                PendingTable.notInMirror(key, Drain::ofS)))
                                .stream()));
    StringBuilder sql = new StringBuilder(ready);
    for (PendingTable waiting : upserts) {
      Table table = waiting.table();
      MirrorStorage mirror = (MirrorStorage) table.storage;
      boolean keyed = !table.state.lacksKey();
      sql.append(taken(waiting));
      if (keyed && !mirror.assignable().isEmpty()) {
        sql.append(
            ", _pawl_changed_%1$s AS (UPDATE %2$s m SET %3$s FROM _pawl_taken_%1$s s WHERE %4$s)"
                .formatted(
                    id(waiting),
                    mirror.sql(),
                    Identifiers.join(
                        mirror.assignable(), column -> column.sql() + " = s." + column.sql()),
                    table.sameKey("m", "s")));
      }
      sql.append(
          ", _pawl_added_%1$s AS (INSERT INTO %2$s (%3$s) OVERRIDING SYSTEM VALUE SELECT %3$s FROM _pawl_taken_%1$s s WHERE %4$s)"
              .formatted(
                  id(waiting),
                  mirror.sql(),
                  Identifiers.join(table.columns, Column::sql),
                  keyed
                      ? "NOT EXISTS (SELECT FROM %s m WHERE %s OFFSET 0)"
                          .formatted(mirror.sql(), table.sameKey("m", "s"))
                      : "true"));
      if (keyed) {
        mirror.setIdentities(db, readyRows(ready, waiting, table.columns));
      }
    }
    db.update(sql + " SELECT", bounds());
  }

  private void delete() {
    if (deletes.isEmpty()) {
      return;
    }
    String ready =
        ready(
            deletes,
            "s._pawl_deleted",
            table ->
                table.isReferredTo(
                    table.table().sameKey("m", "s"),
                    key ->
                        hasWaitingChild(deletes, key, "w._pawl_deleted AND " + alsoInRange("w"))),
            table ->
                table.referrers().stream()
                    .flatMap(
                        key ->
                            find(deletes, key.child())
                                .map(
                                    child ->
                                        "SELECT %s, s._pawl_seq FROM %s, %s, %s, %s WHERE s._pawl_deleted AND %s"
                                            .formatted(
                                                id(table),
                                                blockedRow(child),
                                                lookUp(
                                                    child.table().storage.sql(),
                                                    "c",
                                                    child.table().sameKey("c", "w")),
                                                lookUp(
                                                    table.table().storage.sql(),
                                                    "m",
                                                    key.refers("c", "m")),
                                                lookUp(
                                                    table.sql(),
                                                    "s",
                                                    table.table().sameKey("s", "m")),
                                                alsoInRange("s")))
                                .stream()));
    StringBuilder sql = new StringBuilder(ready);
    for (PendingTable waiting : deletes) {
      Table table = waiting.table();
      if (table.referrers().stream().anyMatch(ForeignKey::actsOnDelete)) {
        CascadeGuard.require(
            db,
            table,
            readyRows(ready, waiting, table.key),
            isForced() ? earliestDelete(waiting) : null);
      }
      sql.append(taken(waiting))
          .append(
              ", _pawl_gone_%1$s AS (DELETE FROM %2$s m USING _pawl_taken_%1$s s WHERE %3$s)"
                  .formatted(id(waiting), table.storage.sql(), table.sameKey("m", "s")));
    }
    db.update(sql + " SELECT", bounds());
  }

  /**
   * MySQL does not send what a cascade does, so in the end rows older than a delete are left to it.
   */
  private Position earliestDelete(PendingTable waiting) {
    return db
        .list(
            "%s SELECT %s FROM %s WHERE s._pawl_deleted AND %s ORDER BY 1 LIMIT 1"
                .formatted(BOUNDS, VersionColumn.HIGHEST, waiting.withRecords(), inRange("s")),
            row -> Position.read(row.getBytes(1)),
            bounds())
        .stream()
        .findFirst()
        .orElse(Position.ZERO);
  }

  /**
   * The numbers of the rows that are blocked by no other waiting row, or that the mirror has
   * refused.
   */
  List<Long> stuck(int limit) {
    List<PendingTable> all = Stream.concat(upserts.stream(), deletes.stream()).distinct().toList();
    return all.isEmpty()
        ? List.of()
        : db.list(
            BOUNDS
                + union(
                    all,
                    table ->
                        " SELECT _pawl_seq FROM %s s WHERE %s AND (_pawl_trouble > 0 OR CASE WHEN _pawl_deleted THEN %s ELSE %s END)"
                            .formatted(
                                table.sql(),
                                inRange("s"),
                                table.table().state.lacksKey()
                                    ? "false"
                                    : table.isReferredTo(
                                        table.table().sameKey("m", "s"),
                                        key -> hasWaitingChild(all, key, alsoInRange("w"))),
                                table.lacksParent(
                                    Drain::ofS, key -> hasWaitingParent(key, alsoInRange("w")))))
                + " ORDER BY 1 LIMIT "
                + limit,
            row -> row.getLong(1),
            bounds());
  }

  /**
   * A WITH clause whose {@code _pawl_ready} are the rows that are not blocked.
   *
   * @param isBlocked gives the condition that a table's row {@code s} is blocked by itself
   * @param blockedBy gives the queries for a table's rows that the blocked row {@code b} blocks
   */
  private String ready(
      List<PendingTable> tables,
      String kind,
      Function<PendingTable, String> isBlocked,
      Function<PendingTable, Stream<String>> blockedBy) {
    Function<PendingTable, String> candidates =
        table ->
            "SELECT %s, _pawl_seq FROM %s s WHERE %s AND %s"
                .formatted(id(table), table.sql(), kind, inRange("s"));
    String steps = tables.stream().flatMap(blockedBy).collect(Collectors.joining(" UNION ALL "));
    return "%s, _pawl_blocked(id, seq) AS ((%s)%s), _pawl_ready(id, seq) AS ((%s) EXCEPT TABLE _pawl_blocked)"
        .formatted(
            BOUNDS,
            union(
                tables,
                table ->
                    candidates.apply(table)
                        + " AND "
                        + (isForced() ? "false" : isBlocked.apply(table))),
            steps.isEmpty()
                ? ""
                : " UNION SELECT next.* FROM _pawl_blocked b, LATERAL ("
                    + steps
                    + " OFFSET 0) AS next",
            union(tables, candidates));
  }

  /** The row {@code w} that {@code b} names, if it is of this table. */
  private static String blockedRow(PendingTable table) {
    return lookUp(table.sql(), "w", "b.id = " + id(table) + " AND w._pawl_seq = b.seq");
  }

  /**
   * A join in a fixed order. Left to itself, the planner can scan a whole table for each blocked
   * row.
   */
  private static String lookUp(String relation, String alias, String condition) {
    return "LATERAL (SELECT * FROM %1$s %2$s WHERE %3$s OFFSET 0) %2$s"
        .formatted(relation, alias, condition);
  }

  private Optional<PendingTable> waitingParent(ForeignKey key) {
    return find(upserts, key.parent())
        .filter(parent -> PendingTable.hasAll(parent.table(), key.parentColumns()));
  }

  private String hasWaitingParent(ForeignKey key, String condition) {
    return waitingParent(key)
        .map(
            parent ->
                "EXISTS (SELECT FROM %s w WHERE %s AND NOT w._pawl_deleted AND %s OFFSET 0)"
                    .formatted(parent.sql(), key.refers("s", "w"), condition))
        .orElse("false");
  }

  private static String hasWaitingChild(
      List<PendingTable> among, ForeignKey key, String condition) {
    return find(among, key.child())
        .filter(child -> !child.table().state.lacksKey())
        .map(
            child ->
                "EXISTS (SELECT FROM %s w WHERE %s AND %s OFFSET 0)"
                    .formatted(child.sql(), child.table().sameKey("w", "c"), condition))
        .orElse("false");
  }

  /** A row that has waited is new to incremental readers only now. */
  private static String taken(PendingTable waiting) {
    Table table = waiting.table();
    return ", _pawl_taken_%1$s AS (DELETE FROM %2$s s WHERE %3$s RETURNING *), _pawl_shown_%1$s AS (UPDATE %4$s v SET _pawl_synced_at = DEFAULT FROM _pawl_taken_%1$s s WHERE %5$s AND v._pawl_synced_at <> pawl.synced_at())"
        .formatted(
            id(waiting),
            waiting.sql(),
            isReady(waiting),
            table.sql(Identifiers.VERSIONS),
            table.sameKey("v", "s"));
  }

  private RowSource readyRows(String ready, PendingTable table, List<Column> columns) {
    return new RowSource(
        "%s SELECT %s FROM %s s WHERE %s"
            .formatted(
                ready,
                Identifiers.join(columns, column -> column.sql() + " AS " + column.staged()),
                table.sql(),
                isReady(table)),
        bounds());
  }

  private static String isReady(PendingTable table) {
    return "s._pawl_seq = ANY (ARRAY(SELECT seq FROM _pawl_ready WHERE id = " + id(table) + "))";
  }

  /** The planner cannot see into this test, so it looks a row up by its other columns. */
  private static String alsoInRange(String alias) {
    return "(" + inRange(alias) + ") IS true";
  }

  private static String inRange(String alias) {
    return "%1$s._pawl_seq BETWEEN (SELECT low FROM _pawl_range) AND (SELECT high FROM _pawl_range) AND %1$s._pawl_trouble BETWEEN (SELECT mildest FROM _pawl_range) AND (SELECT worst FROM _pawl_range)"
        .formatted(alias);
  }

  private Object[] bounds() {
    return new Object[] {range.first(), range.last(), range.least().code, range.most().code};
  }

  private static String ofS(String column) {
    return "s." + Identifiers.quote(column);
  }

  private static int id(PendingTable table) {
    return table.table().id;
  }

  private static Optional<PendingTable> find(List<PendingTable> tables, TableName name) {
    return tables.stream().filter(table -> table.table().catalogName().equals(name)).findFirst();
  }

  private static String union(List<PendingTable> tables, Function<PendingTable, String> query) {
    return tables.stream().map(query).collect(Collectors.joining(" UNION ALL "));
  }
}
