package dev.pawl.target;

import dev.pawl.sweep.SweepPolicy;
import dev.pawl.sweep.TableSnapshot;
import java.util.List;
import java.util.Map;

/** The full snapshots that a connector's tables have had, and their sweeps. */
public interface SnapshotStore {
  /** Lowest first. */
  List<TableSnapshot> read();

  /** What the sweep of each of some snapshots would remove now, in their order. */
  List<SweepPolicy.Exposure> exposures(List<TableSnapshot> snapshots);

  /**
   * Runs sweeps whose reads are all in, children before their parents.
   *
   * @return why, for each one that must wait because other rows still refer to its keys
   */
  Map<TableSnapshot, String> sweep(List<SweepPolicy.Sweep> sweeps);
}
