package dev.pawl;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.pawl.stack.Events;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import org.junit.jupiter.api.Test;

/** What one release stored, every later one must open. */
class FormatTest extends PipeTest {
  private final Events docs =
      new Events("docs", "id", Events.INT, "n", Events.INT, "big", Events.TEXT);
  private final Events wider =
      new Events("docs", "id", Events.INT, "count", Events.LONG, "big", Events.TEXT);

  private final Events half = new Events("half", "id", Events.INT, "v", Events.TEXT);
  private final Events names = new Events("names", "id", Events.TEXT, "v", Events.TEXT);

  /** The records from which format-1.dump was made. */
  private void addStoredRecords() {
    pipe.with("history.enabled", "true").with("errors.tolerance", "all");
    pipe.add(
        0,
        docs.create(1, 9, 0, "truncated"),
        docs.truncate(2),
        docs.read(3, "last", 1, 1, "one"),
        docs.create(4, 2, 2, "two"),
        docs.create(5, 3, 3, "three"));
    pipe.add(
        0,
        docs.delete(6, 3),
        wider.delete(7, 2).ofKeyChange(),
        wider.create(8, 4, 4L, "\0"),
        t.create(9, 1, "mirrored"),
        t.create(10, 1, "displacing"));
    pipe.add(0, wider.update(11, 1, 11L, Events.TOAST));
    pipe.add(
        0,
        names.create(12, "a", "lower"),
        names.delete(13, "a").ofKeyChange(),
        names.create(13, "A", "upper").ofKeyChange());
    pipe.add(
        0,
        half.create(14, 1, "gone"),
        half.create(15, 2, "old"),
        half.create(16, 3, "old"),
        half.read(20, "first", 2, "read"));
  }

  private void openFormatOne() throws IOException {
    target.run(Files.readString(Path.of("src", "test", "resources", "format-1.dump")));
    addStoredRecords();
  }

  @Test
  void formatOneFinishesItsSnapshotAndGetsTodaysGuards() throws IOException {
    openFormatOne();
    pipe.with("snapshot.reconcile", "true")
        .apply(half.read(20, "last", 3, "read"), names.update(21, "A", "still one"));
    assertThat(pipe.rows("half")).containsExactly("2|read", "3|read");
    assertThat(pipe.rows("names")).containsExactly("A|still one");
    assertThat(target.count("names__versions")).isOne();
    assertThatThrownBy(() -> target.run("DELETE FROM docs"))
        .hasMessageContaining("cannot delete from view");
    assertThat(target.value("SELECT reloptions FROM pg_class WHERE relname = 'docs'"))
        .contains("security_invoker");
  }

  @Test
  void aTaskOfFormatOneCannotLockItsCheckpointsAfterTheMigration() throws IOException {
    openFormatOne();
    String itsLock = "SELECT epochs, reached, source_transaction FROM pawl.checkpoints FOR UPDATE";
    target.run(itsLock);
    pipe.drain();
    assertThatThrownBy(() -> target.run(itsLock)).hasMessageContaining("reached");
  }

  @Test
  void formatOneOpensAndGoesOn() throws IOException {
    openFormatOne();
    String stored =
        "(SELECT a, b, c, d FROM docs__history a, t__history b, half__versions c, pawl.batches d)";
    String before = target.digest(stored);
    pipe.drain();
    assertThat(target.digest(stored)).isEqualTo(before);
    pipe.assertReplayChangesNothing();

    pipe.add(
        1,
        wider.create(7, 5, 2L, Events.TOAST).ofKeyChange(),
        docs.update(5, 3, 0, "older than its delete"),
        docs.create(1, 8, 0, "below the floor"));
    pipe.apply(
        wider.update(11, 1, 11L, Events.TOAST), t.delete(12, 1, "displacing").source("txId", 10L));
    assertThat(pipe.rows("docs")).containsExactly("1|11|one", "5|2|two");
    assertThat(pipe.rows("t")).containsExactly("1|mirrored");
    assertThat(pipe.rows("docs__as_of(to_timestamp(5))"))
        .containsExactly("1|1|one", "2|2|two", "3|3|three");
    assertThat(target.rows("SELECT kafka_offset FROM pawl.rejected")).containsExactly("7");
  }

  @Test
  void aNewerFormatIsRefused() {
    pipe.apply(t.create(1, 1, "a"));
    target.run("UPDATE pawl.format SET version = version + 1");
    pipe.rewind();
    assertThat(pipe.stopOn()).contains("format 3", "newer release");
  }
}
