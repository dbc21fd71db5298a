package dev.pawl;

import dev.pawl.apply.BatchApplier;
import dev.pawl.debezium.KeyFields;
import dev.pawl.debezium.RecordDecoder;
import dev.pawl.debezium.SourceDemands;
import dev.pawl.debezium.TableNameFormat;
import dev.pawl.debezium.TableNameMap;
import dev.pawl.kafka.AdminKafkaMetadata;
import dev.pawl.kafka.KafkaMetadata;
import dev.pawl.kafka.TopicValueReader;
import dev.pawl.model.FieldLists;
import dev.pawl.plan.BatchPlanner;
import dev.pawl.postgres.PostgresTarget;
import dev.pawl.postgres.jdbc.Db;
import dev.pawl.postgres.meta.Subscription;
import dev.pawl.postgres.mirror.PendingRows;
import dev.pawl.repair.Audit;
import dev.pawl.rule.ToastFiller;
import dev.pawl.schema.ColumnPolicy;
import dev.pawl.task.DeadLetterQueue;
import dev.pawl.task.TaskSettings;
import dev.pawl.transaction.SourceTransactionGate;
import dev.pawl.value.ValueOptions;
import java.net.URL;
import java.time.Duration;
import java.util.HashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.function.Predicate;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.apache.kafka.common.config.AbstractConfig;
import org.apache.kafka.common.config.types.Password;
import org.apache.kafka.connect.sink.SinkTask;
import org.jspecify.annotations.Nullable;

/** Turns the connector's settings into the options of each part. */
public final class PawlConfig extends AbstractConfig {
  static final String URL = "connection.url";
  static final String USER = "connection.user";
  static final String PASSWORD = "connection.password";
  static final String BROKERS = "kafka.bootstrap.servers";
  static final String TRANSACTION_TOPIC = "transaction.topic";
  static final String DEAD_LETTER_TOPIC = "errors.deadletterqueue.topic.name";
  static final String PRODUCER_PREFIX = "producer.override.";
  static final String POSITION_MODE = "position.mode";
  static final String RECONCILE = "snapshot.reconcile";
  static final String VALUE_CONVERTER = "value.converter";
  static final String MIRROR_ROLE = "mirror.role";
  static final String SOURCE_URL = "source.url";
  static final String SOURCE_USER = "source.user";
  static final String SOURCE_PASSWORD = "source.password";
  static final String KAFKA_PREFIX = "kafka.";

  /** Not for users: the connector numbers its tasks with it. */
  static final String TASK_NUMBER = "pawl.task";

  /** Settings of the JDBC sinks that mean the same as one of Pawl's. */
  static final Map<String, String> SYNONYMS =
      Map.ofEntries(
          Map.entry("connection.username", USER),
          Map.entry("collection.name.format", "table.name.format"),
          Map.entry("primary.key.fields", "key.fields"),
          Map.entry("pk.fields", "key.fields"),
          Map.entry("flush.retry.delay.ms", "retry.backoff.ms"));

  private final Map<String, String> raw;

  public PawlConfig(Map<String, String> settings) {
    super(SettingDefinitions.ALL, withSynonyms(settings), false);
    raw = settings;
  }

  static Map<String, String> withSynonyms(Map<String, String> settings) {
    Map<String, String> all = new HashMap<>(settings);
    SYNONYMS.forEach(
        (theirs, ours) ->
            Optional.ofNullable(settings.get(theirs))
                .ifPresent(value -> all.putIfAbsent(ours, value)));
    return all;
  }

  boolean actsAsReplica() {
    return getString(MIRROR_ROLE).equals("replica");
  }

  private boolean pauses() {
    return getString("table.failure.handling").equals("pause");
  }

  private ColumnPolicy columnPolicy() {
    String shard = getString("shard.column");
    return new ColumnPolicy(
        getString("name.case").equals("lower"),
        shard == null || shard.isEmpty() ? null : shard,
        new FieldLists(
            FieldLists.parse(getString("field.include.list")),
            FieldLists.parse(getString("field.exclude.list"))),
        getString("schema.evolution").equalsIgnoreCase("basic"));
  }

  Db.Address address() {
    Password password = getPassword(PASSWORD);
    return new Db.Address(
        getString(URL), getString(USER), password == null ? null : password.value());
  }

  Db.@Nullable Address sourceAddress() {
    String url = Objects.toString(getString(SOURCE_URL), "").strip();
    Password password = getPassword(SOURCE_PASSWORD);
    return url.isEmpty()
        ? null
        : new Db.Address(url, getString(SOURCE_USER), password == null ? null : password.value());
  }

  private boolean repairs() {
    return sourceAddress() != null;
  }

  /** Returns null unless this is the one task that audits. */
  Audit.@Nullable Options audit() {
    Db.Address source = sourceAddress();
    return source == null || taskNumber() != 0
        ? null
        : new Audit.Options(
            connector(),
            address(),
            source,
            Duration.ofMillis(getLong("audit.interval.ms")),
            holdGrace());
  }

