package dev.pawl.benchmark;

import dev.pawl.stack.Worker;

/** One way of bringing a backlog into a fresh target. */
interface Racer {
  String title();

  /** Returns changes per second, and fails unless the target ends as it should. */
  double drain(Worker worker, Backlog backlog);
}
