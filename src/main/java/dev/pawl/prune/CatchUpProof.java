package dev.pawl.prune;

import static java.util.Objects.requireNonNull;

import dev.pawl.compare.Pace;
import dev.pawl.postgres.jdbc.Db;
import dev.pawl.postgres.meta.CatchUpTable;
import dev.pawl.postgres.meta.StopTable;
import dev.pawl.postgres.table.Table;
import java.util.HashMap;
import java.util.Map;
import java.util.function.Supplier;

/**
 * Asks each connector, once, whether it has applied all that Kafka has. Unlike a repair, a prune
 * goes on without an answer.
 */
public final class CatchUpProof {
  /** A task that runs looks for questions every second. */
  private static final long UNHEARD_MILLIS = 4_000;

  private final Db db;
  private final Pace pace;
  private final Map<String, Long> answers = new HashMap<>();

  public CatchUpProof(Db db, Pace pace) {
    this.db = db;
    this.pace = pace;
  }

  /**
   * A time of the target's, in microseconds, since which a table's partitions have all been at
   * their ends; or 0. It works in transactions of its own.
   */
  long since(Table table) {
    String connector = requireNonNull(table.connector);
    long asked = answers.computeIfAbsent(connector, this::ask);
    return db.inTransaction(
            () -> StopTable.codesOfPausedTables(db, connector).containsKey(table.name))
        ? 0
        : asked;
  }

  private long ask(String connector) {
    long now = db.inTransaction(db::clock);
    long question = db.inTransaction(() -> CatchUpTable.ask(db, connector));
    long began = pace.clock().elapsedMillis();
    Supplier<CatchUpTable.Answer> answer =
        () -> db.inTransaction(() -> CatchUpTable.answerTo(db, connector, question));
    pace.repeatWhile(
        () ->
            switch (answer.get()) {
              case CAUGHT_UP -> false;
              case BEHIND -> true;
              case UNHEARD -> pace.clock().elapsedMillis() - began < UNHEARD_MILLIS;
            },
        () -> pace.progress().accept("waiting for connector " + connector + " to catch up"));
    return answer.get() == CatchUpTable.Answer.CAUGHT_UP ? now : 0;
  }
}
