package dev.pawl.kafka;

import dev.pawl.json.JsonReader;
import java.util.Map;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.common.errors.RetriableException;
import org.apache.kafka.common.utils.Utils;
import org.apache.kafka.connect.errors.DataException;
import org.apache.kafka.connect.storage.Converter;
import org.jspecify.annotations.Nullable;

/**
 * Reads the values of a topic that Connect does not deliver, with the connector's own converter.
 */
public final class TopicValueReader implements AutoCloseable {

  /** The connector's `value.converter` and its settings. */
  public record Options(String converter, Map<String, Object> settings) {}

  private final Options options;
  private final JsonReader json = new JsonReader();
  private @Nullable Converter converter;

  TopicValueReader(Options options) {
    this.options = options;
  }

  /** Throws a {@link DataException} that does not quote the record, if that cannot be read. */
  @Nullable Object read(ConsumerRecord<byte[], byte[]> record) {
    // Such a topic can be JSON whatever the connector's topics are.
    if (record.value().length > 0 && record.value()[0] == '{') {
      return json.read(record.topic(), record.value(), true).value();
    }
    Thread thread = Thread.currentThread();
    ClassLoader own = thread.getContextClassLoader();
    try {
      // The worker's loader, which is the parent of Pawl's, finds any plugin by its name or alias.
      Class<? extends Converter> type =
          getClass().getClassLoader().loadClass(options.converter()).asSubclass(Converter.class);
      thread.setContextClassLoader(type.getClassLoader());
      if (converter == null) {
        Converter made = type.getConstructor().newInstance();
        made.configure(options.settings(), false);
        converter = made;
      }
      return converter.toConnectData(record.topic(), record.headers(), record.value()).value();
    } catch (RetriableException e) {
      throw e;
    } catch (ReflectiveOperationException | RuntimeException e) {
      throw new DataException(options.converter() + " failed with " + e.getClass().getSimpleName());
    } finally {
      thread.setContextClassLoader(own);
    }
  }

  @Override
  public void close() {
    // A converter has had to be closeable only since Kafka 4.1.
    Utils.maybeCloseQuietly(converter, "the converter of transaction.topic");
  }
}
