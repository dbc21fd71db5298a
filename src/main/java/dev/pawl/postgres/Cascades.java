package dev.pawl.postgres;

import static java.util.Objects.requireNonNull;

import dev.pawl.core.Arrival;
import dev.pawl.core.Code;
import dev.pawl.core.Position;
import dev.pawl.core.Stop;
import dev.pawl.core.TableName;
import java.util.ArrayList;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * Keeps a mirror's ON DELETE action from running ahead of the source. It would remove or alter rows
 * that the source had moved to another parent, or added later, and no event would bring them back.
 */
final class Cascades {
  /**
   * A mirror, perhaps the parent itself, and the condition that its row {@code c} refers to row
   * {@code m}.
   */
  private record Child(TableName name, String refers) {}

  private static final String CHILDREN =
      """
      SELECT t.schema_name, t.table_name, (
        SELECT string_agg(format('c.%I = m.%I', c.attname, m.attname), ' AND ') FROM unnest(conkey, confkey) AS pair(child, parent)
        JOIN pg_attribute c ON (c.attrelid, c.attnum) = (conrelid, child) JOIN pg_attribute m ON (m.attrelid, m.attnum) = (confrelid, parent))
      FROM pg_constraint JOIN pg_class r ON r.oid = conrelid JOIN pg_namespace n ON n.oid = relnamespace
      JOIN pawl.tables t ON (t.schema_name, t.table_name) = (nspname::text, relname::text)
      WHERE confrelid = ?::oid AND confdeltype IN ('c', 'n', 'd') AND state->'key' <> '[]'
      """;

  private Cascades() {}

  /** Holds the deletes of some keys while live rows refer to them. */
  static void beforeDeletes(Db db, Table parent, Rows keys, List<Arrival> arrivals) {
    List<Arrival> deletes =
        arrivals.stream().filter(arrival -> arrival.change().after() == null).toList();
    // MySQL does not send what a cascade does, so in the end older rows are left to the cascade.
    Position harmless =
        deletes.stream().allMatch(Arrival::settled)
            ? deletes.stream().map(Arrival::position).min(Position::compareTo).orElseThrow()
            : null;
    require(db, parent, keys, harmless);
  }

  /** The rows below the floor are going with their own table's truncate. */
  static void beforeTruncate(Db db, Table parent, Position floor) {
    String keys =
        "SELECT %s FROM %s WHERE _pawl_seen < ?"
            .formatted(
                Names.join(parent.key, column -> column.sql() + " AS " + column.staged()),
                parent.sql(Names.VERSIONS));
    require(db, parent, new Rows(keys, (Object) floor.bytes()), floor);
  }

  /**
   * Stops if a cascade would reach a live row: any, or one that was seen above {@code harmless}.
   */
  private static void require(Db db, Table parent, Rows keys, @Nullable Position harmless) {
    if (!parent.isReferenced()) {
      return;
    }
    List<Object> parameters = new ArrayList<>(keys.parameters());
    if (harmless != null) {
      parameters.add(harmless.bytes());
    }
    long oid = requireNonNull(parent.named).oid();
    for (Child child :
        db.list(CHILDREN, row -> new Child(Registry.name(row), row.getString(3)), oid)) {
      String referring =
          "SELECT FROM (%s) s JOIN %s m ON %s JOIN %s c ON %s"
              .formatted(
                  keys.sql(),
                  parent.dataSql(),
                  parent.stagedKey("m"),
                  Names.qualified(child.name(), ""),
                  child.refers());
      // Mostly no row refers to them, and then the child's catalog need not be read.
      if (!db.exists(referring, keys.parameters().toArray())) {
        continue;
      }
      Table table = Table.load(db, child.name());
      String reached =
          "%s LEFT JOIN %s v ON %s WHERE v._pawl_deleted IS NOT true%s"
              .formatted(
                  referring,
                  table.sql(Names.VERSIONS),
                  table.sameKey("v", "c"),
                  harmless == null ? "" : " AND v._pawl_seen > ?");
      if (db.exists(reached, parameters.toArray())) {
        throw new Stop(
                Code.UNSTORABLE_VALUE,
                "a delete from " + parent.name + " would cascade to newer rows of " + child.name(),
                "set transaction.topic, so that related rows are written together, or drop the foreign key's ON DELETE action")
            .unlessResolved();
      }
    }
  }
}
