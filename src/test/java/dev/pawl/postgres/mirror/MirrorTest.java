package dev.pawl.postgres.mirror;

import static dev.pawl.stack.Events.INT;
import static dev.pawl.stack.Events.TEXT;
import static org.assertj.core.api.Assertions.assertThat;

import dev.pawl.simulation.ScriptedTest;
import dev.pawl.stack.Events;
import java.math.BigDecimal;
import java.util.List;
import java.util.Locale;
import java.util.function.UnaryOperator;
import java.util.stream.Stream;
import org.apache.kafka.connect.data.Schema;
import org.apache.kafka.connect.data.SchemaBuilder;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.Arguments;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.MethodSource;
import org.junit.jupiter.params.provider.ValueSource;

/** Plain tables that were there before Pawl. */
class MirrorTest extends ScriptedTest {
  private final Events parent = new Events("z_parent", "id", INT);
  private final Events child = new Events("a_child", "id", INT, "parent", INT);

  private void createFamily() {
    target.run(
        "CREATE TABLE z_parent (id int PRIMARY KEY); CREATE TABLE a_child (id int PRIMARY KEY, parent int REFERENCES z_parent)");
  }

  @Test
  void keepsItsTypesDefaultsTriggersAndEarlierRows() {
    target.run(
        """
        CREATE TABLE t (id uuid PRIMARY KEY, v jsonb NOT NULL, n serial, mine text DEFAULT 'default', size int GENERATED ALWAYS AS (length(v::text)) STORED);
        INSERT INTO t VALUES ('00000000-0000-0000-0000-000000000001', '"before"', 7, 'mine'), ('00000000-0000-0000-0000-000000000002', '2', 8, 'mine');
        CREATE TABLE seen (op text);
        CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN INSERT INTO seen VALUES (TG_OP); RETURN NULL; END';
        CREATE TRIGGER note AFTER INSERT OR UPDATE OR DELETE ON t FOR EACH ROW EXECUTE FUNCTION note()
        """);
    Events texts = new Events("t", "id", TEXT, "v", TEXT, "size", INT);
    String id = "00000000-0000-0000-0000-00000000000";
    task.apply(
        texts.update(1, id + 1, Events.TOAST, 0),
        texts.delete(2, id + 2),
        texts.create(3, id + 3, "[1]", 0));
    assertThat(task.rows("t"))
        .containsExactly(id + "1|\"before\"|7|mine|8", id + "3|[1]|1|default|3");
    assertThat(task.rows("seen")).containsExactly("DELETE", "INSERT", "UPDATE");
    assertThat(
            target.rows(
                "SELECT attname FROM pg_attribute WHERE attrelid = 't__versions'::regclass AND attnum > 0 AND attname !~ '^_pawl_'"))
        .containsExactly("id");
    task.assertReplayChangesNothing();
  }

  @Test
  void earlierRowsGoWithATruncateOrAReconcile() {
    target.run("CREATE TABLE t (id int PRIMARY KEY, v text); INSERT INTO t VALUES (8, 'before')");
    task.apply(t.read(1, "last", 1, "a"));
    assertThat(task.rows("t")).containsExactly("1|a", "8|before");
    task.with("snapshot.reconcile", "true").drain();
    assertThat(task.rows("t")).containsExactly("1|a");
    target.run("INSERT INTO t VALUES (9, 'before')");
    task.apply(t.truncate(2), t.create(3, 2, "b"));
    assertThat(task.rows("t")).containsExactly("2|b");
  }

  @Test
  void parentsComeFirstAndGoLast() {
    createFamily();
    task.apply(parent.create(1, 1), child.create(2, 1, 1), child.create(3, 2, 1));
    task.apply(parent.create(4, 2), child.update(5, 1, 2), child.delete(6, 2), parent.delete(7, 1));
    assertThat(task.rows("a_child")).containsExactly("1|2");
    task.add(1, child.truncate(8)).apply(parent.truncate(8));
    assertThat(task.rows("z_parent")).isEmpty();
  }

  @Test
  void aChildWaitsForItsParentAndThenNamesTheRemedy() {
    createFamily();
    task.add(1, child.create(2, 1, 1));
    task.drainOnly(1);
    assertThat(task.rows("a_child")).isEmpty();
    task.apply(parent.create(1, 1));
    assertThat(task.rows("a_child")).containsExactly("1|1");
    assertThat(task.stopAfter(child.create(3, 2, 99)))
        .startsWith("unstorable_value at topic t partition 0 offset 1")
        .contains("mirror.role", "a_child_parent_fkey")
        .doesNotContain("99");
  }

