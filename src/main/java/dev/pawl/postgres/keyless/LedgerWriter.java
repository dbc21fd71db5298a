package dev.pawl.postgres.keyless;

import static java.util.Objects.requireNonNull;

import dev.pawl.catalog.Column;
import dev.pawl.catalog.Identifiers;
import dev.pawl.checkpoint.PlacedChange;
import dev.pawl.model.ChangeSource;
import dev.pawl.plan.LedgerEntry;
import dev.pawl.plan.TableWrite;
import dev.pawl.postgres.jdbc.Db;
import dev.pawl.postgres.meta.HistoryCounts;
import dev.pawl.postgres.mirror.PendingRows;
import dev.pawl.postgres.table.LosslessCastCheck;
import dev.pawl.postgres.table.SourceScope;
import dev.pawl.postgres.table.Table;
import dev.pawl.source.Operation;
import dev.pawl.source.SourceStamp;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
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
  private final EntryMatcher matcher;

  /** Those of the entries that may have a match which has not been looked for. */
  private final List<Long> digests = new ArrayList<>();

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
    matcher = new EntryMatcher(ledger);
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
    Set<ByteBuffer> stored = ledger.storedAmong(write.entries());
    write.entries().stream()
        .collect(Collectors.groupingBy(LedgerEntry::source, TreeMap::new, Collectors.toList()))
        .forEach((source, entries) -> write(source, entries, stored));
    matcher.match(digests);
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

  private void write(int source, List<LedgerEntry> entries, Set<ByteBuffer> storedIds) {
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
    insert(
        new EntryInserter(ledger, source, baseline),
        storedIds.isEmpty()
            ? entries
            : entries.stream()
                .filter(entry -> !storedIds.contains(ByteBuffer.wrap(EntryInserter.idOf(entry))))
                .toList(),
        hasTwins);
    if (hasTwins) {
      byte[][] ids = reads.stream().map(EntryInserter::idOf).toArray(byte[][]::new);
      matcher.mergeTwins(ids, source);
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

  private void insert(EntryInserter inserter, List<LedgerEntry> entries, boolean stagesReads) {
    Map<Boolean, List<LedgerEntry>> byKind =
        entries.stream()
            .collect(Collectors.partitioningBy(entry -> entry.placed().op() == Operation.DELETE));
    EntryInserter.Inserted rows =
        inserter.rows(requireNonNull(byKind.get(false)), stagesReads, batch);
    activated += batch == null ? 0 : rows.live();
    digests.addAll(rows.open());
    List<LedgerEntry> deletes = requireNonNull(byKind.get(true));
    if (!deletes.isEmpty()) {
      // The deletes that have been waiting come first.
      matcher.match(digests);
      digests.clear();
      List<Long> waiting = inserter.deletes(deletes).open();
      digests.addAll(matcher.matchesLoosely() ? waiting : List.of());
    }
  }

  private static boolean isMarker(LedgerEntry read) {
    SourceStamp.Snapshot marker = requireNonNull(read.placed().change().stamp().snapshot());
    return marker.opensTable() || marker.endsTable();
  }
}
