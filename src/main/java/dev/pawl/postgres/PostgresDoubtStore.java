package dev.pawl.postgres;

import static java.util.Objects.requireNonNull;

import dev.pawl.catalog.Identifiers;
import dev.pawl.checkpoint.PlacedChange;
import dev.pawl.model.Doubt;
import dev.pawl.model.TableName;
import dev.pawl.plan.Findings;
import dev.pawl.plan.LedgerEntry;
import dev.pawl.plan.TableWrite;
import dev.pawl.postgres.jdbc.Db;
import dev.pawl.postgres.keyless.Ledger;
import dev.pawl.postgres.meta.CatchUpTable;
import dev.pawl.postgres.meta.DoubtTable;
import dev.pawl.postgres.meta.QueuedKeyTable;
import dev.pawl.postgres.meta.SnapshotSumTable;
import dev.pawl.postgres.meta.SnapshotTable;
import dev.pawl.postgres.meta.SuspicionTable;
import dev.pawl.postgres.table.SourceScope;
import dev.pawl.postgres.table.Table;
import dev.pawl.postgres.table.VersionColumn;
import dev.pawl.rule.Suspicion;
import dev.pawl.source.Operation;
import dev.pawl.source.Position;
import dev.pawl.source.SourceTime;
import dev.pawl.sweep.SnapshotSum;
import dev.pawl.sweep.TableSnapshot;
import dev.pawl.target.DoubtStore;
import java.util.Collection;
import java.util.Collections;
import java.util.Comparator;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.function.BinaryOperator;
import java.util.stream.Collectors;

/**
 * Turns what a connector's records and snapshots show into doubts, and ends those that they settle.
 */
record PostgresDoubtStore(Db db, String connector) implements DoubtStore {
  private static final int MAX_NAMES_SHOWN = 3;

  @Override
  public List<Suspected> suspected() {
    return db.withDefaultPlanner(() -> SuspicionTable.read(db, connector));
  }

  @Override
  public boolean decide(Suspected suspected, long sentBy, boolean excused) {
    Table table = Table.load(db, suspected.table());
    Optional<Position> unexplained =
        SuspicionTable.take(db, table.schema, suspected, sentBy)
            .filter(
                position ->
                    !excused
                        && (!table.state.lacksKey()
                            || new Ledger(db, table).hasOpenDeletes(sentBy)));
    unexplained.ifPresent(
        position -> DoubtTable.raise(db, table.name, suspected.doubt().seen().at(position)));
    return unexplained.isPresent();
  }

  @Override
  public long hearQuestion() {
    return CatchUpTable.hear(db, connector);
  }

  @Override
  public void answer(long question) {
    CatchUpTable.answer(db, connector, question);
  }

  /** Stores what a batch has found, once its rows are written. */
  void record(Table table, TableWrite write) {
    Findings findings = write.findings();
    findings.doubts().forEach(evidence -> DoubtTable.raise(db, table.name, evidence));
    SuspicionTable.remove(db, table.id, findings.explained());
    SuspicionTable.add(db, table.id, findings.raised());
    SuspicionTable.noteIncrementalReads(db, table.id, write.changes());
    QueuedKeyTable.add(db, table.schema, findings.toReadAgain());
    SnapshotSumTable.noteReads(db, table.schema, write.changes());
    if (write.entries().stream().anyMatch(entry -> entry.placed().op() == Operation.DELETE)) {
      SuspicionTable.add(
          db,
          table.id,
          new Ledger(db, table)
              .unmatched(write.entries()).stream()
                  .map(entry -> Suspicion.ofUnmatched(entry.placed(), entry.source()))
                  .toList());
    }
    if (!write.entries().isEmpty()
        && write.entries().get(0).placed().traits().readsAheadOfItsPosition()) {
      lookForOverlap(table, write.entries());
    }
    if (write.truncate() != null && table.state.sources().size() == 1) {
      DoubtTable.clearEarlier(
          db,
          table.name,
          Doubt.ABOUT_EARLIER_ROWS,
          write.truncate().placed().position(),
          write.truncate().placed().record().sentAt());
    }
  }

