package dev.pawl.it;

import static org.assertj.core.api.Assertions.assertThat;

import com.fasterxml.jackson.databind.JsonNode;
import dev.pawl.stack.Broker;
import dev.pawl.stack.Cli;
import dev.pawl.stack.Connector;
import dev.pawl.stack.Database;
import dev.pawl.stack.Docs;
import dev.pawl.stack.Parts;
import dev.pawl.stack.Postgres;
import dev.pawl.stack.Unchecked;
import dev.pawl.stack.Wait;
import dev.pawl.stack.Worker;
import java.io.IOException;
import java.io.StringReader;
import java.nio.file.Files;
import java.nio.file.Path;
import java.sql.Connection;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.function.Function;
import java.util.function.Supplier;
import java.util.stream.Stream;
import org.awaitility.core.ConditionTimeoutException;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.condition.EnabledIfSystemProperty;
import org.junit.jupiter.api.parallel.Execution;
import org.junit.jupiter.api.parallel.ExecutionMode;
import org.postgresql.PGConnection;

/**
 * A realistic schema through `pawl plan`, under live writes, into an empty warehouse and into two
 * copies of its own schema. `pawl.postgres.extensions` names a server that has pgvector and
 * PostGIS.
 */
@Execution(ExecutionMode.CONCURRENT)
@EnabledIfSystemProperty(named = "pawl.postgres.extensions", matches = ".+")
class WholeDatabaseIT {
  private static final String HOME = System.getProperty("pawl.postgres.extensions", "");
  private static final List<String> TABLES =
      List.of(
          "branch",
          "clerk",
          "subject",
          "book",
          "loan",
          "loan_rule",
          "visit",
          "stock",
          "\"Back Office\".\"Lost, Found\"");
  private static Postgres server;

  private final String name = Connector.newPrefix();
  private final Database source = server.newDatabase();
  private final List<Connector> connectors = new ArrayList<>();
  private Path folder = Path.of("");

  @BeforeAll
  static void startServer() {
    server = Postgres.start(HOME, Postgres.DISPOSABLE);
  }

  @AfterEach
  void deleteConnectors() {
    connectors.forEach(Connector::close);
  }

  private Cli plan(Database target, String... options) {
    folder = Parts.scratch("plan");
    return Cli.run(
        target,
        "plan",
        Stream.concat(
                Stream.of(
                    "--source-url",
                    source.url() + "?user=" + name,
                    "--bootstrap-servers",
                    Broker.shared().address(),
                    "--name",
                    name,
                    "--out",
                    folder.toString()),
                Stream.of(options))
            .toArray(String[]::new));
  }

  private String planned(String file) {
    return Docs.text(folder.resolve(file).toString());
  }

  private Connector deploy(String file, String suffix, String... settings) {
    JsonNode planned = Unchecked.get(() -> Worker.JSON.readTree(planned(file)));
    Connector connector =
        new Connector(
            Worker.shared(),
            planned.get("name").asText() + suffix,
            Connector.texts(planned.get("config")));
    connectors.add(connector);
    // The last setting only makes the test quicker.
    return connector.with(settings).with("consumer.override.metadata.max.age.ms", "1000").deploy();
  }

  private void psql(Database database, Path script) {
    client("psql", database, "--set=ON_ERROR_STOP=1", "--quiet", "--file=" + script);
  }

  private void client(String program, Database database, String... options) {
    Cli run =
        Cli.run(
            Map.of(),
            "",
            Stream.concat(
                    Stream.of(
                        Path.of(HOME, "bin", program).toString(),
                        "--dbname=" + database.url().substring("jdbc:".length()),
                        "--username=postgres"),
                    Stream.of(options))
                .toList());
    assertThat(run.exit()).as(run.err()).isZero();
  }

  private Database copyOfSchema() {
    Path dump = Parts.scratch("dump").resolve("schema.sql");
    client("pg_dump", source, "--schema-only", "--file=" + dump);
    Database copy = server.newDatabase();
    psql(copy, dump);
    return copy;
  }

