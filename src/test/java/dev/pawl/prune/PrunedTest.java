package dev.pawl.prune;

import dev.pawl.model.TableName;
import dev.pawl.postgres.jdbc.Db;
import dev.pawl.postgres.meta.TableRegistry;
import dev.pawl.simulation.ScriptedTest;
import java.time.Instant;
import java.util.ArrayList;
import java.util.List;
import org.junit.jupiter.api.AfterEach;

/** Runs `pawl prune` and `pawl erase` beside a test's task. */
abstract class PrunedTest extends ScriptedTest {
  private final Db db = Db.connect(target.address(), false, 60);

  /** Whether the task runs while a command waits for it. */
  boolean running = true;

  @AfterEach
  final void disconnect() {
    db.close();
  }

  final String prune(Pruner.Options options) {
    List<String> said = new ArrayList<>();
    new Pruner(db, options, task.pace(running))
        .prune(db.inTransaction(() -> TableRegistry.all(db)), said::add);
    return String.join("\n", said);
  }

  final String pruneTombstones() {
    return prune(new Pruner.Options("operator", null, true, null, false));
  }

  final String pruneHistory(long seconds) {
    return prune(
        new Pruner.Options(
            "operator", time(Instant.ofEpochSecond(seconds).toString()), false, null, false));
  }

  final String time(String text) {
    return db.inTransaction(() -> Pruner.time(db, "--history-before", text));
  }

  final Eraser.Result erase(String... key) {
    try {
      Eraser.Result result =
          new Eraser(db, task.pace(running), "operator").erase(TableName.parse("t"), List.of(key));
      db.commit();
      return result;
    } finally {
      db.rollback();
    }
  }

  final List<String> doubts() {
    return target.rows("SELECT reason FROM pawl.doubts ORDER BY 1");
  }
}
