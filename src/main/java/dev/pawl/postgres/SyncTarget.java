package dev.pawl.postgres;

import dev.pawl.core.ColumnType;
import dev.pawl.core.Listing;
import dev.pawl.core.Refusal;
import dev.pawl.core.TableName;
import dev.pawl.postgres.Table.Column;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.function.LongConsumer;

/**
 * A table that is being made equal to a listing, within the caller's transaction.
 *
 * <p>A listing is a snapshot that is newer than everything stored, because syncs take turns. So the
 * rule lets each of its rows apply, and all that is left to decide is which of them differ.
 */
public final class SyncTarget {
  /** What a sync did. {@code live} counts the rows before it. */
  public record Result(long batch, Counts counts, long listed, long live) {
    public long unchanged() {
      return listed - counts.activated() - counts.changed();
    }
  }

  private final Db db;
  private Table table;

  /** Waits for other syncs of the table to end. */
  public SyncTarget(Db db, TableName name) {
    this.db = db;
    Format.install(db);
    table = Registry.take(db, name);
    if (table.connector != null) {
      throw new Refusal(
          name
              + " is fed by connector "
              + table.connector
              + ", whose changes a sync would undo. Sync into another table");
    }
    if (table.id == 0) {
      Registry.requireFreeName(db, name);
    } else if (table.versions == null) {
      // With no checkpoints to contradict it, dropping the versions simply starts the table again.
      table.startAgain(db, false);
      table = Table.load(db, name);
    }
    table.requireSound();
  }

  /** The columns that the table has, under the names that its readers see. */
  public Map<String, ColumnType> columns() {
    Map<String, ColumnType> columns = new LinkedHashMap<>();
    if (table.state.mirror) {
      table.stored().forEach((name, attribute) -> columns.put(name, attribute.type()));
    } else {
      table.columns.forEach(column -> columns.put(column.alias(), column.type()));
    }
    return columns;
  }

  public Result apply(Listing listing, String actor, LongConsumer progress) {
    long batch = Batches.nextId(db);
    table = ListingShape.take(db, table, listing, batch);
    Stage stage = new Stage(db, table, listing.columns().keySet());
    stage.fill(
        sink ->
            listing.read(
                (line, values) -> {
                  sink.accept(line, values);
                  progress.accept(line);
                }));
    listing.columns().forEach(stage::requireFit);
    Result result = write(stage, batch);
    Batches.recordSync(
        db, batch, actor, table.name, result.counts(), result.unchanged(), listing.origin());
    return result;
  }

  private Result write(Stage stage, long batch) {
    boolean mirror = table.state.mirror;
    if (mirror) {
      Mirror.adoptRows(db, table);
      db.update(
          "UPDATE %s v SET _pawl_deleted = false FROM %s m WHERE _pawl_deleted AND %s; SET CONSTRAINTS ALL DEFERRED"
              .formatted(table.sql(Names.VERSIONS), table.dataSql(), table.sameKey("v", "m")));
    }
    long time = db.clock();
    long live =
        db.number("SELECT count(*) FROM " + table.dataSql() + " d WHERE " + table.live("d"));
    // A delete frees unique values, but in a tree the children must first leave their parents.
    boolean tree = mirror && Mirror.refersToItself(db, table);
    Counts counts = tree ? Counts.NONE : buryUnlisted(stage, batch, time);
    Rows differing = differing(stage, time);
    counts = counts.plus(Writes.versions(db, table, differing, batch));
    // One live key for each row shows that none is repeated, which saves a pass over them all. A
    // mirror may have rows that are not Pawl's to count.
    boolean distinct = !mirror && live + counts.activated() - counts.deactivated() == stage.rows();
    long listed = distinct ? stage.rows() : stage.countKeys();
    if (mirror) {
      Mirror.upsert(db, table, differing);
      if (tree) {
        counts = counts.plus(buryUnlisted(stage, batch, time));
        requireNoneCascaded(stage);
      }
      db.update("SET CONSTRAINTS ALL IMMEDIATE");
    }
    return new Result(batch, counts, listed, live);
  }

