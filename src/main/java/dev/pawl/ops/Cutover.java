package dev.pawl.ops;

import static java.util.Objects.requireNonNull;

import dev.pawl.catalog.Identifiers;
import dev.pawl.checkpoint.Checkpoint;
import dev.pawl.checkpoint.LogRange;
import dev.pawl.model.InputException;
import dev.pawl.model.Partition;
import dev.pawl.model.TableName;
import dev.pawl.postgres.MetadataSchema;
import dev.pawl.postgres.ddl.HistoryTable;
import dev.pawl.postgres.jdbc.Db;
import dev.pawl.postgres.meta.AuditLog;
import dev.pawl.postgres.meta.CheckpointTable;
import dev.pawl.postgres.meta.DoubtTable;
import dev.pawl.postgres.meta.SnapshotTable;
import dev.pawl.postgres.meta.Subscription;
import dev.pawl.postgres.meta.TableRegistry;
import dev.pawl.postgres.mirror.DefaultPartition;
import dev.pawl.postgres.table.Table;
import dev.pawl.sweep.SweepPolicy;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Hands a stopped connector's mirrors over to the application, within the caller's transaction. */
public final class Cutover {
  private final Db db;
  private final String connector;
  private final Map<Partition, Checkpoint> checkpoints;
  private final boolean isWhole;
  private final List<Table> mirrors = new ArrayList<>();
  private final List<TableName> views = new ArrayList<>();

  /**
   * Takes some of a connector's tables, or for none all of them, and keeps its tasks from writing.
   */
  public Cutover(Db db, String connector, List<TableName> chosen) {
    this.db = db;
    this.connector = connector;
    isWhole = chosen.isEmpty();
    CheckpointTable.lockConnector(db, connector);
    checkpoints = CheckpointTable.lock(db, connector, CheckpointTable.read(db, connector).keySet());
    if (checkpoints.isEmpty()) {
      throw new InputException(
          "connector " + connector + " has no checkpoints here. Check the name with `pawl status`");
    }
    List<TableName> own = TableRegistry.of(db, connector);
    for (TableName name :
        chosen.isEmpty()
            ? own.stream().sorted(Comparator.comparing(TableName::toString)).toList()
            : chosen) {
      Table table = own.contains(name) ? Table.take(db, name) : null;
      if (table != null && table.state.mirror()) {
        mirrors.add(table.requireSound());
      } else if (chosen.isEmpty()) {
        views.add(name);
      } else {
        throw new InputException(
            name + " is no mirror of connector " + connector + ". `pawl status` lists its tables");
      }
    }
    if (mirrors.isEmpty()) {
      throw new InputException(
          "connector "
              + connector
              + " has no mirrors, and an application cannot write to Pawl's views. Replicate into the application's own tables");
    }
  }

  /**
   * Whether an earlier cutover has handed all the mirrors over, so that records since then do not
   * matter.
   */
  public boolean wasDone() {
    return mirrors.stream().allMatch(table -> table.state.handedOver());
  }

  /** A connector that has not run since the upgrade has not said what it reads. */
  public Subscription subscription() {
    return Subscription.read(db, connector)
        .orElseGet(
            () ->
                new Subscription(
                    checkpoints.keySet().stream()
                        .map(partition -> Pattern.quote(partition.topic()))
                        .collect(Collectors.joining("|")),
                    "connect-" + connector,
                    Subscription.Naming.DEFAULT));
  }

  /** The first offset of a partition that is still to apply, unless Kafka starts later. */
  public long resumeOf(Partition partition, LogRange range) {
    Checkpoint checkpoint = checkpoints.get(partition);
    return checkpoint == null || !checkpoint.topicId().equals(range.topicId())
        ? range.start()
        : checkpoint.resume();
  }

  /**
   * What the connector still has to do with records that it has read, and the foreign keys that the
   * rows break.
   */
  public List<String> obstacles() {
    List<String> obstacles = new ArrayList<>();
    Set<TableName> names = mirrors.stream().map(table -> table.name).collect(Collectors.toSet());
    TableRegistry.withPendingRows(db, connector).stream()
        .filter(names::contains)
        .forEach(
            name ->
                obstacles.add(
                    "rows of "
                        + name
                        + " still wait for a foreign key, in "
                        + Identifiers.qualified(name, Identifiers.PENDING)));
    SweepPolicy snapshots = new SweepPolicy(SnapshotTable.read(db, connector), false);
    if (snapshots.isSnapshotUnderWay(checkpoints)) {
      obstacles.add("the last snapshot has not ended");
    }
    snapshots.waiting().stream()
        .map(sweep -> sweep.snapshot().table())
        .distinct()
        .filter(names::contains)
        .forEach(
            name -> obstacles.add("the last snapshot of " + name + " still waits for its sweep"));
    obstacles.addAll(ForeignKeyCheck.breaches(db, oids()));
    return obstacles;
  }

  /** The moves that let the application's next insert get an unused value. */
  public List<SequenceMove> sequenceMoves(@Nullable Db source) {
    return SequenceMove.plan(db, oids(), source, isWhole);
  }

