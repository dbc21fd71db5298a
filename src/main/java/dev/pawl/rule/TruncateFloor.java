package dev.pawl.rule;

import dev.pawl.checkpoint.PlacedChange;
import dev.pawl.source.Position;

/** A table's latest truncate. Whatever is below it is gone, whichever partition brings it. */
public record TruncateFloor(Position position, long time) {
  public static final TruncateFloor NONE = new TruncateFloor(Position.ZERO, 0);

  public TruncateFloor raisedBy(PlacedChange truncate) {
    return new TruncateFloor(truncate.position().withOrdinal(0), Math.max(truncate.time(), time));
  }
}
