package dev.pawl.transaction;

import static java.util.Objects.requireNonNull;

import dev.pawl.buffer.PartitionBuffer;
import dev.pawl.kafka.TransactionTopicReader;
import dev.pawl.model.DecodedRecord;
import dev.pawl.model.Partition;
import dev.pawl.source.Position;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Predicate;
import java.util.function.ToIntFunction;
import org.jspecify.annotations.Nullable;

/**
 * Gathers the records of one source transaction from the partitions, and counts the distinct ones.
 */
final class PendingSourceTransaction {
  /**
   * What one partition holds of the transaction, counted from its head.
   *
   * @param upToLastMember how many records must go with the transaction
   * @param length how many come before another transaction's
   * @param overtaken whether there is such a record, so that no more of this one can follow
   */
  record Run(
      PartitionBuffer partitionBuffer,
      int upToLastMember,
      int length,
      boolean overtaken,
      long lastOrder) {}

  /**
   * Within a partition first copies come in order, so whatever is not past the last is a repeat.
   */
  private record Place(Position own, long order) {}

  final TransactionTopicReader.End end;
  private final Map<String, Long> counted = new HashMap<>();
  private final Map<Partition, Place> places = new HashMap<>();
  private final EventNumbers numbers = new EventNumbers();

  /** As of the last scan, which also counts what is still in the partitions. */
  final List<Run> runs = new ArrayList<>();

  Map<String, Long> seen = Map.of();
  Position highest = Position.ZERO;
  long latestTime;
  boolean started;

  /** The source time from which changes belong to a later transaction with the same id. */
  private long reusedFrom = Long.MAX_VALUE;

  PendingSourceTransaction(TransactionTopicReader.End end) {
    this.end = end;
  }

  /**
   * Looks at each partition without taking anything.
   *
   * @param isLoose tells the records that belong to no awaited transaction
   * @param takesLoose whether those go along even when no record of the transaction precedes them
   * @param reuse when a restored source used the transaction's id again, if it is known to have
   */
  void scan(
      List<PartitionBuffer> buffer,
      Predicate<DecodedRecord> isLoose,
      boolean takesLoose,
      long reuse) {
    reusedFrom = reuse;
    runs.clear();
    seen = new HashMap<>(counted);
    for (PartitionBuffer partitionBuffer : buffer) {
      Place place = places.get(partitionBuffer.partition());
      int upToLastMember = 0;
      int length = 0;
      long lastOrder = place == null ? 0 : place.order();
      boolean overtaken = false;
      for (DecodedRecord record = partitionBuffer.peek(0);
          record != null;
          record = partitionBuffer.peek(++length)) {
        if (isMember(record)) {
          place = count(record, place, seen);
          highest = highest.max(partitionBuffer.checkpoint().positionOf(record));
          latestTime = Math.max(latestTime, record.time());
          upToLastMember = length + 1;
          lastOrder = Math.max(lastOrder, requireNonNull(record.membership()).order());
        } else if (!isLoose.test(record)) {
          overtaken = true;
          break;
        } else if (upToLastMember == 0
            && (!takesLoose || partitionBuffer.hold() != null)
            && (!record.changes().isEmpty() || record.decodeError() != null)) {
          break;
        }
      }
      runs.add(new Run(partitionBuffer, upToLastMember, length, overtaken, lastOrder));
    }
    seen.replaceAll(numbers::distinct);
  }

  private boolean isMember(DecodedRecord record) {
    return record.membership() != null
        && record.time() > end.earlierUse()
        && record.time() < reusedFrom
        && record.membership().transaction().equals(end.boundary().transaction());
  }

  private Place count(DecodedRecord record, @Nullable Place last, Map<String, Long> counts) {
    DecodedRecord.Membership membership = requireNonNull(record.membership());
    String table = membership.table();
    numbers.add(table, membership.order());
    Position own =
        record.changes().isEmpty() && last != null ? last.own() : record.position().ownPlace();
    if (last != null
        && (own.isBelow(last.own())
            || (own.equals(last.own()) && membership.order() <= last.order()))) {
      return last;
    }
    counts.merge(table, 1L, Long::sum);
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

  /** Takes records from each run, up to a number within the transaction, in the source's order. */
  void take(ToIntFunction<Run> howMany, long maxOrder, List<DecodedRecord> into) {
    record Ordered(long order, DecodedRecord record) {}
    List<Ordered> taken = new ArrayList<>();
    for (Run run : runs) {
      PartitionBuffer partitionBuffer = run.partitionBuffer();
      long order = 0;
      for (int left = howMany.applyAsInt(run); left > 0; left--) {
        DecodedRecord record = requireNonNull(partitionBuffer.peek(0));
        if (isMember(record)) {
          if (requireNonNull(record.membership()).order() > maxOrder) {
            break;
          }
          order = Math.max(order, requireNonNull(record.membership()).order());
          places.put(
              partitionBuffer.partition(),
              count(record, places.get(partitionBuffer.partition()), counted));
        }
        taken.add(new Ordered(order, partitionBuffer.take()));
      }
    }
    taken.sort(Comparator.comparingLong(Ordered::order));
    taken.forEach(ordered -> into.add(ordered.record()));
    started |= !taken.isEmpty();
  }
}
