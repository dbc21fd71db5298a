package dev.pawl;

import dev.pawl.json.JsonReader;
import dev.pawl.json.UnreadableValue;
import dev.pawl.model.Release;
import java.util.HashMap;
import java.util.Map;
import org.apache.kafka.common.config.ConfigDef;
import org.apache.kafka.connect.components.Versioned;
import org.apache.kafka.connect.data.Schema;
import org.apache.kafka.connect.data.SchemaAndValue;
import org.apache.kafka.connect.errors.DataException;
import org.apache.kafka.connect.json.JsonConverter;
import org.apache.kafka.connect.storage.Converter;
import org.jspecify.annotations.Nullable;

/** Reads and writes {@code JsonConverter}'s format, faster, and without losing NULL or NaN. */
public final class PawlJsonConverter implements Converter, Versioned {
  private static final String SCHEMAS = "schemas.enable";

  /** Connect converts a task's records on the thread that runs the task. */
  private static final ThreadLocal<Boolean> ON_PAWL_TASK = ThreadLocal.withInitial(() -> false);

  private final JsonConverter writer = new JsonConverter();
  private final JsonReader reader = new JsonReader();
  private boolean schemas = true;

  @Override
  public String version() {
    return Release.version();
  }

  @Override
  public ConfigDef config() {
    return new ConfigDef()
        .define(
            SCHEMAS,
            ConfigDef.Type.BOOLEAN,
            true,
            ConfigDef.Importance.LOW,
            "Whether to write schemas, and to look for one in each record that is read.");
  }

  @Override
  public void configure(Map<String, ?> settings, boolean isKey) {
    schemas = Boolean.TRUE.equals(config().parse(settings).get(SCHEMAS));
    Map<String, Object> forWriter = new HashMap<>(settings);
    forWriter.put("replace.null.with.default", false);
    writer.configure(forWriter, isKey);
  }

  @Override
  public byte[] fromConnectData(String topic, @Nullable Schema schema, @Nullable Object value) {
    return writer.fromConnectData(topic, schema, value);
  }

  @Override
  public SchemaAndValue toConnectData(String topic, byte @Nullable [] value) {
    if (value == null) {
      return SchemaAndValue.NULL;
    }
    try {
      return reader.read(topic, value, schemas);
    } catch (DataException e) {
      if (!ON_PAWL_TASK.get()) {
        throw e;
      }
      return new SchemaAndValue(null, new UnreadableValue(String.valueOf(e.getMessage()), value));
    }
  }

  /**
   * While on, a record that cannot be read goes on to the task that runs on this thread. Connect
   * would fail without naming it, or drop it without a trace. Other connectors get the exception.
   */
  static void passFailuresToTask(boolean on) {
    ON_PAWL_TASK.set(on);
  }
}
