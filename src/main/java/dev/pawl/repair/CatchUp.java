package dev.pawl.repair;

import dev.pawl.compare.Pace;
import dev.pawl.model.InputException;
import dev.pawl.model.TableName;
import dev.pawl.postgres.jdbc.Db;
import dev.pawl.postgres.meta.CatchUpTable;
import dev.pawl.postgres.meta.CheckpointTable;
import dev.pawl.postgres.meta.SnapshotTable;
import dev.pawl.postgres.meta.StopTable;
import dev.pawl.sweep.SweepPolicy;
import dev.pawl.sweep.TableSnapshot;
import java.util.List;
import java.util.function.Consumer;

/**
 * Waits until a connector has applied all that Kafka has now, so that what differs afterwards is
 * not its lag.
 */
record CatchUp(Db db, String connector, Pace pace, Consumer<String> delayed) {
  private static final long SAY_AFTER_MILLIS = 3_000;

  /** A task that runs looks for questions every second. */
  private static final long UNHEARD_MILLIS = 15_000;

  void await() {
    long question = db.inTransaction(() -> CatchUpTable.ask(db, connector));
    long began = pace.clock().elapsedMillis();
    long heardAt = began;
    while (true) {
      CatchUpTable.Answer answer =
          db.inTransaction(() -> CatchUpTable.answerTo(db, connector, question));
      long now = pace.clock().elapsedMillis();
      if (answer == CatchUpTable.Answer.CAUGHT_UP) {
        return;
      }
      heardAt = answer == CatchUpTable.Answer.BEHIND ? now : heardAt;
      if (now - heardAt > UNHEARD_MILLIS) {
        throw new InputException(
            "connector %s is not running, so what differs may be in Kafka. Let it catch up; or, to go ahead beside it, run `pawl repair --no-wait`"
                .formatted(connector));
      }
      if (now - began > SAY_AFTER_MILLIS) {
        delayed.accept("connector " + connector + " to catch up");
      }
      pace.pause().run();
    }
  }

  /** Also waits for the rest of a snapshot that has begun to send a table. */
  void await(TableName table) {
    await();
    while (db.inTransaction(() -> isInSnapshot(table))) {
      delayed.accept("the snapshot of " + table + " to end");
      await();
    }
    if (db.inTransaction(() -> StopTable.pauses(db, connector).tables().containsKey(table))) {
      throw new InputException(
          table
              + " is paused, so what differs may be in Kafka. Fix its fault; or, to go ahead beside it, run `pawl repair --no-wait`");
    }
  }

  private boolean isInSnapshot(TableName table) {
    List<TableSnapshot> snapshots = SnapshotTable.read(db, connector);
    return isSnapshotUnderWay()
        && snapshots.stream()
            .filter(snapshot -> snapshot.table().equals(table))
            .reduce((earlier, later) -> later)
            .filter(last -> !last.complete())
            .isPresent();
  }

  /** Works in the open transaction. */
  boolean isSnapshotUnderWay() {
    return new SweepPolicy(SnapshotTable.read(db, connector), false)
        .isSnapshotUnderWay(CheckpointTable.read(db, connector));
  }
}
