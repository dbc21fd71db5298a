package dev.pawl.postgres;

import static java.util.Objects.requireNonNull;

import dev.pawl.catalog.Identifiers;
import dev.pawl.plan.TableWrite;
import dev.pawl.postgres.jdbc.Db;
import dev.pawl.postgres.jdbc.SqlFailure;
import dev.pawl.postgres.keyless.LedgerPublisher;
import dev.pawl.postgres.keyless.LedgerWriter;
import dev.pawl.postgres.meta.HistoryCounts;
import dev.pawl.postgres.mirror.KeyedMirrorChanges;
import dev.pawl.postgres.mirror.MirrorChanges;
import dev.pawl.postgres.mirror.MirrorOrder;
import dev.pawl.postgres.mirror.PendingRows;
import dev.pawl.postgres.table.MirrorStorage;
import dev.pawl.postgres.table.Table;
import dev.pawl.postgres.table.TableWriter;
import dev.pawl.source.Operation;
import dev.pawl.target.WriteConflictException;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.function.LongSupplier;
import java.util.function.Supplier;

/** Carries out one decided write: versions and history, and then the mirrors in their order. */
public final class BatchWriter {
  private final Db db;
  private final PendingRows pending;
  private final LongSupplier batch;
  private final List<MirrorChanges> mirrors = new ArrayList<>();
  private final List<Supplier<HistoryCounts>> afterMirrors = new ArrayList<>();
  private HistoryCounts written = HistoryCounts.NONE;

  /** Takes the transaction's batch, which is asked for only by a table that keeps history. */
  public BatchWriter(Db db, PendingRows pending, LongSupplier batch) {
    this.db = db;
    this.pending = pending;
    this.batch = batch;
  }

  /** See {@link TableStore#write}. */
  public HistoryCounts write(Map<Table, TableWrite> parts, boolean checkDeferred) {
    boolean hasConstraints = parts.keySet().stream().anyMatch(table -> table.state.mirror());
    boolean hasForeignKeys = parts.keySet().stream().anyMatch(table -> table.pending != null);
    if (hasConstraints) {
      db.queue("SET CONSTRAINTS ALL DEFERRED");
    }
    if (hasForeignKeys) {
      pending.beginWrite(
          parts.values().stream().mapToInt(TableWrite::applied).sum(),
          (int)
              parts.values().stream()
                  .flatMap(part -> part.changes().stream())
                  .filter(placed -> placed.op() == Operation.READ)
                  .count(),
          !checkDeferred);
    }
    writeVersions(parts);
    MirrorOrder.write(mirrors);
    afterMirrors.forEach(step -> count(step.get()));
    if (hasForeignKeys) {
      pending.endWrite();
    }
    if (hasConstraints && checkDeferred) {
      db.queue("SET CONSTRAINTS ALL IMMEDIATE");
    }
    db.flushWork();
    return written;
  }

  private void count(HistoryCounts counts) {
    written = written.plus(counts);
  }

  /** A conflict must show before any mirror is written, since that could refuse a stale row. */
  private void writeVersions(Map<Table, TableWrite> parts) {
    try {
      MirrorOrder.parentsFirst(parts.keySet())
          .forEach(table -> writeVersions(table, requireNonNull(parts.get(table))));
      db.flushWork();
    } catch (SqlFailure e) {
      for (Table table : parts.keySet()) {
        if (e.isDuplicateKeyIn(Identifiers.fit(table.name.table(), Identifiers.VERSIONS))) {
          throw new WriteConflictException(
              "another task added a key to " + table.name + " at the same time");
        }
      }
      throw e;
    }
  }

  private void writeVersions(Table table, TableWrite write) {
    Long historyBatch = table.state.history() ? batch.getAsLong() : null;
    if (write.truncate() != null) {
      count(new TruncateWriter(db, pending).apply(table, write.truncate(), historyBatch));
    } else if (table.state.lacksKey()) {
      LedgerWriter ledger = new LedgerWriter(db, table, write.entries(), historyBatch);
      LedgerPublisher publisher = ledger.publisher(pending);
      mirrors.add(publisher);
      afterMirrors.add(() -> publisher.finish(historyBatch));
      count(ledger.write(write));
    } else {
      if (table.storage instanceof MirrorStorage mirror) {
        mirrors.add(new KeyedMirrorChanges(db, mirror, write, pending));
      }
      new TableWriter(table, write).writeVersions(db, historyBatch, this::count);
    }
  }
}
