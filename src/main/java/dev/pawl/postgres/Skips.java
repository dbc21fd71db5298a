package dev.pawl.postgres;

import static java.util.Objects.requireNonNull;

import dev.pawl.core.Checkpoint;
import dev.pawl.core.Entry;
import dev.pawl.core.Extent;
import dev.pawl.core.Json;
import dev.pawl.core.KafkaLog;
import dev.pawl.core.Partition;
import java.util.List;
import java.util.Map;
import java.util.Optional;

/** Moves a checkpoint over records that were never applied, because an operator said so. */
public final class Skips {
  private final Db db;
  private final String connector;
  private final KafkaLog log;

  /** Reads the records of a range, or returns nothing if it cannot tell what they all are. */
  public interface Reader {
    Optional<List<Entry>> read(Partition partition, long from, long to);
  }

  public Skips(Db db, String connector, KafkaLog log) {
    this.db = db;
    this.connector = connector;
    this.log = log;
  }

  /** Records moves forward, so that they are not undone as a restored target's would be. */
  public void record(Map<Partition, Long> offsets, Map<Partition, Extent> extents, Reader reader) {
    Checkpoints.lockOrCreate(db, connector, extents, log)
        .forEach(
            (partition, checkpoint) -> {
              long from = checkpoint.resume();
              long to = requireNonNull(offsets.get(partition));
              if (to > from) {
                // Another sink may have applied what precedes a connector's first checkpoint.
                Optional<List<Entry>> skipped =
                    Registry.fedBy(db, connector, partition.topic()).isEmpty()
                        ? Optional.empty()
                        : reader.read(partition, from, to);
                skipped.ifPresentOrElse(
                    entries ->
                        entries.forEach(entry -> Unapplied.note(db, connector, checkpoint, entry)),
                    () ->
                        Unapplied.noteRange(
                            db,
                            connector,
                            partition,
                            checkpoint,
                            from,
                            to,
                            System.currentTimeMillis()));
                skip(
                    partition,
                    from,
                    to,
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
      Unapplied.noteRange(
          db,
          connector,
          partition,
          checkpoint,
          checkpoint.resume(),
          extent.start(),
          lostBefore(partition));
      skip(partition, checkpoint.resume(), extent.start(), "accepted: " + gap);
    } else {
      restart(partition, checkpoint, extent, "accepted: " + gap);
    }
  }

  /** What an operator has accepted as lost was sent before that accept. */
  private long lostBefore(Partition partition) {
    return Math.min(
        log.startTime(partition),
        db.number(
            "SELECT coalesce(extract(epoch FROM max(committed_at)), extract(epoch FROM now())) * 1000 FROM pawl.batches WHERE kind = 'accept'"));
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
    long generation = db.number("SELECT nextval('pawl.epochs')");
    Checkpoints.set(
        db,
        connector,
        partition,
        """
        topic_id = ?, origin = ?, next_offset = ?, rebuild_offset = NULL, deleted_key = 0,
        skipped = '{}', epochs = ARRAY[0, 0, ?]::bigint[]
        """,
        extent.topicId(),
        Checkpoints.origin(partition, extent.topicId() + generation),
        extent.start(),
        checkpoint.epochOf(Long.MAX_VALUE, Long.MAX_VALUE));
    // A topic is often made again along with its source, whose new log is accepted with it.
    Checkpoints.set(db, connector, partition, "trusted_until = ?", Epochs.trustedUntil(db));
    Unapplied.noteRange(
        db,
        connector,
        partition,
        checkpoint,
        checkpoint.next(),
        Long.MAX_VALUE,
        lostBefore(partition));
    Rejected.setAside(db, connector, partition, checkpoint.topicId() + "/" + generation);
    note("restart", partition, extent.start(), extent.start(), why);
  }

  private void note(String kind, Partition partition, long from, long to, String why) {
    Batches.recordAction(
        db, connector, kind, Json.write(List.of(Batches.range(partition, from, to))), why);
  }
}
