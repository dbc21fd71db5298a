package dev.pawl.postgres.keyless;

import dev.pawl.checkpoint.PlacedChange;
import dev.pawl.model.ChangeSource;
import dev.pawl.model.Doubt;
import dev.pawl.plan.LedgerEntry;
import dev.pawl.postgres.jdbc.Db;
import dev.pawl.postgres.meta.DoubtTable;
import dev.pawl.postgres.meta.HistoryCounts;
import dev.pawl.postgres.mirror.PendingRows;
import dev.pawl.postgres.table.SourceScope;
import dev.pawl.postgres.table.Table;
import dev.pawl.source.ReadPoint;
import dev.pawl.sweep.TableSnapshot;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * Makes a snapshot the {@link Baseline} of one source table. Without a key a read cannot replace
 * its own earlier row, so the whole snapshot replaces them all at once.
 */
public record SnapshotSwitch(Ledger ledger, int source) {
  /**
   * A start-up snapshot with nothing before it has nothing to replace, so its rows are shown as
   * they come. Returns null for any other.
   */
  @Nullable Baseline startWith(PlacedChange read, List<LedgerEntry> batch) {
    Baseline first = Baseline.at(ledger, source, read.position().withOrdinal(0));
    if (!first.startUp()
        || batch.stream()
            .map(LedgerEntry::placed)
            .anyMatch(
                placed ->
                    placed.position().isBelow(first.position())
                        && placed.time() < first.began()
                        && !wasStreamedAfter(placed, read))
        || ledger
            .db()
            .exists(
                "SELECT FROM %s v WHERE _pawl_standing <> 'void' AND %s AND %s"
                    .formatted(ledger.sql(), isMerged() ? "true" : scope(), first.supersedes()))) {
      return null;
    }
    first.save(ledger, source);
    open(first, scope());
    return first;
  }

  private static boolean wasStreamedAfter(PlacedChange other, PlacedChange read) {
    return other.change().isStreamed() && other.record().sentAt() > read.record().sentAt();
  }

  /** Lets the baseline's staged reads count, among the entries that meet a condition. */
  void open(Baseline baseline, String among, Object... values) {
    ledger
        .db()
        .update(
            "UPDATE %s v SET _pawl_standing = 'open', _pawl_due = _pawl_time WHERE _pawl_standing = 'staged' AND %s AND %s"
                .formatted(ledger.sql(), baseline.hasRead(), among),
            values);
  }

  /**
   * Replaces the rows with those of a complete snapshot.
   *
   * @param isWhole whether the user has declared that it was not filtered
   */
  public HistoryCounts to(
      TableSnapshot snapshot, boolean isWhole, PendingRows pending, @Nullable Long batch) {
    Baseline next = Baseline.at(ledger, source, snapshot.position());
    Baseline former = Baseline.of(ledger, source).orElse(null);
    ReadPoint repaired = ledger.table().state.repairedAt(source);
    if (repaired != null && repaired.followsRead(next.position(), next.began())) {
      return HistoryCounts.NONE;
    }
    // The rows that are there and the changes since are better than a snapshot with holes.
    if ((former != null && former.isLaterThan(next))
        || (snapshot.lacksReads() && !snapshot.startUp() && former != null)) {
      return HistoryCounts.NONE;
    }
    // A row that was read under its parent's name changes under its partition's.
    String superseded =
        next.supersedes()
            + " AND "
            + (isMerged()
                ? "(%s OR v._pawl_digest IN (SELECT _pawl_digest FROM %s v WHERE %1$s))"
                    .formatted(scope(), ledger.sql())
                : scope());
    noteDoubts(next, former, isWhole, superseded);
    next.save(ledger, source);
    ledger.voidWhere(superseded, next.began());
    open(next, scope());
    new EntryMatcher(ledger).matchAll();
    keepEqualRows();
    return new LedgerPublisher(ledger, pending).publishNow(batch);
  }

  private void noteDoubts(
      Baseline next, @Nullable Baseline former, boolean isWhole, String superseded) {
    Db db = ledger.db();
    Table table = ledger.table();
    String replacesChanges =
        "SELECT FROM %s v WHERE _pawl_standing <> 'void' AND NOT %s AND %s"
            .formatted(ledger.sql(), Ledger.IS_READ, superseded);
    if (isWhole) {
      DoubtTable.clear(
          db,
          table.name,
          table.state.sources().size() == 1
              ? List.of(Doubt.AMBIGUOUS_REPEAT, Doubt.UNPLACED_SNAPSHOT, Doubt.FILTERED_SNAPSHOT)
              : List.of(Doubt.FILTERED_SNAPSHOT));
    } else if ((former != null && former.complete() && next.isLaterThan(former))
        || db.exists(replacesChanges)) {
      DoubtTable.raise(db, table.name, Doubt.FILTERED_SNAPSHOT.seen());
    }
    if (!next.startUp() && db.exists(replacesChanges + " AND " + next.wasSentLater())) {
      DoubtTable.raise(db, table.name, Doubt.OVERLAPPING_SNAPSHOT.seen());
    } else if (isWhole
        && table.state.sources().size() == 1
        && (former == null || next.isLaterThan(former))) {
      DoubtTable.clearEarlier(
          db, table.name, List.of(Doubt.OVERLAPPING_SNAPSHOT), next.position(), Long.MAX_VALUE);
    }
  }

  /**
   * A live row that was read again stays and stands for its read, so that history and a mirror see
   * no change.
   */
  private void keepEqualRows() {
    ledger
        .db()
        .update(
            """
        WITH sides AS (
          SELECT _pawl_row AS id, _pawl_deleted AS is_read, %2$s COLLATE "C" AS content FROM %1$s v
          WHERE _pawl_due IS NOT NULL AND CASE WHEN _pawl_deleted THEN %3$s AND %4$s ELSE _pawl_standing = 'void' END),
        pairs AS (
          SELECT array_agg(id ORDER BY is_read) AS ids FROM (SELECT *, row_number() OVER (PARTITION BY content, is_read) AS n FROM sides) AS numbered
          GROUP BY content, n HAVING count(*) = 2),
        absorbed AS (UPDATE %1$s v SET _pawl_standing = 'void' FROM pairs WHERE v._pawl_row = pairs.ids[2] RETURNING pairs.ids[1] AS _pawl_kept, v.*)
        UPDATE %1$s v SET (_pawl_standing, _pawl_kind, _pawl_seen, _pawl_time, _pawl_layout, _pawl_sources, _pawl_origin, _pawl_offset)
          = ('open', r._pawl_kind, r._pawl_seen, r._pawl_time, r._pawl_layout, r._pawl_sources, r._pawl_origin, r._pawl_offset)
        FROM absorbed r WHERE v._pawl_row = r._pawl_kept
        """
                .formatted(
                    ledger.sql(),
                    Ledger.text("v", ledger.table().columns),
                    Ledger.IS_LIVE,
                    Ledger.IS_READ));
  }

  private boolean isMerged() {
    return ledger.table().state.grouping() == ChangeSource.Grouping.MERGED;
  }

  private String scope() {
    return new SourceScope(ledger.db(), ledger.table(), source).versions();
  }
}
