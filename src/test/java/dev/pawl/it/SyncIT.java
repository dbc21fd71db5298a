package dev.pawl.it;

import static org.assertj.core.api.Assertions.assertThat;

import dev.pawl.simulation.ScriptedTask;
import dev.pawl.stack.Cli;
import dev.pawl.stack.Database;
import dev.pawl.stack.Events;
import dev.pawl.stack.Parts;
import dev.pawl.stack.Postgres;
import dev.pawl.stack.Unchecked;
import dev.pawl.stack.Wait;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.function.Function;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.condition.EnabledOnOs;
import org.junit.jupiter.api.condition.OS;
import org.junit.jupiter.api.parallel.Execution;
import org.junit.jupiter.api.parallel.ExecutionMode;

/** `pawl sync`, as the built command. {@link CsvTest} has the forms of a file. */
@Execution(ExecutionMode.CONCURRENT)
class SyncIT {
  private final Database target = Postgres.shared().newDatabase();

  private Cli sync(String content, String... options) {
    Path file =
        Unchecked.get(() -> Files.writeString(Parts.scratch("csv").resolve("list.csv"), content));
    return Cli.run(
        target,
        "sync",
        Stream.concat(
                Stream.of("--table", "emails", "--key", "email", file.toString()),
                Stream.of(options))
            .toArray(String[]::new));
  }

  private List<String> rows() {
    return target.rows("SELECT * FROM emails ORDER BY 1");
  }

  @Test
  void keysComeGoAndReturnWithHistoryOfRealChanges() {
    String first = "email,name\na@x,Ann\nb@x,\"\"\nc@x,\nc@x,\n";
    assertThat(sync(first, "--by", "ops").succeeded())
        .isEqualTo("3 activated, 0 changed, 0 deactivated, 0 unchanged");
    assertThat(rows()).containsExactly("a@x|Ann", "b@x|", "c@x|null");
    assertThat(sync(first + "a@x,Ann\n").succeeded())
        .isEqualTo("0 activated, 0 changed, 0 deactivated, 3 unchanged");

    String second = "email,name\nA@X,Anna\nc@x,\nd@x,Di\n";
    List<String> tuples = target.tuples();
    assertThat(sync(second, "--lowercase", "email", "--dry-run").succeeded())
        .contains(
            "1 activated, 1 changed, 1 deactivated, 1 unchanged",
            "activated d@x",
            "changed a@x",
            "deactivated b@x");
    assertThat(target.tuples()).isEqualTo(tuples);
    sync(second, "--lowercase", "email").succeeded();
    assertThat(sync("email\na@x\nb@x\nc@x\nd@x\n").succeeded())
        .isEqualTo("1 activated, 0 changed, 0 deactivated, 3 unchanged");

    assertThat(rows()).containsExactly("a@x|Anna", "b@x|null", "c@x|null", "d@x|Di");
    assertThat(
            target.rows(
                "SELECT email, string_agg(_pawl_op, '' ORDER BY _pawl_seq) FROM emails__history GROUP BY 1 ORDER BY 1"))
        .containsExactly("a@x|UU", "b@x|UDU", "c@x|U", "d@x|U");
    assertThat(target.count("pawl.batches")).isEqualTo(4);
    assertThat(
            target.rows(
                "SELECT actor, file_name LIKE '%list.csv', file_size, file_sha256 = encode(sha256('"
                    + first
                    + "'), 'hex') FROM pawl.batches ORDER BY id LIMIT 1"))
        .containsExactly("ops|t|" + first.length() + "|t");
    assertThat(Cli.run(target, "verify", "--table", "emails").succeeded())
        .isEqualTo("emails is sound");
    assertThat(Cli.run(target, "status").succeeded()).contains("pawl sync", "public.emails");
  }

  @Test
  void aRefusalWritesNothing() {
    assertThat(sync("email,n\na,1\nb,2\na,3\n").refused()).contains("line 4", "line 2");
    assertThat(target.has("pawl.batches")).isFalse();
    sync("email\na\nb\nc\n").succeeded();
    List<String> tuples = target.tuples();
    assertThat(sync("email\na\n").refused()).contains("2 of 3", "--allow-mass-delete");
    assertThat(sync("").refused()).contains("empty", "--allow-mass-delete");
    assertThat(sync("email\na\n\"b\nc\n").refused()).contains("line 3", "cut off");
    assertThat(sync("email,n\na,\nb,\nc,\na,1\n").refused()).contains("line 5", "line 2");
    assertThat(sync("email,id\na,1\n", "--key", "id").refused()).contains("keyed by email");
    assertThat(target.tuples()).isEqualTo(tuples);
    assertThat(sync("", "--allow-mass-delete").succeeded()).contains("3 deactivated");
  }

