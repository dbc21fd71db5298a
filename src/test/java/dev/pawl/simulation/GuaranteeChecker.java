package dev.pawl.simulation;

import static org.assertj.core.api.Assertions.assertThat;

import dev.pawl.json.Json;
import dev.pawl.model.Partition;
import dev.pawl.model.TableName;
import dev.pawl.ops.Verifier;
import dev.pawl.postgres.jdbc.Db;
import dev.pawl.postgres.jdbc.SqlFailure;
import dev.pawl.postgres.meta.DoubtTable;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.TreeMap;
import java.util.function.Predicate;
import java.util.stream.Collectors;

/**
 * Compares what the target has committed with what the source has had. The numbers are those of
 * docs/guarantees.md.
 */
final class GuaranteeChecker {
  private record Progress(long next, long owner, long resume) {}

  private final Db db;
  private final SourceModel model;
  private final SimulatedDebezium debezium;
  private final SimulatedKafka kafka;

  private final Map<Partition, Progress> checkpoints = new HashMap<>();

  /** For each table and key, the lowest revision that it may still show. */
  private final Map<String, Map<Integer, Integer>> atLeast =
      Map.of(SourceModel.ACCOUNT, new HashMap<>(), SourceModel.PAYMENT, new HashMap<>());

  private final Map<String, Integer> truncatedAt = new HashMap<>();
  private final Map<String, Map<Integer, SourceModel.Row>> shown = new HashMap<>();

  /**
   * The rows of the table without a key, and whether any row waited for a foreign key, when last
   * seen.
   */
  List<Integer> keyless = List.of();

  boolean anyPending;

  GuaranteeChecker(Db db, SourceModel model, SimulatedDebezium debezium, SimulatedKafka kafka) {
    this.db = db;
    this.model = model;
    this.debezium = debezium;
    this.kafka = kafka;
  }

  /**
   * Checks the target as it is now. Returns false if a transaction that is still open keeps it from
   * being read.
   */
  boolean check() {
    Map<String, Map<Integer, SourceModel.Row>> now = new HashMap<>();
    try {
      SourceModel.TABLES.forEach(table -> now.put(table, read(table)));
      keyless =
          exists(KeylessModel.TABLE)
              ? db.list("SELECT door FROM visit ORDER BY 1", row -> row.getInt(1))
              : List.of();
      anyPending = db.exists("SELECT FROM pawl.pending");
      readCheckpoints();
    } catch (SqlFailure e) {
      if (!e.isTransient()) {
        throw e;
      }
      return false;
    } finally {
      db.rollback();
    }
    now.forEach(this::checkRows);
    shown.putAll(now);
    return true;
  }

  private boolean exists(String relation) {
    return db.exists("SELECT WHERE to_regclass(?) IS NOT NULL", relation);
  }

  /** A row that waits for a foreign key counts in place of the mirror's. */
  private Map<Integer, SourceModel.Row> read(String table) {
    String query =
        !exists(table + "__pending")
            ? "SELECT to_jsonb(t)::text FROM %s t"
            : "SELECT to_jsonb(t)::text FROM %1$s t WHERE id NOT IN (SELECT id FROM %1$s__pending) UNION ALL SELECT to_jsonb(t)::text FROM %1$s__pending t WHERE NOT _pawl_deleted";
    Map<Integer, SourceModel.Row> rows = new TreeMap<>();
    if (!shown.getOrDefault(table, Map.of()).isEmpty() || exists(table)) {
      for (String text : db.texts(query.formatted(table))) {
        Map<?, ?> row = Json.read(text, Map.class);
        assertThat(row.get("title") != null ? row.get("title") : row.get("label"))
            .as("the label of %s %s", table, text)
            .isEqualTo("label " + row.get("revision"));
        rows.put(
            (Integer) row.get("id"),
            new SourceModel.Row(
                (Integer) row.get("id"),
                (Integer) row.get("revision"),
                (String) row.get("big"),
                (Integer) row.get("account"),
                (Integer) row.get("extra")));
      }
    }
    return rows;
  }

  private void readCheckpoints() {
    db.each(
        """
        SELECT topic, partition, next_offset, owner, coalesce(rebuild_offset, next_offset),
          ARRAY(SELECT kafka_offset FROM pawl.rejected r WHERE (r.topic, r.partition) = (c.topic, c.partition)
            UNION SELECT generate_series(skipped[i], skipped[i + 1] - 1) FROM generate_series(1, cardinality(skipped), 2) AS i)
        FROM pawl.checkpoints c
        """,
        row ->
            noteCheckpoint(
                new Partition(row.getString(1), row.getInt(2)),
                new Progress(row.getLong(3), row.getLong(4), row.getLong(5)),
                List.of((Long[]) row.getArray(6).getArray())));
  }