  private void awaitEqual(List<Database> targets, List<String> tables) {
    for (Database target : targets) {
      for (String table : tables) {
        String rows = "SELECT t::text FROM " + table + " t ORDER BY 1";
        try {
          Wait.until(
              table + " is equal",
              () -> {
                connectors.forEach(Connector::requireHealthy);
                return target.has(table) && target.digest(table).equals(source.digest(table));
              });
        } catch (ConditionTimeoutException e) {
          assertThat(target.rows(rows))
              .as(table + " in " + target.name())
              .isEqualTo(source.rows(rows));
        }
      }
    }
  }

  @Test
  void aWholeDatabaseEndsEqualInEveryKindOfTarget() throws Exception {
    source.run(
        Docs.text("src/test/resources/library/schema.sql")
            + Docs.text("src/test/resources/library/rows.sql")
            + "CREATE ROLE "
            + name
            + " LOGIN");
    Database warehouse = server.newDatabase();
    warehouse.run(
        "CREATE EXTENSION citext; CREATE EXTENSION hstore; CREATE EXTENSION ltree; CREATE EXTENSION vector; CREATE EXTENSION postgis");
    Database strict = copyOfSchema();
    source.run(
        "CREATE TRIGGER count_edit BEFORE UPDATE ON clerk FOR EACH ROW EXECUTE FUNCTION count_edit()");
    Database replica = copyOfSchema();
    List<Database> targets = List.of(warehouse, strict, replica);

    assertThat(plan(warehouse).succeeded())
        .contains(
            "public.scratch is left out",
            "public.loan.span",
            "REPLICA IDENTITY FULL for public.book, public.branch")
        .doesNotContain("mirror.role", Postgres.PASSWORD);
    psql(source, folder.resolve("prepare.sql"));
    psql(source, folder.resolve("prepare.sql"));
    AtomicBoolean writing = new AtomicBoolean(true);
    CompletableFuture<Void> application = CompletableFuture.runAsync(() -> lend(writing));
    deploy("source.json", "", "topic.creation.default.partitions", "2");
    deploy("sink.json", "-warehouse", "history.enabled", "true", "tasks.max", "2");
    plan(strict).succeeded();
    deploy("sink.json", "-strict", "mirror.role", "origin", "tasks.max", "2");
    assertThat(plan(replica).succeeded())
        .contains("mirror.role=replica, because the target has triggers");
    Connector migration = deploy("sink.json", "", "transaction.topic", name + ".transaction");
    Wait.until(
        "changes follow the snapshot",
        () -> warehouse.has("book") && warehouse.count("book WHERE shelved > 0") > 5);
    migrate();
    Wait.millis(1000);
    writing.set(false);
    application.get();
    awaitEqual(targets, TABLES);
    awaitEqual(List.of(warehouse), List.of("wish"));

    String types =
        "SELECT format_type(atttypid, atttypmod) FROM pg_attribute WHERE attrelid IN ('book'::regclass, 'branch'::regclass, 'clerk'::regclass, 'subject'::regclass)";
    assertThat(warehouse.rows(types))
        .contains(
            "character(4)",
            "numeric(7,2)",
            "tsvector",
            "hstore",
            "ltree",
            "citext",
            "citext[]",
            "vector(3)",
            "halfvec(2)",
            "sparsevec(5)",
            "geometry",
            "geography",
            "int4multirange");
    assertThat(warehouse.has("loan_2024")).isFalse();
    targets.forEach(target -> assertThat(target.rows("SELECT message FROM pawl.doubts")).isEmpty());
    for (String table : List.of("book", "branch", "loan", "visit")) {
      assertThat(
              Cli.run(warehouse, "verify", "--table", table, "--source-url", source.url())
                  .succeeded())
          .endsWith("is equal to its source");
    }
    strict.run("INSERT INTO visit VALUES (1, 'side', NULL)");
    assertThat(
            Cli.run(
                    strict,
                    "verify",
                    "--table",
                    "visit",
                    "--source-url",
                    source.url(),
                    "--wait",
                    "1")
                .out())
        .contains("row (1,side,): 501 in the target, 500 in the source");
    cutOver(replica, migration);
  }

