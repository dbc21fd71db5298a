package dev.pawl;

import static org.apache.kafka.common.config.ConfigDef.Importance.HIGH;
import static org.apache.kafka.common.config.ConfigDef.Importance.LOW;
import static org.apache.kafka.common.config.ConfigDef.Importance.MEDIUM;
import static org.apache.kafka.common.config.ConfigDef.NO_DEFAULT_VALUE;
import static org.apache.kafka.common.config.ConfigDef.Type.BOOLEAN;
import static org.apache.kafka.common.config.ConfigDef.Type.INT;
import static org.apache.kafka.common.config.ConfigDef.Type.LIST;
import static org.apache.kafka.common.config.ConfigDef.Type.LONG;
import static org.apache.kafka.common.config.ConfigDef.Type.STRING;

import dev.pawl.apply.BatchApplier;
import dev.pawl.catalog.Identifiers;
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
import java.util.function.Consumer;
import java.util.function.Predicate;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.apache.kafka.common.config.AbstractConfig;
import org.apache.kafka.common.config.ConfigDef;
import org.apache.kafka.common.config.ConfigDef.Range;
import org.apache.kafka.common.config.ConfigDef.ValidString;
import org.apache.kafka.common.config.ConfigException;
import org.apache.kafka.common.config.types.Password;
import org.apache.kafka.connect.sink.SinkTask;
import org.jspecify.annotations.Nullable;

