package dev.pawl.model;

import dev.pawl.source.EventIdentity;
import dev.pawl.source.Operation;
import dev.pawl.source.Position;
import dev.pawl.source.SourceStamp;
import org.jspecify.annotations.Nullable;

/**
 * One thing that happened to one key, or to a whole table.
 *
 * @param source null for a null-valued record, which does not name its table
 * @param keyChange whether this is the delete or the create that a changed key is sent as
 * @param hash of the after-image, or 0
 * @param valueError why the after-image cannot be stored, which matters only if the change applies
 * @param identity set for a streamed change of a table without a key, if its source gives one
 */
public record Change(
    Operation op,
    @Nullable ChangeSource source,
    SourceStamp stamp,
    RowImage key,
    @Nullable RowImage after,
    @Nullable RowImage before,
    boolean keyChange,
    int hash,
    @Nullable Stop valueError,
    @Nullable EventIdentity identity) {

  /** A null value that came without its delete event, and was sent at a time in milliseconds. */
  public static Change loneNull(RowImage key, long sentAt) {
    return new Change(
        Operation.LONE_NULL,
        null,
        SourceStamp.of(Position.ZERO, 1000 * sentAt),
        key,
        null,
        null,
        false,
        0,
        null,
        null);
  }

  public boolean isStreamed() {
    return op != Operation.READ && op != Operation.LONE_NULL;
  }

  /** Whether this is an update whose row was gone when the source looked it up. */
  public boolean lacksRow() {
    return op == Operation.UPDATE && after == null;
  }

  /** The image that shows the table's columns, if there is one. */
  public @Nullable RowImage row() {
    return after != null ? after : before;
  }

  public boolean isKeyed(ChangeSource.Keying how) {
    return source != null && source.keying() == how && op != Operation.TRUNCATE;
  }

  Change from(ChangeSource other) {
    return new Change(op, other, stamp, key, after, before, keyChange, hash, valueError, identity);
  }

  Change withoutRows() {
    return new Change(op, source, stamp, key, null, null, keyChange, hash, null, identity);
  }
}
