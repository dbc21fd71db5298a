package dev.pawl.apply;

import dev.pawl.checkpoint.PlacedChange;
import dev.pawl.model.Stop;
import dev.pawl.model.TableName;
import dev.pawl.plan.Decision;
import dev.pawl.plan.TableWrite;
import dev.pawl.source.SourceStamp;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/** How many of a transaction's changes met each end. */
public final class BatchMetrics {
  private final List<Stop> rejections = new ArrayList<>();
  private long applied;
  private long decided;
  private long replayed;
  private final Map<TableName, Long> appliedByTable = new HashMap<>();
  private boolean hadReads;
  private boolean hadSuspicions;
  private boolean endedSnapshot;

  void add(TableWrite table) {
    applied += table.applied();
    appliedByTable.merge(table.table(), (long) table.applied(), Long::sum);
    decided += table.changes().size();
    hadSuspicions |= !table.findings().raised().isEmpty();
    for (PlacedChange placed : table.changes()) {
      replayed += placed.isReplay() ? 1 : 0;
      SourceStamp.Snapshot marker = placed.change().stamp().snapshot();
      hadReads |= marker != null;
      endedSnapshot |= marker != null && marker.endsSnapshot();
    }
  }

  void add(Decision.Reject rejection) {
    if (!rejection.again()) {
      rejections.add(rejection.reason());
    }
  }

  void add(List<Stop> setAside) {
    rejections.addAll(setAside);
  }

  public long applied() {
    return applied;
  }

  /** New changes that were older than, or the same as, what was stored. */
  public long stale() {
    return decided - applied - replayed;
  }

  public long replayed() {
    return replayed;
  }

  public List<Stop> rejections() {
    return rejections;
  }

  public Map<TableName, Long> appliedByTable() {
    return appliedByTable;
  }

  /** Whether any change was a read of a full snapshot. */
  public boolean hadReads() {
    return hadReads;
  }

  /** Whether any was the last read of one. */
  public boolean endedSnapshot() {
    return endedSnapshot;
  }

  public boolean hadSuspicions() {
    return hadSuspicions;
  }
}
