package dev.pawl.postgres;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.Objects.requireNonNull;

import dev.pawl.core.Checkpoint;
import dev.pawl.core.Extent;
import dev.pawl.core.Json;
import dev.pawl.core.Partition;
import dev.pawl.core.TableName;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.UUID;
import java.util.stream.Collectors;

/** Everything that happens to a checkpoint apart from advancing: a new owner, a rebuild, a skip. */
public final class Claims {
  /**
   * A token is a reading of the database's clock, and two readings can be this far out of order.
   */
  private static final long CLOCK_SLACK_MICROS = 2_000_000;

  private static final String WHERE = " WHERE connector = ? AND topic = ? AND partition = ?";

  /**
   * A task's wish to own a partition.
   *
   * @param consumerStart the offset at which the consumer stands
   * @param token the database's time when the partition was assigned, in microseconds
   */
  public record Claim(Partition partition, Extent extent, long consumerStart, long token) {}

  private final Db db;
  private final String connector;

  public Claims(Db db, String connector) {
    this.db = db;
    this.connector = connector;
  }

  /**
   * Returns the checkpoints that were won. A task that was assigned its partition before the
   * present owner was, and slept since, does not win it back.
   */
  public Map<Partition, Checkpoint> take(List<Claim> claims) {
    Format.lock(db, "connector " + connector);
    Map<Partition, Checkpoint> before =
        lockOrCreate(claims.stream().collect(Collectors.toMap(Claim::partition, Claim::extent)));
    long now = db.clock();
    List<Claim> won = new ArrayList<>();
    for (Claim claim : claims) {
      Partition partition = claim.partition();
      Checkpoint checkpoint = requireNonNull(before.get(partition));
      boolean clockWentBack = checkpoint.owner() > now + CLOCK_SLACK_MICROS;
      if (checkpoint.owner() <= claim.token() + CLOCK_SLACK_MICROS || clockWentBack) {
        long owner = checkpoint.owner() <= claim.token() ? claim.token() : checkpoint.owner() + 1;
        db.update(
            "UPDATE pawl.checkpoints SET owner = ?, accepted = false, held = NULL" + WHERE,
            owner,
            connector,
            partition.topic(),
            partition.number());
        db.update(
            "DELETE FROM pawl.stops" + WHERE + " OR connector = ? AND topic = ''",
            connector,
            partition.topic(),
            partition.number(),
            connector);
        if (checkpoint.accepted()) {
          acceptLog(partition, checkpoint, claim.extent());
        }
        won.add(claim);
      }
    }
    rebuildWhatIsGone(won, before);
    Map<Partition, Checkpoint> after =
        Checkpoints.lock(db, connector, won.stream().map(Claim::partition).toList());
    for (Claim claim : won) {
      Checkpoint checkpoint = requireNonNull(after.get(claim.partition()));
      claim.extent().requireSupplies(claim.partition(), checkpoint, checkpoint.resume());
    }
    return after;
  }

  /** Records moves forward, so that they are not undone as a restored target's would be. */
  public void skip(Map<Partition, Long> offsets, Map<Partition, Extent> extents) {
    Format.lock(db, "connector " + connector);
    lockOrCreate(extents)
        .forEach(
            (partition, checkpoint) -> {
              long offset = requireNonNull(offsets.get(partition));
              if (offset > checkpoint.resume()) {
                skip(
                    partition,
                    checkpoint,
                    offset,
                    "the offsets were moved forward through Connect's REST API");
              }
            });
  }

  private void skip(Partition partition, Checkpoint checkpoint, long to, String why) {
    db.update(
        """
        UPDATE pawl.checkpoints SET skipped = skipped || ARRAY[?, ?]::bigint[], deleted_key = -1,
          rebuild_offset = CASE WHEN ? < next_offset THEN ? END, next_offset = greatest(next_offset, ?)
        """
            + WHERE,
        checkpoint.resume(),
        to,
        to,
        to,
        to,
        connector,
        partition.topic(),
        partition.number());
    Batches.recordAction(
        db,
        connector,
        "skip",
        Json.write(List.of(Batches.range(partition, checkpoint.resume(), to))),
        why);
    TransactionCursor.forgive(db, connector);
  }

