package dev.pawl.debezium;

import dev.pawl.model.FieldLists;
import dev.pawl.value.FieldAccess;
import dev.pawl.value.Literals;
import io.debezium.data.Envelope.FieldName;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.function.Predicate;
import java.util.regex.Pattern;
import org.apache.kafka.connect.sink.SinkRecord;
import org.jspecify.annotations.Nullable;

/** Writes a record as JSON, for a person to read in `pawl.rejected`. */
final class RecordDescriber {
  /** These have the statement that made the change, values and all. */
  private static final Pattern STATEMENT = Pattern.compile("(__(source_)?)?(query|redo_sql)");

  private RecordDescriber() {}

  static String describeKey(SinkRecord record) {
    return json(record, "left out, since it may hold an excluded field");
  }

  static String describe(SinkRecord record, FieldLists.Filter filter) {
    Object value = record.value();
    if (value != null && !filter.equals(FieldLists.Filter.ALL)) {
      value =
          FieldAccess.isRow(FieldAccess.get(value, FieldName.SOURCE))
                  && FieldAccess.has(value, FieldName.OPERATION)
              ? filteredEnvelope(value, filter)
              : only(value, name -> filter.keeps(name) && !STATEMENT.matcher(name).matches());
    }
    return json(record, value);
  }

  private static String json(SinkRecord record, @Nullable Object value) {
    return "{\"key\":" + Literals.json(record.key()) + ",\"value\":" + Literals.json(value) + "}";
  }

  private static Object filteredEnvelope(Object envelope, FieldLists.Filter filter) {
    Map<String, @Nullable Object> kept = new LinkedHashMap<>();
    kept.put(FieldName.BEFORE, only(FieldAccess.get(envelope, FieldName.BEFORE), filter::keeps));
    kept.put(FieldName.AFTER, only(FieldAccess.get(envelope, FieldName.AFTER), filter::keeps));
    kept.put(
        FieldName.SOURCE,
        only(FieldAccess.get(envelope, FieldName.SOURCE), STATEMENT.asMatchPredicate().negate()));
    kept.put(FieldName.OPERATION, FieldAccess.get(envelope, FieldName.OPERATION));
    return kept;
  }

  private static @Nullable Object only(@Nullable Object row, Predicate<String> names) {
    Map<String, @Nullable Object> kept = new LinkedHashMap<>();
    FieldAccess.names(row).stream()
        .filter(names)
        .forEach(name -> kept.put(name, FieldAccess.get(row, name)));
    return FieldAccess.isRow(row) ? kept : null;
  }
}