  @Test
  void aPlainTableKeepsItsTypesAndLosesItsUnlistedRows() {
    target.run(
        """
        CREATE TABLE emails (email varchar(9) PRIMARY KEY, "Since" date, score numeric(6,2), mine int DEFAULT 7);
        INSERT INTO emails VALUES ('a', '2024-02-13', 1.5, 1), ('b', NULL, NULL, 2), ('gone', NULL, NULL, 3)
        """);
    assertThat(sync("EMAIL;since;score\na;13.02.2024;1,5\nb;01.02.2024;1.234\nc;;\n").succeeded())
        .isEqualTo("1 activated, 1 changed, 1 deactivated, 1 unchanged");
    assertThat(rows())
        .containsExactly("a|2024-02-13|1.50|1", "b|2024-02-01|1234.00|2", "c|null|null|7");
    assertThat(sync("email,score\na,1.255\nb,1\n").refused())
        .contains("line 2", "score", "numeric(6,2)");
    assertThat(sync("email,since\na,\nb,2024-02-30\n").refused()).contains("line 3", "Since");
    assertThat(sync("email,scroe\na,1\n").refused()).contains("no column scroe", "--exclude");
    assertThat(sync("email|score\na|1\n").refused()).contains("--separator");
    sync(
            "email|score|scroe\na|-|1\nb|2|1\n",
            "--separator",
            "|",
            "--exclude",
            "scroe",
            "--null",
            "-")
        .succeeded();
    assertThat(rows()).containsExactly("a|2024-02-13|null|1", "b|2024-02-01|2.00|2");
    assertThat(Cli.run(target, "verify", "--table", "emails").succeeded())
        .isEqualTo("emails is sound");
  }

  @Test
  void aRowLeavesItsParentBeforeThatIsDeleted() {
    target.run(
        """
        CREATE TABLE emails (email text PRIMARY KEY, boss text REFERENCES emails ON DELETE CASCADE, mine int);
        INSERT INTO emails VALUES ('a', NULL, 1), ('b', NULL, 2), ('c', 'a', 3)
        """);
    assertThat(sync("email,boss\nb,\nc,a\n").refused()).contains("line 3", "unlisted row");
    assertThat(sync("email,boss\nb,\nc,b\n").succeeded())
        .isEqualTo("0 activated, 1 changed, 1 deactivated, 1 unchanged");
    assertThat(rows()).containsExactly("b|null|2", "c|b|3");
  }

  @Test
  void aUniqueValuePassesFromADeletedRowToANewOne() {
    target.run(
        """
        CREATE TABLE emails (email text PRIMARY KEY, name text UNIQUE); CREATE TABLE sent (email text REFERENCES emails);
        INSERT INTO emails VALUES ('a', 'Ann'), ('b', 'Bo')
        """);
    sync("email,name\nb,Bo\nc,Ann\n").succeeded();
    assertThat(rows()).containsExactly("b|Bo", "c|Ann");
  }

  @Test
  void twoSyncsAtOnceTakeTurns() {
    Function<String, String> list =
        name ->
            IntStream.range(0, 5000)
                .mapToObj(i -> i + "," + name)
                .collect(Collectors.joining("\n", "email,name\n", ""));
    List<CompletableFuture<Cli>> runs =
        Stream.of("one", "two")
            .map(name -> CompletableFuture.supplyAsync(() -> sync(list.apply(name))))
            .toList();
    assertThat(runs.stream().map(run -> run.join().succeeded()))
        .containsExactlyInAnyOrder(
            "5000 activated, 0 changed, 0 deactivated, 0 unchanged",
            "0 activated, 5000 changed, 0 deactivated, 0 unchanged");
  }

  @Test
  void readsStandardInputWithSeveralKeysAndNoHeader() {
    List<String> command =
        Cli.command(
            target,
            "sync",
            "--user",
            "postgres",
            "--table",
            "Lists.Pairs",
            "--key",
            "a,b",
            "--columns",
            "a,b,c",
            "-");
    Cli.run(Map.of("PGPASSWORD", Postgres.PASSWORD), "1\t1\tx\\y\n1\t2\t\"y\nz\"\n", command)
        .succeeded();
    assertThat(target.rows("SELECT * FROM \"Lists\".\"Pairs\" ORDER BY b"))
        .containsExactly("1|1|x\\y", "1|2|y\nz");
  }

  @Test
  @EnabledOnOs(OS.LINUX)
  void aLongRunShowsProgressOnATerminal() throws SQLException {
    sync("email\na\n").succeeded();
    String pipeline =
        "printf 'email\\na\\nb\\n' | '%s' sync --url '%s' --user postgres --table emails --key email -"
            .formatted(Cli.script(), target.url());
    CompletableFuture<Cli> run;
    try (Connection blocker = target.connect()) {
      Database.run(blocker, "BEGIN; LOCK emails__history");
      List<String> onTerminal =
          List.of("script", "--quiet", "--return", "--command", pipeline, "/dev/null");
      run =
          CompletableFuture.supplyAsync(
              () -> Cli.run(Map.of("PGPASSWORD", Postgres.PASSWORD), "", onTerminal));
      Wait.until(
          "the sync has waited a while",
          () ->
              target.count(
                      "pg_locks WHERE relation = 'emails__history'::regclass AND waitstart < now() - interval '2 s'")
                  > 0);
    }
    assertThat(run.join().succeeded())
        .contains("3 lines read, ")
        .endsWith("\r\033[K1 activated, 0 changed, 0 deactivated, 1 unchanged");
  }

