package dev.pawl.postgres.keyless;

import dev.pawl.catalog.Column;
import dev.pawl.catalog.Identifiers;
import dev.pawl.plan.LedgerEntry;
import dev.pawl.postgres.jdbc.Db;
import dev.pawl.postgres.meta.HistoryCounts;
import dev.pawl.postgres.mirror.PendingRows;
import dev.pawl.postgres.table.BulkDelete;
import dev.pawl.postgres.table.Table;
import dev.pawl.rule.RepeatFilter;
import dev.pawl.schema.RowLayouts;
import dev.pawl.source.EventIdentity;
import dev.pawl.source.Operation;
import dev.pawl.source.Position;
import java.nio.ByteBuffer;
import java.util.Collection;
import java.util.List;
import java.util.Set;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;

/**
 * The versions of a table without a key, which the caller holds alone. Statements call an entry
 * {@code v}.
 *
 * <p>An entry's `_pawl_kind` is insert, delete, read, or last for the read that ends a snapshot.
 * Its `_pawl_standing` is one of these:
 *
 * <ul>
 *   <li>open: a live row, or a delete that waits for its row
 *   <li>matched: a row and a delete with equal values, which cancel each other
 *   <li>loose: the same, equal only in the columns that both records had. An exact match can still
 *       take its place.
 *   <li>staged: a read of a snapshot that has not replaced the table's rows yet
 *   <li>void: from before a truncate or the {@link Baseline}. It has no values, and only tells
 *       repeats.
 * </ul>
 *
 * <p>A matched entry keeps its values, because a truncate that is still on its way can void its
 * partner. `_pawl_due` is the source time of a change of standing that readers have not been shown.
 */
public record Ledger(Db db, Table table) {
  static final String IS_LIVE = "(v._pawl_standing = 'open' AND v._pawl_kind <> 'delete')";
  static final String IS_OPEN_DELETE = "v._pawl_kind = 'delete' AND v._pawl_standing = 'open'";
  public static final String IS_READ = "v._pawl_kind IN ('read', 'last')";

  /** Gives new versions the columns and indexes of a ledger. */
  public static void create(Db db, Table table) {
    db.update(
        """
        ALTER TABLE %1$s ADD _pawl_digest bigint, ADD _pawl_order bigint, ADD _pawl_handled bigint, ADD _pawl_sent bigint, ADD _pawl_due bigint,
          ADD _pawl_layout integer NOT NULL, ADD _pawl_unordered boolean, ADD _pawl_mirrored boolean,
          ADD _pawl_kind text NOT NULL, ADD _pawl_standing text NOT NULL, ADD _pawl_place bytea;
        CREATE INDEX ON %1$s (_pawl_place) WHERE _pawl_place IS NOT NULL;
        CREATE INDEX ON %1$s (_pawl_digest, _pawl_standing, _pawl_seen);
        CREATE INDEX ON %1$s (_pawl_digest) WHERE _pawl_kind = 'delete' AND _pawl_standing = 'open';
        CREATE INDEX ON %1$s (_pawl_due) WHERE _pawl_due IS NOT NULL
        """
            .formatted(table.sql(Identifiers.VERSIONS)));
  }

  String sql() {
    return table.sql(Identifiers.VERSIONS);
  }

  /** The changes that the table has had at some places in the log. */
  public List<RepeatFilter.Seen> seenAt(Set<Position> places) {
    return db.list(
        "SELECT coalesce(_pawl_sources[1], 0), _pawl_kind = 'delete', _pawl_hash, _pawl_place, _pawl_order, _pawl_handled FROM %s WHERE _pawl_place = ANY (?)"
            .formatted(sql()),
        row ->
            new RepeatFilter.Seen(
                row.getInt(1),
                row.getBoolean(2),
                row.getInt(3),
                new EventIdentity(Position.read(row.getBytes(4)), row.getLong(5), row.getLong(6))),
        (Object) places.stream().map(Position::bytes).toArray(byte[][]::new));
  }

  /**
   * The ids that the table has already, in each partition from the first of some entries to the
   * last.
   */
  Set<ByteBuffer> storedAmong(List<LedgerEntry> entries) {
    Collection<List<LedgerEntry>> partitions =
        entries.stream().collect(Collectors.groupingBy(entry -> entry.placed().origin())).values();
    return Set.copyOf(
        db.list(
            "SELECT unnest(ARRAY(SELECT _pawl_row FROM %s WHERE _pawl_row BETWEEN s.first AND s.last)) FROM unnest(?::bytea[], ?::bytea[]) AS s(first, last)"
                .formatted(sql()),
            row -> ByteBuffer.wrap(row.getBytes(1)),
            partitions.stream().map(own -> EntryInserter.idOf(own.get(0))).toArray(byte[][]::new),
            partitions.stream()
                .map(own -> EntryInserter.idOf(own.get(own.size() - 1)))
                .toArray(byte[][]::new)));
  }

  /** Whether a delete that was sent by some time, in milliseconds, still waits for its row. */
  public boolean hasOpenDeletes(long sentBy) {
    return db.exists(
        "SELECT FROM %s v WHERE %s AND _pawl_sent <= ?".formatted(sql(), IS_OPEN_DELETE),
        1000 * sentBy);
  }

