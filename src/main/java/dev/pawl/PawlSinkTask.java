package dev.pawl;

import static java.util.Objects.requireNonNull;

import dev.pawl.model.Clock;
import dev.pawl.model.Release;
import dev.pawl.repair.Audit;
import dev.pawl.repair.AuditThread;
import dev.pawl.task.SinkPipeline;
import dev.pawl.task.TaskEnvironment;
import dev.pawl.task.WriterThread;
import java.util.Collection;
import java.util.Map;
import org.apache.kafka.clients.consumer.OffsetAndMetadata;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.connect.sink.SinkRecord;
import org.apache.kafka.connect.sink.SinkTask;
import org.jspecify.annotations.Nullable;

/** Hands Connect's calls to a {@link SinkPipeline}. Public only so that Connect can create it. */
public final class PawlSinkTask extends SinkTask {
  private @Nullable SinkPipeline pipeline;
  private @Nullable WriterThread writer;
  private @Nullable AuditThread audit;

  @Override
  public String version() {
    return Release.version();
  }

  @Override
  public void start(Map<String, String> settings) {
    PawlJsonConverter.passFailuresToTask(true);
    PawlConfig config = new PawlConfig(settings);
    pipeline =
        new SinkPipeline(
            config.settings(),
            new TaskEnvironment(config.target(), config::connectToKafka, Clock.SYSTEM),
            context);
    writer = new WriterThread(pipeline.writer(), config.connector());
    writer.start();
    Audit.Options audits = config.audit();
    if (audits != null) {
      audit = new AuditThread(audits);
      audit.start();
    }
  }

  @Override
  public void open(Collection<TopicPartition> assigned) {
    requireNonNull(pipeline).open(assigned);
  }

  @Override
  public void put(Collection<SinkRecord> records) {
    requireNonNull(pipeline).put(records);
  }

  @Override
  public Map<TopicPartition, OffsetAndMetadata> preCommit(
      Map<TopicPartition, OffsetAndMetadata> consumed) {
    return requireNonNull(pipeline).durableOffsets(consumed);
  }

  @Override
  public void close(Collection<TopicPartition> revoked) {
    requireNonNull(pipeline).forget(revoked);
  }

  /** Also runs after a start that failed. */
  @Override
  public void stop() {
    PawlJsonConverter.passFailuresToTask(false);
    if (pipeline != null) {
      pipeline.close();
    }
    if (writer != null) {
      writer.shutDown();
    }
    if (audit != null) {
      audit.shutDown();
    }
  }
}