  @Test
  void aCascadeWaitsForTheChildrenThatMovedAway() {
    createCascade();
    Events grandchild = new Events("grandchild", "id", INT, "child", INT);
    task.apply(
        parent.create(1, 1),
        parent.create(2, 2),
        child.create(3, 1, 1),
        child.create(4, 2, 1),
        grandchild.create(5, 1, 1));
    task.add(1, child.update(6, 1, 2)).add(0, parent.delete(7, 1));
    task.drainOnly(0);
    assertThat(target.count("pawl.pending")).isOne();
    // No event comes for the second child, as from MySQL; the target's own cascade removes it.
    task.drain();
    assertThat(task.rows("a_child")).containsExactly("1|2");
    assertThat(task.rows("grandchild")).containsExactly("1|1");
  }

  @Test
  void aCascadeNeverRemovesAChildOfALaterTransaction() {
    createCascade();
    task.apply(parent.create(1, 1));
    task.add(1, child.create(4, 1, 1)).drain();
    assertThat(task.stopAfter(parent.delete(2, 1)))
        .startsWith("unstorable_value")
        .contains("newer rows of public.a_child");
    task.apply(parent.create(3, 1));
    assertThat(task.rows("a_child")).containsExactly("1|1");
  }

  @Test
  void aCascadeWithinOneTableWaitsOnlyForRowsThatAreNotGoingToo() {
    target.run(
        "CREATE TABLE tree (id int PRIMARY KEY, parent int REFERENCES tree ON DELETE CASCADE)");
    Events tree = new Events("tree", "id", INT, "parent", INT);
    task.apply(
        tree.create(1, 1, null),
        tree.create(2, 2, null),
        tree.create(3, 3, 1),
        tree.create(4, 4, 3));
    task.add(1, tree.update(5, 3, 2)).add(0, tree.delete(6, 1));
    task.drainOnly(0);
    assertThat(target.count("pawl.pending")).isOne();
    task.drain();
    assertThat(task.rows("tree")).containsExactly("2|null", "3|2", "4|3");

    task.add(0, tree.delete(7, 3), tree.delete(8, 4));
    task.drainOnly(0);
    assertThat(task.rows("tree")).containsExactly("2|null");
  }

  @Test
  void aTruncateNeverCascadesToALaterChild() {
    createCascade();
    task.apply(
        parent.create(1, 1),
        child.create(2, 1, 1),
        parent.truncate(3),
        child.truncate(3),
        parent.create(4, 1));
    assertThat(task.rows("a_child")).isEmpty();
    task.add(1, child.create(7, 2, 1)).drain();
    assertThat(task.stopAfter(parent.truncate(5)))
        .startsWith("unstorable_value")
        .contains("newer rows of public.a_child");
  }

  @Test
  void aCascadeThatTheSourceDoesNotSendRunsBeforeItsKeyReturns() {
    createCascade();
    task.apply(parent.create(1, 1).fromMySql(), child.create(2, 1, 1).fromMySql());
    task.add(0, parent.delete(3, 1).fromMySql()).drainOnly(0);
    task.apply(parent.create(4, 1).fromMySql());
    assertThat(task.rows("a_child")).isEmpty();
  }

  private void createCascade() {
    target.run(
        """
        CREATE TABLE z_parent (id int PRIMARY KEY);
        CREATE TABLE a_child (id int PRIMARY KEY, parent int REFERENCES z_parent ON DELETE CASCADE);
        CREATE TABLE grandchild (id int PRIMARY KEY, child int REFERENCES a_child ON DELETE CASCADE)
        """);
  }

  @Test
  void aUniqueValueMovesBetweenRows() {
    target.run("CREATE TABLE t (id int PRIMARY KEY, v text UNIQUE)");
    task.apply(t.create(1, 1, "a"), t.create(2, 2, "b"));
    task.add(1, t.update(4, 2, "a")).apply(t.update(3, 1, "spare"), t.update(5, 1, "b"));
    task.apply(t.delete(6, 1), t.create(7, 3, "b"));
    assertThat(task.rows("t")).containsExactly("2|a", "3|b");
  }

