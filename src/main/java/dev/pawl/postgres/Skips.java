package dev.pawl.postgres;

import static java.util.Objects.requireNonNull;

import dev.pawl.core.Checkpoint;
import dev.pawl.core.Extent;
import dev.pawl.core.Json;
import dev.pawl.core.Partition;
import java.util.List;
import java.util.Map;

/** Moves a checkpoint over records that were never applied, because an operator said so. */
public final class Skips {
  private final Db db;
  private final String connector;

  public Skips(Db db, String connector) {
    this.db = db;
    this.connector = connector;
  }

  /** Records moves forward, so that they are not undone as a restored target's would be. */
  public void record(Map<Partition, Long> offsets, Map<Partition, Extent> extents) {
    Checkpoints.lockOrCreate(db, connector, extents)
        .forEach(
            (partition, checkpoint) -> {
              long offset = requireNonNull(offsets.get(partition));
              if (offset > checkpoint.resume()) {
                skip(
                    partition,
                    checkpoint.resume(),
                    offset,
                    "the offsets were moved forward through Connect's REST API");
              }
            });
  }

  /** Goes on from whatever Kafka holds now. */
  void acceptLog(Partition partition, Checkpoint checkpoint, Extent extent) {
    String gap = extent.gapAfter(checkpoint, checkpoint.resume());
    if (gap == null) {
      return;
    }
    if (extent.topicId().equals(checkpoint.topicId()) && extent.end() >= checkpoint.next()) {
      skip(partition, checkpoint.resume(), extent.start(), "accepted: " + gap);
    } else {
      restart(partition, checkpoint, extent, "accepted: " + gap);
    }
  }

  private void skip(Partition partition, long from, long to, String why) {
    Checkpoints.set(
        db,
        connector,
        partition,
        """
        skipped = skipped || ARRAY[?, ?]::bigint[], deleted_key = -1,
        rebuild_offset = CASE WHEN ? < next_offset THEN ? END, next_offset = greatest(next_offset, ?)
        """,
        from,
        to,
        to,
        to,
        to);
    note("skip", partition, from, to, why);
    TransactionCursor.forgive(db, connector);
  }

  /** The old offsets mean nothing in this log, so the versions must not be taken for its own. */
  private void restart(Partition partition, Checkpoint checkpoint, Extent extent, String why) {
    int epoch = checkpoint.latestEpochAt(Long.MAX_VALUE);
    Checkpoints.set(
        db,
        connector,
        partition,
        """
        topic_id = ?, origin = ?, next_offset = ?, rebuild_offset = NULL, deleted_key = 0,
        skipped = '{}', epochs = ARRAY[0, 0, ?]::bigint[]
        """,
        extent.topicId(),
        Checkpoints.origin(partition, extent.topicId() + epoch),
        extent.start(),
        epoch);
    Rejected.setAside(db, connector, partition, checkpoint.topicId() + "/" + epoch);
    note("restart", partition, extent.start(), extent.start(), why);
  }

  private void note(String kind, Partition partition, long from, long to, String why) {
    Batches.recordAction(
        db, connector, kind, Json.write(List.of(Batches.range(partition, from, to))), why);
  }
}