  /** What Pawl cannot do for the user. */
  public List<String> leftToDo() {
    List<String> steps = new ArrayList<>();
    for (Table table : mirrors) {
      DoubtTable.of(db, table.name)
          .forEach(
              doubt ->
                  steps.add(
                      "Compare "
                          + table.name
                          + " with its source. It is in doubt: "
                          + doubt.split("\\. Remedy", 2)[0]
                          + "."));
    }
    steps.addAll(
        db.texts(
            "SELECT format('Apply or give up the %s records in pawl.rejected.', count(*)) FROM pawl.rejected WHERE connector = ? HAVING count(*) > 0",
            connector));
    views.forEach(
        view ->
            steps.add(
                view
                    + " is a view, which takes no writes. Copy it into a table if the application needs it."));
    steps.addAll(
        db.texts(
            """
        WITH member(oid) AS (SELECT coalesce(relid, root) FROM unnest(?::oid[]) AS root LEFT JOIN pg_partition_tree(root) ON true)
        SELECT format('Run REFRESH MATERIALIZED VIEW %s.', oid::regclass) FROM pg_class WHERE relkind = 'm'
        UNION ALL SELECT format('Trigger %I on %s is disabled. Enable it if the application needs it.', tgname, tgrelid::regclass)
          FROM pg_trigger JOIN member ON tgrelid = member.oid WHERE tgenabled = 'D' AND NOT tgisinternal AND tgparentid = 0
        UNION ALL SELECT format('Make the partitions that only the source has, and move the rows of %s into them.', oid::regclass)
          FROM pg_class JOIN member USING (oid) WHERE relispartition AND right(relname, length(?)) = ?
        """,
            oids(), DefaultPartition.SUFFIX, DefaultPartition.SUFFIX));
    steps.add("Delete the connector " + connector + " and the source connector.");
    steps.add(
        "At the source, drop the replication slot, which keeps its log for ever, then the publication and the schema that prepare.sql made.");
    steps.add("Point the application at this database.");
    return steps;
  }

  /**
   * Marks the mirrors, so that a connector which is resumed by mistake stops before it writes to
   * them.
   */
  public void handOver(String actor) {
    db.update(
        "UPDATE pawl.tables SET state = state || '{\"handedOver\": true}' WHERE id = ANY (?)",
        mirrors.stream().mapToInt(table -> table.id).toArray());
    AuditLog.recordAction(
        db,
        actor,
        "cutover",
        null,
        "connector "
            + connector
            + ": "
            + Identifiers.join(mirrors, table -> table.name.toString()));
  }

  /**
   * Drops all that Pawl keeps for the mirrors, and schema `pawl` if that leaves nothing in it. Says
   * what went.
   */
  public List<String> removePawl() {
    List<String> removed = new ArrayList<>();
    for (Table table : mirrors) {
      HistoryTable.drop(db, table);
      db.update("DROP TABLE IF EXISTS " + table.sql(Identifiers.VERSIONS));
      if (table.pending != null) {
        db.update("DROP TABLE " + table.sql(Identifiers.PENDING));
      }
      TableRegistry.remove(db, table.id, table.name);
    }
    removed.add("The versions and history of " + mirrors.size() + " mirrors");
    if (TableRegistry.of(db, connector).isEmpty()) {
      Stream.of(
              "checkpoints",
              "rejected",
              "transactions",
              "stops",
              "unapplied",
              "early_nulls",
              "waits",
              "catch_ups",
              "source_servers",
              "primaries",
              "connectors")
          .forEach(
              state -> db.update("DELETE FROM pawl." + state + " WHERE connector = ?", connector));
      removed.add("The checkpoints of connector " + connector + ", so never resume it");
    }
    if (!db.exists("SELECT FROM pawl.tables UNION ALL SELECT FROM pawl.checkpoints")) {
      MetadataSchema.uninstall(db);
      removed.add("Schema pawl");
    }
    return removed;
  }

  /**
   * A table that has had no record is unknown to Pawl, so without a choice every table beside the
   * mirrors counts.
   */
  private long[] oids() {
    long[] own = mirrors.stream().mapToLong(table -> requireNonNull(table.named).oid()).toArray();
    return !isWhole
        ? own
        : db
            .list(
                """
        SELECT c.oid::bigint FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
        WHERE relkind IN ('r', 'p') AND NOT relispartition AND relnamespace IN (SELECT relnamespace FROM pg_class WHERE oid = ANY (?::oid[])) AND has_table_privilege(c.oid, 'SELECT')
          AND NOT EXISTS (SELECT FROM pg_attribute WHERE attrelid = c.oid AND attname IN ('_pawl_deleted', '_pawl_op'))
          AND NOT EXISTS (SELECT FROM pawl.tables WHERE (schema_name, table_name) = (nspname::text, relname::text) AND connector IS DISTINCT FROM ?)
        """,
                row -> row.getLong(1),
                own,
                connector)
            .stream()
            .mapToLong(Long::longValue)
            .toArray();
  }
}