  /** None of these statements may fail, whatever is published. */
  private void lend(AtomicBoolean writing) {
    for (int n = 1; writing.get(); n++) {
      source.run(
          """
          UPDATE book SET shelved = shelved + 1 WHERE id IN (1, 1 + %1$s %% 200);
          INSERT INTO loan (book, day) VALUES (1 + %1$s %% 100, '2025-05-05');
          UPDATE loan SET day = '2024-02-02' WHERE id = (SELECT min(id) FROM loan_2025);
          INSERT INTO visit VALUES (3, 'front', NULL), (3, 'front', NULL);
          DELETE FROM visit_front WHERE ctid = (SELECT min(ctid) FROM visit_front);
          UPDATE clerk SET aliases = NULL WHERE id = 2; UPDATE loan_rule SET days = days + 1; UPDATE stock SET copies = %1$s WHERE branch = 1;
          UPDATE "Back Office"."Lost, Found" SET "what is it" = 'glove ' || %1$s %% 2 WHERE "Tag" IS NULL
          """
              .formatted(n));
      Wait.millis(100);
    }
  }

  private void migrate() throws Exception {
    for (String statement :
        List.of(
            "CREATE TABLE visit_side PARTITION OF visit FOR VALUES IN ('side')",
            "INSERT INTO visit VALUES (1, 'side', NULL), (1, 'side', NULL); UPDATE visit SET branch = 2 WHERE door = 'side'",
            "CREATE TABLE loan_2026 (LIKE loan); INSERT INTO loan_2026 VALUES (90000, 5, '2026-06-06')",
            "ALTER TABLE loan ATTACH PARTITION loan_2026 FOR VALUES FROM ('2026-01-01') TO ('2027-01-01')",
            "TRUNCATE loan_2024",
            "DELETE FROM book WHERE id = 150",
            "UPDATE subject SET id = 1000 WHERE id = 1",
            "CREATE TABLE wish (title text)",
            "INSERT INTO wish VALUES ('a'), ('a'), ('b'); DELETE FROM wish WHERE title = 'b'")) {
      source.run(statement);
    }
    try (Connection connection = source.connect()) {
      connection
          .unwrap(PGConnection.class)
          .getCopyAPI()
          .copyIn(
              "COPY visit (branch, door) FROM STDIN", new StringReader("1\tside\n".repeat(500)));
    }
  }

  private void cutOver(Database target, Connector sink) {
    Function<String, Cli> cutover =
        flag ->
            Cli.run(
                target,
                "cutover",
                "--connector",
                sink.name,
                "--bootstrap-servers",
                Broker.shared().address(),
                "--source-url",
                source.url(),
                flag);
    assertThat(cutover.apply("--dry-run").err()).contains("is not stopped");
    sink.stop();
    long sent = Broker.shared().size(sink::reads);
    source.run("UPDATE loan_rule SET days = 1");
    Wait.until("the change is in Kafka", () -> Broker.shared().size(sink::reads) > sent);
    assertThat(cutover.apply("--dry-run").err()).contains("has not caught up");
    sink.resume();
    sink.awaitCaughtUp();
    sink.stop();

    target.run(
        "SET session_replication_role = replica; UPDATE subject SET broader = -broader WHERE id = 7");
    Cli refused = cutover.apply("--remove");
    assertThat(refused.exit()).isOne();
    assertThat(refused.err()).contains("1 rows break the foreign key subject_broader_fkey");
    target.run("UPDATE subject SET broader = -broader WHERE id = 7");
    assertThat(cutover.apply("--dry-run").succeeded())
        .contains("public.book_id_seq goes on after 200", "loan__default");
    assertThat(target.value("SELECT is_called FROM book_id_seq")).isEqualTo("f");
    cutover.apply("--by=operator").succeeded();
    assertThat(
            target.rows(
                "INSERT INTO clerk (branch) VALUES (1) RETURNING id, nextval('receipt_numbers')"))
        .containsExactly("4|42");

    source.run("UPDATE loan_rule SET days = 2");
    sink.resume();
    assertThat(sink.awaitStop()).contains("was handed over");
    sink.stop();
    assertThat(target.value("SELECT days FROM loan_rule")).isEqualTo("1");
    sink.close();
    assertThat(cutover.apply("--remove").succeeded()).contains("public.wish is a view");
    assertThat(
            target.rows(
                "SELECT relname FROM pg_class WHERE relkind = 'r' AND relname ~ '__(versions|history|pending)$'"))
        .containsExactly("wish__versions");
  }

