package dev.pawl;

import dev.pawl.compare.SourceDatabase;
import dev.pawl.kafka.AdminKafkaMetadata;
import dev.pawl.model.InputException;
import dev.pawl.model.Partition;
import dev.pawl.model.StopException;
import dev.pawl.postgres.MetadataSchema;
import dev.pawl.postgres.jdbc.Db;
import dev.pawl.postgres.jdbc.SqlFailure;
import dev.pawl.task.DeadLetterQueue;
import dev.pawl.task.TaskSettings;
import java.time.Duration;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.Set;
import java.util.regex.Pattern;
import java.util.regex.PatternSyntaxException;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.apache.kafka.common.KafkaException;
import org.apache.kafka.common.acl.AclOperation;
import org.apache.kafka.common.config.Config;
import org.apache.kafka.common.config.ConfigException;
import org.apache.kafka.common.config.ConfigValue;
import org.apache.kafka.connect.sink.SinkTask;

/** Finds what is wrong with a configuration, and pins each finding to the setting at fault. */
final class Validation {
  private static final Duration TIMEOUT = Duration.ofSeconds(5);

  /**
   * Apicurio's ExtJsonConverter reads with the stock converter. Avro converters read NULL as it is.
   */
  private static final Pattern FILLS_NULLS =
      Pattern.compile(
          "(org\\.apache\\.kafka\\.connect\\.json\\.|(io\\.apicurio\\..*\\.)?Ext)?Json(Converter)?");

  private final Map<String, String> settings;
  private final Map<String, ConfigValue> values;

  /** Makes the checks that need no connection. */
  Validation(Map<String, String> settings) {
    this.settings = settings;
    values =
        new LinkedHashMap<>(SettingDefinitions.ALL.validateAll(PawlConfig.withSynonyms(settings)));
    settings.forEach(
        (name, value) ->
            ForeignSettings.problem(name, Objects.toString(value, ""))
                .ifPresent(problem -> fault(name, problem)));
    checkConverter();
    checkPositionMode();

    new Transforms(settings).problems().forEach(this::fault);
    if (!text(PawlConfig.TRANSACTION_TOPIC).isEmpty() && !text("tasks.max").matches("1?")) {
      fault(
          PawlConfig.TRANSACTION_TOPIC,
          "A source transaction spans partitions and commits once, so one task must read them all. Set tasks.max=1.");
    }
  }

  private void checkPositionMode() {
    if (text(PawlConfig.POSITION_MODE).equals("offset")
        && (!text(PawlConfig.TRANSACTION_TOPIC).isEmpty()
            || text(PawlConfig.RECONCILE).equalsIgnoreCase("true"))) {
      fault(
          PawlConfig.POSITION_MODE,
          "Offsets show neither whole transactions nor what a snapshot lacks. Remove transaction.topic and snapshot.reconcile.");
    }
  }

  private void checkConverter() {
    String converter = text(PawlConfig.VALUE_CONVERTER);
    if (converter.isEmpty()) {
      fault(
          PawlConfig.VALUE_CONVERTER,
          "Name the value converter here, because a task cannot see whether the worker's is safe. Use dev.pawl.PawlJsonConverter for JSON.");
    } else if (FILLS_NULLS.matcher(converter).matches()
        && !text("value.converter.replace.null.with.default").equalsIgnoreCase("false")) {
      fault(
          PawlConfig.VALUE_CONVERTER,
          "JsonConverter turns NULL into a column's default. Use dev.pawl.PawlJsonConverter, or set value.converter.replace.null.with.default=false.");
    }
    Stream.of("key", "value")
        .map(part -> part + ".converter.connect.meta.data")
        .filter(name -> text(name).equalsIgnoreCase("false"))
        .forEach(
            name ->
                fault(
                    name,
                    "Without it, Avro's converters drop the columns' defaults and propagated types. Remove "
                        + name
                        + "."));
  }

  /** Adds the checks that connect, if the settings are well-formed. */
  Validation withConnections() {
    if (SettingDefinitions.ALL.validate(PawlConfig.withSynonyms(settings)).stream()
        .allMatch(value -> value.errorMessages().isEmpty())) {
      PawlConfig config = new PawlConfig(settings);
      checkTarget(config, checkKafka(config));
      Optional.ofNullable(config.sourceAddress()).ifPresent(this::checkSource);
    }
    return this;
  }

