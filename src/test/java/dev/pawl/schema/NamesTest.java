package dev.pawl.schema;

import static dev.pawl.stack.Events.INT;
import static dev.pawl.stack.Events.TEXT;
import static org.assertj.core.api.Assertions.assertThat;

import dev.pawl.simulation.ScriptedTest;
import dev.pawl.stack.Events;
import java.util.List;
import org.apache.kafka.connect.data.SchemaBuilder;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

class NamesTest extends ScriptedTest {
  @ParameterizedTest
  @ValueSource(
      strings = {
        "ORDERS",
        "a.b",
        "x\"; DROP TABLE y; --",
        "100% ? {fn} $1 'q' \\",
        "kept",
        "values",
        "s"
      })
  void anyNameIsKeptThroughCreateAlterAndWrite(String name) {
    Events before = new Events(name, name, INT, "xmin", TEXT, "_pawl_deleted", TEXT);
    Events after =
        new Events(
            name,
            name,
            Events.LONG,
            "xmin",
            TEXT,
            "_pawl_deleted",
            TEXT,
            name + "2",
            SchemaBuilder.string().defaultValue(name).optional().build());
    task.with("history.enabled", "true")
        .applyEach(
            before.create(1, 1, "x", "d"),
            after.update(2, 1L, Events.TOAST, "e", "f"),
            after.create(3, 2L),
            after.delete(4, 2L));
    String quoted = '"' + name.replace("\"", "\"\"");
    assertThat(
            target.rows(
                "SELECT "
                    + quoted
                    + "\", xmin, _pawl_deleted, "
                    + quoted
                    + "2\" FROM "
                    + quoted
                    + "\""))
        .containsExactly("1|x|e|f");
    assertThat(task.rows(quoted + "__as_of\"(to_timestamp(1))")).containsExactly("1|x|d|" + name);
    task.apply(after.truncate(5));
    assertThat(task.rows(quoted + "\"")).isEmpty();
  }

  @Test
  void longNamesStayDistinct() {
    String stem = "é".repeat(31);
    task.with("history.enabled", "true");
    for (String last : List.of("a", "b")) {
      task.apply(
          new Events(stem + last, "id", INT, stem + "long1", TEXT, stem + "long2", TEXT)
              .create(1, 1, last + 1, last + 2));
    }
    assertThat(task.rows(stem + "a")).containsExactly("1|a1|a2");
    assertThat(task.rows(stem + "b")).containsExactly("1|b1|b2");
  }

  @Test
  void aTopicsDotsMakeNoSchema() {
    task.with("table.name.format", "${topic}").add(t.create(1, 1, "one").to("a.b.c.one", 0));
    task.add(t.create(1, 1, "two").to("a.b.c.two", 0));
    task.drain();
    assertThat(task.rows("public.\"a.b.c.one\"")).containsExactly("1|one");
    assertThat(task.rows("public.\"a.b.c.two\"")).containsExactly("1|two");
  }

  @Test
  void twoSourceTablesNeverShareATarget() {
    task.with("table.name.format", "all.${source.table}").apply(t.create(1, 1, "a"));
    assertThat(task.stopOn(t.create(2, 2, "b").source("schema", "other")))
        .startsWith("invalid_receipt")
        .contains("public", "other");
  }

  @ParameterizedTest
  @CsvSource({
    "pawl,checkpoints",
    "pg_catalog,pg_class",
    "pg_temp,x",
    "information_schema,x",
    "public,t__versions",
    "public,t__history"
  })
  void noRecordCanNamePawlsTablesOrTheSystems(String schema, String table) {
    task.apply(t.create(1, 1, "a"));
    assertThat(task.stopOn(t.create(2, 2, "b").source("schema", schema).source("table", table)))
        .startsWith("invalid_delivery");
  }
}
