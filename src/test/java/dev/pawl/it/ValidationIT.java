package dev.pawl.it;

import static org.assertj.core.api.Assertions.assertThat;

import dev.pawl.stack.Broker;
import dev.pawl.stack.Cli;
import dev.pawl.stack.Connector;
import dev.pawl.stack.Database;
import dev.pawl.stack.Docs;
import dev.pawl.stack.Events;
import dev.pawl.stack.Parts;
import dev.pawl.stack.Postgres;
import dev.pawl.stack.Tls;
import dev.pawl.stack.Worker;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Map;
import org.apache.kafka.common.acl.AclOperation;
import org.apache.kafka.connect.data.SchemaBuilder;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.condition.DisabledIfSystemProperty;
import org.junit.jupiter.api.condition.EnabledIfSystemProperty;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class ValidationIT extends SinkIT {
  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      textBlock =
          """
          connection.url          | jdbc:postgresql://127.0.0.1:PORT/absent?password=leak | connection.url          | does not exist
          connection.url          | jdbc:postgresql://127.0.0.1:FREE/x                    | connection.url          | refused
          connection.url          | jdbc:postgresql://me:leak@127.0.0.1/x                 | connection.url          | not a PostgreSQL JDBC URL
          source.url              | jdbc:postgresql://127.0.0.1:PORT/x?user=no&password=leak | source.user          | "no"
          source.url              | jdbc:postgresql://127.0.0.1:FREE/x                    | source.url              | refused
          connection.user         | nobody                                                | connection.user         | nobody
          kafka.bootstrap.servers | 127.0.0.1:FREE                                        | kafka.bootstrap.servers | does not answer
          table.name.format       | ${table}                                              | table.name.format       | ${source.table}
          table.name.format       | a.b.c                                                 | table.name.format       | schema.table
          key.fields              | a:;b                                                  | key.fields              | public.a:id
          value.converter         |                                                       | value.converter         | PawlJsonConverter
          histroy.enabled         | true                                                  | histroy.enabled         | Did you mean history.enabled
          insert.mode             | insert                                                | insert.mode             | always upserts
          max.retries             | 3                                                     | max.retries             | without end
          """)
  void aMistakeIsPinnedToItsSetting(String name, String value, String blamed, String hint) {
    String filled =
        value == null
            ? null
            : value
                .replace("127.0.0.1:PORT", target.host() + ":" + target.port())
                .replace("FREE", Integer.toString(Parts.freePort()));
    Map<String, String> errors = sink.with(name, filled).validate();
    assertThat(errors).containsOnlyKeys(blamed);
    assertThat(errors.get(blamed)).contains(hint).doesNotContain("leak");
    assertThat(Worker.shared().process().output()).doesNotContain("leak", Postgres.PASSWORD);
  }

  @Test
  void aJdbcSinksSettingsWorkWhereTheyMeanTheSame() {
    target.run(
        "CREATE TABLE kept_t (id int PRIMARY KEY, v text); INSERT INTO kept_t VALUES (1, 'from the old sink'), (2, 'too')");
    sink.with(
            "connection.user",
            null,
            "connection.username",
            "postgres",
            "collection.name.format",
            "kept_${source.table}")
        .with(
            "insert.mode",
            "upsert",
            "delete.enabled",
            "true",
            "primary.key.mode",
            "record_key",
            "schema.evolution",
            "basic");
    start(t.update(1, 1, "from Pawl"));
    assertThat(target.rows("SELECT v FROM kept_t ORDER BY id")).containsExactly("from Pawl", "too");
  }

  @Test
  @EnabledIfSystemProperty(named = "pawl.postgres.old", matches = ".+")
  void aServerBelowSixteenIsRefused() {
    Postgres old = Postgres.start(System.getProperty("pawl.postgres.old"), Map.of());
    try {
      Map<String, String> errors = sink.with("connection.url", old.admin().url()).validate();
      assertThat(errors).containsOnlyKeys("connection.url");
      assertThat(errors.get("connection.url")).contains("use PostgreSQL 16 or later");
      assertThat(Cli.run(old.admin(), "status").refused()).contains("older than PostgreSQL 16");
    } finally {
      old.stop();
    }
  }

  @Test
  void flatteningOnTheSinkMustKeepNullsAndDeletes() {
    sink.with(
        "transforms",
        "flat",
        "transforms.flat.type",
        "io.debezium.transforms.ExtractNewRecordState");
    assertThat(sink.validate().get("transforms.flat.replace.null.with.default"))
        .contains("default", "truncates");
    sink.with(
        "transforms.flat.replace.null.with.default",
        "false",
        "transforms.flat.delete.tombstone.handling.mode",
        "drop");
    assertThat(sink.validate()).containsOnlyKeys("transforms.flat.delete.tombstone.handling.mode");
  }

  @Test
  void theManualsFlatteningKeepsANull() {
    Docs.block("docs/sources.md", "properties")
        .lines()
        .map(line -> line.split("=", 2))
        .forEach(pair -> sink.with(pair));
    start(
        new Events(
                "t",
                "id",
                Events.INT,
                "v",
                SchemaBuilder.int32().optional().defaultValue(5).build())
            .create(1, 1, null));
    assertThat(rows()).containsExactly("1|null");
  }

  @Test
  @DisabledIfSystemProperty(named = "pawl.containers", matches = "true")
  void aKafkaLoginNeedsTheDocumentedRightsAndNoMore() {
    String queue = "dead-" + prefix;
    broker.createTopic(topic, 1);
    broker.createTopic(queue, 1);
    broker.allowLimitedUser(AclOperation.DESCRIBE, topic);
    sink.with(
            "kafka.bootstrap.servers",
            broker.saslAddress(),
            "kafka.security.protocol",
            "SASL_PLAINTEXT",
            "kafka.sasl.mechanism",
            "PLAIN")
        .with(
            "kafka.sasl.jaas.config",
            Broker.SASL_LOGIN.replace("username=\"pawl", "username=\"limited"))
        .with("errors.tolerance", "all", "errors.deadletterqueue.topic.name", queue);
    assertThat(sink.validate().get("kafka.bootstrap.servers"))
        .contains("Read on topic " + topic, "Write on topic " + queue);
    broker.allowLimitedUser(AclOperation.READ, topic);
    broker.allowLimitedUser(AclOperation.WRITE, queue);
    send(0, t.create(1, 1, "a"), t.create(2, 2, "\0"));
    sink.deploy().awaitCaughtUp();
    assertThat(broker.read(queue)).hasSize(1);
  }

  @Test
  void wholeTransactionsNeedOneTaskAndOnePartition() {
    broker.createTopic(topic, 2);
    assertThat(
            sink.with("transaction.topic", topic, "tasks.max", "2")
                .validate()
                .get("transaction.topic"))
        .contains("tasks.max=1", "several partitions");
  }

  @Test
  void tlsSaslAndARoleWithOnlyTheDocumentedGrants() throws Exception {
    Postgres own = Postgres.start(Map.of());
    Broker secured = Boolean.getBoolean("pawl.containers") ? null : broker;
    Database db = own.newDatabase("warehouse");
    Path certificate = Tls.serve(own);
    db.run("CREATE ROLE pawl LOGIN PASSWORD '" + Postgres.PASSWORD + "'");
    Files.writeString(
        own.dataDirectory().resolve("pg_hba.conf"),
        "host all postgres 127.0.0.1/32 trust\nhostssl all pawl 127.0.0.1/32 scram-sha-256\n");
    db.run("ALTER SYSTEM SET ssl = on");
    db.run("SELECT pg_reload_conf()");
    broker.createTopic(topic, 1);
    send(0, t.create(1, 1, "a"));
    try (Connector connector = Connector.sink(Worker.shared(), prefix, db)) {
      connector.with(
          "connection.url",
          db.url() + "?sslmode=verify-full&sslrootcert=" + certificate,
          "connection.user",
          "pawl",
          "history.enabled",
          "true");
      if (secured != null) {
        connector.with(
            "kafka.bootstrap.servers",
            secured.saslAddress(),
            "kafka.security.protocol",
            "SASL_PLAINTEXT",
            "kafka.sasl.mechanism",
            "PLAIN");
        connector.with(
            "kafka.sasl.jaas.config",
            Broker.SASL_LOGIN.replace("password=\"sasl-secret", "password=\"wrong"));
        assertThat(connector.validate().get("kafka.bootstrap.servers"))
            .contains("Authentication failed");
        connector.with("kafka.sasl.jaas.config", Broker.SASL_LOGIN);
      }
      assertThat(connector.with("connection.password", "wrong").validate())
          .containsOnlyKeys("connection.password");
      assertThat(
              connector
                  .with("connection.password", "${env:PAWL_PASSWORD}")
                  .validate()
                  .get("connection.user"))
          .contains("GRANT CREATE ON DATABASE warehouse TO pawl");

      db.run("GRANT CREATE ON DATABASE warehouse TO pawl");
      assertThat(connector.validate().get("connection.user"))
          .contains("CREATE ON SCHEMA public TO pawl");

      db.run(Docs.block("README.md", "sql"));
      connector.deploy().awaitCaughtUp();
      assertThat(db.rows("SELECT * FROM t")).containsExactly("1|a");
      assertThat(
              db.rows(
                  "SELECT DISTINCT ssl FROM pg_stat_ssl JOIN pg_stat_activity USING (pid) WHERE usename = 'pawl'"))
          .containsExactly("t");
      assertThat(Worker.shared().process().output()).doesNotContain("sasl-secret");
    } finally {
      own.stop();
    }
  }
}
