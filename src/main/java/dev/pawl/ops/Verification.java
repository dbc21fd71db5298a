package dev.pawl.ops;

import static java.util.Objects.requireNonNull;

import dev.pawl.compare.Comparison;
import dev.pawl.compare.Pace;
import dev.pawl.compare.PairFinder;
import dev.pawl.compare.Proof;
import dev.pawl.compare.SourceDatabase;
import dev.pawl.compare.TablePair;
import dev.pawl.compare.UnfedTables;
import dev.pawl.model.InputException;
import dev.pawl.model.StopException;
import dev.pawl.model.TableName;
import dev.pawl.postgres.MetadataSchema;
import dev.pawl.postgres.jdbc.Db;
import dev.pawl.postgres.jdbc.SqlFailure;
import dev.pawl.postgres.meta.TableRegistry;
import dev.pawl.postgres.table.Table;
import dev.pawl.schema.TableState;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import java.util.Optional;
import java.util.function.Consumer;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;

/**
 * `pawl verify`: checks tables, compares them with their source if there is one, and clears the
 * doubts of those that are equal.
 */
public final class Verification {
  /** Text shows every difference as it is found. A report holds the first few. */
  private static final int MAX_DIFFERENCES = 1_000;

  /**
   * What was found of one table.
   *
   * @param equal null if it was not compared
   * @param faults its broken invariants and its doubts
   * @param notes what was not compared, and why
   * @param differing how many keys differ, or rows where there is no key
   * @param error why it could not be compared
   */
  public record Report(
      String table,
      boolean ok,
      @Nullable Boolean equal,
      List<String> faults,
      List<String> notes,
      long rows,
      long differing,
      List<String> missingColumns,
      List<Comparison.Difference> differences,
      @Nullable String error) {}

  /** A table of the source that a connector would read, and has had no record of. */
  public record Missing(String sourceTable, String table, String connector, boolean hasRows) {}

  private final Db db;
  private final @Nullable SourceDatabase source;
  private final @Nullable PairFinder finder;
  private final Pace pace;
  private final String actor;

  /** Takes a connection to the target that is in no transaction. */
  public Verification(Db db, @Nullable SourceDatabase source, Pace pace, String actor) {
    this.db = db;
    this.source = source;
    this.pace = pace;
    this.actor = actor;
    finder = source == null ? null : new PairFinder(db, source, pace);
  }

  public List<TableName> allTables() {
    List<TableName> all =
        db.inTransaction(() -> MetadataSchema.isInstalled(db) ? TableRegistry.all(db) : List.of());
    if (all.isEmpty()) {
      throw new InputException("Pawl keeps no table here. Check --url");
    }
    return all;
  }

  /**
   * Verifies a table, and says what it finds as it goes.
   *
   * @param named the source's table, if the user has named it
   * @param isChosen whether the user has named this one. If not, it is compared only if its records
   *     come from this source.
   */
  public Report verify(
      TableName name, @Nullable TableName named, boolean isChosen, Consumer<String> say) {
    pace.progress().accept(name + ": checking");
    Verifier verifier = db.inTransaction(() -> new Verifier(db, name));
    Table table = verifier.table();
    List<String> faults = new ArrayList<>(db.inTransaction(verifier::brokenInvariants));
    faults.forEach(say);
    Tally found = new Tally(say);
    if (source != null
        && table.isBuilt()
        && table.versions != null
        && table.storage.relation() != null) {
      if (isChosen || isFedBy(table, source)) {
        compare(table, named, found);
      } else {
        found.note("it is not compared: no connector feeds it from database " + source.name());
      }
    }
    List<String> doubts = db.inTransaction(verifier::doubts);
    doubts.forEach(say);
    faults.addAll(found.faults);
    faults.addAll(doubts);
    return new Report(
        name.toString(),
        faults.isEmpty() && !Boolean.FALSE.equals(found.equal) && found.error == null,
        found.equal,
        faults,
        found.notes,
        found.rows,
        found.differing,
        found.missingColumns,
        found.differences,
        found.error);
  }

