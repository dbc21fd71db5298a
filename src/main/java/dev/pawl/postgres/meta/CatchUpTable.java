package dev.pawl.postgres.meta;

import dev.pawl.postgres.jdbc.Db;

/** `pawl.catch_ups`: how a command learns, without Kafka, that a connector has caught up. */
public final class CatchUpTable {
  /** How a question stands. */
  public enum Answer {
    CAUGHT_UP,
    BEHIND,
    /** No task has looked at it lately. */
    UNHEARD
  }

  private CatchUpTable() {}

  /**
   * Asks whether the connector has applied all that Kafka has now, and returns the question's
   * number.
   */
  public static long ask(Db db, String connector) {
    return db.number(
        "INSERT INTO pawl.catch_ups AS c (connector) VALUES (?) ON CONFLICT (connector) DO UPDATE SET asked = c.asked + 1 RETURNING asked",
        connector);
  }

  public static Answer answerTo(Db db, String connector, long question) {
    return Answer.valueOf(
        db.texts(
                "SELECT CASE WHEN max(answered) >= ? THEN 'CAUGHT_UP' WHEN max(heard_at) > now() - interval '10 s' THEN 'BEHIND' ELSE 'UNHEARD' END FROM pawl.catch_ups WHERE connector = ?",
                question,
                connector)
            .get(0));
  }

  /** The latest question if it is still open, or else 0. */
  public static long hear(Db db, String connector) {
    return db.number(
        "WITH heard AS (UPDATE pawl.catch_ups SET heard_at = now() WHERE connector = ? AND asked > answered RETURNING asked) SELECT max(asked) FROM heard",
        connector);
  }

  public static void answer(Db db, String connector, long question) {
    db.update(
        "UPDATE pawl.catch_ups SET answered = ? WHERE connector = ? AND answered < ?",
        question,
        connector,
        question);
  }
}
