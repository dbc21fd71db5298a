package dev.pawl;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import dev.pawl.core.Entry;
import dev.pawl.core.Extent;
import dev.pawl.core.KafkaLog;
import dev.pawl.core.Partition;
import dev.pawl.core.Stop;
import dev.pawl.debezium.Decoder;
import dev.pawl.delivery.Settings;
import dev.pawl.postgres.Checkpoints;
import dev.pawl.postgres.Claims;
import dev.pawl.postgres.Commit;
import dev.pawl.postgres.Db;
import dev.pawl.postgres.Epochs;
import dev.pawl.postgres.Format;
import dev.pawl.postgres.Stops;
import dev.pawl.postgres.Sweeps;
import dev.pawl.postgres.Tables;
import dev.pawl.stack.Database;
import dev.pawl.stack.Events.Event;
import dev.pawl.stack.Postgres;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Collection;
import java.util.Collections;
import java.util.Comparator;
import java.util.Deque;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.TreeMap;
import java.util.function.ToIntFunction;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.connect.data.SchemaAndValue;
import org.apache.kafka.connect.sink.SinkRecord;

/**
 * Drives the converter, the decoder and the write path into a real PostgreSQL, with the test in
 * charge of which records share a transaction and in what order partitions arrive.
 */
final class Pipe implements AutoCloseable {
  final Database target;
  final List<Stop> rejections = new ArrayList<>();

  /** Why each sweep that a foreign key stands in the way of must wait. */
  Collection<String> blockedSweeps = List.of();

  /** Kafka has lost nothing. */
  private final KafkaLog kafka =
      new KafkaLog() {
        @Override
        public Map<Partition, Extent> extentsOf(Collection<String> topics) {
          return log.keySet().stream()
              .filter(partition -> topics.contains(partition.topic()))
              .collect(
                  Collectors.toMap(
                      partition -> partition,
                      partition -> new Extent(partition.topic(), 0, Long.MAX_VALUE)));
        }

        @Override
        public long startTime(Partition partition) {
          return 0;
        }
      };

  private final Map<String, String> settings =
      new HashMap<>(Map.of("name", "pipe", "kafka.bootstrap.servers", "unused:1"));
  private final Map<Partition, List<SinkRecord>> log = new TreeMap<>();
  private final Map<Partition, Integer> positions = new HashMap<>();
  private final Map<Partition, Long> deletedKeys = new HashMap<>();
  private final PawlJsonConverter converter = new PawlJsonConverter();
  private final Db db;
  private Settings parsed;
  private Decoder decoder;
  private Tables tables;

  Pipe() {
    this(Postgres.shared().newDatabase());
  }

  Pipe(Database target) {
    this.target = target;
    db = Db.connect(target.address(), false, 60);
    converter.configure(Map.of(), false);
    with("connection.url", target.url());
  }

  Pipe with(String name, String value) {
    settings.put(name, value);
    parsed = new PawlConfig(settings).settings();
    decoder = new Decoder(parsed.decoding());
    tables = new Tables("pipe", parsed.writing().history());
    return this;
  }

  /** Adds records to partition 0 and applies everything that is waiting. */
  void apply(Event... events) {
    add(0, events).drain();
  }

  /** Applies each record in a transaction of its own. */
  void applyEach(Event... events) {
    Stream.of(events).forEach(this::apply);
  }

  Pipe add(int partition, Event... events) {
    Stream.of(events).forEach(event -> add(event.to("t", partition)));
    return this;
  }

  void add(ProducerRecord<byte[], byte[]> record) {
    SinkRecord added =
        add(
            record.topic(),
            record.partition(),
            converter.toConnectData("key", record.key()),
            converter.toConnectData(record.topic(), record.value()));
    record
        .headers()
        .forEach(
            header -> added.headers().addString(header.key(), new String(header.value(), UTF_8)));
  }

  SinkRecord add(String topic, int partition, SchemaAndValue key, SchemaAndValue value) {
    List<SinkRecord> records =
        log.computeIfAbsent(new Partition(topic, partition), absent -> new ArrayList<>());
    records.add(
        new SinkRecord(
            topic,
            partition,
            key.schema(),
            key.value(),
            value.schema(),
            value.value(),
            records.size()));
    return records.get(records.size() - 1);
  }

  /** Applies all that is waiting, in one transaction if nothing has to be held, and then sweeps. */
  void drain() {
    Map<Partition, Commit.Hold> holds = commit(partition -> Integer.MAX_VALUE, null);
    while (!holds.isEmpty() && holds.values().stream().noneMatch(Commit.Hold::isForLock)) {
      holds =
          commit(
              partition -> Integer.MAX_VALUE,
              Collections.min(holds.values(), Comparator.comparing(Commit.Hold::position)).entry());
    }
    db.beginBatch();
    Sweeps sweeps = new Sweeps(db, "pipe", parsed.reconcile());
    blockedSweeps = sweeps.sweep(sweeps.waiting()).values();
    db.commit();
  }

