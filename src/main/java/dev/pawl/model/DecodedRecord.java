package dev.pawl.model;

import dev.pawl.source.Operation;
import dev.pawl.source.Position;
import java.util.List;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/**
 * One Kafka record, decoded.
 *
 * @param changes none for a record that is passed over, two for an update that changes `key.fields`
 *     or has no key
 * @param decodeError why the record could not be decoded
 * @param deletedKey the hash of the record's key if it is a delete event, otherwise 0
 * @param faultyKey with a decode error, the hash of the key; 0 if there is none, or {@link
 *     #ANY_KEY}
 * @param original the record as JSON, kept only when bad records are tolerated
 * @param sentAt when Kafka had it at the latest, in milliseconds
 */
public record DecodedRecord(
    Partition partition,
    long offset,
    List<Change> changes,
    @Nullable Stop decodeError,
    long deletedKey,
    long faultyKey,
    @Nullable Membership membership,
    @Nullable Supplier<String> original,
    long bytes,
    long sentAt) {

  /** Stands for the hash of a key that is not known. */
  public static final long ANY_KEY = -1;

  /** A change's source transaction, its table there, and its number within the transaction. */
  public record Membership(String transaction, String table, long order) {}

  /** The position without an epoch. A record that has none sorts first. */
  public Position position() {
    return changes.isEmpty() ? Position.ZERO : changes.get(0).stamp().position();
  }

  public long time() {
    return changes.isEmpty() ? 0 : changes.get(0).stamp().time();
  }

  /** The record with its keys and positions alone, which take little memory. */
  public DecodedRecord withoutRows() {
    List<Change> bare = changes.stream().map(Change::withoutRows).toList();
    return new DecodedRecord(
        partition, offset, bare, decodeError, deletedKey, faultyKey, membership, null, 0, sentAt);
  }

  /** The record as one that holds nothing for the target. */
  public DecodedRecord passedOver() {
    return new DecodedRecord(
        partition, offset, List.of(), null, deletedKey, 0, membership, null, bytes, sentAt);
  }

  /** The record as one that must not be applied. */
  public DecodedRecord refused(Stop why) {
    return new DecodedRecord(
        partition,
        offset,
        List.of(),
        why.at(site()),
        deletedKey,
        keyHash(),
        membership,
        null,
        bytes,
        sentAt);
  }

  /** The record with another target. */
  public DecodedRecord from(ChangeSource source) {
    return new DecodedRecord(
        partition,
        offset,
        changes.stream().map(change -> change.from(source)).toList(),
        decodeError,
        deletedKey,
        faultyKey,
        membership,
        original,
        bytes,
        sentAt);
  }

  public boolean isSameAs(DecodedRecord other) {
    return offset == other.offset && partition.equals(other.partition);
  }

  /** The hash of the key that the record's row ends up under, as far as that is known. */
  public long keyHash() {
    Change last = lastChange();
    return last == null ? faultyKey : last.key().hash();
  }

  public @Nullable Change lastChange() {
    return changes.isEmpty() ? null : changes.get(changes.size() - 1);
  }

  public boolean isTruncate() {
    return !changes.isEmpty() && changes.get(0).op() == Operation.TRUNCATE;
  }

  /** Returns null for a record that names no table. */
  public @Nullable ChangeSource source() {
    return changes.isEmpty() ? null : changes.get(0).source();
  }

  public Stop.RecordSite site() {
    ChangeSource source = source();
    return new Stop.RecordSite(partition, offset, source == null ? null : source.target());
  }
}
