package dev.pawl.postgres.ddl;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.pawl.simulation.ScriptedTest;
import dev.pawl.stack.Database;
import dev.pawl.stack.Events;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.List;
import org.apache.kafka.connect.data.Schema;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Pawl's view and as-of function, and what users hang on them, through changes of columns. */
class ViewTest extends ScriptedTest {
  private static final String PROPERTIES =
      """
      SELECT relname, reloptions, relowner::regrole, (SELECT array_agg(item::text ORDER BY item::text) FROM unnest(coalesce(relacl, acldefault('r', relowner))) AS item),
        obj_description(oid), (SELECT array_agg(concat(attname, attacl, col_description(attrelid, attnum)) ORDER BY attnum) FROM pg_attribute WHERE attrelid = c.oid AND attnum BETWEEN 1 AND 2)
      FROM pg_class c WHERE relkind = 'v' AND relnamespace = 'public'::regnamespace
      UNION ALL
      SELECT proname, proconfig, proowner::regrole, (SELECT array_agg(item::text ORDER BY item::text) FROM unnest(proacl) AS item), obj_description(oid), ARRAY[prosecdef::text]
      FROM pg_proc WHERE proname = 't__as_of' ORDER BY 1
      """;

  private final String owner = target.name() + "_owner";
  private final String reader = target.name() + "_reader";
  private final Events narrow = new Events("t", "id", Events.INT, "n", Events.INT);

  @BeforeEach
  void dressTheView() {
    task.with("history.enabled", "true").apply(narrow.create(1, 1, 10), narrow.create(2, 2, 20));
    target.run(
        """
        CREATE ROLE %1$s; CREATE ROLE %2$s;
        ALTER TABLE t__versions ENABLE ROW LEVEL SECURITY; CREATE POLICY only_one ON t__versions TO %2$s USING (id = 1);
        GRANT SELECT ON t__versions TO %1$s, %2$s;
        ALTER VIEW t SET (security_invoker = true, security_barrier = true); ALTER VIEW t OWNER TO %1$s;
        COMMENT ON VIEW t IS 'it''s mine?'; COMMENT ON COLUMN t.n IS 'a count';
        GRANT SELECT ON t TO %2$s WITH GRANT OPTION; SET ROLE %2$s; GRANT SELECT (n) ON t TO pg_monitor; RESET ROLE;
        REVOKE ALL ON FUNCTION t__as_of FROM PUBLIC; GRANT EXECUTE ON FUNCTION t__as_of TO %2$s; COMMENT ON FUNCTION t__as_of IS 'then';
        CREATE VIEW report WITH (security_invoker) AS SELECT id, n FROM t WHERE '{"a b": 1}'::jsonb ? 'a b';
        CREATE VIEW summary AS SELECT count(*) FROM report; GRANT SELECT ON report TO %2$s;
        CREATE VIEW yesterday AS SELECT id FROM t__as_of(now());
        ALTER DEFAULT PRIVILEGES GRANT SELECT ON TABLES TO PUBLIC, pg_read_all_stats;
        """
            .formatted(owner, reader));
  }

  private void assertKeptThrough(Runnable change) throws SQLException {
    List<String> before = target.rows(PROPERTIES);
    change.run();
    assertThat(target.rows(PROPERTIES)).isEqualTo(before);
    assertThat(target.rows("SELECT * FROM summary")).containsExactly("3");
    assertThat(target.count("yesterday")).isEqualTo(3);
    try (Connection connection = target.connect()) {
      Database.run(connection, "SET ROLE " + reader);
      assertThat(Database.table(connection, "SELECT id FROM report")).containsExactly(List.of("1"));
    }
  }

  @Test
  void aNewColumnKeepsEverything() throws SQLException {
    assertKeptThrough(
        () ->
            task.apply(
                new Events("t", "id", Events.INT, "n", Events.INT, "more", Events.TEXT)
                    .create(3, 3, 30, "x")));
  }

  @Test
  void aWiderTypeKeepsEverything() throws SQLException {
    assertKeptThrough(
        () ->
            task.apply(
                new Events("t", "id", Events.LONG, "n", Events.LONG).create(3, 3L, 1L << 40)));
    assertThat(target.value("SELECT max(n) FROM report")).isEqualTo(Long.toString(1L << 40));
  }

  @Test
  void theRemedyForAnotherTypeKeepsEverything() throws SQLException {
    assertKeptThrough(
        () -> {
          String stop =
              task.stopOn(
                  new Events("t", "id", Events.INT, "n", Schema.OPTIONAL_BOOLEAN_SCHEMA)
                      .create(3, 3, false));
          assertThat(stop).doesNotContain("\n");
          target.run(
              stop.replaceAll(".*source did: (.*); then.*", "$1")
                  .replace("USING ...", "USING n > 15"));
          task.drain();
        });
    assertThat(task.rows("t"))
        .containsExactly("1|f", "2|t", "3|f")
        .isEqualTo(task.rows("t__as_of('infinity')"));
  }

  @Test
  void whatCannotBeCarriedIsNamedAndNothingChanges() {
    target.run(
        "CREATE FUNCTION twice(int) RETURNS int RETURN 2 * $1; CREATE VIEW doubled AS SELECT twice(n) FROM report");
    assertThat(task.stopOn(new Events("t", "id", Events.INT, "n", Events.LONG).create(3, 3, 30L)))
        .startsWith("incompatible_column_type")
        .contains("doubled");
    target.run("DROP VIEW doubled");
    task.drain();
    assertThat(target.count("report")).isEqualTo(3);
  }

  @ParameterizedTest
  @ValueSource(
      strings = {
        "UPDATE t SET n = 0",
        "INSERT INTO t VALUES (9, 9)",
        "DELETE FROM t",
        "DELETE FROM report"
      })
  void aWriteThroughTheViewIsRefused(String write) {
    assertThatThrownBy(() -> target.run(write)).hasMessageContaining("cannot");
    assertThat(task.rows("t")).containsExactly("1|10", "2|20");
  }

  @Test
  void aLookupByKeyStillUsesTheIndex() throws SQLException {
    try (Connection connection = target.connect()) {
      Database.run(connection, "SET enable_seqscan = off");
      assertThat(Database.table(connection, "EXPLAIN SELECT * FROM t WHERE id = 1").toString())
          .contains("Index Cond");
    }
  }

  @Test
  void aMaterializedViewIsCarriedWithItsRowsIndexesAndGrants() {
    target.run(
        "CREATE MATERIALIZED VIEW frozen WITH (fillfactor = 70) AS SELECT n FROM report; CREATE UNIQUE INDEX by_n ON frozen (n);"
            + " GRANT SELECT ON frozen TO PUBLIC; COMMENT ON MATERIALIZED VIEW frozen IS 'daily'; CREATE VIEW thawed AS TABLE frozen;"
            + " CREATE MATERIALIZED VIEW unfilled AS TABLE thawed WITH NO DATA");
    String properties =
        "SELECT relname, relacl, reloptions, relispopulated, obj_description(oid) FROM pg_class WHERE relname IN ('frozen', 'by_n', 'unfilled') ORDER BY 1";
    List<String> before = target.rows(properties);
    task.apply(new Events("t", "id", Events.INT, "n", Events.LONG).create(3, 3, 30L));
    assertThat(target.rows("SELECT pg_typeof(n) FROM thawed")).containsExactly("bigint", "bigint");
    assertThat(target.rows(properties)).isEqualTo(before);
  }
}
