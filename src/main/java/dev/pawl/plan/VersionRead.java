package dev.pawl.plan;

import dev.pawl.checkpoint.PlacedChange;
import dev.pawl.model.TableName;
import dev.pawl.rule.KeyChangePairing;
import dev.pawl.rule.MissedChanges;
import dev.pawl.rule.Repair;
import dev.pawl.rule.RepeatFilter;
import dev.pawl.rule.Version;
import dev.pawl.source.Position;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/**
 * What to read of one table before its changes are decided.
 *
 * @param keys each a row that has the key's values and nothing else
 * @param doubtfulColumns the columns in which some change has a null that may mean "unchanged"
 * @param keyChanges the places of the key changes whose other halves may be parked
 * @param incomplete the changes that need earlier values, which a missed change would spoil
 * @param places for a table without a key, those in the log whose earlier changes are needed
 * @param belowPruned whether some change lies below a dropped tombstone, so that it matters if
 *     partitions were added
 * @param mayAssumeNew whether the keys may be taken for new ones, without a look
 */
public record VersionRead(
    TableName table,
    List<@Nullable String[]> keys,
    Set<Integer> doubtfulColumns,
    List<Position> keyChanges,
    List<PlacedChange> incomplete,
    Set<Position> places,
    boolean belowPruned,
    boolean mayAssumeNew) {

  /** A read of nothing but some keys' versions. */
  public static VersionRead ofKeys(TableName table, List<@Nullable String[]> keys) {
    return new VersionRead(table, keys, Set.of(), List.of(), List.of(), Set.of(), false, false);
  }

  /**
   * A stored version, whose values stand as {@link RowImage#UNCHANGED}.
   *
   * @param tuple where it is and which transaction wrote it; null for a mirror's row that has none
   * @param hasDoubtfulValue whether it has a value in one of the doubtful columns
   */
  public record Found(Version version, @Nullable Tuple tuple, boolean hasDoubtfulValue) {}

  /** Names one stored state of a version, so that a write can tell if it has changed since. */
  public record Tuple(String place, String writer) {}

  /** The answer. {@code versions} has an element for each key, which is null for an unknown one. */
  public record Result(
      @Nullable Found[] versions,
      Map<Position, KeyChangePairing.Half> parked,
      List<MissedChanges.Rejected> rejected,
      List<MissedChanges.Range> unapplied,
      Map<Long, Repair> repairs,
      List<RepeatFilter.Seen> seen,
      boolean hasGrown,
      boolean isAssumed) {
    public static Result ofSeen(List<RepeatFilter.Seen> seen) {
      return new Result(new Found[0], Map.of(), List.of(), List.of(), Map.of(), seen, false, false);
    }

    public static Result assumingNone(VersionRead read) {
      return new Result(
          new Found[read.keys().size()],
          Map.of(),
          List.of(),
          List.of(),
          Map.of(),
          List.of(),
          false,
          true);
    }
  }
}