  /** A new partition starts in the connector's latest epoch. */
  private Map<Partition, Checkpoint> lockOrCreate(Map<Partition, Extent> extents) {
    Map<Partition, Checkpoint> found = Checkpoints.lock(db, connector, extents.keySet());
    extents.forEach(
        (partition, extent) -> {
          if (!found.containsKey(partition)) {
            db.update(
                """
                INSERT INTO pawl.checkpoints (connector, topic, partition, next_offset, topic_id, origin, epochs)
                VALUES (?, ?, ?, ?, ?, ?, coalesce((
                  SELECT ARRAY[0, epochs[n - 1], epochs[n]] FROM pawl.checkpoints, cardinality(epochs) AS n
                  WHERE connector = ? AND n > 0 ORDER BY epochs[n] DESC LIMIT 1), '{}'))
                """,
                connector,
                partition.topic(),
                partition.number(),
                extent.start(),
                extent.topicId(),
                origin(partition, extent.topicId()),
                connector);
          }
        });
    return found.size() == extents.size()
        ? found
        : Checkpoints.lock(db, connector, extents.keySet());
  }

  private static long origin(Partition partition, String topicId) {
    return UUID.nameUUIDFromBytes((topicId + "/" + partition.number()).getBytes(UTF_8))
        .getMostSignificantBits();
  }

  /** Goes on from whatever Kafka holds now. */
  private void acceptLog(Partition partition, Checkpoint checkpoint, Extent extent) {
    String gap = extent.gapAfter(checkpoint, checkpoint.resume());
    if (gap == null) {
      return;
    }
    if (extent.topicId().equals(checkpoint.topicId()) && extent.end() >= checkpoint.next()) {
      skip(partition, checkpoint, extent.start(), "accepted: " + gap);
      return;
    }
    // The old offsets mean nothing in this log, so the versions must not be taken for its own.
    int epoch = checkpoint.latestEpochAt(Long.MAX_VALUE);
    db.update(
        """
        UPDATE pawl.checkpoints SET topic_id = ?, origin = ?, next_offset = ?, rebuild_offset = NULL, deleted_key = 0,
          skipped = '{}', epochs = ARRAY[0, 0, ?]::bigint[]
        """
            + WHERE,
        extent.topicId(),
        origin(partition, extent.topicId() + epoch),
        extent.start(),
        epoch,
        connector,
        partition.topic(),
        partition.number());
    db.update(
        "UPDATE pawl.rejected SET topic = topic || '@' || ?" + WHERE,
        checkpoint.topicId() + "/" + epoch,
        connector,
        partition.topic(),
        partition.number());
    Batches.recordAction(
        db,
        connector,
        "restart",
        Json.write(List.of(Batches.range(partition, extent.start(), extent.start()))),
        "accepted: " + gap);
  }

  /**
   * Dropped versions and a consumer back at the log's start are the operator's way to ask for this.
   */
  private void rebuildWhatIsGone(List<Claim> claims, Map<Partition, Checkpoint> checkpoints) {
    String[] topics =
        claims.stream().map(claim -> claim.partition().topic()).distinct().toArray(String[]::new);
    for (TableName name :
        db.list(
            "SELECT schema_name, table_name FROM pawl.tables WHERE connector = ? AND topics && ?::text[] AND state->'key' <> '[]'",
            Tables::name,
            connector,
            topics)) {
      if (db.exists(
          "SELECT WHERE to_regclass(?) IS NOT NULL", Names.qualified(name, Names.VERSIONS))) {
        continue;
      }
      Tables.lock(db, List.of(name), true);
      Table table = Table.load(db, name);
      boolean wasReset = false;
      for (Claim claim : claims) {
        if (table.topics.contains(claim.partition().topic())) {
          Checkpoint checkpoint = requireNonNull(checkpoints.get(claim.partition()));
          if (claim.consumerStart() > claim.extent().start() && !checkpoint.accepted()) {
            throw Table.versionsGone(name).at(claim.partition(), claim.consumerStart());
          }
          wasReset |= checkpoint.next() > claim.extent().start() || checkpoint.accepted();
        }
      }
      if (wasReset) {
        rebuild(table);
      }
    }
  }

  private void rebuild(Table table) {
    table.startAgain(db);
    db.update(
        "DELETE FROM pawl.snapshots WHERE table_id = ?; DELETE FROM pawl.parked WHERE table_id = ?",
        table.id,
        table.id);
    db.update(
        "UPDATE pawl.checkpoints SET rebuild_offset = nullif(0, next_offset), deleted_key = 0 WHERE connector = ? AND topic = ANY (?::text[])",
        connector,
        table.topics.toArray(String[]::new));
    Batches.recordAction(
        db,
        connector,
        "rebuild",
        null,
        "the versions of " + table.name + " were dropped and the offsets reset");
  }
}