  private int taskNumber() {
    return Integer.parseInt(raw.getOrDefault(TASK_NUMBER, "0"));
  }

  private Duration holdGrace() {
    return Duration.ofMillis(getLong("hold.grace.ms"));
  }

  private ToastFiller.DoubtfulNull doubtfulNull() {
    ToastFiller.DoubtfulNull chosen =
        ToastFiller.DoubtfulNull.valueOf(getString("toast.null.handling").toUpperCase(Locale.ROOT));
    return chosen == ToastFiller.DoubtfulNull.STOP && repairs()
        ? ToastFiller.DoubtfulNull.READ_AGAIN
        : chosen;
  }

  /** Pawl's own consumer must skip aborted records exactly when Connect's does. */
  Map<String, Object> kafka() {
    Map<String, Object> kafka = new HashMap<>(originalsWithPrefix(KAFKA_PREFIX));
    Optional.ofNullable(raw.get("consumer.override.isolation.level"))
        .ifPresent(level -> kafka.putIfAbsent("isolation.level", level));
    return kafka;
  }

  @Nullable String transactionTopic() {
    String topic = getString(TRANSACTION_TOPIC);
    return topic == null || topic.isEmpty() ? null : topic;
  }

  String connector() {
    return raw.getOrDefault("name", "");
  }

  private Predicate<String> subscribes() {
    return Pattern.compile(topicsRegex()).asMatchPredicate();
  }

  private String topicsRegex() {
    String regex = Objects.toString(raw.get(SinkTask.TOPICS_REGEX_CONFIG), "").strip();
    return regex.isEmpty()
        ? namedTopics().stream().map(Pattern::quote).collect(Collectors.joining("|"))
        : regex;
  }

  /** The topics that the connector names one by one. */
  List<String> namedTopics() {
    return Stream.of(Objects.toString(raw.get(SinkTask.TOPICS_CONFIG), "").split(",", -1))
        .map(String::strip)
        .filter(topic -> !topic.isEmpty())
        .toList();
  }

  private boolean isTolerant() {
    return "all".equalsIgnoreCase(raw.get("errors.tolerance"));
  }

  DeadLetterQueue.@Nullable Options deadLetters() {
    String topic = Objects.toString(raw.get(DEAD_LETTER_TOPIC), "").strip();
    if (topic.isEmpty() || !isTolerant()) {
      return null;
    }
    Map<String, Object> producer = kafka();
    producer.putAll(originalsWithPrefix(PRODUCER_PREFIX));
    return new DeadLetterQueue.Options(
        topic,
        producer,
        Boolean.parseBoolean(raw.get("errors.deadletterqueue.context.headers.enable")));
  }

  KafkaMetadata connectToKafka() {
    return new AdminKafkaMetadata(kafka(), Duration.ofSeconds(15));
  }

  public PostgresTarget target() {
    return new PostgresTarget(
        address(),
        new Subscription(
            topicsRegex(),
            raw.getOrDefault("consumer.override.group.id", "connect-" + connector()),
            new Subscription.Naming(
                getString("table.name.format"), getString("table.name.map"), columnPolicy())),
        new PendingRows.Options(connector(), isTolerant() || repairs(), deadLetters() != null),
        getBoolean("history.enabled"),
        actsAsReplica(),
        repairs(),
        pauses());
  }

  public TaskSettings settings() {
    String transactionTopic = transactionTopic();
    return new TaskSettings(
        taskNumber(),
        deadLetters(),
        Boolean.parseBoolean(raw.get("errors.log.enable")),
        subscribes(),
        new RecordDecoder.Options(
            new TableNameFormat(getString("table.name.format")),
            new TableNameMap(getString("table.name.map")),
            columnPolicy().shardColumn() != null,
            new KeyFields(getString("key.fields")),
            columnPolicy().lists(),
            new ValueOptions(
                getString("unavailable.value.placeholder"),
                getString("binary.handling.mode"),
                getString("decimal.handling.mode"),
                getString("time.precision.mode"),
                getString("nul.character.handling").equals("remove"),
                getString("nanosecond.handling").equals("cut")),
            new SourceDemands(
                getString(POSITION_MODE).equals("source"),
                getBoolean(RECONCILE),
                transactionTopic != null)),
        new BatchApplier.Options(
            new BatchPlanner.Options(connector(), columnPolicy(), doubtfulNull(), repairs()),
            isTolerant(),
            pauses()),
        getBoolean(RECONCILE),
        getInt("batch.size"),
        getLong("buffer.bytes"),
        Duration.ofMillis(getLong("retry.backoff.ms")),
        holdGrace(),
        transactionTopic == null
            ? null
            : new SourceTransactionGate.Options(
                transactionTopic,
                new TopicValueReader.Options(
                    raw.getOrDefault(VALUE_CONVERTER, PawlJsonConverter.class.getName()).strip(),
                    originalsWithPrefix(VALUE_CONVERTER + ".")),
                Duration.ofMillis(getLong("transaction.timeout.ms")),
                subscribes()));
  }
}