  /** Applies what is waiting in random slices, with the partitions at random speeds. */
  void drain(Random random) {
    for (int idle = 0; idle < 12; idle++) {
      Map<Partition, Integer> before = Map.copyOf(positions);
      commit(partition -> random.nextInt(3) == 0 ? 1 + random.nextInt(6) : 0, null);
      idle = before.equals(positions) ? idle : 0;
    }
    drain();
  }

  /** Applies what one partition has, and returns whether it is now held. */
  boolean drainOnly(int number) {
    return !commit(partition -> partition.number() == number ? Integer.MAX_VALUE : 0, null)
        .isEmpty();
  }

  /** Runs `pawl accept`, and restarts where the partitions stand. */
  void accept() {
    db.begin();
    Epochs.accept(db, "pipe", "operator", "a test");
    db.commit();
    claim(log.keySet());
  }

  void rewind() {
    positions.clear();
    deletedKeys.clear();
  }

  void replay() {
    rewind();
    drain();
  }

  void assertReplayChangesNothing() {
    List<String> before = target.tuples();
    replay();
    assertThat(target.tuples()).isEqualTo(before);
  }

  /** Applies records that must stop the pipe and leave no trace, and returns the message. */
  String stopOn(Event... events) {
    add(0, events);
    List<String> before = target.has("pawl.tables") ? target.tuples() : null;
    Stop stop = org.assertj.core.api.Assertions.catchThrowableOfType(Stop.class, this::drain);
    assertThat(stop).as("a stop").isNotNull();
    if (before != null) {
      assertThat(target.tuples()).isEqualTo(before);
    }
    return stop.getMessage();
  }

  List<String> rows(String relation) {
    return target.rows("SELECT * FROM " + relation + " ORDER BY 1");
  }

  private Map<Partition, Commit.Hold> commit(ToIntFunction<Partition> howMany, Entry settled) {
    claimNew();
    Map<Partition, Deque<Entry>> queues = new TreeMap<>();
    log.forEach(
        (partition, records) ->
            queues.put(partition, decode(partition, howMany.applyAsInt(partition))));
    List<Entry> entries = new ArrayList<>();
    while (queues.values().stream().anyMatch(queue -> !queue.isEmpty())) {
      entries.add(
          queues.values().stream()
              .filter(queue -> !queue.isEmpty())
              .min(Comparator.comparing(queue -> queue.getFirst().position()))
              .orElseThrow()
              .removeFirst());
    }
    if (entries.isEmpty()) {
      return Map.of();
    }
    db.beginBatch();
    try {
      Commit commit =
          new Commit(
              db,
              tables,
              parsed.writing(),
              Checkpoints.lock(db, "pipe", log.keySet()),
              Integer.MAX_VALUE);
      Map<Partition, Commit.Hold> holds =
          commit.apply(
              entries, entry -> settled != null && entry.site().equals(settled.site()), true);
      commit.finish();
      db.commit();
      rejections.addAll(commit.tally().rejections);
      for (Entry entry : entries) {
        if (!holds.containsKey(entry.partition())
            || entry.offset() < holds.get(entry.partition()).entry().offset()) {
          positions.put(entry.partition(), (int) entry.offset() + 1);
          deletedKeys.put(entry.partition(), entry.deletedKey());
        }
      }
      return holds;
    } catch (Stop stop) {
      db.rollback();
      db.beginBatch();
      Stops.record(db, "pipe", stop);
      db.commit();
      throw stop;
    } finally {
      db.rollback();
    }
  }

  private void claimNew() {
    claim(
        log.keySet().stream()
            .filter(partition -> positions.putIfAbsent(partition, 0) == null)
            .toList());
  }

  private void claim(Collection<Partition> partitions) {
    List<Claims.Claim> claims =
        partitions.stream()
            .map(
                partition ->
                    new Claims.Claim(
                        partition,
                        new Extent(partition.topic(), 0, Long.MAX_VALUE),
                        0,
                        1000 * System.currentTimeMillis()))
            .toList();
    if (!claims.isEmpty()) {
      db.beginBatch();
      Format.install(db);
      Claims.take(db, "pipe", claims, kafka);
      db.commit();
    }
  }

  private Deque<Entry> decode(Partition partition, int count) {
    Deque<Entry> entries = new ArrayDeque<>();
    for (SinkRecord record :
        log.get(partition).stream().skip(positions.get(partition)).limit(count).toList()) {
      long deletedKey =
          entries.isEmpty()
              ? deletedKeys.getOrDefault(partition, 0L)
              : entries.getLast().deletedKey();
      entries.add(decoder.decode(record, partition, deletedKey, true));
    }
    return entries;
  }

  @Override
  public void close() {
    db.close();
  }
}
