package dev.pawl.it;

import static org.assertj.core.api.Assertions.assertThat;

import dev.pawl.stack.Cli;
import dev.pawl.stack.Connector;
import dev.pawl.stack.Database;
import dev.pawl.stack.Docs;
import dev.pawl.stack.Events;
import dev.pawl.stack.MySql;
import dev.pawl.stack.Postgres;
import dev.pawl.stack.Wait;
import dev.pawl.stack.Worker;
import java.sql.Connection;
import java.util.List;
import java.util.stream.Stream;
import javax.management.ObjectName;
import javax.management.remote.JMXConnector;
import javax.management.remote.JMXConnectorFactory;
import javax.management.remote.JMXServiceURL;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.condition.EnabledIf;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Real databases, real Debezium with the example settings, and Pawl. */
class LiveSourceIT extends SinkIT {
  private final Database source = Postgres.shared().newDatabase();

  private Cli verify(String table, int seconds) {
    return Cli.run(
        target,
        "verify",
        "--table",
        table,
        "--source-url",
        source.url(),
        "--wait",
        Integer.toString(seconds));
  }

  private void awaitEqual(String table) {
    Wait.until(
        table + " is there",
        () -> {
          sink.requireHealthy();
          return target.has(table);
        });
    assertThat(verify(table, 40).succeeded()).endsWith("is equal to its source");
  }

  @Test
  void aWholeDatabaseEndsEqualThroughEveryKindOfChange() {
    source.run(
        """
        CREATE EXTENSION hstore;
        CREATE TYPE mood AS ENUM ('ok', 'sad');
        CREATE TYPE pair AS (a int, b text);
        CREATE TABLE t (id int PRIMARY KEY, n numeric, fixed numeric(8,2) DEFAULT 1.5, cash money, f float8, words text[], amounts numeric[],
          span interval, day date, at timestamptz, zoned timetz, doc json, tags hstore, mood mood, host inet, during tstzrange,
          bits bit(9), padded char(4), spot point, two pair, data bytea, big text);
        ALTER TABLE t ALTER big SET STORAGE EXTERNAL;
        INSERT INTO t VALUES (1, 'NaN', NULL, 12.34, '-Infinity', '{"a,\\"b",NULL}', '{1.50,NULL}', '1 mon -2 days 00:00:00.5', '0044-03-15 BC', 'infinity', '12:00+02',
          '{"b": 1,  "a": 2}', 'k=>v', 'sad', '10.0.0.1', '[2024-01-01,)', '000000101', 'ab', '(1,2)', '(1,x)', '\\x00', repeat('big', 9000));
        INSERT INTO t (id) VALUES (2)
        """);
    try (Connector debezium = Connector.source(Worker.shared(), prefix, source).deploy()) {
      sink.with("tasks.max", "2", "history.enabled", "true").deploy();
      awaitEqual("t");
      source.run(
          """
          UPDATE t SET f = 0 WHERE id = 1; UPDATE t SET id = 3 WHERE id = 1; DELETE FROM t WHERE id = 2;
          ALTER TABLE t ADD stock int NOT NULL DEFAULT 7, ALTER id TYPE bigint; ALTER TABLE t RENAME day TO born;
          INSERT INTO t (id, n) VALUES (5000000000, 1.500)
          """);
      Wait.until(
          "the last change is in",
          () -> {
            sink.requireHealthy();
            return target.count("t WHERE id > 3") == 1;
          });
      awaitEqual("t");
      assertThat(
              Cli.run(target, "status", "--json", "--bootstrap-servers", broker.address())
                  .succeeded())
          .contains("\"table\":\"public.t\"", "\"lag\":0");

      target.run(
          "UPDATE t__versions SET stock = 8 WHERE id = 3; DELETE FROM t__versions WHERE id > 3");
      Cli differs = verify("t", 1);
      assertThat(differs.exit()).isOne();
      assertThat(differs.out())
          .contains(
              "key 3: differs in stock",
              "key 5000000000: missing in the target",
              "differ from their last history row");

      source.run("TRUNCATE t; INSERT INTO t (id) VALUES (9)");
      Wait.until("the truncate is in", () -> target.rows("SELECT id FROM t").equals(List.of("9")));
      debezium.requireHealthy();
    }
    assertThat(verify("absent", 0).refused()).contains("keeps no table");
  }

