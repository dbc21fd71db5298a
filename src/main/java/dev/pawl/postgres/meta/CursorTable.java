package dev.pawl.postgres.meta;

import dev.pawl.checkpoint.TransactionCursor;
import dev.pawl.postgres.jdbc.Db;
import java.util.Optional;

/** `pawl.transactions`: each connector's {@link TransactionCursor}. */
public final class CursorTable {
  private CursorTable() {}

  public static Optional<TransactionCursor> read(Db db, String connector) {
    return db
        .list(
            "SELECT topic_id, next_offset, phase FROM pawl.transactions WHERE connector = ?",
            row ->
                new TransactionCursor(
                    row.getString(1),
                    row.getLong(2),
                    TransactionCursor.Phase.valueOf(row.getString(3))),
            connector)
        .stream()
        .findFirst();
  }

  public static void write(Db db, String connector, TransactionCursor cursor) {
    db.update(
        "INSERT INTO pawl.transactions VALUES (?, ?, ?, ?) ON CONFLICT (connector) DO UPDATE SET topic_id = excluded.topic_id, next_offset = excluded.next_offset, phase = excluded.phase",
        connector,
        cursor.topicId(),
        cursor.next(),
        cursor.phase().name());
  }

  public static void forget(Db db, String connector) {
    db.update("DELETE FROM pawl.transactions WHERE connector = ?", connector);
  }

  /** Lets transactions be short of their counts, after an operator has given up some records. */
  public static void forgive(Db db, String connector) {
    db.update(
        "INSERT INTO pawl.transactions VALUES (?, '', 0, 'FORGIVING') ON CONFLICT (connector) DO UPDATE SET phase = excluded.phase",
        connector);
  }
}
