package dev.pawl.stack;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.pawl.PawlJsonConverter;
import java.util.HashMap;
import java.util.Map;
import java.util.stream.IntStream;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.connect.data.Decimal;
import org.apache.kafka.connect.data.Field;
import org.apache.kafka.connect.data.Schema;
import org.apache.kafka.connect.data.SchemaBuilder;
import org.apache.kafka.connect.data.Struct;

/**
 * Writes the records that Debezium would for one PostgreSQL table. The first column is the key. A
 * position is an LSN, and by default also a transaction of its own and a source time in seconds.
 */
public final class Events {
  public static final String TOAST = "__debezium_unavailable_value";
  public static final Schema INT = Schema.OPTIONAL_INT32_SCHEMA;
  public static final Schema LONG = Schema.OPTIONAL_INT64_SCHEMA;
  public static final Schema TEXT = Schema.OPTIONAL_STRING_SCHEMA;

  private static final ThreadLocal<PawlJsonConverter> CONVERTER =
      ThreadLocal.withInitial(
          () -> {
            PawlJsonConverter converter = new PawlJsonConverter();
            converter.configure(Map.of(), false);
            return converter;
          });

  private static final Schema SOURCE =
      struct(
          "connector",
          TEXT,
          "name",
          TEXT,
          "db",
          TEXT,
          "schema",
          TEXT,
          "table",
          TEXT,
          "snapshot",
          TEXT,
          "sequence",
          TEXT,
          "lsn",
          LONG,
          "txId",
          LONG,
          "ts_us",
          LONG,
          "file",
          TEXT,
          "pos",
          LONG,
          "server_id",
          LONG,
          "gtid",
          TEXT);
  private static final Schema TRANSACTION = struct("id", TEXT, "total_order", LONG);

  private final String table;
  private final Schema row;
  private final Schema key;
  private final Schema envelope;

  /** Takes the name and the schema of each column in turn. */
  public Events(String table, Object... columns) {
    this.table = table;
    row = struct(columns);
    key = struct(columns[0], columns[1]);
    envelope =
        struct(
            "before",
            row,
            "after",
            row,
            "source",
            SOURCE,
            "transaction",
            TRANSACTION,
            "op",
            TEXT,
            "ts_us",
            LONG);
  }

  public static Schema struct(Object... fields) {
    SchemaBuilder builder = SchemaBuilder.struct().optional();
    for (int i = 0; i < fields.length; i += 2) {
      builder.field((String) fields[i], (Schema) fields[i + 1]);
    }
    return builder.build();
  }

  public static Schema named(Schema.Type type, String name) {
    return SchemaBuilder.type(type).optional().name("io.debezium." + name).build();
  }

  /** A field with what `column.propagate.source.type` adds: pairs such as "type" and "BPCHAR". */
  public static Schema propagated(SchemaBuilder field, String... pairs) {
    for (int i = 0; i < pairs.length; i += 2) {
      field.parameter("__debezium.source.column." + pairs[i], pairs[i + 1]);
    }
    return field.optional().build();
  }

  public static Schema decimal(int precision, int scale) {
    return Decimal.builder(scale)
        .parameter("connect.decimal.precision", Integer.toString(precision))
        .optional()
        .build();
  }

  public static Schema array(Schema element) {
    return SchemaBuilder.array(element).optional().build();
  }

  public Event create(long position, Object... values) {
    return event("c", position, values[0], null, values);
  }

  public Event update(long position, Object... values) {
    return event("u", position, values[0], null, values);
  }

  /** Takes the key, or the whole before-image. */
  public Event delete(long position, Object... values) {
    return event("d", position, values[0], values, null);
  }

  /** A read of a start-up snapshot, with Debezium's marker. */
  public Event read(long position, String marker, Object... values) {
    return event("r", position, values[0], null, values)
        .source("snapshot", marker)
        .source("sequence", "[null,\"" + position + "\"]");
  }

  public Event truncate(long position) {
    return event("t", position, null, null, null).keyless();
  }

  public Event nullValue(Object id) {
    return new Event(new Struct(key).put(key.fields().get(0), id), null);
  }

