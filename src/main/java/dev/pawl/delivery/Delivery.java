package dev.pawl.delivery;

import static java.util.Objects.requireNonNull;

import dev.pawl.core.Entry;
import dev.pawl.core.Partition;
import dev.pawl.debezium.Decoder;
import java.util.ArrayList;
import java.util.Collection;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.apache.kafka.clients.consumer.OffsetAndMetadata;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.connect.sink.SinkRecord;
import org.apache.kafka.connect.sink.SinkTaskContext;
import org.jspecify.annotations.Nullable;

/**
 * The task's side of a delivery. It decodes and buffers, steers the consumer, and never waits: a
 * {@link Writer} does all the I/O meanwhile.
 *
 * <ol type="A">
 *   <li>A partition is paused until its checkpoint is owned.
 *   <li>Connect is told only of offsets that are committed in the target.
 *   <li>A failure is raised from {@link #put}, the one place where Connect fails a task for it.
 * </ol>
 */
public final class Delivery implements AutoCloseable {
  private static final long BUSY_POLL_MILLIS = 5;
  private static final long IDLE_POLL_MILLIS = 100;
  private static final long COMMIT_EVERY_NANOS = 250_000_000;

  /** A poll this large shows a backlog, where a full batch is worth a short wait. */
  private static final int BACKLOG_RECORDS = 100;

  private static final long LINGER_NANOS = 20_000_000;

  private final Settings settings;
  private final SinkTaskContext context;
  private final Decoder decoder;
  private final Lanes lanes = new Lanes();
  private final Meters meters;
  private final Writer writer;
  private long commitAskedAt = System.nanoTime();

  public Delivery(Settings settings, SinkTaskContext context, int task) {
    this.settings = settings;
    this.context = context;
    decoder = new Decoder(settings.decoding());
    meters = new Meters(context, settings.connector(), task, lanes::bytes);
    writer = new Writer(settings, task, lanes, meters);
    writer.start();
    context.timeout(IDLE_POLL_MILLIS);
  }

  public void open(Collection<TopicPartition> assigned) {
    synchronized (lanes) {
      assigned.forEach(name -> lanes.byPartition.put(partition(name), new Lane(partition(name))));
    }
    context.pause(assigned.toArray(TopicPartition[]::new));
    context.requestCommit();
  }

  /** Forgets partitions. What is in flight commits before the next owner's claim, or not at all. */
  public void forget(Collection<TopicPartition> revoked) {
    synchronized (lanes) {
      revoked.forEach(name -> lanes.byPartition.remove(partition(name)));
    }
  }

  public void put(Collection<SinkRecord> records) {
    List<Entry> run = new ArrayList<>();
    Lane lane = null;
    long deletedKey = 0;
    for (SinkRecord record : records) {
      if (lane == null
          || lane.partition.number() != record.originalKafkaPartition()
          || !lane.partition.topic().equals(record.originalTopic())) {
        append(lane, run);
        synchronized (lanes) {
          lane =
              requireNonNull(
                  lanes.byPartition.get(
                      new Partition(record.originalTopic(), record.originalKafkaPartition())));
          deletedKey = lane.deletedKey;
        }
      }
      Entry entry =
          decoder.decode(record, lane.partition, deletedKey, settings.writing().tolerant());
      deletedKey = entry.deletedKey();
      run.add(entry);
    }
    append(lane, run);
    steer(records.size());
  }

  /** A lane that is about to seek drops the records; it will read them again. */
  private void append(@Nullable Lane lane, List<Entry> run) {
    synchronized (lanes) {
      if (lane != null && lane.accepts()) {
        run.forEach(lane::add);
      }
    }
    run.clear();
  }

  private void steer(int polled) {
    long now = System.nanoTime();
    boolean busy = false;
    synchronized (lanes) {
      if (lanes.failure != null) {
        throw lanes.failure;
      }
      boolean full = lanes.isFull(settings, 2);
      for (Lane lane : lanes.byPartition.values()) {
        steer(lane, full);
        busy |= lane.paused && lane.state != Lane.State.FENCED;
      }
      if (polled > 0) {
        lanes.lingerUntil = now + (polled >= BACKLOG_RECORDS ? LINGER_NANOS : 0);
        if (polled < BACKLOG_RECORDS || lanes.isFull(settings, 1)) {
          lanes.notifyAll();
        }
      }
    }
    // Connect forgets the timeout after each poll, and shows dropped records only when it commits.
    context.timeout(busy ? BUSY_POLL_MILLIS : IDLE_POLL_MILLIS);
    if (now - commitAskedAt > COMMIT_EVERY_NANOS) {
      commitAskedAt = now;
      context.requestCommit();
      meters.register();
    }
  }

  private void steer(Lane lane, boolean full) {
    TopicPartition name = Log.inKafka(lane.partition);
    lane.seeking = lane.state == Lane.State.OWNED && lane.seekTo != Lane.NONE;
    if (lane.seeking) {
      context.offset(name, lane.seekTo);
      lane.seekTo = Lane.NONE;
    }
    boolean pause =
        lane.state != Lane.State.OWNED || lane.hold != null || (full && isOverItsShare(lane));
    if (pause && !lane.paused) {
      context.pause(name);
    } else if (!pause && lane.paused) {
      context.resume(name);
    }
    lane.paused = pause;
  }

  /** A source transaction may be waiting for any lane, so only those that are ahead may stop. */
  private boolean isOverItsShare(Lane lane) {
    int count = lanes.byPartition.size();
    return settings.transactionTopic() == null
        || lane.bytes > settings.bufferBytes() / 2 / count
        || lane.entries.size() > settings.batchSize() / count;
  }

  /** Learns where the consumer stands, and returns the offsets that are safe to commit. */
  public Map<TopicPartition, OffsetAndMetadata> durableOffsets(
      Map<TopicPartition, OffsetAndMetadata> consumed) {
    Map<TopicPartition, OffsetAndMetadata> durable = new HashMap<>();
    synchronized (lanes) {
      consumed.forEach(
          (name, position) -> {
            Lane lane = lanes.byPartition.get(partition(name));
            if (lane != null && lane.state == Lane.State.OPENED) {
              lane.done = position.offset();
              lane.state = Lane.State.STARTED;
              lanes.notifyAll();
            } else if (lane != null && lane.accepts() && !lane.seeking) {
              lane.received = Math.max(lane.received, position.offset());
              if (!lanes.sweepDue) {
                durable.put(name, new OffsetAndMetadata(Math.min(lane.done, position.offset())));
              }
            }
          });
    }
    return durable;
  }

  private static Partition partition(TopicPartition name) {
    return new Partition(name.topic(), name.partition());
  }

  @Override
  public void close() {
    writer.stop();
    meters.close();
  }
}
