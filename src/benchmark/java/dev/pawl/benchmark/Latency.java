package dev.pawl.benchmark;

import dev.pawl.stack.Connector;
import dev.pawl.stack.Database;
import dev.pawl.stack.Unchecked;
import dev.pawl.stack.Wait;
import dev.pawl.stack.Worker;
import java.sql.Connection;
import java.sql.PreparedStatement;
import java.util.Collections;
import java.util.List;
import java.util.Locale;
import java.util.concurrent.locks.LockSupport;
import java.util.stream.IntStream;
import org.apache.kafka.clients.consumer.ConsumerRecord;

/** The time from a record's Kafka timestamp to the commit of its row, at 1,000 changes a second. */
final class Latency {
  private static final int WARM_UP = 15_000;
  private static final int MEASURED = 15_000;

  private Latency() {}

  static void run(Worker worker) {
    System.out.printf(
        "%nFrom Kafka to a visible row, at 1,000 changes a second%n| Sink | Median ms | 99th percentile ms |%n");
    for (Contender contender :
        Collections.nCopies(3, List.of(Contender.PEER, Contender.PAWL)).stream()
            .flatMap(List::stream)
            .toList()) {
      double[] millis = Unchecked.get(() -> measure(worker, contender));
      System.out.printf(
          Locale.ROOT,
          "| %s | %.1f | %.1f |%n",
          contender.name(),
          millis[millis.length / 2],
          millis[millis.length * 99 / 100]);
    }
  }

  private static double[] measure(Worker worker, Contender contender) throws Exception {
    Backlog feed = Backlog.create(Backlog.ORDERS, List.of("orders"), 0);
    String topic = feed.prefix() + ".public.orders";
    worker.broker().createTopic(topic, 1);
    Database target = contender.newTarget(feed);
    try (Connector debezium = feed.debezium(worker, 1);
        Connector sink = contender.connector(worker, feed, target).deploy();
        Connection source = feed.source().connect();
        PreparedStatement insert =
            source.prepareStatement(
                "INSERT INTO orders SELECT " + Backlog.ORDER + " FROM (VALUES (?::int)) v(k)")) {
      feed.awaitStreaming();
      sink.awaitRunning();
      target.run("CHECKPOINT");
      long began = System.nanoTime();
      for (int id = 0; id < WARM_UP + MEASURED; id++) {
        LockSupport.parkNanos(began + id * 1_000_000L - System.nanoTime());
        insert.setInt(1, id);
        insert.execute();
      }
      Wait.until(
          "all is published", () -> worker.broker().size(topic::equals) == WARM_UP + MEASURED);
      debezium.requireHealthy();
      sink.awaitCaughtUp();
    }
    feed.dropSlot();
    contender.requireEqual(feed, target);
    String table = contender.peer() ? contender.tablePrefix(feed) + "orders" : "orders__versions";
    List<String> committed =
        target.rows(
            "SELECT extract(epoch FROM pg_xact_commit_timestamp(xmin)) * 1000 FROM "
                + table
                + " ORDER BY id");
    List<ConsumerRecord<byte[], byte[]>> sent = worker.broker().read(topic);
    return IntStream.range(WARM_UP, WARM_UP + MEASURED)
        .mapToDouble(id -> Double.parseDouble(committed.get(id)) - sent.get(id).timestamp())
        .sorted()
        .toArray();
  }
}
