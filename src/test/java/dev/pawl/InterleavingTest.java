package dev.pawl;

import static org.assertj.core.api.Assertions.assertThat;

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
class InterleavingTest {
  private static final int KEYS = 8;

  static IntStream seeds() {
    return IntStream.range(0, Integer.getInteger("pawl.seeds", 40));
  }

  @ParameterizedTest
  @MethodSource("seeds")
  void aRandomHistoryEndsAsItsModel(int seed) {
    Random random = new Random(seed * 7919L);
    try (Pipe pipe = new Pipe().with("history.enabled", Boolean.toString(seed % 2 == 0))) {
      if (seed % 3 == 0) {
        pipe.target.run("CREATE TABLE t (id int PRIMARY KEY, n int, big text NOT NULL)");
      }
      Model source = new Model(random, pipe);
      for (int transaction = 0; transaction < 40; transaction++) {
        source.transact();
      }
      pipe.drain(random);

      assertThat(pipe.rows("t"))
          .containsExactlyElementsOf(
              source.rows.entrySet().stream()
                  .map(row -> row.getKey() + "|" + row.getValue().n() + "|" + row.getValue().big())
                  .toList());
      if (seed % 2 == 0) {
        assertThat(pipe.rows("t__as_of('infinity')")).isEqualTo(pipe.rows("t"));
      }
      List<String> before = pipe.target.tuples();
      pipe.rewind();
      pipe.drain(random);
      assertThat(pipe.target.tuples()).isEqualTo(before);
    }
  }

  /** A transform has dropped the delete events, and the source goes back to anywhere. */
  @ParameterizedTest
  @MethodSource("seeds")
  void nullsWithoutDeleteEventsEndRightHoweverTheyRepeat(int seed) {
    Random random = new Random(seed * 7919L);
    Events t = new Events("t", "id", Events.INT, "n", Events.INT);
    Map<Integer, Integer> rows = new TreeMap<>(Map.of(0, 0));
    List<Event> published = new ArrayList<>();
    try (Pipe pipe = new Pipe().with("history.enabled", "true")) {
      // The row of key 0 is older than the stream.
      pipe.add(0, t.create(1, 9, 0), t.nullValue(9));
      for (int lsn = 2; lsn < 40; lsn++) {
        int id = random.nextInt(3);
        if (rows.containsKey(id) && (rows.get(id) == 0 || random.nextBoolean())) {
          rows.remove(id);
          published.add(t.nullValue(id));
        } else {
          published.add(
              rows.put(id, lsn) == null ? t.create(lsn, id, lsn) : t.update(lsn, id, lsn));
        }
        pipe.add(0, published.get(published.size() - 1));
        if (random.nextInt(5) == 0) {
          published.stream()
              .skip(random.nextInt(published.size()))
              .forEach(again -> pipe.add(0, again));
          pipe.drain(random);
          assertThat(pipe.rows("t"))
              .isEqualTo(
                  rows.entrySet().stream()
                      .filter(row -> row.getValue() > 0)
                      .map(row -> row.getKey() + "|" + row.getValue())
                      .toList())
              .isEqualTo(pipe.rows("t__as_of('infinity')"));
        }
      }
      pipe.drain();
      pipe.assertReplayChangesNothing();
    }
  }

  static Stream<Case> streams() throws IOException {
    return Case.all().stream().filter(stream -> stream.outcome().equals("equal"));
  }

  @ParameterizedTest
  @MethodSource("streams")
  void aCapturedStreamEndsRightInRandomSlices(Case stream) {
    try (Pipe pipe = new Pipe().with("history.enabled", "true")) {
      stream.settings().forEach(pipe::with);
      stream.prepare(pipe.target);
      stream.under("c").forEach(pipe::add);
      pipe.drain(new Random(stream.name().hashCode() + Integer.getInteger("pawl.seeds", 0)));
      stream.assertEqualIn(pipe.target);
      pipe.assertReplayChangesNothing();
    }
  }

  /** A source table as a plain map, which publishes what Debezium would. */
  private static final class Model {
    record Value(int n, String big) {}

    final Map<Integer, Value> rows = new TreeMap<>();
    private final Events t = new Events("t", "id", Events.INT, "n", Events.INT, "big", Events.TEXT);
    private final List<Map.Entry<Integer, Event>> published = new ArrayList<>();
    private final Random random;
    private final Pipe pipe;
    private final boolean grows;
    private int partitions = 2;
    private long lsn = 100;
    private long lastCommit = 100;
    private long transaction;

    Model(Random random, Pipe pipe) {
      this.random = random;
      this.pipe = pipe;
      grows = random.nextBoolean();
    }

    void transact() {
      transaction += 10;
      int luck = random.nextInt(20);
      if (luck == 0) {
        rows.forEach(
            (id, row) ->
                pipe.add(
                    id % partitions,
                    t.read(lastCommit, "incremental", id, row.n(), row.big()).at(transaction)));
      } else if (luck == 1) {
        // A restarted source goes back and publishes a stretch again.
        int from = random.nextInt(published.size() + 1);
        while (from > 0
            && from < published.size()
            && published.get(from).getValue().value == null) {
          from--;
        }
        published
            .subList(from, published.size())
            .forEach(sent -> pipe.add(sent.getKey() % partitions, sent.getValue()));
      } else if (luck == 2 && grows) {
        partitions = 3;
      } else {
        // A transaction may have written before the ones that committed ahead of it.
        long highest = lsn;
        lsn -= random.nextInt(4) == 0 ? 999 * random.nextInt(2) + 1 : 0;
        lsn = Math.max(lsn, 1);
        IntStream.rangeClosed(0, random.nextInt(3)).forEach(statement -> change(lsn >= lastCommit));
        lsn = Math.max(lsn, highest) + 1000 + transaction;
        lastCommit = lsn;
      }
    }

    private void change(boolean mayTruncate) {
      lsn += 2;
      int id = random.nextInt(KEYS);
      int other = random.nextInt(KEYS);
      Value row = rows.get(id);
      Value fresh = new Value((int) lsn, "big " + lsn);
      int luck = random.nextInt(30);
      if (luck == 0 && mayTruncate) {
        rows.clear();
        publish(other, t.truncate(lsn));
      } else if (row == null) {
        rows.put(id, fresh);
        publish(id, t.create(lsn, id, fresh.n(), fresh.big()));
      } else if (luck < 6) {
        rows.remove(id);
        publish(id, t.delete(lsn, id));
        publish(id, t.nullValue(id));
      } else if (luck < 14 && !rows.containsKey(other)) {
        rows.put(other, rows.remove(id));
        publish(id, t.delete(lsn, id).ofKeyChange());
        publish(id, t.nullValue(id));
        // Left on a partition that its key then moves away from, a value can be lost: a stated
        // limit.
        publish(
            other,
            t.create(lsn, other, row.n(), grows && partitions == 2 ? row.big() : Events.TOAST)
                .ofKeyChange());
      } else {
        rows.put(id, luck < 24 ? new Value(fresh.n(), row.big()) : fresh);
        publish(id, t.update(lsn, id, fresh.n(), luck < 24 ? Events.TOAST : fresh.big()));
      }
    }

    private void publish(int id, Event event) {
      if (event.value != null) {
        event
            .source("sequence", "[\"" + lastCommit + "\",\"" + lsn + "\"]")
            .source("txId", transaction)
            .at(transaction);
      }
      published.add(Map.entry(id, event));
      pipe.add(id % partitions, event);
    }
  }
}
