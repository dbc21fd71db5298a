package dev.pawl.task;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.Objects.requireNonNull;

import dev.pawl.kafka.KafkaMetadata;
import dev.pawl.kafka.KafkaRefusedException;
import dev.pawl.model.Clock;
import dev.pawl.model.Partition;
import dev.pawl.model.StopException;
import dev.pawl.target.NoticeStore;
import dev.pawl.target.TargetConnection;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Collection;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.Future;
import java.util.stream.Collectors;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.Producer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.clients.producer.RecordMetadata;
import org.apache.kafka.common.errors.AuthorizationException;
import org.apache.kafka.common.errors.InterruptException;
import org.apache.kafka.common.errors.RetriableException;
import org.apache.kafka.common.serialization.ByteArraySerializer;
import org.apache.kafka.connect.sink.SinkTask;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Copies rejected records, as they were sent, to `errors.deadletterqueue.topic.name`.
 *
 * <p>A letter is due from the commit that rejects its record, so no transaction waits for Kafka and
 * none that is tried again sends it twice. Connect's own reporter is not used, because it fails the
 * task for a letter that the broker refuses.
 */
public final class DeadLetterQueue implements AutoCloseable {
  /** The topic, the producer's settings, and whether letters get Connect's error headers. */
  public record Options(String topic, Map<String, Object> producer, boolean contextHeaders) {
    @Override
    public String toString() {
      return topic;
    }
  }

  private static final Logger LOG = LoggerFactory.getLogger(DeadLetterQueue.class);
  private static final long RETRY_MILLIS = 30_000;
  private static final String WAIT = "dead letters";

  private final Options options;
  private final String connector;
  private final int task;
  private final KafkaMetadata kafka;
  private final Clock clock;
  private final WaitReporter waits;
  private @Nullable Producer<byte[], byte[]> producer;
  private boolean due;
  private long retryAt;

  DeadLetterQueue(Options options, WriterContext context) {
    this.options = options;
    connector = context.settings().connector();
    task = context.settings().number();
    kafka = context.kafka();
    clock = context.clock();
    waits = context.waits();
  }

  /** Notes that there may be letters to send. */
  void expect() {
    due = true;
  }

  /** Sends what is due from some partitions, outside any transaction. */
  void send(TargetConnection target, List<Partition> partitions) {
    while (due && clock.millis() >= retryAt) {
      target.begin();
      List<NoticeStore.Letter> letters = target.notices().lettersDue(partitions);
      target.commit();
      due = !letters.isEmpty();
      if (due) {
        List<NoticeStore.Letter> done = deliver(letters);
        target.begin();
        target.notices().lettersDone(done);
        target.commit();
      }
    }
    if (!due) {
      waits.end(WAIT);
    }
  }

  /** Returns the letters that arrived, and those that never can. */
  private List<NoticeStore.Letter> deliver(List<NoticeStore.Letter> letters) {
    Map<NoticeStore.Letter, Future<RecordMetadata>> sent = new HashMap<>();
    try {
      producer().partitionsFor(options.topic());
      letters.stream()
          .collect(Collectors.groupingBy(NoticeStore.Letter::partition))
          .forEach((partition, own) -> start(partition, own, sent));
    } catch (RetriableException | AuthorizationException | KafkaRefusedException e) {
      postpone(e);
      return List.copyOf(settled(sent, sent.keySet()));
    }
    return settled(sent, letters);
  }

  private void start(
      Partition partition,
      List<NoticeStore.Letter> letters,
      Map<NoticeStore.Letter, Future<RecordMetadata>> sent) {
    Map<Long, NoticeStore.Letter> byOffset =
        letters.stream().collect(Collectors.toMap(NoticeStore.Letter::offset, letter -> letter));
    long start = requireNonNull(kafka.extents(List.of(partition)).get(partition)).start();
    kafka.read(
        partition,
        Math.max(start, letters.get(0).offset()),
        letters.get(letters.size() - 1).offset() + 1,
        original -> {
          NoticeStore.Letter letter = byOffset.get(original.offset());
          if (letter != null) {
            sent.put(letter, producer().send(copyOf(original, letter.message())));
          }
        });
  }

  private List<NoticeStore.Letter> settled(
      Map<NoticeStore.Letter, Future<RecordMetadata>> sent,
      Collection<NoticeStore.Letter> letters) {
    List<NoticeStore.Letter> done = new ArrayList<>();
    for (NoticeStore.Letter letter : letters) {
      try {
        Future<RecordMetadata> answer = sent.get(letter);
        if (answer == null) {
          giveUp(letter, "Kafka no longer has the record");
        } else {
          answer.get();
        }
        done.add(letter);
      } catch (ExecutionException e) {
        Throwable cause = requireNonNull(e.getCause());
        if (cause instanceof RetriableException || cause instanceof AuthorizationException) {
          postpone(cause);
        } else {
          giveUp(letter, cause.getClass().getSimpleName());
          done.add(letter);
        }
      } catch (InterruptedException e) {
        throw new InterruptException(e);
      }
    }
    return done;
  }

  private void postpone(Throwable cause) {
    retryAt = clock.millis() + RETRY_MILLIS;
    waits.begin(
        WAIT,
        "the dead letter queue " + options.topic() + " to take its letters: " + cause.getMessage());
  }

  private static void giveUp(NoticeStore.Letter letter, String why) {
    LOG.warn(
        "The dead letter queue did not take a record ({}); it is in pawl.rejected. {}",
        why,
        letter.message());
  }

  private ProducerRecord<byte[], byte[]> copyOf(
      ConsumerRecord<byte[], byte[]> original, String message) {
    ProducerRecord<byte[], byte[]> letter =
        new ProducerRecord<>(
            options.topic(),
            null,
            original.timestamp() < 0 ? null : original.timestamp(),
            original.key(),
            original.value(),
            original.headers());
    if (options.contextHeaders()) {
      Map.of(
              "topic",
              original.topic(),
              "partition",
              original.partition(),
              "offset",
              original.offset(),
              "connector.name",
              connector,
              "task.id",
              task,
              "stage",
              "TASK_PUT",
              "class.name",
              SinkTask.class.getName(),
              "exception.class.name",
              StopException.class.getName(),
              "exception.message",
              message,
              "exception.stacktrace",
              message)
          .forEach(
              (name, value) ->
                  letter
                      .headers()
                      .add("__connect.errors." + name, value.toString().getBytes(UTF_8)));
    }
    return letter;
  }

  private Producer<byte[], byte[]> producer() {
    if (producer == null) {
      Map<String, Object> settings = new HashMap<>(options.producer());
      settings.putIfAbsent("max.block.ms", 10_000);
      // An idempotent producer is of no more use after some refusals, and needs another right.
      settings.putIfAbsent("enable.idempotence", false);
      settings.putIfAbsent("max.in.flight.requests.per.connection", 1);
      settings.putIfAbsent("batch.size", 1 << 19);
      producer =
          new KafkaProducer<>(settings, new ByteArraySerializer(), new ByteArraySerializer());
    }
    return producer;
  }

  @Override
  public void close() {
    if (producer != null) {
      producer.close(Duration.ZERO);
    }
  }
}
