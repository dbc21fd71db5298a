package dev.pawl.simulation;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.pawl.json.Json;
import dev.pawl.model.Clock;
import dev.pawl.model.Partition;
import dev.pawl.stack.Events;
import dev.pawl.stack.Events.Event;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.NavigableMap;
import java.util.Set;
import java.util.TreeMap;
import org.apache.kafka.clients.producer.ProducerRecord;

/**
 * Publishes a {@link SourceModel}'s edits and snapshots as Debezium does, for PostgreSQL or MySQL.
 */
final class SimulatedDebezium {
  static final String TRANSACTION_TOPIC = "src.transaction";

  /** What a record tells of a key. A truncate has no {@code id}. */
  record Told(String table, Integer id, int revision) {}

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

  private int partitions;
  private long lsn = 100_000_000;
  private long lastCommit = lsn;
  private long lastDdl;
  private int binlog = 7;
  private long txId = 5_000;
  private boolean wide;
  private boolean renamed;

  SimulatedDebezium(
      SimulatedKafka kafka, Clock clock, SourceModel model, Set<Feature> features, int partitions) {
    this.kafka = kafka;
    this.clock = clock;
    this.model = model;
    mysql = features.contains(Feature.MYSQL);
    withTransactions = features.contains(Feature.WHOLE_TRANSACTIONS);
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
    SourceModel.TABLES.forEach(table -> kafka.ensurePartitions(topicOf(table), count));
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
  void commit(List<Statement> statements, boolean overlaps) {
    txId++;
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
      counts.merge(edit.table(), 1, Integer::sum);
      SourceModel.Row row = edit.after() != null ? edit.after() : edit.before();
      int route = row == null ? edit.revision() : row.id();
      messages.add(
          new Message(
              topicOf(edit.table()),
              route,
              event,
              null,
              new Told(edit.table(), row == null ? null : row.id(), edit.revision())));
      if (edit.before() != null && edit.after() == null) {
        messages.add(
            new Message(
                topicOf(edit.table()),
                route,
                events(edit.table()).nullValue(row.id()),
                null,
                null));
      }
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
    Events table = events(edit.table());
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
    lsn += 1_000;
    int left = SourceModel.TABLES.stream().mapToInt(table -> model.rows(table).size()).sum();
    int sent = 0;
    for (String table : SourceModel.TABLES) {
      NavigableMap<Integer, SourceModel.Row> rows = model.rows(table);
      for (SourceModel.Row row : rows.values()) {
        String marker =
            --left == 0
                ? "last"
                : row.id() == rows.lastKey()
                    ? "last_in_data_collection"
                    : sent == 0
                        ? "first"
                        : row.id() == rows.firstKey() ? "first_in_data_collection" : "true";
        if (sent++ < maxRows) {
          read(table, row, marker, startUp ? "null" : "\"" + lastCommit + "\"", lsn);
        }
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
        .forEach(row -> read(table, row, "incremental", "\"" + lastCommit + "\"", lastCommit));
  }

  private void read(
      String table, SourceModel.Row row, String marker, String previousCommit, long at) {
    send(
        new Message(
            topicOf(table),
            row.id(),
            stamped(events(table).read(at, marker, values(row, false)), previousCommit, at),
            null,
            new Told(table, row.id(), row.revision())));
  }

  /** The log starts again far below where it was, and uses its transaction ids again. */
  void restore() {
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
    Partition partition = new Partition(message.topic(), message.route() % partitions);
    told.computeIfAbsent(partition, absent -> new HashMap<>())
        .put(kafka.end(partition), message.told());
    kafka.send(message.event().to(partition.topic(), partition.number()));
  }
}
