package dev.pawl.postgres;

import dev.pawl.core.Arrival;
import dev.pawl.core.Code;
import dev.pawl.core.Stop;
import java.util.List;

/** Turns what PostgreSQL refused in an {@link Attempt} into a stop with a remedy. */
final class Diagnosis {
  private Diagnosis() {}

  /** {@code batches} are those that the attempt had begun. */
  static Stop of(SqlFailure failure, List<Arrival> arrivals, List<TableBatch> batches) {

    if (!failure.isAboutValue() || batches.isEmpty()) {
      return failure.isAboutValue() && arrivals.get(0).entry().isTruncate()
          ? blockedTruncate(failure)
          : failure.asStop();
    }
    if (arrivals.size() <= 2) {
      batches.forEach(TableBatch::blameColumn);
    }
    String problem = batches.get(0).table.name + " refused the row (" + failure.getMessage() + ")";
    if (failure.isAboutSize()) {
      return new Stop(
          Code.UNSTORABLE_VALUE,
          batches.get(0).table.name + " has no room for the row (" + failure.getMessage() + ")",
          failure.isAboutPageSize()
              ? "leave columns out with the source's column.exclude.list; skip this record or set errors.tolerance=all, and have the source send the row again"
              : "if the index is yours, drop it and restart the task; if it is the key's, skip this record or set errors.tolerance=all, and shorten the key at the source");
    }
    if (failure.isBetweenRows()) {
      return new Stop(
              Code.UNSTORABLE_VALUE,
              problem + ", and no other partition has brought a change that lets it in",
              "set transaction.topic, so that related rows are written together; or mend the target's rows, drop the constraint, or set errors.tolerance=all")
          .unlessResolved();
    }
    return new Stop(
        Code.UNSTORABLE_VALUE,
        problem,
        "relax the constraint and restart the task, or mend the row at the source and skip this record or set errors.tolerance=all");
  }

  private static Stop blockedTruncate(SqlFailure failure) {
    return Table.unsound(
            "a truncate would remove rows that others refer to (" + failure.getMessage() + ")",
            "set transaction.topic, or remove the rows that refer to them")
        .unlessResolved();
  }
}
