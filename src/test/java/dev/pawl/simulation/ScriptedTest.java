package dev.pawl.simulation;

import dev.pawl.stack.Database;
import dev.pawl.stack.Events;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.parallel.Execution;
import org.junit.jupiter.api.parallel.ExecutionMode;

/** Gives each test a task that writes to a database of its own. */
@Execution(ExecutionMode.CONCURRENT)
public abstract class ScriptedTest {
  protected final ScriptedTask task = new ScriptedTask();
  protected final Database target = task.target();

  /** A key and one text column. */
  protected final Events t = new Events("t", "id", Events.INT, "v", Events.TEXT);

  @AfterEach
  protected final void closeTask() {
    task.close();
  }
}
