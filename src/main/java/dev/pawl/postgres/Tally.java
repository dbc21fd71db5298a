package dev.pawl.postgres;

import dev.pawl.core.Arrival;
import dev.pawl.core.Stop;
import java.util.ArrayList;
import java.util.List;

/** How many of a transaction's changes met each end. */
public final class Tally {
  public long applied;
  public long stale;
  public long replayed;
  public final List<Stop> rejections = new ArrayList<>();

  /** The latest source time, and whether any change was a read of a full snapshot. */
  public long sourceTime;

  public boolean hadReads;

  void add(List<Arrival> arrivals, int withEffect) {
    applied += withEffect;
    stale -= withEffect;
    for (Arrival arrival : arrivals) {
      if (arrival.isReplay()) {
        replayed++;
      } else {
        stale++;
      }
      hadReads |= arrival.change().stamp().snapshot() != null;
      sourceTime = Math.max(sourceTime, arrival.time());
    }
  }
}
