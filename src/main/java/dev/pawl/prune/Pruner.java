package dev.pawl.prune;

import dev.pawl.compare.Pace;
import dev.pawl.model.InputException;
import dev.pawl.model.TableName;
import dev.pawl.postgres.jdbc.Db;
import dev.pawl.postgres.meta.AuditLog;
import dev.pawl.postgres.meta.HistoryCounts;
import dev.pawl.postgres.table.Table;
import java.util.ArrayList;
import java.util.List;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/** `pawl prune`. It can be killed at any moment, and run again. */
public final class Pruner {
  /**
   * What to prune. Times are as {@link #time} gives them.
   *
   * @param syncedBefore if set, only the tombstones that were written before it go
   */
  public record Options(
      String actor,
      @Nullable String historyBefore,
      boolean tombstones,
      @Nullable String syncedBefore,
      boolean dryRun) {}

  private final Db db;
  private final Options options;
  private final Pace pace;
  private final CatchUpProof catchUp;
  private final NotePruner notes;

  /** Takes a connection that is in no transaction. */
  public Pruner(Db db, Options options, Pace pace) {
    this.db = db;
    this.options = options;
    this.pace = pace;
    catchUp = new CatchUpProof(db, pace);
    notes = new NotePruner(db, new Pages(db, pace), options.dryRun());
  }

  /**
   * Reads a past time, or an age such as `90 days`, within the open transaction. A time without a
   * zone is in UTC.
   */
  public static String time(Db db, String option, String text) {
    boolean isAge =
        text.matches("(?i)\\d+ *(s|sec|second|min|minute|h|hour|d|day|w|week|month|y|year)s?");
    if (!isAge
        && !(text.matches("now|\\d{4}-\\d\\d-\\d\\d.*")
            && db.exists("SELECT WHERE pg_input_is_valid(?, 'timestamptz')", text))) {
      throw new InputException(
          option
              + " takes a time such as 2026-05-03 or 2026-05-03T12:00+02, or an age such as '90 days'");
    }
    return db
        .texts(
            "SELECT to_json(at) #>> '{}' FROM (SELECT %s) AS given(at) WHERE at <= clock_timestamp()"
                .formatted(isAge ? "now() - ?::interval" : "?::timestamptz"),
            text)
        .stream()
        .findFirst()
        .orElseThrow(
            () -> new InputException(option + " is in the future. Give a time that has passed"));
  }

  /** Prunes some tables, and says what it did to each as it goes. */
  public void prune(List<TableName> names, Consumer<String> say) {
    List<Table> tables = new ArrayList<>();
    long batch = db.inTransaction(() -> AuditLog.nextId(db));
    List<String> done = new ArrayList<>();
    // A run that is killed must be on record too.
    record(batch, "started");
    for (TableName name : names) {
      Table table = db.inTransaction(() -> Table.load(db, name).requireSound());
      if (table.isBuilt()) {
        tables.add(table);
        prune(
            table,
            line -> {
              done.add(line);
              say.accept(line);
            });
      }
    }
    pace.progress().accept("dropping notes");
    String ofNotes =
        "schema pawl: %s audit rows, %s snapshot notes and %s parked rows dropped"
            .formatted(
                tables.stream().mapToLong(notes::repairs).sum()
                    + notes.batches(options.historyBefore()),
                notes.snapshots(tables),
                tables.stream().mapToLong(notes::parked).sum());
    say.accept(ofNotes);
    done.add(ofNotes);
    record(batch, String.join("\n", done));
  }

  private void prune(Table table, Consumer<String> say) {
    if (options.historyBefore() != null && table.history != null) {
      pace.progress().accept(table.name + ": trimming history");
      say.accept(
          "%s: %s history rows from before %s dropped"
              .formatted(
                  table.name,
                  new HistoryTrimmer(
                          db, new Pages(db, pace), table, options.historyBefore(), options.dryRun())
                      .run(),
                  options.historyBefore()));
    }
    if (options.tombstones()) {
      TombstonePruner tombstones = new TombstonePruner(db, table, options, pace);
      say.accept(table.name + ": " + tombstones.run(catchUp) + " tombstones dropped");
      tombstones
          .kept()
          .forEach(
              (reason, count) ->
                  say.accept(table.name + ": " + count + " tombstones kept, because " + reason));
    }
  }

  private void record(long batch, String note) {
    if (!options.dryRun()) {
      db.transact(
          () -> {
            db.update("DELETE FROM pawl.batches WHERE id = ?", batch);
            AuditLog.record(db, batch, options.actor(), "prune", HistoryCounts.NONE, null, note);
          });
    }
  }

  /** Deletes the rows of a FROM clause, or in a dry run only counts them. */
  static long drop(Db db, boolean dryRun, String from, Object... values) {
    return dryRun
        ? db.number("SELECT count(*) FROM " + from, values)
        : db.update("DELETE FROM " + from, values);
  }
}
