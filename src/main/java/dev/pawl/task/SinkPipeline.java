package dev.pawl.task;

import static java.util.Objects.requireNonNull;

import dev.pawl.buffer.PartitionBuffer;
import dev.pawl.buffer.TaskBuffer;
import dev.pawl.debezium.RecordDecoder;
import dev.pawl.kafka.KafkaMetadata;
import dev.pawl.metrics.TaskMetrics;
import dev.pawl.model.Clock;
import dev.pawl.model.DecodedRecord;
import dev.pawl.model.Partition;
import java.util.ArrayList;
import java.util.Collection;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.apache.kafka.clients.consumer.OffsetAndMetadata;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.connect.sink.SinkRecord;
import org.apache.kafka.connect.sink.SinkTaskContext;

/**
 * Connect's side of a task. It decodes and buffers records, steers the consumer, and never waits.
 * Whoever runs its {@link #writer} does all the I/O meanwhile.
 *
 * <ol type="A">
 *   <li>A partition is paused until its checkpoint is owned.
 *   <li>Connect is told only of offsets that are committed in the target.
 *   <li>A failure is raised from {@link #put}, the one place where Connect fails a task for it.
 * </ol>
 */
public final class SinkPipeline implements AutoCloseable {
  private static final long BUSY_POLL_MILLIS = 5;
  private static final long IDLE_POLL_MILLIS = 100;
  private static final long COMMIT_EVERY_MILLIS = 250;

  private final TaskSettings settings;
  private final SinkTaskContext context;
  private final Clock clock;
  private final RecordDecoder decoder;
  private final TaskBuffer buffer;
  private final TaskMetrics metrics;
  private final Writer writer;
  private long commitAskedAt;

  public SinkPipeline(TaskSettings settings, TaskEnvironment environment, SinkTaskContext context) {
    this.settings = settings;
    this.context = context;
    clock = environment.clock();
    decoder = new RecordDecoder(settings.decoding(), clock);
    buffer = new TaskBuffer(settings.batchSize(), settings.bufferBytes(), clock);
    metrics = new TaskMetrics(context, settings.connector(), settings.number(), buffer, clock);
    writer = new Writer(settings, environment, buffer, metrics);
    commitAskedAt = clock.elapsedMillis();
    context.timeout(IDLE_POLL_MILLIS);
  }

  public Writer writer() {
    return writer;
  }

  public void open(Collection<TopicPartition> assigned) {
    assigned.forEach(name -> buffer.assign(partition(name)));
    context.pause(assigned.toArray(TopicPartition[]::new));
    context.requestCommit();
  }

  /** Forgets partitions. What is in flight commits before the next owner's claim, or not at all. */
  public void forget(Collection<TopicPartition> revoked) {
    revoked.forEach(name -> buffer.revoke(partition(name)));
  }

  public void put(Collection<SinkRecord> records) {
    List<SinkRecord> polled = List.copyOf(records);
    int from = 0;
    for (int i = 1; i <= polled.size(); i++) {
      if (i == polled.size() || !sharePartition(polled.get(from), polled.get(i))) {
        append(polled.subList(from, i));
        from = i;
      }
    }
    buffer.throwIfFailed();
    if (!polled.isEmpty()) {
      buffer.polled(polled.size());
    }
    steer();
  }

  private static boolean sharePartition(SinkRecord a, SinkRecord b) {
    return a.originalKafkaPartition().equals(b.originalKafkaPartition())
        && a.originalTopic().equals(b.originalTopic());
  }

  private void append(List<SinkRecord> run) {
    PartitionBuffer partitionBuffer =
        requireNonNull(
            buffer.of(
                new Partition(run.get(0).originalTopic(), run.get(0).originalKafkaPartition())));
    List<DecodedRecord> decoded = new ArrayList<>(run.size());
    long deletedKey = partitionBuffer.receivedDeletedKey();
    for (SinkRecord sent : run) {
      DecodedRecord record =
          decoder.decode(
              sent, partitionBuffer.partition(), deletedKey, settings.writing().tolerant());
      deletedKey = record.deletedKey();
      decoded.add(record);
    }
    partitionBuffer.append(decoded);
  }

  private void steer() {
    boolean full = buffer.isFull();
    boolean busy = false;
    for (PartitionBuffer partitionBuffer : buffer.all()) {
      // A source transaction may be waiting for any partition, so only those that are ahead may
      // stop.
      tell(
          partitionBuffer.partition(),
          partitionBuffer.steer(
              full
                  && (settings.wholeTransactions() == null
                      || buffer.isOverItsShare(partitionBuffer))));
      busy |= partitionBuffer.isPaused() && partitionBuffer.state() != PartitionBuffer.State.FENCED;
    }
    // Connect forgets the timeout after each poll, and shows dropped records only when it commits.
    context.timeout(busy ? BUSY_POLL_MILLIS : IDLE_POLL_MILLIS);
    if (clock.elapsedMillis() - commitAskedAt > COMMIT_EVERY_MILLIS) {
      commitAskedAt = clock.elapsedMillis();
      context.requestCommit();
      metrics.register();
    }
  }

  private void tell(Partition partition, PartitionBuffer.Steering steering) {
    steering.seek().ifPresent(offset -> context.offset(KafkaMetadata.nameOf(partition), offset));
    if (steering.pause()) {
      context.pause(KafkaMetadata.nameOf(partition));
    } else if (steering.resume()) {
      context.resume(KafkaMetadata.nameOf(partition));
    }
  }

  /** Learns where the consumer stands, and returns the offsets that are safe to commit. */
  public Map<TopicPartition, OffsetAndMetadata> durableOffsets(
      Map<TopicPartition, OffsetAndMetadata> consumed) {
    // The writer must find all partitions of one assignment started, or none, so that it claims
    // them together.
    return buffer.atomically(
        () -> {
          Map<TopicPartition, OffsetAndMetadata> durable = new HashMap<>();
          consumed.forEach(
              (name, position) -> {
                PartitionBuffer partitionBuffer = buffer.of(partition(name));
                if (partitionBuffer != null && partitionBuffer.start(position.offset())) {
                  buffer.wakeWriter();
                } else if (partitionBuffer != null) {
                  partitionBuffer
                      .consumedTo(position.offset(), buffer.withholdsLatestOffsets())
                      .ifPresent(offset -> durable.put(name, new OffsetAndMetadata(offset)));
                }
              });
          return buffer.withholdsOffsets() ? Map.of() : durable;
        });
  }

  private static Partition partition(TopicPartition name) {
    return new Partition(name.topic(), name.partition());
  }

  @Override
  public void close() {
    writer.cancel();
    metrics.close();
  }
}
