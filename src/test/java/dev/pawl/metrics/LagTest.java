package dev.pawl.metrics;

import static org.assertj.core.api.Assertions.assertThat;

import dev.pawl.ops.StatusText;
import dev.pawl.simulation.ScriptedTest;
import dev.pawl.stack.Events;
import java.util.List;
import org.junit.jupiter.api.Test;

/** Lag rises whenever records wait, and is 0 when none do. */
class LagTest extends ScriptedTest {
  private final Events u = new Events("u", "id", Events.INT);

  private Events.Event now(Events.Event event) {
    return event.source("ts_us", 1000 * task.clock().millis());
  }

  private void start() {
    task.add("t", now(t.create(1, 1, "a")), now(t.create(2, 2, "b")))
        .add("u", now(u.create(3, 1)))
        .drain();
    task.pass(1_100);
  }

  @Test
  void aQuietTaskHasNoLagHoweverOldItsLastChangeIs() {
    start();
    task.stall(60_000);
    assertThat(task.metric("source-lag-ms")).isZero();
    assertThat(task.metric("table-lag-ms", "public.t")).isZero();
    assertThat(task.metric("table-changes-applied-total", "public.t")).isEqualTo(2);
    assertThat(task.metric("table-changes-applied-total", "public.u")).isOne();
    assertThat(task.metric("table-state", "public.t")).isZero();
  }

  @Test
  void recordsThatWaitInKafkaCount() {
    start();
    task.add("u", now(u.create(4, 2)));
    task.stall(36_000);
    assertThat(task.metric("source-lag-ms")).isEqualTo(36_000);
    assertThat(task.metric("table-lag-ms", "public.u")).isEqualTo(36_000);
    assertThat(task.metric("table-lag-ms", "public.t")).isZero();
    task.drain();
    assertThat(task.metric("source-lag-ms")).isZero();
  }

  @Test
  void recordsThatWaitOutAnOutageCount() {
    start();
    target.run(
        "CREATE FUNCTION fail() RETURNS trigger LANGUAGE plpgsql AS $$BEGIN RAISE disk_full; END$$; CREATE TRIGGER fail BEFORE INSERT ON t__versions EXECUTE FUNCTION fail()");
    task.add("t", now(t.create(4, 3, "c")));
    for (int seconds = 6; seconds <= 18; seconds += 6) {
      task.pass(6_000);
      assertThat(task.metric("table-lag-ms", "public.t")).isEqualTo(1000L * seconds);
    }
    target.run("DROP TRIGGER fail ON t__versions");
    task.drain();
    assertThat(task.metric("source-lag-ms")).isZero();
  }

  @Test
  void pausedTablesAndDoubtsAreCountedAndNamed() {
    task.with("table.failure.handling", "pause");
    task.add("t", now(t.create(1, 1, "\0"))).add("u", now(u.update(3, 1))).drain();
    assertThat(task.metric("tables-paused")).isOne();
    assertThat(task.metric("tables-in-doubt")).isOne();
    assertThat(task.metric("table-state", "public.t")).isEqualTo(3);
    assertThat(task.metric("table-state", "public.u")).isEqualTo(2);
    assertThat(task.metric("table-lag-ms", "public.t")).isGreaterThan(60_000);
    assertThat(StatusText.verdict(List.of(task.status())))
        .first()
        .isEqualTo("NEEDS ATTENTION: 1 paused, 1 in doubt");
  }
}
