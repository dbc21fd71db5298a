package dev.pawl.stack;

import com.fasterxml.jackson.databind.JsonNode;
import java.nio.file.Path;
import java.time.Duration;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.TreeMap;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.stream.Collectors;
import org.apache.kafka.common.TopicPartition;

/**
 * A connector, driven over REST as its users drive it. Its settings start from the example files.
 */
public final class Connector implements AutoCloseable {
  private static final AtomicInteger NUMBERS = new AtomicInteger();

  public final String name;
  public final Map<String, String> settings;
  private Worker worker;
  private boolean deployed;

  public Connector(Worker worker, String name, Map<String, String> settings) {
    this.worker = worker;
    this.name = name;
    this.settings = new HashMap<>(settings);
  }

  /** A topic prefix that no other test has. */
  public static String newPrefix() {
    return "p" + NUMBERS.incrementAndGet();
  }

  /** Makes this Debezium's own JDBC sink, which upserts by the record's key and deletes. */
  public Connector asJdbcSink(String user) {
    String json = "org.apache.kafka.connect.json.JsonConverter";
    return with(
            "connector.class",
            "io.debezium.connector.jdbc.JdbcSinkConnector",
            "connection.username",
            user,
            "key.converter",
            json,
            "value.converter",
            json)
        .with("insert.mode", "upsert", "primary.key.mode", "record_key", "delete.enabled", "true");
  }

  /** Pawl, reading every topic under a prefix. */
  public static Connector sink(Worker worker, String prefix, Database target) {
    return new Connector(worker, prefix + "-sink" + NUMBERS.incrementAndGet(), example("sink"))
        .with(
            "topics.regex",
            prefix + "\\..*",
            "connection.url",
            target.url(),
            "connection.user",
            "postgres",
            "kafka.bootstrap.servers",
            worker.broker().address())
        .with("consumer.override.metadata.max.age.ms", "1000", "hold.grace.ms", "1500");
  }

  /** Debezium, writing a PostgreSQL database to topics under a prefix. */
  public static Connector source(Worker worker, String prefix, Database source) {
    return new Connector(worker, prefix + "-source", example("source"))
        .with(
            "database.hostname",
            source.host(),
            "database.port",
            Integer.toString(source.port()),
            "database.dbname",
            source.name())
        .with("topic.prefix", prefix, "slot.name", prefix, "poll.interval.ms", "20");
  }

  public static Map<String, String> example(String which) {
    return texts(
        Unchecked.get(
                () -> Worker.JSON.readTree(Path.of("connector-config", which + ".json").toFile()))
            .get("config"));
  }

  public static Map<String, String> texts(JsonNode object) {
    return object.properties().stream()
        .collect(Collectors.toMap(Map.Entry::getKey, field -> field.getValue().asText()));
  }

  /** Sets names and values in turn; a null value removes the setting. */
  public Connector with(String... pairs) {
    for (int i = 0; i < pairs.length; i += 2) {
      settings.put(pairs[i], pairs[i + 1]);
    }
    settings.values().removeIf(Objects::isNull);
    return this;
  }

  /** Makes a source read the database `shop` of a MySQL server. */
  public Connector reading(MySql mysql) {
    return with(
            "connector.class",
            "io.debezium.connector.mysql.MySqlConnector",
            "database.hostname",
            "127.0.0.1",
            "database.port",
            Integer.toString(mysql.port))
        .with(
            "database.user",
            "root",
            "database.password",
            "",
            "database.dbname",
            null,
            "database.server.id",
            "77",
            "database.include.list",
            "shop")
        .with(
            "schema.history.internal.kafka.bootstrap.servers",
            worker.broker().address(),
            "schema.history.internal.kafka.topic",
            "ddl-" + name);
  }

  /** Makes a source read a MongoDB server. */
  public Connector reading(Mongo mongo) {
    settings.keySet().removeIf(name -> name.startsWith("database.") || name.startsWith("column."));
    return with(
        "connector.class",
        "io.debezium.connector.mongodb.MongoDbConnector",
        "mongodb.connection.string",
        mongo.url());
  }

  public void via(Worker other) {
    worker = other;
  }

  /** Creates the connector, or gives it its changed settings. */
  public Connector deploy() {
    call("PUT", "/config", settings);
    deployed = true;
    return this;
  }

