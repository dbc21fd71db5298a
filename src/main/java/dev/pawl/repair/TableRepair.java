package dev.pawl.repair;

import static java.util.Objects.requireNonNull;

import dev.pawl.compare.Comparison;
import dev.pawl.compare.DifferingKey;
import dev.pawl.compare.KeyedComparison;
import dev.pawl.compare.Proof;
import dev.pawl.compare.TablePair;
import dev.pawl.model.Doubt;
import dev.pawl.model.InputException;
import dev.pawl.model.StopException;
import dev.pawl.model.TableName;
import dev.pawl.postgres.jdbc.Db;
import dev.pawl.postgres.jdbc.SqlFailure;
import dev.pawl.postgres.meta.DoubtTable;
import dev.pawl.postgres.meta.HistoryCounts;
import dev.pawl.postgres.table.Table;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Objects;
import java.util.Optional;
import java.util.Set;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/**
 * Makes one table equal to its source. Each {@link #round} compares it and repairs what differs,
 * and the round that finds it equal clears its doubts.
 */
public final class TableRepair {
  /** How a table stands after a round. */
  public enum State {
    EQUAL,
    /** It differed, and another round may find it equal. */
    DIFFERS,
    /** A guard or an error has ended the repair. */
    REFUSED
  }

  private final RepairContext context;
  private final Db db;
  private final TableName name;
  private final TableTidier tidier;
  private final Set<String> notes = new LinkedHashSet<>();
  private HistoryCounts repaired = HistoryCounts.NONE;
  private State state = State.DIFFERS;
  private String problem = "";

  /** What the target has refused in an earlier round, which says why rows still differ. */
  private @Nullable String refusal;

  TableRepair(RepairContext context, TableName name) {
    this.context = context;
    this.name = name;
    db = context.db();
    tidier = new TableTidier(db, context.options().actor());
  }

  public TableName name() {
    return name;
  }

  public State state() {
    return state;
  }

  /** The rows that were added, changed and removed; in a dry run, those that would be. */
  public HistoryCounts repaired() {
    return repaired;
  }

  /** Why the table is not equal. It holds no value of a row. */
  public String problem() {
    return problem;
  }

  /** What was not compared, and why. */
  public Set<String> notes() {
    return notes;
  }

  /** The last round only compares. */
  void round(boolean mayRepair) {
    try {
      state = compareAndRepair(mayRepair) ? State.EQUAL : State.DIFFERS;
    } catch (RepairTransaction.TableChanged e) {
      problem = String.valueOf(e.getMessage());
    } catch (InputException | StopException e) {
      state = State.REFUSED;
      problem = String.valueOf(e.getMessage()).replaceFirst("\\.$", "");
    } catch (SqlFailure e) {
      if (e.isTransient() && !e.isLockTimeout()) {
        throw e;
      }
      // A change of the table's columns under a comparison can cause any error, once.
      refusal = "PostgreSQL refused: " + e.getMessage();
      state = problem.equals(refusal) ? State.REFUSED : State.DIFFERS;
      problem = refusal;
    }
  }

  private boolean compareAndRepair(boolean mayRepair) {
    List<TablePair> pairs = context.ownPairs(name);
    if (!context.options().dryRun() && pairs.stream().anyMatch(tidier::prepare)) {
      return compareAndRepair(mayRepair);
    }
    Table table = pairs.get(0).table();
    Proof proof = db.inTransaction(() -> new Proof(db, table));
    boolean equal = true;
    for (TablePair pair : pairs) {
      notes.addAll(pair.notes());
      equal &= compareAndRepair(pair, mayRepair);
    }
    if (!TablePair.coverTheirTable(pairs)) {
      notes.add("the shards of other databases are not compared");
    }
    return equal && (context.options().dryRun() || conclude(table, pairs, proof));
  }

