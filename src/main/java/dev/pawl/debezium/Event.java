package dev.pawl.debezium;

import dev.pawl.core.Change.Op;
import dev.pawl.core.Code;
import dev.pawl.core.Stop;
import io.debezium.data.Envelope.FieldName;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.function.Predicate;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.apache.kafka.connect.data.Struct;
import org.apache.kafka.connect.header.Header;
import org.apache.kafka.connect.sink.SinkRecord;
import org.jspecify.annotations.Nullable;

/**
 * The parts of a change event, whether it is Debezium's envelope or was flattened.
 *
 * @param columns tells the fields of an image that are columns of the table
 */
record Event(
    Op op,
    SourceBlock block,
    @Nullable Object before,
    @Nullable Object after,
    Predicate<String> columns) {
  static final Predicate<String> ALL_COLUMNS = Objects::nonNull;

  private static final Predicate<String> NOT_ADDED_BY_FLATTENING =
      Pattern.compile(
              "__(deleted|op|ts_[mun]s|transaction_\\w+|(source_)?(version|connector|name|ts_[mun]s|snapshot|db|sequence|schema|table|txId|lsn|xmin|origin|origin_lsn|server_id|gtid|file|pos|row|thread|query))")
          .asMatchPredicate()
          .negate();

  Event {
    if (op == Op.DELETE && after != null) {
      throw malformed("a delete has an after-image");
    }
    if ((op != Op.DELETE && op != Op.TRUNCATE && !Fields.isRow(after))
        || (before != null && !Fields.isRow(before))) {
      throw malformed("the change has no row image");
    }
  }

  /** Returns null for a record that is not about a row, and for a null value with no position. */
  static @Nullable Event of(SinkRecord record) {
    Object value = record.value();
    Object source = Fields.get(value, FieldName.SOURCE);
    if (!Fields.isRow(source) || !Fields.has(value, FieldName.OPERATION)) {
      return isHousekeeping(value) ? null : flattened(record);
    }
    String op = Fields.text(Fields.get(value, FieldName.OPERATION));
    boolean logicalMessage = op.equals("m");
    return logicalMessage
        ? null
        : new Event(
            operation(op),
            name -> Fields.get(source, name),
            Fields.get(value, FieldName.BEFORE),
            Fields.get(value, FieldName.AFTER),
            ALL_COLUMNS);
  }

  private static @Nullable Event flattened(SinkRecord record) {
    Object value = record.value();
    SourceBlock block =
        name -> {
          Object qualified = added(record, "__source_" + name);
          // A bare __ts_ms is the time at which Debezium handled the change.
          return qualified != null || name.startsWith("ts_")
              ? qualified
              : added(record, "__" + name);
        };
    if (Stream.of("lsn", "sequence", "pos", "connector")
        .allMatch(name -> block.get(name) == null)) {
      if (value == null) {
        return null;
      }
      if (Fields.isRow(Fields.get(Fields.get(value, "payload"), FieldName.SOURCE))) {
        throw new Stop(
            Code.INVALID_DELIVERY,
            "the change event is wrapped in a field called payload",
            Fields.has(value, "schema")
                ? "set schemas.enable=true on this connector's key and value converters"
                : "unwrap it with the transforms ExtractField$Value and, if keys are wrapped too, ExtractField$Key, with field=payload");
      }
      throw SourceBlock.noPosition();
    }
    boolean deleted = value == null || Fields.text(Fields.get(value, "__deleted")).equals("true");
    Op op =
        !block.text("op").isEmpty() ? operation(block.text("op")) : deleted ? Op.DELETE : Op.UPDATE;
    return op == Op.DELETE
        ? new Event(op, block, value, null, NOT_ADDED_BY_FLATTENING)
        : new Event(op, block, null, value, NOT_ADDED_BY_FLATTENING);
  }

  private static @Nullable Object added(SinkRecord record, String name) {
    Object field = Fields.get(record.value(), name);
    Header header = field == null ? record.headers().lastWithName(name) : null;
    Object value = header == null ? field : header.value();
    // The default header converter reads a sequence as a list.
    return value instanceof List<?> ? Literals.json(value) : value;
  }

  /** Heartbeats, schema changes and transaction boundaries. */
  private static boolean isHousekeeping(@Nullable Object value) {
    int fields =
        value instanceof Struct struct
            ? struct.schema().fields().size()
            : value instanceof Map<?, ?> map ? map.size() : 0;
    return (fields == 1 && Fields.has(value, FieldName.TIMESTAMP))
        || (Fields.has(value, "ddl") && Fields.isRow(Fields.get(value, FieldName.SOURCE)))
        || (Fields.has(value, "status")
            && Fields.has(value, "event_count")
            && Fields.has(value, "data_collections"));
  }

  private static Op operation(String code) {
    return switch (code) {
      case "c" -> Op.CREATE;
      case "u" -> Op.UPDATE;
      case "d" -> Op.DELETE;
      case "r" -> Op.READ;
      case "t" -> Op.TRUNCATE;
      default -> throw malformed("the operation is none of c, u, d, r and t");
    };
  }

  static Stop malformed(String problem) {
    return new Stop(
        Code.INVALID_DELIVERY,
        problem,
        "mend what wrote or transformed the record, then skip it or set errors.tolerance=all");
  }
}