  private Event event(String op, long position, Object id, Object[] before, Object[] after) {
    Struct source =
        new Struct(SOURCE)
            .put("connector", "postgresql")
            .put("name", "src")
            .put("db", "shop")
            .put("schema", "public")
            .put("table", table)
            .put("sequence", "[\"" + position + "\",\"" + position + "\"]")
            .put("lsn", position)
            .put("txId", position)
            .put("ts_us", position * 1_000_000);
    return new Event(
        nullValue(id).key,
        new Struct(envelope)
            .put("before", image(before))
            .put("after", image(after))
            .put("source", source)
            .put("op", op));
  }

  private Struct image(Object[] values) {
    if (values == null) {
      return null;
    }
    Struct struct = new Struct(row);
    IntStream.range(0, values.length).forEach(i -> struct.put(row.fields().get(i), values[i]));
    return struct;
  }

  /** One record. Its methods change it and return it. */
  public static final class Event {
    public Struct key;
    public final Struct value;
    private final Map<String, String> headers = new HashMap<>();
    private boolean schemas = true;

    private Event(Struct key, Struct value) {
      this.key = key;
      this.value = value;
    }

    public Event source(String field, Object to) {
      value.getStruct("source").put(field, to);
      return this;
    }

    public Event with(String field, Object to) {
      value.put(field, to);
      return this;
    }

    public Event at(long seconds) {
      return source("ts_us", seconds * 1_000_000);
    }

    public Event fromMySql() {
      return inBinlog(1);
    }

    public Event inBinlog(int number) {
      return source("connector", "mysql")
          .source("file", "binlog.00000" + number)
          .source("pos", value.getStruct("source").get("lsn"));
    }

    /** For a change that began on a server of that id, as its transaction of that number. */
    public Event withGtid(long server, long number) {
      return source("server_id", server)
          .source("gtid", "3cdf3d62-0546-11f2-ab5d-02fc0000000" + server + ":" + number);
    }

    /** The same change with another source block, such as {@link VendorRecords} makes. */
    public Event under(Struct block) {
      SchemaBuilder envelope = SchemaBuilder.struct().optional();
      value
          .schema()
          .fields()
          .forEach(
              field ->
                  envelope.field(
                      field.name(),
                      field.name().equals("source") ? block.schema() : field.schema()));
      Struct other = new Struct(envelope.build());
      value
          .schema()
          .fields()
          .forEach(
              field ->
                  other.put(
                      field.name(), field.name().equals("source") ? block : value.get(field)));
      Event event = new Event(key, other);
      event.headers.putAll(headers);
      return event;
    }

    public Event inTransaction(String id, long order) {
      return with("transaction", new Struct(TRANSACTION).put("id", id).put("total_order", order));
    }

    public Event inTransaction(long id, long order) {
      return source("txId", id).inTransaction(id + ":" + order, order);
    }

    /** Marks the delete or the create of a key change. */
    public Event ofKeyChange() {
      headers.put(value.get("op").equals("d") ? "__debezium.newkey" : "__debezium.oldkey", "{}");
      return this;
    }

    /** Gives an update the row as it was, as REPLICA IDENTITY FULL does. */
    public Event from(Object... values) {
      Struct before = new Struct(value.schema().field("before").schema());
      IntStream.range(0, values.length)
          .forEach(i -> before.put(before.schema().fields().get(i), values[i]));
      return with("before", before);
    }

    /** When Debezium handled it. */
    public Event handledAt(long micros) {
      return with("ts_us", micros);
    }

    /** Adds a field to the key, as ByLogicalTableRouter does. */
    public Event routed(String field, String shard) {
      Field id = key.schema().fields().get(0);
      key =
          new Struct(struct(id.name(), id.schema(), field, TEXT))
              .put(id.name(), key.get(id))
              .put(field, shard);
      return this;
    }

    public Event keyless() {
      key = null;
      return this;
    }

    public Event schemaless() {
      schemas = false;
      return this;
    }

    public ProducerRecord<byte[], byte[]> to(String topic, int partition) {
      ProducerRecord<byte[], byte[]> record =
          new ProducerRecord<>(topic, partition, bytes(key), bytes(value));
      headers.forEach((name, text) -> record.headers().add(name, text.getBytes(UTF_8)));
      return record;
    }

    private byte[] bytes(Struct struct) {
      if (struct == null) {
        return null;
      }
      byte[] json = CONVERTER.get().fromConnectData("", struct.schema(), struct);
      return schemas
          ? json
          : Unchecked.get(
              () -> Worker.JSON.writeValueAsBytes(Worker.JSON.readTree(json).get("payload")));
    }
  }
}
