package dev.pawl.ops;

import dev.pawl.catalog.Column;
import dev.pawl.catalog.Identifiers;
import dev.pawl.model.ColumnType;
import dev.pawl.model.FullRowSource;
import dev.pawl.model.InputException;
import dev.pawl.model.TableName;
import dev.pawl.postgres.MetadataSchema;
import dev.pawl.postgres.jdbc.Db;
import dev.pawl.postgres.meta.AuditLog;
import dev.pawl.postgres.meta.HistoryCounts;
import dev.pawl.postgres.meta.TableRegistry;
import dev.pawl.postgres.table.BulkDelete;
import dev.pawl.postgres.table.MirrorStorage;
import dev.pawl.postgres.table.RowSource;
import dev.pawl.postgres.table.Table;
import dev.pawl.postgres.table.VersionColumn;
import dev.pawl.postgres.table.VersionWriter;
import dev.pawl.rule.HistoryEffect;
import java.util.ArrayList;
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
public final class TableSync {
  /** What a sync did. {@code live} counts the rows before it. */
  public record Result(long batch, HistoryCounts counts, long listed, long live) {
    public long unchanged() {
      return listed - counts.activated() - counts.changed();
    }
  }

  private final Db db;
  private Table table;

  /** Waits for other syncs of the table to end. */
  public TableSync(Db db, TableName name) {
    this.db = db;
    MetadataSchema.install(db);
    table = Table.take(db, name);
    if (table.connector != null) {
      throw new InputException(
          name
              + " is fed by connector "
              + table.connector
              + ", whose changes a sync would undo. Sync into another table");
    }
    if (table.id == 0) {
      TableRegistry.requireFreeName(db, name);
    } else if (table.versions == null) {
      // With no checkpoints to contradict it, dropping the versions simply starts the table again.
      table = table.startAgain(db, false);
    }
    table.requireSound();
  }

  /** The columns that the table has, under the names that its readers see. */
  public Map<String, ColumnType> columns() {
    Map<String, ColumnType> columns = new LinkedHashMap<>();
    if (table.storage instanceof MirrorStorage) {
      table.schema.stored().forEach((name, attribute) -> columns.put(name, attribute.type()));
    } else {
      table.columns.forEach(column -> columns.put(column.alias(), column.type()));
    }
    return columns;
  }

  public Result apply(FullRowSource listing, String actor, LongConsumer progress) {
    long batch = AuditLog.nextId(db);
    table = SyncSchema.take(db, table, listing, batch);
    StagingTable stage = new StagingTable(db, table, listing.columns().keySet());
    stage.fill(
        sink ->
            listing.read(
                (line, values) -> {
                  sink.accept(line, values);
                  progress.accept(line);
                }));
    listing.columns().forEach(stage::requireFit);
    Result result = write(stage, batch);
    AuditLog.recordSync(
        db, batch, actor, table.name, result.counts(), result.unchanged(), listing.origin());
    return result;
  }

  private Result write(StagingTable stage, long batch) {
    MirrorStorage mirror = table.storage instanceof MirrorStorage own ? own : null;
    if (mirror != null) {
      table.storage.adoptRows(db);
      db.update(
          "UPDATE %s v SET _pawl_deleted = false, _pawl_synced_at = DEFAULT FROM %s m WHERE _pawl_deleted AND %s; SET CONSTRAINTS ALL DEFERRED"
              .formatted(
                  table.sql(Identifiers.VERSIONS), table.storage.sql(), table.sameKey("v", "m")));
    }
    long time = db.clock();
    long live =
        db.number(
            "SELECT count(*) FROM " + table.storage.sql() + " d WHERE " + table.storage.live("d"));
    // A delete frees unique values, but in a tree the children must first leave their parents.
    boolean tree = mirror != null && mirror.refersToItself(db);
    HistoryCounts counts = tree ? HistoryCounts.NONE : deleteUnlisted(stage, batch, time);
    RowSource differing = differing(stage, time);
    List<HistoryCounts> written = new ArrayList<>();
    VersionWriter.versions(db, table, differing, batch, written::add);
    db.flushWork();
    counts = counts.plus(written.get(0));
    // One live key for each row shows that none is repeated, which saves a pass over them all. A
    // mirror may have rows that are not Pawl's to count.
    boolean distinct =
        mirror == null && live + counts.activated() - counts.deactivated() == stage.rows();
    long listed = distinct ? stage.rows() : stage.countKeys();
    if (mirror != null) {
      mirror.upsert(db, differing);
      if (tree) {
        counts = counts.plus(deleteUnlisted(stage, batch, time));
        requireNoneCascaded(stage);
      }
      db.update("SET CONSTRAINTS ALL IMMEDIATE");
    }
    return new Result(batch, counts, listed, live);
  }

