package dev.pawl.target;

import dev.pawl.model.Partition;
import dev.pawl.model.Stop;
import dev.pawl.model.TableName;
import java.util.Map;
import java.util.Set;

/**
 * What `table.failure.handling=pause` has paused, on any task.
 *
 * @param tables each table that must wait, with the reason to give its records
 * @param atFault the partitions whose own records are the cause, and which may try them again
 * @param partitions all that are held for a pause
 */
public record PauseList(
    Map<TableName, Stop> tables, Set<Partition> atFault, Set<Partition> partitions) {
  public static final PauseList NONE = new PauseList(Map.of(), Set.of(), Set.of());
}
