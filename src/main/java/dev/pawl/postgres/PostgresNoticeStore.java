package dev.pawl.postgres;

import dev.pawl.model.Partition;
import dev.pawl.model.Stop;
import dev.pawl.postgres.jdbc.Db;
import dev.pawl.postgres.meta.RejectedTable;
import dev.pawl.postgres.meta.StopTable;
import dev.pawl.postgres.meta.WaitTable;
import dev.pawl.target.NoticeStore;
import dev.pawl.target.PauseList;
import java.util.Collection;
import java.util.List;

/**
 * One connector's rows of `pawl.stops` and `pawl.waits`, and its dead letters in `pawl.rejected`.
 */
record PostgresNoticeStore(Db db, String connector) implements NoticeStore {
  /** The failure may be that the schema could not be made or migrated. */
  @Override
  public void recordFailure(RuntimeException failure) {
    if (MetadataSchema.isCurrent(db)) {
      StopTable.record(db, connector, failure);
    }
  }

  @Override
  public void replacePauses(Collection<Partition> partitions, List<Stop> pauses) {
    StopTable.replacePauses(db, connector, partitions, pauses);
  }

  @Override
  public void replaceRefusals(List<Stop> refusals) {
    StopTable.replaceRefusals(db, connector, refusals);
  }

  @Override
  public PauseList pauses() {
    return StopTable.pauses(db, connector);
  }

  @Override
  public void replaceWaits(int task, List<Wait> waits) {
    WaitTable.replace(db, connector, task, waits);
  }

  @Override
  public List<Letter> lettersDue(Collection<Partition> partitions) {
    return RejectedTable.lettersDue(db, connector, partitions);
  }

  @Override
  public void lettersDone(List<Letter> letters) {
    RejectedTable.lettersDone(db, connector, letters);
  }
}
