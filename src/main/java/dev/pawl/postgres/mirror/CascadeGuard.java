package dev.pawl.postgres.mirror;

import static java.util.Objects.requireNonNull;

import dev.pawl.catalog.Identifiers;
import dev.pawl.checkpoint.PlacedChange;
import dev.pawl.model.Stop;
import dev.pawl.model.StopCode;
import dev.pawl.model.StopException;
import dev.pawl.model.TableName;
import dev.pawl.postgres.jdbc.Db;
import dev.pawl.postgres.meta.TableRegistry;
import dev.pawl.postgres.table.MirrorStorage;
import dev.pawl.postgres.table.RowSource;
import dev.pawl.postgres.table.Table;
import dev.pawl.postgres.table.VersionColumn;
import dev.pawl.source.Position;
import java.util.ArrayList;
import java.util.List;
import java.util.Set;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;

/**
 * Keeps a mirror's ON DELETE action from running ahead of the source. It would remove or alter rows
 * that the source had moved to another parent, or added later, and no event would bring them back.
 */
public final class CascadeGuard {
  /**
   * A foreign key with an ON DELETE action.
   *
   * @param refers the condition that the child's row {@code c} refers to the parent's row {@code m}
   * @param deletes whether the action deletes the child's row, and so may go further
   * @param mirror the child's name, if Pawl keeps it
   */
  private record Edge(
      long parent,
      String parentSql,
      long child,
      String childSql,
      String refers,
      boolean deletes,
      @Nullable TableName mirror) {}

  private static final String EDGES =
      """
      WITH RECURSIVE edge AS (
        SELECT oid, conrelid, confdeltype FROM pg_constraint WHERE confrelid = ?::oid AND confdeltype IN ('c', 'n', 'd') AND conparentid = 0
        UNION
        SELECT k.oid, k.conrelid, k.confdeltype FROM edge JOIN pg_constraint k ON k.confrelid = edge.conrelid
        WHERE edge.confdeltype = 'c' AND k.confdeltype IN ('c', 'n', 'd') AND conparentid = 0)
      SELECT t.schema_name, t.table_name, confrelid::bigint, confrelid::regclass::text, k.conrelid::bigint, k.conrelid::regclass::text, (
          SELECT string_agg(format('c.%I = m.%I', c.attname, m.attname), ' AND ') FROM unnest(conkey, confkey) AS pair(child, parent)
          JOIN pg_attribute c ON (c.attrelid, c.attnum) = (k.conrelid, child) JOIN pg_attribute m ON (m.attrelid, m.attnum) = (confrelid, parent)),
        k.confdeltype = 'c'
      FROM edge JOIN pg_constraint k USING (oid) JOIN pg_class r ON r.oid = k.conrelid JOIN pg_namespace n ON n.oid = relnamespace
      LEFT JOIN pawl.tables t ON (t.schema_name, t.table_name) = (nspname::text, relname::text) AND state->'key' <> '[]'
      """;

  private CascadeGuard() {}

  /** Holds the deletes of some keys while live rows refer to them. */
  public static void beforeDeletes(
      Db db, Table parent, RowSource keys, List<PlacedChange> changes) {
    List<PlacedChange> deletes =
        changes.stream().filter(placed -> placed.change().after() == null).toList();
    // MySQL does not send what a cascade does, so in the end older rows are left to the cascade.
    Position harmless =
        deletes.stream().allMatch(PlacedChange::settled)
            ? deletes.stream().map(PlacedChange::position).min(Position::compareTo).orElse(null)
            : null;
    require(db, parent, keys, harmless);
  }

  /** As {@link #beforeDeletes}, for the keys whose versions meet a condition. */
  public static void beforeBulkDelete(
      Db db, Table parent, @Nullable Position harmless, String condition, Object... values) {
    String keys =
        "SELECT %s FROM %s v WHERE %s"
            .formatted(
                Identifiers.join(parent.key, column -> column.sql() + " AS " + column.staged()),
                parent.sql(Identifiers.VERSIONS),
                condition);
    require(db, parent, new RowSource(keys, values), harmless);
  }