  private void noteCheckpoint(Partition partition, Progress now, List<Long> excused) {
    Progress before =
        Objects.requireNonNullElse(checkpoints.put(partition, now), new Progress(0, 0, 0));
    assertThat(now.next())
        .as("4: the checkpoint of %s", partition)
        .isGreaterThanOrEqualTo(before.next());
    assertThat(now.owner())
        .as("5: the owner of %s", partition)
        .isGreaterThanOrEqualTo(before.owner());
    assertThat(kafka.committed.getOrDefault(partition, 0L))
        .as("3: Connect's offset of %s", partition)
        .isLessThanOrEqualTo(
            Math.max(now.next(), excused.stream().mapToLong(offset -> offset + 1).max().orElse(0)));
    for (long offset = before.next(); offset < now.next(); offset++) {
      SimulatedDebezium.Told told = debezium.told(partition, offset);
      if (told != null && told.id() == null && !excused.contains(offset)) {
        truncatedAt.merge(told.name(), told.revision(), Math::max);
      } else if (told != null && !excused.contains(offset)) {
        atLeast.get(told.table()).merge(told.id(), told.revision(), Math::max);
      }
    }
  }

  private void checkRows(String table, Map<Integer, SourceModel.Row> rows) {
    Map<Integer, Integer> lowest = atLeast.get(table);
    for (SourceModel.Row row : rows.values()) {
      SourceModel.Row had = model.timeline(table, row.id()).get(row.revision());
      // A placeholder that is stepped through again keeps a later change's value for the time
      // being.
      if (had == null || !debezium.wasSteppedThrough(row.revision())) {
        assertThat(row).as("1 and 6: a row of %s is one that the source had", table).isEqualTo(had);
      }
      if (awaitsItsTwin(table, row)) {
        continue;
      }
      assertThat(row.revision())
          .as("2 and 3: the revision of %s %s", table, row.id())
          .isGreaterThanOrEqualTo(debezium.stepsBackTo(lowest.getOrDefault(row.id(), 0)));
      lowest.put(row.id(), row.revision());
    }
    lowest.replaceAll(
        (id, revision) ->
            rows.containsKey(id)
                ? revision
                : debezium.mayTruncateAgain(revision)
                    ? revision
                    : deletionFrom(table, id, debezium.stepsBackTo(revision)));
  }

  private boolean awaitsItsTwin(String table, SourceModel.Row row) {
    return debezium.readUnderParent.contains(row)
        && row.revision() < truncatedAt.getOrDefault(model.nameOf(table, row.id()), 0);
  }

  /** A key that is absent must have been deleted at the source since it was last known. */
  private int deletionFrom(String table, int id, int revision) {
    return model.timeline(table, id).tailMap(revision, true).entrySet().stream()
        .filter(change -> change.getValue() == null)
        .findFirst()
        .orElseThrow(
            () ->
                new AssertionError(
                    "1 and 3: %s %s is gone, and the source has not deleted it since revision %s"
                        .formatted(table, id, revision)))
        .getKey();
  }

  /**
   * It does not hold across a restore until that is accepted, so the caller says when to check it.
   */
  void checkTruncates() {
    shown.forEach(
        (table, rows) ->
            rows.values().stream()
                .filter(row -> !awaitsItsTwin(table, row))
                .forEach(
                    row ->
                        assertThat(row.revision())
                            .as("2: %s %s after a truncate", table, row.id())
                            .isGreaterThan(
                                truncatedAt.getOrDefault(model.nameOf(table, row.id()), 0))));
  }

  /** The revisions of the rows that were last seen. */
  Set<Integer> state() {
    return shown.values().stream()
        .flatMap(rows -> rows.values().stream())
        .map(SourceModel.Row::revision)
        .collect(Collectors.toSet());
  }

  long checkpointOf(Partition partition) {
    return checkpoints.containsKey(partition) ? checkpoints.get(partition).resume() : 0;
  }

  /** Takes the doubts that the history explains. */
  void checkEqualToSource(Predicate<String> explained) {
    assertThat(check()).isTrue();
    for (String table : SourceModel.TABLES) {
      assertThat(shown.get(table)).as("1: %s in the end", table).isEqualTo(model.rows(table));
    }
    assertThat(keyless).as("8: the table without a key in the end").isEqualTo(model.keyless.rows());
    assertThat(anyPending).as("a row still waits").isFalse();
    for (String table : List.of(SourceModel.ACCOUNT, SourceModel.PAYMENT, KeylessModel.TABLE)) {
      if (exists(table + "__versions")) {
        assertThat(new Verifier(db, new TableName("public", table)).faults()).allMatch(explained);
      }
    }
    db.rollback();
  }

  /** For histories whose only loss is one that the records show. */
  void checkEqualOrInDoubt() {
    assertThat(check()).isTrue();
    for (String table : SourceModel.TABLES) {
      if (DoubtTable.of(db, new TableName("public", table)).isEmpty()) {
        assertThat(shown.get(table)).as("9: %s, in no doubt", table).isEqualTo(model.rows(table));
      }
    }
    db.rollback();
  }

  /**
   * Differs whenever a row of data, history or batches has been written, even to the same values.
   */
  List<String> tuples() {
    List<String> tables =
        db.texts(
            "SELECT oid::regclass::text FROM pg_class WHERE relkind = 'r' AND relnamespace = 'public'::regnamespace UNION ALL VALUES ('pawl.batches'), ('pawl.parked'), ('pawl.tables')");
    List<String> tuples =
        db.texts(
            tables.stream()
                .map(table -> "SELECT concat('%1$s', ctid, xmin) FROM %1$s".formatted(table))
                .collect(Collectors.joining(" UNION ALL ", "", " ORDER BY 1")));
    db.rollback();
    return tuples;
  }
}
