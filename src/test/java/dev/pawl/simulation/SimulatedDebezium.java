package dev.pawl.simulation;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.pawl.json.Json;
import dev.pawl.model.Clock;
import dev.pawl.model.Partition;
import dev.pawl.source.ReadPoint;
import dev.pawl.stack.Events;
import dev.pawl.stack.Events.Event;
import dev.pawl.stack.VendorRecords;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.HashMap;
import java.util.HashSet;
import java.util.HexFormat;
import java.util.IntSummaryStatistics;
import java.util.List;
import java.util.Map;
import java.util.NavigableMap;
import java.util.Objects;
import java.util.Set;
import java.util.TreeMap;
import java.util.function.Function;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.connect.data.Struct;

/** Publishes a {@link SourceModel}'s edits and snapshots as Debezium does. */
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
  private final boolean sqlServer;
  private final boolean oracle;
  private final boolean withGtids;

  /** The first and last revisions of each stretch that was published again with no way to tell. */
  private final NavigableMap<Integer, Integer> steppedThrough = new TreeMap<>();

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
  private long server = 1;
  private long gtid;
  private long commitAt;
  private final Set<Integer> keysOfCommit = new HashSet<>();
  private long startedBefore;
  private int order;
  private boolean repeatedTruncate;
  private boolean hasStreamed;
  private boolean wide;
  private boolean renamed;

  SimulatedDebezium(
      SimulatedKafka kafka, Clock clock, SourceModel model, Set<Feature> features, int partitions) {
    this.kafka = kafka;
    this.clock = clock;
    this.model = model;
    mysql = features.contains(Feature.MYSQL);
    sqlServer = features.contains(Feature.SQL_SERVER);
    oracle = features.contains(Feature.ORACLE);
    withGtids = features.contains(Feature.FAILOVER);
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
    renamed = !mysql && !sqlServer && !oracle;
  }

  /** Publishes a transaction. One that {@code overlaps} wrote before earlier ones committed. */
  void commit(List<Statement> statements, List<KeylessModel.Edit> keylessEdits, boolean overlaps) {
    txId++;
    gtid++;
    // Row locks keep two transactions of one commit off each other's keys.
    Set<Integer> keys =
        Stream.concat(
                statements.stream()
                    .map(Statement::edit)
                    .flatMap(
                        edit ->
                            edit.before() == null && edit.after() == null
                                ? IntStream.range(0, Workload.KEYS).boxed()
                                : Stream.of(
                                    Objects.requireNonNullElse(edit.after(), edit.before()).id())),
                keylessEdits.stream().map(edit -> -1))
            .collect(Collectors.toSet());
    boolean sharesCommit =
        oracle
            && overlaps
            && commitAt == lsn
            && lsn > lastDdl
            && Collections.disjoint(keys, keysOfCommit);
    keysOfCommit.retainAll(sharesCommit ? keysOfCommit : Set.of());
    keysOfCommit.addAll(keys);
    commitAt =
        sharesCommit ? commitAt : lsn + 1_000L * (statements.size() + keylessEdits.size() + 1);
    startedBefore = overlaps ? 400_000 : 0;
    hasStreamed = true;
    long back = overlaps && !mysql && lsn - 19_999 > lastDdl ? 19_999 : 0;
    List<Message> messages = new ArrayList<>();
    Map<String, Integer> counts = new TreeMap<>();
    order = 0;
    int inTransaction = 0;
    for (Statement statement : statements) {
      SourceModel.Edit edit = statement.edit();
      // Both halves of a key change are one place in the log.
      lsn += statement.keyChange() && edit.after() != null ? 0 : 1_000;
      order += statement.keyChange() && edit.after() != null && !sqlServer ? 0 : 1;
      Event event = streamed(statement, lsn - back);
      if (withTransactions) {
        event.inTransaction(transactionId(), ++inTransaction);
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
      order++;
      counts.merge(KeylessModel.TABLE, 1, Integer::sum);
      messages.add(
          new Message(
              topicOf(KeylessModel.TABLE),
              0,
              streamed(edit, lsn - back).inTransaction(transactionId(), ++inTransaction),
              null,
              null));
    }
    if (withTransactions) {
      messages.add(0, boundary("BEGIN", Map.of()));
      messages.add(boundary("END", counts));
    }
    lsn = sqlServer || oracle ? commitAt : lsn + 1_000;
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
      Object[] values =
          values(
              edit.after(),
              statement.omitsBig() && !mysql && !(sqlServer && statement.keyChange()));
      event = edit.before() == null ? table.create(own, values) : table.update(own, values);
    }
    return stamped(
        statement.keyChange() && !sqlServer ? event.ofKeyChange() : event,
        "\"" + lastCommit + "\"",
        own);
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

  private String transactionId() {
    return sqlServer
        ? VendorRecords.lsn(commitAt).toString()
        : oracle ? HexFormat.of().toHexDigits(txId) : txId + ":" + lsn;
  }

  private Message boundary(String status, Map<String, Integer> counts) {
    List<Map<String, Object>> tables = new ArrayList<>();
    counts.forEach(
        (table, count) ->
            tables.add(
                Map.of(
                    "data_collection",
                    (sqlServer || oracle ? "shop.public." : "public.") + table,
                    "event_count",
                    count)));
    return new Message(
        TRANSACTION_TOPIC,
        0,
        null,
        Json.write(
            Map.of(
                "status",
                status,
                "id",
                transactionId(),
                "ts_ms",
                micros() / 1000,
                "data_collections",
                tables)),
        null);
  }

  /** Goes back some transactions, as after a restart, and publishes them again. */
  void repeat(int transactions) {
    for (List<Message> messages : last(transactions)) {
      if (sqlServer) {
        noteSteppedThrough(messages);
      }
      messages.forEach(this::send);
    }
  }

  private List<List<Message>> last(int transactions) {
    return republishable.subList(
        Math.max(0, republishable.size() - transactions), republishable.size());
  }

  private void noteSteppedThrough(List<Message> messages) {
    IntSummaryStatistics revisions =
        messages.stream()
            .map(Message::told)
            .filter(Objects::nonNull)
            .mapToInt(Told::revision)
            .summaryStatistics();
    if (revisions.getCount() > 0) {
      steppedThrough.merge(revisions.getMin(), revisions.getMax(), Math::max);
    }
  }

  /**
   * The lowest revision that a row may show again once it has had another, which is a stated limit.
   */
  int stepsBackTo(int revision) {
    return wasSteppedThrough(revision) ? steppedThrough.floorKey(revision) : revision;
  }

  boolean wasSteppedThrough(int revision) {
    Map.Entry<Integer, Integer> stretch = steppedThrough.floorEntry(revision);
    return stretch != null && revision <= stretch.getValue();
  }

  boolean mayTruncateAgain(int revision) {
    return repeatedTruncate && revision <= steppedThrough.lastEntry().getValue();
  }

  boolean hasSteppedThroughAgain() {
    return !steppedThrough.isEmpty();
  }

  /** Goes on with another server's binlog, from some transactions back. */
  void failOver(int binlogsFurther, int transactions) {
    binlog += binlogsFurther;
    long shift = 30_000_000;
    lsn -= shift;
    lastDdl = lsn;
    lastCommit -= shift;
    List<List<Message>> repeated = List.copyOf(last(transactions));
    republishable.clear();
    republishable.addAll(repeated);
    List<Message> messages = repeated.stream().flatMap(List::stream).toList();
    noteSteppedThrough(messages);
    for (Message message : messages) {
      if (message.event() != null && message.event().value != null) {
        Event event = message.event();
        event
            .source("lsn", event.value.getStruct("source").getInt64("lsn") - shift)
            .inBinlog(binlog);
        repeatedTruncate |= message.told() != null && message.told().id() == null;
      }
      send(message);
    }
  }

  void writeOnNewServer() {
    server++;
    gtid = 0;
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
    gtid = 0;
    republishable.clear();
  }

  private Event stamped(Event event, String previousCommit, long own) {
    Struct block = event.value.getStruct("source");
    String marker = block.getString("snapshot");
    String table = block.getString("table");
    if (sqlServer) {
      return event
          .under(
              marker != null
                  ? VendorRecords.sqlServer(table, own, 0, micros(), marker)
                  : VendorRecords.sqlServer(
                      table, commitAt, commitAt - 999 + order, micros() - startedBefore, null))
          .handledAt(micros());
    }
    if (oracle) {
      return event.under(
          marker != null
              ? VendorRecords.oracle(table, own, micros(), marker)
                  .put(
                      "commit_scn",
                      previousCommit.equals("null") ? null : Long.toString(lastCommit))
              : VendorRecords.oracle(table, commitAt, own, txId, (long) order, micros()));
    }
    if (marker == null) {
      event.source("txId", txId);
    }
    if (withGtids && marker == null) {
      event.withGtid(server, gtid);
    }
    event.source(
        "ts_us", withGtids && marker != null ? micros() / 1_000_000 * 1_000_000 : micros());
    return mysql
        ? event.inBinlog(binlog).source("sequence", null)
        : event.source("sequence", "[" + previousCommit + ",\"" + own + "\"]");
  }

  private long micros() {
    return oracle || (mysql && !withGtids)
        ? clock.millis() / 1000 * 1_000_000
        : clock.millis() * 1000;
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
