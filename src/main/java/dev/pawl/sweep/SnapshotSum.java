package dev.pawl.sweep;

import dev.pawl.model.TableName;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.Deque;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * The number and the summed hashes of one table's reads in one snapshot.
 *
 * @param shape a hash of its columns' names
 */
public record SnapshotSum(TableName table, int shape, long reads, long hashes) {
  /**
   * The search ends after this many steps, which is enough for all but a few of a thousand tables.
   */
  private static final int MAX_STEPS = 20_000;

  /** The tables of the same snapshot whose rows together are this one's, or none. */
  public List<TableName> partitionsAmong(List<SnapshotSum> all) {
    // Tenants can have equal tables, so one that has every row must show by its name.
    List<SnapshotSum> candidates =
        all.stream()
            .filter(
                other ->
                    other.shape == shape
                        && (other.reads < reads
                            || (other.reads == reads && isNamedAfterThis(other))))
            .sorted(
                Comparator.comparing(this::isNamedAfterThis)
                    .thenComparingLong(SnapshotSum::reads)
                    .reversed())
            .toList();
    long[] readsFrom = new long[candidates.size() + 1];
    for (int i = candidates.size() - 1; i >= 0; i--) {
      readsFrom[i] = readsFrom[i + 1] + candidates.get(i).reads;
    }
    record Choice(int next, long readsLeft, long hashesLeft, @Nullable Choice earlier) {}
    Deque<Choice> open = new ArrayDeque<>(List.of(new Choice(0, reads, hashes, null)));
    for (int step = 0; step < MAX_STEPS && !open.isEmpty(); step++) {
      Choice choice = open.pop();
      if (choice.readsLeft == 0 && choice.hashesLeft == 0) {
        List<TableName> chosen = new ArrayList<>();
        for (Choice made = choice; made.earlier != null; made = made.earlier) {
          if (made.readsLeft < made.earlier.readsLeft) {
            chosen.add(candidates.get(made.earlier.next).table);
          }
        }
        return chosen;
      }
      if (choice.readsLeft > 0 && choice.readsLeft <= readsFrom[choice.next]) {
        SnapshotSum next = candidates.get(choice.next);
        open.push(new Choice(choice.next + 1, choice.readsLeft, choice.hashesLeft, choice));
        open.push(
            new Choice(
                choice.next + 1,
                choice.readsLeft - next.reads,
                choice.hashesLeft - next.hashes,
                choice));
      }
    }
    return List.of();
  }

  private boolean isNamedAfterThis(SnapshotSum other) {
    return other.table.table().startsWith(table.table() + "_");
  }
}
