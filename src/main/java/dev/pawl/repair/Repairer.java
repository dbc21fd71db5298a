package dev.pawl.repair;

import static java.util.Objects.requireNonNull;

import dev.pawl.compare.Pace;
import dev.pawl.compare.PairFinder;
import dev.pawl.compare.SourceDatabase;
import dev.pawl.compare.TablePair;
import dev.pawl.model.TableName;
import dev.pawl.postgres.jdbc.Db;
import dev.pawl.postgres.meta.HistoryCounts;
import dev.pawl.postgres.meta.TableRegistry;
import dev.pawl.postgres.mirror.MirrorOrder;
import dev.pawl.postgres.table.Table;
import java.util.ArrayList;
import java.util.List;
import java.util.function.Consumer;

/** Repairs some tables together, since the rows of one may wait for those of another. */
public final class Repairer {
  /**
   * A row can be left for being busy, or for needing another to go first, so repairing is tried
   * more than once.
   */
  static final int ROUNDS = 4;

  /**
   * How a repair goes about it.
   *
   * @param waits whether the connector must have caught up before a difference counts
   * @param isAudit whether nobody watches, so that a difference must be left as a doubt even if it
   *     cannot be repaired
   */
  public record Options(
      String actor, boolean allowsMassDelete, boolean dryRun, boolean waits, boolean isAudit) {}

  private final RepairContext context;

  /** Takes a connection to the target that is in no transaction, and what to tell of a delay. */
  public Repairer(
      Db db, SourceDatabase source, Options options, Pace pace, Consumer<String> delayed) {
    context =
        new RepairContext(db, source, options, pace, new PairFinder(db, source, pace), delayed);
  }

  /** Hands over each table's repair as it ends, parents first. */
  public void repair(List<TableName> names, Consumer<TableRepair> ended) {
    Db db = context.db();
    List<TableRepair> open =
        new ArrayList<>(
            db
                .inTransaction(
                    () ->
                        MirrorOrder.parentsFirst(
                            names.stream().map(name -> Table.load(db, name)).toList()))
                .stream()
                .map(table -> new TableRepair(context, table.name))
                .toList());
    int rounds = context.options().dryRun() ? 1 : ROUNDS;
    for (int round = 1; round <= rounds; round++) {
      for (TableRepair table : List.copyOf(open)) {
        table.round(round < ROUNDS);
        if (table.state() != TableRepair.State.DIFFERS || round == rounds) {
          open.remove(table);
          ended.accept(table);
        }
      }
    }
  }

  public EmptyViews emptyViews() {
    return new EmptyViews(context);
  }

  QueuedKeyRepairer queuedKeys() {
    return new QueuedKeyRepairer(context);
  }

  /**
   * Notes the source's server as the feed's, if nothing speaks against that, so that another one is
   * refused later.
   */
  void rememberSource(String connector) {
    Db db = context.db();
    if (db.inTransaction(
        () -> !db.exists("SELECT FROM pawl.source_servers WHERE connector = ?", connector))) {
      for (TablePair pair :
          context.ownPairs(db.inTransaction(() -> TableRegistry.built(db, connector)).get(0))) {
        db.transact(() -> context.guard(pair.table()).remember(requireNonNull(pair.feed())));
      }
    }
  }

  public static String describe(HistoryCounts rows) {
    return rows.activated()
        + " added, "
        + rows.changed()
        + " changed, "
        + rows.deactivated()
        + " removed";
  }
}