  @Test
  void structuredTimesCirclesAndLinesGetTheirOwnTypes() {
    source.run(
        """
        CREATE TABLE t (id int PRIMARY KEY, day date, at timestamp, zoned timestamptz, clock time, span interval, ring circle, edge line);
        INSERT INTO t VALUES (1, '2024-02-29', '1969-12-31 23:59:59.999999', '2024-06-01 10:00:00.5+02', '00:00:00.000001',
          '-1 year -2 mons 3 days -04:05:06.789', '<(1.5,-2),3>', '{1,-1,0.25}'),
          (2, 'infinity', '-infinity', '2300-01-01 00:00Z', '23:59:59', '0', NULL, NULL)
        """);
    try (Connector debezium = Connector.source(Worker.shared(), prefix, source)) {
      debezium
          .with("time.precision.mode", "structured", "column.propagate.source.type", null)
          .deploy();
      sink.deploy();
      awaitRowCount(2);
      source.run("INSERT INTO t SELECT id + 2, day, at, zoned, clock, span, ring, edge FROM t");
      awaitRowCount(4);
    }
    String typed =
        "SELECT t::text, pg_typeof(day), pg_typeof(at), pg_typeof(zoned), pg_typeof(clock), pg_typeof(span), pg_typeof(ring), pg_typeof(edge) FROM t ORDER BY id";
    assertThat(target.rows(typed)).isEqualTo(source.rows(typed));
  }

  @Test
  void verifyTakesNoRoundedOrCutValueForEqual() {
    source.run(
        """
        CREATE TABLE t (id int PRIMARY KEY, next_offset int, price numeric, name text, at timestamp, f float8, big bigint);
        INSERT INTO t VALUES (1, 1, 1.2345, 'abcdefgh', '2024-01-01 10:00', 0.123456789012, 5000000000), (2, 2, 1.5, 'abc', '2024-01-01', 0.5, 1)
        """);
    target.run(
        """
        CREATE TABLE t (id int PRIMARY KEY, next_offset int, price numeric(10,2), name varchar(5), at date, f real, big int);
        INSERT INTO t VALUES (1, 1, 1.23, 'abcde', '2024-01-01', 0.123456789012, 1), (2, 2, 1.5, 'abc', '2024-01-01', 0.5, 1)
        """);
    start(
        new Events(
                "t",
                "id",
                Events.INT,
                "next_offset",
                Events.INT,
                "price",
                Events.TEXT,
                "name",
                Events.TEXT,
                "at",
                Events.TEXT,
                "f",
                Events.TEXT,
                "big",
                Events.INT)
            .delete(1, 9));
    assertThat(verify("t", 0).out().lines().filter(line -> !line.contains("unknown_key")))
        .containsExactly(
            "key 1: differs in price, name, at, f, big",
            "t differs from its source in 1 keys and 0 columns");
  }