  @Test
  void keysThatTheMirrorTakesForEqualAreOneKey() {
    target.run("CREATE TABLE t (id uuid PRIMARY KEY, v text)");
    Events texts = new Events("t", "id", TEXT, "v", TEXT);
    String id = "0000000a-0000-0000-0000-000000000000";
    task.apply(
        texts.create(1, id, "first"), texts.update(2, id.toUpperCase(Locale.ROOT), "second"));
    assertThat(task.rows("t")).containsExactly(id + "|second");
  }

  static Stream<Arguments> valuesThatWouldBeAltered() {
    return Stream.of(
        Arguments.of("varchar(5)", TEXT, "secret text"),
        Arguments.of("varchar(5)", TEXT, "five.   "),
        Arguments.of("varchar(5)[]", Events.array(TEXT), List.of("secret text")),
        Arguments.of("short", TEXT, "secret text"),
        Arguments.of("shorter", TEXT, "secret text"),
        Arguments.of("shorter[]", Events.array(TEXT), List.of("secret text")),
        Arguments.of("shorts", Events.array(TEXT), List.of("secret text")),
        Arguments.of("\"char\"", TEXT, "secret text"),
        Arguments.of("priced", TEXT, "(1.25,secret)"),
        Arguments.of("uuid", TEXT, "secret text"),
        Arguments.of("numeric(5,1)", Events.decimal(6, 2), new BigDecimal("1.25")),
        Arguments.of("numeric(5,1)", TEXT, "1.25"),
        Arguments.of("money", Events.decimal(6, 3), new BigDecimal("1.255")),
        Arguments.of("int", Events.decimal(6, 2), new BigDecimal("1.50")),
        Arguments.of("smallint", INT, 70_000),
        Arguments.of("real", Schema.OPTIONAL_FLOAT64_SCHEMA, 0.123456789012),
        Arguments.of("float8", Events.LONG, (1L << 60) + 1),
        Arguments.of("date", Events.named(Schema.Type.INT64, "time.MicroTimestamp"), 1L),
        Arguments.of("timestamp(3)", Events.named(Schema.Type.INT64, "time.MicroTimestamp"), 1L),
        Arguments.of("timestamp", Events.named(Schema.Type.INT64, "time.NanoTimestamp"), 1L),
        Arguments.of(
            "timestamp",
            Events.named(Schema.Type.STRING, "time.ZonedTimestamp"),
            "2024-03-10T02:30:00+05:30"),
        Arguments.of("bytea", TEXT, "abcd"));
  }

  @ParameterizedTest
  @MethodSource("valuesThatWouldBeAltered")
  void nothingIsRoundedOrCut(String type, Schema schema, Object value) {
    target.run(
        "CREATE DOMAIN short AS varchar(5); CREATE DOMAIN shorter AS short; CREATE DOMAIN shorts AS shorter[];"
            + " CREATE TYPE priced AS (price numeric(5,1), what text); CREATE TABLE t (id int PRIMARY KEY, amount "
            + type
            + ")");
    assertThat(task.stopOn(new Events("t", "id", INT, "amount", schema).create(1, 1, value)))
        .startsWith("unstorable_value")
        .contains("column amount")
        .doesNotContain("secret");
    assertThat(task.rows("t")).isEmpty();
  }

  @Test
  void domainsAndTypesWithMisleadingNamesTakeWhatFits() {
    target.run(
        """
        CREATE DOMAIN short AS varchar(5); CREATE DOMAIN shorter AS short;
        CREATE TYPE interval_unit AS ENUM ('day'); CREATE TYPE geometry AS ENUM ('round'); CREATE TYPE bitmask AS ENUM ('all');
        CREATE TABLE t (id shorter PRIMARY KEY, many shorter[], unit interval_unit, units interval_unit[], shape geometry, mask bitmask)
        """);
    Events texts =
        new Events(
            "t",
            "id",
            TEXT,
            "many",
            Events.array(TEXT),
            "unit",
            TEXT,
            "units",
            Events.array(TEXT),
            "shape",
            TEXT,
            "mask",
            TEXT);
    task.with("history.enabled", "true")
        .applyEach(
            texts.create(1, "a", List.of("b"), "day", List.of("day"), "round", "all"),
            texts
                .update(2, "a", List.of(Events.TOAST), "day", List.of("day"), "round", "all")
                .schemaless());
    assertThat(task.rows("t")).containsExactly("a|{b}|day|{day}|round|all");
  }

