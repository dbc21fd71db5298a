package dev.pawl.sweep;

import dev.pawl.checkpoint.PlacedChange;
import dev.pawl.source.Position;

/**
 * A table's latest sweep of every key that a snapshot lacked. The snapshot has settled each change
 * that is below {@code position} and older than {@code time}.
 */
public record SweepMark(Position position, long time) {
  public boolean covers(PlacedChange placed) {
    return placed.position().isBelow(position) && placed.time() < time;
  }
}