  /** Returns whether the pair was equal without being repaired. */
  private boolean compareAndRepair(TablePair pair, boolean mayRepair) {
    Repairer.Options options = context.options();
    try (Comparison comparison = Comparison.of(pair, context.pace())) {
      if (comparison.mayDiffer() && options.waits() && !options.dryRun()) {
        context.catchUp(pair.table()).await(name);
        comparison.lookAgain();
      }
      HistoryCounts differing = comparison.report(difference -> {});
      // A mirror can have the right rows while its ledger does not.
      if (differing.isNothing()
          && !(mayRepair
              && pair.table().state.lacksKey()
              && pair.table().state.mirror()
              && tidier.breaksInvariant(pair.table()))) {
        return true;
      }
      long count = differing.activated() + differing.changed() + differing.deactivated();
      problem = count + " rows still differ" + (refusal == null ? "" : "; " + refusal);
      if (options.isAudit()) {
        raiseDoubt(pair, count);
      }
      // Without a key, a row that has changed is one too many and one too few.
      long removed =
          differing.deactivated() - (pair.table().state.lacksKey() ? differing.activated() : 0);
      if (options.dryRun()) {
        repaired = repaired.plus(differing);
        massDelete(removed, comparison.rows())
            .ifPresent(why -> notes.add("a real run would be refused: " + why));
      } else if (mayRepair) {
        requireNoMassDelete(removed, comparison.rows());
        MaskProbe.requireNoMask(pair);
        raiseDoubt(pair, count);
        db.transact(() -> context.guard(pair.table()).remember(requireNonNull(pair.feed())));
        repair(pair, comparison);
      }
      return false;
    }
  }

  /** A repair that is killed must not leave a table that looks sound. */
  private void raiseDoubt(TablePair pair, long rows) {
    int[] others =
        IntStream.range(0, pair.table().state.sources().size())
            .filter(number -> !pair.sources().contains(number))
            .toArray();
    db.transact(
        () ->
            DoubtTable.raise(
                db,
                name,
                Doubt.DIFFERS_FROM_SOURCE
                    .about("a comparison found " + rows + " rows that differ from the source")
                    .sentBefore(context.pace().clock().millis()),
                others));
  }

  private Optional<String> massDelete(long removed, long rows) {
    return context.options().allowsMassDelete() || 2 * removed <= rows
        ? Optional.empty()
        : Optional.of(
            "it would remove %s of %s rows. If that is right, run `pawl repair --allow-mass-delete`"
                .formatted(removed, rows));
  }

  private void requireNoMassDelete(long removed, long rows) {
    massDelete(removed, rows)
        .ifPresent(
            why -> {
              throw new InputException(why);
            });
  }

  private void repair(TablePair pair, Comparison comparison) {
    Repairer.Options options = context.options();
    if (!(comparison instanceof KeyedComparison keyed)) {
      repaired =
          repaired.plus(
              new KeylessRepairer(pair.target(), pair.source(), pair.sources(), options.actor())
                  .repair(
                      sourceRows -> {
                        requireNoMassDelete(comparison.rows() - sourceRows, comparison.rows());
                        context.pace().pause().run();
                      }));
      return;
    }
    KeyRepairer repairer = new KeyRepairer(pair.target(), pair.source(), options.actor());
    try {
      // Rows that go free their unique values for those that come.
      for (boolean inSource : new boolean[] {false, true}) {
        keyed
            .differing()
            .forEachPage(
                KeyedComparison.PAGE,
                page -> {
                  repairer.repair(
                      page.stream()
                          .filter(
                              key ->
                                  key.inSource() == inSource
                                      && (key.isSteady() || !options.waits()))
                          .map(DifferingKey::key)
                          .toList());
                  context
                      .pace()
                      .progress()
                      .accept(name + ": " + Repairer.describe(repairer.repaired()));
                });
      }
    } finally {
      repaired = repaired.plus(repairer.repaired());
    }
    List<String> refused = repairer.refusals();
    refusal =
        refused.isEmpty()
            ? null
            : "the target refused " + refused.size() + " rows, as in: " + refused.get(0);
    problem = Objects.requireNonNullElse(refusal, problem);
  }

  private boolean conclude(Table table, List<TablePair> pairs, Proof proof) {
    tidier.drain(table);
    Optional<String> waiting = proof.stillWaiting(context.pace());
    if (waiting.isPresent()) {
      problem = waiting.get();
      return false;
    }
    tidier.tidy(table);
    // An audit that finds nothing, as most do, writes nothing.
    if (proof.hasDoubts()) {
      proof.record(pairs, context.source(), context.options().actor());
    } else {
      db.transact(
          () -> pairs.forEach(pair -> context.guard(table).remember(requireNonNull(pair.feed()))));
    }
    return true;
  }
}