  @Test
  void aColumnWhoseNameWasFoldedOrAdjustedIsWritten() {
    target.run(
        "CREATE TABLE t (id int PRIMARY KEY, referenceid int, \"nick_name$\" text, \"nick_name#\" text, exact int, \"Exact\" int, later int)");
    Schema nick = Events.propagated(SchemaBuilder.string(), "name", "nick_name$");
    task.with("history.enabled", "true")
        .apply(
            new Events("t", "ID", INT, "referenceId", INT, "nick_name_", nick, "Exact", INT)
                .create(1, 1, 2, "n", 3));
    task.apply(
        new Events(
                "t", "ID", INT, "referenceId", INT, "nick_name_", nick, "Exact", INT, "LATER", INT)
            .create(2, 2, 2, "n", 3, 4));
    assertThat(task.rows("t")).containsExactly("1|2|n|null|null|3|null", "2|2|n|null|null|3|4");
    task.assertReplayChangesNothing();
  }

  @Test
  void twoNearNamesStopUntilOneIsExact() {
    target.run("CREATE TABLE t (id int PRIMARY KEY, referenceid int, \"REFERENCEID\" int)");
    String stop = task.stopOn(new Events("t", "id", INT, "referenceId", INT).create(1, 1, 2));
    assertThat(stop).startsWith("ambiguous_column_change");
    target.run(stop.replaceAll(".*as in (.*), then.*", "$1"));
    task.drain();
    assertThat(task.rows("t")).containsExactly("1|2|null");
  }

  @Test
  void anIdentityColumnTakesTheSourcesValue() {
    target.run(
        "CREATE TABLE t (id int PRIMARY KEY, n int GENERATED ALWAYS AS IDENTITY, v text, mine text DEFAULT 'default')");
    Events numbered = new Events("t", "id", INT, "n", INT, "v", TEXT);
    task.applyEach(
        numbered.create(1, 1, 70, "a"),
        numbered.update(2, 1, 70, "b"),
        numbered.create(3, 2, 71, "large"));
    target.run("UPDATE t SET mine = 'mine'");
    task.apply(numbered.update(4, 2, 99, Events.TOAST));
    assertThat(task.rows("t")).containsExactly("1|70|b|mine", "2|99|large|mine");
  }

  @ParameterizedTest
  @CsvSource({
    "text COLLATE any_case, postgresql, 0",
    "text COLLATE any_case, postgresql, 1",
    "text COLLATE any_case, mysql, 0",
    "text COLLATE any_case, mysql, 1",
    "citext, postgresql, 1",
    "citext, mysql, 1"
  })
  void aKeyThatChangesOnlyItsCaseIsOneRow(String type, String source, int ahead) {
    target.assumeIcu();
    target.run(
        "CREATE EXTENSION citext; CREATE COLLATION any_case (provider = icu, locale = 'und-u-ks-level2', deterministic = false);"
            + "CREATE TABLE t (id %s PRIMARY KEY, v text)".formatted(type));
    Events names = new Events("t", "id", TEXT, "v", TEXT);
    UnaryOperator<Events.Event> from = event -> source.equals("mysql") ? event.fromMySql() : event;
    task.with("history.enabled", "true").apply(from.apply(names.create(1, "a", "first")));
    task.add(
        0,
        from.apply(names.update(2, "a", "second")),
        from.apply(names.delete(3, "a").ofKeyChange()),
        names.nullValue("a"));
    task.add(1, from.apply(names.create(3, "A", "second").ofKeyChange())).drainOnly(ahead);
    task.drain();
    assertThat(task.rows("t"))
        .containsExactly("A|second")
        .isEqualTo(task.rows("t__as_of('infinity')"));
    task.assertReplayChangesNothing();
  }

  @Test
  void aCascadeNeverRemovesANewerGrandchild() {
    createCascade();
    Events grandchild = new Events("grandchild", "id", INT, "child", INT);
    task.apply(parent.create(1, 1), child.create(2, 1, 1));
    task.add(1, grandchild.create(9, 1, 1)).drain();
    assertThat(task.stopAfter(parent.delete(4, 1)))
        .startsWith("unstorable_value")
        .contains("newer rows of public.grandchild");
  }