  /** The deletes among some entries that have just been written, which have found no row. */
  public List<LedgerEntry> unmatched(List<LedgerEntry> written) {
    List<LedgerEntry> deletes =
        written.stream().filter(entry -> entry.placed().op() == Operation.DELETE).toList();
    return db.list(
        "SELECT s.n - 1 FROM unnest(?::bytea[]) WITH ORDINALITY AS s(id, n) JOIN %s v ON v._pawl_row = s.id WHERE (%s) IS true"
            .formatted(sql(), IS_OPEN_DELETE),
        row -> deletes.get(row.getInt(1)),
        (Object) deletes.stream().map(EntryInserter::idOf).toArray(byte[][]::new));
  }

  /** Some of a row's values as text, which any type has and which is the same for equal values. */
  static String text(String alias, List<Column> columns) {
    return "ROW("
        + Identifiers.join(
            columns,
            column -> {
              String value = alias + "." + column.sql() + "::" + column.type();
              // The wire can drop the trailing zeros of a numeric that has no scale.
              return column.type().name().equals("numeric") ? "trim_scale(" + value + ")" : value;
            })
        + ")::text";
  }

  /** A hash of the columns that every record has had. Only entries that share it can match. */
  String digest() {
    return digestOf(table.state.layouts());
  }

  private String digestOf(RowLayouts layouts) {
    return "hashtextextended(%s COLLATE \"C\", 0)"
        .formatted(text("v", table.columns.stream().filter(layouts::allHave).toList()));
  }

  /** The ledger once it is ready for entries that have some sets of columns. */
  Ledger withLayouts(List<List<String>> wanted) {
    RowLayouts before = table.state.layouts();
    RowLayouts layouts = before;
    for (List<String> layout : wanted) {
      layouts = layouts.including(layout);
    }
    layouts = new RowLayouts(layouts.all(), digestOf(layouts));
    Ledger ready =
        layouts.equals(before)
            ? this
            : new Ledger(db, table.withState(db, table.state.withLayouts(layouts)));
    if (!layouts.digested().equals(before.digested())) {
      ready.renewDigests();
    }
    return ready;
  }

  void renewDigests() {
    db.update(
        "UPDATE %1$s v SET _pawl_digest = %2$s WHERE _pawl_standing <> 'void' AND _pawl_digest IS DISTINCT FROM %2$s"
            .formatted(sql(), digest()));
  }

  /** The columns that the records of one layout had. */
  List<Column> columnsOf(int layout) {
    List<String> names = table.state.layouts().all().get(layout);
    return table.columns.stream().filter(column -> names.contains(column.name())).toList();
  }

  /**
   * Voids the entries that meet a condition, and opens again those that they may have been matched
   * with.
   */
  void voidWhere(String condition, long time, Object... values) {
    db.update(
        "UPDATE %s v SET _pawl_standing = CASE WHEN _pawl_standing IN ('matched', 'loose') THEN 'parted' ELSE 'void' END, _pawl_due = %s WHERE _pawl_standing <> 'void' AND %s"
            .formatted(sql(), time, condition),
        values);
    db.update(
        """
        WITH parted AS (UPDATE %1$s SET _pawl_standing = 'void' WHERE _pawl_due IS NOT NULL AND _pawl_standing = 'parted' RETURNING _pawl_digest)
        UPDATE %1$s SET _pawl_standing = 'open', _pawl_due = ? WHERE _pawl_digest = ANY (ARRAY(SELECT DISTINCT _pawl_digest FROM parted)) AND _pawl_standing IN ('matched', 'loose')
        """
            .formatted(sql()),
        time);
  }

  /**
   * The query for the tuples of some void entries, and of some matched deletes with as many of
   * their rows. None of them counts any more.
   */
  public String spent(String among, String proven) {
    String content = text("v", table.columns) + " COLLATE \"C\"";
    return """
      SELECT ctid FROM %1$s v WHERE %2$s AND %3$s AND _pawl_standing = 'void'
      UNION ALL SELECT unnest(ARRAY[gone, came]) FROM (
        SELECT _pawl_digest AS digest, %4$s AS content, array_agg(ctid) AS tuples FROM %1$s v
        WHERE %2$s AND %3$s AND _pawl_standing = 'matched' AND _pawl_kind = 'delete' GROUP BY 1, 2) d,
      unnest(d.tuples, ARRAY(
        SELECT ctid FROM %1$s v
        WHERE _pawl_digest = d.digest AND _pawl_standing = 'matched' AND _pawl_kind <> 'delete' AND %4$s = d.content AND %3$s
        LIMIT cardinality(d.tuples))) AS pair(gone, came)
      WHERE came IS NOT NULL
      """
        .formatted(sql(), among, proven, content);
  }

  /** Removes what lies below a truncate, given the condition for that. */
  public HistoryCounts truncate(
      BulkDelete.@Nullable Logged logged,
      long time,
      PendingRows pending,
      String below,
      Object... values) {
    voidWhere(below, time, values);
    new EntryMatcher(this).matchAll();
    return new LedgerPublisher(this, pending).publishNow(logged == null ? null : logged.batch());
  }
}
