package dev.pawl.schema;

import static dev.pawl.stack.Events.INT;
import static dev.pawl.stack.Events.TEXT;
import static org.assertj.core.api.Assertions.assertThat;

import dev.pawl.simulation.ScriptedTest;
import dev.pawl.stack.Events;
import java.util.List;
import java.util.function.Function;
import org.apache.kafka.connect.data.Schema;
import org.apache.kafka.connect.data.SchemaBuilder;
import org.junit.jupiter.api.Test;

/** The names of the tables and columns that Pawl makes. */
class NameCaseTest extends ScriptedTest {
  private final Events orders = new Events("Orders", "Id", INT, "FirstName", TEXT);

  private List<String> columns(String relation) {
    return target.rows(
        "SELECT attname FROM pg_attribute WHERE attrelid = '"
            + relation
            + "'::regclass AND attnum > 0 ORDER BY attnum");
  }

  @Test
  void lowerFoldsSchemasTablesAndColumns() {
    task.with("name.case", "lower")
        .with("history.enabled", "true")
        .apply(orders.create(1, 1, "a").source("schema", "Shop"));
    task.apply(
        new Events("Orders", "Id", INT, "FirstName", TEXT, "Age", INT)
            .create(2, 2, "b", 3)
            .source("schema", "Shop"));
    assertThat(columns("shop.orders")).containsExactly("id", "firstname", "age");
    assertThat(target.rows("SELECT firstname FROM shop.orders__as_of('infinity') ORDER BY id"))
        .containsExactly("a", "b");
    task.with("name.case", "keep").apply(orders.delete(3, 1).source("schema", "Shop"));
    assertThat(target.rows("SELECT id FROM shop.orders")).containsExactly("2");
  }

  @Test
  void aTableThatExistsKeepsItsNames() {
    task.apply(orders.create(1, 1, "a"));
    task.with("name.case", "lower")
        .apply(new Events("Orders", "Id", INT, "FirstName", TEXT, "Age", INT).create(2, 2, "b", 3));
    assertThat(columns("\"Orders\"")).containsExactly("Id", "FirstName", "age");
    assertThat(target.has("orders")).isFalse();
  }

  @Test
  void twoNamesThatFoldToOneStop() {
    task.with("name.case", "lower").apply(orders.create(1, 1, "a"));
    assertThat(task.stopOn(orders.create(2, 2, "b").source("table", "ORDERS")))
        .startsWith("invalid_receipt")
        .contains("name.case");
    task.skip(0, 2);
    assertThat(task.stopOn(new Events("t", "id", INT, "v", TEXT, "V", TEXT).create(3, 1, "a", "b")))
        .startsWith("ambiguous_column_change")
        .contains("name.case");
  }

  @Test
  void aColumnHasItsOriginalNameUnlessATransformRenamedIt() {
    Function<String, Schema> called =
        name -> Events.propagated(SchemaBuilder.string(), "name", name);
    task.apply(
        new Events(
                "t",
                "id",
                INT,
                "first_name",
                called.apply("first name"),
                "a_u002db",
                called.apply("a-b"),
                "renamed",
                called.apply("old"))
            .create(1, 1, "a", "b", "c"));
    assertThat(columns("t")).containsExactly("id", "first name", "a-b", "renamed");
    assertThat(task.rows("t")).containsExactly("1|a|b|c");
  }
}
