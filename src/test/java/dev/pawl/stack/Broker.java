package dev.pawl.stack;

import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.Future;
import java.util.function.Predicate;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.apache.kafka.clients.admin.Admin;
import org.apache.kafka.clients.admin.NewTopic;
import org.apache.kafka.clients.admin.OffsetSpec;
import org.apache.kafka.clients.admin.RecordsToDelete;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.clients.producer.RecordMetadata;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.acl.AccessControlEntry;
import org.apache.kafka.common.acl.AclBinding;
import org.apache.kafka.common.acl.AclOperation;
import org.apache.kafka.common.acl.AclPermissionType;
import org.apache.kafka.common.resource.PatternType;
import org.apache.kafka.common.resource.ResourcePattern;
import org.apache.kafka.common.resource.ResourceType;
import org.apache.kafka.common.serialization.ByteArrayDeserializer;
import org.apache.kafka.common.serialization.ByteArraySerializer;
import org.testcontainers.kafka.KafkaContainer;

/** A KRaft broker, with clients for the test's own use. */
public final class Broker {
  public static final String SASL_LOGIN =
      "org.apache.kafka.common.security.plain.PlainLoginModule required username=\"pawl\" password=\"sasl-secret\" user_pawl=\"sasl-secret\" user_limited=\"sasl-secret\";";

  private static Broker shared;

  private final String name;
  private final List<String> jvmOptions;
  private final int saslPort = Parts.freePort();
  private String address = "127.0.0.1:" + Parts.freePort();
  private Path config;
  private Child process;
  private Admin admin;
  private KafkaProducer<byte[], byte[]> producer;

  private Broker(String name, List<String> jvmOptions) {
    this.name = name;
    this.jvmOptions = jvmOptions;
  }

  public static synchronized Broker shared() {
    if (shared == null && Boolean.getBoolean("pawl.containers")) {
      KafkaContainer container =
          new KafkaContainer("apache/kafka:4.1.0")
              .withEnv("KAFKA_AUTO_CREATE_TOPICS_ENABLE", "false");
      container.start();
      shared = new Broker("container", List.of());
      shared.address = container.getBootstrapServers();
      shared.connect();
    } else if (shared == null) {
      shared = start("broker", Worker.QUICK_START);
    }
    return shared;
  }

  public static Broker start(String name, List<String> jvmOptions) {
    Broker broker = new Broker(name, jvmOptions);
    Path folder = Parts.scratch(name);
    broker.config = folder.resolve("server.properties");
    String settings =
        """
        process.roles=broker,controller
        node.id=1
        listeners=PLAINTEXT://%1$s,CONTROLLER://127.0.0.1:%2$s,SASL_PLAINTEXT://127.0.0.1:%3$s
        controller.listener.names=CONTROLLER
        listener.security.protocol.map=PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT,SASL_PLAINTEXT:SASL_PLAINTEXT
        controller.quorum.voters=1@127.0.0.1:%2$s
        authorizer.class.name=org.apache.kafka.metadata.authorizer.StandardAuthorizer
        super.users=User:ANONYMOUS;User:pawl
        sasl.enabled.mechanisms=PLAIN
        listener.name.sasl_plaintext.plain.sasl.jaas.config=%4$s
        log.dirs=%5$s
        auto.create.topics.enable=false
        offsets.topic.replication.factor=1
        offsets.topic.num.partitions=1
        transaction.state.log.replication.factor=1
        transaction.state.log.min.isr=1
        transaction.state.log.num.partitions=1
        group.initial.rebalance.delay.ms=0
        group.min.session.timeout.ms=1000
        message.max.bytes=8000000
        socket.send.buffer.bytes=-1
        log.index.size.max.bytes=500000
        log.cleaner.dedupe.buffer.size=8000000
        log.cleaner.backoff.ms=500
        """
            .formatted(
                broker.address,
                Parts.freePort(),
                broker.saslPort,
                SASL_LOGIN,
                folder.resolve("logs").toString().replace('\\', '/'));
    Unchecked.get(() -> Files.writeString(broker.config, settings));
    Child.java(
            name,
            Parts.fetch("kafka"),
            Worker.QUICK_START,
            Map.of(),
            "kafka.tools.StorageTool",
            "format",
            "-t",
            org.apache.kafka.common.Uuid.randomUuid().toString(),
            "-c",
            broker.config.toString())
        .succeed();
    broker.connect();
    broker.restart();
    return broker;
  }

  private void connect() {
    admin = Admin.create(Map.of("bootstrap.servers", address));
    producer =
        new KafkaProducer<>(
            Map.of(
                "bootstrap.servers",
                address,
                "max.request.size",
                8_000_000,
                "batch.size",
                500_000,
                "metadata.max.age.ms",
                500),
            new ByteArraySerializer(),
            new ByteArraySerializer());
  }

