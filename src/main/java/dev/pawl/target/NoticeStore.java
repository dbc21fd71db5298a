package dev.pawl.target;

import dev.pawl.model.Partition;
import dev.pawl.model.Stop;
import dev.pawl.model.TableName;
import java.util.Collection;
import java.util.List;

/**
 * What a task leaves for others to see: why it stopped, what it waits for, and its dead letters.
 */
public interface NoticeStore {
  /** One wait; {@code since} is ISO 8601. */
  record Wait(String cause, String since) {}

  /** A rejected record that is still to be sent to the dead letter queue. */
  record Letter(Partition partition, long offset, String message) {}

  /** How one of the connector's tables stands. */
  record TableHealth(
      TableName table,
      List<String> topics,
      boolean paused,
      boolean inDoubt,
      boolean hasPendingRows) {}

  List<TableHealth> health();

  void recordFailure(RuntimeException failure);

  /** Makes these the only pauses of some partitions. */
  void replacePauses(Collection<Partition> partitions, List<Stop> pauses);

  /** Shows the rows that a mirror refuses for good. They hold up no partition. */
  void replaceRefusals(List<Stop> refusals);

  PauseList pauses();

  /** It also shows that the connector is running. */
  void replaceWaits(int task, List<Wait> waits);

  /** Some of the letters that are due from these partitions, in the order of their offsets. */
  List<Letter> lettersDue(Collection<Partition> partitions);

  void lettersDone(List<Letter> letters);
}