  /** The errors that the validate endpoint finds, by setting. */
  public Map<String, String> validate() {
    Map<String, String> proposed = new HashMap<>(settings);
    proposed.put("name", name);
    Map<String, String> errors = new TreeMap<>();
    for (JsonNode config :
        worker
            .call("PUT", "/connector-plugins/PawlSinkConnector/config/validate", proposed)
            .get("configs")) {
      config
          .at("/value/errors")
          .forEach(
              error ->
                  errors.merge(config.at("/value/name").asText(), error.asText(), String::concat));
    }
    return errors;
  }

  public JsonNode status() {
    return call("GET", "/status", null);
  }

  public Optional<String> failure() {
    return status().findValuesAsText("trace").stream().findFirst();
  }

  public void requireHealthy() {
    failure()
        .ifPresent(
            trace -> {
              throw new AssertionError(name + " failed: " + trace);
            });
  }

  public void awaitRunning() {
    Wait.until(
        name + " runs",
        () -> {
          requireHealthy();
          return status().get("tasks").findValuesAsText("state").contains("RUNNING");
        });
  }

  /** Waits for a task to fail, and returns Pawl's message, which is the cause in the trace. */
  public String awaitStop() {
    Wait.until(name + " stops", () -> failure().isPresent());
    String trace = failure().orElseThrow();
    return trace
        .lines()
        .filter(line -> line.startsWith("Caused by: "))
        .map(line -> line.substring("Caused by: ".length()))
        .findFirst()
        .orElse(trace);
  }

  public boolean reads(String topic) {
    return topic.matches(settings.get("topics.regex"));
  }

  /** Waits until Connect has committed the end of every partition. */
  public void awaitCaughtUp() {
    awaitCaughtUp(Duration.ofSeconds(90));
  }

  public void awaitCaughtUp(Duration limit) {
    AtomicInteger polls = new AtomicInteger();
    Map<TopicPartition, Long> ends = worker.broker().ends(this::reads);
    Wait.until(
        name + " has caught up",
        limit,
        () -> {
          if (polls.incrementAndGet() % 10 == 0) {
            requireHealthy();
          }
          Map<TopicPartition, Long> committed = worker.broker().committed(group());
          return ends.keySet().stream()
              .allMatch(partition -> committed.getOrDefault(partition, 0L) >= ends.get(partition));
        });
  }

  public String group() {
    return "connect-" + name;
  }

  public void stop() {
    call("PUT", "/stop", null);
    Wait.until(
        name + " is stopped",
        () ->
            status().at("/connector/state").asText().equals("STOPPED")
                && status().get("tasks").isEmpty());
    Wait.until(
        name + " has left its group",
        () ->
            !settings.containsKey("topics.regex")
                || worker
                    .broker()
                    .admin()
                    .describeConsumerGroups(List.of(group()))
                    .all()
                    .get()
                    .get(group())
                    .members()
                    .isEmpty());
  }

  public void pause() {
    call("PUT", "/pause", null);
    Wait.until(
        "the task is paused",
        () -> status().get("tasks").findValuesAsText("state").contains("PAUSED"));
    // The poll that was under way may still bring records.
    Wait.millis(500);
  }

  public void resume() {
    call("PUT", "/resume", null);
  }

  public String offsets() {
    return call("GET", "/offsets", null).toString();
  }

  public void resetOffsets() {
    call("DELETE", "/offsets", null);
  }

  public void moveOffset(String topic, int partition, long offset) {
    call(
        "PATCH",
        "/offsets",
        Map.of(
            "offsets",
            List.of(
                Map.of(
                    "partition",
                    Map.of("kafka_topic", topic, "kafka_partition", partition),
                    "offset",
                    Map.of("kafka_offset", offset)))));
  }

  /** Stops, resets the offsets and resumes. */
  public void replay() {
    stop();
    resetOffsets();
    resume();
  }

  /** Starts the tasks afresh, with the settings as they now are. */
  public void restart() {
    stop();
    deploy();
    resume();
  }

  private JsonNode call(String method, String path, Object body) {
    return worker.call(method, "/connectors/" + name + path, body);
  }

  @Override
  public void close() {
    if (deployed) {
      call("DELETE", "", null);
      deployed = false;
    }
  }
}