  private Counts buryUnlisted(Stage stage, long batch, long time) {
    String unlisted =
        "NOT EXISTS (SELECT FROM %s WHERE %s)".formatted(stage.typed(), table.stagedKey("v"));
    return Tombstones.bury(db, table, new Tombstones.Logged(batch, time), unlisted);
  }

  private void requireNoneCascaded(Stage stage) {
    long line =
        db.number(
            "SELECT min(line) FROM %s WHERE NOT EXISTS (SELECT FROM %s m WHERE %s)"
                .formatted(stage.typed(), table.dataSql(), table.stagedKey("m")));
    if (line > 0) {
      throw new Refusal(
          line,
          "this row would be deleted with an unlisted row that it refers to. List that one too");
    }
  }

  /**
   * The staged rows that are new or changed, one for each key. A column that the listing lacks
   * keeps its value.
   */
  private Rows differing(Stage stage, long time) {
    boolean mirror = table.state.mirror;
    String data = mirror ? "m" : "v";
    String absent = mirror ? "m.ctid IS NULL" : "v._pawl_deleted IS NOT false";
    List<Column> listed = stage.columns.stream().filter(column -> !column.key()).toList();
    String differs =
        listed.isEmpty()
            ? ""
            : " OR ROW(%s)::record *<> ROW(%s)::record"
                .formatted(
                    Names.join(listed, column -> "s." + column.staged()),
                    Names.join(listed, column -> data + "." + column.sql() + "::" + column.type()));
    String sql =
        """
        SELECT *, true AS is_last, false AS deleted, ''::bytea AS seen, ?::bigint AS time, ?::bigint AS step_time,
          NULL::bytea AS mark, NULL::bigint AS tx, NULL::bigint AS hash, NULL::bigint AS origin, NULL::bigint AS offset,
          NULL::smallint AS nulls, NULL::text AS displaced
        FROM (SELECT DISTINCT ON (%1$s) %2$s, CASE WHEN %3$s THEN %4$s ELSE %5$s END AS effect, v.ctid AS tuple, v.xmin AS writer
          FROM %6$s LEFT JOIN %7$s v ON %8$s %9$s WHERE %3$s%10$s ORDER BY %1$s) AS differing
        """
            .formatted(
                table.keyOrder("s", Column::staged),
                Names.join(
                    table.columns,
                    column ->
                        (stage.columns.contains(column)
                                ? "s." + column.staged()
                                : data + "." + column.sql() + "::" + column.type())
                            + " AS "
                            + column.staged()),
                absent,
                Effect.ACTIVATES.code,
                Effect.CHANGES.code,
                stage.typed(),
                table.sql(Names.VERSIONS),
                table.stagedKey("v"),
                mirror ? "LEFT JOIN " + table.dataSql() + " m ON " + table.stagedKey("m") : "",
                differs);
    return new Rows(sql, time, time);
  }

  /** A few keys of each kind of change, as "activated (key)" and the like. */
  public List<String> examples(long batch) {
    return db.texts(
        """
        SELECT kind || ' ' || key FROM (
          SELECT *, row_number() OVER (PARTITION BY kind ORDER BY _pawl_seq) AS n FROM (
            SELECT _pawl_seq, concat_ws(', ', %1$s) AS key, CASE WHEN _pawl_op = 'D' THEN 'deactivated'
              WHEN (SELECT _pawl_op FROM %2$s e WHERE %3$s AND e._pawl_seq < h._pawl_seq ORDER BY _pawl_seq DESC LIMIT 1) = 'U' THEN 'changed'
              ELSE 'activated' END AS kind
            FROM %2$s h WHERE _pawl_batch = ? AND _pawl_source_time > 'epoch') AS changes) AS numbered
        WHERE n <= 5 ORDER BY kind, n
        """
            .formatted(
                Names.join(table.key, Column::sql),
                table.sql(Names.HISTORY),
                table.sameKey("e", "h")),
        batch);
  }
}