  @Test
  void oddlyNamedPartitionsComeUnderTheirRootAndOnlyChosenTablesCome() {
    source.run(
        "CREATE ROLE "
            + name
            + " LOGIN; CREATE TABLE t (id int, region text) PARTITION BY LIST (region); CREATE TABLE east PARTITION OF t FOR VALUES IN ('e');"
            + " CREATE TABLE other (n int); CREATE TABLE base (id int PRIMARY KEY); CREATE TABLE derived () INHERITS (base);"
            + " INSERT INTO t VALUES (1, 'e'); INSERT INTO other VALUES (1); INSERT INTO base VALUES (1); INSERT INTO derived VALUES (2)");
    Database target = copyOfSchema();
    assertThat(plan(target, "--table", "east").refused()).contains("is a partition");
    assertThat(plan(target, "--schema", "absent").refused()).contains("has no schema absent");
    assertThat(plan(target, "--table", "t", "--table", "base").succeeded())
        .contains("under their roots");
    source.run(planned("prepare.sql"));
    deploy("source.json", "");
    Connector sink = deploy("sink.json", "");
    awaitEqual(List.of(target), List.of("t"));
    source.run("CREATE TABLE west PARTITION OF t FOR VALUES IN ('w'); CREATE TABLE later (n int)");
    source.run(
        "UPDATE t SET region = 'w'; UPDATE t SET id = 2; UPDATE other SET n = 2; UPDATE derived SET id = 3; INSERT INTO later VALUES (1); DELETE FROM later");
    awaitEqual(List.of(target), List.of("t"));
    sink.awaitCaughtUp();
    assertThat(target.rows("SELECT id FROM base UNION ALL TABLE other")).containsExactly("1");
    sink.stop();
    assertThat(
            Cli.run(
                    target,
                    "cutover",
                    "--connector",
                    sink.name,
                    "--bootstrap-servers",
                    Broker.shared().address(),
                    "--remove")
                .succeeded())
        .contains("Schema pawl");
    assertThat(target.count("pg_namespace WHERE nspname = 'pawl'")).isZero();
  }

  @Test
  void planSaysWhatMustBeDoneByHandAndKeepsEditedFiles() throws IOException {
    Postgres plain =
        Postgres.start(HOME, Map.of("wal_level", "replica", "max_replication_slots", "0"));
    Database database = plain.newDatabase();
    database.run(
        "CREATE ROLE reader LOGIN; CREATE TABLE t (id int PRIMARY KEY, at timetz, spans interval[], twice int GENERATED ALWAYS AS (2 * id) VIRTUAL); CREATE SCHEMA pawl AUTHORIZATION reader; GRANT CREATE ON SCHEMA public TO reader");
    folder = Parts.scratch("plan");
    Files.writeString(folder.resolve("sink.json"), "my settings");
    Supplier<Cli> planning =
        () ->
            Cli.run(
                database,
                "plan",
                "--user",
                "reader",
                "--source-url",
                database.url() + "?user=reader&password=hidden",
                "--bootstrap-servers",
                "kafka:9092",
                "--name",
                "shop",
                "--out",
                folder.toString());
    Cli plan = planning.get();
    assertThat(plan.exit()).isOne();
    assertThat(plan.out()).contains("The earlier one is now " + folder.resolve("sink.json.1"));
    assertThat(planning.get().out()).doesNotContain("The earlier one");
    assertThat(planned("sink.json")).contains("PawlSinkConnector");
    assertThat(planned("sink.json.1")).isEqualTo("my settings");
    assertThat(plan.out())
        .contains(
            "wal_level is replica",
            "no free replication slot",
            "OWNER TO reader",
            "public.t.at:",
            "public.t.spans:",
            "public.t.twice:")
        .doesNotContain("hidden");
    assertThat(
            Connector.sink(Worker.shared(), name, database)
                .with("connection.user", "reader", "mirror.role", "replica")
                .validate()
                .get("mirror.role"))
        .contains("GRANT SET ON PARAMETER session_replication_role TO reader");
    plain.stop();
  }
}
