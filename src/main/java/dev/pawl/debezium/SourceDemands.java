package dev.pawl.debezium;

import dev.pawl.model.Stop;
import dev.pawl.model.StopCode;
import dev.pawl.source.Operation;
import dev.pawl.source.SourceDialect;
import org.jspecify.annotations.Nullable;

/**
 * What a connector's settings ask of its source. A record that shows that the source cannot give it
 * is refused at once.
 *
 * @param positions false with `position.mode=offset`
 */
public record SourceDemands(boolean positions, boolean sweeps, boolean wholeTransactions) {

  /** Returns null if a record can meet them. */
  @Nullable Stop unmetBy(SourceDialect dialect, ChangeEvent event) {
    if (wholeTransactions && !event.isEnvelope()) {
      return unsupported(
          "a flattened record does not show its transaction",
          "remove transaction.topic, or send Debezium's whole envelope");
    }
    if (dialect.hasLogPositions()) {
      return null;
    }
    if (wholeTransactions) {
      return unsupported(
          "this source is ordered by Kafka offset, which does not show when a transaction is whole",
          "remove transaction.topic");
    }
    if (sweeps) {
      return unsupported(
          "this source is ordered by Kafka offset, which does not show the keys that a snapshot lacks",
          "remove snapshot.reconcile");
    }
    return event.op() != Operation.TRUNCATE
        ? null
        : new Stop(
            StopCode.INVALID_DELIVERY,
            "a truncate from this kind of source cannot be ordered against the other partitions",
            "set skipped.operations=t at the source, and skip this record");
  }

  private static Stop unsupported(String problem, String remedy) {
    return new Stop(StopCode.UNSUPPORTED_BY_SOURCE, problem, remedy);
  }
}
