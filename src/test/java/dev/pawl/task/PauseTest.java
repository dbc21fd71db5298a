package dev.pawl.task;

import static dev.pawl.stack.Events.INT;
import static dev.pawl.stack.Events.TEXT;
import static org.assertj.core.api.Assertions.assertThat;

import dev.pawl.simulation.ScriptedTest;
import dev.pawl.stack.Events;
import java.util.List;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;

/** `table.failure.handling=pause`. */
class PauseTest extends ScriptedTest {
  private final Events other = new Events("other", "id", INT, "v", TEXT);
  private final Events child = new Events("child", "id", INT, "t", INT);

  @BeforeEach
  void pauseOnFaults() {
    task.with("table.failure.handling", "pause");
    target.run("CREATE TABLE t (id int PRIMARY KEY, v varchar(1))");
  }

  private List<String> pausedTables() {
    return task.status().tables().stream()
        .filter(table -> table.paused() != null)
        .map(table -> table.table() + " " + table.paused())
        .toList();
  }

  @Test
  void aTableWaitsWithThoseBoundToItAndGoesOnOnceMended() {
    target.run("CREATE TABLE child (id int PRIMARY KEY, t int REFERENCES t)");
    task.add("child", child.create(2, 1, 1)).add(1, t.create(1, 1, "a")).drain();
    task.add(0, t.create(3, 2, "long"), t.create(4, 3, "c")).pass(100);
    task.add(1, t.create(5, 4, "d"))
        .add("child", child.create(6, 2, 1))
        .add("other", other.create(7, 1, "x"))
        .pass(31_000);
    assertThat(task.rows("t")).containsExactly("1|a");
    assertThat(task.rows("child")).containsExactly("1|1");
    assertThat(task.rows("other")).containsExactly("1|x");
    assertThat(pausedTables())
        .containsExactly("public.child unstorable_value", "public.t unstorable_value");
    assertThat(task.status().pauses().get(0)).contains("partition 0 offset 0", "column v");
    assertThat(task.status().stops()).isEmpty();

    target.run("ALTER TABLE t ALTER v TYPE text");
    task.pass(31_000);
    task.pass(2_000);
    assertThat(task.rows("t")).containsExactly("1|a", "2|long", "3|c", "4|d");
    assertThat(task.rows("child")).containsExactly("1|1", "2|1");
    assertThat(task.status().pauses()).isEmpty();
  }

  @Test
  void aPauseHoldsUpNoOtherTablesSweep() {
    task.with("snapshot.reconcile", "true").add(0, t.create(1, 1, "long"));
    task.add("other", other.create(2, 1, "x"), other.read(3, "last", 2, "y")).drain();
    assertThat(task.rows("other")).containsExactly("2|y");
  }

  @Test
  void lostVersionsPauseTheirTableAcrossARestart() {
    task.apply(t.create(1, 1, "a"));
    target.run("ALTER TABLE t__versions RENAME TO kept");
    task.with("batch.size", "7")
        .add(0, t.create(2, 2, "b"))
        .add("other", other.create(3, 1, "x"))
        .pass(100);
    assertThat(pausedTables()).containsExactly("public.t invalid_target_key_or_state");
    assertThat(task.rows("other")).containsExactly("1|x");
    target.run("ALTER TABLE kept RENAME TO t__versions");
    task.drain();
    assertThat(task.rows("t")).containsExactly("1|a", "2|b");
  }

  @Test
  void aRowThatAMirrorRefusesShowsAndLetsItsParentCome() {
    target.run("CREATE TABLE child (id int PRIMARY KEY, t int REFERENCES t)");
    task.add("child", child.create(1, 1, 9)).drain();
    assertThat(pausedTables()).containsExactly("public.child unstorable_value");
    task.apply(t.create(2, 9, "a"));
    task.pass(2_000);
    assertThat(task.rows("child")).containsExactly("1|9");
    assertThat(pausedTables()).isEmpty();
  }

  @Test
  void newTablesAreMadeAlthoughOneOfTheSameBatchCannotBe() {
    target.run("CREATE TABLE second__versions (id int)");
    task.with("history.enabled", "true");
    for (String name : List.of("first", "second", "third")) {
      task.add(name, new Events(name, "id", Events.INT, "v", Events.TEXT).create(1, 1, name));
    }

    task.drain();

    assertThat(target.rows("TABLE first UNION ALL TABLE third"))
        .containsExactly("1|first", "1|third");
    assertThat(task.status().pauses())
        .singleElement()
        .asString()
        .startsWith("public.second")
        .contains("a relation that Pawl did not make");
    assertThat(target.count("third__history")).isOne();
  }
}