  /**
   * Stops if a cascade would reach a live row, at any depth: any such row, or one that was seen
   * above {@code harmless}. The rows that are being deleted themselves do not count.
   */
  static void require(Db db, Table parent, RowSource keys, @Nullable Position harmless) {
    if (!(parent.storage instanceof MirrorStorage mirror && mirror.isReferenced())) {
      return;
    }
    long oid = requireNonNull(parent.named).oid();
    List<Edge> edges = edgesToMirrors(db, oid);
    if (edges.isEmpty()) {
      return;
    }
    String reached = reached(parent, oid, keys, edges);
    // Mostly no row refers to them, and then no child's catalog need be read.
    List<Long> children =
        db.list(
            reached + "SELECT DISTINCT relation FROM _pawl_others",
            row -> row.getLong(1),
            keys.parameters().toArray());
    for (long child : children) {
      edges.stream()
          .filter(edge -> edge.child() == child)
          .findFirst()
          .map(Edge::mirror)
          .ifPresent(
              name -> requireNoneLive(db, parent, Table.load(db, name), reached, keys, harmless));
    }
  }

  private static void requireNoneLive(
      Db db,
      Table parent,
      Table child,
      String reached,
      RowSource keys,
      @Nullable Position harmless) {
    List<Object> parameters = new ArrayList<>(keys.parameters());
    if (harmless != null) {
      parameters.add(harmless.bytes());
    }
    String live =
        """
        %sSELECT FROM _pawl_others r JOIN %s c ON c.ctid = r.tuple AND c.tableoid = r.part
        LEFT JOIN %s v ON %s WHERE v._pawl_deleted IS NOT true%s
        """
            .formatted(
                reached,
                child.storage.sql(),
                child.sql(Identifiers.VERSIONS),
                child.sameKey("v", "c"),
                harmless == null ? "" : " AND " + VersionColumn.HIGHEST + " > ?");
    if (db.exists(live, parameters.toArray())) {
      throw new StopException(
          new Stop(
                  StopCode.UNSTORABLE_VALUE,
                  "a delete from " + parent.name + " would cascade to newer rows of " + child.name,
                  "set transaction.topic, so that related rows are written together, or drop the foreign key's ON DELETE action")
              .awaitingOtherPartitions());
    }
  }

  /**
   * A WITH clause whose {@code _pawl_others} are the rows that deleting the keys would touch as
   * well.
   */
  private static String reached(Table parent, long oid, RowSource keys, List<Edge> edges) {
    String steps =
        edges.stream()
            .map(
                edge ->
                    "SELECT %s::bigint, c.tableoid, c.ctid, %s FROM %s m JOIN %s c ON %s WHERE r.relation = %s AND m.ctid = r.tuple AND m.tableoid = r.part"
                        .formatted(
                            edge.child(),
                            edge.deletes(),
                            edge.parentSql(),
                            edge.childSql(),
                            edge.refers(),
                            edge.parent()))
            .collect(Collectors.joining(" UNION ALL "));
    return """
        WITH RECURSIVE _pawl_start(relation, part, tuple, deleted) AS (SELECT %s::bigint, m.tableoid, m.ctid, true FROM (%s) s JOIN %s m ON %s),
        _pawl_reached AS (TABLE _pawl_start UNION SELECT next.* FROM _pawl_reached r, LATERAL (%s) AS next WHERE r.deleted),
        _pawl_others AS (SELECT relation, part, tuple FROM _pawl_reached EXCEPT SELECT relation, part, tuple FROM _pawl_start)
        """
        .formatted(oid, keys.sql(), parent.storage.sql(), parent.stagedKey("m"), steps);
  }

  /** Leaves out the edges that lead to no mirror, since Pawl may have no right to read there. */
  private static List<Edge> edgesToMirrors(Db db, long oid) {
    List<Edge> edges =
        db.list(
            EDGES,
            row ->
                new Edge(
                    row.getLong(3),
                    row.getString(4),
                    row.getLong(5),
                    row.getString(6),
                    row.getString(7),
                    row.getBoolean(8),
                    row.getString(1) == null ? null : TableRegistry.name(row)),
            oid);
    for (int before = -1; before != edges.size(); ) {
      before = edges.size();
      Set<Long> parents = edges.stream().map(Edge::parent).collect(Collectors.toSet());
      edges.removeIf(edge -> edge.mirror() == null && !parents.contains(edge.child()));
    }
    return edges;
  }
}
