package dev.pawl.schema;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.pawl.model.FieldLists;
import dev.pawl.simulation.ScriptedTest;
import dev.pawl.stack.Events;
import java.util.List;
import org.apache.kafka.connect.data.Schema;
import org.apache.kafka.connect.data.SchemaBuilder;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** Only what the user wants reaches the target. */
class FieldListsTest extends ScriptedTest {
  private final Events people =
      new Events(
          "t", "id", Events.INT, "name", Events.TEXT, "ssn", Events.TEXT, "city", Events.TEXT);

  private List<String> doubts() {
    return target.rows("SELECT reason FROM pawl.doubts");
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      value = {
        "field.exclude.list|SSN",
        "field.exclude.list|public.t:ssn, other.t:city",
        "field.exclude.list|t:ssn",
        "field.include.list|name,city",
        "field.include.list|public.t:name,public.t:city,public.u:ssn"
      })
  void aLeftOutValueIsNowhere(String setting, String list) {
    target.run("CREATE TABLE t (id int PRIMARY KEY, name varchar(5), city text)");
    task.with(setting, list).with("history.enabled", "true").with("errors.tolerance", "all");
    task.apply(
        people.create(1, 1, "ann", "secret\0", "Oslo"),
        people.create(2, 2, "too long", "secret", "Rome"),
        people.create(3, 3, "\0", "secret", "Bern").schemaless(),
        people.update(4, 4, "bob", "secret", "Riga").with("op", "x"),
        people.delete(5, 1, "ann", "secret", "Oslo").ofKeyChange(),
        people.create(6, 5, "eve", "secret", "Kyiv"));
    assertThat(task.rows("t")).containsExactly("5|eve|Kyiv");
    assertThat(target.count("pawl.rejected")).isEqualTo(3);
    assertThat(target.everything()).contains("Rome", "Oslo").doesNotContain("secret");
    task.assertReplayChangesNothing();
  }

  @Test
  void aKeyCannotBeLeftOutEvenWhereBadRecordsAreTolerated() {
    task.with("field.exclude.list", "id").with("errors.tolerance", "all");
    assertThat(task.stopOn(people.create(1, 1, "ann", "1", "Oslo")))
        .startsWith("excluded_column")
        .contains("part of the key");
  }

  @Test
  void swappingTwoColumnsIsNoRenameAndTheOneThatComesIsInDoubtUntilASnapshot() {
    task.with("field.exclude.list", "name").with("history.enabled", "true");
    task.apply(people.create(1, 1, "ann", "1", "Oslo"), people.create(2, 2, "bob", "2", "Rome"));
    task.with("field.exclude.list", "ssn")
        .apply(
            people.create(2, 2, "bob", "2", "Rome"), people.update(3, 1, "ann", "secret", "Bern"));
    assertThat(target.rows("SELECT id, name, ssn, city FROM t ORDER BY 1"))
        .containsExactly("1|ann|null|Bern", "2|null|2|Rome");
    assertThat(doubts()).containsExactly("unfilled_column");
    task.assertReplayChangesNothing();

    task.with("field.exclude.list", "")
        .apply(
            people.read(9, "first", 1, "ann", "1", "Bern"),
            people.read(9, "last", 2, "bob", "2", "Rome"));
    assertThat(target.rows("SELECT id, name, ssn, city FROM t ORDER BY 1"))
        .containsExactly("1|ann|1|Bern", "2|bob|2|Rome");
    assertThat(task.faults("t")).isEmpty();
  }

  @Test
  void aColumnThatComesInTheMiddleOfASnapshotStaysInDoubt() {
    task.with("field.exclude.list", "ssn").apply(people.read(9, "first", 1, "ann", "1", "Bern"));
    task.with("field.exclude.list", "").apply(people.read(9, "last", 2, "bob", "2", "Rome"));
    assertThat(doubts()).containsExactly("unfilled_column");
  }

  @Test
  void aMirrorsColumnBecomesTheUsersOwn() {
    target.run(
        "CREATE TABLE t (id int PRIMARY KEY, name text, ssn text NOT NULL DEFAULT 'none', city text)");
    task.apply(people.create(1, 1, "ann", "1", "Oslo"));
    task.with("field.exclude.list", "ssn")
        .apply(
            people.update(2, 1, "ann", "secret", "Bern"),
            people.create(3, 2, "bob", "secret", "Rome"));
    assertThat(task.rows("t")).containsExactly("1|ann|1|Bern", "2|bob|none|Rome");
    target.run("ALTER TABLE t DROP ssn");
    task.apply(people.delete(4, 1));
    assertThat(task.rows("t")).containsExactly("2|bob|Rome");
    assertThat(task.faults("t")).isEmpty();
  }

  @Test
  void rowsWithoutAKeyStillMatchTheirDeletes() {
    task.apply(
        people.create(1, 1, "ann", "1", "Oslo").keyless(),
        people.create(2, 2, "bob", "2", "Rome").keyless());
    task.with("field.exclude.list", "ssn")
        .apply(
            people.create(2, 2, "bob", "2", "Rome").keyless().handledAt(9_000_000),
            people.delete(3, 1, "ann", "1", "Oslo").keyless());
    assertThat(task.rows("t")).containsExactly("2|bob|2|Rome");
  }

