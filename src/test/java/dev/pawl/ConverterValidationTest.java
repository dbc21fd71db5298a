package dev.pawl;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.Map;
import java.util.stream.Stream;
import org.apache.kafka.common.config.ConfigValue;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** Settings that would lose values on the way in. These checks need no connection. */
class ConverterValidationTest {

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      textBlock =
          """
          io.apicurio.registry.utils.converter.ExtJsonConverter | history.enabled                           | false | value.converter
          io.apicurio.registry.utils.converter.ExtJsonConverter | value.converter.replace.null.with.default | false |
          io.apicurio.registry.utils.converter.AvroConverter    | history.enabled                           | false |
          io.confluent.connect.avro.AvroConverter               | value.converter.connect.meta.data         | false | value.converter.connect.meta.data
          dev.pawl.PawlJsonConverter                            | snapshot.reconcile                        | true  | position.mode
          dev.pawl.PawlJsonConverter                            | transaction.topic                         | t     | position.mode
          """)
  void theSettingAtFaultIsNamed(String converter, String name, String value, String blamed) {
    Map<String, String> settings =
        Map.of(
            "connection.url",
            "jdbc:postgresql://unused/x",
            "kafka.bootstrap.servers",
            "unused:1",
            "position.mode",
            "offset",
            "value.converter",
            converter,
            name,
            value);
    assertThat(
            new Validation(settings)
                .result().configValues().stream()
                    .filter(setting -> !setting.errorMessages().isEmpty())
                    .map(ConfigValue::name))
        .containsExactlyElementsOf(Stream.ofNullable(blamed).toList());
  }
}