  private HistoryCounts deleteUnlisted(StagingTable stage, long batch, long time) {
    String unlisted =
        "NOT EXISTS (SELECT FROM %s WHERE %s)".formatted(stage.typed(), table.stagedKey("v"));
    return BulkDelete.markDeleted(db, table, new BulkDelete.Logged(batch, time), unlisted);
  }

  private void requireNoneCascaded(StagingTable stage) {
    long line =
        db.number(
            "SELECT min(line) FROM %s WHERE NOT EXISTS (SELECT FROM %s m WHERE %s)"
                .formatted(stage.typed(), table.storage.sql(), table.stagedKey("m")));
    if (line > 0) {
      throw new InputException(
          line,
          "this row would be deleted with an unlisted row that it refers to. List that one too");
    }
  }

  /**
   * The staged rows that are new or changed, one for each key. A column that the listing lacks
   * keeps its value.
   */
  private RowSource differing(StagingTable stage, long time) {
    String data = table.storage.alias();
    String absent = "NOT (" + table.storage.live(data) + ")";
    Map<VersionColumn, String> version =
        Map.of(VersionColumn.DELETED, "false", VersionColumn.SEEN, "''", VersionColumn.TIME, "?");
    List<Column> listed = stage.columns.stream().filter(column -> !column.key()).toList();
    String differs =
        listed.isEmpty()
            ? ""
            : " OR ROW(%s)::record *<> ROW(%s)::record"
                .formatted(
                    Identifiers.join(listed, column -> "s." + column.staged()),
                    Identifiers.join(
                        listed, column -> data + "." + column.sql() + "::" + column.type()));
    String sql =
        """
        SELECT *, true AS is_last, ?::bigint AS step_time, %11$s
        FROM (SELECT DISTINCT ON (%1$s) %2$s, CASE WHEN %3$s THEN %4$s ELSE %5$s END AS effect, v.ctid AS tuple, v.xmin AS writer
          FROM %6$s LEFT JOIN %7$s v ON %8$s %9$s WHERE %3$s%10$s ORDER BY %1$s) AS differing
        """
            .formatted(
                table.keyOrder("s", Column::staged),
                Identifiers.join(
                    table.columns,
                    column ->
                        (stage.columns.contains(column)
                                ? "s." + column.staged()
                                : data + "." + column.sql() + "::" + column.type())
                            + " AS "
                            + column.staged()),
                absent,
                HistoryEffect.ACTIVATES.code,
                HistoryEffect.CHANGES.code,
                stage.typed(),
                table.sql(Identifiers.VERSIONS),
                table.stagedKey("v"),
                table.storage.joinValues(
                    relation ->
                        "LEFT JOIN " + relation + " " + data + " ON " + table.stagedKey(data)),
                differs,
                Identifiers.join(
                    VersionColumn.SUPPLIED,
                    column ->
                        version.getOrDefault(column, "NULL")
                            + "::"
                            + column.type()
                            + " AS "
                            + column.staged()));
    return new RowSource(sql, time, time);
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
                Identifiers.join(table.key, Column::sql),
                table.sql(Identifiers.HISTORY),
                table.sameKey("e", "h")),
        batch);
  }
}
