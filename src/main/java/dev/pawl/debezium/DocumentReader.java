package dev.pawl.debezium;

import dev.pawl.json.Json;
import dev.pawl.model.Change;
import dev.pawl.model.ChangeSource;
import dev.pawl.model.FieldLists;
import dev.pawl.model.RowImage;
import dev.pawl.model.Stop;
import dev.pawl.model.StopCode;
import dev.pawl.model.StopException;
import dev.pawl.source.Operation;
import dev.pawl.source.SourceStamp;
import dev.pawl.value.FieldAccess;
import dev.pawl.value.RowImageReader;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.regex.Pattern;
import org.apache.kafka.connect.data.Schema;
import org.apache.kafka.connect.data.SchemaBuilder;
import org.apache.kafka.connect.data.Struct;
import org.apache.kafka.connect.sink.SinkRecord;
import org.jspecify.annotations.Nullable;

/**
 * Reads a change of a collection as one of a table with the columns `_id` and `document`. The id
 * stays the JSON text that the record's key has, so 7 and "7" are two keys.
 */
final class DocumentReader {
  static final String ID = "_id";
  private static final String ID_IN_KEY = "id";
  private static final String DOCUMENT = "document";
  private static final Schema ROW =
      SchemaBuilder.struct()
          .field(ID, Schema.OPTIONAL_STRING_SCHEMA)
          .field(
              DOCUMENT, SchemaBuilder.string().name(io.debezium.data.Json.LOGICAL_NAME).optional())
          .build();

  /** A string, or a double that Debezium writes bare and jsonb would refuse or lose. */
  private static final Pattern ODD_DOUBLE =
      Pattern.compile("\"(?:[^\"\\\\]++|\\\\.)*+\"|(NaN|-?Infinity|-0\\.0(?!\\d))");

  private final RowImageReader images;
  private final Map<List<String>, Schema> keySchemas = new HashMap<>();

  DocumentReader(RowImageReader images) {
    this.images = images;
  }

  Change change(SinkRecord record, ChangeEvent event, ChangeSource source, SourceStamp stamp) {
    if (!(FieldAccess.get(record.key(), ID_IN_KEY) instanceof String id)) {
      throw new StopException(
          new Stop(
              StopCode.MISSING_KEY,
              "a record of " + source.target() + " has no key with the field id",
              "leave the key as Debezium sends it, and read it with a converter that gives its fields"));
    }
    RowImage key =
        images.readKey(key(record.key()), source.traits(), RowImageReader.EVERY_FIELD).image();
    if (!source.fields().excluded().isEmpty()
        && Json.read(withoutOddDoubles(id), Object.class) instanceof Map<?, ?> parts
        && removeExcluded(parts, ID + ".", source.fields())) {
      throw new StopException(
          new Stop(
              StopCode.EXCLUDED_COLUMN,
              "field.exclude.list names a field that is part of the _id of " + source.target(),
              "take it off the list, or write the entry as database.collection:field for other collections only"));
    }
    Struct row = new Struct(ROW).put(ID, id);
    if (event.after() instanceof String document && event.op() != Operation.DELETE) {
      RowImageReader.Read read =
          images.readWhole(row.put(DOCUMENT, storable(document, source.fields())), source.traits());
      return new Change(
          event.op(),
          source,
          stamp,
          key,
          read.image(),
          null,
          false,
          (int) read.image().hash(),
          read.valueError(source.target()),
          null);
    }
    if (event.after() != null
        || (event.op() != Operation.DELETE && event.op() != Operation.UPDATE)) {
      throw new StopException(ChangeEvent.malformed("the change has no document"));
    }

    RowImage bare = images.readWhole(row, source.traits()).image();
    return new Change(event.op(), source, stamp, key, null, bare, false, 0, null, null);
  }

  /** A router may have added a field of its own. */
  private Struct key(Object sent) {
    List<String> names = FieldAccess.names(sent);
    Struct key =
        new Struct(
            keySchemas.computeIfAbsent(
                names,
                absent -> {
                  SchemaBuilder schema = SchemaBuilder.struct();
                  names.forEach(name -> schema.field(column(name), Schema.OPTIONAL_STRING_SCHEMA));
                  return schema.build();
                }));
    names.forEach(name -> key.put(column(name), FieldAccess.text(FieldAccess.get(sent, name))));
    return key;
  }

  private static String column(String keyField) {
    return keyField.equals(ID_IN_KEY) ? ID : keyField;
  }

  private static String withoutOddDoubles(String json) {
    return json.contains("NaN") || json.contains("Infinity") || json.contains("-0.0")
        ? ODD_DOUBLE
            .matcher(json)
            .replaceAll(match -> match.group(1) == null ? "$0" : "{\"\\$numberDouble\": \"$1\"}")
        : json;
  }

  private static String storable(String document, FieldLists.Filter filter) {
    String json = withoutOddDoubles(document);
    if (filter.equals(FieldLists.Filter.ALL)) {
      return json;
    }
    Map<?, ?> fields = Json.read(json, Map.class);
    removeExcluded(fields, "", filter);
    keepIncluded(fields, "", filter);
    return Json.write(fields);
  }

  /**
   * An entry excludes a field of its name at any depth, or the one at its path. Returns whether any
   * did.
   */
  private static boolean removeExcluded(
      @Nullable Object value, String path, FieldLists.Filter filter) {
    boolean removed = false;
    if (value instanceof Map<?, ?> fields) {
      removed =
          fields
              .keySet()
              .removeIf(name -> filter.excludes(name.toString()) || filter.excludes(path + name));
      for (Map.Entry<?, ?> field : fields.entrySet()) {
        removed |= removeExcluded(field.getValue(), path + field.getKey() + ".", filter);
      }
    } else if (value instanceof List<?> elements) {
      for (Object element : elements) {
        removed |= removeExcluded(element, path, filter);
      }
    }
    return removed;
  }

  /** Returns false for a value that has no fields to choose among. */
  private static boolean keepIncluded(
      @Nullable Object value, String path, FieldLists.Filter filter) {
    if (value instanceof Map<?, ?> fields) {
      fields
          .entrySet()
          .removeIf(
              field ->
                  !filter.keeps(path + field.getKey())
                      && !(filter.includesWithin(path + field.getKey())
                          && keepIncluded(field.getValue(), path + field.getKey() + ".", filter)));
    } else if (value instanceof List<?> elements) {
      elements.removeIf(element -> !keepIncluded(element, path, filter));
    }
    return value instanceof Map || value instanceof List;
  }
}
