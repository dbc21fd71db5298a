package dev.pawl.postgres;

import static org.assertj.core.api.Assertions.assertThat;

import dev.pawl.simulation.ScriptedTask;
import dev.pawl.stack.Database;
import dev.pawl.stack.Events;
import dev.pawl.stack.Postgres;
import dev.pawl.stack.Relay;
import java.io.IOException;
import java.util.Iterator;
import java.util.List;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** Counts what a batch sends over the wire, which is what it costs where the target is far away. */
class RoundTripTest {
  private final Database target = Postgres.shared().newDatabase();
  private final Relay relay = new Relay(target);
  private final ScriptedTask task = new ScriptedTask(target).with("connection.url", relay.url());
  private final Events t = new Events("t", "id", Events.INT, "v", Events.TEXT);
  private long position;

  @AfterEach
  void close() throws IOException {
    task.close();
    relay.close();
  }

  private int tripsFor(Stream<Events.Event> events) {
    events.forEach(event -> task.add(0, event));
    int before = relay.roundTrips();
    task.drain();
    return relay.roundTrips() - before;
  }

  private Stream<Events.Event> toEach(int tables, int key) {
    return IntStream.range(0, tables)
        .mapToObj(
            i ->
                new Events("t" + i, "id", Events.INT, "v", Events.TEXT)
                    .create(++position, key, "a"));
  }

  @ParameterizedTest
  @CsvSource({"false, false, 5", "true, false, 6", "false, true, 6"})
  void aBatchTakesAsManyForFortyTablesAsForOne(String history, boolean mirrors, int trips) {
    if (mirrors) {
      IntStream.range(0, 40)
          .forEach(i -> target.run("CREATE TABLE t" + i + " (id int PRIMARY KEY, v varchar(5))"));
    }
    task.with("history.enabled", history);
    tripsFor(toEach(40, 1));
    tripsFor(toEach(40, 2));

    assertThat(List.of(tripsFor(toEach(1, 3)), tripsFor(toEach(40, 4)))).containsOnly(trips);
    assertThat(task.rows("t39")).containsExactly("1|a", "2|a", "4|a");
  }

  @ParameterizedTest
  @ValueSource(
      strings = {
        "varchar(5))",
        "text CHECK (length(v) < 6))",
        "text); CREATE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RAISE check_violation; END'; CREATE TRIGGER refuse AFTER INSERT ON t FOR EACH ROW WHEN (length(NEW.v) > 5) EXECUTE FUNCTION refuse()"
      })
  void badRecordsTakeNoTripsOfTheirOwn(String rest) {
    target.run("CREATE TABLE t (id int PRIMARY KEY, v " + rest);
    task.with("errors.tolerance", "all");

    assertThat(tripsFor(IntStream.range(0, 500).mapToObj(i -> t.create(++position, i, "too long"))))
        .isLessThan(300);
    assertThat(
            tripsFor(
                IntStream.range(500, 1000)
                    .mapToObj(i -> t.create(++position, i, i % 10 == 0 ? "too long" : "a"))))
        .isLessThan(100);
    assertThat(List.of(target.count("t"), target.count("pawl.rejected")))
        .containsExactly(450L, 550L);
  }

  @Test
  void duplicatesTakeNoTripsOfTheirOwnWhereNoOtherPartitionCanHelp() {
    target.run("CREATE TABLE t (id int PRIMARY KEY, v text UNIQUE)");
    task.with("errors.tolerance", "all");

    assertThat(
            tripsFor(
                IntStream.range(0, 1000)
                    .mapToObj(i -> t.create(++position, i, i % 10 == 0 ? "same" : "v" + i))))
        .isLessThan(500);
    assertThat(List.of(target.count("t"), target.count("pawl.rejected")))
        .containsExactly(901L, 99L);
  }

  @Test
  void aBacklogOverManyTopicsWritesEachTableInOneBatch() {
    task.with("batch.size", "100");
    for (int key = 0; key < 10; key++) {
      Iterator<Events.Event> events = toEach(19, key).iterator();
      IntStream.range(0, 19).forEach(i -> task.add("t" + i, events.next()));
    }
    task.drain();
    assertThat(
            IntStream.range(0, 19)
                .mapToObj(
                    i ->
                        target
                            .rows(
                                "SELECT count(*), count(DISTINCT xmin::text) FROM t"
                                    + i
                                    + "__versions")
                            .get(0)))
        .containsOnly("10|1");
  }

  private Stream<Events.Event> reads(int from, int to, String value) {
    return IntStream.range(from, to).mapToObj(i -> t.read(100, "true", i, value));
  }

  @Test
  void aSnapshotThatFillsATableLooksUpNoKeysAndStillYieldsToNewerChanges() {
    task.add(1, t.update(200, 1000, "newer"), t.delete(201, 1001), t.update(202, 2000, "newer"))
        .drain();
    int looking = tripsFor(reads(0, 150, "a"));

    assertThat(tripsFor(reads(150, 300, "a"))).isEqualTo(looking - 1);
    tripsFor(reads(900, 1200, "a"));
    tripsFor(reads(1200, 1500, "a"));
    tripsFor(Stream.concat(reads(1500, 1800, "a"), reads(2000, 2001, "stale, so no harm \0")));
    assertThat(target.rows("SELECT id, v FROM t WHERE v <> 'a' OR id = 1001 ORDER BY 1"))
        .containsExactly("1000|newer", "2000|newer");
    assertThat(target.count("t")).isEqualTo(1200);
    task.assertReplayChangesNothing();
  }
}
