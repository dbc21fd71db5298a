package dev.pawl.prune;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.pawl.stack.Events;
import java.util.List;
import java.util.stream.Stream;
import org.apache.kafka.connect.data.Schema;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class EraseTest extends PrunedTest {
  private static final String ANN = "ann@example.com";
  private final Events people = new Events("t", "id", Events.TEXT, "v", Events.TEXT);

  @ParameterizedTest
  @ValueSource(strings = {"postgresql", "mysql", "db2"})
  void nothingOfTheRowIsLeftAndAReplayChangesNothing(String connector) {
    target.run("CREATE TABLE t (id text PRIMARY KEY, v varchar(6))");
    Events.Event[] stream = {
      people.create(1, ANN, "secret"), people.create(2, "bob", "too long"),
          people.update(3, ANN, "secret, too long"), people.update(4, ANN, "secret\0"),
      people.update(5, ANN, "secret").with("op", "x"), people.update(6, ANN, "secret"),
          people.create(7, "eve", "stays"), people.delete(8, ANN, "secret").ofKeyChange()
    };
    Stream.of(stream)
        .forEach(
            event ->
                (connector.equals("mysql") ? event.fromMySql() : event)
                    .source("connector", connector));
    task.with("history.enabled", "true").with("errors.tolerance", "all").apply(stream);
    running = false;

    assertThat(erase(ANN))
        .isEqualTo(new Eraser.Result(1, 2, 3, connector.equals("postgresql") ? 1 : 0, 0));
    assertThat(target.everything()).contains("bob", "eve").doesNotContain("ann", "secret");
    assertThat(target.rows("SELECT actor FROM pawl.batches WHERE kind = 'erase'"))
        .containsExactly("operator");
    task.with("errors.tolerance", "none").assertReplayChangesNothing();

    target.run("ALTER TABLE t ALTER v TYPE text");
    task.replay();
    assertThat(task.rows("t"))
        .as("another key's rejected record")
        .containsExactly("bob|too long", "eve|stays");
    assertThat(target.everything()).doesNotContain("ann", "secret");
    assertThat(erase(ANN).isNothing()).isTrue();
  }

  @Test
  void aRepeatDoesNotBringItBackAndANewInsertDoes() {
    Events.Event[] stream = {people.create(1, ANN, "a"), people.delete(2, ANN)};
    task.apply(stream);
    erase(ANN);
    task.applyEach(stream);
    assertThat(target.everything()).doesNotContain("ann");
    task.apply(people.create(3, ANN, "new"));
    assertThat(task.rows("t")).containsExactly(ANN + "|new");
  }

  @Test
  void aLiveRowAndAWrongKeyAreRefusedWithoutRepeatingTheKey() {
    task.with("history.enabled", "true").apply(t.create(1, 4711, "a"));
    List<String> before = target.tuples();
    assertThatThrownBy(() -> erase("4711"))
        .hasMessageContaining("is live")
        .hasMessageNotContaining("4711");
    assertThatThrownBy(() -> erase("1", "2")).hasMessageContaining("keyed by id");
    assertThatThrownBy(() -> erase(ANN))
        .hasMessageContaining("is no integer")
        .hasMessageNotContaining(ANN);
    assertThat(target.tuples()).isEqualTo(before);
  }

  @Test
  void historyIsErasedAfterItsTombstoneWasPruned() {
    task.with("history.enabled", "true").apply(people.create(1, ANN, "a"), people.delete(2, ANN));
    pruneTombstones();
    assertThat(erase(ANN).historyRows()).isEqualTo(2);
    assertThat(target.everything()).doesNotContain("ann");
  }

  @Test
  void oneShardsKeyOfAnyTypeIsFoundInItsRejectedRecords() {
    Events days =
        new Events("t", "id", Events.named(Schema.Type.INT32, "time.Date"), "v", Events.TEXT);
    task.with("shard.column", "shard").with("errors.tolerance", "all");
    task.apply(days.create(1, 365, "a"), days.update(2, 365, "mine\0"), days.delete(3, 365));
    task.add("t2", days.create(4, 365, "theirs\0").source("db", "other")).drain();
    assertThat(erase("1971-01-01", "shop.public.t")).isEqualTo(new Eraser.Result(1, 0, 1, 0, 0));
    assertThat(target.everything()).contains("theirs").doesNotContain("mine");
  }
}
