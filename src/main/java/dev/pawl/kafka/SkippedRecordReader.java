package dev.pawl.kafka;

import dev.pawl.debezium.RecordDecoder;
import dev.pawl.json.JsonReader;
import dev.pawl.json.UnreadableValue;
import dev.pawl.model.DecodedRecord;
import dev.pawl.model.Partition;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import org.apache.kafka.connect.data.SchemaAndValue;
import org.apache.kafka.connect.errors.DataException;
import org.apache.kafka.connect.sink.SinkRecord;
import org.jspecify.annotations.Nullable;

/** Reads the records that an operator skips, so that only their own keys need guarding. */
public record SkippedRecordReader(KafkaMetadata kafka, RecordDecoder decoder) {
  /** A larger skip is not one of bad records, and would outlast the request that asks for it. */
  private static final int MAX_RECORDS = 10_000;

  /** Returns nothing if it cannot tell what all the records of the range are. */
  public Optional<List<DecodedRecord>> read(Partition partition, long from, long to) {
    if (to - from > MAX_RECORDS) {
      return Optional.empty();
    }
    JsonReader keys = new JsonReader();
    JsonReader values = new JsonReader();

    List<DecodedRecord> records = new ArrayList<>();
    boolean whole =
        kafka.read(
            partition,
            from,
            to,
            raw -> {
              SchemaAndValue key = parse(keys, raw.key());
              SchemaAndValue value = parse(values, raw.value());
              SinkRecord record =
                  new SinkRecord(
                      raw.topic(),
                      raw.partition(),
                      key.schema(),
                      key.value(),
                      value.schema(),
                      value.value(),
                      raw.offset(),
                      raw.timestamp(),
                      raw.timestampType());
              records.add(decoder.decode(record, partition, 0, false).withoutRows());
            });
    return whole ? Optional.of(records) : Optional.empty();
  }

  private static SchemaAndValue parse(JsonReader reader, byte @Nullable [] bytes) {
    if (bytes == null) {
      return SchemaAndValue.NULL;
    }
    try {
      return reader.read("", bytes, true);
    } catch (DataException e) {
      return new SchemaAndValue(null, new UnreadableValue("", bytes));
    }
  }
}
