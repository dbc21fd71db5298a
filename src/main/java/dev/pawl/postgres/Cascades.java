package dev.pawl.postgres;

import static java.util.Objects.requireNonNull;

import dev.pawl.core.Arrival;
import dev.pawl.core.Code;
import dev.pawl.core.Position;
import dev.pawl.core.Stop;
import dev.pawl.core.TableName;
import java.util.ArrayList;
import java.util.List;

/**
 * Keeps a mirror's ON DELETE action from running ahead of the source. It would remove or alter rows
 * that the source had moved to another parent, or added later, and no event would bring them back.
 */
final class Cascades {
  /** Another mirror, and the condition that its row {@code c} refers to row {@code m}. */
  private record Child(TableName name, String refers) {}

  private static final String CHILDREN =
      """
      SELECT t.schema_name, t.table_name, (
        SELECT string_agg(format('c.%I = m.%I', c.attname, m.attname), ' AND ') FROM unnest(conkey, confkey) AS pair(child, parent)
        JOIN pg_attribute c ON (c.attrelid, c.attnum) = (conrelid, child) JOIN pg_attribute m ON (m.attrelid, m.attnum) = (confrelid, parent))
      FROM pg_constraint JOIN pg_class r ON r.oid = conrelid JOIN pg_namespace n ON n.oid = relnamespace
      JOIN pawl.tables t ON (t.schema_name, t.table_name) = (nspname::text, relname::text)
      WHERE confrelid = ?::oid AND conrelid <> confrelid AND confdeltype IN ('c', 'n', 'd') AND state->'key' <> '[]'
      """;

  private Cascades() {}

  /** Holds or stops the deletes of these keys while that is so. */
  static void requireHarmless(Db db, Table parent, Rows keys, List<Arrival> arrivals) {
    Relation mirror = requireNonNull(parent.named);
    if (!mirror.referenced()) {
      return;
    }
    List<Arrival> deletes =
        arrivals.stream().filter(arrival -> arrival.change().after() == null).toList();
    boolean settled = deletes.stream().allMatch(Arrival::settled);
    for (Child child :
        db.list(CHILDREN, row -> new Child(Tables.name(row), row.getString(3)), mirror.oid())) {
      String reached =
          "SELECT FROM (%s) s JOIN %s m ON %s JOIN %s c ON %s"
              .formatted(
                  keys.sql(),
                  parent.dataSql(),
                  parent.stagedKey("m"),
                  Names.qualified(child.name(), ""),
                  child.refers());
      List<Object> parameters = new ArrayList<>(keys.parameters());
      if (settled) {
        // What is left now is the cascade's own work, which MySQL does not send, or is too new.
        Table table = Table.load(db, child.name());
        reached +=
            " JOIN %s v ON %s WHERE v._pawl_seen > ?"
                .formatted(table.sql(Names.VERSIONS), table.sameKey("v", "c"));
        parameters.add(
            deletes.stream().map(Arrival::position).min(Position::compareTo).orElseThrow().bytes());
      }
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
