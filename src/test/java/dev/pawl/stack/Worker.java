package dev.pawl.stack;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.IOException;
import java.net.URI;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpResponse;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/** A distributed Connect worker in a JVM of its own, which knows Pawl only from the built zip. */
public final class Worker {
  public static final List<String> QUICK_START =
      List.of("-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC");
  public static final ObjectMapper JSON = new ObjectMapper();

  private static final HttpClient HTTP =
      HttpClient.newBuilder()
          .version(HttpClient.Version.HTTP_1_1)
          .proxy(HttpClient.Builder.NO_PROXY)
          .build();
  private static final int METRICS_PORT = Parts.freePort();
  private static Worker shared;

  /** How to run a worker. Those with one group form a cluster. */
  public record Spec(
      String name,
      String group,
      String kafka,
      List<String> plugins,
      List<String> jvmOptions,
      int commitMillis) {
    public static Spec of(String name, String... jvmOptions) {
      return new Spec(
          name,
          name,
          "kafka",
          List.of("debezium-postgres"),
          Stream.concat(QUICK_START.stream(), Stream.of(jvmOptions)).toList(),
          60_000);
    }

    public Spec inGroup(String other) {
      return new Spec(name, other, kafka, plugins, jvmOptions, commitMillis);
    }

    public Spec committingEvery(int millis) {
      return new Spec(name, group, kafka, plugins, jvmOptions, millis);
    }

    public Spec running(String otherKafka, String... otherPlugins) {
      return new Spec(name, group, otherKafka, List.of(otherPlugins), jvmOptions, commitMillis);
    }
  }

  private final Broker broker;
  private final Spec spec;
  private final int port = Parts.freePort();
  private final Path config;
  private Child process;

  public static synchronized Worker shared() {
    if (shared == null) {
      // An awkward zone and locale show any dependence on either.
      Spec spec =
          Spec.of(
              "worker",
              "-Xmx1g",
              "-Duser.timezone=America/New_York",
              "-Duser.language=de",
              "-Duser.country=DE",
              "-javaagent:%s=127.0.0.1:%s:%s"
                  .formatted(
                      Parts.fetch("jmx-exporter").resolve("jmx_prometheus_javaagent.jar"),
                      METRICS_PORT,
                      Path.of("monitoring", "jmx-exporter.yml").toAbsolutePath()));
      if (MySql.isInstalled()) {
        spec = spec.running("kafka", "debezium-postgres", "debezium-mysql");
      }
      shared = new Worker(Broker.shared(), spec).start();
    }
    return shared;
  }

  /** What Prometheus would get from the shared worker. */
  public static String scrape() {
    return Unchecked.get(
        () ->
            HTTP.send(
                    HttpRequest.newBuilder(
                            URI.create("http://127.0.0.1:" + METRICS_PORT + "/metrics"))
                        .build(),
                    HttpResponse.BodyHandlers.ofString())
                .body());
  }

  /** Takes further lines for the worker's properties. */
  public Worker(Broker broker, Spec spec, String... more) {
    this.broker = broker;
    this.spec = spec;
    config = Parts.scratch(spec.name()).resolve("worker.properties");
    String pluginPath =
        Stream.concat(Stream.of(Parts.pawl()), spec.plugins().stream().map(Parts::fetch))
            .map(folder -> folder.getParent().toString().replace('\\', '/'))
            .collect(Collectors.joining(","));
    String settings =
        """
        bootstrap.servers=%1$s
        group.id=%2$s
        config.storage.topic=%2$s-configs
        offset.storage.topic=%2$s-offsets
        status.storage.topic=%2$s-status
        config.storage.replication.factor=1
        offset.storage.replication.factor=1
        status.storage.replication.factor=1
        offset.storage.partitions=1
        status.storage.partitions=1
        key.converter=org.apache.kafka.connect.json.JsonConverter
        value.converter=org.apache.kafka.connect.json.JsonConverter
        listeners=http://127.0.0.1:%3$s
        plugin.path=%4$s
        plugin.discovery=service_load
        config.providers=env
        config.providers.env.class=org.apache.kafka.common.config.provider.EnvVarConfigProvider
        scheduled.rebalance.max.delay.ms=0
        session.timeout.ms=6000
        heartbeat.interval.ms=1000
        consumer.session.timeout.ms=6000
        consumer.heartbeat.interval.ms=1000
        consumer.fetch.max.wait.ms=100
        offset.flush.interval.ms=%5$s
        """
            .formatted(broker.address(), spec.group(), port, pluginPath, spec.commitMillis());
    Unchecked.get(() -> Files.writeString(config, settings + String.join("\n", more)));
  }

  public Worker start() {
    launch();
    Wait.until(
        "the worker is up",
        () -> {
          process.requireAlive();
          return send("GET", "/health", null)
              .map(response -> response.statusCode() == 200)
              .orElse(false);
        });
    return this;
  }

  /** Starts the process and does not wait for it. */
  public void launch() {
    Map<String, String> secrets =
        Map.of("PAWL_PASSWORD", Postgres.PASSWORD, "SOURCE_PASSWORD", Postgres.PASSWORD);
    process =
        Child.java(
            spec.name(),
            Parts.fetch(spec.kafka()),
            spec.jvmOptions(),
            secrets,
            "org.apache.kafka.connect.cli.ConnectDistributed",
            config.toString());
  }

  public Broker broker() {
    return broker;
  }

  public Child process() {
    return process;
  }

  public String url() {
    return "http://127.0.0.1:" + port;
  }

  public void freeze() {
    Child.signal("STOP", process.pid());
  }

  public void thaw() {
    Child.signal("CONT", process.pid());
  }

  /**
   * Calls the REST API, and tries again while the cluster rebalances. A refusal is an exception.
   */
  public JsonNode call(String method, String path, Object body) {
    long deadline = System.nanoTime() + Duration.ofSeconds(60).toNanos();
    while (true) {
      HttpResponse<String> response = send(method, path, body).orElse(null);
      if (response != null && response.statusCode() < 300) {
        return Unchecked.get(() -> JSON.readTree(response.body()));
      }
      boolean refused =
          response != null
              && (response.statusCode() == 400 || response.body().contains("The log of"));
      if (refused || System.nanoTime() > deadline) {
        throw new IllegalStateException(
            method + " " + path + ": " + (response == null ? "no answer" : response.body()));
      }
      Wait.millis(100);
    }
  }

  private Optional<HttpResponse<String>> send(String method, String path, Object body) {
    return Unchecked.get(
        () -> {
          HttpRequest request =
              HttpRequest.newBuilder(URI.create(url() + path))
                  .timeout(Duration.ofSeconds(40))
                  .header("Content-Type", "application/json")
                  .method(
                      method,
                      body == null
                          ? HttpRequest.BodyPublishers.noBody()
                          : HttpRequest.BodyPublishers.ofString(JSON.writeValueAsString(body)))
                  .build();
          try {
            return Optional.of(HTTP.send(request, HttpResponse.BodyHandlers.ofString()));
          } catch (IOException notListening) {
            return Optional.empty();
          }
        });
  }
}
