package dev.pawl.postgres.table;

import static org.assertj.core.api.Assertions.assertThat;

import dev.pawl.simulation.ScriptedTask;
import dev.pawl.simulation.ScriptedTest;
import dev.pawl.stack.Database;
import dev.pawl.stack.Docs;
import dev.pawl.stack.Events;
import dev.pawl.stack.Wait;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.concurrent.CompletableFuture;
import org.junit.jupiter.api.Test;

/** No row at or below a watermark appears after that was read. */
class WatermarkTest extends ScriptedTest {
  /** The manual's incremental query, on a table of the same name. */
  private final String load =
      Docs.blocks("docs/analytics.md", "sql").stream()
          .filter(sql -> sql.contains("MERGE"))
          .findFirst()
          .orElseThrow();

  private final Events orders = new Events("orders", "id", Events.INT, "status", Events.TEXT);

  private void makeModel() {
    target.run(
        "CREATE TABLE orders_model AS SELECT id, status, _pawl_deleted, _pawl_synced_at FROM orders__versions WHERE false");
  }

  private void assertModelIsComplete() {
    target.run(load);
    assertThat(
            target.rows("SELECT id, status FROM orders_model WHERE NOT _pawl_deleted ORDER BY 1"))
        .isEqualTo(task.rows("orders"));
  }

  @Test
  void aSlowCommitOfOneTaskIsNotOvertakenByAnother() throws Exception {
    task.apply(orders.create(1, 1, "early"));
    makeModel();
    target.run(
        """
        CREATE FUNCTION slow() RETURNS trigger LANGUAGE plpgsql AS $$BEGIN PERFORM pg_advisory_xact_lock(1); RETURN NULL; END$$;
        CREATE CONSTRAINT TRIGGER slow AFTER INSERT ON orders__versions INITIALLY DEFERRED FOR EACH ROW WHEN (NEW.status = 'slow') EXECUTE FUNCTION slow()
        """);
    try (Connection gate = target.connect();
        ScriptedTask other = new ScriptedTask(target)) {
      Database.run(gate, "SELECT pg_advisory_lock(1)");
      other.add("second", orders.create(2, 2, "first")).drain();
      CompletableFuture<Void> slow =
          CompletableFuture.runAsync(
              () -> task.apply(orders.create(3, 3, "slow")), work -> new Thread(work).start());
      Wait.until(
          "the commit waits",
          () ->
              target.count(
                      "pg_stat_activity WHERE datname = current_database() AND wait_event = 'advisory'")
                  > 0);
      other.add("second", orders.delete(4, 2), orders.create(5, 4, "quick")).drain();
      target.run(load);
      assertThat(target.rows("SELECT id FROM orders_model")).containsExactly("1");
      Database.run(gate, "SELECT pg_advisory_unlock(1)");
      slow.get();
    }
    assertThat(target.rows("SELECT id FROM orders__versions ORDER BY _pawl_synced_at, id"))
        .as("a plain filter would miss 3")
        .containsExactly("1", "3", "2", "4");
    assertModelIsComplete();
  }

  @Test
  void aCommitBetweenTheReadersSnapshotAndItsWatermarkCounts() throws SQLException {
    task.apply(orders.create(1, 1, "a"));
    try (Connection reader = target.connect()) {
      Database.run(reader, "BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT FROM orders");
      task.apply(orders.create(2, 2, "b"));
      String watermark = Database.table(reader, "SELECT pawl.watermark()").get(0).get(0);
      assertThat(
              target.rows(
                  "SELECT id FROM orders__versions WHERE _pawl_synced_at <= '" + watermark + "'"))
          .containsExactly("1");
    }
  }

  @Test
  void aWriteThatWasRolledBackHoldsNothingBackAndAnyRoleCanRead() {
    task.apply(orders.create(1, 1, "a"));
    target.run(
        "BEGIN; UPDATE orders__versions SET _pawl_synced_at = DEFAULT; ROLLBACK; CREATE ROLE %1$s; GRANT USAGE ON SCHEMA pawl TO %1$s"
            .formatted(target.name()));
    target.run(
        "SET ROLE " + target.name() + "; DO $$BEGIN ASSERT pawl.watermark() >= now(); END$$");
    assertThat(target.count("orders__versions WHERE _pawl_synced_at <= pawl.watermark()")).isOne();
  }

  @Test
  void aRowThatWaitedForAForeignKeyIsNewWhenItReachesItsMirror() {
    target.run(
        "CREATE TABLE parent (id int PRIMARY KEY); CREATE TABLE child (id int PRIMARY KEY, parent int REFERENCES parent)");
    task.add("child", new Events("child", "id", Events.INT, "parent", Events.INT).create(2, 1, 1))
        .pass(100);
    String watermark = target.value("SELECT pawl.watermark()");
    assertThat(target.count("child__pending")).isOne();
    task.add("parent", new Events("parent", "id", Events.INT).create(1, 1)).drain();
    assertThat(
            target.count(
                "child JOIN child__versions USING (id) WHERE _pawl_synced_at > '"
                    + watermark
                    + "'"))
        .isOne();
  }
}
