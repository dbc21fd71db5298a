package dev.pawl.postgres.keyless;

import static java.util.Objects.requireNonNull;

import dev.pawl.catalog.Column;
import dev.pawl.catalog.Identifiers;
import dev.pawl.checkpoint.PlacedChange;
import dev.pawl.model.ChangeSource;
import dev.pawl.plan.LedgerEntry;
import dev.pawl.plan.TableWrite;
import dev.pawl.postgres.jdbc.ArrayRows;
import dev.pawl.postgres.jdbc.Db;
import dev.pawl.postgres.meta.HistoryCounts;
import dev.pawl.postgres.mirror.PendingRows;
import dev.pawl.postgres.table.LosslessCastCheck;
import dev.pawl.postgres.table.SourceScope;
import dev.pawl.postgres.table.Table;
import dev.pawl.postgres.table.VersionColumn;
import dev.pawl.source.Operation;
import dev.pawl.source.SourceStamp;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.Set;
import java.util.TreeMap;
import java.util.function.Function;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;

/**
 * Adds a batch's entries to a ledger, and matches them. {@link LedgerPublisher} then shows the
 * result.
 */
public final class LedgerWriter {
  private final Ledger ledger;
  private final Db db;
  private final Table table;
  private final @Nullable Long batch;
  private final Set<Long> digests = new HashSet<>();
  private long activated;
  private boolean hasVoided;

  /**
   * Makes a table ready for some entries. Their history goes into {@code batch}, if there is one.
   */
  public LedgerWriter(Db db, Table before, List<LedgerEntry> entries, @Nullable Long batch) {
    this.db = db;
    this.batch = batch;
    ledger =
        new Ledger(db, before)
            .withLayouts(entries.stream().map(LedgerEntry::layout).distinct().toList());
    table = ledger.table();
    if (before.state.layouts().all().isEmpty()) {
      adoptMirrorRows(entries.get(0).placed());
    }
  }

  /** A mirror's earlier rows are older than every record. A whole rebuild brings them all again. */
  private void adoptMirrorRows(PlacedChange first) {
    if (!table.state.mirror()) {
      return;
    }
    if (first.replayStatus() == PlacedChange.ReplayStatus.REBUILD
        && !table.state.rebuiltFromPart()) {
      db.update("DELETE FROM " + table.storage.sql());
      return;
    }
    db.update(
        """
        INSERT INTO %1$s (%2$s, _pawl_row, _pawl_digest, _pawl_seen, _pawl_time, _pawl_due, _pawl_layout, _pawl_kind, _pawl_standing, _pawl_deleted, _pawl_mirrored)
        SELECT %2$s, int8send(row_number() OVER ()), %3$s, '', 0, 0, 0, 'insert', 'open', true, true FROM %4$s v
        """
            .formatted(
                ledger.sql(),
                Identifiers.join(table.columns, Column::sql),
                ledger.digest(),
                table.storage.sql()));
  }

  /** Returns the history that the new live rows got. */
  public HistoryCounts write(TableWrite write) {
    LosslessCastCheck.checkAll(db, table, write.casts(), column -> values(write.entries(), column));
    write.entries().stream()
        .collect(Collectors.groupingBy(LedgerEntry::source, TreeMap::new, Collectors.toList()))
        .forEach(this::write);
    EntryMatcher matcher = new EntryMatcher(ledger);
    matcher.match(digests.toArray(Long[]::new));
    if (hasVoided) {
      matcher.matchAll();
    }
    return new HistoryCounts(activated, 0, 0);
  }

  public LedgerPublisher publisher(PendingRows pending) {
    return new LedgerPublisher(ledger, pending);
  }

  public static @Nullable String[] values(List<LedgerEntry> entries, Column column) {
    return entries.stream().map(entry -> entry.row()[column.index()]).toArray(String[]::new);
  }

  private void write(int source, List<LedgerEntry> entries) {
    List<LedgerEntry> reads =
        entries.stream().filter(entry -> entry.placed().op() == Operation.READ).toList();
    SnapshotSwitch snapshots = new SnapshotSwitch(ledger, source);
    Baseline stored = Baseline.of(ledger, source).orElse(null);
    Baseline baseline =
        stored != null || reads.isEmpty()
            ? stored
            : snapshots.startWith(reads.get(0).placed(), entries);
    boolean hasTwins =
        table.state.grouping() == ChangeSource.Grouping.MERGED
            && table.state.sources().size() > 1
            && !reads.isEmpty();
    insert(entries, source, baseline, hasTwins);
    if (hasTwins) {
      byte[][] ids = reads.stream().map(LedgerWriter::idOf).toArray(byte[][]::new);
      new EntryMatcher(ledger).mergeTwins(ids, source);
      ledger.voidWhere("v._pawl_due = -1", reads.get(0).placed().time());
      hasVoided = true;
      if (baseline != null) {
        snapshots.open(baseline, "v._pawl_row = ANY (?)", (Object) ids);
      }
    }
    // A marker that is later than the snapshot began is that of a second one at the same position.
    if (baseline != null
        && reads.stream()
            .anyMatch(read -> isMarker(read) && read.placed().time() > baseline.began())) {
      ledger.voidWhere(
          new SourceScope(db, table, source).versions() + " AND " + baseline.supersedes(),
          baseline.endedTime());
      hasVoided = true;
    }
  }

  private static boolean isMarker(LedgerEntry read) {
    SourceStamp.Snapshot marker = requireNonNull(read.placed().change().stamp().snapshot());
    return marker.opensTable() || marker.endsTable();
  }