/** The connector's settings. docs/settings.md is generated from {@link #DEFINITION}. */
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

  static final ConfigDef DEFINITION =
      new ConfigDef()
          .define(
              URL,
              STRING,
              NO_DEFAULT_VALUE,
              HIGH,
              "The target's JDBC URL, such as `jdbc:postgresql://host:5432/warehouse`. Driver options such as `sslmode` go here.")
          .define(USER, STRING, null, HIGH, "The role that Pawl connects as.")
          .define(PASSWORD, ConfigDef.Type.PASSWORD, null, HIGH, "The role's password.")
          .define(
              BROKERS,
              LIST,
              NO_DEFAULT_VALUE,
              HIGH,
              "The brokers that hold the topics, for Pawl's own clients. Any other client setting also takes the prefix `kafka.`.")
          .define(
              "kafka.sasl.jaas.config",
              ConfigDef.Type.PASSWORD,
              null,
              LOW,
              "The SASL login of Pawl's own clients.")
          .define(
              "kafka.ssl.key.password",
              ConfigDef.Type.PASSWORD,
              null,
              LOW,
              "The password of their private key.")
          .define(
              "kafka.ssl.keystore.key",
              ConfigDef.Type.PASSWORD,
              null,
              LOW,
              "Their private key, in PEM.")
          .define(
              "kafka.ssl.keystore.password",
              ConfigDef.Type.PASSWORD,
              null,
              LOW,
              "The password of their key store.")
          .define(
              "kafka.ssl.truststore.password",
              ConfigDef.Type.PASSWORD,
              null,
              LOW,
              "The password of their trust store.")
          .define(
              SOURCE_URL,
              STRING,
              null,
              MEDIUM,
              "The JDBC URL of a PostgreSQL source, with which the connector compares and mends its tables. Setting it declares that the feed carries whole tables, with no row filter and no transform of values.")
          .define(
              SOURCE_USER,
              STRING,
              null,
              MEDIUM,
              "The role that reads the source. It needs no right but to read the tables.")
          .define(SOURCE_PASSWORD, ConfigDef.Type.PASSWORD, null, MEDIUM, "That role's password.")
          .define(
              "audit.interval.ms",
              LONG,
              86_400_000,
              Range.atLeast(0),
              MEDIUM,
              "With `source.url`, how often every table is compared and mended. 0 mends only tables in doubt.")
          .define(
              "table.name.format",
              STRING,
              Subscription.Naming.DEFAULT.format(),
              parsedBy(TableNameFormat::new),
              MEDIUM,
              "The target table, as `table` (in schema `public`) or `schema.table`. It can use `${source.schema}`, `${source.table}`, `${source.db}` and `${topic}`. The database's name stands in where a source has no schema.")
          .define(
              "table.name.map",
              STRING,
              "",
              parsedBy(TableNameMap::new),
              MEDIUM,
              "Targets for particular source tables, as `regex:target;…`. A regex must match the whole of the source's `schema.table`, the first match wins, and `$1` in a target is its first group. Tables that map to one target are one table with one key space.")
          .define(
              "shard.column",
              STRING,
              null,
              parsedBy(PawlConfig::requireColumnName),
              MEDIUM,
              "The name of a text column that every target gains as part of its key. It holds the source's `db.schema.table`, so that any number of tenants or shards can share a target.")
          .define(
              "name.case",
              STRING,
              "keep",
              ValidString.in("keep", "lower"),
              MEDIUM,
              "The case of the schemas, tables and columns that Pawl makes. Those that exist keep their names.")
          .define(
              "field.exclude.list",
              STRING,
              "",
              parsedBy(FieldLists::parse),
              MEDIUM,
              "Columns to keep out of the target, as `column` or `schema.table:column`, with commas between them. `topic:column` works too.")
          .define(
              "field.include.list",
              STRING,
              "",
              parsedBy(FieldLists::parse),
              MEDIUM,
              "The only columns to keep besides the key, written in the same way. A table that no entry is about keeps all.")
          .define(
              "schema.evolution",
              STRING,
              "basic",
              ConfigDef.CaseInsensitiveValidString.in("basic", "none"),
              MEDIUM,
              "With `none`, Pawl alters no table of yours, and a column that a mirror lacks is a stop.")
          .define(
              MIRROR_ROLE,
              STRING,
              "origin",
              ValidString.in("origin", "replica"),
              MEDIUM,
              "With `replica`, a mirror's triggers and foreign keys rest while Pawl writes, as they do in logical replication.")
          .define(
              "table.failure.handling",
              STRING,
              "stop",
              ValidString.in("stop", "pause"),
              MEDIUM,
              "With `pause`, a fault of one table pauses its partitions, and the other tables go on.")
          .define(
              "key.fields",
              STRING,
              "",
              parsedBy(KeyFields::new),
              MEDIUM,
              "Columns that are unique in tables whose records have no key: `id`, or `public.a:id;public.b:x,y`. Without it, such a table is kept without a key.")
          .define(
              "history.enabled",
              BOOLEAN,
              false,
              MEDIUM,
              "Whether to keep every real change in `<table>__history`.")
          .define(
              RECONCILE,
              BOOLEAN,
              false,
              MEDIUM,
              "Whether a key that a complete snapshot lacks is deleted. True declares that the source's snapshots are never filtered.")
          .define(
              TRANSACTION_TOPIC,
              STRING,
              null,
              MEDIUM,
              "Debezium's transaction topic. With it, readers see only whole source transactions.")
          .define(
              "transaction.timeout.ms",
              LONG,
              600_000,
              Range.atLeast(1),
              LOW,
              "How long a source transaction may stay incomplete, with nothing more to read in Kafka, before the task stops.")
          .define(
              "toast.null.handling",
              STRING,
              "stop",
              ValidString.in("stop", "keep", "clear"),
              LOW,
              "What to do when a large value arrives as a null that could also mean \"unchanged\". With `source.url`, `stop` keeps the stored value and reads the row again.")
          .define(
              "nul.character.handling",
              STRING,
              "stop",
              ValidString.in("stop", "remove"),
              LOW,
              "What to do with U+0000 in text and JSON, which PostgreSQL cannot hold. In a key it is always a stop.")
          .define(
              "nanosecond.handling",
              STRING,
              "stop",
              ValidString.in("stop", "cut"),
              LOW,
              "What to do with digits of a time that are finer than PostgreSQL's microsecond. `cut` still stops where it would merge two keys.")
          .define(
              POSITION_MODE,
              STRING,
              "source",
              ValidString.in("source", "offset"),
              LOW,
              "With `offset`, records that carry no source position are ordered by their Kafka offsets, which gives up [some guarantees](sources.md#records-without-a-position).")
          .define(
              "unavailable.value.placeholder",
              STRING,
              "__debezium_unavailable_value",
              new ConfigDef.NonEmptyString(),
              LOW,
              "The source's setting of the same name.")
          .define(
              "binary.handling.mode",
              STRING,
              "bytes",
              ValidString.in("bytes", "hex", "base64", "base64-url-safe"),
              LOW,
              "The source's setting of the same name. It says how to read text into an existing `bytea` column.")
          .define(
              "decimal.handling.mode",
              STRING,
              "",
              ValidString.in("", "precise", "string", "double"),
              LOW,
              "The source's setting of the same name. Only records without a schema need it, when a number reads both as digits and as base64.")
          .define(
              "time.precision.mode",
              STRING,
              "",
              ValidString.in(
                  "",
                  "adaptive",
                  "adaptive_time_microseconds",
                  "connect",
                  "isostring",
                  "microseconds",
                  "nanoseconds"),
              LOW,
              "The source's setting of the same name. Only records without a schema need it, when a number could count milliseconds, microseconds or nanoseconds.")
          .define(
              "batch.size",
              INT,
              10_000,
              Range.atLeast(1),
              LOW,
              "The most records in one transaction of the target. A source transaction is never split.")
          .define(
              "buffer.bytes",
              LONG,
              48 << 20,
              Range.atLeast(1 << 16),
              LOW,
              "About how much heap a task's decoded records may take. One poll can go over it.")
          .define(
              "retry.backoff.ms",
              LONG,
              200,
              Range.atLeast(1),
              LOW,
              "The first wait in an outage. It doubles up to five seconds, and retries never end.")
          .define(
              "hold.grace.ms",
              LONG,
              10_000,
              Range.atLeast(0),
              LOW,
              "How long the source may take to publish a record that an earlier-arriving one on another partition needs.");

  private final Map<String, String> raw;

  public PawlConfig(Map<String, String> settings) {
    super(DEFINITION, withSynonyms(settings), false);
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

  private static ConfigDef.Validator parsedBy(Consumer<String> parser) {
    return (name, value) -> {
      try {
        parser.accept(Objects.toString(value, ""));
      } catch (IllegalArgumentException e) {
        throw new ConfigException(name, value, e.getMessage());
      }
    };
  }

  private static void requireColumnName(String name) {
    if (!Identifiers.column(name).equals(name)) {
      throw new IllegalArgumentException(
          "choose a name of at most 63 bytes that is no system column's and does not start with _pawl_");
    }
  }

  boolean actsAsReplica() {
    return getString(MIRROR_ROLE).equals("replica");
  }

  private boolean pauses() {
    return getString("table.failure.handling").equals("pause");
  }

  private ColumnPolicy naming() {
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
                getString("table.name.format"), getString("table.name.map"), naming())),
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
            naming().shardColumn() != null,
            new KeyFields(getString("key.fields")),
            naming().lists(),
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
            new BatchPlanner.Options(connector(), naming(), doubtfulNull(), repairs()),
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
