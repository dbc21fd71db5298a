package dev.pawl.target;

import dev.pawl.model.Doubt;
import dev.pawl.model.Partition;
import dev.pawl.model.TableName;
import java.util.List;

/**
 * A connector's doubts, the suspicions that may become some, and the questions that repairs ask it.
 */
public interface DoubtStore {
  /**
   * The suspicions of one kind that one partition has raised of a table.
   *
   * @param sentAt when the first was sent
   * @param topics all that have fed the table
   * @param isShared whether others may feed its keys too
   */
  record Suspected(
      TableName table,
      Partition partition,
      Doubt doubt,
      long sentAt,
      List<String> topics,
      boolean isShared) {}

  List<Suspected> suspected();

  /**
   * Ends those that were sent by some time. Unless they are {@code excused}, any that is still
   * unexplained becomes a doubt.
   */
  boolean decide(Suspected suspected, long sentBy, boolean excused);

  /** The number of the open question whether the connector has caught up, or 0. */
  long hearQuestion();

  void answer(long question);
}
