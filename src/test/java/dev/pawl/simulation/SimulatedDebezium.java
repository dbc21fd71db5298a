package dev.pawl.simulation;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.pawl.json.Json;
import dev.pawl.model.Clock;
import dev.pawl.model.Partition;
import dev.pawl.source.ReadPoint;
import dev.pawl.stack.Events;
import dev.pawl.stack.Events.Event;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import java.util.function.Function;
import java.util.stream.Stream;
import org.apache.kafka.clients.producer.ProducerRecord;

/**
 * Publishes a {@link SourceModel}'s edits and snapshots as Debezium does, for PostgreSQL or MySQL.
 */
final class SimulatedDebezium {
  static final String TRANSACTION_TOPIC = "src.transaction";

  /**
   * What a record tells of a key. A truncate has no {@code id}, and is of the table or partition
   * {@code name}.
   */
  record Told(String table, String name, Integer id, int revision) {}

  /** An edit, with what only the wire knows of it. */
  record Statement(SourceModel.Edit edit, boolean keyChange, boolean omitsBig) {}

  private record Message(String topic, int route, Event event, String boundary, Told told) {}

  private final SimulatedKafka kafka;
  private final Clock clock;
  private final SourceModel model;
  private final boolean mysql;
  private final boolean withTransactions;
  private final Map<Partition, Map<Long, Told>> told = new HashMap<>();

  /** The transactions that a restart can publish again. */
  private final List<List<Message>> republishable = new ArrayList<>();

  private final boolean hasKeyless;
  private final Events keyless = new Events(KeylessModel.TABLE, "door", Events.INT);

  /** Records without a key go to any partition, and a second copy to another. */
  private int scatter;

  /**
   * Such a row outlasts a truncate of its partition until that partition's own read of it comes.
   */
  final Set<SourceModel.Row> readUnderParent = new HashSet<>();

  boolean wasRestored;
  private int partitions;
  private long lsn = 100_000_000;
  private long lastCommit = lsn;
  private long lastDdl;
  private int binlog = 7;
  private long txId = 5_000;
  private boolean hasStreamed;
  private boolean wide;
  private boolean renamed;

  SimulatedDebezium(
      SimulatedKafka kafka, Clock clock, SourceModel model, Set<Feature> features, int partitions) {
    this.kafka = kafka;
    this.clock = clock;
    this.model = model;
    mysql = features.contains(Feature.MYSQL);
    withTransactions = features.contains(Feature.WHOLE_TRANSACTIONS);
    hasKeyless = features.contains(Feature.KEYLESS);
    kafka.ensurePartitions(TRANSACTION_TOPIC, 1);
    growTo(partitions);
  }

  static String topicOf(String table) {
    return "src.public." + table;
  }

  int partitions() {
    return partitions;
  }

  void growTo(int count) {
    partitions = count;
    Stream.of(
            SourceModel.TABLES,
            model.partitions,
            hasKeyless ? List.of(KeylessModel.TABLE) : List.<String>of())
        .flatMap(List::stream)
        .forEach(table -> kafka.ensurePartitions(topicOf(table), count));
  }

  /** Returns null for a record that is a null value. */
  Told told(Partition partition, long offset) {
    return told.getOrDefault(partition, Map.of()).get(offset);
  }

  /**
   * A transaction that has written to a table holds up its DDL, so none that follows wrote before
   * this.
   */
  void noteDdl() {
    lastDdl = lsn;
  }

  void widenRevisionColumn() {
    wide = true;
  }

  /** Only PostgreSQL's records show a rename beyond doubt. */
  void renameLabelColumn() {
    renamed = !mysql;
  }

