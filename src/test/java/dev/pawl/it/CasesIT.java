package dev.pawl.it;

import static org.assertj.core.api.Assertions.assertThat;

import dev.pawl.stack.Broker;
import dev.pawl.stack.Case;
import dev.pawl.stack.Connector;
import dev.pawl.stack.Database;
import dev.pawl.stack.Postgres;
import dev.pawl.stack.Wait;
import dev.pawl.stack.Worker;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.stream.Collectors;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.junit.jupiter.api.parallel.Execution;
import org.junit.jupiter.api.parallel.ExecutionMode;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;

/** Every captured stream, through a broker and a worker, and then replayed. */
@Execution(ExecutionMode.CONCURRENT)
class CasesIT {
  @ParameterizedTest
  @MethodSource("dev.pawl.stack.Case#all")
  void endsAsTheSourceDidAndAReplayChangesNothing(Case stream) {
    String prefix = Connector.newPrefix();
    Database target = Postgres.shared().newDatabase();
    stream.prepare(target);
    List<ProducerRecord<byte[], byte[]>> records = stream.under(prefix);
    Map<String, Integer> partitions =
        records.stream()
            .collect(
                Collectors.toMap(
                    ProducerRecord::topic, record -> record.partition() + 1, Math::max));
    partitions.forEach(Broker.shared()::createTopic);
    Broker.shared().send(records);

    try (Connector sink = Connector.sink(Worker.shared(), prefix, target)) {
      sink.settings.putAll(stream.settings());
      sink.with("tasks.max", Collections.max(partitions.values()).toString()).deploy();
      if (stream.outcome().startsWith("stops:")) {
        assertThat(sink.awaitStop())
            .matches(
                stream.outcome().substring("stops:".length())
                    + " at topic \\S+ partition \\d+ offset \\d+: .* Remedy: .*");
        return;
      }
      sink.awaitCaughtUp();
      stream.assertEqualIn(target);
      Wait.until("no suspicion is left", () -> target.count("pawl.suspicions") == 0);
      assertThat(target.rows("SELECT DISTINCT reason FROM pawl.doubts"))
          .containsExactlyInAnyOrderElementsOf(stream.doubts());
      List<String> before = target.tuples();
      sink.replay();
      sink.awaitCaughtUp();
      assertThat(target.tuples()).isEqualTo(before);
    }
  }
}
