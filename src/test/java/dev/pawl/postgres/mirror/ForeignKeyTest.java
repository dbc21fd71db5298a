package dev.pawl.postgres.mirror;

import static dev.pawl.stack.Events.INT;
import static dev.pawl.stack.Events.TEXT;
import static org.assertj.core.api.Assertions.assertThat;

import dev.pawl.simulation.ScriptedTest;
import dev.pawl.stack.Events;
import dev.pawl.stack.Events.Event;
import java.util.stream.IntStream;
import org.apache.kafka.connect.data.SchemaBuilder;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;

/** Rows that wait for a foreign key. */
class ForeignKeyTest extends ScriptedTest {
  private final Events parent = new Events("parent", "id", INT, "v", TEXT);
  private final Events child = new Events("child", "id", INT, "parent", INT, "v", TEXT);

  @BeforeEach
  void createFamily() {
    target.run(
        "CREATE TABLE parent (id int PRIMARY KEY, v text UNIQUE); CREATE TABLE child (id int PRIMARY KEY, parent int REFERENCES parent, v text CHECK (v <> 'bad'))");
  }

  @Test
  void aTreeGoesInWhateverTheOrderOfItsSnapshot() {
    target.run("CREATE TABLE tree (id int PRIMARY KEY, parent int REFERENCES tree)");
    Events tree = new Events("tree", "id", INT, "parent", INT);
    int rows = 6_000;
    IntStream.range(0, rows)
        .forEach(
            id ->
                task.add(
                    0,
                    tree.read(
                        1, id == rows - 1 ? "last" : "true", id, id == rows - 1 ? null : id + 1)));
    task.with("batch.size", "500").drain();
    assertThat(target.count("tree")).isEqualTo(rows);
    assertThat(target.count("tree__pending") + target.count("pawl.pending")).isZero();
    task.apply(
        IntStream.range(0, 700)
            .mapToObj(id -> tree.delete(2 + id, 699 - id))
            .toArray(Event[]::new));
    assertThat(target.count("tree")).isEqualTo(rows - 700);
  }

  @Test
  void aCycleGoesInAndOutTogether() {
    target.run(
        "CREATE TABLE a (id int PRIMARY KEY, b int NOT NULL); CREATE TABLE b (id int PRIMARY KEY, a int NOT NULL REFERENCES a ON DELETE RESTRICT); ALTER TABLE a ADD FOREIGN KEY (b) REFERENCES b");
    Events a = new Events("a", "id", INT, "b", INT);
    Events b = new Events("b", "id", INT, "a", INT);
    task.applyEach(
        a.read(1, "first", 1, 1),
        a.read(1, "last_in_data_collection", 2, 2),
        b.read(1, "first_in_data_collection", 1, 2),
        b.read(1, "last", 2, 1));
    assertThat(task.rows("a")).containsExactly("1|1", "2|2");
    task.apply(a.truncate(2), b.truncate(2));
    assertThat(target.count("a") + target.count("b")).isZero();
    task.assertReplayChangesNothing();
  }

  @Test
  void aParentMayRunAheadAndDeleteWhatASnapshotRowNeeds() {
    task.apply(
        parent.read(1, "first", 1, "a"),
        parent.read(1, "last_in_data_collection", 2, "b"),
        parent.delete(3, 1));
    task.with("history.enabled", "true").add(1, child.read(1, "last", 1, 1, "large")).drainOnly(1);
    assertThat(task.faults("child")).isEmpty();
    task.add(1, child.update(2, 1, 2, Events.TOAST)).drain();
    assertThat(task.rows("child"))
        .containsExactly("1|2|large")
        .isEqualTo(task.rows("child__as_of('infinity')"));
  }

  @Test
  void aWaitingRowOutlastsARestartAndAChangeOfColumnsWhileItsSnapshotGoesOn() {
    task.apply(child.read(1, "first", 1, 1, "a"));
    assertThat(task.status().waits()).singleElement().asString().contains("public.child");
    Events added =
        new Events(
            "child",
            "id",
            INT,
            "parent",
            INT,
            "v",
            TEXT,
            "n",
            SchemaBuilder.int32().optional().defaultValue(7).build());
    task.with("batch.size", "5")
        .add(1, parent.read(1, "last", 1, "p"))
        .apply(added.create(2, 2, 1, "b", 8));
    assertThat(task.rows("child")).containsExactly("1|1|a|7", "2|1|b|8");
  }

  @Test
  void aWaitingRowThatTheMirrorRefusesKeepsNoOtherOut() {
    task.with("errors.tolerance", "all")
        .add(
            0,
            child.create(2, 1, 1, "bad"),
            child.create(3, 2, 1, "good"),
            child.create(4, 3, 9, "orphan"))
        .drainOnly(0);
    task.add(1, parent.create(1, 1, "a")).drain();
    assertThat(task.rows("child")).containsExactly("2|1|good");
    assertThat(target.rows("SELECT kafka_offset, code FROM pawl.rejected ORDER BY 1"))
        .containsExactly("0|unstorable_value", "2|unstorable_value");
    assertThat(task.rejections()).isEqualTo(2);
    task.assertReplayChangesNothing();
    task.apply(parent.create(5, 9, "late"));
    task.pass(31_000);
    assertThat(task.rows("child")).containsExactly("2|1|good", "3|9|orphan");
    assertThat(target.rows("SELECT kafka_offset FROM pawl.rejected")).containsExactly("0");
  }

  @Test
  void anOrphanStopsUntilItIsSkipped() {
    assertThat(task.stopAfter(child.create(1, 1, 9, "orphan"), parent.create(2, 1, "a")))
        .startsWith("unstorable_value at topic t partition 0 offset 0");
    task.skip(0, 1);
    task.apply(child.create(3, 2, 1, "b"));
    assertThat(task.rows("child")).containsExactly("2|1|b");
  }

  @Test
  void aRowWithoutAKeyWaitsToo() {
    target.run("CREATE TABLE link (id int, parent int REFERENCES parent)");
    Events link = new Events("link", "id", INT, "parent", INT);
    task.add(
            1,
            link.create(2, 1, 1).keyless(),
            link.create(3, 1, 1).keyless(),
            link.create(4, 2, 2).keyless(),
            link.delete(5, 2, 2).keyless())
        .drainOnly(1);
    task.apply(parent.create(1, 1, "a"));
    assertThat(task.rows("link")).containsExactly("1|1", "1|1");
    task.add(0, parent.delete(8, 1)).drainOnly(0);
    task.add(1, link.delete(6, 1, 1).keyless(), link.delete(7, 1, 1).keyless()).drain();
    assertThat(task.rows("parent")).isEmpty();
  }

  @Test
  void asAReplicaTriggersAndForeignKeysRest() {
    target.run(
        "CREATE FUNCTION stamp() RETURNS trigger LANGUAGE plpgsql AS $$BEGIN NEW.v = 'stamped'; RETURN NEW; END$$; CREATE TRIGGER stamp BEFORE INSERT ON child FOR EACH ROW EXECUTE FUNCTION stamp()");
    task.add(0, child.create(1, 1, 9, "a")).drainOnly(0);
    task.with("mirror.role", "replica").apply(child.create(2, 2, 9, "b"));
    assertThat(task.rows("child")).containsExactly("1|9|a", "2|9|b");
  }
}