  /** Publishes a transaction. One that {@code overlaps} wrote before earlier ones committed. */
  void commit(List<Statement> statements, List<KeylessModel.Edit> keylessEdits, boolean overlaps) {
    txId++;
    hasStreamed = true;
    long back = overlaps && !mysql && lsn - 19_999 > lastDdl ? 19_999 : 0;
    List<Message> messages = new ArrayList<>();
    Map<String, Integer> counts = new TreeMap<>();
    int order = 0;
    for (Statement statement : statements) {
      SourceModel.Edit edit = statement.edit();
      // Both halves of a key change are one place in the log.
      lsn += statement.keyChange() && edit.after() != null ? 0 : 1_000;
      Event event = streamed(statement, lsn - back);
      if (withTransactions) {
        event.inTransaction(txId, ++order);
      }
      counts.merge(edit.name(), 1, Integer::sum);
      SourceModel.Row row = edit.after() != null ? edit.after() : edit.before();
      int route = row == null ? edit.revision() : row.id();
      messages.add(
          new Message(
              topicOf(edit.name()),
              route,
              event,
              null,
              new Told(edit.table(), edit.name(), row == null ? null : row.id(), edit.revision())));
      if (edit.before() != null && edit.after() == null) {
        messages.add(
            new Message(
                topicOf(edit.name()), route, events(edit.name()).nullValue(row.id()), null, null));
      }
    }
    for (KeylessModel.Edit edit : keylessEdits) {
      lsn += edit.copied() ? 0 : 1_000;
      counts.merge(KeylessModel.TABLE, 1, Integer::sum);
      messages.add(
          new Message(
              topicOf(KeylessModel.TABLE),
              0,
              streamed(edit, lsn - back).inTransaction(txId, ++order),
              null,
              null));
    }
    if (withTransactions) {
      messages.add(0, boundary("BEGIN", Map.of()));
      messages.add(boundary("END", counts));
    }
    lsn += 1_000;
    lastCommit = lsn;
    republishable.add(messages);
    messages.forEach(this::send);
  }

  private Event streamed(Statement statement, long own) {
    SourceModel.Edit edit = statement.edit();
    Events table = events(edit.name());
    Event event;
    if (edit.after() == null) {
      event = edit.before() == null ? table.truncate(own) : table.delete(own, edit.before().id());
    } else {
      Object[] values = values(edit.after(), statement.omitsBig() && !mysql);
      event = edit.before() == null ? table.create(own, values) : table.update(own, values);
    }
    return stamped(
            statement.keyChange() ? event.ofKeyChange() : event, "\"" + lastCommit + "\"", own)
        .source("txId", txId);
  }

  private Event streamed(KeylessModel.Edit edit, long own) {
    Event event;
    if (edit.after() == null) {
      event = edit.before() == null ? keyless.truncate(own) : keyless.delete(own, edit.before());
    } else {
      event =
          edit.before() == null
              ? keyless.create(own, edit.after())
              : keyless.update(own, edit.after()).from(edit.before());
    }
    return stamped(event.keyless(), "\"" + lastCommit + "\"", own);
  }

  private Message boundary(String status, Map<String, Integer> counts) {
    List<Map<String, Object>> tables = new ArrayList<>();
    counts.forEach(
        (table, count) ->
            tables.add(Map.of("data_collection", "public." + table, "event_count", count)));
    return new Message(
        TRANSACTION_TOPIC,
        0,
        null,
        Json.write(
            Map.of(
                "status",
                status,
                "id",
                txId + ":" + lsn,
                "ts_ms",
                micros() / 1000,
                "data_collections",
                tables)),
        null);
  }

  /** Goes back some transactions, as after a restart, and publishes them again. */
  void repeat(int transactions) {
    republishable
        .subList(Math.max(0, republishable.size() - transactions), republishable.size())
        .forEach(messages -> messages.forEach(this::send));
  }

  /** Publishes a full snapshot, or only its first {@code maxRows} rows. */
  void snapshot(boolean startUp, int maxRows) {
    snapshot(startUp, maxRows, !hasStreamed);
  }

  /**
   * Publishes a full snapshot for a sink that has caught up, so that a parent's reads overtake
   * nothing.
   */
  void snapshotWithParents() {
    snapshot(false, Integer.MAX_VALUE, true);
  }

