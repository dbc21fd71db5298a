package dev.pawl.postgres;

import static java.util.Objects.requireNonNull;

import dev.pawl.checkpoint.HighWaterMark;
import dev.pawl.model.Doubt;
import dev.pawl.postgres.jdbc.Db;
import dev.pawl.postgres.meta.AuditLog;
import dev.pawl.postgres.meta.CheckpointTable;
import dev.pawl.postgres.meta.CursorTable;
import dev.pawl.postgres.meta.DoubtTable;
import dev.pawl.postgres.meta.SnapshotTable;
import dev.pawl.postgres.meta.TableRegistry;
import dev.pawl.schema.SourceTable;
import dev.pawl.source.Feed;
import dev.pawl.source.Gtid;
import dev.pawl.source.Position;
import dev.pawl.source.StepBack;
import java.util.List;

/**
 * Follows a source with global transaction ids to its next server, and leaves a record of that.
 * Debezium itself refuses a server that lacks a transaction which it has published.
 */
record FailoverRecorder(Db db, String connector) {

  /**
   * Starts an epoch for a step back, and returns true, if nothing shows that it is more than a
   * failover.
   */
  boolean startEpoch(StepBack step) {
    Gtid first = step.shownBy();
    if (first == null) {
      return false;
    }
    Feed feed = requireNonNull(step.feed());
    List<HighWaterMark> marks =
        CheckpointTable.read(db, connector).values().stream()
            .map(checkpoint -> checkpoint.reached().highWater())
            .filter(
                mark ->
                    mark.order().epoch() == step.epoch()
                        && mark.feed() != null
                        && mark.feed().name().equals(feed.name()))
            .toList();
    List<Gtid> known = marks.stream().flatMap(mark -> mark.gtids().latest().stream()).toList();
    if (known.stream().anyMatch(first::reusesNumbersOf) || hasSnapshotOfNewLog(step, first)) {
      return false;
    }
    // A repeat can show the step, and the old log then goes on beyond its time.
    StepBack whole = step;
    for (HighWaterMark mark : marks) {
      whole = whole.after(mark.order(), mark.time());
    }
    int epoch = EpochStarter.start(db, connector, whole, false);
    // The old server's last transactions can come from the new one's log, and look like a restore.
    boolean showsNewServer =
        known.stream()
            .anyMatch(
                gtid ->
                    gtid.server() != first.server()
                        && (gtid.time() >= step.since()
                            || known.stream().noneMatch(first::isFromSameServerAs)));
    raiseDoubts(feed, Position.ZERO.inEpoch(epoch), !showsNewServer);
    CursorTable.forgive(db, connector);
    AuditLog.recordAction(
        db,
        connector,
        "epoch",
        null,
        "epoch " + epoch + " starts with the log of source " + feed.name() + " after a failover");
    return true;
  }

  /** Debezium takes one before it streams, where it could not go on from its offsets. */
  private boolean hasSnapshotOfNewLog(StepBack step, Gtid first) {
    return SnapshotTable.read(db, connector).stream()
        .anyMatch(
            snapshot ->
                snapshot.position().epoch() == step.epoch()
                    && snapshot.log().equals(requireNonNull(step.feed()).name())
                    && snapshot.began() <= first.time()
                    && step.includes(snapshot.position(), snapshot.began()));
  }

  /** Notes the servers that have begun to write on a partition. */
  void noteServers(HighWaterMark before, HighWaterMark after) {
    for (Gtid gtid : after.gtids().newServersSince(before.gtids())) {
      // A partition that is behind shows an earlier change of server, and clocks can differ.
      Feed feed = requireNonNull(after.feed());
      for (String former :
          db.texts(
              """
              WITH new(connector, log, server_id, since) AS (SELECT ?::text, ?::text, ?::bigint, ?::bigint),
              saved AS (INSERT INTO pawl.primaries AS p SELECT * FROM new ON CONFLICT (connector, log)
                DO UPDATE SET server_id = excluded.server_id, since = excluded.since
                WHERE p.server_id <> excluded.server_id AND (p.since <= excluded.since OR p.server_id = ?) RETURNING connector, log)
              SELECT server_id::text FROM pawl.primaries JOIN saved USING (connector, log)
              """,
              connector,
              feed.name(),
              gtid.server(),
              gtid.time(),
              after.gtids().serverBefore(gtid))) {
        raiseDoubts(feed, after.order(), false);
        AuditLog.recordAction(
            db,
            connector,
            "failover",
            null,
            "source %s is now written on server %s, and was on server %s"
                .formatted(feed.name(), gtid.server(), former));
      }
    }
  }

  private void raiseDoubts(Feed feed, Position at, boolean mayBeRestore) {
    TableRegistry.states(db, connector)
        .forEach(
            (table, state) -> {
              if (state.sources().stream()
                  .map(SourceTable::feed)
                  .noneMatch(own -> own != null && own.name().equals(feed.name()))) {
                return;
              }
              if (state.lacksKey()) {
                DoubtTable.raise(
                    db,
                    table,
                    Doubt.FAILOVER
                        .about(
                            "without a key, the changes that it sent again cannot be told from new ones")
                        .at(at));
              } else if (mayBeRestore) {
                DoubtTable.raise(
                    db,
                    table,
                    Doubt.FAILOVER
                        .about(
                            "until a change comes from another server, it could also have been restored")
                        .at(at));
              } else {
                DoubtTable.clear(db, table, List.of(Doubt.FAILOVER));
              }
            });
  }
}
