package dev.pawl.postgres.mirror;

import dev.pawl.catalog.Identifiers;
import dev.pawl.model.Stop;
import dev.pawl.model.StopException;
import dev.pawl.model.TableName;
import dev.pawl.postgres.jdbc.Db;
import dev.pawl.postgres.jdbc.SqlFailure;
import dev.pawl.postgres.meta.Subscription;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/** Gives a partitioned mirror somewhere to put the rows of a partition that only the source has. */
public final class DefaultPartition {
  public static final String SUFFIX = "__default";

  private DefaultPartition() {}

  /** Runs work wholly or not at all, and again once each partition that it lacked has been made. */
  public static <T> T supplying(Db db, @Nullable String connector, Supplier<T> attempt) {
    while (true) {
      try {
        return attempt.get();
      } catch (SqlFailure e) {
        add(db, connector, e.tableWithoutPartition().orElseThrow(() -> e));
      }
    }
  }

  private static void add(Db db, @Nullable String connector, TableName table) {
    if (!Subscription.columnsOf(db, connector).altersMirrors()) {
      throw new StopException(
          Stop.invalidTarget(
              table
                  + " has no partition for a row, and schema.evolution=none keeps Pawl from adding one",
              "add the partition that the source has, then restart the task"));
    }
    String create =
        "CREATE TABLE %s PARTITION OF %s DEFAULT"
            .formatted(Identifiers.qualified(table, SUFFIX), Identifiers.qualified(table, ""));
    try {
      db.inSavepoint(
          () -> {
            db.alter(create);
            return create;
          });
    } catch (Db.LockedOut e) {
      throw new StopException(
          Stop.invalidTarget(
                  "a new partition of " + table + " needs a lock that another transaction holds",
                  "let that transaction end")
              .awaiting(Stop.Awaits.A_LOCK));
    } catch (SqlFailure e) {
      if (e.isTransient()) {
        throw e;
      }
      throw new StopException(
          Stop.invalidTarget(
              table + " has no partition for a row, and Pawl cannot add one: " + e.getMessage(),
              "add the partition that the source has, then restart the task"));
    }
  }
}