  @ParameterizedTest
  @ValueSource(strings = {"", "ON DELETE CASCADE", "DEFERRABLE INITIALLY DEFERRED"})
  void aSweepTakesChildrenFirstAndWaitsForThem(String action) {
    target.run(
        "CREATE TABLE z_parent (id int PRIMARY KEY); CREATE TABLE a_child (id int PRIMARY KEY, parent int REFERENCES z_parent "
            + action
            + ")");
    task.with("snapshot.reconcile", "true")
        .apply(
            parent.create(1, 1),
            parent.create(2, 2),
            child.create(3, 1, 1),
            child.create(4, 2, 2),
            child.create(5, 3, 2));
    task.apply(parent.read(9, "last_in_data_collection", 1));
    assertThat(task.blockedSweeps()).hasSize(1);
    assertThat(task.rows("a_child")).hasSize(3);
    task.apply(child.read(9, "first_in_data_collection", 1, 1), child.read(9, "last", 3, 1));
    assertThat(task.blockedSweeps()).isEmpty();
    assertThat(task.rows("z_parent")).containsExactly("1");
    assertThat(task.rows("a_child")).containsExactly("1|1", "3|1");
  }

  @ParameterizedTest
  @ValueSource(
      strings = {
        "TRIGGER note AFTER INSERT OR DELETE ON t",
        "CONSTRAINT TRIGGER note AFTER INSERT OR DELETE ON t DEFERRABLE INITIALLY DEFERRED"
      })
  void aTriggerRunsWithTheRolesOwnPlannerSettings(String trigger) {
    target.run(
        """
        CREATE TABLE t (id int PRIMARY KEY, v text); CREATE TABLE seen (settings text);
        CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql AS $$BEGIN
          INSERT INTO seen SELECT concat_ws(' ', current_setting('enable_seqscan'), current_setting('enable_hashjoin'), current_setting('plan_cache_mode')); RETURN NULL; END$$;
        CREATE %s FOR EACH ROW EXECUTE FUNCTION note()
        """
            .formatted(trigger));
    task.applyEach(t.create(1, 1, "a"), t.create(2, 2, "b"), t.delete(3, 1), t.truncate(4));
    assertThat(task.rows("seen")).hasSize(4).containsOnly("on on auto");
  }

  @Test
  void aKeyThatIsTooLongDeletesNoOtherRow() {
    target.run("CREATE TABLE t (id varchar(3) PRIMARY KEY); INSERT INTO t VALUES ('abc')");
    assertThat(task.stopOn(new Events("t", "id", TEXT).delete(1, "abcd")))
        .startsWith("unstorable_value");
    assertThat(task.rows("t")).containsExactly("abc");
  }

  @Test
  void needsAUniqueKeyAndGainsMissingColumns() {
    target.run("CREATE TABLE t (id int)");
    assertThat(task.stopOn(t.create(1, 1, "a")))
        .startsWith("invalid_target_key_or_state")
        .contains("no unique key");
    target.run("ALTER TABLE t ADD UNIQUE (id) DEFERRABLE");
    task.drain();
    assertThat(task.rows("t")).containsExactly("1|a");
  }

  @Test
  void recordsWithoutSchemasNeedATableWhoseTypesSayHowToReadThem() {
    Events typed =
        new Events(
            "t",
            "id",
            INT,
            "at",
            Events.LONG,
            "price",
            Events.decimal(8, 2),
            "bits",
            Schema.OPTIONAL_BYTES_SCHEMA);
    assertThat(
            task.stopOn(
                typed.create(1, 1, 1500L, new BigDecimal("12.34"), new byte[] {3}).schemaless()))
        .contains("create the table", "schemas.enable=true");
    target.run(
        "CREATE TABLE t (id int PRIMARY KEY, at timestamp(3), price numeric(8,2), bits bit(4))");
    task.drain();
    assertThat(task.rows("t")).containsExactly("1|1970-01-01 00:00:01.5|12.34|0011");
    assertThat(
            task.stopOn(
                new Events("t", "id", INT, "price", TEXT).update(2, 1, "1234").schemaless()))
        .contains("decimal.handling.mode");
    task.with("decimal.handling.mode", "string").drain();
    assertThat(target.value("SELECT price FROM t")).isEqualTo("1234.00");
  }

  @ParameterizedTest
  @CsvSource({"hex,00fbff", "base64,APv/", "base64-url-safe,APv_"})
  void binaryTextIsDecodedAsTheSettingSays(String mode, String text) {
    target.run("CREATE TABLE t (id int PRIMARY KEY, v bytea)");
    task.with("binary.handling.mode", mode).apply(t.create(1, 1, text));
    assertThat(target.value("SELECT encode(v, 'hex') FROM t")).isEqualTo("00fbff");
  }
}
