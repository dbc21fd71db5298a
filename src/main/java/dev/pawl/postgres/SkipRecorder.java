package dev.pawl.postgres;

import static java.util.Objects.requireNonNull;

import dev.pawl.checkpoint.Checkpoint;
import dev.pawl.checkpoint.HighWaterMark;
import dev.pawl.checkpoint.LogRange;
import dev.pawl.checkpoint.RetainedLog;
import dev.pawl.json.Json;
import dev.pawl.model.DecodedRecord;
import dev.pawl.model.Doubt;
import dev.pawl.model.Partition;
import dev.pawl.model.StopCode;
import dev.pawl.postgres.jdbc.Db;
import dev.pawl.postgres.meta.AuditLog;
import dev.pawl.postgres.meta.CheckpointTable;
import dev.pawl.postgres.meta.CursorTable;
import dev.pawl.postgres.meta.DoubtTable;
import dev.pawl.postgres.meta.RejectedTable;
import dev.pawl.postgres.meta.StopTable;
import dev.pawl.postgres.meta.TableRegistry;
import dev.pawl.postgres.meta.UnappliedTable;
import dev.pawl.postgres.mirror.RefusedRows;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.OptionalLong;
import java.util.stream.Collectors;

/** Moves a checkpoint over records that were never applied, because an operator said so. */
public final class SkipRecorder {
  private final Db db;
  private final String connector;
  private final RetainedLog log;

  /** Reads the records of a range, or returns nothing if it cannot tell what they all are. */
  public interface Reader {
    Optional<List<DecodedRecord>> read(Partition partition, long from, long to);
  }

  public SkipRecorder(Db db, String connector, RetainedLog log) {
    this.db = db;
    this.connector = connector;
    this.log = log;
  }

  /** Records moves forward, so that they are not undone as a restored target's would be. */
  public void record(
      Map<Partition, Long> offsets,
      Map<Partition, LogRange> extents,
      Reader reader,
      long nowMillis) {
    CheckpointTable.lockOrCreate(db, connector, extents, log, nowMillis)
        .forEach(
            (partition, checkpoint) -> {
              long to = requireNonNull(offsets.get(partition));
              // A stop rolls back its whole batch, and the records before the one at fault are not
              // meant.
              long from =
                  StopTable.offsetAtFault(db, connector, partition)
                      .filter(fault -> checkpoint.next() < fault && fault < to)
                      .orElse(checkpoint.resume());
              if (StopTable.has(db, connector, StopCode.UNSTORABLE_VALUE)) {
                RefusedRows.skip(db, connector, checkpoint.origin(), to - 1);
              }
              if (to > from
                  && !(checkpoint.wasSkipped(from)
                      && checkpoint.wasSkipped(to - 1)
                      && from > checkpoint.resume())) {
                // Another sink may have applied what precedes a connector's first checkpoint.
                Optional<List<DecodedRecord>> skipped =
                    TableRegistry.fedBy(db, connector, partition.topic()).isEmpty()
                        ? Optional.empty()
                        : reader.read(partition, from, to);
                skipped.ifPresentOrElse(
                    records ->
                        UnappliedTable.note(
                            db,
                            connector,
                            records.stream()
                                .collect(Collectors.toMap(record -> record, record -> checkpoint))),
                    () ->
                        UnappliedTable.noteRange(
                            db, connector, partition, checkpoint, from, to, nowMillis));
                doubtAfterSkip(partition, skipped, nowMillis);
                String why = "the offsets were moved forward through Connect's REST API";
                HighWaterMark mark =
                    checkpoint.reached().highWater().knowingTimesOf(skipped.orElse(List.of()));
                if (from == checkpoint.resume()) {
                  skip(partition, from, to, mark, why);
                } else {
                  CheckpointTable.set(
                      db,
                      connector,
                      partition,
                      "skipped = skipped || ARRAY[?, ?]::bigint[], high_water = ?",
                      from,
                      to,
                      Json.write(mark));
                  note("skip", partition, from, to, why);
                  CursorTable.forgive(db, connector);
                }
              }
            });
  }

  private void doubtAfterSkip(
      Partition partition, Optional<List<DecodedRecord>> skipped, long nowMillis) {
    OptionalLong sentBefore =
        skipped
            .map(
                records ->
                    records.stream()
                        .filter(
                            record -> record.decodeError() != null || !record.changes().isEmpty())
                        .mapToLong(DecodedRecord::sentAt)
                        .max())
            .orElse(OptionalLong.of(nowMillis));
    sentBefore.ifPresent(
        millis ->
            DoubtTable.raiseForTopic(
                db,
                connector,
                partition.topic(),
                Doubt.MISSED_CHANGES
                    .about("records of " + partition + " were skipped")
                    .sentBefore(millis)));
  }

  /** Goes on from whatever Kafka holds now. */
  void acceptLog(Partition partition, Checkpoint checkpoint, LogRange extent) {
    String gap = extent.gapAfter(checkpoint, checkpoint.resume());
    if (gap == null) {
      return;
    }
    DoubtTable.raiseForTopic(
        db,
        connector,
        partition.topic(),
        Doubt.MISSED_CHANGES
            .about("a gap in " + partition + " was accepted")
            .sentBefore(lostBefore(partition)));
    if (extent.topicId().equals(checkpoint.topicId()) && extent.end() >= checkpoint.next()) {
      UnappliedTable.noteRange(
          db,
          connector,
          partition,
          checkpoint,
          checkpoint.resume(),
          extent.start(),
          lostBefore(partition));
      skip(
          partition,
          checkpoint.resume(),
          extent.start(),
          checkpoint.reached().highWater(),
          "accepted: " + gap);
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

  private void skip(Partition partition, long from, long to, HighWaterMark mark, String why) {
    CheckpointTable.set(
        db,
        connector,
        partition,
        """
        skipped = skipped || ARRAY[?, ?]::bigint[], deleted_key = -1, high_water = ?,
        rebuild_offset = CASE WHEN ? < next_offset THEN ? END, next_offset = greatest(next_offset, ?)
        """,
        from,
        to,
        Json.write(mark.afterGap()),
        to,
        to,
        to);
    note("skip", partition, from, to, why);
    CursorTable.forgive(db, connector);
  }

  /** The old offsets mean nothing in this log, so the versions must not be taken for its own. */
  private void restart(Partition partition, Checkpoint checkpoint, LogRange extent, String why) {
    long generation = AuditLog.nextId(db);
    CheckpointTable.set(
        db,
        connector,
        partition,
        """
        topic_id = ?, origin = ?, next_offset = ?, rebuild_offset = NULL, deleted_key = 0,
        skipped = '{}', erased = '{}', epochs = ARRAY[0, 0, ?]::bigint[]
        """,
        extent.topicId(),
        CheckpointTable.origin(partition, extent.topicId() + generation),
        extent.start(),
        checkpoint.epochs().latest());
    // A topic is often made again along with its source, whose new log is accepted with it.
    CheckpointTable.set(
        db, connector, partition, "trusted_until = ?", EpochStarter.trustedUntil(db));
    UnappliedTable.noteRange(
        db,
        connector,
        partition,
        checkpoint,
        checkpoint.next(),
        Long.MAX_VALUE,
        lostBefore(partition));
    RejectedTable.setAside(db, connector, partition, checkpoint.topicId() + "/" + generation);
    note("restart", partition, extent.start(), extent.start(), why);
  }

  private void note(String kind, Partition partition, long from, long to, String why) {
    AuditLog.recordAction(
        db, connector, kind, Json.write(List.of(AuditLog.range(partition, from, to))), why);
  }
}
