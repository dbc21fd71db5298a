package dev.pawl.core;

import java.util.List;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/**
 * One Kafka record, decoded.
 *
 * @param changes none for a record that is passed over, two where an update changes `key.fields`
 * @param fault why the record could not be decoded
 * @param deletedKey the hash of the record's key if it is a delete event, otherwise 0
 * @param faultyKey for a fault, the hash of the record's key; 0 if it has none, and -1 if unknown
 * @param original the record as JSON, kept only when bad records are tolerated
 * @param sentAt when Kafka had it at the latest, in milliseconds
 */
public record Entry(
    Partition partition,
    long offset,
    List<Change> changes,
    @Nullable Stop fault,
    long deletedKey,
    long faultyKey,
    @Nullable Membership membership,
    @Nullable Supplier<String> original,
    long bytes,
    long sentAt) {

  /** A change's source transaction, its table there, and its number within the transaction. */
  public record Membership(String transaction, List<String> feed, long order) {}

  /** The position without an epoch. A record that has none sorts first. */
  public Position position() {
    return changes.isEmpty() ? Position.ZERO : changes.get(0).stamp().position();
  }

  public long time() {
    return changes.isEmpty() ? 0 : changes.get(0).stamp().time();
  }

  /** The entry with its keys and positions alone, which take little memory. */
  public Entry withoutRows() {
    List<Change> bare =
        changes.stream()
            .map(
                change ->
                    new Change(
                        change.op(),
                        change.source(),
                        change.stamp(),
                        change.key(),
                        null,
                        null,
                        change.keyChange(),
                        change.hash(),
                        null))
            .toList();
    return new Entry(
        partition, offset, bare, fault, deletedKey, faultyKey, membership, null, 0, sentAt);
  }

  public boolean isTruncate() {
    return !changes.isEmpty() && changes.get(0).op() == Change.Op.TRUNCATE;
  }

  /** Returns null for a record that names no table. */
  public @Nullable Source source() {
    return changes.isEmpty() ? null : changes.get(0).source();
  }

  public Stop.Site site() {
    Source source = source();
    return new Stop.Site(partition, offset, source == null ? null : source.target());
  }
}
