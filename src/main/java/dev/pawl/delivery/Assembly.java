package dev.pawl.delivery;

import static java.util.Objects.requireNonNull;

import dev.pawl.core.Entry;
import dev.pawl.core.Partition;
import dev.pawl.core.Position;
import dev.pawl.core.Source;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Predicate;
import java.util.function.ToIntFunction;
import org.jspecify.annotations.Nullable;

/** Gathers the records of one source transaction from the lanes, and counts the distinct ones. */
final class Assembly {
  /**
   * What one lane holds of the transaction, counted from its head.
   *
   * @param upToLastMember how many entries must go with the transaction
   * @param length how many come before another transaction's
   * @param overtaken whether there is such an entry, so that no more of this one can follow
   */
  record Run(Lane lane, int upToLastMember, int length, boolean overtaken, long lastOrder) {}

  /**
   * Within a partition first copies come in order, so whatever is not past the last is a repeat.
   */
  private record Place(long own, long order) {}

  final Ends.End end;
  private final Map<String, Long> counted = new HashMap<>();
  private final Map<Partition, Place> places = new HashMap<>();

  /** As of the last scan, which also counts what is still in the lanes. */
  final List<Run> runs = new ArrayList<>();

  Map<String, Long> seen = Map.of();
  Position highest = Position.ZERO;
  long latestTime;
  boolean started;

  /** The source time from which changes belong to a later transaction with the same id. */
  private long reusedFrom = Long.MAX_VALUE;

  Assembly(Ends.End end) {
    this.end = end;
  }

  /**
   * Looks at each lane without taking anything.
   *
   * @param isLoose tells the entries that belong to no awaited transaction
   * @param takesLoose whether those go along even when no record of the transaction precedes them
   * @param reuse when a restored source used the transaction's id again, if it is known to have
   */
  void scan(List<Lane> lanes, Predicate<Entry> isLoose, boolean takesLoose, long reuse) {
    reusedFrom = reuse;
    runs.clear();
    seen = new HashMap<>(counted);
    for (Lane lane : lanes) {
      Place place = places.get(lane.partition);
      int upToLastMember = 0;
      int length = 0;
      long lastOrder = place == null ? 0 : place.order();
      boolean overtaken = false;
      for (; lane.taken + length < lane.entries.size(); length++) {
        Entry entry = lane.entries.get(lane.taken + length);
        if (isMember(entry)) {
          place = count(entry, place, seen);
          highest = highest.max(lane.checkpoint().positionOf(entry));
          latestTime = Math.max(latestTime, entry.time());
          upToLastMember = length + 1;
          lastOrder = Math.max(lastOrder, requireNonNull(entry.membership()).order());
        } else if (!isLoose.test(entry)) {
          overtaken = true;
          break;
        } else if (upToLastMember == 0
            && !takesLoose
            && (!entry.changes().isEmpty() || entry.fault() != null)) {
          break;
        }
      }
      runs.add(new Run(lane, upToLastMember, length, overtaken, lastOrder));
    }
  }

  private boolean isMember(Entry entry) {
    return entry.membership() != null
        && entry.time() < reusedFrom
        && entry.membership().transaction().equals(end.boundary().transaction());
  }

  private static Place count(Entry entry, @Nullable Place last, Map<String, Long> counts) {
    Entry.Membership membership = requireNonNull(entry.membership());
    long own = entry.changes().isEmpty() && last != null ? last.own() : entry.position().own();
    if (last != null
        && (own < last.own() || (own == last.own() && membership.order() <= last.order()))) {
      return last;
    }
    counts.merge(Source.collection(membership.feed()), 1L, Long::sum);
    return new Place(own, membership.order());
  }

  /** Whether each table that the connector reads has as many records as the END says. */
  boolean isCounted(Predicate<String> isRead) {
    return shortTable(isRead) == null;
  }

  /** Says which table is short, or is empty. */
  String shortfall(Predicate<String> isRead) {
    String table = shortTable(isRead);
    return table == null
        ? ""
        : "source transaction %s has %s of its %s changes to %s"
            .formatted(
                end.boundary().transaction(),
                seen.getOrDefault(table, 0L),
                end.boundary().counts().get(table),
                table);
  }

  private @Nullable String shortTable(Predicate<String> isRead) {
    for (Map.Entry<String, Long> count : end.boundary().counts().entrySet()) {
      long have = seen.getOrDefault(count.getKey(), 0L);
      if (have < count.getValue() && (have > 0 || isRead.test(count.getKey()))) {
        return count.getKey();
      }
    }
    return null;
  }

  /** Takes entries from each run, up to a number within the transaction, in the source's order. */
  void take(ToIntFunction<Run> howMany, long maxOrder, List<Entry> into) {
    record Ordered(long order, Entry entry) {}
    List<Ordered> taken = new ArrayList<>();
    for (Run run : runs) {
      Lane lane = run.lane();
      long order = 0;
      for (int left = howMany.applyAsInt(run); left > 0; left--) {
        Entry entry = requireNonNull(lane.head());
        if (isMember(entry)) {
          if (requireNonNull(entry.membership()).order() > maxOrder) {
            break;
          }
          order = Math.max(order, requireNonNull(entry.membership()).order());
          places.put(lane.partition, count(entry, places.get(lane.partition), counted));
        }
        taken.add(new Ordered(order, entry));
        lane.taken++;
      }
    }
    taken.sort(Comparator.comparingLong(Ordered::order));
    taken.forEach(ordered -> into.add(ordered.entry()));
    started |= !taken.isEmpty();
  }
}
