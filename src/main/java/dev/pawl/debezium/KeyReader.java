package dev.pawl.debezium;

import dev.pawl.model.ChangeSource;
import dev.pawl.model.RowImage;
import dev.pawl.model.Shape;
import dev.pawl.model.Stop;
import dev.pawl.model.StopCode;
import dev.pawl.model.StopException;
import dev.pawl.source.SourceTraits;
import dev.pawl.value.FieldAccess;
import dev.pawl.value.RowImageReader;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeSet;
import org.apache.kafka.connect.data.Struct;
import org.apache.kafka.connect.sink.SinkRecord;
import org.jspecify.annotations.Nullable;

/** Reads a change's key: the record's own, or else the columns that `key.fields` names. */
record KeyReader(RowImageReader images, KeyFields keyFields) {
  static final RowImage NONE = new RowImage(new Shape(List.of()), new String[0]);

  /** A key whose fields a transform has all taken away counts as none. */
  static boolean hasKey(SinkRecord record) {
    return record.key() != null && FieldAccess.size(record.key()) != 0;
  }

  static boolean hasNamedKey(SinkRecord record) {
    return FieldAccess.size(record.key()) > 0;
  }

  RowImage of(SinkRecord record, ChangeSource source, @Nullable Object row) {
    if (!hasNamedKey(record)) {
      return in(row, source, keyFields.of(source));
    }
    if (record.key() instanceof Map<?, ?>
        && row instanceof Struct
        && FieldAccess.names(record.key()).stream().allMatch(name -> FieldAccess.has(row, name))) {
      // The row has the types that the key lacks.
      return in(row, source, new KeyFields.Columns(Set.copyOf(FieldAccess.names(record.key()))));
    }
    return own(record, source.traits());
  }

  RowImage own(SinkRecord record, SourceTraits kind) {
    return whole(images.readKey(record.key(), kind, RowImageReader.EVERY_FIELD));
  }

  private RowImage in(@Nullable Object row, ChangeSource source, KeyFields.Columns columns) {
    RowImageReader.Read key = row == null ? null : images.readKey(row, source.traits(), columns);
    if (key == null || key.image().values().length != columns.names().size()) {
      throw new StopException(
          KeyFields.missing(
              "a record of "
                  + source.target()
                  + " lacks the key columns "
                  + String.join(", ", new TreeSet<>(columns.names()))));
    }
    return whole(key);
  }

  private static RowImage whole(RowImageReader.Read read) {
    Stop valueError = read.valueError("the key");
    if (valueError != null) {
      throw new StopException(valueError);
    }
    RowImage key = read.image();

    for (int i = 0; i < key.values().length; i++) {
      if (key.values()[i] == null || RowImage.UNCHANGED.equals(key.values()[i])) {
        throw new StopException(
            new Stop(
                StopCode.INVALID_DELIVERY,
                "key column " + key.shape().names().get(i) + " is null",
                "use key columns that are never null and are in the source's replica identity, then skip this record"));
      }
    }
    return key;
  }
}
