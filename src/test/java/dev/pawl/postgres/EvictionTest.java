package dev.pawl.postgres;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.pawl.postgres.jdbc.Db;
import dev.pawl.postgres.jdbc.SqlFailure;
import dev.pawl.postgres.meta.CheckpointTable;
import dev.pawl.simulation.ScriptedTest;
import org.junit.jupiter.api.Test;

class EvictionTest extends ScriptedTest {
  @Test
  void aClaimThatFrozeBeforeItLockedACheckpointIsEnded() {
    task.apply(t.create(1, 1, "a"));
    try (Db frozen = Db.connect(target.address(), false, 60);
        Db other = Db.connect(target.address(), false, 60)) {
      frozen.beginBatch();
      CheckpointTable.lockConnector(frozen, "pipe");
      other.beginBatch();
      CheckpointTable.lockConnector(other, "another");
      task.rewind();
      task.apply(t.create(2, 2, "b"));
      assertThat(task.rows("t")).containsExactly("1|a", "2|b");
      assertThatThrownBy(frozen::commit).isInstanceOf(SqlFailure.class);
      other.commit();
    }
  }
}
