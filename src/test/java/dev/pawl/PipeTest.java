package dev.pawl;

import dev.pawl.stack.Database;
import dev.pawl.stack.Events;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.parallel.Execution;
import org.junit.jupiter.api.parallel.ExecutionMode;

/** Gives each test a pipe into a database of its own. */
@Execution(ExecutionMode.CONCURRENT)
abstract class PipeTest {
  final Pipe pipe = new Pipe();
  final Database target = pipe.target;

  /** A key and one text column. */
  final Events t = new Events("t", "id", Events.INT, "v", Events.TEXT);

  @AfterEach
  final void closePipe() {
    pipe.close();
  }
}
