package dev.pawl.it;

import static org.assertj.core.api.Assertions.assertThat;

import dev.pawl.stack.Broker;
import dev.pawl.stack.Cli;
import dev.pawl.stack.Connector;
import dev.pawl.stack.Database;
import dev.pawl.stack.Docs;
import dev.pawl.stack.Parts;
import dev.pawl.stack.Postgres;
import dev.pawl.stack.Wait;
import dev.pawl.stack.Worker;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Function;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.condition.EnabledIfSystemProperty;
import org.junit.jupiter.api.parallel.Execution;
import org.junit.jupiter.api.parallel.ExecutionMode;

/**
 * Runs the README's plan and every shell block of docs/guides, as the roles that the guides name.
 */
@Tag("long")
@Execution(ExecutionMode.CONCURRENT)
@EnabledIfSystemProperty(named = "pawl.postgres.tools", matches = ".+")
class GuidesIT {
  private static Worker worker;

  private final String name = Connector.newPrefix();
  private final Database source = Postgres.shared().newDatabase();
  private final Database target = Postgres.shared().newDatabase();
  private final Connector sink =
      new Connector(worker, name + "-sink", Map.of("topics.regex", name + "\\.public\\..*"));
  private final Path folder = Parts.scratch("guide");
  private final Map<String, String> replacements = new LinkedHashMap<>();

  @BeforeAll
  static void startWorker() {
    Worker.Spec spec =
        Worker.Spec.of("guides-worker", "-Xmx768m")
            .running("kafka", "debezium-postgres", "debezium-jdbc")
            .committingEvery(500);
    worker = new Worker(Broker.shared(), spec).start();
    Postgres.shared()
        .admin()
        .run(
            "CREATE ROLE pawl LOGIN PASSWORD '%1$s'; CREATE ROLE debezium LOGIN PASSWORD '%1$s'"
                .formatted(Postgres.PASSWORD));
  }

  @AfterAll
  static void stopWorker() {
    worker.process().kill();
  }

  @BeforeEach
  void createShop() {
    source.run(
        """
        CREATE TABLE customers (id serial PRIMARY KEY, email text);
        CREATE TABLE orders (id serial PRIMARY KEY, customer int REFERENCES customers, status text);
        INSERT INTO customers (email) SELECT n || '@example.com' FROM generate_series(1, 7) n;
        INSERT INTO orders (customer, status) VALUES (1, 'new'), (2, 'new'), (3, 'new')
        """);
    replacements.put("jdbc:postgresql://target:5432/warehouse", target.url());
    replacements.put("DATABASE warehouse", "DATABASE " + target.name());
    replacements.put("kafka:9092", Broker.shared().address());
    replacements.put("--table shop.orders", "--table orders");
    replacements.put("shop", name);
  }

  private Guide.Shell shell() {
    Function<Database, String> admin =
        database -> database.url().replace("jdbc:postgresql://", "postgresql://postgres@");
    return new Guide.Shell(
        folder,
        Map.of(
            "PATH",
            Parts.pawl().resolve("bin")
                + ":"
                + Path.of(System.getProperty("pawl.postgres.tools"), "bin")
                + ":"
                + System.getenv("PATH"),
            "URL",
            target.url() + "?user=pawl",
            "SOURCE_URL",
            source.url() + "?user=debezium",
            "TARGET_ADMIN",
            admin.apply(target),
            "SOURCE_ADMIN",
            admin.apply(source),
            "BROKERS",
            Broker.shared().address(),
            "CONNECT",
            worker.url(),
            "PLUGINS",
            folder.resolve("plugins").toString(),
            "PGPASSWORD",
            Postgres.PASSWORD,
            "no_proxy",
            "127.0.0.1"),
        replacements);
  }

  private Guide guide(String page) {
    return new Guide(page, shell());
  }

  private void awaitEqual(String relation) {
    Wait.until(
        relation + " is equal",
        () -> {
          sink.requireHealthy();
          return target.has(relation) && target.digest(relation).equals(source.digest("orders"));
        });
  }

  private void awaitStopped(Connector connector) {
    Wait.until(connector.name + " has no task", () -> connector.status().get("tasks").isEmpty());
  }