  public void restart() {
    process =
        Child.java(
            name,
            Parts.fetch("kafka"),
            Stream.concat(Stream.of("-Xmx768m"), jvmOptions.stream()).toList(),
            Map.of(),
            "kafka.Kafka",
            config.toString());
    Wait.until("the broker is up", () -> !admin.describeCluster().nodes().get().isEmpty());
  }

  public void stop() {
    process.stop();
  }

  public String address() {
    return address;
  }

  public String saslAddress() {
    return "127.0.0.1:" + saslPort;
  }

  public Admin admin() {
    return admin;
  }

  public void createTopic(String topic, int partitions) {
    Wait.until(
        "topic " + topic + " is created",
        () -> {
          try {
            admin.createTopics(List.of(new NewTopic(topic, partitions, (short) 1))).all().get();
            return true;
          } catch (ExecutionException stillBeingDeleted) {
            return false;
          }
        });
    Wait.until("topic " + topic + " is ready", () -> ends(topic::equals).size() == partitions);
  }

  /** Creates a topic of one partition with some settings. */
  public void createTopic(String topic, Map<String, String> settings) {
    Unchecked.get(
        () ->
            admin
                .createTopics(List.of(new NewTopic(topic, 1, (short) 1).configs(settings)))
                .all()
                .get());
    Wait.until("topic " + topic + " is ready", () -> !ends(topic::equals).isEmpty());
  }

  /** Lets the SASL user `limited`, who starts with no rights, do one thing to a topic. */
  public void allowLimitedUser(AclOperation operation, String topic) {
    AclBinding binding =
        new AclBinding(
            new ResourcePattern(ResourceType.TOPIC, topic, PatternType.LITERAL),
            new AccessControlEntry("User:limited", "*", operation, AclPermissionType.ALLOW));
    Unchecked.get(() -> admin.createAcls(List.of(binding)).all().get());
    Wait.until(
        "the right is granted",
        () -> !admin.describeAcls(binding.toFilter()).values().get().isEmpty());
  }

  /** Does what retention does. */
  public void expireBefore(String topic, int partition, long offset) {
    Unchecked.get(
        () ->
            admin
                .deleteRecords(
                    Map.of(
                        new TopicPartition(topic, partition), RecordsToDelete.beforeOffset(offset)))
                .all()
                .get());
  }

  /** Sends records in order, and waits until Kafka has them. */
  public void send(List<ProducerRecord<byte[], byte[]>> records) {
    List<Future<RecordMetadata>> sent = records.stream().map(producer::send).toList();
    producer.flush();
    sent.forEach(future -> Unchecked.get(future::get));
  }

  public Map<TopicPartition, Long> ends(Predicate<String> topics) {
    return Unchecked.get(
        () -> {
          Map<TopicPartition, OffsetSpec> latest = new HashMap<>();
          admin
              .describeTopics(admin.listTopics().names().get().stream().filter(topics).toList())
              .allTopicNames()
              .get()
              .forEach(
                  (topic, description) ->
                      description
                          .partitions()
                          .forEach(
                              partition ->
                                  latest.put(
                                      new TopicPartition(topic, partition.partition()),
                                      OffsetSpec.latest())));
          return admin.listOffsets(latest).all().get().entrySet().stream()
              .collect(Collectors.toMap(Map.Entry::getKey, end -> end.getValue().offset()));
        });
  }

  public long size(Predicate<String> topics) {
    return ends(topics).values().stream().mapToLong(Long::longValue).sum();
  }

  public Map<TopicPartition, Long> committed(String group) {
    return Unchecked.get(
            () -> admin.listConsumerGroupOffsets(group).partitionsToOffsetAndMetadata().get())
        .entrySet()
        .stream()
        .collect(Collectors.toMap(Map.Entry::getKey, offset -> offset.getValue().offset()));
  }

  /** Everything in a topic's first partition. */
  public List<ConsumerRecord<byte[], byte[]>> read(String topic) {
    TopicPartition partition = new TopicPartition(topic, 0);
    List<ConsumerRecord<byte[], byte[]>> records = new ArrayList<>();
    try (KafkaConsumer<byte[], byte[]> consumer =
        new KafkaConsumer<>(
            Map.of("bootstrap.servers", address, "auto.offset.reset", "earliest"),
            new ByteArrayDeserializer(),
            new ByteArrayDeserializer())) {
      consumer.assign(List.of(partition));
      for (long end = ends(topic::equals).get(partition); consumer.position(partition) < end; ) {
        consumer.poll(Duration.ofMillis(100)).forEach(records::add);
      }
    }
    return records;
  }
}
