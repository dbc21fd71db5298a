package dev.pawl.postgres;

import dev.pawl.postgres.jdbc.Db;
import dev.pawl.postgres.meta.Subscription;
import dev.pawl.postgres.mirror.PendingRows;
import dev.pawl.target.Target;
import dev.pawl.target.TargetConnection;

/**
 * A connector's database, and the settings that bear on how it is written.
 *
 * @param history whether its tables keep history
 * @param asReplica whether the mirrors' triggers and foreign keys are off
 * @param repairs whether the connector repairs its tables from the source
 * @param pauses whether a fault of one table pauses it, in place of stopping the task
 */
public record PostgresTarget(
    Db.Address address,
    Subscription subscription,
    PendingRows.Options refusals,
    boolean history,
    boolean asReplica,
    boolean repairs,
    boolean pauses)
    implements Target {
  private static final int NOTICE_SILENCE_SECONDS = 5;

  String connector() {
    return refusals.connector();
  }

  @Override
  public TargetConnection connect() {
    return new PostgresConnection(Db.connect(address, false, Db.SILENCE_SECONDS), this, asReplica);
  }

  @Override
  public TargetConnection connectForNotices() {
    return new PostgresConnection(Db.connect(address, false, NOTICE_SILENCE_SECONDS), this, false);
  }
}
