package dev.pawl;

import static java.util.Objects.requireNonNull;

import dev.pawl.core.Release;
import dev.pawl.delivery.Delivery;
import java.util.Collection;
import java.util.Map;
import org.apache.kafka.clients.consumer.OffsetAndMetadata;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.connect.sink.SinkRecord;
import org.apache.kafka.connect.sink.SinkTask;
import org.jspecify.annotations.Nullable;

/** Hands Connect's calls to a {@link Delivery}. Public only so that Connect can create it. */
public final class PawlSinkTask extends SinkTask {
  private @Nullable Delivery delivery;

  @Override
  public String version() {
    return Release.version();
  }

  @Override
  public void start(Map<String, String> settings) {
    PawlJsonConverter.passFailuresToTask(true);
    delivery =
        new Delivery(
            new PawlConfig(settings).settings(),
            context,
            Integer.parseInt(settings.getOrDefault(PawlConfig.TASK_NUMBER, "0")));
  }

  @Override
  public void open(Collection<TopicPartition> assigned) {
    requireNonNull(delivery).open(assigned);
  }

  @Override
  public void put(Collection<SinkRecord> records) {
    requireNonNull(delivery).put(records);
  }

  @Override
  public Map<TopicPartition, OffsetAndMetadata> preCommit(
      Map<TopicPartition, OffsetAndMetadata> consumed) {
    return requireNonNull(delivery).durableOffsets(consumed);
  }

  @Override
  public void close(Collection<TopicPartition> revoked) {
    requireNonNull(delivery).forget(revoked);
  }

  /** Also runs after a start that failed. */
  @Override
  public void stop() {
    PawlJsonConverter.passFailuresToTask(false);
    if (delivery != null) {
      delivery.close();
    }
  }
}
