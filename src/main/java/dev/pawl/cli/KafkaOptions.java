package dev.pawl.cli;

import dev.pawl.kafka.AdminKafkaMetadata;
import java.io.IOException;
import java.io.StringReader;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.Optional;
import java.util.Properties;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Option;

/** The options that name the brokers. */
final class KafkaOptions {
  @Option(
      names = {"--bootstrap-servers", "--bootstrap-server"},
      paramLabel = "HOST:PORT",
      description = "The brokers that hold the topics.")
  @Nullable String brokers;

  @Option(
      names = "--command-config",
      paramLabel = "FILE",
      description = "A properties file of further Kafka client settings.")
  @Nullable Path clientSettings;

  boolean isGiven() {
    return brokers != null || clientSettings != null;
  }

  AdminKafkaMetadata open() throws IOException {
    Properties kafka = new Properties();
    if (clientSettings != null) {
      kafka.load(new StringReader(Files.readString(clientSettings)));
    }
    Optional.ofNullable(brokers).ifPresent(servers -> kafka.put("bootstrap.servers", servers));
    return new AdminKafkaMetadata(
        kafka.stringPropertyNames().stream()
            .collect(Collectors.toMap(name -> name, kafka::getProperty)),
        Duration.ofSeconds(10));
  }
}
