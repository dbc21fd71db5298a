package dev.pawl.core;

import org.jspecify.annotations.Nullable;

/**
 * One thing that happened to one key, or to a whole table.
 *
 * @param source null for a null-valued record, which does not name its table
 * @param keyChange whether this is the delete or the create that a changed key is sent as
 * @param hash of the after-image, or 0
 * @param flaw why the after-image cannot be stored, which matters only if the change applies
 */
public record Change(
    Op op,
    @Nullable Source source,
    Stamp stamp,
    Image key,
    @Nullable Image after,
    @Nullable Image before,
    boolean keyChange,
    long hash,
    @Nullable Stop flaw) {

  /** Debezium's operations, and a null-valued record that came without its delete event. */
  public enum Op {
    CREATE,
    UPDATE,
    DELETE,
    READ,
    TRUNCATE,
    LONE_NULL
  }

  /** A null value that came without its delete event, and was sent at a time in milliseconds. */
  public static Change loneNull(Image key, long sentAt) {
    return new Change(
        Op.LONE_NULL,
        null,
        Stamp.of(Position.ZERO, 1000 * sentAt),
        key,
        null,
        null,
        false,
        0,
        null);
  }

  public boolean isStreamed() {
    return op != Op.READ && op != Op.LONE_NULL;
  }

  /** The image that shows the table's columns, if there is one. */
  public @Nullable Image row() {
    return after != null ? after : before;
  }
}
