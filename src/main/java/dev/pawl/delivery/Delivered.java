package dev.pawl.delivery;

import dev.pawl.core.Entry;
import dev.pawl.core.Stop;
import dev.pawl.debezium.Decoder;
import java.util.concurrent.ExecutionException;
import org.apache.kafka.common.errors.InterruptException;
import org.apache.kafka.connect.sink.ErrantRecordReporter;
import org.apache.kafka.connect.sink.SinkRecord;
import org.jspecify.annotations.Nullable;
import org.slf4j.LoggerFactory;

/** Only the very record that Connect delivered leads it back to the original bytes. */
record Delivered(SinkRecord record, @Nullable ErrantRecordReporter reporter)
    implements Entry.Original {
  @Override
  public String json() {
    return Decoder.describe(record);
  }

  @Override
  public void sendToDeadLetterQueue(Stop reason) {
    if (reporter == null) {
      return;
    }
    try {
      reporter.report(record, reason).get();
    } catch (ExecutionException e) {
      LoggerFactory.getLogger(Delivered.class)
          .warn(
              "The dead letter queue did not take a record; it is in pawl.rejected. {}",
              reason.getMessage());
    } catch (InterruptedException e) {
      throw new InterruptException(e);
    }
  }
}
