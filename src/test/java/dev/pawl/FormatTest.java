package dev.pawl;

import static org.assertj.core.api.Assertions.assertThat;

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
  }

  @Test
  void formatOneOpensAndGoesOn() throws IOException {
    target.run(Files.readString(Path.of("src", "test", "resources", "format-1.dump")));
    addStoredRecords();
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
    assertThat(pipe.stopOn()).contains("format 2", "newer release");
  }
}
