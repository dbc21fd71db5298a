package dev.pawl.it;

import static org.assertj.core.api.Assertions.assertThat;

import com.mongodb.client.MongoCollection;
import dev.pawl.stack.Apicurio;
import dev.pawl.stack.Broker;
import dev.pawl.stack.Cli;
import dev.pawl.stack.Connector;
import dev.pawl.stack.Database;
import dev.pawl.stack.Docs;
import dev.pawl.stack.Mongo;
import dev.pawl.stack.MySql;
import dev.pawl.stack.Postgres;
import dev.pawl.stack.Wait;
import dev.pawl.stack.Worker;
import java.sql.Connection;
import java.util.List;
import org.bson.Document;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.condition.EnabledIf;
import org.junit.jupiter.api.condition.EnabledIfSystemProperty;
import org.junit.jupiter.api.parallel.Execution;
import org.junit.jupiter.api.parallel.ExecutionMode;

/** Avro through a live registry, a live MongoDB, and a live failover of MySQL. */
@Tag("long")
@Execution(ExecutionMode.CONCURRENT)
class OtherSourcesIT {
  private static Worker worker;

  private final String prefix = Connector.newPrefix();
  private final Database target = Postgres.shared().newDatabase();
  private final Database source = Postgres.shared().newDatabase();
  private final Connector sink = Connector.sink(worker, prefix, target);
  private final Connector debezium = Connector.source(worker, prefix, source);

  @BeforeAll
  static void startWorker() {
    Worker.Spec spec =
        Worker.Spec.of("sources-worker", "-Xmx768m")
            .running(
                "kafka",
                "debezium-postgres",
                "debezium-mysql",
                "debezium-mongodb",
                Apicurio.plugin());
    worker = new Worker(Broker.shared(), spec).start();
  }

  @AfterAll
  static void stopWorker() {
    worker.process().kill();
  }

  @AfterEach
  void deleteConnectors() {
    sink.close();
    debezium.close();
  }

  private void await(String relation, String query, String... rows) {
    Wait.until(
        query + " gives " + List.of(rows),
        () -> {
          sink.requireHealthy();
          debezium.requireHealthy();
          return target.has(relation) && target.rows(query).equals(List.of(rows));
        });
  }

  private void assertSoundAndReplayChangesNothing() {
    sink.awaitCaughtUp();
    Wait.until("no suspicion is left", () -> target.count("pawl.suspicions") == 0);
    assertThat(target.rows("SELECT message FROM pawl.doubts")).isEmpty();
    List<String> before = target.tuples();
    sink.replay();
    sink.awaitCaughtUp();
    assertThat(target.tuples()).isEqualTo(before);
  }

  @Test
  void avroCarriesTypesLargeValuesChangesOfKeyAndSchemaAndWholeTransactions() {
    source.run(
        """
        CREATE TYPE mood AS ENUM ('ok', 'sad');
        CREATE TABLE t (id int PRIMARY KEY, balance int, small smallint, n numeric, fixed numeric(8,2), f float8, words text[],
          span interval, day date, at timestamptz, doc jsonb, who uuid, mood mood, bits bit(9), spot point, "nick name" text,
          data bytea, big text);
        ALTER TABLE t ALTER big SET STORAGE EXTERNAL, ALTER data SET STORAGE EXTERNAL;
        INSERT INTO t VALUES (1, 0, -7, 1.25, 1.50, 'NaN', '{"a,b",NULL}', '1 mon -2 days', '0044-03-15 BC', '2024-01-01 10:00:00.123456Z',
          '{"a": 1}', gen_random_uuid(), 'sad', '000000101', '(1,2)', 'x', repeat('x', 9000)::bytea, repeat('big', 9000));
        INSERT INTO t (id, balance) VALUES (2, 0);
        CREATE TABLE defaulted (id int PRIMARY KEY, v text DEFAULT 'the default')
        """);
    try (Apicurio registry = new Apicurio()) {
      Docs.blocks("docs/sources.md", "properties")
          .get(1)
          .lines()
          .forEach(line -> debezium.with(line.split("=", 2)));
      registry.converting(debezium).with("decimal.handling.mode", null).deploy();
      registry
          .converting(sink)
          .with("transaction.topic", prefix + ".transaction", "history.enabled", "true")
          .deploy();
      await("t", "SELECT count(*) FROM t", "2");
      for (int i = 0; i < 50; i++) {
        source.run(
            "UPDATE t SET balance = balance - 1 WHERE id = 1; INSERT INTO t (id, balance) VALUES (%s, 1)"
                .formatted(10 + i));
        assertThat(target.value("SELECT sum(balance) FROM t")).isEqualTo("0");
      }
      source.run(
          """
          UPDATE t SET id = 3 WHERE id = 1; DELETE FROM t WHERE id = 2;
          ALTER TABLE t ADD stock int NOT NULL DEFAULT 7, ALTER balance TYPE bigint; ALTER TABLE t RENAME day TO born;
          INSERT INTO t (id, balance) VALUES (99, 5000000000)
          """);
      await("t", "SELECT count(*) FROM t WHERE id = 99", "1");
      assertThat(target.rows("SELECT * FROM t ORDER BY id"))
          .isEqualTo(source.rows("SELECT * FROM t ORDER BY id"));
      assertSoundAndReplayChangesNothing();

      // The source's converter loses this NULL, and the manual's remedy brings it back.
      source.run("INSERT INTO defaulted VALUES (1, NULL)");
      await("defaulted", "SELECT * FROM defaulted", "1|the default");
      Cli.run(target, "repair", "--table", "defaulted", "--source-url", source.url()).succeeded();
      assertThat(target.rows("SELECT * FROM defaulted")).containsExactly("1|null");
      deleteConnectors();
    }
  }