  private void replicateIntoAWarehouse(String moreSettings) throws IOException {
    try (Guide guide = guide("warehouse")) {
      guide.next();
      assertThat(guide.next()).contains("Views, which Pawl makes: 2");
      guide.next();
      Path settings = folder.resolve(name).resolve("sink.json");
      Files.writeString(
          settings,
          Files.readString(settings).replace("\"config\": {", "\"config\": {" + moreSettings));
      guide.next();
      guide.nextUntil(
          "(?s)public.customers +view +\\w+ +ok +0 .*public.orders +view +\\w+ +ok +0 ");
      assertThat(guide.next())
          .contains("public.orders is equal to its source")
          .containsPattern(" 3\n");
      guide.nextUntil("(?s)\"type\":\"source\".*\"type\":\"sink\"");
    }
  }

  @Test
  void aWarehouseIsSnapshottedAlertedPrunedUpgradedAndRemoved() throws IOException {
    replicateIntoAWarehouse("\"history.enabled\": \"true\",");

    try (Guide guide = guide("snapshot")) {
      guide.next();
      Wait.until(
          "the snapshot is swept",
          () -> target.count("pawl.snapshots WHERE reconciled AND NOT start_up") == 1);
      guide.nextUntil("public.orders +view +on +ok");
      assertThat(guide.next()).isEqualTo("0 deactivated");
    }

    try (Guide guide = guide("alerts")) {
      target.run(
          "ALTER TABLE orders__versions ADD CONSTRAINT known_status CHECK (status <> 'lost')");
      source.run("UPDATE orders SET status = 'lost' WHERE id = 1");
      guide.nextUntil("STOPPED unstorable_value .* constraint known_status");
      target.run("ALTER TABLE orders__versions DROP CONSTRAINT known_status");
      sink.awaitStop();
      guide.next();
      guide.nextUntil("^OK");
      assertThat(guide.next()).contains("(0 rows)");
      awaitEqual("orders");
    }

    try (Guide guide = guide("prune")) {
      source.run("DELETE FROM orders WHERE id = 2; DELETE FROM customers WHERE id = 2");
      awaitEqual("orders");
      assertThat(guide.next()).contains("public.orders: 1 tombstones dropped");
      source.run("DELETE FROM customers WHERE id = 7");
      guide.nextUntil("Erased 1 tombstone");
      assertThat(target.everything()).doesNotContain("7@example.com");
    }

    try (Guide guide = guide("upgrade")) {
      Files.createDirectories(folder.resolve("plugins/pawl-0.1.0"));
      Files.copy(
          Path.of(System.getProperty("pawl.zip")),
          folder.resolve(Parts.pawl().getFileName() + ".zip"));
      guide.next();
      awaitStopped(sink);
      guide.next();
      assertThat(folder.resolve("plugins").toFile().list())
          .containsExactly(Parts.pawl().getFileName().toString());
      guide.next();
      guide.nextUntil("(?s)^OK.*public.orders is equal");
    }

    try (Guide guide = guide("sync")) {
      assertThat(guide.next()).startsWith("2 activated");
      assertThat(guide.next()).startsWith("2 activated");
    }
    remove();
    assertThat(
            target.rows(
                "SELECT relname FROM pg_class WHERE relnamespace = 'public'::regnamespace UNION ALL SELECT proname FROM pg_proc WHERE pronamespace = 'public'::regnamespace"))
        .containsExactly("orders_kept");
  }

  private void remove() {
    try (Guide guide = guide("remove")) {
      guide.next();
      guide.nextUntil("DROP SCHEMA");
      guide.next();
      guide.next();
    }
    assertThat(target.count("pg_namespace WHERE nspname = 'pawl'")).isZero();
    assertThat(
            source.rows(
                "SELECT evtname FROM pg_event_trigger UNION ALL SELECT pubname FROM pg_publication UNION ALL SELECT slot_name FROM pg_replication_slots WHERE database = current_database()"))
        .isEmpty();
  }

  @Test
  void aWarehouseIsReplayedRebuiltAndRepaired() throws IOException {
    replicateIntoAWarehouse("");
    // The audit would repair the table before the guide could.
    sink.settings.putAll(
        Connector.texts(worker.call("GET", "/connectors/" + sink.name + "/config", null)));
    sink.with("source.url", null).restart();

    try (Guide replay = guide("replay");
        Guide repair = guide("repair")) {
      List<String> before = target.tuples();
      replay.next();
      sink.awaitCaughtUp();
      assertThat(target.tuples()).isEqualTo(before);

      target.run("ALTER TABLE orders__versions ADD CHECK (status <> 'lost')");
      source.run("UPDATE orders SET status = 'lost' WHERE id = 1");
      assertThat(sink.awaitStop()).contains("partition 0 offset 3");
      replacements.put("813", "4");
      replay.next();
      Wait.until("the table is in doubt", () -> target.count("pawl.doubts") == 1);
      target.run("ALTER TABLE orders__versions DROP CONSTRAINT orders__versions_status_check");
      assertThat(repair.next()).contains("missed_changes");
      replacements.put("pawl verify", "! pawl verify --wait 0");
      assertThat(repair.next()).contains("key 1: differs in status");
      replacements.put("pawl repair", "pawl repair --wait 1");
      assertThat(repair.next())
          .contains("public.orders: 0 added, 1 changed, 0 removed", "public.orders is equal");

      assertThat(replay.next()).contains("LOG START");
      replay.next();
      awaitEqual("orders");
      assertThat(replay.next()).contains("Accepted");
      source.run("UPDATE orders SET status = 'paid'");
      awaitEqual("orders");
    }
    remove();
  }

