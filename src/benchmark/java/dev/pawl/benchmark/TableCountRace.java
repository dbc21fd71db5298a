package dev.pawl.benchmark;

import dev.pawl.stack.Connector;
import dev.pawl.stack.Database;
import dev.pawl.stack.Postgres;
import dev.pawl.stack.Unchecked;
import dev.pawl.stack.Wait;
import dev.pawl.stack.Worker;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Locale;
import java.util.function.Supplier;
import java.util.stream.IntStream;
import org.apache.kafka.clients.admin.NewTopic;

/** The same updates over few tables and over many, and many tables with history in a small heap. */
final class TableCountRace {
  private static final int ROWS = 10_000;
  private static final int ROUNDS = 5;

  private TableCountRace() {}

  static void run(Worker worker, Supplier<Worker> smallWorker) {
    System.out.printf(
        "%n10,000 updates, %d rounds%n| Tables | Seconds | Fastest | Slowest |%n", ROUNDS);
    race(worker, 200).delete(worker.broker());
    Backlog many = race(worker, 2_000);
    Worker small = smallWorker.get();
    double rate =
        Contender.pawl("2,000 tables with history", "history.enabled", "true").drain(small, many);
    System.out.printf(
        Locale.ROOT,
        "A worker with a heap of 256 MB loads 2,000 tables with history in %.0f seconds%n",
        many.changes() / rate);
    small.process().kill();
    many.delete(worker.broker());
  }

  private static Backlog race(Worker worker, int count) {
    List<String> tables = IntStream.range(0, count).mapToObj(i -> "orders" + i).toList();
    Backlog backlog = Backlog.create(Backlog.ORDERS, tables, ROWS * (ROUNDS + 1));
    Unchecked.get(
        () ->
            worker
                .broker()
                .admin()
                .createTopics(
                    tables.stream()
                        .map(
                            table ->
                                new NewTopic(backlog.prefix() + ".public." + table, 1, (short) 1))
                        .toList())
                .all()
                .get());
    Database target = Contender.PAWL.newTarget(backlog);
    List<Double> seconds = new ArrayList<>();
    try (Connector debezium = backlog.debezium(worker, 1);
        Connector sink = Contender.PAWL.connector(worker, backlog, target)) {
      backlog.awaitStreaming();
      backlog.transact(
          count,
          "EXECUTE format($q$INSERT INTO orders%%s SELECT %s FROM generate_series(1, %s) k$q$, n);"
              .formatted(Backlog.ORDER.replace("%", "%%"), ROWS / count));
      backlog.awaitPublished(worker, debezium, ROWS);
      sink.deploy().awaitCaughtUp(Duration.ofMinutes(5));
      for (int round = 1; round <= ROUNDS; round++) {
        sink.pause();
        backlog.transact(
            count, "EXECUTE format('UPDATE orders%s SET quantity = quantity + 1', n);");
        backlog.awaitPublished(worker, debezium, ROWS * (round + 1L));
        seconds.add(secondsToResume(sink, target, ROWS * (round + 1L)));
      }
    }
    backlog.dropSlot();
    Contender.PAWL.requireEqual(backlog, target);
    Postgres.shared().admin().run("DROP DATABASE " + target.name() + " WITH (FORCE)");
    System.out.printf(
        Locale.ROOT,
        "| %,d | %.2f | %.2f | %.2f |%n",
        count,
        Benchmark.median(seconds),
        Collections.min(seconds),
        Collections.max(seconds));
    return backlog;
  }

  /** The target's own commit times stop the clock, since Connect's timer is too coarse for this. */
  private static double secondsToResume(Connector sink, Database target, long records) {
    String began = target.value("SELECT clock_timestamp()");
    sink.resume();
    Wait.until(
        "the updates are in",
        () ->
            target.count("(SELECT FROM pawl.checkpoints HAVING sum(next_offset) = " + records + ")")
                == 1);
    return Double.parseDouble(
        target.value(
            "SELECT extract(epoch FROM max(committed_at) - '"
                + began
                + "') FROM pawl.checkpoints"));
  }
}
