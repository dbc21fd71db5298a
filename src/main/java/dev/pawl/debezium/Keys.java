package dev.pawl.debezium;

import dev.pawl.core.Code;
import dev.pawl.core.Image;
import dev.pawl.core.Shape;
import dev.pawl.core.Source;
import dev.pawl.core.Stop;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.stream.Collectors;
import org.apache.kafka.connect.data.Struct;
import org.apache.kafka.connect.sink.SinkRecord;
import org.jspecify.annotations.Nullable;

/** Reads a change's key: the record's own, or else the columns that `key.fields` names. */
record Keys(Images images, KeyFields keyFields) {
  static final Image NONE = new Image(new Shape(List.of()), new String[0]);

  Image of(SinkRecord record, Source source, @Nullable Object row) {
    if (record.key() instanceof Map<?, ?> names && row instanceof Struct) {
      // The row has the types that the key lacks.
      Set<String> columns =
          names.keySet().stream().map(String::valueOf).collect(Collectors.toSet());
      return in(row, source, new KeyFields.Columns(columns));
    }
    return Fields.isRow(record.key())
        ? own(record, source.kind())
        : in(row, source, keyFields.of(source));
  }

  Image own(SinkRecord record, Source.Kind kind) {
    return whole(images.read(record.key(), kind, Event.ALL_COLUMNS));
  }

  private Image in(@Nullable Object row, Source source, KeyFields.Columns columns) {
    Images.Read key = row == null ? null : images.read(row, source.kind(), columns);
    if (key == null || key.image().values().length != columns.names().size()) {
      throw KeyFields.missing(
          "a record of " + source.target() + " lacks the key columns " + columns.names());
    }
    return whole(key);
  }

  private static Image whole(Images.Read read) {
    Stop flaw = read.flaw("the key");
    if (flaw != null) {
      throw flaw;
    }
    Image key = read.image();
    if (key.values().length == 0) {
      throw KeyFields.missing("the record's key has no fields");
    }
    for (int i = 0; i < key.values().length; i++) {
      if (key.values()[i] == null || Image.UNCHANGED.equals(key.values()[i])) {
        throw new Stop(
            Code.INVALID_DELIVERY,
            "key column " + key.shape().names().get(i) + " is null",
            "use key columns that are never null and are in the source's replica identity, then skip this record");
      }
    }
    return key;
  }
}
