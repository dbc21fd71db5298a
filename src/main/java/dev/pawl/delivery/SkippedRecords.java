package dev.pawl.delivery;

import dev.pawl.core.Entry;
import dev.pawl.core.Partition;
import dev.pawl.core.Unreadable;
import dev.pawl.debezium.Decoder;
import dev.pawl.json.JsonReader;
import dev.pawl.postgres.Skips;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import org.apache.kafka.connect.data.SchemaAndValue;
import org.apache.kafka.connect.errors.DataException;
import org.apache.kafka.connect.sink.SinkRecord;
import org.jspecify.annotations.Nullable;

/** Reads the records that an operator skips, so that only their own keys need guarding. */
public record SkippedRecords(Log log, Settings settings) implements Skips.Reader {
  /** A larger skip is not one of bad records, and would outlast the request that asks for it. */
  private static final int MAX_RECORDS = 10_000;

  @Override
  public Optional<List<Entry>> read(Partition partition, long from, long to) {
    if (to - from > MAX_RECORDS) {
      return Optional.empty();
    }
    JsonReader keys = new JsonReader();
    JsonReader values = new JsonReader();
    Decoder decoder = new Decoder(settings.decoding());
    List<Entry> entries = new ArrayList<>();
    boolean whole =
        log.read(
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
              entries.add(decoder.decode(record, partition, 0, false).withoutRows());
            });
    return whole ? Optional.of(entries) : Optional.empty();
  }

  private static SchemaAndValue parse(JsonReader reader, byte @Nullable [] bytes) {
    if (bytes == null) {
      return SchemaAndValue.NULL;
    }
    try {
      return reader.read("", bytes, true);
    } catch (DataException e) {
      return new SchemaAndValue(null, new Unreadable("", bytes));
    }
  }
}