  @Test
  void aRenamedColumnDoesNotSlipPastTheList() {
    Events renamed =
        new Events(
            "t", "id", Events.INT, "name", Events.TEXT, "tax_id", Events.TEXT, "city", Events.TEXT);
    task.with("field.exclude.list", "ssn").apply(people.create(1, 1, "ann", "secret", "Oslo"));
    assertThat(task.stopOn(renamed.create(2, 2, "bob", "secret", "Rome")))
        .startsWith("excluded_column")
        .contains("tax_id");
    task.with("field.exclude.list", "ssn,tax_id").drain();
    assertThat(task.rows("t")).containsExactly("1|ann|Oslo", "2|bob|Rome");
  }

  @Test
  void aPartitionDoesNotSlipPastTheEntryOfItsRoot() {
    target.run(
        "CREATE TABLE root (id int PRIMARY KEY, name text, city text) PARTITION BY RANGE (id); CREATE TABLE t PARTITION OF root DEFAULT");
    task.with("field.exclude.list", "public.root:ssn");
    assertThat(task.stopOn(people.create(1, 1, "ann", "secret", "Oslo")))
        .startsWith("excluded_column")
        .contains("table.name.map");
    task.with("table.name.map", "public\\.t:root").drain();
    assertThat(task.rows("root")).containsExactly("1|ann|Oslo");
  }

  @ParameterizedTest
  @ValueSource(strings = {"public.t.ssn", "t:", ":ssn", "public.*:ssn", "a;b"})
  void anEntryThatWouldMatchNothingIsRefused(String list) {
    assertThatThrownBy(() -> FieldLists.parse(list)).hasMessageContaining("schema.table:column");
  }

  @Test
  void withoutEvolutionAMirrorIsAlteredOnlyByHand() {
    target.run("CREATE TABLE t (id int PRIMARY KEY, v text)");
    task.with("schema.evolution", "none")
        .with("history.enabled", "true")
        .apply(t.create(1, 1, "a"));
    Events wider =
        new Events(
            "t",
            "id",
            Events.INT,
            "v",
            Events.TEXT,
            "n",
            SchemaBuilder.int32().defaultValue(7).build());
    followRemedy(task.stopOn(wider.create(2, 2, "b", 8)));
    Events renamed =
        new Events(
            "t",
            "id",
            Events.INT,
            "w",
            Events.TEXT,
            "n",
            SchemaBuilder.int32().defaultValue(7).build());
    followRemedy(task.stopOn(renamed.create(3, 3, "c", 9)));
    assertThat(target.rows("SELECT id, w, n FROM t ORDER BY 1"))
        .containsExactly("1|a|7", "2|b|8", "3|c|9");
    assertThat(task.faults("t")).isEmpty();

    task.apply(
        new Events("u", "id", Events.INT).create(4, 1),
        new Events("u", "id", Events.INT, "v", Events.TEXT).create(5, 2, "a"));
    assertThat(task.rows("u")).as("a table of Pawl's own").containsExactly("1|null", "2|a");
  }

  private void followRemedy(String stop) {
    assertThat(stop).startsWith("missing_column");
    target.run(stop.replaceAll(".*Remedy: run (.*) and restart.*", "$1"));
    task.drain();
  }

  @Test
  void withoutEvolutionAMirrorGetsNoPartitionAndNoIndex() {
    target.run(
        "CREATE TABLE t (id int, v text, PRIMARY KEY (v, id)) PARTITION BY LIST (v); CREATE TABLE t_a PARTITION OF t FOR VALUES IN ('a')");
    task.with("schema.evolution", "none");
    assertThat(task.stopOn(t.create(1, 1, "b"))).contains("no partition", "schema.evolution=none");
    target.run("CREATE TABLE t_b PARTITION OF t FOR VALUES IN ('b')");
    task.drain();
    assertThat(task.rows("t")).containsExactly("1|b");
    assertThat(target.count("pg_index WHERE indrelid = 't'::regclass")).isOne();
  }

  @ParameterizedTest
  @ValueSource(booleans = {false, true})
  void nulIsRemovedFromTextAndJsonButNotFromAKey(boolean schemaless) {
    Schema json = Events.named(Schema.Type.STRING, "data.Json");
    Events docs =
        new Events(
            "t",
            "id",
            Events.TEXT,
            "v",
            Events.TEXT,
            "doc",
            json,
            "words",
            Events.array(Events.TEXT),
            "docs",
            Events.array(json),
            "cast",
            Events.TEXT);
    target.run(
        "CREATE TABLE t (id text PRIMARY KEY, v text, doc jsonb, words text[], docs jsonb[], \"cast\" jsonb)");
    String doc = "[\"a\\u0000b\", \"\\\\u0000\"]";
    Events.Event event =
        docs.create(1, "k", "a\0b \\u0000", doc, List.of("\0x"), List.of(doc), doc);
    task.with("nul.character.handling", "remove").apply(schemaless ? event.schemaless() : event);
    String cleaned = "[\"ab\", \"\\\\u0000\"]";
    assertThat(target.table("SELECT v, doc, words, docs[1], \"cast\" FROM t"))
        .containsExactly(List.of("ab \\u0000", cleaned, "{x}", cleaned, cleaned));
    assertThat(task.stopOn(docs.create(2, "k\0"))).startsWith("unstorable_value");
  }
}
