package dev.pawl.compare;

import static java.util.Objects.requireNonNull;

import dev.pawl.catalog.Identifiers;
import dev.pawl.model.Doubt;
import dev.pawl.model.TableName;
import dev.pawl.postgres.MetadataSchema;
import dev.pawl.postgres.jdbc.Db;
import dev.pawl.postgres.meta.AuditLog;
import dev.pawl.postgres.meta.DoubtTable;
import dev.pawl.postgres.meta.RejectedTable;
import dev.pawl.postgres.meta.SuspicionTable;
import dev.pawl.postgres.meta.TableRegistry;
import dev.pawl.postgres.meta.UnappliedTable;
import dev.pawl.postgres.table.Table;
import dev.pawl.schema.TableState;
import dev.pawl.source.Feed;
import dev.pawl.sweep.SweepMark;
import java.util.List;
import java.util.Optional;
import java.util.function.LongSupplier;

/**
 * What stood against a table before it was compared, and ends if it turns out to be equal. Whatever
 * is raised meanwhile stays. It works in transactions of its own.
 */
public final class Proof {
  private final Db db;
  private final Table table;
  private final List<DoubtTable.Noted> doubts;
  private final long began;
  private final long lastWaiting;

  /** Is made within a transaction, before the comparison begins. */
  public Proof(Db db, Table table) {
    this.db = db;
    this.table = table;
    doubts = MetadataSchema.isCurrent(db) ? DoubtTable.note(db, table.name) : List.of();
    began = db.clock();
    lastWaiting =
        table.pending == null
            ? 0
            : db.number("SELECT max(_pawl_seq) FROM " + table.sql(Identifiers.PENDING));
  }

  public boolean hasDoubts() {
    return !doubts.isEmpty();
  }

  /**
   * A row that waits for a foreign key is compared as if it were written. This says if any of those
   * that waited still does.
   */
  public Optional<String> stillWaiting(Pace pace) {
    LongSupplier waiting =
        () ->
            lastWaiting == 0
                ? 0
                : db.inTransaction(
                    () ->
                        db.number(
                            "SELECT count(*) FROM "
                                + table.sql(Identifiers.PENDING)
                                + " WHERE _pawl_seq <= ?",
                            lastWaiting));
    pace.repeatWhile(
        () -> waiting.getAsLong() > 0,
        () -> pace.progress().accept(table.name + ": rows wait for a foreign key"));
    long rows = waiting.getAsLong();
    return rows == 0
        ? Optional.empty()
        : Optional.of(
            rows + " rows wait for a foreign key, in " + table.name + Identifiers.PENDING);
  }

  /** Records that some pairs were found equal, if their source is the table's own. */
  public void record(List<TablePair> pairs, SourceDatabase source, String actor) {
    if (pairs.stream().anyMatch(pair -> pair.whyNotOwn() != null)) {
      return;
    }
    Feed feed = requireNonNull(pairs.get(0).feed());
    // Such a table is equal only until its partitions change.
    boolean staysBehind =
        table.state.sources().size() == 1
            && UnfedTables.comesUnderPartitions(source, new TableName(feed.schema(), feed.table()));
    List<DoubtTable.Noted> cleared =
        doubts.stream()
            .filter(noted -> noted.doubt() != Doubt.PARTITIONED_PARENT || !staysBehind)
            .toList();
    db.transact(
        () -> {
          Table now = Table.take(db, table.name);
          TableState state = now.state;
          for (TablePair pair : pairs) {
            // A replay of a record that was skipped or rejected must not undo what has been proven.
            for (int number :
                pair.sources().stream()
                    .filter(known -> known < now.state.sources().size())
                    .toList()) {
              state =
                  state.withSource(
                      number,
                      state
                          .source(number)
                          .withSweep(new SweepMark(pair.point().position(), pair.point().time())));
            }
            new SourceGuard(db, source, requireNonNull(table.connector))
                .remember(requireNonNull(pair.feed()));
          }
          TableRegistry.save(db, now.name, now.connector, now.topics, state);
          if (TablePair.coverTheirTable(pairs)) {
            SuspicionTable.removeBelow(db, table.id, pairs.get(0).point().position());
            RejectedTable.noteCompared(db, table.name, began);
            UnappliedTable.noteCompared(db, table.id, began);
          }
          DoubtTable.proveNoted(db, now.schema, cleared, TablePair.sourcesOf(pairs));
          if (!cleared.isEmpty()) {
            AuditLog.recordAction(
                db,
                actor,
                "proof",
                null,
                table.name
                    + " equals its source in "
                    + source.name()
                    + ", which answers "
                    + Identifiers.join(cleared, noted -> noted.doubt().toString()));
          }
        });
  }
}