  @Test
  void aRunningSinkRidesOutTheAdvisedSourceSettings() {
    source.run(
        """
        CREATE TYPE pair AS (a int, b text);
        CREATE TABLE t (id int PRIMARY KEY, next_offset int, doc json, two pair, price numeric(8,2), n numeric, cash money, prices numeric(5,1)[], host inet, padded char(4), shape polygon);
        INSERT INTO t VALUES (1, 1, '{"a": 1}', NULL, 1.5, 2.5, 3, '{1.5}', '10.0.0.1', 'ab', NULL)
        """);
    try (Connector debezium = Connector.source(Worker.shared(), prefix, source)) {
      debezium
          .with(
              "decimal.handling.mode",
              null,
              "interval.handling.mode",
              null,
              "include.unknown.datatypes",
              null,
              "column.propagate.source.type",
              null)
          .deploy();
      sink.with("history.enabled", "true").deploy();
      awaitRowCount(1);
      target.run("CREATE VIEW mine AS SELECT price, padded FROM t");
      debezium.settings.putAll(Connector.source(Worker.shared(), prefix, source).settings);
      debezium.restart();
      source.run(
          "INSERT INTO t VALUES (2, 2, '{\"a\": 2}', '(1,x)', 'NaN', 1.500, 4, '{2.5}', '10.0.0.2', 'cd', NULL)");
      awaitRowCount(2);
      assertThat(target.rows("SELECT price FROM mine WHERE padded IN ('ab', 'cd') ORDER BY 1"))
          .containsExactly("1.50", "NaN");
      assertThat(verify("t", 5).succeeded()).endsWith("is equal to its source");

      source.run(
          """
          UPDATE t SET shape = polygon(900, circle '((0,0),7)') WHERE id = 1;
          UPDATE t SET next_offset = 9 WHERE id = 1
          """);
      assertThat(sink.awaitStop()).startsWith("missing_toast_value").contains("shape");
    }
  }

  private void awaitRowCount(int count) {
    Wait.until(
        "t has " + count + " rows",
        () -> {
          sink.requireHealthy();
          return target.has("t") && target.count("t") == count;
        });
  }

  @Test
  @EnabledIf(
      value = "dev.pawl.stack.MySql#isInstalled",
      disabledReason = "pawl.mysql.home is not set")
  void mySqlEndsEqualInWholeTransactions() throws Exception {
    try (MySql mysql = new MySql(1);
        Connection connection = mysql.connect();
        Connector debezium = Connector.source(Worker.shared(), prefix, source)) {
      Database.run(
          connection,
          """
          CREATE DATABASE shop; USE shop;
          CREATE TABLE t (id int PRIMARY KEY, balance int, huge bigint unsigned, span time(6), kind enum('a','b'), flags set('x','y'), price decimal(8,2));
          CREATE TABLE orders (id int PRIMARY KEY, v text); INSERT INTO orders VALUES (1, 'old'), (2, 'old');
          INSERT INTO t VALUES (1, 0, 18446744073709551615, '-838:59:59', 'b', '', 1.5), (2, 0, 1, '00:00:00.5', NULL, 'x,y', NULL)
          """);
      List<String> manual = Docs.blocks("docs/guides/snapshot.md", "sql");
      Database.run(connection, manual.get(0));
      debezium.with(Docs.block("docs/guides/snapshot.md", "properties").strip().split("=", 2));
      debezium.reading(mysql).deploy();
      sink.with(
              "topics.regex",
              prefix + "(\\.shop\\..*)?",
              "transaction.topic",
              prefix + ".transaction")
          .deploy();
      Wait.until(
          "the snapshot is in",
          () -> {
            debezium.requireHealthy();
            sink.requireHealthy();
            return target.has("shop.t") && target.count("shop.t") == 2;
          });
      for (int i = 1; i <= 100; i++) {
        Database.run(
            connection,
            "BEGIN; UPDATE t SET balance = balance - 1 WHERE id = 1; INSERT INTO t (id, balance) VALUES (%d, 1); COMMIT"
                .formatted(10 + i));
        assertThat(target.value("SELECT sum(balance) FROM shop.t")).isEqualTo("0");
      }
      Database.run(
          connection,
          "DELETE FROM t WHERE id > 10; ALTER TABLE t ADD note varchar(9) DEFAULT 'none' AFTER id; UPDATE t SET id = 3 WHERE id = 2");
      Wait.until(
          "the key change is in",
          () -> {
            sink.requireHealthy();
            return target.count("shop.t WHERE id = 3") == 1;
          });
      assertThat(target.rows("SELECT * FROM shop.t ORDER BY id"))
          .containsExactly(
              "1|-100|18446744073709551615|-838:59:59|b||1.50|none",
              "3|0|1|00:00:00.5|null|x,y|null|none");

      Database.run(
          connection,
          "DROP TABLE orders; CREATE TABLE orders (id int PRIMARY KEY, v text); INSERT INTO orders VALUES (1, 'new'), (3, 'new'), (4, 'new')");
      Wait.until(
          "the table is in doubt",
          () ->
              target
                  .rows("SELECT table_name, reason FROM pawl.doubts")
                  .equals(List.of("orders|reinserted_key")));
      Database.run(connection, manual.get(1));
      Wait.until(
          "the snapshot is complete",
          () ->
              target.count(
                      "pawl.snapshots JOIN pawl.tables ON id = table_id WHERE table_name = 'orders' AND ends_table")
                  == 2);
      assertThat(Cli.run(target, "reconcile", "--table", "shop.orders").succeeded())
          .isEqualTo("1 deactivated");
      assertThat(target.rows("SELECT * FROM shop.orders ORDER BY 1"))
          .containsExactly("1|new", "3|new", "4|new");
      assertThat(Cli.run(target, "verify").succeeded()).contains("shop.orders is sound");
    }
  }

