package dev.pawl.schema;

import dev.pawl.checkpoint.PlacedChange;
import dev.pawl.model.Change;
import dev.pawl.model.ChangeSource;
import dev.pawl.model.RowImage;
import dev.pawl.model.Shape;
import dev.pawl.source.Operation;
import dev.pawl.source.Position;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/**
 * A shape that a table is to take, and what is known of the record that has it.
 *
 * @param source the number of the source table that has it
 * @param key has no fields for a table without a key
 * @param after the record's after-image, if it has one
 * @param sentAt when the record was sent, in microseconds
 * @param addsLast whether the source always puts a new column last
 * @param rewritesAll whether it comes with a snapshot, which sends every row again
 * @param keyOnly whether the record has no row, so that its key has to stand for one
 * @param routed whether the key may have a field that a router has added
 */
public record NewShape(
    int source,
    Shape shape,
    Shape key,
    @Nullable RowImage after,
    Position since,
    long time,
    long sentAt,
    boolean addsLast,
    boolean rewritesAll,
    boolean keyOnly,
    boolean routed) {

  static NewShape of(int source, PlacedChange placed) {
    Change change = placed.change();
    return new NewShape(
        source,
        Objects.requireNonNullElse(change.row(), change.key()).shape(),
        change.key().shape(),
        change.after(),
        ShapeMapper.age(placed),
        placed.time(),
        1000 * placed.record().sentAt(),
        placed.traits().addsColumnsLast(),
        placed.op() == Operation.READ,
        change.row() == null,
        change.source() != null && change.source().grouping() == ChangeSource.Grouping.SHARDED);
  }

  /** For a complete list of rows, which has no position. */
  public static NewShape ofListing(Shape shape, Shape key, boolean addsLast) {
    return new NewShape(0, shape, key, null, Position.ZERO, 0, 0, addsLast, true, false, false);
  }
}
