package dev.pawl.prune;

import static java.util.Objects.requireNonNull;

import dev.pawl.catalog.Identifiers;
import dev.pawl.checkpoint.Checkpoint;
import dev.pawl.model.ChangeSource;
import dev.pawl.model.Partition;
import dev.pawl.postgres.jdbc.Db;
import dev.pawl.postgres.meta.CheckpointTable;
import dev.pawl.postgres.meta.SnapshotTable;
import dev.pawl.postgres.meta.TableRegistry;
import dev.pawl.postgres.table.Table;
import dev.pawl.postgres.table.VersionColumn;
import dev.pawl.rule.PrunedMarks;
import dev.pawl.source.Position;
import dev.pawl.sweep.SweepPolicy;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HexFormat;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/**
 * Says which of a table's tombstones can go, and leaves {@link PrunedMarks} in their place. It
 * works in the open transaction, and statements call a version {@code v}.
 *
 * <p>A tombstone can go once no older change of its key can be on its way for the first time. That
 * holds if each partition that may carry the key has delivered its position, or has been read to
 * its end since it was written.
 */
final class TombstoneProof {
  /** A row that no record has reached, or that `pawl sync` keeps, has no position to guard. */
  private static final String GUARDS_NOTHING = VersionColumn.HIGHEST + " = ''";

  private final Db db;
  private final Table table;
  private final long caughtUpSince;
  private final boolean keysMove;

  /** How far each of the table's partitions has delivered, by its origin. */
  private final Map<Integer, Position> reached = new HashMap<>();

  private final Map<Partition, Checkpoint> checkpoints;

  /** Takes what {@link CatchUpProof#since} gave, or 0. */
  TombstoneProof(Db db, Table table, long caughtUpSince) {
    this.db = db;
    this.table = table;
    this.caughtUpSince = caughtUpSince;
    checkpoints = table.connector == null ? Map.of() : CheckpointTable.read(db, table.connector);
    keysMove =
        table.schema.keysMove() || CheckpointTable.haveGrown(db, table.connector, table.topics);
    // A partition that carries several logs has only the highest of their positions.
    boolean mixesLogs =
        table.state.sources().stream()
            .filter(source -> source.feed() != null)
            .collect(
                Collectors.groupingBy(
                    source -> String.valueOf(source.topic()),
                    Collectors.mapping(
                        source -> requireNonNull(source.feed()).name(), Collectors.toSet())))
            .values()
            .stream()
            .anyMatch(logs -> logs.size() > 1);
    ownCheckpoints()
        .forEach(
            checkpoint ->
                reached.put(
                    checkpoint.origin(),
                    mixesLogs ? Position.ZERO : checkpoint.reached().position()));
  }

  private Stream<Checkpoint> ownCheckpoints() {
    return checkpoints.entrySet().stream()
        .filter(entry -> table.topics.contains(entry.getKey().topic()))
        .map(Map.Entry::getValue);
  }

  /** Why no tombstone can go just now, if that is so. */
  Optional<String> obstacle() {
    if (ownCheckpoints().anyMatch(checkpoint -> checkpoint.resume() < checkpoint.next())) {
      return Optional.of("it is being rebuilt");
    }
    return table.connector != null
            && new SweepPolicy(SnapshotTable.read(db, table.connector), false)
                .isSnapshotUnderWay(checkpoints)
        ? Optional.of("a snapshot is under way")
        : Optional.empty();
  }

  /** The position that every partition of the table has delivered. */
  Position reachedByAll() {
    return reached.values().stream().min(Position::compareTo).orElse(Position.ZERO);
  }

