package dev.pawl.postgres.meta;

import static java.util.Objects.requireNonNull;

import dev.pawl.checkpoint.PlacedChange;
import dev.pawl.model.ChangeSource;
import dev.pawl.postgres.jdbc.Db;
import dev.pawl.schema.TableSchema;
import dev.pawl.source.Position;
import dev.pawl.sweep.SnapshotSum;
import java.util.List;
import java.util.Set;
import java.util.stream.Collectors;

/** `pawl.snapshot_sums`: what shows that one table's snapshot has just the rows of some others. */
public final class SnapshotSumTable {
  private SnapshotSumTable() {}

  public static void noteReads(Db db, TableSchema table, List<PlacedChange> changes) {
    record Part(Position position, int origin) {}
    changes.stream()
        .filter(
            placed ->
                placed.change().stamp().snapshot() != null
                    && !placed.isReplay()
                    && placed.traits().readsPartitionsTwice()
                    && requireNonNull(placed.change().source()).grouping()
                        == ChangeSource.Grouping.ALONE)
        .collect(
            Collectors.groupingBy(
                placed -> new Part(placed.position().withOrdinal(0), placed.origin())))
        .forEach(
            (part, reads) ->
                db.queue(
                    "INSERT INTO pawl.snapshot_sums AS s VALUES (?, ?, ?, ?, ?, ?) ON CONFLICT (table_id, position, origin) DO UPDATE SET reads = s.reads + excluded.reads, hashes = s.hashes + excluded.hashes",
                    table.registration().id(),
                    part.position().bytes(),
                    part.origin(),
                    Set.copyOf(requireNonNull(reads.get(0).change().after()).shape().names())
                        .hashCode(),
                    reads.size(),
                    reads.stream().mapToLong(read -> read.change().hash()).sum()));
  }

  /**
   * Those of a connector's tables that have one source table, and had a snapshot at some position.
   */
  public static List<SnapshotSum> read(Db db, String connector, Position position) {
    return db.list(
        """
        SELECT schema_name, table_name, min(shape), sum(reads), sum(hashes) FROM pawl.snapshot_sums JOIN pawl.tables ON id = table_id
        WHERE connector = ? AND position = ? AND jsonb_array_length(state->'sources') = 1 GROUP BY 1, 2 ORDER BY 1, 2
        """,
        row ->
            new SnapshotSum(TableRegistry.name(row), row.getInt(3), row.getLong(4), row.getLong(5)),
        connector,
        position.bytes());
  }
}
