package dev.pawl.postgres;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.pawl.catalog.Identifiers;
import dev.pawl.model.TableName;
import dev.pawl.ops.StatusReport;
import dev.pawl.ops.Verifier;
import dev.pawl.postgres.jdbc.Db;
import dev.pawl.simulation.ScriptedTest;
import dev.pawl.source.Position;
import dev.pawl.stack.Database;
import dev.pawl.stack.Events;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.HexFormat;
import java.util.List;
import java.util.Map;
import java.util.Random;
import org.junit.jupiter.api.Test;

/** What one release stored, every later one must open. */
class FormatTest extends ScriptedTest {
  private final Events docs =
      new Events("docs", "id", Events.INT, "n", Events.INT, "big", Events.TEXT);
  private final Events wider =
      new Events("docs", "id", Events.INT, "count", Events.LONG, "big", Events.TEXT);

  private final Events half = new Events("half", "id", Events.INT, "v", Events.TEXT);
  private final Events names = new Events("names", "id", Events.TEXT, "v", Events.TEXT);

  /** The records from which format-1.dump was made. */
  private void addStoredRecords() {
    task.with("history.enabled", "true").with("errors.tolerance", "all");
    task.add(
        0,
        docs.create(1, 9, 0, "truncated"),
        docs.truncate(2),
        docs.read(3, "last", 1, 1, "one"),
        docs.create(4, 2, 2, "two"),
        docs.create(5, 3, 3, "three"));
    task.add(
        0,
        docs.delete(6, 3),
        wider.delete(7, 2).ofKeyChange(),
        wider.create(8, 4, 4L, "\0"),
        t.create(9, 1, "mirrored"),
        t.create(10, 1, "displacing"));
    task.add(0, wider.update(11, 1, 11L, Events.TOAST));
    task.add(
        0,
        names.create(12, "a", "lower"),
        names.delete(13, "a").ofKeyChange(),
        names.create(13, "A", "upper").ofKeyChange());
    task.add(
        0,
        half.create(14, 1, "gone"),
        half.create(15, 2, "old"),
        half.create(16, 3, "old"),
        half.read(20, "first", 2, "read"));
  }

  private void openFormatOne() throws IOException {
    target.assumeIcu();
    target.run(Files.readString(Path.of("src", "test", "resources", "format-1.dump")));
    addStoredRecords();
  }

  @Test
  void formatOneFinishesItsSnapshotAndGetsTodaysGuards() throws IOException {
    openFormatOne();
    task.with("snapshot.reconcile", "true")
        .apply(half.read(20, "last", 3, "read"), names.update(21, "A", "still one"));
    assertThat(task.rows("half")).containsExactly("2|read", "3|read");
    assertThat(task.rows("names")).containsExactly("A|still one");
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
    task.drain();
    assertThatThrownBy(() -> target.run(itsLock)).hasMessageContaining("reached");
  }

  @Test
  void formatOneOpensAndGoesOn() throws IOException {
    openFormatOne();
    String stored =
        "(SELECT a, b, c.ctid::text, c.xmin::text, d FROM docs__history a, t__history b, half__versions c, pawl.batches d)";
    String files =
        "SELECT relname, relfilenode FROM pg_class WHERE relkind = 'r' AND relnamespace = 'public'::regnamespace ORDER BY 1";
    List<String> filesBefore = target.rows(files);
    String before = target.digest(stored);
    task.drain();
    assertThat(target.digest(stored)).isEqualTo(before);
    assertThat(target.rows(files)).as("no table is rewritten").isEqualTo(filesBefore);
    task.assertReplayChangesNothing();

    task.add(
        1,
        wider.create(7, 5, 2L, Events.TOAST).ofKeyChange(),
        docs.update(5, 3, 0, "older than its delete"),
        docs.create(1, 8, 0, "below the floor"));
    task.apply(
        wider.update(11, 1, 11L, Events.TOAST), t.delete(12, 1, "displacing").source("txId", 10L));
    assertThat(task.rows("docs")).containsExactly("1|11|one", "5|2|two");
    assertThat(task.rows("t")).containsExactly("1|mirrored");
    assertThat(target.rows("SELECT count(*) > 0 FROM half__periods"))
        .as("a table that has had no record since")
        .containsExactly("t");
    assertThat(task.rows("docs__as_of(to_timestamp(5))"))
        .containsExactly("1|1|one", "2|2|two", "3|3|three");
    assertThat(target.rows("SELECT kafka_offset FROM pawl.rejected")).containsExactly("7");
  }

  @Test
  void theMigrationIsOneTransactionForAllTables() throws IOException {
    openFormatOne();
    task.drainOnly(1);
    assertThat(
            target.count(
                "pg_attribute WHERE attname = '_pawl_synced_at' AND attrelid::regclass::text LIKE '%versions'"))
        .isEqualTo(4);
    assertThat(
            target.count(
                "(SELECT DISTINCT _pawl_synced_at FROM docs__versions UNION SELECT _pawl_synced_at FROM half__versions) AS times"))
        .isOne();
  }