  /** Where no table at all is, the source is a wrong one or a copy, and comparing shows which. */
  private boolean isFedBy(Table table, SourceDatabase database) {
    Predicate<TableState> names =
        state ->
            state.sources().stream()
                .anyMatch(
                    other ->
                        other.feed() != null && other.feed().database().equals(database.name()));
    return table.connector != null
        && (names.test(table.state)
            || db.inTransaction(
                () ->
                    TableRegistry.connectors(db).stream()
                        .flatMap(connector -> TableRegistry.states(db, connector).values().stream())
                        .noneMatch(names)));
  }

  private void compare(Table table, @Nullable TableName named, Tally found) {
    try {
      Proof proof = db.inTransaction(() -> new Proof(db, table));
      List<TablePair> pairs = requireNonNull(finder).pairsOf(table, named);
      for (TablePair pair : pairs) {
        pair.notes().forEach(found::note);
        pair.missingColumns().forEach(found::missing);
        try (Comparison comparison = Comparison.of(pair, pace)) {
          comparison.report(found::differs);
          found.rows += comparison.rows();
        }
      }
      Optional<String> waiting = proof.stillWaiting(pace);
      waiting.ifPresent(found::fault);
      found.equal = found.differing == 0 && found.missingColumns.isEmpty() && waiting.isEmpty();
      if (found.equal && proof.hasDoubts()) {
        clearDoubts(proof, pairs, found);
      }
    } catch (InputException | StopException e) {
      found.error = e.getMessage();
    } catch (SqlFailure e) {
      if (e.isTransient()) {
        throw e;
      }
      found.error = "PostgreSQL refused: " + e.getMessage();
    }
  }

  private void clearDoubts(Proof proof, List<TablePair> pairs, Tally found) {
    pairs.stream()
        .map(TablePair::whyNotOwn)
        .filter(Objects::nonNull)
        .findFirst()
        .ifPresent(why -> found.note("its doubts stay: " + why));
    try {
      proof.record(pairs, requireNonNull(source), actor);
    } catch (SqlFailure e) {
      found.note("its doubts could not be cleared: " + e.getMessage());
    }
  }

  /** The source's tables that some connector should have and does not. */
  public List<Missing> missing() {
    List<Missing> missing = new ArrayList<>();
    for (String connector :
        source == null ? List.<String>of() : db.inTransaction(() -> TableRegistry.connectors(db))) {
      for (UnfedTables.Unfed unfed : requireNonNull(finder).unfed(connector)) {
        boolean hasRows = !unfed.isPartition() && requireNonNull(source).mayHaveRows(unfed.name());
        if (hasRows || db.inTransaction(() -> Table.load(db, unfed.target()).named == null)) {
          missing.add(
              new Missing(unfed.name().toString(), unfed.target().toString(), connector, hasRows));
        }
      }
    }
    return missing;
  }

  /** What a comparison has found so far. */
  private static final class Tally {
    final Consumer<String> say;
    final List<String> faults = new ArrayList<>();
    final List<String> notes = new ArrayList<>();
    final List<String> missingColumns = new ArrayList<>();
    final List<Comparison.Difference> differences = new ArrayList<>();
    long rows;
    long differing;
    @Nullable Boolean equal;
    @Nullable String error;

    Tally(Consumer<String> say) {
      this.say = say;
    }

    void fault(String fault) {
      faults.add(fault);
      say.accept(fault);
    }

    void note(String note) {
      if (!notes.contains(note)) {
        notes.add(note);
        say.accept(note);
      }
    }

    void missing(String column) {
      missingColumns.add(column);
      say.accept("column " + column + ": missing in the target");
    }

    void differs(Comparison.Difference difference) {
      if (differing++ < MAX_DIFFERENCES) {
        differences.add(difference);
      }
      say.accept(difference.toString());
    }
  }
}