  @Test
  void theReadmeLeadsFromADatabaseToARunningSink() {
    target.run(Docs.block("README.md", "sql").replace("warehouse", target.name()));
    replacements.put("jdbc:postgresql://source:5432/" + name, source.url());
    replacements.put("postgresql://postgres@source/" + name, "\"$SOURCE_ADMIN\"");
    replacements.put("http://localhost:8083", worker.url());
    List<String> blocks = Docs.blocks("README.md", "sh");

    Cli start = shell().run(blocks.get(2));
    assertThat(start.exit()).as(start.err()).isZero();
    awaitEqual("orders");
    Wait.until("both tables are there", () -> target.has("customers"));
    assertThat(shell().run(blocks.get(3)).succeeded())
        .contains("public.orders is equal to its source");
    remove();
  }

  @Test
  void aDatabaseIsMigratedAndCutOver() {
    try (Guide guide = guide("migrate")) {
      guide.next();
      guide.next();
      assertThat(guide.next())
          .contains("Mirrors, which the target has already: 2", "mirror.role=replica");
      awaitEqual("orders");
      source.run("INSERT INTO orders (customer) VALUES (4)");
      guide.nextUntil("public.orders is equal");
      Wait.until(
          "a cutover names the right that it lacks",
          () ->
              shell()
                  .run(
                      "pawl cutover --url $URL --connector shop-sink --bootstrap-servers $BROKERS --source-url $SOURCE_URL")
                  .err()
                  .contains("may not read the sequence public.customers_id_seq"));
      assertThat(guide.nextUntil("The mirrors are the application's now"))
          .contains("orders_id_seq goes on after 4");
    }
    remove();
    assertThat(target.rows("INSERT INTO orders (customer) VALUES (5) RETURNING id"))
        .containsExactly("5");
    assertThat(target.has("orders__versions")).isFalse();
  }

  @Test
  void pawlTakesOverFromTheDebeziumJdbcSink() {
    String table = name + "_public_orders";

    replacements.put("old-sink", name + "-old");
    replacements.put("pawl repair", "pawl repair --wait 1");
    source.run("GRANT SELECT ON orders TO debezium");
    target.run(
        "GRANT CREATE ON DATABASE "
            + target.name()
            + " TO pawl; GRANT CREATE ON SCHEMA public TO pawl");
    Connector old =
        new Connector(worker, name + "-old", Map.of())
            .asJdbcSink("pawl")
            .with(
                "topics.regex",
                name + "\\.public\\.orders",
                "connection.url",
                target.url(),
                "connection.password",
                Postgres.PASSWORD,
                "schema.evolution",
                "basic",
                "consumer.override.metadata.max.age.ms",
                "1000");
    try (Connector debezium =
            Connector.source(worker, name, source)
                .with("table.include.list", "public.orders", "column.propagate.source.type", null)
                .deploy();
        Guide guide = guide("jdbc-sink")) {
      Wait.until(
          "the snapshot is published",
          () -> {
            debezium.requireHealthy();
            return Broker.shared().size(old::reads) == 3;
          });
      old.deploy().awaitCaughtUp();
      guide.next();
      guide.next();
      awaitStopped(old);
      guide.next();
      target.run("UPDATE " + table + " SET status = '__debezium_unavailable_value' WHERE id = 1");
      source.run("UPDATE orders SET status = 'paid' WHERE id = 2");
      Wait.until(
          "Pawl has written",
          () -> {
            sink.requireHealthy();
            return target.count(table + " WHERE status = 'paid'") == 1;
          });
      assertThat(guide.next()).contains("1 changed");
      assertThat(target.digest("(SELECT id, customer, status FROM " + table + ")"))
          .isEqualTo(source.digest("orders"));
    }
    worker.call("DELETE", "/connectors/" + sink.name, null);
  }
}
