package dev.pawl.simulation;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.catchThrowableOfType;

import dev.pawl.compare.Pace;
import dev.pawl.model.Clock;
import dev.pawl.model.Partition;
import dev.pawl.model.StopException;
import dev.pawl.model.TableName;
import dev.pawl.ops.StatusReport;
import dev.pawl.ops.Verifier;
import dev.pawl.postgres.EpochStarter;
import dev.pawl.postgres.PostgresSnapshotStore;
import dev.pawl.postgres.jdbc.Db;
import dev.pawl.stack.Database;
import dev.pawl.stack.Events.Event;
import dev.pawl.stack.Postgres;
import dev.pawl.sweep.SweepPolicy;
import java.time.Duration;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.function.ToIntFunction;
import java.util.stream.Stream;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.connect.data.SchemaAndValue;

/**
 * One real task on a real PostgreSQL, with the test in charge of which records share a transaction
 * and in what order partitions arrive.
 */
public final class ScriptedTask implements AutoCloseable {
  /**
   * Each is longer than one of the task's waits: to fill a batch, to retry, for a held record, and
   * for a sweep.
   */
  private static final long[] WAITS_MILLIS = {25, 1_100, 11_000, 21_000, 660_000, 6_000, 6_000};

  private static final String NAME = "pipe";

  private final Database target;
  private final Db operator;
  private final VirtualClock clock = new VirtualClock(System.currentTimeMillis());
  private final SimulatedKafka kafka = new SimulatedKafka(clock);
  private final Map<String, String> settings =
      new HashMap<>(
          Map.of(
              "name",
              NAME,
              "kafka.bootstrap.servers",
              "unused:1",
              "topics.regex",
              ".*",
              "connection.user",
              "postgres",
              "connection.password",
              Postgres.PASSWORD));
  private SimulatedWorker worker;
  private long earlierRejections;
  private boolean ownsTarget;

  public ScriptedTask() {
    this(Postgres.shared().newDatabase());
    ownsTarget = true;
  }

  public ScriptedTask(Database target) {
    this.target = target;
    operator = Db.connect(target.address(), false, 60);
    settings.put("connection.url", target.url());
  }

  public Database target() {
    return target;
  }

  /** Changes a setting, which restarts the task. */
  public ScriptedTask with(String name, String value) {
    settings.put(name, value);
    stop();
    return this;
  }

  /** Adds records to partition 0 and applies everything that is waiting. */
  public void apply(Event... events) {
    add(0, events).drain();
  }

  /** Applies each record in a transaction of its own. */
  public void applyEach(Event... events) {
    Stream.of(events).forEach(this::apply);
  }

  public ScriptedTask add(int partition, Event... events) {
    Stream.of(events).forEach(event -> add(event.to("t", partition)));
    return this;
  }

  public void add(ProducerRecord<byte[], byte[]> record) {
    kafka.send(record);
  }

  /**
   * Adds a record that reaches the task as it is, as it would through a converter that loses
   * nothing.
   */
  public void addUnconverted(Event event) {
    ProducerRecord<byte[], byte[]> record = new ProducerRecord<>("t", 0, new byte[1], new byte[1]);
    kafka.otherwiseConverted.put(record.key(), new SchemaAndValue(event.key.schema(), event.key));
    kafka.otherwiseConverted.put(
        record.value(), new SchemaAndValue(event.value.schema(), event.value));
    add(record);
  }

  /** Applies all that is waiting, in one transaction if nothing has to be held, and then sweeps. */
  public void drain() {
    int waits = 0;
    do {
      Map<Partition, Long> before = Map.copyOf(kafka.committed);
      run(partition -> Integer.MAX_VALUE, WAITS_MILLIS[waits]);
      waits = before.equals(kafka.committed) ? waits + 1 : 0;
    } while (waits < WAITS_MILLIS.length && !isDone());
  }

  /** Applies what is waiting in random slices, with the partitions at random speeds. */
  public void drain(Random random) {
    for (int idle = 0; idle < 12; idle++) {
      Map<Partition, Long> before = Map.copyOf(kafka.committed);
      Map<Partition, Integer> slices = new HashMap<>();
      kafka
          .partitions(topic -> true)
          .forEach(
              partition ->
                  slices.put(partition, random.nextInt(3) == 0 ? 1 + random.nextInt(6) : 0));
      run(partition -> slices.put(partition, 0), 150);
      idle = before.equals(kafka.committed) ? idle : 0;
    }
    drain();
  }

  /**
   * Applies what the partitions of one number have, and returns whether one of them is now held.
   */
  public boolean drainOnly(int number) {
    run(partition -> partition.number() == number ? Integer.MAX_VALUE : 0, 150);
    return worker.partitions().stream()
        .anyMatch(partition -> partition.number() == number && worker.isPaused(partition));
  }