  private void checkTarget(PawlConfig config, Set<String> schemas) {
    try (Db db = Db.connect(config.address(), false, (int) TIMEOUT.toSeconds())) {
      db.beginBatch();
      MetadataSchema.missingGrant(db, schemas)
          .ifPresentOrElse(
              grant -> fault(PawlConfig.USER, "The role lacks a right. Run: " + grant),
              () -> MetadataSchema.isInstalled(db));
      if (config.actsAsReplica()) {
        MetadataSchema.missingReplicaGrant(db)
            .ifPresent(
                grant ->
                    fault(
                        PawlConfig.MIRROR_ROLE,
                        "The role may not turn triggers off for `mirror.role=replica`. As a superuser, run: "
                            + grant));
      }
    } catch (SqlFailure e) {
      fault(
          blamed(e, PawlConfig.URL, PawlConfig.USER, PawlConfig.PASSWORD),
          "Cannot use the target: " + e.getMessage());
    } catch (StopException e) {
      fault(PawlConfig.URL, e.stop().message());
    }
  }

  private void checkSource(Db.Address address) {
    try (Db db = Db.connect(address, true, (int) TIMEOUT.toSeconds())) {
      SourceDatabase.requireRecent(db);
    } catch (SqlFailure e) {
      fault(
          blamed(e, PawlConfig.SOURCE_URL, PawlConfig.SOURCE_USER, PawlConfig.SOURCE_PASSWORD),
          "Cannot use the source: " + e.getMessage());
    } catch (InputException e) {
      fault(PawlConfig.SOURCE_URL, "Cannot use the source: " + e.getMessage() + ".");
    }
  }

  private static String blamed(SqlFailure failure, String url, String user, String password) {
    return switch (failure.state()) {
      case "28P01", "08004" -> password;
      case "28000", "42501" -> user;
      default -> url;
    };
  }

  /** Returns the target schemas that the names of the subscribed topics point to. */
  private Set<String> checkKafka(PawlConfig config) {
    String topic = Objects.toString(config.transactionTopic(), "");
    try (AdminKafkaMetadata log = new AdminKafkaMetadata(config.kafka(), TIMEOUT)) {
      if (log.partitions(topic::equals).size() > 1) {
        fault(
            PawlConfig.TRANSACTION_TOPIC,
            topic
                + " has several partitions, so it shows no order of commits. Create it again with one.");
      }
      TaskSettings parsed = config.settings();
      List<Partition> subscribed = log.partitions(parsed.subscribes());
      Set<String> read = new HashSet<>(config.namedTopics());
      subscribed.forEach(partition -> read.add(partition.topic()));
      Optional.ofNullable(config.transactionTopic()).ifPresent(read::add);
      requireRight(log, AclOperation.READ, "Read", read);
      DeadLetterQueue.Options queue = parsed.deadLetters();
      if (queue != null && !settings.containsKey(PawlConfig.PRODUCER_PREFIX + "sasl.jaas.config")) {
        requireRight(log, AclOperation.WRITE, "Write", Set.of(queue.topic()));
      }
      // A map can send any table anywhere, and a schema may exist in either case.
      boolean namesFollowTopics = text("table.name.map").isEmpty();
      return subscribed.stream()
          .filter(partition -> namesFollowTopics)
          .flatMap(partition -> parsed.decoding().names().likelySchema(partition.topic()).stream())
          .filter(
              schema ->
                  !parsed.writing().planning().columnPolicy().lowerCase()
                      || schema.equals(schema.toLowerCase(Locale.ROOT)))
          .collect(Collectors.toSet());
    } catch (PatternSyntaxException e) {
      fault(SinkTask.TOPICS_REGEX_CONFIG, e.getDescription());
    } catch (KafkaException e) {
      fault(
          PawlConfig.BROKERS,
          "Cannot use the brokers: "
              + (e.getCause() instanceof ConfigException cause ? cause : e).getMessage());
    }
    return Set.of();
  }

  private void requireRight(
      AdminKafkaMetadata log, AclOperation right, String name, Set<String> topics) {
    List<String> lacking = log.withoutRight(right, topics);
    if (!lacking.isEmpty()) {
      fault(
          PawlConfig.BROKERS,
          "The login in the kafka.* settings lacks the right %s on topic %s%s. Grant it with kafka-acls --add --operation %1$s."
              .formatted(
                  name,
                  lacking.get(0),
                  lacking.size() > 1 ? " and " + (lacking.size() - 1) + " more" : ""));
    }
  }

  private String text(String name) {
    return Objects.toString(settings.get(name), "").strip();
  }

  private void fault(String name, String problem) {
    values.computeIfAbsent(name, ConfigValue::new).addErrorMessage(problem);
  }

  Config result() {
    return new Config(List.copyOf(values.values()));
  }

  /** For a connector that is started without having been validated. */
  void requireValid() {
    List<String> problems =
        values.values().stream().flatMap(value -> value.errorMessages().stream()).toList();
    if (!problems.isEmpty()) {
      throw new ConfigException(String.join(" ", problems));
    }
  }
}