  @Test
  void aTableThatAReaderKeepsLockedIsMigratedWithItsNextRecord() throws IOException, SQLException {
    openFormatOne();
    try (Connection reader = target.connect()) {
      Database.run(reader, "BEGIN; SELECT FROM half");
      task.drainOnly(1);
      assertThat(target.value("SELECT version FROM pawl.format")).isEqualTo("2");
    }
    task.with("snapshot.reconcile", "true").apply(half.read(20, "last", 3, "read"));
    assertThat(
            target.rows(
                "SELECT id FROM half__versions WHERE NOT _pawl_deleted AND _pawl_synced_at IS NOT NULL ORDER BY 1"))
        .containsExactly("2", "3");
  }

  /**
   * The versions keep the positions of format 1, which statements compare through this function.
   */
  @Test
  void theDatabaseReadsAPositionOfFormatOneAsJavaDoes() {
    task.apply(t.create(1, 1, "a"));
    Random random = new Random(1);
    List<byte[]> stored = new ArrayList<>(List.of(new byte[0], new byte[28]));
    for (int i = 0; i < 500; i++) {
      ByteBuffer old = ByteBuffer.allocate(28).putInt(random.nextInt(3) * random.nextInt(400));
      for (int part = 0; part < 3; part++) {
        old.putLong(
            random.nextInt(4) == 0
                ? 230 + random.nextInt(30)
                : random.nextLong() >>> 1 >>> random.nextInt(64));
      }
      stored.add(old.array());
    }
    HexFormat hex = HexFormat.of();
    assertThat(
            target.rows(
                "SELECT encode(pawl.sortable(decode(unnest(ARRAY[%s]), 'hex')), 'hex')"
                    .formatted(
                        Identifiers.join(stored, bytes -> "'" + hex.formatHex(bytes) + "'"))))
        .isEqualTo(
            stored.stream().map(bytes -> hex.formatHex(Position.read(bytes).bytes())).toList());
  }

  @Test
  void aVersionKnowsWhenItWasWritten() {
    task.applyEach(t.create(1, 1, "a"), t.create(2, 2, "b"), t.create(3, 3, "c"));
    assertThat(task.stopOn(t.update(4, 1, "moved").source("db", "other"))).contains("is fed by");
    task.accept();
    task.drain();
    assertThat(target.rows("SELECT id FROM t__versions ORDER BY _pawl_synced_at"))
        .containsExactly("2", "3", "1");
    String written = target.value("SELECT max(_pawl_synced_at) FROM t__versions");
    task.apply(t.truncate(5).source("db", "other"));
    assertThat(target.count("t__versions WHERE _pawl_synced_at > '" + written + "'")).isEqualTo(3);
  }

  @Test
  void statusAndVerifyReadFormatOneAndLeaveItAlone() throws IOException {
    openFormatOne();
    try (Db db = Db.connect(target.address(), true, 60)) {
      db.begin();
      assertThat(StatusReport.read(db, topics -> Map.of()).get(0).tables()).hasSize(4);
      for (String table : List.of("docs", "t", "half")) {
        assertThat(new Verifier(db, TableName.parse(table)).faults()).isEmpty();
      }
      db.commit();
    }
    assertThat(target.value("SELECT version FROM pawl.format")).isEqualTo("1");
  }

  @Test
  void pawlsOwnTablesUseLz4WhereTheServerHasItAndAMirrorIsLeftAlone() {
    target.run("CREATE TABLE half (id int PRIMARY KEY)");
    task.with("history.enabled", "true")
        .apply(
            new Events("t", "id", Events.INT).create(1, 1),
            t.create(2, 2, "a"),
            half.create(3, 1, "a"),
            names.create(4, "a", "b"));
    boolean hasLz4 =
        target.count(
                "pg_settings WHERE name = 'default_toast_compression' AND 'lz4' = ANY (enumvals)")
            == 1;
    assertThat(
            target.rows(
                "SELECT attrelid::regclass::text FROM pg_attribute WHERE attname = 'v' AND attcompression = 'l'"))
        .containsExactlyInAnyOrderElementsOf(
            hasLz4
                ? List.of(
                    "t__versions",
                    "t__history",
                    "half__history",
                    "names__versions",
                    "names__history")
                : List.of());
  }

  @Test
  void aNewerFormatIsRefused() {
    task.apply(t.create(1, 1, "a"));
    target.run("UPDATE pawl.format SET version = version + 1");
    task.rewind();
    assertThat(task.stopOn()).contains("format 3", "newer release");
  }
}
