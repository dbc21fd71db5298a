package dev.pawl.core;

import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * One Kafka record, decoded.
 *
 * @param changes none for a record that is passed over, two where an update changes `key.fields`
 * @param fault why the record could not be decoded
 * @param deletedKey the hash of the record's key if it is a delete event, otherwise 0
 * @param original kept only when bad records are tolerated
 * @param sentAt when Kafka had it at the latest, in milliseconds
 */
public record Entry(
    Partition partition,
    long offset,
    List<Change> changes,
    @Nullable Stop fault,
    long deletedKey,
    @Nullable Membership membership,
    @Nullable Original original,
    long bytes,
    long sentAt) {

  /** A change's source transaction, its table there, and its number within the transaction. */
  public record Membership(String transaction, List<String> feed, long order) {}

  /** The record as Connect delivered it. */
  public interface Original {
    String json();

    void sendToDeadLetterQueue(Stop reason);
  }

  /** The position without an epoch. A record that has none sorts first. */
  public Position position() {
    return changes.isEmpty() ? Position.ZERO : changes.get(0).stamp().position();
  }

  public long time() {
    return changes.isEmpty() ? 0 : changes.get(0).stamp().time();
  }

  public boolean isTruncate() {
    return !changes.isEmpty() && changes.get(0).op() == Change.Op.TRUNCATE;
  }

  public Stop.Site site() {
    Source source = changes.isEmpty() ? null : changes.get(0).source();
    return new Stop.Site(partition, offset, time(), source == null ? null : source.target());
  }
}