  /** Lets the task work until it has nothing to do, then lets time pass, and lets it work again. */
  private void run(ToIntFunction<Partition> howMany, long waitMillis) {
    if (worker == null) {
      worker =
          new SimulatedWorker(
              settings,
              kafka,
              clock,
              real -> new WatchedTarget(real, clock, new WatchedTarget.Listener() {}));
    }
    worker.assign(kafka.partitions(topic -> !topic.equals(settings.get("transaction.topic"))));
    try {
      // New partitions are claimed first, so that one poll brings the records of all.
      workUntilIdle(partition -> 0);
      workUntilIdle(howMany);
      clock.advance(waitMillis);
      workUntilIdle(howMany);
    } catch (RuntimeException failure) {
      stop();
      throw failure;
    }
  }

  private void workUntilIdle(ToIntFunction<Partition> howMany) {
    for (boolean busy = true; busy; ) {
      busy = worker.poll(howMany);
      busy |= worker.write();
    }
  }

  private boolean isDone() {
    if (!worker.partitions().stream()
        .allMatch(
            partition -> kafka.committed.getOrDefault(partition, 0L) == kafka.end(partition))) {
      return false;
    }
    operator.begin();
    SweepPolicy sweeps =
        new SweepPolicy(
            new PostgresSnapshotStore(operator, NAME).read(),
            Boolean.parseBoolean(settings.get("snapshot.reconcile")));
    operator.commit();
    return sweeps.waiting().isEmpty();
  }

  private void stop() {
    if (worker != null) {
      earlierRejections = rejections();
      worker.close();
      worker = null;
      clock.advance(1);
    }
  }

  /** Runs `pawl accept`, and restarts the task. */
  public void accept() {
    operator.begin();
    EpochStarter.accept(operator, NAME, "operator", "a test");
    operator.commit();
    stop();
  }

  /** Stops the task and moves the offset of a partition of the usual topic forward. */
  public void skip(int partition, long to) {
    stop();
    kafka.skip(operator, settings, new Partition("t", partition), to);
  }

  /** Stops the task and resets its offsets. */
  public void rewind() {
    stop();
    kafka.committed.clear();
  }

  public void replay() {
    rewind();
    drain();
  }

  public void assertReplayChangesNothing() {
    List<String> before = target.tuples();
    replay();
    assertThat(isDone() || !blockedSweeps().isEmpty()).as("the replay reached the end").isTrue();
    assertThat(target.tuples()).isEqualTo(before);
  }

  /** Applies records that must stop the task and leave no trace, and returns the message. */
  public String stopOn(Event... events) {
    add(0, events);
    List<String> before = target.has("pawl.tables") ? target.tuples() : null;
    String message = stopAfter();
    if (before != null) {
      assertThat(target.tuples()).isEqualTo(before);
    }
    return message;
  }

  /** Applies records that must stop the task, perhaps after they have been committed to wait. */
  public String stopAfter(Event... events) {
    add(0, events);
    StopException stop = catchThrowableOfType(StopException.class, this::drain);
    assertThat(stop).as("a stop").isNotNull();
    return stop.getMessage();
  }

  /** Lets some time pass, with all that is waiting delivered. */
  public void pass(long millis) {
    run(partition -> Integer.MAX_VALUE, millis);
  }

  /** Adds records to partition 0 of a topic of their own. */
  public ScriptedTask add(String topic, Event... events) {
    Stream.of(events).forEach(event -> add(event.to(topic, 0)));
    return this;
  }

  /** What `pawl verify` finds without a source. */
  public List<String> faults(String table) {
    operator.begin();
    List<String> faults = new Verifier(operator, TableName.parse(table)).faults();
    operator.commit();
    return faults;
  }

  public StatusReport.Connector status() {
    operator.begin();
    StatusReport.Connector status = StatusReport.read(operator, topics -> Map.of()).get(0);
    operator.commit();
    return status;
  }

  public List<String> rows(String relation) {
    return target.rows("SELECT * FROM " + relation + " ORDER BY 1");
  }

  public long metric(String name) {
    return worker.metric(name);
  }

  /** A table's gauge, or null if the task does not show the table. */
  public Long metric(String name, String table) {
    return worker.metric(name, Map.of("table", table));
  }

  /** The pace of a command, during whose pauses the task works if it is {@code running}. */
  public Pace pace(boolean running) {
    return new Pace(
        Duration.ofSeconds(10),
        false,
        clock,
        () -> {
          if (running) {
            pass(1_100);
          } else {
            clock.advance(1_100);
          }
        },
        progress -> {});
  }

  /** Lets time pass while no record reaches the task, and has it look at Kafka. */
  public void stall(long millis) {
    worker.lookForLag();
    clock.advance(millis);
  }

  /** The time as the task sees it. */
  public Clock clock() {
    return clock;
  }

  /** What the metric has counted, over all starts of the task. */
  public long rejections() {
    return earlierRejections + (worker == null ? 0 : worker.metric("records-rejected-total"));
  }

  /** What `pawl status` shows of the sweeps that a foreign key stands in the way of. */
  public List<String> blockedSweeps() {
    run(partition -> 0, WAITS_MILLIS[1]);
    return target.rows("SELECT cause FROM pawl.waits WHERE cause LIKE 'a foreign key%'");
  }

  @Override
  public void close() {
    stop();
    operator.close();
    if (ownsTarget) {
      Postgres.shared().admin().run("DROP DATABASE " + target.name() + " WITH (FORCE)");
    }
  }
}
