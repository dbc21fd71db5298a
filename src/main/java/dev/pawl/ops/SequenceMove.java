package dev.pawl.ops;

import dev.pawl.model.InputException;
import dev.pawl.postgres.jdbc.Db;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import org.jspecify.annotations.Nullable;

/**
 * A sequence that must go on after {@code value}. Replication copies rows, and leaves sequences
 * where they were.
 */
public record SequenceMove(String sequence, long value, String why) {
  /**
   * Each sequence with its direction, and each integer column of some tables that takes its values.
   */
  private static final String USES =
      """
      SELECT format('%I.%I', nspname, s.relname), seqincrement > 0, uses.tables::regclass::text, quote_ident(attname)
      FROM pg_sequence JOIN pg_class s ON s.oid = seqrelid JOIN pg_namespace n ON n.oid = relnamespace
      LEFT JOIN LATERAL (
        SELECT refobjid, refobjsubid FROM pg_depend WHERE classid = 'pg_class'::regclass AND objid = seqrelid AND deptype IN ('a', 'i') AND refobjid = ANY (?::oid[])
        UNION SELECT adrelid, adnum FROM pg_depend JOIN pg_attrdef d ON classid = 'pg_attrdef'::regclass AND d.oid = objid WHERE refobjid = seqrelid AND adrelid = ANY (?::oid[])
      ) AS uses(tables, number) ON true
      LEFT JOIN pg_attribute ON (attrelid, attnum) = (uses.tables, uses.number) AND (SELECT typcategory FROM pg_type WHERE oid = atttypid) = 'N'
      WHERE uses.tables IS NOT NULL OR (?::boolean AND nspname <> 'pawl' AND nspname !~ '^pg_'
        AND NOT EXISTS (SELECT FROM pg_depend WHERE classid = 'pg_class'::regclass AND objid = seqrelid AND deptype IN ('a', 'i', 'e')))
      ORDER BY 1
      """;

  private record Use(
      String sequence, boolean ascends, @Nullable String table, @Nullable String column) {}

  /**
   * No sequence is moved back.
   *
   * @param source null if only the columns can tell
   * @param alsoLoose whether the sequences that no column owns count too
   */
  static List<SequenceMove> plan(Db db, long[] tables, @Nullable Db source, boolean alsoLoose) {
    Map<String, SequenceMove> moves = new TreeMap<>();
    for (Use use :
        db.list(
            USES,
            row -> new Use(row.getString(1), row.getBoolean(2), row.getString(3), row.getString(4)),
            tables,
            tables,
            alsoLoose)) {
      List<SequenceMove> wanted = new ArrayList<>();
      if (use.column() != null) {
        wanted.addAll(
            db.list(
                "SELECT %1$s(%2$s)::bigint FROM %3$s HAVING count(%2$s) > 0"
                    .formatted(use.ascends() ? "max" : "min", use.column(), use.table()),
                row ->
                    new SequenceMove(
                        use.sequence(),
                        row.getLong(1),
                        "past " + use.table() + "." + use.column())));
      }
      if (source != null
          && source.exists("SELECT WHERE to_regclass(?) IS NOT NULL", use.sequence())) {
        if (!source.exists("SELECT WHERE has_sequence_privilege(?, 'SELECT')", use.sequence())) {
          throw new InputException(
              "the source's login may not read the sequence "
                  + use.sequence()
                  + ". As its owner, run there: GRANT SELECT ON ALL SEQUENCES IN SCHEMA <its schema> TO <the login>");
        }
        wanted.addAll(
            source.list(
                "SELECT last_value FROM " + use.sequence() + " WHERE is_called",
                row -> new SequenceMove(use.sequence(), row.getLong(1), "as at the source")));
      }
      for (SequenceMove move : wanted) {
        if (db.exists(
            "SELECT FROM %s WHERE ? %s last_value OR (? = last_value AND NOT is_called)"
                .formatted(use.sequence(), use.ascends() ? ">" : "<"),
            move.value,
            move.value)) {
          moves.merge(
              use.sequence(),
              move,
              (one, other) -> (other.value > one.value) == use.ascends() ? other : one);
        }
      }
    }
    return List.copyOf(moves.values());
  }

  /** No rollback undoes this. */
  public void apply(Db db) {
    db.update("SELECT setval(?::regclass, ?)", sequence, value);
  }

  @Override
  public String toString() {
    return sequence + " goes on after " + value + ", " + why;
  }
}
