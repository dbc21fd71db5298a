package dev.pawl.compare;

import dev.pawl.checkpoint.Checkpoint;
import dev.pawl.checkpoint.HighWaterMark;
import dev.pawl.checkpoint.PartitionEpochs;
import dev.pawl.model.Partition;
import dev.pawl.postgres.jdbc.Db;
import dev.pawl.postgres.meta.CheckpointTable;
import dev.pawl.postgres.table.Table;
import dev.pawl.source.Feed;
import dev.pawl.source.Position;
import dev.pawl.source.ReadPoint;
import java.util.Map;
import java.util.OptionalLong;
import org.jspecify.annotations.Nullable;

/**
 * Makes sure that a source is the one that a connector's records come from. It works in the
 * target's open transaction.
 */
public record SourceGuard(Db db, SourceDatabase source, String connector) {
  /** Returns null unless the source is known not to be a feed's, by its name or its server. */
  public @Nullable String whyAnother(Feed feed) {
    if (feed.schema().isEmpty() || feed.database().isEmpty()) {
      return "the records do not name a PostgreSQL database and schema. Take a snapshot of it instead (see docs/guides/snapshot.md); flattened records need db and schema in add.fields";
    }
    if (!feed.database().equals(source.name())) {
      return "the records come from database %s, and the source is %s. Give the URL of the right one"
          .formatted(feed.database(), source.name());
    }
    OptionalLong id = source.systemId();
    return id.isPresent()
            && db.exists(
                "SELECT FROM pawl.source_servers WHERE connector = ? AND log = ? AND system_id <> ?",
                connector,
                feed.name(),
                id.getAsLong())
        ? "the source is on another server than it was at first, by its system identifier. Give the URL of the right one; if the source has moved, run `pawl accept` for connector "
            + connector
        : null;
  }

  /** Notes the source's server as a feed's, unless one is known. */
  public void remember(Feed feed) {
    source
        .systemId()
        .ifPresent(
            id ->
                db.update(
                    "INSERT INTO pawl.source_servers VALUES (?, ?, ?) ON CONFLICT DO NOTHING",
                    connector,
                    feed.name(),
                    id));
  }

  /** The epoch that a feed's log is in, and the furthest that its records have come. */
  record Progress(int epoch, Position reached) {}

  Progress progressOf(Table table, Feed feed) {
    int epoch = 0;
    Position reached = Position.ZERO;
    for (Map.Entry<Partition, Checkpoint> entry : CheckpointTable.read(db, connector).entrySet()) {
      Checkpoint checkpoint = entry.getValue();
      HighWaterMark mark = checkpoint.reached().highWater();
      for (PartitionEpochs.Start start : checkpoint.epochs().starts()) {
        epoch =
            start.step() != null && start.step().concerns(feed)
                ? Math.max(epoch, start.epoch())
                : epoch;
      }
      if (table.topics.contains(entry.getKey().topic())
          && (mark.feed() == null || mark.feed().sharesLogWith(feed))) {
        reached = reached.max(mark.order()).max(checkpoint.reached().position());
      }
    }
    return new Progress(epoch, reached);
  }

  /** Returns null unless a source that stands at some point lacks changes that the target has. */
  static @Nullable String whyBehind(Progress progress, ReadPoint point) {
    if (progress.reached().firstPart() == 0
        && !progress.reached().withOrdinal(0).inEpoch(0).equals(progress.reached().inEpoch(0))) {
      return "the records have no position in a PostgreSQL log. Take a snapshot of it instead (see docs/guides/snapshot.md)";
    }
    return point.hasReached(progress.reached())
        ? null
        : "the source's log has not come as far as the table's records, so it is a copy, or a standby that is behind. Give the URL of the right one; if the source was restored, run `pawl accept` once the connector has stopped for that";
  }
}