  /**
   * An entry that is live is shown at once, so that history has it even if the batch deletes it
   * too.
   */
  private void insert(
      List<LedgerEntry> entries, int source, @Nullable Baseline baseline, boolean stagesReads) {
    Map<String, Function<LedgerEntry, @Nullable Object>> own = new LinkedHashMap<>();
    own.put("_pawl_row bytea", LedgerWriter::idOf);
    own.put("_pawl_kind text", LedgerWriter::kindOf);
    own.put(
        "_pawl_seen bytea",
        entry ->
            (entry.placed().op() == Operation.READ
                    ? entry.placed().position().withOrdinal(0)
                    : entry.placed().position())
                .bytes());
    own.put("_pawl_time bigint", entry -> entry.placed().time());
    own.put("_pawl_origin integer", entry -> entry.placed().origin());
    own.put("_pawl_offset bigint", entry -> entry.placed().record().offset());
    own.put("_pawl_tx integer", entry -> entry.placed().change().stamp().txId());
    own.put("_pawl_hash integer", entry -> entry.placed().change().hash());
    own.put(
        "_pawl_place bytea",
        entry -> entry.identity() == null ? null : entry.identity().place().bytes());
    own.put(
        "_pawl_order bigint", entry -> entry.identity() == null ? null : entry.identity().order());
    own.put(
        "_pawl_handled bigint",
        entry -> entry.identity() == null ? null : entry.identity().handledAt());
    own.put("_pawl_sent bigint", entry -> 1000 * entry.placed().record().sentAt());
    own.put(
        "_pawl_unordered boolean", entry -> entry.placed().change().stamp().commitOrder() == null);
    own.put("_pawl_layout integer", entry -> table.state.layouts().all().indexOf(entry.layout()));
    ArrayRows<LedgerEntry> rows =
        new ArrayRows<>(entries).add("_pawl_truncated", "boolean", LedgerEntry::truncated);
    List<String> names = new ArrayList<>();
    own.forEach(
        (definition, value) -> {
          String[] parts = definition.split(" ", 2);
          names.add(parts[0]);
          rows.add(parts[0], parts[1], value);
        });
    table.columns.forEach(
        column -> rows.addTexts(column.sql(), column.type().name(), values(entries, column)));
    List<Object> parameters = new ArrayList<>(rows.parameters());
    parameters.add(Objects.toString(VersionColumn.sourcesText(List.of(source)), ""));
    Optional.ofNullable(batch).ifPresent(parameters::add);
    String sql =
        """
        WITH added AS (
          INSERT INTO %1$s (%2$s, %3$s, _pawl_digest, _pawl_standing, _pawl_deleted, _pawl_due, _pawl_sources)
          SELECT %2$s, %4$s, %5$s, _pawl_standing, NOT %6$s, %7$s, _pawl_sources FROM (
            SELECT *, CASE WHEN _pawl_truncated OR %8$s THEN 'void' WHEN %9$s AND NOT %10$s THEN 'staged' ELSE 'open' END AS _pawl_standing FROM (%11$s) v OFFSET 0) v,
            (SELECT nullif(?, '')::integer[] AS _pawl_sources) AS source
          ON CONFLICT DO NOTHING RETURNING *)%12$s
        SELECT count(*) FILTER (WHERE NOT _pawl_deleted), coalesce(array_agg(DISTINCT _pawl_digest), '{}') FROM added
        """
            .formatted(
                ledger.sql(),
                String.join(", ", names),
                Identifiers.join(table.columns, Column::sql),
                Identifiers.join(
                    table.columns,
                    column -> "CASE WHEN _pawl_standing <> 'void' THEN " + column.sql() + " END"),
                ledger.digest(),
                Ledger.IS_LIVE,
                table.state.mirror()
                    ? "CASE WHEN " + Ledger.IS_LIVE + " THEN _pawl_time END"
                    : "NULL",
                baseline == null ? "false" : baseline.supersedes(),
                Ledger.IS_READ,
                baseline == null || stagesReads ? "false" : baseline.hasRead(),
                rows.sql(),
                batch == null
                    ? ""
                    : ", history AS ("
                        + LedgerPublisher.history(
                            table,
                            "added",
                            "NOT v._pawl_deleted",
                            "v._pawl_time",
                            "NOT v._pawl_deleted AND "
                                + (table.state.historyKept()
                                    ? LedgerPublisher.lastOp(table) + " IS NULL"
                                    : "true"))
                        + ")");
    db.each(
        sql,
        row -> {
          activated += batch == null ? 0 : row.getLong(1);
          digests.addAll(List.of((Long[]) row.getArray(2).getArray()));
        },
        parameters.toArray());
  }

  /** The record's partition and offset, which a rebuild finds again. An update has two entries. */
  static byte[] idOf(LedgerEntry entry) {
    PlacedChange placed = entry.placed();
    return ByteBuffer.allocate(12)
        .putInt(placed.origin())
        .putLong(2 * placed.record().offset() + (placed.op() == Operation.DELETE ? 0 : 1))
        .array();
  }

  private static String kindOf(LedgerEntry entry) {
    SourceStamp.Snapshot marker = entry.placed().change().stamp().snapshot();
    if (marker != null) {
      return marker.endsTable() ? "last" : "read";
    }
    return entry.placed().op() == Operation.DELETE ? "delete" : "insert";
  }
}
