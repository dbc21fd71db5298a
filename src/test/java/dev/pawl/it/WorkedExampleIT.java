package dev.pawl.it;

import static org.assertj.core.api.Assertions.assertThat;

import dev.pawl.stack.Cli;
import dev.pawl.stack.Database;
import dev.pawl.stack.Events;
import dev.pawl.stack.Postgres;
import dev.pawl.stack.Wait;
import java.util.List;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;

/** One small table, and what each kind of repeat, fault and restore does to it. */
class WorkedExampleIT extends SinkIT {
  private static final List<String> RESULT =
      List.of("100|12||f", "200|null|null|t", "300|35|null|f", "400|0|new|f");

  private final Events orders =
      new Events("t", "id", Events.INT, "amount", Events.INT, "note", Events.TEXT);
  private final Events.Event[] delivered = {
    orders.update(6, 100, 12, ""),
    orders.delete(7, 200),
    orders.create(8, 400, 0, "new"),
    orders.create(8, 400, 0, "new"),
    orders.update(9, 300, 35, null)
  };

  @BeforeEach
  void store() {
    start(
        orders.create(2, 100, 10, null),
        orders.create(3, 200, 20, "ok"),
        orders.create(5, 300, 30, "keep"));
  }

  private void deliver() {
    send(0, delivered);
    sink.awaitCaughtUp();
    assertResult();
  }

  private void assertResult() {
    assertThat(target.rows("SELECT id, amount, note, _pawl_deleted FROM t__versions ORDER BY id"))
        .isEqualTo(RESULT);
  }

  @Test
  void oldUpdatesAndAReplayChangeNothing() {
    deliver();
    assertThat(target.rows("SELECT count(*), sum(amount) FROM t")).containsExactly("3|47");
    List<String> tuples = target.tuples();
    send(0, orders.update(4, 100, 11, "old"), orders.update(4, 200, 21, "old"));
    sink.awaitCaughtUp();
    sink.replay();
    sink.awaitCaughtUp();
    assertThat(target.tuples()).isEqualTo(tuples);
    assertThat(checkpoint()).isEqualTo(10);
  }

  @Test
  void anotherPayloadAtOnePositionStopsItsBatchUntilItIsSkipped() {
    deliver();
    sink.stop();
    send(0, orders.create(10, 500, 1, "same batch"), orders.update(9, 300, 36, null));
    sink.resume();
    assertThat(sink.awaitStop())
        .startsWith("conflicting_position_payload at topic " + topic + " partition 0 offset 9: ")
        .contains("Remedy: ");
    assertResult();
    assertThat(checkpoint()).isEqualTo(8);
    assertThat(Cli.run(target, "status").succeeded())
        .contains("STOPPED conflicting_position_payload");

    sink.with("errors.tolerance", "all").restart();
    sink.awaitCaughtUp();
    assertThat(target.rows("SELECT sum(amount) FROM t")).containsExactly("48");
  }

  @Test
  void anUnknownOperationStopsUntilItIsSkipped() {
    deliver();
    send(0, orders.update(10, 100, 1, "x").with("op", "z"));
    assertThat(sink.awaitStop()).startsWith("invalid_delivery");
    sink.stop();
    sink.moveOffset(topic, 0, 9);
    sink.replay();
    sink.awaitCaughtUp();
    assertResult();
  }

  @Test
  void aReplayAfterSomeoneRemovedTheTombstoneStopsUntilARebuild() {
    deliver();
    target.run("DELETE FROM t__versions WHERE id = 200");
    sink.replay();
    assertThat(sink.awaitStop()).startsWith("unseen_change_behind_checkpoint");
    assertThat(target.count("t__versions")).isEqualTo(3);

    target.run("DROP TABLE t__versions CASCADE");
    sink.replay();
    sink.awaitCaughtUp();
    assertResult();
  }

  @Test
  void droppedVersionsStopTheTaskUntilTheOffsetsAreReset() {
    deliver();
    target.run("DROP TABLE t__versions CASCADE");
    sink.restart();
    assertThat(sink.awaitStop())
        .startsWith("invalid_target_key_or_state")
        .contains("reset its offsets");
    sink.replay();
    sink.awaitCaughtUp();
    assertResult();
  }

  @Test
  void aLoweredCheckpointStopsUntilItIsAccepted() {
    deliver();
    target.run("UPDATE pawl.checkpoints SET next_offset = 3");
    assertThat(sink.awaitStop()).startsWith("target_ahead_of_checkpoint");
    assertThat(Cli.run(target, "verify", "--table", "t").out())
        .startsWith("target_ahead_of_checkpoint: 4 versions");
    accept(sink);
    Wait.until("the checkpoint is back", () -> checkpoint() == 8);
    assertResult();
  }

  @Test
  void aFailureBetweenTheRowsAndTheCheckpointKeepsNeither() {
    target.run("ALTER TABLE pawl.checkpoints ADD CONSTRAINT stuck CHECK (next_offset <= 3)");
    send(0, delivered);
    sink.awaitStop();
    assertThat(rows()).containsExactly("100|10|null", "200|20|ok", "300|30|keep");
    assertThat(broker.committed(sink.group()).values()).containsExactly(3L);

    target.run("ALTER TABLE pawl.checkpoints DROP CONSTRAINT stuck");
    sink.restart();
    sink.awaitCaughtUp();
    assertResult();
  }

  @Test
  void aTargetRestoredFromAnEarlierBackupCatchesUpByItself() {
    sink.stop();
    Database admin = Postgres.shared().admin();
    admin.run("CREATE DATABASE " + target.name() + "_backup TEMPLATE " + target.name());
    sink.resume();
    deliver();
    admin.run("DROP DATABASE " + target.name() + " WITH (FORCE)");
    admin.run("ALTER DATABASE " + target.name() + "_backup RENAME TO " + target.name());
    awaitRows("100|12|", "300|35|null", "400|0|new");
    assertResult();
  }
}
