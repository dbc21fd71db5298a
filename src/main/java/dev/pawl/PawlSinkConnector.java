package dev.pawl;

import dev.pawl.checkpoint.LogRange;
import dev.pawl.debezium.RecordDecoder;
import dev.pawl.kafka.KafkaMetadata;
import dev.pawl.kafka.SkippedRecordReader;
import dev.pawl.model.Clock;
import dev.pawl.model.Partition;
import dev.pawl.model.Release;
import dev.pawl.postgres.MetadataSchema;
import dev.pawl.postgres.SkipRecorder;
import dev.pawl.postgres.jdbc.Db;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.config.Config;
import org.apache.kafka.common.config.ConfigDef;
import org.apache.kafka.connect.connector.Task;
import org.apache.kafka.connect.errors.ConnectException;
import org.apache.kafka.connect.sink.SinkConnector;
import org.jspecify.annotations.Nullable;

/** Applies Debezium's change events to PostgreSQL so that no row ever moves backwards. */
public final class PawlSinkConnector extends SinkConnector {
  private Map<String, String> settings = Map.of();

  @Override
  public String version() {
    return Release.version();
  }

  @Override
  public ConfigDef config() {
    return SettingDefinitions.ALL;
  }

  @Override
  public Config validate(Map<String, String> proposed) {
    return new Validation(proposed).withConnections().result();
  }

  @Override
  public void start(Map<String, String> given) {
    new Validation(given).requireValid();
    settings = given;
  }

  @Override
  public Class<? extends Task> taskClass() {
    return PawlSinkTask.class;
  }

  @Override
  public List<Map<String, String>> taskConfigs(int maxTasks) {
    List<Map<String, String>> tasks = new ArrayList<>();
    for (int task = 0; task < maxTasks; task++) {
      tasks.add(new HashMap<>(settings));
      tasks.get(task).put(PawlConfig.TASK_NUMBER, Integer.toString(task));
    }
    return tasks;
  }

  /** A move back is a replay, and needs nothing here. A move forward is a skip, and is recorded. */
  @Override
  public boolean alterOffsets(
      Map<String, String> given, Map<TopicPartition, @Nullable Long> offsets) {
    Map<Partition, Long> moves = new HashMap<>();
    offsets.forEach(
        (name, offset) ->
            Optional.ofNullable(offset)
                .ifPresent(to -> moves.put(new Partition(name.topic(), name.partition()), to)));
    if (moves.isEmpty()) {
      return true;
    }
    PawlConfig config = new PawlConfig(given);
    try (KafkaMetadata log = config.connectToKafka();
        Db db = Db.connect(config.address(), false, 15)) {
      Map<Partition, LogRange> extents = log.extents(moves.keySet());
      extents.forEach(
          (partition, extent) -> {
            if (moves.getOrDefault(partition, 0L) > extent.end()) {
              throw new ConnectException(
                  "The log of %s ends at offset %s; a later one would skip records not yet written"
                      .formatted(partition, extent.end()));
            }
          });
      db.beginBatch();
      MetadataSchema.install(db);
      // Past a transform that may change keys, a raw record does not show which row it is about.
      new SkipRecorder(db, config.connector(), log)
          .record(
              moves,
              extents,
              new Transforms(given).keepKeys()
                  ? new SkippedRecordReader(
                          log, new RecordDecoder(config.settings().decoding(), Clock.SYSTEM))
                      ::read
                  : (partition, from, to) -> Optional.empty(),
              Clock.SYSTEM.millis());
      db.commit();
    }
    return true;
  }

  @Override
  public void stop() {}
}
