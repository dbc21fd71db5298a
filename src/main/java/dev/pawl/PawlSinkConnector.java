package dev.pawl;

import dev.pawl.core.Extent;
import dev.pawl.core.Partition;
import dev.pawl.core.Release;
import dev.pawl.delivery.Log;
import dev.pawl.delivery.SkippedRecords;
import dev.pawl.postgres.Db;
import dev.pawl.postgres.Format;
import dev.pawl.postgres.Skips;
import java.time.Duration;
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
    return PawlConfig.DEFINITION;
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
    try (Log log = new Log(config.kafka(), Duration.ofSeconds(15));
        Db db = Db.connect(config.address(), false, 15)) {
      Map<Partition, Extent> extents = log.extents(moves.keySet());
      extents.forEach(
          (partition, extent) -> {
            if (moves.getOrDefault(partition, 0L) > extent.end()) {
              throw new ConnectException(
                  "The log of %s ends at offset %s; a later one would skip records not yet written"
                      .formatted(partition, extent.end()));
            }
          });
      db.beginBatch();
      Format.install(db);
      // Past a transform that may change keys, a raw record does not show which row it is about.
      new Skips(db, config.connector(), log)
          .record(
              moves,
              extents,
              new Transforms(given).keepKeys()
                  ? new SkippedRecords(log, config.settings())
                  : (partition, from, to) -> Optional.empty());
      db.commit();
    }
    return true;
  }

  @Override
  public void stop() {}
}