  @Test
  @EnabledIfSystemProperty(named = "pawl.mongodb.home", matches = ".+")
  void aCollectionEndsEqualAndACaptureModeWithoutDocumentsIsRefused() {
    try (Mongo mongo = new Mongo()) {
      MongoCollection<Document> things = mongo.collection("things");
      things.insertOne(
          Document.parse(
              """
              {_id: 7, long: {$numberLong: "9007199254740993"}, decimal: {$numberDecimal: "0.1234567890123456789012345678901234"},
               date: {$date: {$numberLong: "-62135596799999"}}, odd: [{$numberDouble: "NaN"}, {$numberDouble: "-0.0"}, 0.1]}
              """));
      things.insertMany(
          List.of(
              Document.parse("{_id: '7'}"),
              Document.parse("{_id: {a: 1, b: 2}}"),
              Document.parse("{_id: {b: 2, a: 1}}")));
      debezium.reading(mongo).deploy();
      sink.with("tasks.max", "2").deploy();
      await("shop.things", "SELECT count(*) FROM shop.things", "4");
      assertThat(target.value("SELECT document FROM shop.things WHERE _id = '7'"))
          .contains(
              "\"9007199254740993\"",
              "\"0.1234567890123456789012345678901234\"",
              "-62135596799999",
              "[{\"$numberDouble\": \"NaN\"}, {\"$numberDouble\": \"-0.0\"}, 0.1]");

      debezium.stop();
      things.insertOne(Document.parse("{_id: {$oid: '65f000000000000000000001'}, v: 1}"));
      things.updateMany(new Document(), Document.parse("{$set: {v: 2}}"));
      things.deleteMany(Document.parse("{$or: [{_id: 7}, {'_id.a': 1}]}"));
      debezium.resume();
      await(
          "shop.things",
          "SELECT _id, document->'v' FROM shop.things ORDER BY _id COLLATE \"C\"",
          "\"7\"|2",
          "{\"$oid\": \"65f000000000000000000001\"}|2");
      assertSoundAndReplayChangesNothing();

      debezium.with("capture.mode", "change_streams").restart();
      debezium.awaitRunning();
      things.updateMany(new Document(), Document.parse("{$set: {v: 3}}"));
      assertThat(sink.awaitStop())
          .startsWith("unsupported_by_source")
          .contains("capture.mode=change_streams_update_full");
      deleteConnectors();
    }
  }

  @Test
  @EnabledIf(
      value = "dev.pawl.stack.MySql#isInstalled",
      disabledReason = "pawl.mysql.home is not set")
  void aFailoverToARealReplicaNeedsNoOperator() throws Exception {
    try (MySql primary = new MySql(1);
        MySql replica = new MySql(2);
        Connection first = primary.connect();
        Connection second = replica.connect()) {
      Database.run(
          second,
          "CHANGE REPLICATION SOURCE TO SOURCE_HOST='127.0.0.1', SOURCE_PORT=%s, SOURCE_USER='root', SOURCE_AUTO_POSITION=1; START REPLICA"
              .formatted(primary.port));
      Database.run(
          first,
          "FLUSH BINARY LOGS; FLUSH BINARY LOGS; CREATE DATABASE shop; USE shop; CREATE TABLE t (id int PRIMARY KEY, v text); INSERT INTO t VALUES (1, 'a'), (2, 'a'), (3, 'a'), (4, 'a')");
      debezium.reading(primary).deploy();
      sink.with("tasks.max", "2", "history.enabled", "true").deploy();
      await("shop.t", "SELECT count(*) FROM shop.t", "4");
      Database.run(first, "UPDATE t SET v = 'old primary'");
      await("shop.t", "SELECT DISTINCT v FROM shop.t", "old primary");
      debezium.stop();
      Database.run(first, "UPDATE t SET v = 'old, read from new' WHERE id = 1");
      String executed = Database.table(first, "SELECT @@gtid_executed").get(0).get(0);
      assertThat(
              Database.table(second, "SELECT WAIT_FOR_EXECUTED_GTID_SET('" + executed + "', 60)"))
          .containsExactly(List.of("0"));
      primary.close();
      Database.run(
          second,
          "STOP REPLICA; USE shop; UPDATE t SET v = 'new primary' WHERE id IN (2, 4); DELETE FROM t WHERE id = 3");
      debezium.reading(replica).deploy().resume();
      await(
          "shop.t",
          "SELECT * FROM shop.t ORDER BY id",
          "1|old, read from new",
          "2|new primary",
          "4|new primary");
      assertThat(
              target.rows(
                  "SELECT kind FROM pawl.batches WHERE kind IN ('epoch', 'failover') ORDER BY 1"))
          .containsExactly("epoch", "failover");
      assertSoundAndReplayChangesNothing();
      deleteConnectors();
    }
  }
}