  @ParameterizedTest
  @ValueSource(strings = {"kafka", "kafka-3.9"})
  void eachKindOfWorkerRunsItAndShowsItsMetrics(String kafka) throws Exception {
    source.run(
        "CREATE TABLE t (id int PRIMARY KEY, v text); INSERT INTO t VALUES (1, 'a'), (2, 'b')");
    Worker worker =
        kafka.equals("kafka")
            ? Worker.shared()
            : new Worker(
                    broker,
                    Worker.Spec.of("old-worker", "-Xmx384m").running(kafka, "debezium-postgres"))
                .start();
    try (Connector debezium = Connector.source(worker, prefix, source).deploy();
        Connector pawl = Connector.sink(worker, prefix, target).deploy()) {
      awaitEqualTo(debezium, pawl);
      source.run("UPDATE t SET v = NULL WHERE id = 1; DELETE FROM t WHERE id = 2");
      awaitEqualTo(debezium, pawl);
      Wait.until(
          "four changes are counted", () -> metric(worker, pawl, "changes-applied-total") == 4);
      pawl.replay();
      pawl.awaitCaughtUp();
      assertThat(metric(worker, pawl, "changes-replayed-total")).isEqualTo(4);
      assertThat(metric(worker, pawl, "changes-applied-total")).isZero();
      assertThat(
              worker
                  .process()
                  .output()
                  .lines()
                  .filter(
                      line ->
                          line.contains("pawl-writer-" + pawl.name + "] ")
                              && line.contains("dev.pawl")))
          .as("a quiet log")
          .isEmpty();
    } finally {
      if (!worker.equals(Worker.shared())) {
        worker.process().kill();
      }
    }
  }

  private void awaitEqualTo(Connector... connectors) {
    Wait.until(
        "the target equals the source",
        () -> {
          Stream.of(connectors).forEach(Connector::requireHealthy);
          return target.has("t") && target.digest("t").equals(source.digest("t"));
        });
  }

  @SuppressWarnings("BanJNDI") // The address is that of a worker which this test started.
  private static long metric(Worker worker, Connector connector, String name) throws Exception {
    com.sun.tools.attach.VirtualMachine jvm =
        com.sun.tools.attach.VirtualMachine.attach(Long.toString(worker.process().pid()));
    try (JMXConnector jmx =
        JMXConnectorFactory.connect(new JMXServiceURL(jvm.startLocalManagementAgent()))) {
      return (Long)
          jmx.getMBeanServerConnection()
              .getAttribute(
                  new ObjectName(
                      "kafka.connect:type=plugins,connector=" + connector.name + ",task=0"),
                  name);
    } finally {
      jvm.detach();
    }
  }
}