  @Test
  void theDigestIsOfTheBytesThatWereAppliedThoughTheFileIsRewritten()
      throws SQLException, IOException {
    sync("email\na\n").succeeded();
    Path file = Files.writeString(Parts.scratch("csv").resolve("list.csv"), "email\na\nb\n");
    CompletableFuture<Cli> run;
    try (Connection blocker = target.connect()) {
      Database.run(blocker, "BEGIN; LOCK emails__versions");
      run =
          CompletableFuture.supplyAsync(
              () ->
                  Cli.run(target, "sync", "--table", "emails", "--key", "email", file.toString()));
      Wait.until(
          "the sync waits",
          () ->
              target.count("pg_locks WHERE relation = 'emails__versions'::regclass AND NOT granted")
                  > 0);
      Files.writeString(file, "email\na\nc\n");
    }
    run.join().succeeded();

    assertThat(rows()).containsExactly("a", "b");
    assertThat(
            target.value(
                "SELECT file_sha256 = encode(sha256(E'email\\na\\nb\\n'), 'hex') FROM pawl.batches ORDER BY id DESC LIMIT 1"))
        .isEqualTo("t");
  }

  @Test
  void takesThePasswordFromPgpass() throws IOException {
    Postgres own = Postgres.start(Map.of());
    try {
      Files.writeString(
          own.dataDirectory().resolve("pg_hba.conf"), "host all all 127.0.0.1/32 scram-sha-256\n");
      own.admin().run("SELECT pg_reload_conf()");
      Path pgpass =
          Files.writeString(
              Parts.scratch("home").resolve("pgpass"),
              "*:*:*:postgres:" + Postgres.PASSWORD + "\n");
      List<String> status =
          List.of(Cli.script(), "status", "--url", own.admin().url() + "?user=postgres");
      assertThat(Cli.run(Map.of("PGPASSFILE", pgpass + ".absent"), "", status).refused())
          .contains("password");
      assertThat(Cli.run(Map.of("PGPASSFILE", pgpass.toString()), "", status).succeeded())
          .contains("keeps nothing");
    } finally {
      own.stop();
    }
  }

  @Test
  void aTableThatAConnectorFeedsIsRefused() {
    try (ScriptedTask task = new ScriptedTask(target)) {
      task.apply(new Events("emails", "email", Events.TEXT).create(1, "a"));
    }
    assertThat(sync("email\na\n").refused()).contains("fed by connector pipe");
  }

  @Test
  void readsAnotherDatabaseWithOnlySelect() {
    Database source = Postgres.shared().newDatabase();
    String reader = "reader_" + source.name();
    source.run(
        """
        CREATE TYPE mood AS ENUM ('ok');
        CREATE TABLE p (a int, b text, v varchar(3), at timestamptz, doc json, m mood[], c char(3), ip inet, PRIMARY KEY (b, a));
        INSERT INTO p VALUES (1, 'x', 'abc', 'infinity', '{"a":  1}', '{ok}', 'c', '10.0.0.1'), (2, E'\\t', NULL, NULL, NULL, NULL, NULL, NULL), (3, '', '', now(), 'null', '{}', '', NULL);
        CREATE ROLE %1$s LOGIN PASSWORD '%2$s'; GRANT SELECT ON p TO %1$s; ALTER ROLE %1$s SET default_transaction_read_only = on
        """
            .formatted(reader, Postgres.PASSWORD));
    String[] options = {
      "--table", "copy", "--source-url", source.url() + "?user=" + reader, "--source-table", "p"
    };
    assertThat(Cli.run(target, "sync", options).succeeded()).startsWith("3 activated");
    assertThat(target.digest("copy")).isEqualTo(source.digest("p"));
    assertThat(Cli.run(target, "sync", options).succeeded()).endsWith("3 unchanged");

    source.run(
        "ALTER TABLE p ALTER v TYPE varchar(9), ADD n int; UPDATE p SET v = 'wider' WHERE a = 1; DELETE FROM p WHERE a = 2");
    assertThat(Cli.run(target, "sync", options).succeeded())
        .isEqualTo("0 activated, 1 changed, 1 deactivated, 1 unchanged");
    assertThat(target.rows("SELECT pg_typeof(v), pg_typeof(m), v FROM copy WHERE a = 1"))
        .containsExactly("character varying|text[]|wider");
    assertThat(Cli.run(target, "verify", options).succeeded()).endsWith("equal to its source");
  }
}