  /** The condition that a tombstone can go. */
  String holds() {
    String caughtUp = "v._pawl_synced_at < " + Db.instant(Long.toString(caughtUpSince));
    // After a restart, a record without a key can come on a partition that has passed it.
    String passed =
        table.state.scatters()
            ? "false"
            : VersionColumn.HIGHEST
                + " <= "
                + (keysMove
                    ? Db.literal(reachedByAll())
                    : "greatest("
                        + streamedOnOwnPartition()
                        + ", "
                        + reachedOnOwnPartition()
                        + ")");
    return "(%s OR %s OR %s)".formatted(needsNoMark(), passed, caughtUp);
  }

  private String needsNoMark() {
    if (table.state.grouping() == ChangeSource.Grouping.MERGED) {
      return GUARDS_NOTHING;
    }
    // A floor drops whatever lies below it.
    return "(%s OR %s < (ARRAY[%s])[coalesce(v._pawl_sources[1], 0) + 1])"
        .formatted(
            GUARDS_NOTHING,
            VersionColumn.HIGHEST,
            Identifiers.join(
                table.state.sources(), source -> Db.literal(source.floor().position())));
  }

  private String partition() {
    return table.state.scatters() || reached.isEmpty()
        ? Integer.toString(PrunedMarks.ANY_PARTITION)
        : "CASE WHEN %1$s IN (%2$s) THEN %1$s ELSE %3$s END"
            .formatted(
                VersionColumn.ORIGIN_OF_V,
                Identifiers.join(reached.keySet(), Object::toString),
                PrunedMarks.ANY_PARTITION);
  }

  private String streamedOnOwnPartition() {
    return "CASE WHEN %s <> %s THEN %s END"
        .formatted(partition(), PrunedMarks.ANY_PARTITION, VersionColumn.LAST_STREAMED);
  }

  private String reachedOnOwnPartition() {
    return reached.entrySet().stream()
        .map(entry -> " WHEN " + entry.getKey() + " THEN " + Db.literal(entry.getValue()))
        .collect(
            Collectors.joining(
                "",
                "CASE " + partition(),
                " WHEN NULL THEN NULL ELSE " + Db.literal(reachedByAll()) + " END"));
  }

  /**
   * Drops the versions that meet a condition, from a table that the caller holds alone, and counts
   * them.
   *
   * @param now in milliseconds
   */
  long drop(String condition, boolean byErase, long now, Object... values) {
    List<PrunedMarks.Mark> marks = new ArrayList<>();
    long[] count = {0};
    db.each(
        """
        WITH gone AS (DELETE FROM %1$s v WHERE %2$s RETURNING %3$s AS needless, %4$s AS shard, %5$s AS origin,
          greatest(%6$s, least(%7$s, %8$s)) AS delivered, %7$s AS highest, _pawl_time AS time)
        SELECT count(*), needless, shard, origin, max(encode(delivered, 'hex') COLLATE "C"), max(encode(highest, 'hex') COLLATE "C"), max(time)
        FROM gone GROUP BY 2, 3, 4
        """
            .formatted(
                table.sql(Identifiers.VERSIONS),
                condition,
                needsNoMark(),
                table.state.shardColumns().isEmpty() ? "0" : "coalesce(v._pawl_sources[1], 0)",
                partition(),
                streamedOnOwnPartition(),
                VersionColumn.HIGHEST,
                reachedOnOwnPartition()),
        row -> {
          count[0] += row.getLong(1);
          if (!row.getBoolean(2)) {
            marks.add(
                new PrunedMarks.Mark(
                    row.getInt(3),
                    row.getInt(4),
                    byErase,
                    fromHex(row.getString(5)),
                    fromHex(row.getString(6)),
                    row.getLong(7)));
          }
        },
        values);
    if (!marks.isEmpty()) {
      TableRegistry.save(
          db,
          table.name,
          table.connector,
          table.topics,
          table.state.withPruned(table.state.pruned().raisedBy(marks, keysMove ? 0 : now)));
    }
    return count[0];
  }

  /** PostgreSQL has no maximum of bytes before version 18. */
  private static Position fromHex(String hex) {
    return Position.read(HexFormat.of().parseHex(hex));
  }
}
