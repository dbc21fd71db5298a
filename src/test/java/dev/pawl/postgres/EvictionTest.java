package dev.pawl.postgres;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.pawl.model.TableName;
import dev.pawl.postgres.jdbc.Db;
import dev.pawl.postgres.jdbc.SqlFailure;
import dev.pawl.postgres.meta.CheckpointTable;
import dev.pawl.postgres.meta.Subscription;
import dev.pawl.postgres.meta.TableRegistry;
import dev.pawl.simulation.ScriptedTest;
import java.util.List;
import org.junit.jupiter.api.Test;

class EvictionTest extends ScriptedTest {
  @Test
  void aWorkerThatFrozeWithLocksButNoCheckpointIsEnded() {
    task.apply(t.create(1, 1, "a"));
    try (Db claim = connect().workingFor("pipe");
        Db notice = connect().workingFor("pipe");
        Db audit = connect().workingFor("pipe");
        Db otherConnector = connect().workingFor("another");
        Db command = connect()) {
      claim.beginBatch();
      CheckpointTable.lockConnector(claim, "pipe");
      notice.beginBatch();
      Subscription.noteRunning(notice, "pipe");
      audit.begin();
      TableRegistry.lockAlone(audit, List.of(TableName.parse("t")));
      otherConnector.begin();
      command.begin();

      task.rewind();
      task.apply(t.create(2, 2, "b"));

      assertThat(task.rows("t")).containsExactly("1|a", "2|b");
      for (Db frozen : List.of(claim, notice, audit)) {
        assertThatThrownBy(frozen::commit).isInstanceOf(SqlFailure.class);
      }
      otherConnector.commit();
      command.commit();
    }
  }

  private Db connect() {
    return Db.connect(target.address(), false, 60);
  }
}