  private void snapshot(boolean startUp, int maxRows, boolean withParents) {
    lsn += 1_000;
    String previousCommit = startUp ? "null" : "\"" + lastCommit + "\"";
    List<List<Function<String, Message>>> tables = new ArrayList<>();
    for (String table : SourceModel.TABLES) {
      // A partitioned table is read under its own name too. Later on that would overtake its
      // partitions' changes, and rows would step back, which is a stated limit.
      Stream.concat(Stream.of(table).filter(parent -> withParents), model.namesOf(table).stream())
          .distinct()
          .forEach(
              name ->
                  tables.add(
                      model.rowsUnder(table, name).stream()
                          .<Function<String, Message>>map(
                              row -> marker -> read(table, name, row, marker, previousCommit, lsn))
                          .toList()));
    }
    tables.add(
        model.keyless.rows().stream()
            .<Function<String, Message>>map(
                door ->
                    marker ->
                        new Message(
                            topicOf(KeylessModel.TABLE),
                            0,
                            stamped(keyless.read(lsn, marker, door).keyless(), previousCommit, lsn),
                            null,
                            null))
            .toList());
    int all = tables.stream().mapToInt(List::size).sum();
    int sent = 0;
    for (List<Function<String, Message>> reads : tables) {
      for (int i = 0; i < reads.size() && sent < maxRows; i++, sent++) {
        String inTable =
            i == reads.size() - 1
                ? "last_in_data_collection"
                : sent == 0 ? "first" : i == 0 ? "first_in_data_collection" : "true";
        send(reads.get(i).apply(sent == all - 1 ? "last" : inTable));
      }
    }
    if (startUp) {
      lastCommit = lsn;
      republishable.clear();
    }
  }

  void incrementalSnapshot(String table) {
    model
        .rows(table)
        .values()
        .forEach(
            row ->
                send(
                    read(
                        table,
                        model.nameOf(table, row.id()),
                        row,
                        "incremental",
                        "\"" + lastCommit + "\"",
                        lastCommit)));
  }

  private Message read(
      String table,
      String name,
      SourceModel.Row row,
      String marker,
      String previousCommit,
      long at) {
    if (!name.equals(model.nameOf(table, row.id()))) {
      readUnderParent.add(row);
    }
    return new Message(
        topicOf(name),
        row.id(),
        stamped(events(name).read(at, marker, values(row, false)), previousCommit, at),
        null,
        new Told(table, name, row.id(), row.revision()));
  }

  /** Where the source stands for a read. A transaction that overlaps it will lie below that. */
  ReadPoint point() {
    return ReadPoint.onPrimary(0, lsn + 500, micros(), (txId + 1) + ":" + (txId + 1) + ":");
  }

  /** The log starts again far below where it was, and uses its transaction ids again. */
  void restore() {
    wasRestored = true;
    lsn /= 2;
    lastDdl = lsn;
    lastCommit = lsn;
    binlog -= 3;
    txId -= 3;
    republishable.clear();
  }

  private Event stamped(Event event, String previousCommit, long own) {
    event.source("ts_us", micros());
    return mysql
        ? event.inBinlog(binlog).source("sequence", null)
        : event.source("sequence", "[" + previousCommit + ",\"" + own + "\"]");
  }

  private long micros() {
    return mysql ? clock.millis() / 1000 * 1_000_000 : clock.millis() * 1000;
  }

  private Events events(String table) {
    List<Object> columns =
        new ArrayList<>(
            List.of(
                "id",
                Events.INT,
                renamed ? "title" : "label",
                Events.TEXT,
                "revision",
                wide ? Events.LONG : Events.INT,
                "big",
                Events.TEXT,
                "account",
                Events.INT));
    if (model.hasExtraColumn()) {
      columns.addAll(List.of("extra", Events.INT));
    }
    return new Events(table, columns.toArray());
  }

  private Object[] values(SourceModel.Row row, boolean omitsBig) {
    Object[] values = {
      row.id(),
      "label " + row.revision(),
      wide ? (Object) (long) row.revision() : (Object) row.revision(),
      omitsBig ? Events.TOAST : row.big(),
      row.account(),
      row.extra()
    };
    return Arrays.copyOf(values, model.hasExtraColumn() ? 6 : 5);
  }

  private void send(Message message) {
    if (message.event() == null) {
      kafka.send(
          new ProducerRecord<>(message.topic(), 0, null, message.boundary().getBytes(UTF_8)));
      return;
    }
    Partition partition =
        new Partition(
            message.topic(),
            Math.floorMod(
                message.topic().equals(topicOf(KeylessModel.TABLE)) ? scatter++ : message.route(),
                partitions));
    told.computeIfAbsent(partition, absent -> new HashMap<>())
        .put(kafka.end(partition), message.told());
    kafka.send(message.event().to(partition.topic(), partition.number()));
  }
}
