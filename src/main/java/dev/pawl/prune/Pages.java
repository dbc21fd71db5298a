package dev.pawl.prune;

import dev.pawl.compare.Pace;
import dev.pawl.model.InputException;
import dev.pawl.postgres.jdbc.Db;
import dev.pawl.postgres.jdbc.SqlFailure;
import java.util.function.Supplier;
import java.util.function.ToLongFunction;

/**
 * Works through a table a megabyte at a time, each in a transaction of its own, so that no lock is
 * held for long.
 */
record Pages(Db db, Pace pace) {
  private static final int BLOCKS = 128;

  /**
   * Takes work that gets the condition for the tuples {@code v} of one stretch, and returns the sum
   * of its counts.
   */
  long sum(String relation, ToLongFunction<String> work) {
    long blocks =
        db.inBatch(
            () ->
                db.number(
                    "SELECT pg_relation_size(?::regclass) / current_setting('block_size')::int",
                    relation));
    long sum = 0;
    for (long first = 0; first < blocks; first += BLOCKS) {
      String stretch = "v.ctid >= '(%s,0)' AND v.ctid < '(%s,0)'".formatted(first, first + BLOCKS);
      sum += briefly(() -> work.applyAsLong(stretch));
    }
    return sum;
  }

  /**
   * Runs a transaction that waits only a moment for a lock, since others queue behind it, and tries
   * again.
   */
  <T> T briefly(Supplier<T> work) {
    long deadline = pace.clock().elapsedMillis() + pace.patience().toMillis();
    while (true) {
      try {
        return db.inBatch(
            () -> {
              db.update("SET LOCAL lock_timeout = '200ms'");
              return work.get();
            });
      } catch (SqlFailure | Db.LockedOut e) {
        if (e instanceof SqlFailure failure && !failure.isLockTimeout()) {
          throw e;
        }
        if (pace.clock().elapsedMillis() > deadline) {
          throw new InputException(
              "another transaction keeps a table locked. What was pruned so far stays pruned; try again later");
        }
        pace.pause().run();
      }
    }
  }
}
