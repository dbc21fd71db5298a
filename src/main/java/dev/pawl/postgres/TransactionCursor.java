package dev.pawl.postgres;

import java.util.Optional;

/** A connector's place in its `transaction.topic`. The partitions' checkpoints fence it. */
public record TransactionCursor(String topicId, long next, Phase phase) {
  /** Which transactions may be short of their counts. */
  public enum Phase {
    /** Any, up to the first whole one: records were skipped or have expired. */
    FORGIVING,
    /** Those that were applied, or begun, before the mode was turned on. */
    JOINING,
    /** None. */
    WHOLE
  }

  public static Optional<TransactionCursor> read(Db db, String connector) {
    return db
        .list(
            "SELECT topic_id, next_offset, phase FROM pawl.transactions WHERE connector = ?",
            row ->
                new TransactionCursor(
                    row.getString(1), row.getLong(2), Phase.valueOf(row.getString(3))),
            connector)
        .stream()
        .findFirst();
  }

  public void write(Db db, String connector) {
    db.update(
        "INSERT INTO pawl.transactions VALUES (?, ?, ?, ?) ON CONFLICT (connector) DO UPDATE SET topic_id = excluded.topic_id, next_offset = excluded.next_offset, phase = excluded.phase",
        connector,
        topicId,
        next,
        phase.name());
  }

  /** For a connector that runs without the mode, and so leaves the cursor behind. */
  public static void forget(Db db, String connector) {
    db.update("DELETE FROM pawl.transactions WHERE connector = ?", connector);
  }

  static void forgive(Db db, String connector) {
    db.update(
        "INSERT INTO pawl.transactions VALUES (?, '', 0, 'FORGIVING') ON CONFLICT (connector) DO UPDATE SET phase = excluded.phase",
        connector);
  }
}
