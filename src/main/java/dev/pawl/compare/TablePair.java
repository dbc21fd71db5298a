package dev.pawl.compare;

import dev.pawl.postgres.jdbc.Db;
import dev.pawl.postgres.table.Table;
import dev.pawl.source.Feed;
import dev.pawl.source.ReadPoint;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * The rows of a target, or of one shard in it, and the source tables that should have the same.
 *
 * @param feed null for a table that no connector feeds
 * @param sources the numbers of those source tables
 * @param point where the source stood before they were compared
 * @param whyNotOwn why the source cannot be taken for the one that the records come from, or null
 *     if it can
 * @param unfed the partitions among them that have had no record. Their numbers follow the table's
 *     own.
 * @param notes what is not compared, and why
 * @param missingColumns the source's columns that a table of `pawl sync` lacks
 */
public record TablePair(
    TargetRows target,
    SourceRows source,
    @Nullable Feed feed,
    List<Integer> sources,
    ReadPoint point,
    @Nullable String whyNotOwn,
    List<Feed> unfed,
    List<String> notes,
    List<String> missingColumns) {
  public Table table() {
    return target.table();
  }

  public Db db() {
    return target.db();
  }

  /** The numbers of the source tables that some pairs have between them. */
  public static int[] sourcesOf(List<TablePair> pairs) {
    return pairs.stream()
        .flatMap(pair -> pair.sources.stream())
        .mapToInt(Integer::intValue)
        .toArray();
  }

  /** Whether those are all of their table's. */
  public static boolean coverTheirTable(List<TablePair> pairs) {
    return sourcesOf(pairs).length >= pairs.get(0).table().state.sources().size();
  }
}
