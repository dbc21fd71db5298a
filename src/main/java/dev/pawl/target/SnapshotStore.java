package dev.pawl.target;

import dev.pawl.sweep.SweepPolicy;
import dev.pawl.sweep.TableSnapshot;
import java.util.List;
import java.util.Map;
import java.util.Set;

/** The full snapshots that a connector's tables have had, and their sweeps. */
public interface SnapshotStore {
  /** Lowest first. */
  List<TableSnapshot> read();

  /** What a sweep would lose if the partitions of these origins were still to get reads. */
  SweepPolicy.Risk risk(TableSnapshot snapshot, Set<Integer> origins);

  /**
   * Runs sweeps whose reads are all in, children before their parents.
   *
   * @return why, for each one that must wait because other rows still refer to its keys
   */
  Map<TableSnapshot, String> sweep(List<SweepPolicy.Sweep> sweeps);
}
