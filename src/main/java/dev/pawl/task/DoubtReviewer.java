package dev.pawl.task;

import dev.pawl.buffer.PartitionBuffer;
import dev.pawl.kafka.EndOffsets;
import dev.pawl.model.Doubt;
import dev.pawl.model.Partition;
import dev.pawl.model.Stop;
import dev.pawl.model.StopCode;
import dev.pawl.model.StopException;
import dev.pawl.model.TableName;
import dev.pawl.target.DoubtStore;
import dev.pawl.target.TargetConnection;
import java.util.List;
import java.util.Set;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;

/**
 * Does what must wait until the connector has caught up: it makes doubts of the suspicions that no
 * record has explained, and tells a repair that what still differs is not lag.
 */
final class DoubtReviewer {
  private final TargetConnection target;
  private final WriterContext context;

  /** The offsets that are waited for, and the question that was open when they were read. */
  private @Nullable EndOffsets endOffsets;

  private long question;

  DoubtReviewer(TargetConnection target, WriterContext context) {
    this.target = target;
    this.context = context;
  }

  /** Works in a transaction of its own. */
  void review() {
    target.begin();
    DoubtStore doubts = target.doubts();
    Set<Partition> owned =
        Set.copyOf(PartitionBuffer.partitionsOf(context.buffer().in(PartitionBuffer.State.OWNED)));
    List<DoubtStore.Suspected> suspected =
        doubts.suspected().stream().filter(group -> owned.contains(group.partition())).toList();
    long open = doubts.hearQuestion();
    target.commit();
    if (open == 0 && suspected.isEmpty()) {
      endOffsets = null;
      return;
    }
    if (endOffsets == null) {
      endOffsets = context.readEndOffsets();
      question = open;
    }
    target.begin();
    Set<Partition> behind = endOffsets.behind(target.checkpoints().read());
    Stop refusal = null;
    if (context.pausedPartitions(target).containsAll(behind)) {
      for (DoubtStore.Suspected group : suspected) {
        if (decide(group, endOffsets, behind) && group.doubt() == Doubt.MISSING_DOCUMENT) {
          refusal = lacksDocuments(group.table());
        }
      }
      doubts.answer(question);
      endOffsets = null;
    }
    target.commit();
    if (refusal != null && !context.settings().writing().pauses()) {
      throw new StopException(refusal);
    }
  }

  private static Stop lacksDocuments(TableName table) {
    Doubt doubt = Doubt.MISSING_DOCUMENT;
    return new Stop(
        StopCode.UNSUPPORTED_BY_SOURCE, "in " + table + ", " + doubt.problem(), doubt.remedy());
  }

  /** Returns whether it has put the table in doubt. */
  private boolean decide(DoubtStore.Suspected group, EndOffsets reached, Set<Partition> behind) {
    Predicate<Partition> feedsTable = partition -> group.topics().contains(partition.topic());
    boolean isUnknownKey = group.doubt() == Doubt.UNKNOWN_KEY;
    // On a table's only partition, a key's insert would have come first.
    boolean isInOrder =
        isUnknownKey
            && reached.extents().keySet().stream().filter(feedsTable).count() == 1
            && !group.isShared();
    long sentBy = reached.readAt() - (isInOrder ? 0 : context.settings().holdGrace().toMillis());
    if (group.sentAt() <= sentBy && behind.stream().noneMatch(feedsTable)) {
      // Compaction leaves a key's last record alone, whatever its operation.
      boolean compacted =
          context.partitionsWithHoles().contains(group.partition())
              && context.kafka().deleteRetention(group.partition().topic()).isPresent();
      return target
          .doubts()
          .decide(group, sentBy, compacted && group.doubt() != Doubt.MISSING_DOCUMENT);
    }
    return false;
  }
}
