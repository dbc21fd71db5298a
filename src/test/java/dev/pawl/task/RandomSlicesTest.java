package dev.pawl.task;

import static org.assertj.core.api.Assertions.assertThat;

import dev.pawl.simulation.ScriptedTask;
import dev.pawl.stack.Case;
import dev.pawl.stack.Events;
import dev.pawl.stack.Events.Event;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.TreeMap;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.parallel.Execution;
import org.junit.jupiter.api.parallel.ExecutionMode;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;

/** Whatever the order of partitions, the size of batches and the repeats, the target ends right. */
@Execution(ExecutionMode.CONCURRENT)
class RandomSlicesTest {

  static IntStream seeds() {
    return IntStream.range(0, 20);
  }

  /** A transform has dropped the delete events, and the source goes back to anywhere. */
  @ParameterizedTest
  @MethodSource("seeds")
  void nullsWithoutDeleteEventsEndRightHoweverTheyRepeat(int seed) {
    Random random = new Random(seed * 7919L);
    Events t = new Events("t", "id", Events.INT, "n", Events.INT);
    Map<Integer, Integer> rows = new TreeMap<>(Map.of(0, 0));
    List<Event> published = new ArrayList<>();
    try (ScriptedTask task = new ScriptedTask().with("history.enabled", "true")) {
      // The row of key 0 is older than the stream.
      task.add(0, t.create(1, 9, 0), t.nullValue(9));
      for (int lsn = 2; lsn < 40; lsn++) {
        int id = random.nextInt(3);
        if (rows.containsKey(id) && (rows.get(id) == 0 || random.nextBoolean())) {
          rows.remove(id);
          published.add(t.nullValue(id));
        } else {
          published.add(
              rows.put(id, lsn) == null ? t.create(lsn, id, lsn) : t.update(lsn, id, lsn));
        }
        task.add(0, published.get(published.size() - 1));
        if (random.nextInt(5) == 0) {
          published.stream()
              .skip(random.nextInt(published.size()))
              .forEach(again -> task.add(0, again));
          task.drain(random);
          assertThat(task.rows("t"))
              .isEqualTo(
                  rows.entrySet().stream()
                      .filter(row -> row.getValue() > 0)
                      .map(row -> row.getKey() + "|" + row.getValue())
                      .toList())
              .isEqualTo(task.rows("t__as_of('infinity')"));
        }
      }
      task.drain();
      task.assertReplayChangesNothing();
    }
  }

  static Stream<Case> streams() throws IOException {
    return Case.all().stream().filter(stream -> !stream.outcome().startsWith("stops:"));
  }

  @ParameterizedTest
  @MethodSource("streams")
  void aCapturedStreamEndsRightInRandomSlices(Case stream) {
    try (ScriptedTask task = new ScriptedTask().with("history.enabled", "true")) {
      stream.settings().forEach(task::with);
      stream.prepare(task.target());
      stream.under("c").forEach(task::add);
      task.drain(new Random(stream.name().hashCode()));
      stream.assertEqualIn(task.target());
      task.assertReplayChangesNothing();
    }
  }
}
