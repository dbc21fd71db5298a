package dev.pawl.it;

import dev.pawl.stack.Broker;
import dev.pawl.stack.Cli;
import dev.pawl.stack.Connector;
import dev.pawl.stack.Database;
import dev.pawl.stack.Events;
import dev.pawl.stack.Postgres;
import dev.pawl.stack.Wait;
import dev.pawl.stack.Worker;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.Callable;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.parallel.Execution;
import org.junit.jupiter.api.parallel.ExecutionMode;

/** Gives each test a topic, a target and a sink of its own, on the shared stack. */
@Execution(ExecutionMode.CONCURRENT)
abstract class SinkIT {
  final Broker broker = Broker.shared();
  final String prefix = Connector.newPrefix();
  final String topic = prefix + ".public.t";
  final Database target = Postgres.shared().newDatabase();
  final Connector sink = Connector.sink(Worker.shared(), prefix, target);
  final Events t = new Events("t", "id", Events.INT, "v", Events.TEXT);

  @AfterEach
  final void deleteSink() {
    sink.close();
  }

  final void send(int partition, Events.Event... events) {
    broker.send(Stream.of(events).map(event -> event.to(topic, partition)).toList());
  }

  /** Creates a topic of one partition with these records, and has the sink apply them. */
  final void start(Events.Event... events) {
    broker.createTopic(topic, 1);
    send(0, events);
    sink.deploy().awaitCaughtUp();
  }

  final List<String> rows() {
    return target.rows("SELECT * FROM t ORDER BY 1");
  }

  final void awaitRows(String... expected) {
    Wait.until(
        "the rows are " + List.of(expected),
        () -> {
          sink.requireHealthy();
          return target.has("t") && rows().equals(List.of(expected));
        });
  }

  /** Waits until `pawl status` shows a wait with all these words, and returns its line. */
  final String awaitWaitFor(String... words) {
    Callable<Optional<String>> line =
        () ->
            Cli.run(target, "status")
                .succeeded()
                .lines()
                .filter(
                    text ->
                        text.startsWith("  WAITING since 20")
                            && Stream.of(words).allMatch(text::contains))
                .findFirst();
    List<String> found = new ArrayList<>();
    Wait.until(
        "status shows a wait for " + List.of(words),
        () -> {
          sink.requireHealthy();
          Wait.millis(1000);
          return line.call().map(found::add).orElse(false);
        });
    return found.get(0);
  }

  final void awaitNoWait() {
    Wait.until("no wait is left", () -> target.count("pawl.waits") == 0);
  }

  final long checkpoint() {
    return Long.parseLong(target.value("SELECT sum(next_offset) FROM pawl.checkpoints"));
  }

  /** Accepts a changed feed for a connector, restarts it, and returns what the command said. */
  final String accept(Connector stopped) {
    String said =
        Cli.run(
                target,
                "accept",
                "--connector",
                stopped.name,
                "--reason",
                "a test",
                "--by",
                "operator")
            .succeeded();
    stopped.restart();
    return said;
  }
}
