package dev.pawl.debezium;

import dev.pawl.model.Stop;
import dev.pawl.model.StopCode;
import dev.pawl.model.StopException;
import dev.pawl.source.Operation;
import dev.pawl.source.SourceBlock;
import dev.pawl.source.SourceDialect;
import dev.pawl.value.FieldAccess;
import dev.pawl.value.Literals;
import dev.pawl.value.RowImageReader;
import io.debezium.data.Envelope.FieldName;
import java.util.List;
import java.util.Objects;
import java.util.function.LongSupplier;
import java.util.function.Predicate;
import java.util.regex.Pattern;
import org.apache.kafka.connect.header.Header;
import org.apache.kafka.connect.sink.SinkRecord;
import org.jspecify.annotations.Nullable;

/**
 * The parts of a change event, whether it is Debezium's envelope or was flattened.
 *
 * @param columns tells the fields of an image that are columns of the table
 */
record ChangeEvent(
    Operation op,
    SourceBlock block,
    @Nullable Object before,
    @Nullable Object after,
    Predicate<String> columns) {
  /** Debezium's source block, with the time of the record around it. */
  private record Block(SourceBlock fields, LongSupplier whenHandled) implements SourceBlock {
    @Override
    public @Nullable Object get(String name) {
      return fields.get(name);
    }

    @Override
    public long handledAt() {
      return whenHandled.getAsLong();
    }
  }

  private static final Predicate<String> NOT_ADDED_BY_FLATTENING =
      Pattern.compile(
              "__(deleted|op|ts_[mun]s|transaction_\\w+|(source_)?(version|connector|name|ts_[mun]s|snapshot|db|sequence|schema|table|txId|lsn|xmin|origin|origin_lsn|server_id|gtid|file|pos|row|thread|query|(commit|change)_lsn|event_serial_no|(commit_)?scn|txSeq|commit_ts_ms|lcr_position))")
          .asMatchPredicate()
          .negate();

  void requireRows() {
    if (op == Operation.DELETE && after != null) {
      throw new StopException(malformed("a delete has an after-image"));
    }
    if ((op != Operation.DELETE && op != Operation.TRUNCATE && !FieldAccess.isRow(after))
        || (before != null && !FieldAccess.isRow(before))) {
      throw new StopException(malformed("the change has no row image"));
    }
  }

  /** Returns null for a record that is not about a row, and for a null value with no position. */
  static @Nullable ChangeEvent of(SinkRecord record, SourceDemands demands) {
    Object value = record.value();
    Object source = FieldAccess.get(value, FieldName.SOURCE);
    if (!FieldAccess.isRow(source) || !FieldAccess.has(value, FieldName.OPERATION)) {
      return isHousekeeping(value) ? null : flattened(record, demands);
    }
    String op = FieldAccess.text(FieldAccess.get(value, FieldName.OPERATION));
    boolean logicalMessage = op.equals("m");
    return logicalMessage
        ? null
        : new ChangeEvent(
            operation(op),
            new Block(
                name -> FieldAccess.get(source, name),
                ((SourceBlock) name -> FieldAccess.get(value, name))::time),
            FieldAccess.get(value, FieldName.BEFORE),
            FieldAccess.get(value, FieldName.AFTER),
            RowImageReader.EVERY_FIELD);
  }

  private static @Nullable ChangeEvent flattened(SinkRecord record, SourceDemands demands) {
    Object value = record.value();
    SourceBlock fields =
        name -> {
          Object qualified = added(record, "__source_" + name);
          // A bare __ts_ms is the time at which Debezium handled the change.
          return qualified != null || name.startsWith("ts_")
              ? qualified
              : added(record, "__" + name);
        };
    SourceBlock block =
        new Block(fields, () -> 1000 * Objects.requireNonNullElse(record.timestamp(), 0L));
    if (!SourceDialect.recognises(block)) {
      if (value == null) {
        return null;
      }
      requireNoWrapper(value);
      if (demands.positions() || !FieldAccess.isRow(value)) {
        throw new StopException(noPosition());
      }
    }
    boolean deleted =
        value == null || FieldAccess.text(FieldAccess.get(value, "__deleted")).equals("true");
    Operation op =
        !block.text("op").isEmpty()
            ? operation(block.text("op"))
            : deleted ? Operation.DELETE : Operation.UPDATE;
    return op == Operation.DELETE
        ? new ChangeEvent(op, block, value, null, NOT_ADDED_BY_FLATTENING)
        : new ChangeEvent(op, block, null, value, NOT_ADDED_BY_FLATTENING);
  }

  private static void requireNoWrapper(Object value) {
    if (FieldAccess.has(value, "specversion")
        && FieldAccess.text(FieldAccess.get(value, "type")).startsWith("io.debezium.")) {
      throw new StopException(
          new Stop(
              StopCode.UNSUPPORTED_BY_SOURCE,
              "the record is in the CloudEvents format, which Pawl does not read",
              "have the source write a topic with JsonConverter or an Avro converter, in place of CloudEventsConverter"));
    }
    if (FieldAccess.isRow(FieldAccess.get(FieldAccess.get(value, "payload"), FieldName.SOURCE))) {
      throw new StopException(
          new Stop(
              StopCode.INVALID_DELIVERY,
              "the change event is wrapped in a field called payload",
              FieldAccess.has(value, "schema")
                  ? "set schemas.enable=true on this connector's key and value converters"
                  : "unwrap it with the transforms ExtractField$Value and, if keys are wrapped too, ExtractField$Key, with field=payload"));
    }
  }

  boolean isEnvelope() {
    return columns.equals(RowImageReader.EVERY_FIELD);
  }

  /**
   * See {@link ChangeSource#tellsInserts}. Only a flattened record has its operation in its block.
   */
  boolean tellsInserts() {
    return isEnvelope() || block.get("op") != null;
  }

  private static @Nullable Object added(SinkRecord record, String name) {
    Object field = FieldAccess.get(record.value(), name);
    Header header = field == null ? record.headers().lastWithName(name) : null;
    Object value = header == null ? field : header.value();
    // The default header converter reads a sequence as a list.
    return value instanceof List<?> ? Literals.json(value) : value;
  }

  /** Heartbeats, schema changes and transaction boundaries. */
  private static boolean isHousekeeping(@Nullable Object value) {
    return (FieldAccess.size(value) == 1 && FieldAccess.has(value, FieldName.TIMESTAMP))
        || (FieldAccess.has(value, "ddl")
            && FieldAccess.isRow(FieldAccess.get(value, FieldName.SOURCE)))
        || (FieldAccess.has(value, "status")
            && FieldAccess.has(value, "event_count")
            && FieldAccess.has(value, "data_collections"));
  }

  private static Operation operation(String code) {
    return switch (code) {
      case "c" -> Operation.CREATE;
      case "u" -> Operation.UPDATE;
      case "d" -> Operation.DELETE;
      case "r" -> Operation.READ;
      case "t" -> Operation.TRUNCATE;
      default -> throw new StopException(malformed("the operation is none of c, u, d, r and t"));
    };
  }

  static Stop noPosition() {
    return new Stop(
        StopCode.INVALID_DELIVERY,
        "the record has no source position, so it is not a change event that can be ordered",
        "send Debezium's whole envelope, or give ExtractNewRecordState "
            + SourceDialect.FLATTENED_FIELDS
            + "; for a topic that you cannot change, set position.mode=offset");
  }

  static Stop malformed(String problem) {
    return new Stop(
        StopCode.INVALID_DELIVERY,
        problem,
        "fix what wrote or transformed the record, then skip it or set errors.tolerance=all");
  }
}
