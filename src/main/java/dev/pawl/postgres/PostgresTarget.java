package dev.pawl.postgres;

import dev.pawl.postgres.jdbc.Db;
import dev.pawl.target.Target;
import dev.pawl.target.TargetConnection;

/**
 * A connector's database.
 *
 * @param history whether its tables keep history
 * @param deadLetters whether a rejected record is still to be sent to a dead letter queue
 */
public record PostgresTarget(
    Db.Address address, String connector, boolean history, boolean deadLetters) implements Target {
  private static final int NOTICE_SILENCE_SECONDS = 5;

  @Override
  public TargetConnection connect() {
    return new PostgresConnection(Db.connect(address, false, Db.SILENCE_SECONDS), this);
  }

  @Override
  public TargetConnection connectForNotices() {
    return new PostgresConnection(Db.connect(address, false, NOTICE_SILENCE_SECONDS), this);
  }
}