  /**
   * Without a key, a change that a snapshot has read already would count twice. The two can come
   * through any partitions, in either order.
   */
  private void lookForOverlap(Table table, List<LedgerEntry> entries) {
    for (LedgerEntry entry : telling(entries)) {
      PlacedChange placed = entry.placed();
      boolean overlaps =
          placed.op() != Operation.READ
              ? SnapshotTable.wasReadAfter(
                  db, table.id, entry.source(), placed.position(), placed.time())
              : db.exists(
                  "SELECT FROM %s v WHERE NOT %s AND %s > ? AND _pawl_time <= ? AND %s"
                      .formatted(
                          table.sql(Identifiers.VERSIONS),
                          Ledger.IS_READ,
                          VersionColumn.HIGHEST,
                          new SourceScope(db, table, entry.source()).versions()),
                  placed.position().bytes(),
                  placed.change().stamp().lookedUpAt() + SourceTime.SECOND);
      if (overlaps) {
        DoubtTable.raise(
            db, table.name, Doubt.OVERLAPPING_SNAPSHOT.seen().at(placed.position().next()));
      }
    }
  }

  /** Each source table's oldest change, and the last read of its snapshot. */
  private static Collection<LedgerEntry> telling(List<LedgerEntry> entries) {
    return entries.stream()
        .filter(
            entry ->
                entry.placed().op() != Operation.READ
                    || requireNonNull(entry.placed().change().stamp().snapshot()).endsTable())
        .collect(
            Collectors.toMap(
                entry -> List.of(entry.source(), entry.placed().op() == Operation.READ),
                entry -> entry,
                BinaryOperator.minBy(Comparator.comparingLong(entry -> entry.placed().time()))))
        .values();
  }

  /** Looks at some snapshots whose reads are all in, and which have had their sweeps. */
  void afterSnapshots(List<TableSnapshot> drained) {
    drained.forEach(this::clearSettled);
    drained.stream()
        .collect(
            Collectors.groupingBy(
                TableSnapshot::position,
                Collectors.mapping(TableSnapshot::table, Collectors.toSet())))
        .forEach(this::lookForParents);
  }

  /** A snapshot settles the doubts from before it if no row is left from before it. */
  void clearSettled(TableSnapshot snapshot) {
    if (snapshot.lacksReads()
        || DoubtTable.note(db, snapshot.table()).stream()
            .noneMatch(noted -> Doubt.ABOUT_EARLIER_ROWS.contains(noted.doubt()))) {
      return;
    }
    Table table = Table.load(db, snapshot.table());
    if (table.versions == null
        || table.storage.relation() == null
        || table.storage.hasRowsWithoutVersions(db)
        || hasEarlierRows(table, snapshot)) {
      return;
    }
    long sentAt =
        db.number(
            "SELECT first_sent / 1000 FROM pawl.snapshots WHERE (table_id, source, position) = (?, ?, ?)",
            table.id,
            snapshot.source(),
            snapshot.position().bytes());
    DoubtTable.clearEarlier(db, table.name, Doubt.ABOUT_EARLIER_ROWS, snapshot.position(), sentAt);
  }

  /** Another source table's rows count as earlier unless they were written since the last doubt. */
  private boolean hasEarlierRows(Table table, TableSnapshot snapshot) {
    return db.exists(
        "SELECT FROM %s v WHERE NOT _pawl_deleted AND CASE WHEN %s THEN %s < ? AND _pawl_time < ? ELSE _pawl_synced_at < (SELECT max(since) FROM pawl.doubts WHERE schema_name = ? AND table_name = ?) END"
            .formatted(
                table.sql(Identifiers.VERSIONS),
                new SourceScope(db, table, snapshot.source()).versions(),
                VersionColumn.HIGHEST),
        snapshot.position().bytes(),
        snapshot.olderThan(),
        table.name.schema(),
        table.name.table());
  }

  private void lookForParents(Position position, Set<TableName> news) {
    List<SnapshotSum> sums = SnapshotSumTable.read(db, connector, position);
    for (SnapshotSum sum : sums) {
      List<TableName> partitions = sum.partitionsAmong(sums);
      if (!partitions.isEmpty()
          && (news.contains(sum.table()) || !Collections.disjoint(news, partitions))) {
        String names =
            partitions.stream()
                .map(TableName::toString)
                .sorted()
                .limit(MAX_NAMES_SHOWN)
                .collect(Collectors.joining(", "));
        DoubtTable.raise(
            db,
            sum.table(),
            Doubt.PARTITIONED_PARENT.about(
                names
                    + (partitions.size() > MAX_NAMES_SHOWN
                        ? " and " + (partitions.size() - MAX_NAMES_SHOWN) + " more"
                        : "")));
      }
    }
  }
}
